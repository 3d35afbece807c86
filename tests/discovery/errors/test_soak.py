import pytest

from tests.support.served import COUPON, answers


@pytest.fixture
def soak(world, served, begin_wait):
    async def soak(program, **terms):
        """Gives the task of a wait that began just before the rollout."""
        served.create("api", answers())
        await world.settle(90)
        waiting = await begin_wait("deploy/api", **terms)
        served.ship("api", program)
        return waiting

    return soak


async def test_the_timeout_does_not_count_a_soak_that_passes(soak):
    ending = await (await soak(answers(), soak=120, timeout=20))
    assert (ending.code, ending.seconds, ending.message) == (0, 126, "ready")


async def test_a_worse_revision_fails_it_as_soon_as_that_is_known(soak):
    ending = await (await soak(answers(COUPON), soak=600))
    assert (ending.code, ending.seconds) == (1, 21)
    assert ending.message.startswith("Deployment/api: new since revision 1: the order has no coupon field")


async def test_without_a_soak_a_worse_revision_fails_nothing(world, soak):
    ending = await (await soak(answers(COUPON), settle=40, timeout=60))
    assert (ending.code, world.status().verdict.is_worse) == (0, True)


@pytest.mark.parametrize("seconds", [8, 50])
async def test_one_crash_fails_it_even_if_the_container_runs_again(world, served, soak, seconds):
    waiting = await soak(answers(), soak=60)
    await world.settle(seconds)
    world.shop.crash(served.pod("api"), "panic: no map")
    world.shop.start(served.pod("api"))
    ending = await waiting
    assert (ending.code, "panic: no map" in ending.message) == (1, True)


async def test_a_pod_that_is_not_ready_at_its_end_gets_the_time_that_was_left(world, served, soak):
    waiting = await soak(answers(), soak=20, timeout=60)
    await world.settle(20)
    pod = served.pod("api")
    served.controllers.clear()
    world.shop.update(pod, status={"conditions": [{"type": "Ready", "status": "False"}]})
    assert (await waiting)[:2] == (124, 90)
