"""Which warnings say the same, and what has healed."""

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import lru_cache

from msgspec import Struct

from kdtui.model.events import Subject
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
BACK_OFF = "Back-off restarting failed container"
_VARIABLE_PART = re.compile(r"[0-9a-f]{8}[0-9a-f-]{4,}|-[bcdfghj-np-tv-xz24-9]{5}(?![a-z0-9])|[0-9]+")


def explanations_of(message: str) -> tuple[str, ...]:
    """How the warnings begin that this one may echo. Empty if it is no echo."""
    return next((starts for echo, starts in _ECHOES.items() if echo.match(message)), ())


def is_an_echo(warning: ClusterEvent) -> bool:
    return bool(explanations_of(warning.message))


def without_repeats(warnings: Iterable[ClusterEvent]) -> list[ClusterEvent]:
    """The first of those that differ only in names, addresses and counts."""
    firsts: dict[Hashable, ClusterEvent] = {}
    for warning in warnings:
        firsts.setdefault((warning.reason, gist_of(warning.message, warning.involved_object.name)), warning)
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


@lru_cache(maxsize=2048)
def gist_of(message: str, name: str) -> str:
    """Without what differs from pod to pod and from try to try: names, ids, addresses and counts."""
    return _VARIABLE_PART.sub("", message.replace(name, ""))


def without_the_pod(message: str) -> str:
    """The kubelet ends a back-off with the pod's name and UID, which would only push the container out of view."""
    return message.partition(" in pod ")[0] if message.startswith(BACK_OFF) else message
