"""Gathers what a status says, from the places where controllers put it. Any JSON may stand in any of them."""

from collections.abc import Iterator
from enum import Enum, auto
from itertools import islice
from typing import Any

from msgspec import Struct

from kdtui.model.kubernetes.json_values import Document, mapping, mappings
from kdtui.model.kubernetes.objects import Resource

_MOST_ENTRIES = 64  # Of one list or mapping. A Gateway may have this many listeners.
_MOST_PART_CONDITIONS = 8  # The limit of the Gateway API.
_LONGEST_NAME = 120
_LONGEST_MESSAGE = 1000
_PHASE_ENDINGS = ("phase", "state", "status", "health")
_OTHER_TIMES = ("last", "prev", "desired", "target")  # `lastState` and `desiredState` are not the present one.
_ERROR_FIELDS = ("error", "errorMessage", "failureMessage", "failureReason", "lastError", "errors")
_READY_FLAGS = ("ready", "readyToUse", "healthy")
_PART_LISTS = ("parents", "ancestors", "listeners", "ingress")


class Source(Enum):
    CONDITION = auto()
    PART_CONDITION = auto()  # Of one listener, or from one parent.
    PHASE = auto()
    INNER_PHASE = auto()  # One level down, as in `health.status`.
    ERROR = auto()


class Sign(Struct, frozen=True, kw_only=True):
    """One statement in a status."""

    source: Source
    name: str  # The type of a condition, or the path of a field.
    value: str = ""
    reason: str = ""
    message: str = ""
    severity: str = ""  # Knative and Cluster API grade their conditions.
    is_stale: bool = False  # It is about an older generation.

    @property
    def is_condition(self) -> bool:
        return self.source in (Source.CONDITION, Source.PART_CONDITION)

    @property
    def quotation(self) -> str:
        """The sign in the controller's own words."""
        if not self.message:
            statement = f"{self.name} is {self.value}"
            return f"{statement}: {self.reason}" if self.reason else statement
        if self.reason in self.message:
            return self.message
        return f"{self.reason}: {self.message}"


def gather(resource: Resource) -> list[Sign]:
    status = mapping(resource.status)
    generation = resource.metadata.generation
    is_stale = is_behind(status, generation)
    return [
        *_conditions(status, Source.CONDITION, generation, is_stale),
        *_part_conditions(resource, is_stale),
        *_phases(status, Source.PHASE, "", is_stale),
        *_inner_phases(status, generation, is_stale),
        *_errors(status, is_stale),
        *_ready_flags(status, is_stale),
    ]


def is_behind(holder: Document, generation: int | None, *, default: bool = False) -> bool:
    """Whether its `observedGeneration` is an older one. Without one, or with a hash, the answer is the default."""
    observed = holder.get("observedGeneration")
    if isinstance(observed, str) and len(observed) < 19 and observed.removeprefix("-").isdecimal():
        observed = int(observed)
    if generation is None or not isinstance(observed, int | float):
        return default
    return observed < generation


def _latest_entries(value: Any, most: int = _MOST_ENTRIES) -> list[Document]:
    """Of a long list only the end is read, since that is where a history grows."""
    return mappings(value[-most:]) if isinstance(value, list) else []


def name_in(value: Any) -> str:
    return value[:_LONGEST_NAME] if isinstance(value, str) else ""


def message_in(value: Any) -> str:
    return value[:_LONGEST_MESSAGE].strip() if isinstance(value, str) else ""


def _conditions(holder: Document, source: Source, generation: int | None, is_stale: bool) -> Iterator[Sign]:
    most = _MOST_ENTRIES if source is Source.CONDITION else _MOST_PART_CONDITIONS
    listed = holder.get("conditions")
    if isinstance(listed, dict):  # By type.
        listed = [{"type": name} | mapping(value) for name, value in islice(listed.items(), most)]
    conditions = _latest_entries(listed, most)
    latest_by_type = {name_in(condition.get("type")): condition for condition in conditions}
    for name, condition in latest_by_type.items():
        value = condition.get("status")
        yield Sign(
            source=source,
            name=name,
            value=str(value) if isinstance(value, bool) else name_in(value).capitalize(),
            reason=name_in(condition.get("reason")),
            message=message_in(condition.get("message")),
            severity=name_in(condition.get("severity")),
            # Flux advances a failed condition's generation, but not that of the whole status.
            is_stale=is_behind(condition, generation, default=is_stale),
        )


def _part_conditions(resource: Resource, is_stale: bool) -> Iterator[Sign]:
    generation = resource.metadata.generation
    wanted_parents = [_parent_key(parent) for parent in _latest_entries(resource.get("spec.parentRefs"))]
    for key in _PART_LISTS:
        for part in _latest_entries(resource.get(f"status.{key}")):
            signs = _conditions(part, Source.PART_CONDITION, generation, is_behind(part, generation, default=is_stale))
            # A gateway that a route has left may never update or remove its entry.
            is_abandoned = key == "parents" and _parent_key(mapping(part.get("parentRef"))) not in wanted_parents
            yield from (sign for sign in signs if not (is_abandoned and sign.is_stale))


def _parent_key(parent: Document) -> tuple[str, str]:
    return name_in(parent.get("name")), name_in(parent.get("sectionName"))


def _phases(holder: Document, source: Source, prefix: str, is_stale: bool) -> Iterator[Sign]:
    for key, value in _present_fields(holder):
        if name_in(value) and key.lower().endswith(_PHASE_ENDINGS):
            yield Sign(
                source=source,
                name=prefix + key,
                value=name_in(value),
                reason=name_in(holder.get("reason") or holder.get(f"{key}Reason")),
                message=message_in(holder.get("message") or holder.get("errorMessage")),
                is_stale=is_stale,
            )


def _inner_phases(status: Document, generation: int | None, is_stale: bool) -> Iterator[Sign]:
    for key, value in _present_fields(status):
        if isinstance(value, dict):
            yield from _phases(value, Source.INNER_PHASE, f"{key}.", is_behind(value, generation, default=is_stale))


def _present_fields(holder: Document) -> Iterator[tuple[str, Any]]:
    for key, value in islice(holder.items(), _MOST_ENTRIES):
        if not key.startswith(_OTHER_TIMES):
            yield name_in(key), value


def _errors(status: Document, is_stale: bool) -> Iterator[Sign]:
    for key in _ERROR_FIELDS:
        value = status.get(key)
        if isinstance(value, list):
            value = value[-1] if value else None
        message = message_in(value) or message_in(mapping(value).get("message"))
        if message.lower() not in ("", "none"):
            yield Sign(source=Source.ERROR, name=key, message=message, is_stale=is_stale)


def _ready_flags(status: Document, is_stale: bool) -> Iterator[Sign]:
    """A flag says the same as a Ready condition."""
    for key in _READY_FLAGS:
        if isinstance(status.get(key), bool):
            yield Sign(source=Source.CONDITION, name="Ready", value=str(status[key]), is_stale=is_stale)
