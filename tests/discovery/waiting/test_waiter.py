import asyncio

import pytest

from kdtui.discovery.waiter import Terms, Waiter
from kdtui.model.errors import InputError
from kdtui.model.kubernetes import kinds
from tests.discovery.trees.test_health import settled_deployment
from tests.support.world import spec


@pytest.fixture
def wait(world):
    async def wait(*specs, **terms):
        async def timed():
            result = await waiter.run()
            return (
                result.exit_code,
                round(asyncio.get_running_loop().time()),
                " ".join(it.message for it in result.findings.values()),
            )

        waiter = Waiter(world.engine, Terms(**terms), lambda findings: None)
        task = asyncio.create_task(timed())
        await world.watch(*specs)
        return task

    return wait


def job_ends(shop, job, pod, code):
    shop.exit(pod, code, final=True)
    shop.update(
        job, status={"conditions": [{"type": "Failed" if code else "Complete", "status": "True", "reason": "Why"}]}
    )


async def test_a_ready_workload_passes_once_it_has_settled(shop, wait):
    settled_deployment(shop)
    assert await (await wait(spec("deploy/web"))) == (0, 5, "ready")


async def test_one_crash_and_a_recovery_passes_but_starts_the_settling_over(world, shop, wait):
    *_, pod = settled_deployment(shop)
    task = await wait(spec("deploy/web"))
    await world.settle(3)
    shop.crash(pod)
    shop.start(pod)
    assert (await task)[:2] == (0, 8)


async def test_a_crash_loop_with_no_probe_fails_at_the_third_crash(world, shop, wait):
    *_, pod = settled_deployment(shop)
    task = await wait(spec("deploy/web"))
    for crash in range(3):
        await world.settle(3)
        shop.crash(pod, "boom")
        await world.settle(2)
        assert task.done() == (crash == 2)
        shop.start(pod)
    assert (await task)[::2] == (1, "Deployment/web: app exits 3: boom")


@pytest.mark.parametrize(("heals", "expected"), [(False, (1, 15)), (True, (0, 15))])
async def test_a_pod_that_cannot_start_is_given_some_time(world, shop, wait, heals, expected):
    shop.wait(pod := shop.pod("pod"), "ErrImagePull")
    task = await wait(spec("pod/pod"))
    await world.settle(10)
    shop.start(pod) if heals else shop.wait(pod, "ImagePullBackOff")
    assert (await task)[:2] == expected


@pytest.mark.parametrize("collected", [False, True])
@pytest.mark.parametrize("code", [0, 3])
async def test_a_job_counts_only_once_it_has_ended(world, shop, wait, code, collected):
    job = shop.create(kinds.JOB, "job", status={"startTime": "then"})
    shop.exit(shop.running("retried", job), 1, final=True) if not collected else None
    pod = shop.running("pod", job)
    task = await wait(spec("job/job"))
    await world.settle(60)
    assert not task.done()
    job_ends(shop, job, pod, code)
    for document in (job, pod) * collected:
        shop.delete(document)
    exit_code, seconds, _ = await task
    assert (exit_code, seconds <= 62) == (min(code, 1), True)


@pytest.mark.parametrize("target", [spec("deploy/web"), spec(select=[""])])
async def test_it_waits_for_what_does_not_exist_yet(world, shop, wait, target):
    task = await wait(target)
    await world.settle(20)
    settled_deployment(shop)
    assert (await task)[:2] == (0, 25)


@pytest.mark.parametrize(
    ("target", "words"), [(spec("deploy/wbe"), "Did you mean web?"), (spec(select="x"), "nothing matches")]
)
async def test_an_empty_match_is_never_success(shop, wait, target, words):
    settled_deployment(shop)
    code, seconds, message = await (await wait(target, timeout=30))
    assert (code, seconds, words in message) == (124, 30, True)


@pytest.mark.parametrize(("returns", "code"), [(True, 0), (False, 3)])
async def test_nothing_is_concluded_from_stale_data_and_the_deadline_holds(world, shop, wait, returns, code):
    settled_deployment(shop)
    task = await wait(spec("deploy/web"), timeout=60)
    world.cluster.go_offline()
    await world.settle(30)
    assert not task.done()
    if returns:
        world.cluster.go_online()
    exit_code, seconds, _ = await task
    assert (exit_code, seconds <= 60) == (code, True)


async def test_a_timeout_of_zero_looks_once(shop, wait):
    settled_deployment(shop)
    assert (await (await wait(spec("deploy/web"), timeout=0)))[:2] == (0, 0)


async def test_deletion_waits_for_the_pods_too(world, shop, wait):
    documents = settled_deployment(shop)
    task = await wait(spec("deploy/web"), goal="deleted")
    for document in documents:
        await world.settle(5)
        assert not task.done()
        shop.delete(document)
    assert (await task)[:2] == (0, 15)


async def test_a_misspelt_kind_does_not_pass_for_deleted(wait):
    assert (await (await wait(spec("deploymnet/web"), goal="deleted")))[0] == 1


@pytest.mark.parametrize(("code", "expected"), [(0, 0), (7, 1)])
async def test_one_container_can_be_awaited_past_a_sidecar(world, shop, wait, code, expected):
    pod = shop.running("pod", containers=["mesh", "task"])
    task = await wait(spec("pod/pod"), goal="terminated", container="task")
    await world.settle(10)
    shop.exit(pod, code, "task")
    shop.start(pod, "task")
    exit_code, _, message = await task
    assert (exit_code, f"exit {code}" in message) == (expected, True)


async def test_a_container_that_ended_before_the_first_list_counts(shop, wait):
    shop.exit(shop.running("pod"), 0, final=True)
    assert (await (await wait(spec("pod/pod"), goal="terminated")))[:2] == (0, 0)


@pytest.mark.parametrize("make", ["pod", "running"])
async def test_no_wait_hangs_on_a_pod_that_is_gone(world, shop, wait, make):
    pod = getattr(shop, make)("pod")
    task = await wait(spec("pod/pod"), goal="terminated")
    shop.delete(pod)
    assert (await task)[:2] == (1, 1)


async def test_an_unknown_container_is_an_error(shop, wait):
    shop.running("pod")
    with pytest.raises(InputError, match="Did you mean app"):
        await (await wait(spec("pod/pod"), goal="terminated", container="ap"))
