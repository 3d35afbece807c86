"""Each scene is run from several seeds, and looked at every two seconds."""

import gzip
import json
import random
import string
import tracemalloc
from datetime import timedelta
from pathlib import Path

import pytest

from kdtui.model.log_errors import Basis
from kdtui.model.logs.tally import MOST_COUNTS, MOST_PATTERNS, Source, Tally
from tests.model.logs.logbook import ZERO, alarms, failing, first_alarm, looks, served, traffic
from tests.model.logs.samples import START, stamp_all

NEZHA = Path(__file__).parents[4] / "shared/data/nezha-pairs.json.gz"
SEEDS = range(6)
HUNG_UP = "ERROR client hung up"
COUPON = "ERROR the order has no coupon field"


def name(chance):
    return "".join(chance.choices(string.ascii_lowercase, k=7))


def trace(function="price", line=23, key="coupon"):
    frame = f'  File "/app/cart.py", line {line}, in {function}\n    total = cart[{key!r}]'
    return f"ERROR request failed\nTraceback (most recent call last):\n{frame}\nKeyError: {key!r}"


def traces_at(seconds, function):
    return [(second, line) for second in seconds for line in trace(function).splitlines()]


def answering(shares):
    def answer(chance):
        [(status, route)] = chance.choices([*shares, (200, "orders")], [*shares.values(), 1 - sum(shares.values())])
        return served(chance, status, route)

    return answer


def both(old, new=None, *, rate=10, extra=((), ())):
    def scene(chance):
        return [*traffic(chance, 120, old), *extra[0]], [*traffic(chance, 60, new or old, rate), *extra[1]]

    return scene


def every(seconds, start, end, line):
    return [(start + step * seconds, line) for step in range(int((end - start) / seconds))]


def chatty(answer):
    return lambda chance: "DEBUG step\n" * 9 + answer(chance)


def no_access_log(answer):
    return lambda chance: answer(chance).replace('"GET', "INFO served").replace('"', "")


EVERYDAY = failing(0.03, HUNG_UP)
NO_WORSE = {
    "nothing has changed": both(EVERYDAY),
    "five times the traffic": both(EVERYDAY, rate=50),
    "five times the traffic, with no access log": both(no_access_log(EVERYDAY), rate=50),
    "a quieter log": both(no_access_log(chatty(EVERYDAY)), no_access_log(EVERYDAY)),
    "a timer's error, and less traffic": both(
        served, rate=1, extra=(every(3, 0, 120, HUNG_UP), every(3, 0, 60, HUNG_UP))
    ),
    "moved code": both(failing(0.1, trace()), failing(0.1, trace(line=140))),
    "a renamed function": both(failing(0.1, trace()), failing(0.1, trace("total_of"))),
    "a rare error in a renamed function": both(
        EVERYDAY, extra=(traces_at([50], "price"), traces_at(range(15, 60, 6), "total_of"))
    ),
    "more context around an error": both(
        failing(0.1, 'level=error msg="request failed" err="card declined"'),
        failing(0.1, 'level=error msg="request failed" err="checkout: charge customer: call the bank: card declined"'),
    ),
    "a change from text to JSON": both(
        failing(0.1, "ERROR [shop.payments.gateway] payments.py:88 card declined for order 123"),
        failing(0.1, '{"level":"error","logger":"shop.payments.gateway","msg":"card declined","order":123}'),
    ),
    "a message that becomes an event's name": both(
        failing(0.1, "ERROR:shop.pay:Payment rejected for order 4"),
        failing(0.1, "2026-01-02 10:00:00 [error    ] payment_rejected     order_id=4"),
    ),
    "a reworded message": both(failing(0.1, HUNG_UP), failing(0.1, "ERROR the client has hung up")),
    "names in the message": both(failing(0.2, lambda chance: f"ERROR user {name(chance)} has no profile")),
    "a name that is new, and often": both(
        failing(0.1, lambda chance: f"ERROR user {name(chance)} has no profile"),
        failing(0.1, "ERROR user zed has no profile"),
    ),
    "one burst": both(EVERYDAY, extra=((), every(0.01, 30, 36, "ERROR the database is failing over"))),
    "start-up noise": both(EVERYDAY, extra=((), every(0.2, 0, 18, "ERROR the cache is cold"))),
    "long start-up noise that the old pod had too": both(
        EVERYDAY, extra=(every(0.2, 0, 35, "ERROR the cache is cold"), every(0.2, 0, 50, "ERROR the cache is cold"))
    ),
    "start-up noise, where the old pod's start had no traffic": lambda chance: (
        [(second + 20, line) for second, line in traffic(chance, 100, EVERYDAY)],
        [*traffic(chance, 60, EVERYDAY), *every(0.2, 0, 28, "ERROR the cache is cold")],
    ),
    "an outage of a quarter of a minute": both(EVERYDAY, extra=((), every(0.1, 30, 45, "ERROR no queue"))),
    "an outage that began before the rollout": both(
        EVERYDAY, extra=(every(0.2, 116, 120, "ERROR no queue"), every(0.2, 0, 60, "ERROR no queue"))
    ),
    "a new deprecation": both(EVERYDAY, failing(0.5, "WARN the field price is deprecated", EVERYDAY)),
    "404s": both(served, answering({(404, "cart"): 0.3})),
    "another 5xx in the place of the usual one": both(answering({(502, "pay"): 0.05}), answering({(503, "pay"): 0.05})),
    "failing probes": both(served, extra=((), every(2, 0, 60, '10.0.0.1 - - "GET /healthz HTTP/1.1" 503 0'))),
    "traffic that begins with the rollout": lambda chance: ([(0, "INFO listening")], traffic(chance, 60, EVERYDAY)),
}
WORSE = {
    "a new error on one request in twenty": (both(EVERYDAY, failing(0.05, COUPON, EVERYDAY)), "new", "coupon"),
    "the same, with no access log": (
        both(no_access_log(EVERYDAY), no_access_log(failing(0.05, COUPON, EVERYDAY))),
        "new",
        "coupon",
    ),
    "another key in the same function": (
        both(failing(0.05, trace(key="user")), failing(0.05, trace(), failing(0.05, trace(key="user")))),
        "new",
        "coupon",
    ),
    "a new error with names in it": (
        both(EVERYDAY, failing(0.1, lambda chance: f"ERROR cannot price the cart of {name(chance)} today", EVERYDAY)),
        "new",
        "cannot price",
    ),
    "a usual error, ten times as often": (both(EVERYDAY, failing(0.3, HUNG_UP)), "risen", "hung up"),
    "a warning of a failure": (both(served, failing(0.1, "WARN retrying: connection refused")), "new", "refused"),
    "first 5xx answers": (both(served, answering({(500, "cart"): 0.05})), "new", "5xx"),
    "5xx answers on another route": (
        both(answering({(500, "pay"): 0.02}), answering({(500, "pay"): 0.02, (500, "cart"): 0.05})),
        "risen",
        "5xx",
    ),
    "5xx answers on another route, where the baseline had a burst": (
        both(served, answering({(500, "cart"): 0.05}), extra=(every(0.1, 50, 54, '"GET /search HTTP/1.1" 503 9'), ())),
        "risen",
        "5xx",
    ),
    "a level that is padded": (
        both(served, failing(0.1, "2026-01-02 10:00:00 [error    ] no coupon")),
        "new",
        "coupon",
    ),
    "a log that has nothing but errors": (
        lambda chance: ([], traffic(chance, 60, lambda _: COUPON, 0.5)),
        "new",
        "coupon",
    ),
    "every request fails": (both(served, lambda chance: served(chance, 500)), "new", "5xx"),
}


@pytest.mark.parametrize(("status", "messages"), [(503, ["5xx", "payments said no"]), (403, ["payments said no"])])
def test_an_error_that_quotes_a_status_is_caught_in_a_log_that_has_no_requests(status, messages):
    error = f'{{"level":"error","msg":"payments said no","status":{status}}}'
    before = every(0.1, 0, 120, "INFO served")
    _, errors = first_alarm(before, [*before, *every(0.5, 0, 60, error)])
    assert sorted(error.message for error in errors) == messages


@pytest.mark.parametrize("scene", NO_WORSE.values(), ids=NO_WORSE)
def test_this_is_no_regression(scene):
    assert alarms(scene, SEEDS) == []


@pytest.mark.parametrize(("scene", "trend", "words"), WORSE.values(), ids=WORSE)
def test_this_is_caught_within_a_minute(scene, trend, words):
    found = [[(error.trend, words in error.message) for error in errors] for _, errors in alarms(scene, SEEDS)]
    assert found == [[(trend, True)]] * len(SEEDS)


def test_rare_errors_that_the_baseline_happens_to_lack_seldom_raise_an_alarm():
    """Each of the four comes about twice a minute, the rate at which chance most often looks like news."""

    def scene(chance):
        errors = ["ERROR disk is slow", "ERROR token has expired", "ERROR no such row", "ERROR lock was lost"]
        answer = failing(4 * 2 / 120, lambda chance: chance.choice(errors))
        return traffic(chance, 60, answer, 2), traffic(chance, 60, answer, 2), 60, 60

    assert len(alarms(scene, range(200))) <= 2


def test_a_regression_that_has_long_stopped_is_over():
    chance = random.Random(1)
    after = [*traffic(chance, 200), *every(1, 0, 50, COUPON)]
    worse = [second for second, report in looks(traffic(chance, 120), after, 120, 200) if report.regressions]
    assert (worse[0], worse[-1]) == (22, 108)


@pytest.mark.parametrize(
    ("before", "after", "seconds_before", "basis"),
    [
        ([], every(1, 0, 30, COUPON), 3, Basis.NO_BASELINE),
        (every(1, 0, 60, "INFO served"), [], 60, Basis.NO_TRAFFIC),
        (*[every(1, 0, 60, '1.1.1.1 - - "GET /ready HTTP/1.1" 200 2')] * 2, 60, Basis.NO_TRAFFIC),
        ([], every(1, 0, 30, "INFO served"), 60, Basis.NO_TRAFFIC_BEFORE),
        (every(1, 0, 60, "INFO served"), every(1, 0, 30, "INFO served"), 60, Basis.REVISION),
    ],
)
def test_it_says_why_nothing_is_compared(before, after, seconds_before, basis):
    *_, (_, report) = looks(before, after, seconds_before, 30)
    assert report.basis is basis


def test_memory_is_bounded_for_a_log_whose_errors_never_repeat():
    chance = random.Random(1)
    tally, source = Tally(), Source("pod", "app", ZERO, ZERO)

    def pour(hour):
        for minute in range(60):
            errors = [f"ERROR {name(chance)} {name(chance)}" for _ in range(30)]
            answers = [served(chance, 500, name(chance)) for _ in range(30)]
            start = START + timedelta(hours=hour, minutes=minute)
            tally.add(source, stamp_all([*errors, *answers], start, timedelta(seconds=1)))
        tally.rest()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        sizes = [pour(hour) for hour in range(5)]
    finally:
        tracemalloc.stop()
    assert tally.steady.size <= MOST_COUNTS
    assert len(tally.seen) <= MOST_PATTERNS + 21
    assert max(sizes[3:]) < 1.5 * max(sizes[:3])


def test_a_pattern_that_the_baseline_dropped_for_room_is_not_new():
    chance = random.Random(1)
    noise = [(second / 20, f"ERROR {name(chance)} {name(chance)}") for second in range(2400)]
    before = [*traffic(chance, 120), *noise, (1, COUPON)]
    assert first_alarm(before, [*traffic(chance, 60), *every(8, 10, 60, COUPON)]) is None


@pytest.mark.skipif(not NEZHA.exists(), reason=f"Nezha's logs are kept outside the repository, at {NEZHA}.")
def test_faults_in_a_real_application_read_worse_and_its_controls_do_not():
    def lines(part):
        first = min(second for second, _ in part)
        return [(second - first, line) for second, text in part for line in text.splitlines()]

    worse = {True: 0, False: 0}
    for pair in json.loads(gzip.decompress(NEZHA.read_bytes()))["pairs"]:
        before = lines(pair["before"])
        after = [(second, line) for second, text in pair["after"] for line in text.splitlines()]
        worse[pair["faulty"]] += bool(first_alarm(before, after, max(second for second, _ in before) + 1, 182))
    print(f"{worse[True]} faults and {worse[False]} controls read worse")
    assert worse[True] >= 5
    assert worse[False] <= 2
