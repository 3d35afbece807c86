"""What is worth a notification: a finished rollout, a new failure, and a revision that is worse."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from kdtui.model.bounds import keep_newest
from kdtui.model.health.parts import failures_of, worse_among
from kdtui.model.health.wording import cause_of, worse_words
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.operations import targets
from kdtui.model.rollouts.revisions import PROVING_TIME, progress_of
from kdtui.model.rollouts.wording import progress_words
from kdtui.model.tree import SpecStatus, TreeNode

_RELAPSE = timedelta(minutes=5)  # What fails again within this time is flapping, and has been told.
_MOST_REMEMBERED = 10_000

_Failure = tuple[Ref, int | None]
"""An object and its generation, so that a mend that fails too is news."""


def summary(news: Sequence[TreeNode]) -> str:
    """Of objects that have begun to fail, and workloads that have rolled out. Good news never hides a failure."""
    first, *others = sorted(news, key=lambda node: (not node.is_broken, not node.verdict.is_worse, _is_a_victim(node)))
    progress = progress_of(first.entry)
    if first.verdict.is_worse:
        words = f"{first.ref} is ready, but worse: {worse_words(first.verdict)}"
    elif progress and not first.is_broken:
        words = f"{first.ref}: {progress_words(progress)}"
    else:
        words = f"{first.ref} is failing: {cause_of(first.verdict)}"
    failing = sum(node.is_broken for node in others)
    worse = sum(node.verdict.is_worse for node in others)
    counts = {"failing": failing, "worse": worse, "rolled out": len(others) - failing - worse}
    more = ", ".join(f"{count} more {what}" for what, count in counts.items() if count)
    return f"{words} ({more})" if more else words


def _is_a_victim(node: TreeNode) -> bool:
    return node.verdict.in_logs is not None and node.verdict.in_logs.because is not None


class Alerts:
    """It needs a look after each change, and one every few seconds. A state is news once it has lasted."""

    def __init__(self) -> None:
        self._statuses: dict[str, SpecStatus] = {}
        self._suspected: dict[_Failure, datetime] = {}  # Since when.
        self._known: dict[_Failure, datetime] = {}  # When it was last seen.
        self._ending: dict[Ref, tuple[TreeNode, str, datetime]] = {}  # With its revision, and since when all is well.
        self._worse: dict[Ref, object] = {}  # With the rollout for which each was last told.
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
        worse = self._newly_worse(statuses)
        news += [] if is_loading else worse
        keep_newest(self._worse, _MOST_REMEMBERED)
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

    def _newly_worse(self, statuses: Sequence[SpecStatus]) -> list[TreeNode]:
        """The evidence has taken its time already."""
        news = []
        for node in (node for status in statuses if status.verdict.in_logs for node in worse_among(status.roots)):
            errors = node.verdict.errors
            occasion = (errors.revision, errors.callees) if errors else None
            if self._worse.get(node.ref) != occasion:
                self._worse[node.ref] = occasion
                news.append(node)
        return news

    def _follow_rollouts(self, status: SpecStatus, now: datetime) -> None:
        for workload in targets.topmost(targets.WITH_REVISIONS, status.roots):
            progress = progress_of(workload.entry)
            rolled_out = progress.revision if progress and progress.is_over else ""
            last = self._ended.setdefault(workload.ref, rolled_out)
            if rolled_out not in ("", last) and workload.verdict.is_well:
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
