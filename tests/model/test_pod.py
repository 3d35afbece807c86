import msgspec
import pytest

from kdtui.model.kubernetes.columns import columns
from kdtui.model.kubernetes.pod import Pod, Restart, cut_short, transitions
from tests.support.pods import COLUMN_CASES, DONE, NOT_YET, RUNNING, UP, container, ended, pod, waiting

BACKING_OFF = waiting("CrashLoopBackOff")


@pytest.mark.parametrize("case", COLUMN_CASES)
def test_columns_equal_kubectls(case):
    document, expected = COLUMN_CASES[case]
    shown = columns(msgspec.convert(document, Pod))
    assert f"{shown.status} {shown.ready}/{shown.total} {shown.restarts}" == expected


def story(before, after):
    return [
        f"restart {change.count} +{change.increase} after {change.ended and change.ended.exit.exit_code}"
        if isinstance(change, Restart)
        else f"exit {change.exit.exit_code}"
        for change in transitions(before and pod(before), pod(after))
    ]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        pytest.param(None, container(RUNNING, 7, last=ended(1)), [], id="first sighting"),
        pytest.param(None, DONE, ["exit 0"], id="ended before the first list"),
        pytest.param(UP, UP, [], id="unchanged"),
        pytest.param(container(RUNNING, 5), UP, [], id="counter reset"),
        pytest.param(NOT_YET, DONE, ["exit 0"], id="ran between two sightings"),
        pytest.param(container(ended(3)), container(BACKING_OFF, last=ended(3)), [], id="the same end again"),
        pytest.param(UP, container(RUNNING, 1, last=ended(3)), ["exit 3", "restart 1 +1 after 3"], id="fast restart"),
        pytest.param(UP, container(RUNNING, 3, last=ended(9)), ["exit 9", "restart 3 +3 after 9"], id="a jump"),
        pytest.param(UP, container(RUNNING, 1), ["restart 1 +1 after None"], id="no last state"),
        pytest.param(
            container(BACKING_OFF, 1, last=ended(3)),
            container(BACKING_OFF, 2, last=ended(4)),
            ["restart 2 +1 after 3", "exit 4"],
            id="a run too short to be seen",
        ),
    ],
)
def test_restarts_and_terminations(before, after, expected):
    assert story(before, after) == expected


def test_deletion_ends_the_containers_that_had_not_ended():
    assert [(end.container, end.exit) for end in cut_short(pod(DONE, UP, NOT_YET))] == [("c1", None), ("c2", None)]
