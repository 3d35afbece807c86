"""What is worth a bell: a rollout that has ended, and something that has begun to fail."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from kdtui.model.acting import targets
from kdtui.model.bounds import keep_newest
from kdtui.model.health import Health
from kdtui.model.objects import Ref
from kdtui.model.parts import failing_refs
from kdtui.model.tree import SpecStatus
from kdtui.model.workload import rollout_step

_LASTING = timedelta(seconds=4)  # An apply makes a Service before its pods, and that is no news.
_RELAPSE = timedelta(minutes=5)  # What fails again within this time is flapping, and has been told.
_MOST_REMEMBERED = 10_000

_Failure = tuple[Ref, int | None]
"""An object and its generation, so that a mend that fails too is news."""


class Alerts:
    """It needs a look after each change, and one every few seconds."""

    def __init__(self) -> None:
        self._statuses: dict[str, SpecStatus] = {}
        self._suspected: dict[_Failure, datetime] = {}  # Since when.
        self._known: dict[_Failure, datetime] = {}  # When it was last seen.
        self._rolled_out: dict[Ref, str] = {}  # The last rollout that ended. Empty while the first goes on.

    def look(self, statuses: Sequence[SpecStatus], now: datetime, *, is_loading: bool) -> list[str]:
        """What comes into sight while loading was already so, and is no news."""
        changed = [status for status in statuses if status is not self._statuses.get(status.name)]
        self._statuses = {status.name: status for status in statuses}
        failures = {key: cause for status in statuses for key, cause in _failures(status).items()}
        if is_loading:
            self._known |= dict.fromkeys(failures, now)
        alerts = self._new_failures(failures, now)
        alerts += (alert for status in changed for alert in self._ended_rollouts(status))
        keep_newest(self._known, _MOST_REMEMBERED)
        keep_newest(self._rolled_out, _MOST_REMEMBERED)
        return alerts

    def _new_failures(self, failures: dict[_Failure, str], now: datetime) -> list[str]:
        known = {key for key in failures if key in self._known and now - self._known[key] <= _RELAPSE}
        self._suspected = {key: self._suspected.get(key, now) for key in failures if key not in known}
        new = [key for key, since in self._suspected.items() if now - since >= _LASTING]
        self._known |= dict.fromkeys([*known, *new], now)
        by_cause: dict[str, Ref] = {}  # A Service repeats its workload's cause.
        for ref, generation in new:
            by_cause.setdefault(failures[ref, generation], ref)
        return [f"{ref} is failing: {cause}" for cause, ref in by_cause.items()]

    def _ended_rollouts(self, status: SpecStatus) -> Iterator[str]:
        for workload in targets.topmost(targets.WITH_REVISIONS, status.roots):
            step, is_over = rollout_step(workload.entry) or ("", False)
            last = self._rolled_out.get(workload.ref)
            if last is None:
                self._rolled_out[workload.ref] = step if is_over else ""
            elif is_over and step != last and workload.verdict.health is Health.HEALTHY:
                self._rolled_out[workload.ref] = step
                yield f"{workload.ref}: {step}"


def _failures(status: SpecStatus) -> dict[_Failure, str]:
    failing = failing_refs(status)
    generations = {root.ref: root.entry.metadata.generation for root in status.roots} if failing else {}
    return {(ref, generations.get(ref)): cause for ref, cause in failing.items()}
