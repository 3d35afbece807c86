"""What a frequency is made of: how many separate times an error came, and in how much traffic."""

from itertools import groupby

from kdtui.model.logs.tally import BySecond, Series

SHORTEST_SPAN = 10  # Seconds, like the next two.
_LONGEST_BURST = 20
_SECONDS_PER_SPELL = 2  # In a run of errors that is longer than a burst.
_ERRORS_PER_SECOND_OF_A_BURST = 1.5
_MOST_SPELLS_BY_CHANCE = 3  # So many single errors may well fall into consecutive seconds.
LEAST_TRAFFIC = 10  # Lines or requests.
_LINES_PER_REQUEST = 20  # With more, the requests are not the workload's main work.


def spells_in(counts: BySecond, start: float = 0) -> float:
    """How many separate pieces of evidence they are. Errors come in bursts, so those of consecutive seconds are few.

    A run that is there from the `start` of a stretch is less likely to be a passing outage than one that comes later.
    """
    spells = 0.0
    for _, pairs in groupby(enumerate(sorted(counts)), key=lambda pair: pair[1] - pair[0]):
        run = [second for _, second in pairs]
        if len(run) >= (SHORTEST_SPAN if run[0] - start < _SECONDS_PER_SPELL else _LONGEST_BURST):
            spells += len(run) / _SECONDS_PER_SPELL
        elif sum(counts[second] for second in run) > _ERRORS_PER_SECOND_OF_A_BURST * len(run):
            spells += 1
        else:
            spells += min(len(run), _MOST_SPELLS_BY_CHANCE)
    return spells


def counts_requests(series: Series) -> bool:
    """Some programs log a request only if it fails."""
    failed = sum(counts.total() for pattern, counts in series.errors.items() if pattern.is_of_answers)
    return series.requests.total() - failed >= max(LEAST_TRAFFIC, series.lines.total() / _LINES_PER_REQUEST)


def traffic_in(errors_before: BySecond, errors_after: BySecond, before: Series, after: Series) -> tuple[int, int]:
    """Requests, where those are logged, and else the lines that are not this error's."""
    if counts_requests(after):
        return before.requests.total(), after.requests.total()
    return max(0, before.lines.total() - errors_before.total()), max(0, after.lines.total() - errors_after.total())


def time_odds(before: Series, after: Series) -> float:
    return max(after.seconds, 0.001) / max(before.seconds, 0.001)


def traffic_odds(errors_before: BySecond, errors_after: BySecond, before: Series, after: Series) -> float:
    """The later stretch's traffic over the earlier one's. The less of it the logs show, the more it goes by time."""
    earlier, later = traffic_in(errors_before, errors_after, before, after)
    by_time = time_odds(before, after)
    share = by_time / (1 + by_time)
    return (later + LEAST_TRAFFIC * share) / (earlier + LEAST_TRAFFIC * (1 - share))
