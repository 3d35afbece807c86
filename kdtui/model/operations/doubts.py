"""Why an earlier revision may not work as it did. A pod of it that has survived proves nothing about the next one."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from enum import Enum, auto

from msgspec import Struct

from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.json_values import Document, mapping
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.kubernetes.template import Need
from kdtui.model.kubernetes.usage import parse_quantity
from kdtui.model.rollouts.history import History, Revision
from kdtui.model.rollouts.settings import Edit, cancel_out, words_of_keys

_ONE_DEPLOY = timedelta(minutes=10)  # Its configuration is written first, and its hooks may come between.
_NAMED_IN_A_SPEC = {
    "serviceAccountName": kinds.SERVICE_ACCOUNT,
    "priorityClassName": kinds.PRIORITY_CLASS,
    "runtimeClassName": kinds.RUNTIME_CLASS,
}


class Weight(Enum):
    UNCHECKED = auto()  # Something could not be read. A new pod that is ready settles that, like the next.
    OF_A_NEW_POD = auto()
    STAYS = auto()  # A part of the deploy is not undone, whether or not pods are ready with it.


class Doubt(Struct, frozen=True):
    text: str
    weight: Weight
    written: Ref | None = None  # The object whose change stays.


class Found(Struct, frozen=True):
    """What the cluster has of one object that a template names."""

    need: Need
    ref: Ref
    exists: bool | None  # None: it cannot be read.
    keys: frozenset[str] | None = None  # A Secret's are read only if the template names some.
    is_restored: bool = False  # It goes back to what it was before the apply, and the rest is about that.
    written_by_helm: datetime | None = None
    changes: Sequence[Edit] = ()  # Newest first.


def all_that_is_named(revision: Revision) -> list[Need]:
    spec = mapping(revision.template.get("spec"))
    return [*revision.needs, *(Need(kind, str(spec[key])) for key, kind in _NAMED_IN_A_SPEC.items() if spec.get(key))]


def lacks(target: Revision, named: Sequence[Found]) -> list[str]:
    """Each keeps a pod from starting."""
    return [
        f"Revision {target.number} names {lack}, so its pods cannot start." for each in named for lack in _lacks(each)
    ]


def doubts_about(history: History, target: Revision, named: Sequence[Found], *, restores: bool) -> list[Doubt]:
    """With `restores`, configuration goes back too."""
    configuration = [each for each in named if each.need.kind in kinds.CONFIGURATION]
    since = _last_known_to_work(history, target)
    doubts = []
    for found in configuration:
        later = [edit for edit in found.changes if edit.time > since]
        if later and not cancel_out(later):
            keys = words_of_keys(later[::-1], found.need)
            text = f"{found.ref} was written after the pods of revision {target.number} started, and is not rolled back"
            if found.is_restored:
                text = (
                    f"An earlier write to {found.ref} stays, and no pod of revision {target.number} has started with it"
                )
            doubts.append(Doubt(f"{text}: {keys}." if keys else f"{text}.", Weight.STAYS, found.ref))
    if not (doubts or restores) and history.is_failing and history.current and target.has_the_spec_of(history.current):
        text = f"Revision {target.number} has the same pod spec, so a rollback will not remove the cause."
        doubts.append(Doubt(text, Weight.OF_A_NEW_POD))
    if unknown := ", ".join(str(each.ref) for each in configuration if each.exists is None):
        doubts.append(
            Doubt(f"{unknown} cannot be read, and may have changed since its pods started.", Weight.UNCHECKED)
        )
    return doubts


def unseen(history: History, target: Revision, named: Sequence[Found]) -> list[str]:
    """What cannot be read, and the present revision does not name, may well have been pruned."""
    in_use = {(need.kind, need.name) for need in all_that_is_named(history.current)} if history.current else set()
    refs = (each.ref for each in named if each.exists is None and (each.need.kind, each.need.name) not in in_use)
    return [f"Revision {target.number} names {ref}, which cannot be read, and may be gone." for ref in refs]


def overdrawn(quotas: Sequence[Document]) -> Iterator[Doubt]:
    """A quota that has been lowered leaves the pods that run, and refuses the one that would replace one of them."""
    for quota in quotas:
        hard, used = (mapping(mapping(quota.get("status")).get(key)) for key in ("hard", "used"))
        if over := [name for name in hard if parse_quantity(used.get(name, 0)) > parse_quantity(hard[name])]:
            ref = Ref("v1", kinds.QUOTA.name, quota["metadata"].get("namespace", ""), quota["metadata"]["name"])
            yield Doubt(f"{ref} allows less than is in use ({', '.join(over)}).", Weight.OF_A_NEW_POD, ref)


def _lacks(found: Found) -> Iterator[str]:
    if found.exists is False and not found.need.is_optional:
        yield f"{found.ref}, which no longer exists"
    elif found.keys is not None:
        yield from (f"the key {key} of {found.ref}, which is gone" for key in found.need.keys_missing_in(found.keys))


def _last_known_to_work(history: History, target: Revision) -> datetime:
    """Without one of its pods to go by, only what was written with the deploy that replaced it is doubted."""
    replaced = history.replaced_at(target)
    return target.last_start or max(target.created, replaced - _ONE_DEPLOY if replaced else target.created)
