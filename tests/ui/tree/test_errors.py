from tests.support.screen import NARROW, Scene
from tests.support.world import spec


async def test_a_key_lists_the_patterns_and_another_opens_an_example():
    async with Scene(worse_cart=True).running() as scene:
        await scene.shows("! Deployment/cart")
        await scene.press("tab e")
        await scene.shows(
            "Errors · All", "compared with 158 of revision 1", "KeyError: 'coupon'", "Deployment/web  none"
        )
        await scene.press("slash h u n g enter")
        await scene.shows("usual", "hung up", but="KeyError")
        await scene.press("escape g j enter")
        await scene.shows("/cart · example", 'discount = cart["coupon"]')


async def test_a_worse_workload_counts_as_unhealthy_and_is_the_one_to_roll_back():
    async with Scene(spec("deploy/web", name="web"), spec("deploy/cart"), worse_cart=True).running(NARROW) as scene:
        await scene.shows("!1 ", "U roll back")
        await scene.press("z")
        await scene.shows("Unhealthy pods", "! Deployment/cart", but="Deployment/web")
        await scene.press("z U")
        await scene.shows("Roll back Deployment/cart?", "cart:1.5.0 → 1.4.0")


async def test_why_tells_of_errors_in_a_ready_pod_s_log():
    scene = Scene(spec("pod/pod"), demo=False)
    scene.shop.log(scene.shop.running("pod"), "ERROR ledger file is locked")
    async with scene.running() as scene:
        await scene.press("w")
        await scene.shows("Pod/pod is ready, but logs errors", "ledger file is locked")
