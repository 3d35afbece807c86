"""When each revision came, from what a cluster keeps of it."""

from datetime import timedelta

import pytest

from kdtui.model.events import Subject
from kdtui.model.kubernetes.objects import ClusterEvent, Ref
from kdtui.model.time import rfc3339
from kdtui.model.timeline.revisions import revisions_since
from tests.support.world import REVISION, START

NOW = 3000
LONG_BEFORE = -(10**6)


def time(seconds):
    return START + timedelta(seconds=seconds)


def template(image):
    return {"spec": {"containers": [{"name": "app", "image": f"web:{image}"}]}}


def replica_set(image, created, *numbers):
    annotations = {REVISION: str(numbers[-1]), f"{REVISION}-history": ",".join(map(str, numbers[:-1]))}
    metadata = {"name": f"web-{image}", "creationTimestamp": rfc3339(time(created)), "annotations": annotations}
    return {"metadata": metadata, "spec": {"template": template(image)}}


def scaled(words, *seconds, prefix=""):
    first, last = time(seconds[0]), time(seconds[-1])
    return ClusterEvent(
        message=f"{prefix}Scaled {words}", count=len(seconds), first_timestamp=first, last_timestamp=last
    )


def written(seconds, manager="kubectl"):
    return {"manager": manager, "time": rfc3339(time(seconds)), "fieldsV1": {"f:spec": {"f:template": {}}}}


def happenings(stored, events=(), *, kind="Deployment", writes=(), strategy="RollingUpdate", image=None):
    spec = {"strategy": {"type": strategy}, "template": template(image)}
    workload = {"metadata": {"managedFields": list(writes)}, "spec": spec}
    subject = Subject("test", Ref("apps/v1", kind, "shop", "web", "uid"), ())
    return revisions_since(START, time(NOW), subject, workload, stored, events)


def told(*args, **options):
    found = happenings(*args, **options)
    return [
        f"{'' if each.is_dated else '≤'}{(each.time - START).seconds} {each.number} {each.detail}" for each in found
    ]


UNDONE = [replica_set("a", LONG_BEFORE, 1, 3), replica_set("b", 100, 2)]
BAD = "100 2 image web:a → b"
BACK = "3 back to revision 1: image web:b → a"


@pytest.mark.parametrize(
    "message",
    [
        "up replica set web-a from 0 to 1",
        "up replica set web-a to 1",
        "up replica set web-a to 1 from 0",
        "up ReplicaSet web-a (revision 3) from 0 to 1",
    ],
)
def test_a_rollback_is_dated_by_the_start_of_the_old_revision(message):
    later = scaled("up replica set web-a from 1 to 2", 520)
    assert told(UNDONE, [scaled(message, 500), later]) == [BAD, f"500 {BACK}"]


def test_the_undo_of_a_stuck_rollout_is_dated_by_the_end_of_the_new_pods():
    assert told(UNDONE, [scaled("down replica set web-b from 1 to 0", 500)]) == [BAD, f"500 {BACK}"]


def test_without_events_the_last_write_dates_a_rollback_and_without_that_it_is_not_dated():
    assert told(UNDONE, writes=[written(500)]) == [BAD, f"500 {BACK}"]
    assert told(UNDONE) == [BAD, f"≤{NOW} {BACK}"]


def test_an_autoscaler_that_wakes_it_later_is_no_rollback():
    events = [scaled("up replica set web-a from 0 to 1", 500, 2000), scaled("down replica set web-a from 1 to 0", 900)]
    assert told(UNDONE, events, writes=[written(500)]) == [
        BAD,
        f"500 {BACK}",
        "900 0 scaled to 0",
        "2000 0 scaled up from 0",
    ]


def test_recreate_begins_when_it_stops_the_old_pods():
    events = [
        scaled("down replica set web-a from 1 to 0", 80),
        scaled("up replica set web-b from 0 to 1", 100),
        scaled("down replica set web-b from 1 to 0", 480),
        scaled("up replica set web-a from 0 to 1", 500),
    ]
    assert told(UNDONE, events, strategy="Recreate") == ["80 2 image web:a → b", f"480 {BACK}"]


def test_a_flip_whose_event_has_been_overwritten_is_not_given_the_time_of_another():
    stored = [replica_set("a", 10, 1, 3, 5), replica_set("b", 100, 2, 4)]
    events = [
        scaled("up replica set web-a from 0 to 1", 10, 300, 900),
        scaled("up replica set web-b from 0 to 1", 100, 600),
    ]
    assert [line.split()[0] for line in told(stored, events)] == ["10", "100", "≤600", "600", "900"]


def test_a_stateful_set_s_rollback_is_dated_by_the_write_that_renumbered_it():
    def revision(image, number, created, write):
        managers = [{"time": rfc3339(time(write)), "fieldsV1": {"f:data": {}}}]
        metadata = {"name": f"web-{image}", "creationTimestamp": rfc3339(time(created)), "managedFields": managers}
        return {"metadata": metadata, "revision": number, "data": {"spec": {"template": template(image)}}}

    stored = [revision("a", 3, LONG_BEFORE, 500), revision("b", 2, 100, 100)]
    assert told(stored, kind="StatefulSet") == [BAD, "500 3 back to an earlier revision: image web:b → a"]


@pytest.mark.parametrize(
    ("stops", "last"), [((100, 126), "126"), ((100, 126, 160), "≤126")], ids=["in the same second", "overwritten"]
)
def test_recreate_is_not_dated_by_the_stop_for_an_earlier_revision(stops, last):
    stored = [replica_set("a", LONG_BEFORE, 1, 3), replica_set("b", 100, 2), replica_set("c", 126, 4)]
    events = [scaled("down replica set web-a from 1 to 0", *stops), scaled("down replica set web-b from 1 to 0", 112)]
    assert [line.split()[0] for line in told(stored, events, strategy="Recreate")] == ["100", "112", last]


def test_the_first_time_of_an_event_that_combines_several_messages_is_no_scaling():
    event = scaled("down replica set web-b from 1 to 0", 300, 900, prefix="(combined from similar events): ")
    assert told([replica_set("b", LONG_BEFORE, 1)], [event]) == ["900 0 scaled to 0", f"≤{NOW} 0 scaled up from 0"]


def test_of_many_flips_only_those_whose_event_is_left_are_dated():
    stored = [replica_set("a", 10, 1, 3, 5, 7), replica_set("b", 100, 2, 4, 6)]
    events = [
        scaled("up replica set web-a from 0 to 1", 10, 300, 500, 700),
        scaled("up replica set web-b from 0 to 1", 100, 400, 600),
        scaled("down replica set web-b from 1 to 0", 300, 500, 700),
    ]
    assert [line.split()[0] for line in told(stored, events)] == ["10", "100", "300", "≤600", "≤600", "600", "700"]


def test_the_end_of_a_rolling_undo_is_only_the_latest_that_it_can_have_begun():
    stored = [replica_set("a", LONG_BEFORE, 1, 3), replica_set("b", 100, 2), replica_set("c", 900, 4)]
    events = [scaled("down replica set web-a from 1 to 0", 110), scaled("down replica set web-b from 1 to 0", 510)]
    assert told(stored, events)[1] == f"≤510 {BACK}"


@pytest.mark.parametrize(
    ("created", "writes", "writers"),
    [
        ((100, 101), [written(100, "helm")], ["helm", ""]),
        ((100, 102), [written(101, "kubectl-edit"), written(100, "helm")], ["helm", "kubectl-edit"]),
        ((100, 102), [written(102, "kubectl-edit")], ["", "kubectl-edit"]),
        ((100, 100), [written(100, "helm")], ["", ""]),
        ((100, 101), [written(100, "kubectl-edit"), written(100, "helm")], ["", ""]),
        ((100, 500), [written(501, "kubectl-edit"), written(99, "helm")], ["helm", "kubectl-edit"]),
    ],
)
def test_a_revision_is_not_put_down_to_the_writer_of_its_neighbour(created, writes, writers):
    stored = [replica_set("a", created[0], 1), replica_set("b", created[1], 2)]
    assert [each.writer for each in happenings(stored, writes=writes)] == writers


def test_recreate_without_the_event_of_its_stop_is_dated_by_its_write_or_else_not_at_all():
    stored = [replica_set("a", LONG_BEFORE, 1), replica_set("b", 100, 2), replica_set("c", 200, 3)]
    found = told(stored, writes=[written(194)], strategy="Recreate")
    assert found == ["≤100 2 image web:a → b", "194 3 image web:b → c"]


def test_the_first_stop_of_a_first_turn_dates_recreate_though_its_event_came_often():
    stored = [replica_set("a", LONG_BEFORE, 1, 3, 5), replica_set("b", 100, 2, 4)]
    events = [scaled("down replica set web-a from 1 to 0", 94, 300, 500)]
    assert told(stored, events, strategy="Recreate")[0] == "94 2 image web:a → b"


def test_a_revision_says_that_the_one_before_it_is_missing():
    stored = [replica_set("a", LONG_BEFORE, 1), replica_set("c", 100, 3)]
    assert told(stored) == ["100 3 revision 2 is no longer on record; since revision 1: image web:a → c"]


def test_the_stop_of_a_recreate_that_is_under_way_is_no_scaling():
    stored, events = [replica_set("a", LONG_BEFORE, 1)], [scaled("down replica set web-a from 1 to 0", 2990)]
    assert told(stored, events, strategy="Recreate", image="b") == []
    assert told(stored, events, strategy="Recreate", image="a")[0] == "2990 0 scaled to 0"


def test_a_recreate_that_took_in_a_second_write_is_put_down_to_neither():
    stored = [replica_set("a", LONG_BEFORE, 1), replica_set("b", 108, 2)]
    events, writes = [scaled("down replica set web-a from 1 to 0", 100)], [written(100, "helm"), written(104)]
    assert [each.writer for each in happenings(stored, events, writes=writes, strategy="Recreate")] == [""]


def test_the_write_that_brought_a_bad_revision_back_does_not_date_its_undo():
    """kdtui hands a rollback's fields to the deployer, whose entry keeps the time of its own last write."""
    stored = [replica_set("a", LONG_BEFORE, 1, 3, 5), replica_set("b", 100, 2, 4)]
    events = [
        scaled("up replica set web-b from 0 to 1", 100, 600),
        scaled("down replica set web-b from 1 to 0", 500, 700),
    ]
    assert [line.split()[:2] for line in told(stored, events, writes=[written(600)])] == [
        ["100", "2"],
        ["500", "3"],
        ["600", "4"],
        ["700", "5"],
    ]
