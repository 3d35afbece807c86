"""Which warnings have one cause, and which have healed."""

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from functools import lru_cache

from msgspec import Struct

from kdtui.model.events import Subject, Warned
from kdtui.model.kubernetes.kinds import POD
from kdtui.model.kubernetes.objects import ClusterEvent
from kdtui.model.tree import SpecState, SpecStatus, TreeNode
from kdtui.model.verdict import Health

# An echo only says that what another warning has explained goes on. By its text: the start of that other one's.
_ECHOES = {
    re.compile(r"Error: (ErrImage\w+|ImagePullBackOff|InvalidImageName)$|Back-off pulling image"): (
        "Failed to pull image",
        "Failed to apply default image tag",
        "Container image",
    ),
    re.compile(r"Unable to attach or mount volumes"): ("MountVolume.", "AttachVolume.", "Multi-Attach error"),
    re.compile(r"invalid metrics \("): ("failed to get ",),
}
_BACK_OFF = "Back-off restarting failed container"
_VARIABLE_PART = re.compile(r"[0-9a-f]{8}[0-9a-f-]{4,}|-[bcdfghj-np-tv-xz24-9]{5}(?![a-z0-9])|[0-9]+")


class WarningGroup(Struct, frozen=True):
    """Warnings with one cause, on one object or on the pods of one revision."""

    key: Hashable
    telling: Warned  # The latest that is no echo.
    warnings: Sequence[Warned]  # Newest first.

    @property
    def uids(self) -> set[str]:
        return {warned.subject.ref.uid for warned in self.warnings}

    @property
    def repeats(self) -> int:
        return sum(warned.warning.repeats for warned in self.warnings)


def warning_groups(warnings: Iterable[Warned], crashed: Collection[str]) -> list[WarningGroup]:
    """`warnings` come newest first. `crashed` has the UIDs of pods whose crash is told, and with it their back-off."""
    families: dict[Hashable, list[Warned]] = defaultdict(list)
    for warned in warnings:
        if not (warned.subject.ref.uid in crashed and warned.warning.message.startswith(_BACK_OFF)):
            families[_family(warned.subject)].append(warned)
    return [group for family, members in families.items() for group in _groups_in(family, members)]


def is_an_echo(warning: ClusterEvent) -> bool:
    return any(echo.match(warning.message) for echo in _ECHOES)


def without_repeats(warnings: Iterable[ClusterEvent]) -> list[ClusterEvent]:
    """The first of those that differ only in names, addresses and counts."""
    firsts: dict[Hashable, ClusterEvent] = {}
    for warning in warnings:
        firsts.setdefault((warning.reason, _gist(warning.message, warning.involved_object.name)), warning)
    return list(firsts.values())


class Troubles(Struct, frozen=True):
    """What has not healed, as far as the specs show."""

    uids: frozenset[str] = frozenset()
    unseen_specs: frozenset[str] = frozenset()  # They have no trees now, so nothing is known of their objects.

    def include(self, subject: Subject) -> bool:
        return subject.ref.uid in self.uids or not self.unseen_specs.isdisjoint(subject.specs)


def troubles_of(statuses: Sequence[SpecStatus]) -> Troubles:
    uids = frozenset(uid for status in statuses for root in status.roots for uid in _troubled(root))
    return Troubles(uids, frozenset(status.name for status in statuses if status.state is not SpecState.RUNNING))


def _troubled(node: TreeNode) -> Iterator[str]:
    yield from (related.ref.uid for related in node.related if related.verdict.health is not Health.HEALTHY)
    if not node.verdict.is_well or node.verdict.has_a_note:
        yield node.ref.uid
        for child in node.children:
            yield from _troubled(child)


def _family(subject: Subject) -> Hashable:
    ref = subject.ref
    has_siblings = ref.is_a(POD) and bool(subject.above)
    return (subject.context, ref.namespace, ref.name.rpartition("-")[0] or ref.name) if has_siblings else ref.uid


def _groups_in(family: Hashable, members: Sequence[Warned]) -> Iterator[WarningGroup]:
    by_cause: dict[Hashable, list[Warned]] = defaultdict(list)
    telling: dict[Hashable, Warned] = {}
    for warned in members:
        explained_by = _explanation(warned, members)
        cause = explained_by.warning.reason, _gist(explained_by.warning.message, explained_by.subject.ref.name)
        by_cause[cause].append(warned)
        telling.setdefault(cause, explained_by)
    return (WarningGroup((family, cause), telling[cause], warnings) for cause, warnings in by_cause.items())


def _explanation(warned: Warned, siblings: Sequence[Warned]) -> Warned:
    starts = next((starts for echo, starts in _ECHOES.items() if echo.match(warned.warning.message)), None)
    if not starts:
        return warned
    return next((other for other in siblings if other.warning.message.startswith(starts)), warned)


@lru_cache(maxsize=2048)
def _gist(message: str, name: str) -> str:
    """Without what differs from pod to pod and from try to try: names, ids, addresses and counts."""
    return _VARIABLE_PART.sub("", message.replace(name, ""))
