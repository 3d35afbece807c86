"""Which revision of a release had the template that a workload is to go back to."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from kdtui.model.kubernetes.kinds import HELM_RELEASE
from kdtui.model.kubernetes.objects import Metadata, Ref
from kdtui.model.rollouts.deployers import Mark, helm
from kdtui.model.rollouts.history import History, Revision
from kdtui.model.rollouts.releases import Undone, release_revisions, replaced_by_helm_at
from kdtui.model.time import rfc3339
from tests.support.world import START


def at(seconds):
    return START + timedelta(seconds=seconds)


def revision(image, created, numbers, pods=None):
    """`pods` is when its pods started."""
    earlier = {"deployment.kubernetes.io/revision-history": ",".join(map(str, numbers[:-1]))}
    template = {"spec": {"containers": [{"name": "app", "image": image}]}}
    started = pods and at(pods)
    made = (started,) if started else ()
    return Revision(numbers[-1], image, at(created), template, earlier, last_start=started, pods_made=made)


def history(*newest_first, written=400):
    helm = {"manager": "helm", "time": rfc3339(at(written)), "fieldsV1": {"f:spec": {"f:template": {}}}}
    workload = {"metadata": {"managedFields": [helm]}}
    return History(Ref("apps/v1", "Deployment", "shop", "web"), workload, list(newest_first), newest_first[0])


# Each template has the time of its creation, its numbers, and the start of its pods.
@pytest.mark.parametrize(
    ("good", "bad", "expected"),
    [
        pytest.param((0, [1, 3], 201), (100, [2, 4], 401), 4, id="a rollback, a good upgrade, and the bad one again"),
        pytest.param((0, [1, 3], 1), (100, [2, 4], 401), 1, id="the bad one may have been undone by hand"),
        pytest.param((0, [1, 3], 301), (100, [2, 4], 401), 1, id="the good one came back within the last but one"),
        pytest.param((0, [1, 3, 5], 201), (100, [2, 4, 6], 401), 1, id="the bad one has had a turn since"),
        pytest.param((100, [2], 101), (0, [1, 3], 401), 4, id="an older bad one comes back with the last"),
        pytest.param((100, [2], 101), (0, [1, 3], 201), 2, id="it came back earlier, and was scaled since"),
        pytest.param((100, [2, 4], 101), (0, [1, 3, 5], 401), 2, id="it came back, was undone by hand, and is back"),
        pytest.param((100, [2], 101), (0, [1, 3], None), 2, id="nothing tells when it came back"),
    ],
)
def test_helms_way_back_is_the_newest_revision_that_surely_has_the_good_template(good, bad, expected):
    """Helm's five revisions are 100 s apart."""
    records = (
        Metadata(labels={"version": str(number), "status": "superseded"}, creation_timestamp=at(100 * (number - 1)))
        for number in range(1, 6)
    )
    target = revision("good", *good)
    known = history(revision("bad", *bad), target)
    undone = Undone(replaced_by_helm_at(target, known), known, target)
    step = helm(Mark(HELM_RELEASE, "shop", "shop"), release_revisions(records), undone).way_back
    assert step.command[:4] == ("helm", "rollback", "shop", str(expected))
    assert (f"revisions {expected + 1} to 5" in step.advice) == (expected < 4)


# The other workload's templates, the present one first. Each has the time of its creation and its numbers.
@pytest.mark.parametrize(
    ("templates", "written", "expected"),
    [
        pytest.param({"fixed": (400, [3]), "failed": (300, [2]), "old": (0, [1])}, 400, "1", id="fixed by the last"),
        pytest.param(
            {"fixed": (400, [3]), "failed": (100, [2]), "old": (0, [1])}, 400, "1", id="it had failed for long"
        ),
        pytest.param({"old": (0, [1, 3]), "failed": (100, [2])}, 400, "1", id="the last brought its old one back"),
        pytest.param({"old": (0, [1, 3]), "failed": (100, [2])}, 200, "4", id="its old one was back by then"),
        pytest.param({"fixed": (200, [3]), "failed": (100, [2]), "old": (0, [1])}, 400, "4", id="fixed long ago"),
        pytest.param({"failed": (400, [2]), "old": (0, [1])}, 400, "4", id="the last broke it too"),
        pytest.param({"failed": (100, [2]), "old": (0, [1])}, 100, "4", id="a rollback would leave it as it is"),
        pytest.param({"fixed": (400, [2]), "failed": (0, [1])}, 400, "-n", id="it had never worked"),
    ],
)
def test_helms_way_back_gives_no_other_workload_back_a_template_that_failed(templates, written, expected):
    records = (
        Metadata(labels={"version": str(number), "status": "superseded"}, creation_timestamp=at(100 * (number - 1)))
        for number in range(1, 6)
    )
    target = revision("good", 0, [1], 1)
    known = history(revision("bad", 400, [2], 401), target)
    of_the_other = (replace(revision(name, *each), has_worked=name != "failed") for name, each in templates.items())
    undone = Undone(replaced_by_helm_at(target, known), known, target, others=[history(*of_the_other, written=written)])
    assert helm(Mark(HELM_RELEASE, "shop", "shop"), release_revisions(records), undone).way_back.command[3] == expected


def test_a_revision_is_first_compared_with_the_one_that_it_replaced():
    bad = revision("bad", 200, [4, 6])
    known = history(bad, revision("good", 0, [1, 3, 5]), revision("other", 100, [2]))
    assert known.words_when_made(bad) == "image good → bad"


def test_an_upgrade_that_the_next_follows_at_once_may_have_made_the_change_itself():
    """Times have whole seconds, and the pod of the second revision comes just after the third is recorded."""
    records = [
        Metadata(labels={"version": str(number), "status": "superseded"}, creation_timestamp=at(seconds))
        for number, seconds in enumerate([0, 100, 103], start=1)
    ]
    target = revision("good", 0, [1], 1)
    known = history(revision("bad", 103, [2], 103), target, written=103)
    undone = Undone(replaced_by_helm_at(target, known), known, target)
    assert helm(Mark(HELM_RELEASE, "shop", "shop"), release_revisions(records), undone).way_back.command[3] == "1"
