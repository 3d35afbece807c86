"""Faults that show only after an object has looked well, or that belong to another deploy."""

import pytest

from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.operations.applied import Applied, Outcome
from tests.discovery.trees.test_health import WIDGET, settled_deployment
from tests.support.world import spec, uid


@pytest.mark.parametrize("code", [0, 137])
async def test_a_container_that_a_probe_keeps_killing_ends_the_wait_though_it_is_never_down(
    world, shop, begin_wait, code
):
    shop.update(pod := shop.running("pod"), spec={"restartPolicy": "Always"})
    shop.update(shop.warn(pod, "Unhealthy", "Liveness probe failed: HTTP 404"), count=25)
    task = await begin_wait("pod/pod", timeout=300, settle=60, crashes=3)
    for _ in range(3):
        assert not task.done()
        await world.settle(40)
        shop.exit(pod, code)
        shop.start(pod)
    ending = await task
    assert (ending.code, ending.message) == (1, f"Pod/pod: Liveness probe failed: HTTP 404, so app exits {code}")


@pytest.mark.parametrize(("age", "code"), [(3600, 0), (30, 1)])
async def test_a_selector_s_failed_job_counts_unless_it_is_of_an_earlier_deploy(world, shop, wait, age, code):
    job = shop.create(kinds.JOB, "migrate", status={"conditions": [{"type": "Failed", "status": "True"}]})
    shop.exit(shop.running("attempt", job), 1, final=True)
    await world.settle(age)
    settled_deployment(shop)
    ending = await wait(spec(select=[""]))
    assert (ending.code, any("Job/migrate: not judged" in notice for notice in ending.notices)) == (code, not code)


async def test_a_changed_custom_resource_has_the_time_to_settle_to_say_that_it_has_failed(world, shop, begin_wait):
    widget = shop.create(WIDGET, "w", status={"phase": "Ready"})
    applied = Applied(Ref("example.com/v1", "Widget", "shop", "w", uid(widget)), Outcome.CONFIGURED)
    task = await begin_wait("wd/w", [applied])
    await world.settle(3)
    shop.update(widget, status={"phase": "InvalidSpec"})
    assert (await task).code == 1


async def test_a_good_phase_does_not_pass_beside_conditions_that_cannot_be_read(shop, wait):
    shop.create(WIDGET, "w", status={"phase": "Running", "conditions": "broken"})
    assert (await wait("wd/w")).code == 1


async def test_pods_whose_owners_cannot_be_read_pass_with_a_notice(world, shop, wait):
    settled_deployment(shop)
    for plural in ("deployments", "replicasets"):
        world.cluster.forbid(plural)
    ending = await wait(spec(select=[""]))
    assert (ending.code, ["only its pods are judged" in notice for notice in ending.notices]) == (0, [True])


@pytest.mark.parametrize(("failures", "seconds"), [(1, 19), (3, 49)])
async def test_a_failed_liveness_probe_holds_a_wait_until_it_has_had_time_to_kill(shop, wait, failures, seconds):
    pod = shop.running("pod", containers=[{"name": "app", "image": "app:1", "livenessProbe": {}}])
    shop.update(shop.warn(pod, "Unhealthy", "Liveness probe failed: HTTP 500"), count=failures)
    assert (await wait("pod/pod", timeout=300))[:2] == (0, seconds)
