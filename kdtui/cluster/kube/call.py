"""One request to an API server."""

from collections.abc import Mapping, Sequence
from http import HTTPMethod
from urllib.parse import quote

from msgspec import Struct, field

from kdtui.cluster.errors import Rejected
from kdtui.model.kubernetes.kinds import Kind


class Call(Struct, frozen=True):
    """`verb`, `resource` and `namespace` describe it in a role's terms, for the message when it is forbidden."""

    method: HTTPMethod
    verb: str
    path: str
    resource: str = "the API's list of kinds"
    namespace: str = ""
    params: Mapping[str, str] | Sequence[tuple[str, str]] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | None = None
    patience: float | None = 30  # Seconds of silence to bear.

    @classmethod
    def to(
        cls, method: HTTPMethod, verb: str, kind: Kind, namespace: str, name: str = "", subresource: str = ""
    ) -> "Call":
        scope = kind.scope(namespace)
        segments = ["apis", kind.group, kind.version] if kind.group else ["api", kind.version]
        if scope:
            segments += ["namespaces", scope]
        segments.append(kind.plural)
        resource = f"{kind.plural}.{kind.group}" if kind.group else kind.plural
        if name:
            segments.append(name)
        if subresource:
            segments.append(subresource)
            resource += f"/{subresource}"
        if not all(_can_be_segment(segment) for segment in segments):
            raise Rejected(f'"{name}" in "{namespace}" cannot name an object.')
        path = "".join(f"/{quote(segment, safe='')}" for segment in segments)
        return cls(method, verb, path, resource, scope)


def _can_be_segment(text: str) -> bool:
    try:
        text.encode()
    except UnicodeEncodeError:  # It came from a command line that is not UTF-8.
        return False
    return text not in (".", "..")  # These would lead to another path, however they are quoted.
