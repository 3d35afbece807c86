import pytest

from kdtui.cluster.memory.dump import latest_time
from kdtui.model.time import parse_time

EARLY = "2021-03-04T10:00:00Z"
LATE = "2021-03-04T11:00:00Z"


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        pytest.param({"lastTimestamp": LATE}, LATE, id="an event"),
        pytest.param({"status": {"conditions": [{"lastHeartbeatTime": LATE}]}}, LATE, id="a node's heartbeat"),
        pytest.param({"metadata": {"deletionTimestamp": LATE}}, EARLY, id="the end of a grace period"),
        pytest.param({"spec": {"startTime": LATE}}, EARLY, id="a plan"),
        pytest.param({"eventTime": None, "lastTimestamp": "soon"}, EARLY, id="no time"),
    ],
)
def test_only_what_has_happened_dates_a_dump(other, expected):
    assert latest_time([{"metadata": {"creationTimestamp": EARLY}}, other]) == parse_time(expected)
