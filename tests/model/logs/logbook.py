"""Makes up two revisions' logs, and looks at them every two seconds, as the engine does."""

import random
from datetime import timedelta

from kdtui.model.logs.ledger import Ledger
from kdtui.model.logs.lines import stamped
from kdtui.model.logs.tally import Source
from tests.model.logs.samples import START

ZERO = START.timestamp()


def served(chance, status=200, route="orders"):
    return f'10.0.0.{chance.randrange(250)} - - "GET /{route}/{chance.randrange(10**6)} HTTP/1.1" {status} 512'


def traffic(chance, seconds, answer=served, rate=10):
    """Pairs of a second and a line. `answer` gives the text of each request's lines."""
    lines = []
    second = chance.expovariate(rate)
    while second < seconds:
        lines += [(second, line) for line in answer(chance).splitlines()]
        second += chance.expovariate(rate)
    return lines


def failing(share, error, otherwise=served):
    """`error` is a text, or a function that makes one."""

    def answer(chance):
        if chance.random() >= share:
            return otherwise(chance)
        return f"{error(chance) if callable(error) else error}\n{served(chance)}"

    return answer


def looks(before, after, seconds_before, seconds_after, *, step=2):
    """Each report, with the seconds since the new pod was ready. The old pod's log begins with its start."""
    ledger = Ledger()
    ledger.turn_to("old", ())
    _count(ledger.tally_of("old", 1), "old", ZERO, before, 0, seconds_before)
    ledger.turn_to("new", {"old"})
    began = ZERO + seconds_before
    for second in range(0, seconds_after, step):
        _count(ledger.tally_of("new", 2), "new", began, after, second, second + step)
        yield second + step, ledger.report()


def first_alarm(before, after, seconds_before=120, seconds_after=60):
    """The second and the regressions, or None."""
    reports = looks(before, after, seconds_before, seconds_after)
    return next(((second, report.regressions) for second, report in reports if report.regressions), None)


def alarms(scene, seeds):
    """`scene` is given a source of chance, and gives the arguments of `first_alarm`."""
    return [alarm for seed in seeds if (alarm := first_alarm(*scene(random.Random(seed))))]


def _count(tally, pod, began, lines, start, end):
    source = Source(pod, "app", began, began)
    origin = START + timedelta(seconds=began - ZERO)
    due = sorted((pair for pair in lines if start <= pair[0] < end), key=lambda pair: pair[0])
    tally.add(source, [stamped(origin + timedelta(seconds=second), line) for second, line in due])
    tally.cover(source, began + start, began + end)
