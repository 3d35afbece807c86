import pytest

from kdtui.model.kubernetes import kinds
from tests.support.world import spec


def finished_run(shop, name, owner=None, code=0):
    job = shop.create(kinds.JOB, name, owner)
    pod = shop.running(f"{name}-pod", job, labels={"app": "report"})
    shop.exit(pod, code, final=True)
    return job, pod


@pytest.mark.parametrize("code", [0, 3])
async def test_a_collected_jobs_pod_stays_marked_until_a_sibling_appears(world, shop, code):
    cron = shop.create(kinds.CRON_JOB, "report")
    run = finished_run(shop, "one", cron, code)
    await world.watch(spec("cj/report"))
    for document in run:
        shop.delete(document)
        await world.settle()
    assert world.outline() == ["CronJob/report", " Job/one", "  Pod/one-pod"]
    assert world.status().pods[0].node.entry.deleted
    assert world.status().verdict.health == ("failing" if code else "healthy")
    shop.running("two-pod", shop.create(kinds.JOB, "two", cron))
    await world.settle()
    assert world.outline() == ["CronJob/report", " Job/two", "  Pod/two-pod"]


async def test_a_job_watched_by_name_keeps_its_outcome(world, shop):
    run = finished_run(shop, "once")
    await world.watch(spec("job/once"))
    for document in run:
        shop.delete(document)
    await world.settle()
    assert world.outline() == ["Job/once", " Pod/once-pod"]


async def test_with_a_live_sibling_it_goes_at_once_but_only_from_that_spec(world, shop):
    _, pod = finished_run(shop, "once")
    shop.running("live", labels={"app": "report"})
    await world.watch(spec(select="app=report", name="label"), spec("job/once", name="job"))
    shop.delete(pod)
    await world.settle()
    assert (world.pods("label"), world.pods("job")) == (["live"], ["once-pod"])


async def test_a_pod_that_comes_and_goes_between_two_looks_is_still_retained(world, shop):
    await world.watch(spec(select="app=report"))
    shop.delete(finished_run(shop, "blink")[1])
    await world.settle()
    assert world.pods() == ["blink-pod"]


async def test_a_pod_that_was_told_to_stop_is_not_retained_though_it_ends_in_a_final_phase(world, shop):
    *_, pod = shop.deployment()
    await world.watch(spec("deploy/web"))
    shop.begin_deleting(pod)
    shop.exit(pod, 137, final=True)
    shop.delete(pod)
    await world.settle()
    assert world.pods() == []
