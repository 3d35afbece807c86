"""When each pattern of errors began in a workload's logs.

A pattern that is always there now and then would seem to have begun with the log. So a pattern begins where it bursts:
where it comes several times as often as in the quietest quarter of the time.
"""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from kdtui.model.events import Happening, Sort, Subject
from kdtui.model.logs.error_families import families_in
from kdtui.model.logs.tally import BySecond, Seen, Series, Tally
from kdtui.model.timeline.happenings import digest_of

_SECONDS_PER_STEP = 10
_BURST = 4  # So many times its quiet rate.
_BY_CHANCE = 3  # A rare error may come so often in one step.
_SECONDS_BETWEEN_BURSTS = 60
_FEWEST_IN_A_BURST = 5
_MOST_BURSTS = 3  # Of one pattern. With more, it is one entry that repeats.
_MOST_PATTERNS = 5  # Of one workload.


def errors_in(subject: Subject, tally: Tally, blind_until: datetime | None) -> Iterator[Happening]:
    """`blind_until` is set if the containers may have logged lines before then that were not read."""
    series = tally.starting + tally.steady
    found = []
    for family in families_in(tally, Series(), series):
        seen = [tally.seen[pattern] for pattern in family.patterns if pattern in tally.seen]
        if family.after and any(each.is_harmful for each in seen):
            found.append((family, max(seen, key=lambda each: each.count)))
    found.sort(key=lambda pair: pair[0].after.total(), reverse=True)
    for family, example in found[:_MOST_PATTERNS]:
        for burst in _bursts(family.after, series):
            yield _happening(subject, example, burst, blind_until, is_of_answers=family.is_of_answers)


def _bursts(counts: BySecond, series: Series) -> list[BySecond]:
    """All of `counts` as one, if it has none that stands out."""
    by_step = _summed(counts, _SECONDS_PER_STEP)
    quiet_rate = _quiet_rate(counts, series)
    most_that_is_usual = max(_BURST * quiet_rate * _SECONDS_PER_STEP, _BY_CHANCE) if quiet_rate else 0
    spells: list[BySecond] = []
    previous = 0
    for second in sorted(second for second in counts if by_step[second // _SECONDS_PER_STEP] > most_that_is_usual):
        if second - previous > _SECONDS_BETWEEN_BURSTS:
            spells.append(Counter())
        spells[-1][second] = counts[second]
        previous = second
    fewest = max(_FEWEST_IN_A_BURST, max((spell.total() for spell in spells), default=0) // 10)
    bursts = [spell for spell in spells if spell.total() >= fewest]
    return bursts if 0 < len(bursts) <= _MOST_BURSTS else [counts]


def _quiet_rate(counts: BySecond, series: Series) -> float:
    """For each second. Three quarters of the minutes have at least that."""
    busiest_first = sorted(_summed(counts, 60).values(), reverse=True)
    quartile = (int(series.end - series.start) // 60 + 1) * 3 // 4
    return busiest_first[quartile] / 60 if quartile < len(busiest_first) else 0


def _summed(counts: BySecond, seconds_per_step: int) -> Counter[int]:
    by_step: Counter[int] = Counter()
    for second, count in counts.items():
        by_step[second // seconds_per_step] += count
    return by_step


def _happening(
    subject: Subject, example: Seen, burst: BySecond, blind_until: datetime | None, *, is_of_answers: bool
) -> Happening:
    first, last = (datetime.fromtimestamp(second, UTC) for second in (min(burst), max(burst)))
    if example.first.replace(microsecond=0) == first:  # Its fraction orders it among the errors of other workloads.
        first = example.first
    is_dated = not blind_until or first > blind_until + timedelta(seconds=_SECONDS_BETWEEN_BURSTS)
    return Happening(
        first,
        subject,
        Sort.ERROR,
        f"{subject.ref.uid} {digest_of(example.message)} {min(burst) if is_dated else ''}",
        "5xx answers" if is_of_answers else "error",
        "" if is_of_answers else example.message,
        container=example.source.container,
        lines=example.example,
        count=burst.total(),
        last=max(first, last),
        is_dated=is_dated,
    )
