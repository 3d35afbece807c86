from datetime import timedelta

import pytest

from kdtui.model.logs.lag import next_lag
from tests.support.world import START


@pytest.mark.parametrize(
    ("age_at", "is_told"),
    [
        pytest.param(lambda second: second / 2, True, id="the link carries half"),
        pytest.param(lambda second: 3600 + second / 2, True, id="the same, in history"),
        pytest.param(lambda second: 0.1, False, id="keeping up"),
        pytest.param(lambda second: 3600 - 50 * second, False, id="reading history"),
        pytest.param(lambda second: 90, False, id="a node whose clock is late"),
        pytest.param(lambda second: 20 if second >= 30 else 0, False, id="one outage"),
    ],
)
def test_only_a_log_that_keeps_getting_older_is_falling_behind(age_at, is_told):
    lag = None
    verdicts = []
    for second in range(60):
        now = START + timedelta(seconds=second)
        lag = next_lag(lag, now, now - timedelta(seconds=age_at(second)))
        verdicts.append(lag.is_falling_behind)
    assert any(verdicts) == is_told


def test_lag_is_told_only_while_late_lines_keep_coming():
    def at(seconds):
        return START + timedelta(seconds=seconds)

    lag = next_lag(None, at(0), at(-3600))
    assert not lag.at(at(0))
    for second in range(10, 31):
        lag = next_lag(lag, at(second), at(second / 2))
    assert (lag.at(at(31)), lag.at(at(40))) == (timedelta(seconds=15), timedelta())
    assert not next_lag(lag, at(35), at(34)).at(at(35))
