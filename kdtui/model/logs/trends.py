"""Tells whether each pattern is new, risen or usual. docs/worse.md has the method in words.

If nothing has changed, an occurrence falls into the later stretch with the odds of that stretch's share of the traffic.
The evidence against that is a likelihood ratio, which, unlike a p-value, may be looked at again and again.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from msgspec import Struct

from kdtui.model.log_errors import Basis, LogError, Shares, Trend
from kdtui.model.logs.error_patterns import Pattern, pattern_of_an_answer
from kdtui.model.logs.tally import BySecond, Seen, Series, Tally

_MOST_ERRORS = 30

_EVIDENCE = 100  # For each pattern that could have passed by chance.
_FEWEST_SPELLS = 5
_SHORTEST_SPAN = 10  # Seconds, like the next four.
_LONGEST_BURST = 20
_SECONDS_PER_SPELL = 2  # In a run of errors that is longer than a burst.
_SHORTEST_SILENCE = 60
_LONGEST_SILENCE = 600
_ERRORS_PER_SECOND_OF_A_BURST = 1.5
_MOST_SPELLS_BY_CHANCE = 3  # So many single errors may well fall into consecutive seconds.
_RISE = 2  # A pattern has risen once it is surely more than so many times as frequent.
_RISE_WITH_UNKNOWN_TRAFFIC = 10
_FURTHER_RISES = (2, 4, 16, 64)  # The alternatives over which the likelihood is averaged.
_MOST_THAT_TRAFFIC_FALLS = 3  # If the lines fall by more, the log may only have become quieter.
_LEAST_TRAFFIC = 10  # Lines or requests.
_LINES_PER_REQUEST = 20  # With more, the requests are not the workload's main work.
_ENDS_OF_A_BASELINE = (3, 10, 30, 120)  # Seconds.
_FEWEST_AT_AN_END = 3
_UNKNOWN_WARM_UP = 30  # Seconds, like the next.
_LONGEST_WARM_UP = 180

_FEWEST_VARIANTS = 3
_FEWEST_FIXED_WORDS = 3
_LIKENESS = 0.5  # The share of the longer message's words that the shorter has too.
_CONTAINMENT = 0.75  # The reverse, for a message that has gained or lost its context.
_FEWEST_MISSED = 2  # A pattern that was expected less often than this has not surely vanished.
_MOST_THAT_A_REWORDING_ADDS = 4
_SPELLS_OF_A_RARE_ERROR = 10  # So many more may be chance, where the baseline has only one or two.


class Baseline(Struct, frozen=True):
    series: Series
    tally: Tally  # The one that it is from.


class _Family(Struct):
    """Patterns that are one error."""

    patterns: list[Pattern]
    before: BySecond
    after: BySecond

    @property
    def is_of_answers(self) -> bool:
        return self.patterns[0].is_of_answers


def basis_of(before: Series, after: Series, basis: Basis) -> Basis:
    """`basis`, unless one side has too little to go by. Errors alone are enough in a log that has nothing else."""
    if before.seconds < _SHORTEST_SPAN and before.lines.total() < _LEAST_TRAFFIC:
        return Basis.NO_BASELINE
    if after.end - after.start < _SHORTEST_SPAN:
        return Basis.TOO_EARLY
    if after.lines.total() < _LEAST_TRAFFIC and not after.errors:
        return Basis.NO_TRAFFIC
    ordinary_lines = after.lines.total() - sum(counts.total() for counts in after.errors.values())
    had_none = before.lines.total() < _LEAST_TRAFFIC <= ordinary_lines
    has_first_requests = not before.requests and _counts_requests(after)
    return Basis.NO_TRAFFIC_BEFORE if had_none or has_first_requests else basis


def errors_of(tally: Tally, after: Series, baseline: Baseline | None) -> tuple[LogError, ...]:
    """`after` is the part of the tally that is held against the baseline."""
    before = baseline.series if baseline else Series()
    families = _with_rewordings(_families(tally, before, after), before, after)
    newcomers = _new_answers(families, before, after)
    rare = sum(bool(each.after) and _spells(each.before) < _FEWEST_SPELLS for each in (*families, *newcomers))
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


def _seen(family: _Family, tally: Tally) -> list[Seen]:
    return [tally.seen[pattern] for pattern in family.patterns if pattern in tally.seen]


def _error(
    family: _Family, example: Seen, trend: Trend, tally: Tally, baseline: Baseline | None, after: Series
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


# Which patterns are one error.


def _families(tally: Tally, before: Series, after: Series) -> list[_Family]:
    """A word in which several patterns differ is a value that has no digit, such as a name."""
    known = dict.fromkeys([*tally.seen, *before.errors])
    patterns = [pattern for pattern in known if not pattern.is_of_answers]
    answers = [pattern for pattern in known if pattern.is_of_answers]
    variants: dict[Pattern, list[Pattern]] = defaultdict(list)
    for pattern in patterns:
        for template in _templates(pattern):
            variants[template].append(pattern)
    members: dict[Pattern, list[Pattern]] = defaultdict(list)
    for pattern in patterns:
        widest = max(_templates(pattern), key=lambda template: len(variants[template]), default=pattern)
        members[widest if len(variants[widest]) >= _FEWEST_VARIANTS else pattern].append(pattern)
    groups = filter(None, [*members.values(), answers])
    return [_Family(group, _sum_of(before, group), _sum_of(after, group)) for group in groups]


def _new_answers(families: Sequence[_Family], before: Series, after: Series) -> list[_Family]:
    """The statuses that are new on their routes, unless they have only taken the place of other 5xx answers."""
    answers = next((family for family in families if family.is_of_answers), None)
    if not (answers and answers.before):
        return []
    odds = _traffic_odds(answers, before, after)
    vanished = (counts for each, counts in before.errors.items() if each.is_of_answers and each not in after.errors)
    missed = (odds * _spells(counts) for counts in vanished)
    replaced = sum(spells for spells in missed if spells >= _FEWEST_MISSED)
    newcomers = []
    for pattern in answers.patterns:
        on_any_route = pattern_of_an_answer(int(pattern.words[1]), "")
        counts = after.errors.get(pattern)
        is_unseen = pattern not in before.errors and on_any_route not in before.errors
        if counts and is_unseen and _spells(counts) > _MOST_THAT_A_REWORDING_ADDS * replaced:
            newcomers.append(_Family([pattern], Counter(), counts))
    return newcomers


def _templates(pattern: Pattern) -> Iterator[Pattern]:
    """The pattern with each of its words left open in turn. A trace keeps the first, which names its exception."""
    words = pattern.words
    if pattern.frames or len(words) > _FEWEST_FIXED_WORDS:
        for index in range(1 if pattern.frames else 0, len(words)):
            yield Pattern((*words[:index], "", *words[index + 1 :]), pattern.frames)


def _sum_of(series: Series, patterns: Sequence[Pattern]) -> BySecond:
    total: BySecond = Counter()
    for pattern in patterns:
        total.update(series.errors.get(pattern, ()))
    return total


def _with_rewordings(families: list[_Family], before: Series, after: Series) -> list[_Family]:
    """An error that seems new may be one that has vanished, in other words or in another function."""
    texts = [family for family in families if not family.is_of_answers]
    vanished = [family for family in texts if family.before and not family.after]
    for family in [family for family in texts if family.after and not family.before]:
        odds = _traffic_odds(family, before, after)
        alike = [each for each in vanished if _are_alike(family.patterns[0], each.patterns[0])]
        counts = sum((each.before for each in alike), Counter[int]())
        # A few stray lines can be of a trace that another thread has torn apart.
        whole = (each for each in texts if each.before and _is_a_shred_of(family.patterns[0], each.patterns[0]))
        counts += sum((each.before for each in whole if each not in alike), Counter[int]())
        if _spells(family.after) <= _MOST_THAT_A_REWORDING_ADDS * odds * _spells(counts) + _SPELLS_OF_A_RARE_ERROR:
            family.before = counts
    return families


def _are_alike(one: Pattern, other: Pattern) -> bool:
    if one.frames and one.frames == other.frames:
        return one.words[:1] == other.words[:1]
    words, others = ({word.lower() for word in pattern.words} for pattern in (one, other))
    shared, (fewer, more) = len(words & others), sorted([len(words), len(others)])
    return shared >= _LIKENESS * more or shared >= max(2, _CONTAINMENT * fewer)


def _is_a_shred_of(one: Pattern, whole: Pattern) -> bool:
    return one.words == whole.words and bool(whole.frames) and set(one.frames) < set(whole.frames)


# Whether an error has become more frequent.


def _trend(family: _Family, seen: Sequence[Seen], baseline: Baseline, after: Series, rivals: int) -> Trend:
    seconds = family.after.keys()
    if _spells(family.after, after.start) < _FEWEST_SPELLS or max(seconds) - min(seconds) < _SHORTEST_SPAN:
        return Trend.USUAL
    if _may_be_of_the_start(family, seen, baseline.tally) or _had_begun(family, baseline.series, after):
        return Trend.USUAL
    if _log_evidence(family, baseline, after) < math.log(_EVIDENCE * rivals):
        return Trend.USUAL
    return Trend.RISEN if family.before else Trend.NEW


def _spells(counts: BySecond, start: float = 0) -> float:
    """How many separate pieces of evidence they are. Errors come in bursts, so those of consecutive seconds are few.

    A run that is there from the `start` of a stretch is less likely to be a passing outage than one that comes later.
    """
    spells = 0.0
    for _, pairs in groupby(enumerate(sorted(counts)), key=lambda pair: pair[1] - pair[0]):
        run = [second for _, second in pairs]
        if len(run) >= (_SHORTEST_SPAN if run[0] - start < _SECONDS_PER_SPELL else _LONGEST_BURST):
            spells += len(run) / _SECONDS_PER_SPELL
        elif sum(counts[second] for second in run) > _ERRORS_PER_SECOND_OF_A_BURST * len(run):
            spells += 1
        else:
            spells += min(len(run), _MOST_SPELLS_BY_CHANCE)
    return spells


def _may_be_of_the_start(family: _Family, seen: Sequence[Seen], earlier: Tally) -> bool:
    """It began as the pods warmed up, and they are still young. How long that may take, the earlier pods show."""
    if not any(each.is_in_start_up for each in seen):
        return False
    age = max(each.latest_age for each in seen)
    before = _seen(family, earlier)
    lasted = max((each.latest_age for each in before), default=0)
    if sum(each.count for each in before) >= _FEWEST_SPELLS and lasted < min(_LONGEST_WARM_UP, earlier.oldest_age / 2):
        return age < 2 * lasted
    return not earlier.shows_a_start and age < _UNKNOWN_WARM_UP


def _had_begun(family: _Family, before: Series, after: Series) -> bool:
    """At the end of the baseline it was already far above its usual rate, and near the present one."""
    for length in _ENDS_OF_A_BASELINE if family.before and before.seconds and after.seconds else ():
        last = before.between(before.end - length)
        count = sum(count for second, count in family.before.items() if second >= before.end - length - 1)
        usual = (family.before.total() - count) / max(1, before.seconds - last.seconds) * last.seconds
        present = family.after.total() / after.seconds * last.seconds
        if count >= _FEWEST_AT_AN_END + _RISE * usual and count >= present / _RISE:
            return True
    return False


def _log_evidence(family: _Family, baseline: Baseline, after: Series) -> float:
    before = baseline.series
    by_traffic = _traffic_odds(family, before, after)
    by_time = _time_odds(before, after)
    spells = _spells(family.after, after.start)
    # A pattern that the baseline seems to lack may have been dropped there for room.
    spells_before = _spells(family.before) or baseline.tally.forgotten
    if not spells_before:
        return spells * math.log1p(1 / max(by_traffic, by_time / _MOST_THAT_TRAFFIC_FALLS))
    knows_traffic = min(_traffic(family, before, after)) >= _LEAST_TRAFFIC
    odds = max(_RISE * by_traffic, by_time) if knows_traffic else _RISE_WITH_UNKNOWN_TRAFFIC * by_time
    # Where a spell has more errors, the same rate of errors makes fewer spells.
    odds *= max(1, family.before.total() / spells_before) / (family.after.total() / spells)
    total = spells + spells_before
    ratios = [spells * math.log(rise) + total * math.log((1 + odds) / (1 + rise * odds)) for rise in _FURTHER_RISES]
    largest = max(ratios)
    return largest + math.log(sum(math.exp(ratio - largest) for ratio in ratios) / len(ratios))


def _counts_requests(series: Series) -> bool:
    """Some programs log a request only if it fails."""
    failed = sum(counts.total() for pattern, counts in series.errors.items() if pattern.is_of_answers)
    return series.requests.total() - failed >= max(_LEAST_TRAFFIC, series.lines.total() / _LINES_PER_REQUEST)


def _traffic(family: _Family, before: Series, after: Series) -> tuple[int, int]:
    """Requests, where those are logged, and else the lines that are not this error's."""
    if _counts_requests(after):
        return before.requests.total(), after.requests.total()
    return max(0, before.lines.total() - family.before.total()), max(0, after.lines.total() - family.after.total())


def _time_odds(before: Series, after: Series) -> float:
    return max(after.seconds, 0.001) / max(before.seconds, 0.001)


def _traffic_odds(family: _Family, before: Series, after: Series) -> float:
    """The later stretch's traffic over the earlier one's. The less of it the logs show, the more it goes by time."""
    earlier, later = _traffic(family, before, after)
    by_time = _time_odds(before, after)
    share = by_time / (1 + by_time)
    return (later + _LEAST_TRAFFIC * share) / (earlier + _LEAST_TRAFFIC * (1 - share))
