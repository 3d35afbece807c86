"""One workload's tallies, by revision, and the choice of what its errors are compared with."""

import math
from collections.abc import Collection, Iterator
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from kdtui.model.kubernetes.objects import Ref
from kdtui.model.log_errors import Basis, LogErrors
from kdtui.model.logs.tally import Series, Tally
from kdtui.model.logs.trends import Baseline, basis_of, errors_of

_SECONDS_TOGETHER = 60  # Rollouts that begin within so long of each other are of one deploy.
_SECONDS_SIDE_BY_SIDE = 10
_COMPARABLE = (Basis.REVISION, Basis.CALLEES, Basis.TOO_EARLY, Basis.NO_TRAFFIC)


class Rollout(Struct, frozen=True):
    """Of workloads that another one calls. Times are in seconds since 1970."""

    workloads: tuple[Ref, ...]
    began: float
    settled: float = math.inf  # From then on, no error is owed to a pod that comes or goes.


class Ledger:
    def __init__(self) -> None:
        self._tallies: dict[str, Tally] = {}  # By a revision's hash.
        self._numbers: dict[str, int] = {}
        self._before_rollouts: dict[float, Series] = {}  # By when each began. A tally forgets its oldest seconds.
        self.revision = ""
        self.callees: dict[Ref, Rollout] = {}

    @property
    def has_a_baseline(self) -> bool:
        return self._earlier_revision() is not None

    @property
    def examples(self) -> list[str]:
        tally = self._tallies.get(self.revision)
        return [line for seen in tally.seen.values() for line in (seen.message, seen.example[0])] if tally else []

    def turn_to(self, revision: str, running: Collection[str]) -> None:
        """A revision that comes back begins afresh, unless it is among those whose pods are still `running`."""
        if revision != self.revision and revision not in running:
            self._tallies.pop(revision, None)
        if revision != self.revision:
            self._before_rollouts = {}
        self.revision = revision
        self._keep_only({*running, self._earlier_revision()})

    def forget_the_baseline(self) -> None:
        self._keep_only(())

    def tally_of(self, revision: str, number: int) -> Tally:
        self._numbers[revision] = number
        return self._tallies.get(revision) or self._tallies.setdefault(revision, Tally())

    def renumber(self, revision: str, number: int) -> None:
        """A rollback gives a revision a new number, though its pods may have run on."""
        if revision in self._numbers:
            self._numbers[revision] = number

    def report(self) -> LogErrors:
        """Errors that began with a callee's rollout are not its own revision's, so that comparison goes first."""
        tally = self._tallies.get(self.revision) or Tally()
        tally.rest()
        rollouts = _joined(self.callees.values())
        together = [each for each in rollouts if each.began < tally.began + _SECONDS_TOGETHER]
        later = rollouts[len(together) :]
        own = self._beside_the_revision_before(tally, together, later[0].began if later else math.inf)
        around = list(self._around(rollouts, tally))[::-1]
        comparable = (each for each in (own, *around) if each.basis in _COMPARABLE)
        return next((each for each in (*around, own) if each.regressions), None) or next(comparable, own)

    def _beside_the_revision_before(self, tally: Tally, together: list[Rollout], end: float) -> LogErrors:
        after = tally.steady.between(max((each.settled for each in together), default=0), end)
        revision = self._earlier_revision()
        if revision is None:
            return self._compared(tally, after, None, Basis.NO_BASELINE)
        earlier = self._tallies[revision]
        report = self._compared(tally, after, Baseline(earlier.starting + earlier.steady, earlier), Basis.REVISION)
        callees = tuple(ref for rollout in together for ref in rollout.workloads)
        return replace(report, since=self._numbers[revision], callees=callees)

    def _around(self, rollouts: list[Rollout], tally: Tally) -> Iterator[LogErrors]:
        kept, self._before_rollouts = self._before_rollouts, {}
        for rollout, following in pairwise([*rollouts, Rollout((), math.inf)]):
            before = kept.get(rollout.began) or tally.steady.between(0, rollout.began)
            if before.spans:
                self._before_rollouts[rollout.began] = before
            after = tally.steady.between(rollout.settled, following.began)
            report = self._compared(tally, after, Baseline(before, tally), Basis.CALLEES)
            yield replace(report, callees=rollout.workloads)

    def _compared(self, tally: Tally, after: Series, baseline: Baseline | None, basis: Basis) -> LogErrors:
        basis = basis_of(baseline.series, after, basis) if baseline else Basis.NO_BASELINE
        # Until a caller's log can be compared with its own past, all of that log is listed.
        is_usable = basis is Basis.CALLEES if baseline and baseline.tally is tally else basis in _COMPARABLE
        errors = errors_of(tally, after, baseline if is_usable else None)
        lines_before = baseline.series.lines.total() if baseline else 0
        return LogErrors(
            self.revision, basis, errors, lines=tally.lines, lines_before=lines_before, requests=tally.requests
        )

    def _earlier_revision(self) -> str | None:
        """The last to have run. Of several that ran side by side, the one whose pods have served for longest."""
        others = {key: tally for key, tally in self._tallies.items() if key != self.revision and tally.end}
        last_end = max((tally.end for tally in others.values()), default=0)
        latest = (key for key, tally in others.items() if tally.end > last_end - _SECONDS_SIDE_BY_SIDE)
        return max(latest, key=lambda key: (others[key].steady.seconds, others[key].lines), default=None)

    def _keep_only(self, revisions: Collection[str | None]) -> None:
        for revision in self._tallies.keys() - {*revisions, self.revision}:
            del self._tallies[revision]
            del self._numbers[revision]


def _joined(rollouts: Collection[Rollout]) -> list[Rollout]:
    """Oldest first. Nothing tells apart the effects of rollouts that overlap, so those are one."""
    joined: list[Rollout] = []
    for rollout in sorted(rollouts, key=lambda rollout: rollout.began):
        if joined and rollout.began < joined[-1].settled:
            first = joined.pop()
            joined.append(
                Rollout(first.workloads + rollout.workloads, first.began, max(first.settled, rollout.settled))
            )
        else:
            joined.append(rollout)
    return joined
