"""What is worth a bell: a rollout that has ended, and something that has begun to fail."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from msgspec import Struct

from kdtui.model.bounds import keep_newest
from kdtui.model.health.parts import failures_of
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.operations import targets
from kdtui.model.rollouts.revisions import rollout_step
from kdtui.model.tree import SpecStatus
from kdtui.model.verdict import Diagnosis, Health

# An apply makes a Service before its pods, and a pod with no probe is ready until it crashes. Neither is news.
_LASTING = timedelta(seconds=4)
_RELAPSE = timedelta(minutes=5)  # What fails again within this time is flapping, and has been told.
_MOST_REMEMBERED = 10_000

_Failure = tuple[Ref, int | None]
"""An object and its generation, so that a mend that fails too is news."""


class Alert(Struct, frozen=True):
    words: str
    is_failure: bool


def summary(alerts: Sequence[Alert]) -> str:
    """Good news never hides a failure."""
    first, *others = sorted(alerts, key=lambda alert: not alert.is_failure)
    failing = sum(alert.is_failure for alert in others)
    counts = [
        f"{count} more {what}" for count, what in ((failing, "failing"), (len(others) - failing, "rolled out")) if count
    ]
    return f"{first.words} ({', '.join(counts)})" if counts else first.words


class Alerts:
    """It needs a look after each change, and one every few seconds."""

    def __init__(self) -> None:
        self._statuses: dict[str, SpecStatus] = {}
        self._suspected: dict[_Failure, datetime] = {}  # Since when.
        self._known: dict[_Failure, datetime] = {}  # When it was last seen.
        self._ending: dict[Ref, tuple[str, datetime]] = {}  # A rollout's last step, and since when all is well.
        self._ended: dict[Ref, str] = {}  # The last that was told, or was over at first sight.

    def look(self, statuses: Sequence[SpecStatus], now: datetime, *, is_loading: bool) -> list[Alert]:
        """What comes into sight while loading was already so, and is no news."""
        for status in statuses:
            if status is not self._statuses.get(status.name):
                self._follow_rollouts(status, now)
        self._statuses = {status.name: status for status in statuses}
        failures = {key: diagnosis for status in statuses for key, diagnosis in _failures(status).items()}
        if is_loading:
            self._known |= dict.fromkeys(failures, now)
        alerts = [*self._new_failures(failures, now), *self._ended_rollouts(now)]
        keep_newest(self._known, _MOST_REMEMBERED)
        keep_newest(self._ended, _MOST_REMEMBERED)
        return alerts

    def _new_failures(self, failures: dict[_Failure, Diagnosis], now: datetime) -> list[Alert]:
        known = {key for key in failures if key in self._known and now - self._known[key] <= _RELAPSE}
        self._suspected = {key: self._suspected.get(key, now) for key in failures if key not in known}
        new = [key for key, since in self._suspected.items() if now - since >= _LASTING]
        self._known |= dict.fromkeys([*known, *new], now)
        told = {failures[key].subject for key in known}  # A Service repeats its workload's fault.
        alerts = []
        for ref, generation in new:
            diagnosis = failures[ref, generation]
            if diagnosis.subject not in told:
                told.add(diagnosis.subject)
                alerts.append(Alert(f"{ref} is failing: {diagnosis.message}", is_failure=True))
        return alerts

    def _follow_rollouts(self, status: SpecStatus, now: datetime) -> None:
        for workload in targets.topmost(targets.WITH_REVISIONS, status.roots):
            step, is_over = rollout_step(workload.entry) or ("", False)
            last = self._ended.setdefault(workload.ref, step if is_over else "")
            if is_over and step != last and workload.verdict.health is Health.HEALTHY:
                self._ending.setdefault(workload.ref, (step, now))
            else:
                self._ending.pop(workload.ref, None)

    def _ended_rollouts(self, now: datetime) -> list[Alert]:
        ended = {ref: step for ref, (step, since) in self._ending.items() if now - since >= _LASTING}
        self._ended |= ended
        for ref in ended:
            del self._ending[ref]
        return [Alert(f"{ref}: {step}", is_failure=False) for ref, step in ended.items()]


def _failures(status: SpecStatus) -> dict[_Failure, Diagnosis]:
    failing = failures_of(status)
    generations = {root.ref: root.entry.metadata.generation for root in status.roots} if failing else {}
    return {(ref, generations.get(ref)): diagnosis for ref, diagnosis in failing.items()}
