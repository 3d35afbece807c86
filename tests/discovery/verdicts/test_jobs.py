import pytest

from kdtui.model.kubernetes import kinds
from tests.discovery.verdicts import scenes


def cron_job(shop, image="app:1", generation=1, **spec):
    spec["jobTemplate"] = {"spec": {"template": scenes.template(image)}}
    return shop.create(kinds.CRON_JOB, "nightly", metadata={"generation": generation}, spec=spec)


async def test_a_jobs_own_limit_decides_how_often_its_pod_may_crash(shop, wait):
    scenes.crash_loop(shop, shop.running("pod", scenes.job(shop)), crashes=5)
    assert (await wait("job/job"))[:3] == (124, 30, "Job/job: app exits 3: boom")


async def test_a_job_whose_pod_cannot_start_does_not_wait_for_that_limit(shop, wait):
    shop.wait(shop.pod("pod", scenes.job(shop)), "ErrImagePull")
    assert (await wait("job/job"))[:2] == (1, 15)


async def test_a_failed_job_quotes_its_latest_attempt(world, shop, wait):
    job = scenes.job(shop)
    shop.exit(shop.running("first", job), 1, final=True)
    await world.settle(10)
    scenes.end_job(shop, job, 7, "no luck")
    assert (await wait("job/job"))[:3] == (1, 1, "Job/job: app exits 7: no luck (Why)")


async def test_a_suspended_job_passes_among_manifests(shop, wait):
    job = scenes.job(shop, suspend=True)
    assert await wait(scenes.manifests(job)) == (0, 0, "ready", ("Job/job: suspended",))


async def test_a_suspended_job_that_was_named_ends_the_wait(shop, wait):
    scenes.job(shop, suspend=True)
    assert (await wait("job/job"))[:3] == (1, 15, "Job/job: it is suspended")


async def test_a_job_in_a_queue_waits_for_its_turn(shop, wait):
    job = scenes.job(shop, suspend=True, labels={"kueue.x-k8s.io/queue-name": "batch"})
    assert (await wait(scenes.manifests(job)))[:3] == (124, 30, "Job/job: waits for its turn in queue batch")


@pytest.mark.parametrize(
    ("codes", "edit", "expected"),
    [
        pytest.param([], {}, ("healthy", ""), id="it has never run"),
        pytest.param([], {"suspend": True}, ("healthy", "suspended"), id="suspended"),
        pytest.param([7, 0], {}, ("healthy", ""), id="an earlier run failed"),
        pytest.param([0, 7], {}, ("failing", "crash"), id="the latest run failed"),
        pytest.param([7], {"generation": 2}, ("failing", "crash"), id="only its schedule has changed since"),
        pytest.param(
            [7],
            {"generation": 2, "image": "app:2"},
            ("healthy", "its last run failed, but it has been changed since"),
            id="its template has changed since",
        ),
    ],
)
async def test_a_cron_job(shop, judge, codes, edit, expected):
    owner = cron_job(shop, **edit)
    for number, code in enumerate(codes):
        scenes.end_job(shop, scenes.job(shop, f"run-{number}", owner), code)
    assert await judge("cronjob/nightly") == expected


async def test_a_run_from_before_the_wait_does_not_fail_it(world, shop, wait):
    scenes.end_job(shop, scenes.job(shop, "run", cron_job(shop)), 7)
    await world.settle(60)
    ending = await wait("cronjob/nightly")
    assert (ending.code, "a run from before the wait" in str(ending.notices)) == (0, True)


async def test_a_run_that_begins_during_the_wait_does(world, shop, begin_wait):
    owner = cron_job(shop)
    task = await begin_wait(scenes.manifests(owner, shop.pod("slow")))
    await world.settle(5)
    scenes.end_job(shop, scenes.job(shop, "run", owner), 7)
    assert (await task)[:3] == (1, 6, "CronJob/nightly: app exits 7 (Why)")
