"""Tells whether each pattern is new, risen or usual. docs/reference/errors.md has the method in words.

If nothing has changed, an occurrence falls into the later stretch with the odds of that stretch's share of the traffic.
The evidence against that is a likelihood ratio, which, unlike a p-value, may be looked at again and again.
"""

import math
from collections.abc import Sequence

from msgspec import Struct

from kdtui.model.log_errors import Basis, LogError, Shares, Trend
from kdtui.model.logs.error_families import Family, families_in, new_answers
from kdtui.model.logs.rates import (
    LEAST_TRAFFIC,
    SHORTEST_SPAN,
    counts_requests,
    spells_in,
    time_odds,
    traffic_in,
    traffic_odds,
)
from kdtui.model.logs.tally import Seen, Series, Tally

_MOST_ERRORS = 30

_EVIDENCE = 100  # For each pattern that could have passed by chance.
_FEWEST_SPELLS = 5
_SHORTEST_SILENCE = 60  # Seconds, like the next.
_LONGEST_SILENCE = 600
_RISE = 2  # A pattern has risen once it is surely more than so many times as frequent.
_RISE_WITH_UNKNOWN_TRAFFIC = 10
_FURTHER_RISES = (2, 4, 16, 64)  # The alternatives over which the likelihood is averaged.
_MOST_THAT_TRAFFIC_FALLS = 3  # If the lines fall by more, the log may only have become quieter.
_ENDS_OF_A_BASELINE = (3, 10, 30, 120)  # Seconds.
_FEWEST_AT_AN_END = 3
_UNKNOWN_WARM_UP = 30  # Seconds, like the next.
_LONGEST_WARM_UP = 180


class Baseline(Struct, frozen=True):
    series: Series
    tally: Tally  # The one that it is from.


def basis_of(before: Series, after: Series, basis: Basis) -> Basis:
    """`basis`, unless one side has too little to go by. Errors alone are enough in a log that has nothing else."""
    if before.seconds < SHORTEST_SPAN and before.lines.total() < LEAST_TRAFFIC:
        return Basis.NO_BASELINE
    if after.end - after.start < SHORTEST_SPAN:
        return Basis.TOO_EARLY
    if after.lines.total() < LEAST_TRAFFIC and not after.errors:
        return Basis.NO_TRAFFIC
    ordinary_lines = after.lines.total() - sum(counts.total() for counts in after.errors.values())
    had_none = before.lines.total() < LEAST_TRAFFIC <= ordinary_lines
    has_first_requests = not before.requests and counts_requests(after)
    return Basis.NO_TRAFFIC_BEFORE if had_none or has_first_requests else basis


def errors_of(tally: Tally, after: Series, baseline: Baseline | None) -> tuple[LogError, ...]:
    """`after` is the part of the tally that is held against the baseline."""
    before = baseline.series if baseline else Series()
    families = families_in(tally, before, after)
    newcomers = new_answers(families, before, after)
    rare = sum(bool(each.after) and spells_in(each.before) < _FEWEST_SPELLS for each in (*families, *newcomers))
    all_tested = sum(bool(family.after) for family in families)
    risen_answers = [
        seen
        for each in newcomers
        if baseline and _trend(each, _seen(each, tally), baseline, after, rare) is Trend.NEW
        for seen in _seen(each, tally)
    ]
    errors = []
    for family in families:
        seen = _seen(family, tally)
        if not seen or (baseline and baseline.tally is tally and not family.after):
            continue
        if family.is_of_answers and risen_answers:
            trend, seen = Trend.RISEN, risen_answers
        elif baseline:
            trend = _trend(family, seen, baseline, after, all_tested if family.before else rare)
        else:
            trend = Trend.UNKNOWN
        errors.append(_error(family, max(seen, key=lambda each: each.count), trend, tally, baseline, after))
    errors.sort(key=lambda error: (not error.is_a_regression, not error.is_harmful, -error.count, error.first_seen))
    return tuple(errors[:_MOST_ERRORS])


def _seen(family: Family, tally: Tally) -> list[Seen]:
    return [tally.seen[pattern] for pattern in family.patterns if pattern in tally.seen]


def _error(
    family: Family, example: Seen, trend: Trend, tally: Tally, baseline: Baseline | None, after: Series
) -> LogError:
    seen = _seen(family, tally)
    first, last = min(each.first for each in seen), max(each.last for each in seen)
    count, requests = sum(each.count for each in seen), tally.requests
    if baseline and baseline.tally is tally:  # The log goes back to before a callee's rollout.
        count, requests = family.after.total(), after.requests.total()
    shares = None
    if family.is_of_answers:
        requests_before = baseline.series.requests.total() if baseline else 0
        logs_other_answers = requests > count or requests_before > family.before.total()
        shares = Shares(
            now=count / requests if requests and logs_other_answers else None,
            before=family.before.total() / requests_before if requests_before and logs_other_answers else None,
        )
    # The longer that it went on, the longer a silence it takes to show that it has stopped.
    silence = min(max(_SHORTEST_SILENCE, (last - first).total_seconds()), _LONGEST_SILENCE)
    return LogError(
        message=example.message,
        count=count,
        before=family.before.total(),
        first_seen=first,
        last_seen=last,
        trend=trend,
        is_harmful=example.is_harmful,
        is_over=tally.end - last.timestamp() > silence,
        pod=example.source.pod,
        container=example.source.container,
        example=example.example,
        shares=shares,
    )


def _trend(family: Family, seen: Sequence[Seen], baseline: Baseline, after: Series, rivals: int) -> Trend:
    seconds = family.after.keys()
    if spells_in(family.after, after.start) < _FEWEST_SPELLS or max(seconds) - min(seconds) < SHORTEST_SPAN:
        return Trend.USUAL
    if _may_be_of_the_start(family, seen, baseline.tally) or _had_begun(family, baseline.series, after):
        return Trend.USUAL
    if _log_evidence(family, baseline, after) < math.log(_EVIDENCE * rivals):
        return Trend.USUAL
    return Trend.RISEN if family.before else Trend.NEW


def _may_be_of_the_start(family: Family, seen: Sequence[Seen], earlier: Tally) -> bool:
    """It began as the pods warmed up, and they are still young. How long that may take, the earlier pods show."""
    if not any(each.is_in_start_up for each in seen):
        return False
    age = max(each.latest_age for each in seen)
    before = _seen(family, earlier)
    lasted = max((each.latest_age for each in before), default=0)
    if sum(each.count for each in before) >= _FEWEST_SPELLS and lasted < min(_LONGEST_WARM_UP, earlier.oldest_age / 2):
        return age < 2 * lasted
    return not earlier.shows_a_start and age < _UNKNOWN_WARM_UP


def _had_begun(family: Family, before: Series, after: Series) -> bool:
    """At the end of the baseline it was already far above its usual rate, and near the present one."""
    for length in _ENDS_OF_A_BASELINE if family.before and before.seconds and after.seconds else ():
        last = before.between(before.end - length)
        count = sum(count for second, count in family.before.items() if second >= before.end - length - 1)
        usual = (family.before.total() - count) / max(1, before.seconds - last.seconds) * last.seconds
        present = family.after.total() / after.seconds * last.seconds
        if count >= _FEWEST_AT_AN_END + _RISE * usual and count >= present / _RISE:
            return True
    return False


def _log_evidence(family: Family, baseline: Baseline, after: Series) -> float:
    before = baseline.series
    by_traffic = traffic_odds(family.before, family.after, before, after)
    by_time = time_odds(before, after)
    spells = spells_in(family.after, after.start)
    # A pattern that the baseline seems to lack may have been dropped there for room.
    spells_before = spells_in(family.before) or baseline.tally.forgotten
    if not spells_before:
        return spells * math.log1p(1 / max(by_traffic, by_time / _MOST_THAT_TRAFFIC_FALLS))
    knows_traffic = min(traffic_in(family.before, family.after, before, after)) >= LEAST_TRAFFIC
    odds = max(_RISE * by_traffic, by_time) if knows_traffic else _RISE_WITH_UNKNOWN_TRAFFIC * by_time
    # Where a spell has more errors, the same rate of errors makes fewer spells.
    odds *= max(1, family.before.total() / spells_before) / (family.after.total() / spells)
    total = spells + spells_before
    ratios = [spells * math.log(rise) + total * math.log((1 + odds) / (1 + rise * odds)) for rise in _FURTHER_RISES]
    largest = max(ratios)
    return largest + math.log(sum(math.exp(ratio - largest) for ratio in ratios) / len(ratios))
