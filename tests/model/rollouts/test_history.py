from datetime import timedelta

import msgspec
import pytest

from kdtui.cluster.memory.cluster import MemoryCluster
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import Object
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.kubernetes.template import template_of
from kdtui.model.rollouts.history import Sighting, history_of, identity_of
from kdtui.model.rollouts.wording import revision_cells
from tests.support.world import START, Shop


def template(version):
    return {"metadata": {}, "spec": {"containers": [{"name": "app", "image": f"app:{version}"}]}}


class Story:
    """A StatefulSet, whose revisions are made a minute apart."""

    def __init__(self, *versions, **annotations):
        self.now = START
        self.shop = Shop(MemoryCluster(), lambda: self.now)
        self.workload = self.shop.create(kinds.STATEFUL_SET, "db")
        self.stored, self.pods = {}, []
        for number, version in enumerate(versions, start=1):
            self.now += timedelta(minutes=1)
            if version not in self.stored:
                fields = {"data": {"spec": {"template": template(version)}}, "metadata": {"annotations": annotations}}
                self.stored[version] = self.shop.create(
                    kinds.CONTROLLER_REVISION, f"db-{version}", self.workload, **fields
                )
            self.stored[version]["revision"] = number
            self.workload["spec"] = {"template": template(version)}

    def pod(self, version):
        self.pods.append(self.shop.running("db-0", labels={"controller-revision-hash": f"db-{version}"}))
        return self.pods[-1]

    def history(self, seen_working=()):
        seen = {identity_of(template_of({"template": template(version)})): Sighting(True) for version in seen_working}
        ref = msgspec.convert(self.workload, Object).ref(kinds.STATEFUL_SET)
        return history_of(
            ref, self.workload, [*self.stored.values()], msgspec.convert(self.pods, list[Pod]), self.now, seen
        )


@pytest.mark.parametrize(("has_crashed", "way_back"), [(False, "app:b"), (True, "app:a")])
def test_a_recent_crash_counts_for_more_than_having_been_seen_well(has_crashed, way_back):
    story = Story("a", "b", "c")
    pod = story.pod("b")
    if has_crashed:
        story.shop.crash(pod)
        story.shop.start(pod)
    assert story.history(seen_working="ab").way_back.images == [way_back]


@pytest.mark.parametrize(("crashes", "seconds_since", "has_worked"), [(1, 5, None), (3, 5, False), (3, 60, True)])
def test_a_ready_pod_counts_against_its_revision_only_between_the_crashes_of_a_loop(crashes, seconds_since, has_worked):
    story = Story("a", "b")
    pod = story.pod("a")
    for _ in range(crashes):
        story.shop.crash(pod)
        story.shop.start(pod)
    story.now += timedelta(seconds=seconds_since)
    assert story.history().way_back.has_worked is has_worked


@pytest.mark.parametrize(("seconds_since", "has_worked"), [(25, False), (45, None), (65, True)])
def test_a_run_that_has_outlasted_those_of_a_loop_is_no_longer_part_of_it(seconds_since, has_worked):
    story = Story("a", "b")
    pod = story.pod("a")
    for _ in range(3):
        story.now += timedelta(seconds=20)
        story.shop.crash(pod)
        story.shop.start(pod)
    story.now += timedelta(seconds=seconds_since)
    assert story.history().way_back.has_worked is has_worked


def test_to_deploy_a_bad_revision_again_does_not_mark_the_good_one_as_undone():
    history = Story("good", "bad", "good", "bad").history()
    assert (history.way_back.images, history.way_back.has_worked, history.is_rolled_back) == (["app:good"], None, False)


def test_to_retry_a_revision_that_was_rolled_back_is_no_rollback():
    story = Story("good", "bad", "good", "better", "bad")
    for version, earlier in (("good", "1"), ("bad", "2")):
        story.stored[version]["metadata"]["annotations"] = {"deployment.kubernetes.io/revision-history": earlier}
    history = story.history()
    assert (history.way_back.images, history.is_rolled_back) == (["app:better"], False)
    assert Story("good", "bad", "good").history().is_rolled_back


def test_a_revision_that_has_run_again_since_it_was_undone_can_undo_another():
    story = Story("one", "two", "one", "two", "bad", "two")
    for version, earlier in (("one", "1"), ("two", "2,4")):
        story.stored[version]["metadata"]["annotations"] = {"deployment.kubernetes.io/revision-history": earlier}
    revisions = story.history().revisions
    assert [(each.number, each.is_ruled_out) for each in revisions] == [(6, False), (5, True), (3, False)]


def test_one_that_was_rolled_back_is_avoided_but_not_called_failed_and_still_says_what_it_changed():
    history = Story("a", "b", "a").history()
    _, undone = history.revisions
    assert (undone.has_worked, undone.is_ruled_out) == (None, True)
    number, state, *_, words = revision_cells(history, undone, START)
    assert (number, state, words) == ("2", "rolled back", "image app:a → b")


def test_one_that_was_seen_to_work_may_be_gone_back_to_though_it_was_rolled_back():
    _, undone = Story("a", "b", "a").history(seen_working="b").revisions
    assert (undone.has_worked, undone.is_ruled_out) == (True, False)


def test_after_two_rollbacks_each_revision_is_still_compared_with_the_one_that_it_replaced():
    story = Story("good", "bad", "good", "worse", "good")
    story.stored["good"]["metadata"]["annotations"] = {"deployment.kubernetes.io/revision-history": "1,3"}
    history = story.history()
    assert [(each.number, each.is_ruled_out, history.words_of(each)) for each in history.revisions] == [
        (5, False, "image app:worse → good"),
        (4, True, "image app:good → worse"),
        (2, True, "image app:good → bad"),
    ]
    assert history.way_back.number == 4


def test_a_change_cause_is_masked():
    history = Story("a", **{"kubernetes.io/change-cause": "kubectl set env sts/db DB_PASSWORD=hunter2"}).history()
    assert history.current.change_cause == "kubectl set env sts/db DB_PASSWORD=<hidden>"
