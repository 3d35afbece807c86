"""Which revision of a release had the template that a workload is to go back to."""

from datetime import timedelta

import pytest

from kdtui.model.kubernetes.objects import Metadata, Ref
from kdtui.model.rollouts.history import History, Revision
from kdtui.model.rollouts.releases import Undone, release_revisions, revision_to_go_back_to
from tests.support.world import START


def at(seconds):
    return START + timedelta(seconds=seconds)


def revision(image, created, numbers, last_start=None):
    earlier = {"deployment.kubernetes.io/revision-history": ",".join(map(str, numbers[:-1]))}
    template = {"spec": {"containers": [{"name": "app", "image": image}]}}
    return Revision(numbers[-1], image, at(created), template, earlier, last_start=last_start and at(last_start))


def history(*newest_first):
    return History(Ref("apps/v1", "Deployment", "shop", "web"), {}, list(newest_first), newest_first[0])


@pytest.mark.parametrize(
    ("good", "bad", "expected"),
    [
        pytest.param(([1, 3], 201), [2, 4], 4, id="its pods came back before an upgrade that left them alone"),
        pytest.param(([1, 3], 1), [2, 4], 1, id="its pods never stopped, so the bad one may have been undone by hand"),
        pytest.param(([1, 3], 301), [2, 4], 1, id="they came back only during the last revision"),
        pytest.param(([1, 3, 5], 201), [2, 4, 6], 1, id="the bad one has had another turn since they started"),
    ],
)
def test_a_template_that_is_used_again_is_traced_by_the_start_of_its_pods(good, bad, expected):
    """Helm's five revisions are 100 s apart. The second and the fifth have the bad template."""
    records = (
        Metadata(labels={"version": str(number), "status": "superseded"}, creation_timestamp=at(100 * (number - 1)))
        for number in range(1, 6)
    )
    revisions = release_revisions(records)
    target = revision("good", 0, *good)
    undone = Undone(at(400), history(revision("bad", 100, bad), target), target)
    assert revision_to_go_back_to(undone, revisions, revisions[0]).number == expected


def test_a_revision_is_first_compared_with_the_one_that_it_replaced():
    bad = revision("bad", 200, [4, 6])
    known = history(bad, revision("good", 0, [1, 3, 5]), revision("other", 100, [2]))
    assert known.words_when_made(bad) == "image good → bad"
