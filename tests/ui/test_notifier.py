import re
from datetime import timedelta

import pytest

from tests.support.boutique import LAPTOP, Boutique
from tests.support.world import START


class Listening(Boutique):
    def __init__(self, **options):
        self.time = START + timedelta(seconds=30)
        super().__init__(clock=lambda: self.time, **options)
        self.written = []

    async def listen(self):
        await self.at_rest()
        self.time += timedelta(seconds=10)
        self.app._driver.write = self.written.append

    async def let_it_last(self, text):
        await self.shows(text)
        self.time += timedelta(seconds=5)
        self.app.screen.updater.show_time_passing()

    @property
    def notifications(self):
        return re.findall("\x1b]9;([^\x1b\a]*)\x1b\\\\", "".join(self.written))

    @property
    def bells(self):
        return "".join(self.written).count("\a")


async def test_a_new_failure_and_the_end_of_a_rollout_are_told_but_not_what_failed_before_launch():
    scene = Listening()
    scene.ship_a_bad_image("email")
    async with scene.running(LAPTOP):
        await scene.listen()
        scene.finish("ads", scene.ship("ads", 2))
        await scene.let_it_last("✓ ads-7f9c8d6b55")
        await scene.until(lambda _: scene.notifications)
        scene.ship_a_bad_image("cart")
        await scene.let_it_last("✗ cart")
        await scene.until(lambda _: len(scene.notifications) > 1)
    rollout, failure = scene.notifications
    assert rollout == "kdtui: Deployment/ads: revision 2 rolled out"
    assert failure.startswith("kdtui: Deployment/cart is failing: cannot pull")


async def test_a_failure_leads_the_news_that_comes_with_it():
    scene = Listening()
    async with scene.running(LAPTOP):
        await scene.listen()
        scene.finish("ads", scene.ship("ads", 2))
        for name in ("redis", "shipping"):
            scene.ship_a_bad_image(name)
        await scene.shows("✗2")
        await scene.at_rest()
        await scene.let_it_last("✗2")
        [notification] = await scene.until(lambda _: scene.notifications)
    assert re.fullmatch(r"kdtui: Deployment/redis is failing: .* \(1 more failing, 1 more rolled out\)", notification)


async def test_a_rollout_that_crashes_at_once_is_never_told_as_a_success():
    scene = Listening()
    async with scene.running(LAPTOP):
        await scene.listen()
        scene.finish("ads", scene.ship("ads", 2))
        await scene.shows("✓ ads-7f9c8d6b55")
        scene.shop.crash(scene.pods["ads"])
        await scene.let_it_last("✗ ads ")
        [notification] = await scene.until(lambda _: scene.notifications)
    assert "is failing" in notification
    assert "rolled out" not in notification


async def test_a_crash_cannot_put_an_escape_into_the_notification():
    scene = Listening()
    async with scene.running(LAPTOP):
        await scene.listen()
        scene.shop.wait(scene.pods["cart"], "CreateContainerConfigError", message="a\x1b\\\x1b]52;c;x\a\x9cb")
        await scene.let_it_last("✗ cart")
        await scene.until(lambda _: scene.written)
    [notification] = scene.notifications
    assert notification.isprintable()
    assert "".join(scene.written).count("\x1b") == 2


@pytest.mark.parametrize(("config", "rings"), [("notify: false", False), ("notify: true", True)])
async def test_a_setting_turns_it_off(config, rings):
    scene = Listening(config=config)
    async with scene.running(LAPTOP):
        await scene.listen()
        scene.ship_a_bad_image("cart")
        await scene.let_it_last("✗ cart")
        await scene.at_rest()
        assert bool(scene.notifications) == rings


@pytest.mark.parametrize(("config", "bells_for_a_rollout"), [("", 0), ("notify: true", 0), ("notify: all", 1)])
async def test_only_bad_news_rings_by_default(config, bells_for_a_rollout):
    scene = Listening(config=config)
    async with scene.running(LAPTOP):
        await scene.listen()
        scene.finish("ads", scene.ship("ads", 2))
        await scene.let_it_last("✓ ads-7f9c8d6b55")
        await scene.until(lambda _: scene.notifications)
        assert scene.bells == bells_for_a_rollout
        scene.ship_a_bad_image("cart")
        await scene.let_it_last("✗ cart")
        await scene.until(lambda _: len(scene.notifications) > 1)
        assert scene.bells == bells_for_a_rollout + 1
