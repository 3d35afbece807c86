from datetime import timedelta

import pytest
from msgspec.structs import replace

from kdtui.model.kubernetes.objects import ClusterEvent, Metadata, Ref
from kdtui.model.rollouts.history import History, Revision
from kdtui.model.rollouts.past_failures import with_past_failures
from tests.support.world import START

REPLACED = 120  # Seconds after the first revision was made.
KILLED = "Container app failed liveness probe, will be restarted"
NOT_READY = "Readiness probe failed: connection refused"


def at(seconds):
    return START + timedelta(seconds=seconds)


def event(reason, first, last=None, count=1, message="container app", pod=None):
    def about(kind):
        name = pod or ("web-aaa-x2x9z" if kind == "Deployment" else "web-0")
        return ClusterEvent(
            metadata=Metadata(creation_timestamp=at(first)),
            involved_object=Ref("v1", "Pod", "shop", name, name),
            type="Normal" if reason in ("Started", "Killing") else "Warning",
            reason=reason,
            message=message,
            count=count,
            last_timestamp=at(last or first),
        )

    return about


STOPPED = [event("Killing", 100, message="Stopping container app")]


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
@pytest.mark.parametrize(
    ("events", "has_failed"),
    [
        pytest.param([event("Started", 1, 90, 4), event("BackOff", 15, 110, 8)], True, id="a crash loop"),
        pytest.param([event("Started", 1, 115, 3), event("BackOff", 15, 100, 8)], True, id="between two crashes"),
        pytest.param(
            [*STOPPED, event("Started", 1, 30, 3), event("BackOff", 15, 20, 2)], False, id="it stumbled, then ran"
        ),
        pytest.param([event("Failed", 2, 100, 5)], True, id="its image never came"),
        pytest.param([event("Failed", 2), event("Started", 20)], False, id="its image came at the second try"),
        pytest.param([event("FailedScheduling", 1, 100)], True, id="never scheduled"),
        pytest.param([event("FailedScheduling", 1), event("Started", 40)], False, id="scheduled late"),
        pytest.param([event("Started", 1), event("Unhealthy", 5, 115, 12, NOT_READY)], True, id="never ready"),
        pytest.param([event("Started", 1), event("Unhealthy", 5, 35, 4, NOT_READY)], False, id="slow to be ready"),
        pytest.param([event("Started", 1), event("Unhealthy", 5, 125, 4, NOT_READY)], False, id="at start and stop"),
        pytest.param(
            [*STOPPED, event("Started", 1), event("Unhealthy", 101, 119, 3, NOT_READY)], False, id="it drained"
        ),
        pytest.param(
            [*STOPPED, event("Started", 60), event("Unhealthy", 61, 81, 3, NOT_READY)], False, id="just ready"
        ),
        pytest.param([*STOPPED, event("Started", 70, 85, 3), event("BackOff", 72, 80)], False, id="it had just healed"),
        pytest.param([event("Started", 95, 110, 3), event("BackOff", 97, 110, 2)], True, id="a short crash loop"),
        pytest.param(
            [event("Started", 1, 30, 3), event("BackOff", 15, 20), event("Started", 31)], False, id="init healed"
        ),
        pytest.param([event("Started", 1, 61, 6), event("Killing", 10, 60, 6, KILLED)], True, id="killed by a probe"),
        pytest.param(
            [*STOPPED, event("Started", 1, 11, 2), event("Killing", 10, 10, 1, KILLED)], False, id="killed once"
        ),
        pytest.param([*STOPPED, event("Started", 1), event("Unhealthy", 50, 95, 5, NOT_READY)], True, id="it went bad"),
        pytest.param([*STOPPED, event("Started", 1), event("Unhealthy", 2, 27, 25, NOT_READY)], False, id="then muted"),
        pytest.param([event("BackOff", 15, 110, pod="web-admin-bbb-x2x9z")], False, id="another workload's"),
        pytest.param([event("BackOff", 130, 170, pod="web-1")], False, id="the next revision's"),
    ],
)
def test_events_tell_whether_a_revision_was_failing_when_it_was_replaced(kind, events, has_failed):
    template = {"spec": {"containers": [{"name": "app", "readinessProbe": {"periodSeconds": 10}}]}}
    first, second = Revision(1, "web-aaa", at(0), template, {}), Revision(2, "web-bbb", at(REPLACED), {}, {})
    history = History(Ref("apps/v1", kind, "shop", "web"), {}, [second, first], second)
    judged = with_past_failures(history, [about(kind) for about in events], at(180))
    assert [revision.has_worked for revision in judged.revisions] == [None, False if has_failed else None]


@pytest.mark.parametrize("kind", ["StatefulSet", "DaemonSet"])
@pytest.mark.parametrize(
    ("pods_made", "works_now", "crashed_at", "has_worked"),
    [
        pytest.param([REPLACED], True, 15, False, id="its pod was replaced"),
        pytest.param([-900, REPLACED], True, 15, False, id="the rollout had not reached another node"),
        pytest.param([REPLACED], True, REPLACED + 1, None, id="the pod after it stumbled"),
        pytest.param([REPLACED], False, 15, None, id="the crashes may be of the revision that came back"),
        pytest.param([-900], True, 15, None, id="no pod tells when it was undone"),
    ],
)
def test_the_pods_that_a_rollback_made_tell_which_crashes_came_before_it(
    kind, pods_made, works_now, crashed_at, has_worked
):
    undone = Revision(2, "web-bbb", at(0), {}, {}, was_rolled_back=True)
    back = Revision(3, "web-aaa", at(-900), {}, {}, has_worked=works_now, pods_made=tuple(map(at, pods_made)))
    history = History(Ref("apps/v1", kind, "shop", "web"), {}, [back, undone], back)
    judged = with_past_failures(history, [event("BackOff", crashed_at, crashed_at + 50, 5)(kind)], at(1800))
    assert judged.way_back.has_worked is has_worked


@pytest.mark.parametrize(("first_refused", "has_worked"), [(1, False), (REPLACED + 1, None)])
def test_a_stateful_set_s_own_event_tells_of_a_revision_whose_pods_were_refused(first_refused, has_worked):
    workload = Ref("apps/v1", "StatefulSet", "shop", "web", "uid")
    refusal = replace(event("FailedCreate", first_refused)("StatefulSet"), involved_object=workload)
    first, second = Revision(1, "web-aaa", at(0), {}, {}), Revision(2, "web-bbb", at(REPLACED), {}, {})
    judged = with_past_failures(History(workload, {}, [second, first], second), [refusal], at(180))
    assert judged.way_back.has_worked is has_worked


@pytest.mark.parametrize(
    ("message", "has_an_older_one", "way_back"),
    [(NOT_READY, True, 1), (NOT_READY, False, 2), ("Startup probe failed: connection refused", True, 2)],
)
def test_a_revision_whose_readiness_warnings_were_held_back_is_the_last_resort(message, has_an_older_one, way_back):
    template = {"spec": {"containers": [{"readinessProbe": {}, "startupProbe": {}}]}}
    muted, current = Revision(2, "web-aaa", at(0), template, {}), Revision(3, "web-bbb", at(REPLACED), {}, {})
    older = [Revision(1, "web-ccc", at(-9000), {}, {})] if has_an_older_one else []
    history = History(Ref("apps/v1", "Deployment", "shop", "web"), {}, [current, muted, *older], current)
    events = [*STOPPED, event("Started", 1), event("Unhealthy", 2, 27, 25, message)]
    chosen = with_past_failures(history, [about("Deployment") for about in events], at(180)).way_back
    assert (chosen.number, chosen.has_worked) == (way_back, None)
