"""Where a spec looks."""

from msgspec import Struct


class Place(Struct, frozen=True):
    context: str
    namespace: str  # Or ALL_NAMESPACES.
