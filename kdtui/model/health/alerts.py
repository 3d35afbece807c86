"""What is worth a bell: a rollout that has ended, and something that has begun to fail."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from kdtui.model.bounds import keep_newest
from kdtui.model.health.parts import failures_of
from kdtui.model.health.wording import cause_of
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.operations import targets
from kdtui.model.rollouts.revisions import PROVING_TIME, progress_of
from kdtui.model.rollouts.wording import progress_words
from kdtui.model.tree import SpecStatus, TreeNode
from kdtui.model.verdict import Health

_RELAPSE = timedelta(minutes=5)  # What fails again within this time is flapping, and has been told.
_MOST_REMEMBERED = 10_000

_Failure = tuple[Ref, int | None]
"""An object and its generation, so that a mend that fails too is news."""


def summary(news: Sequence[TreeNode]) -> str:
    """Of objects that have begun to fail, and workloads that have rolled out. Good news never hides a failure."""
    first, *others = sorted(news, key=lambda node: not node.is_broken)
    progress = progress_of(first.entry)
    if progress and not first.is_broken:
        words = f"{first.ref}: {progress_words(progress)}"
    else:
        words = f"{first.ref} is failing: {cause_of(first.verdict)}"
    failing = sum(node.is_broken for node in others)
    counts = {"failing": failing, "rolled out": len(others) - failing}
    more = ", ".join(f"{count} more {what}" for what, count in counts.items() if count)
    return f"{words} ({more})" if more else words


class Alerts:
    """It needs a look after each change, and one every few seconds. A state is news once it has lasted."""

    def __init__(self) -> None:
        self._statuses: dict[str, SpecStatus] = {}
        self._suspected: dict[_Failure, datetime] = {}  # Since when.
        self._known: dict[_Failure, datetime] = {}  # When it was last seen.
        self._ending: dict[Ref, tuple[TreeNode, str, datetime]] = {}  # With its revision, and since when all is well.
        self._ended: dict[Ref, str] = {}  # The last revision that was told, or was rolled out at first sight.

    def look(self, statuses: Sequence[SpecStatus], now: datetime, *, is_loading: bool) -> list[TreeNode]:
        """What comes into sight while loading was already so, and is no news."""
        for status in statuses:
            if status is not self._statuses.get(status.name):
                self._follow_rollouts(status, now)
        self._statuses = {status.name: status for status in statuses}
        failing = (node for status in statuses for node in failures_of(status))
        failures = {(node.ref, None if node.relation else node.entry.metadata.generation): node for node in failing}
        if is_loading:
            self._known |= dict.fromkeys(failures, now)
        news = [*self._new_failures(failures, now), *self._ended_rollouts(now)]
        keep_newest(self._known, _MOST_REMEMBERED)
        keep_newest(self._ended, _MOST_REMEMBERED)
        return news

    def _new_failures(self, failures: dict[_Failure, TreeNode], now: datetime) -> list[TreeNode]:
        known = {key for key in failures if key in self._known and now - self._known[key] <= _RELAPSE}
        self._suspected = {key: self._suspected.get(key, now) for key in failures if key not in known}
        new = [key for key, since in self._suspected.items() if now - since >= PROVING_TIME]
        self._known |= dict.fromkeys([*known, *new], now)
        told = {failures[key].verdict.subject for key in known}  # A Service repeats its workload's fault.
        news = []
        for node in map(failures.__getitem__, new):
            if node.verdict.subject not in told:
                told.add(node.verdict.subject)
                news.append(node)
        return news

    def _follow_rollouts(self, status: SpecStatus, now: datetime) -> None:
        for workload in targets.topmost(targets.WITH_REVISIONS, status.roots):
            progress = progress_of(workload.entry)
            rolled_out = progress.revision if progress and progress.is_over else ""
            last = self._ended.setdefault(workload.ref, rolled_out)
            if rolled_out not in ("", last) and workload.verdict.health is Health.HEALTHY:
                self._ending.setdefault(workload.ref, (workload, rolled_out, now))
            else:
                self._ending.pop(workload.ref, None)

    def _ended_rollouts(self, now: datetime) -> list[TreeNode]:
        news = []
        for workload, revision, since in list(self._ending.values()):
            if now - since >= PROVING_TIME:
                self._ended[workload.ref] = revision
                del self._ending[workload.ref]
                news.append(workload)
        return news
