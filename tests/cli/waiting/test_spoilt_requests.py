"""Each request of an apply and its rollback is cut, delayed or raced in turn. The report must equal the cluster."""

import asyncio
import random
from contextlib import suppress
from string import ascii_lowercase

import pytest

from kdtui.cli.waiting.report import Report
from kdtui.cli.waiting.wait import Wait
from kdtui.cluster import errors
from kdtui.cluster.memory.controller import DeploymentController
from kdtui.discovery.interruption import Interrupted
from kdtui.discovery.waiter import Terms
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import ROLLBACK_MANAGER
from kdtui.model.operations.applied import Manifest, Mode
from kdtui.model.spec import Spec
from tests.support.seeds import SEEDS
from tests.support.spoiling import SpoilingCluster, lose_the_answer, lose_the_request
from tests.support.world import a_world, spec

pytestmark = pytest.mark.looptime

TERMS = Terms(timeout=200, settle=1, crashes=1, rolls_back=True)


def web(mode):
    container = {"name": "app", "image": "app:1", "env": [{"name": "MODE", "value": mode}]}
    template = {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [container]}}
    return {"replicas": 1, "selector": {"matchLabels": {"app": "web"}}, "template": template}


def mode_of(pod_spec):
    return pod_spec["containers"][0]["env"][0]["value"]


class Deploy:
    """A bad revision over a good one, with a new ConfigMap beside it."""

    def __init__(self, world, rng):
        self.world, self.rng, self.cluster = world, rng, world.cluster
        self.report = Report("apply", "json", None)
        self.fixed_after = None  # How many writes there had been when a colleague deployed.
        self._late = []
        world.shop.create(kinds.DEPLOYMENT, "web", metadata={"generation": 1}, spec=web("good"))

    @property
    def live(self):
        return self.cluster.document(kinds.DEPLOYMENT, "shop", "web")

    async def run(self, number=None, fault=None, mode="bad"):
        controllers = asyncio.create_task(self._control())
        await self.world.watch(spec("deploy/web"))
        await self.world.settle(2)
        self.cluster.spoil(lambda asked, verb: asked == number, fault and (lambda request: fault(self, request)))
        documents = [
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"a": "b"}},
            {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": web(mode)},
        ]
        engine = self.world.engine
        wait = Wait(engine, TERMS, self.report)
        with suppress(Interrupted, errors.Unreachable):
            async for applied in engine.apply(Spec(name=""), [Manifest(each, "app") for each in documents], Mode()):
                self.report.applied.append(applied)
            if any(applied.went_through and applied.ref.name == "web" for applied in self.report.applied):
                await wait.run(self.report.applied)
        await asyncio.gather(*self._late, return_exceptions=True)
        controllers.cancel()

    async def _control(self):
        shop = self.world.shop
        controller = DeploymentController(
            shop, "web", lambda count: "".join(self.rng.choices(ascii_lowercase, k=count))
        )
        while True:
            for pod in controller.reconcile():
                shop.start(pod, ready=mode_of(pod["spec"]) not in ("bad", "slow"))
                if mode_of(pod["spec"]) == "bad":
                    shop.crash(pod)
            for pod in self.cluster.all_of(kinds.POD):
                if not shop.is_alive(pod):
                    shop.delete(pod)
            await asyncio.sleep(self.rng.uniform(0.2, 0.6))

    def fix(self):
        generation = self.live["metadata"]["generation"] + 1
        self.world.shop.update(self.live, metadata={"generation": generation}, spec=web("fixed"))
        self.fixed_after = len(self.cluster.written)

    async def cut(self, request):
        return await lose_the_request(request)

    async def unanswered(self, request):
        return await lose_the_answer(request)

    async def slow(self, request):
        await asyncio.sleep(self.rng.uniform(1, 15))
        return await request()

    async def cut_but_arriving_late(self, request):
        async def later():
            await asyncio.sleep(self.rng.uniform(0, 2))
            await request()

        self._late.append(asyncio.create_task(later()))
        return await lose_the_request(request)

    async def raced_by_a_controller(self, request):
        self.world.shop.update(self.live, status={"collisionCount": 1})
        return await request()

    async def raced_by_a_fix(self, request):
        self.fix()
        return await request()

    async def unanswered_and_then_fixed(self, request):
        try:
            return await lose_the_answer(request)
        finally:
            self.fix()

    async def unanswered_in_an_outage(self, request):
        try:
            return await lose_the_answer(request)
        finally:
            self.cluster.go_offline()
            asyncio.get_running_loop().call_later(self.rng.choice([3, 40, 500]), self.cluster.go_online)

    async def cancelled(self, request):
        self.world.engine.interruption.begin()
        answer = await request()
        await asyncio.sleep(self.rng.choice([0, 1, 60]))
        return answer


def check_report(deploy):
    report, written = deploy.report, deploy.cluster.written
    for name in ("settings", "web"):
        told = next((applied for applied in report.applied if applied.ref.name == name), None)
        if not (told and told.is_unconfirmed):
            assert bool(told and told.went_through) == (("apply", name, None) in written), (told, written)
    rollbacks = [index for index, write in enumerate(written) if write[2] == ROLLBACK_MANAGER]
    if not report.unconfirmed_rollbacks:
        assert len(report.rolled_back) == len(rollbacks), (report.failures, written)
    mode = mode_of(deploy.live["spec"]["template"]["spec"])
    if any(each.is_ready for each in report.rolled_back):
        assert mode != "bad"
    if deploy.fixed_after is not None and ("apply", "web", None) in written[: deploy.fixed_after]:
        assert (mode, written[deploy.fixed_after :]) == ("fixed", [])


HARMLESS = [Deploy.cut, Deploy.unanswered, Deploy.slow, Deploy.cut_but_arriving_late, Deploy.raced_by_a_controller]
GRAVE = [Deploy.raced_by_a_fix, Deploy.unanswered_and_then_fixed, Deploy.unanswered_in_an_outage, Deploy.cancelled]


async def deployed(seed, number=None, fault=None):
    async with a_world(cluster=SpoilingCluster()) as world:
        deploy = Deploy(world, random.Random(seed))
        await deploy.run(number, fault)
        return deploy


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("fault", [*HARMLESS, *GRAVE], ids=lambda fault: fault.__name__)
async def test_the_report_equals_the_cluster(fault, seed):
    requests = (await deployed(seed)).cluster.asked
    assert {("apply", "settings"), ("apply", "web"), ("patch", "web")} <= set(requests)
    for number, request in enumerate(requests):
        deploy = await deployed(seed, number, fault)
        check_report(deploy)
        has_begun = number > 0  # A cluster that has never answered is reported at once.
        if fault in HARMLESS and has_begun:
            ended_well = [each.is_ready for each in deploy.report.rolled_back] == [True]
            assert ended_well, (request, deploy.report.failures, deploy.report.notices)


@pytest.mark.parametrize(("outage", "ends_as"), [(60, "good"), (600, "slow")])
async def test_an_outage_at_the_deadline_only_delays_the_rollback_or_is_told(outage, ends_as):
    async with a_world(cluster=SpoilingCluster()) as world:
        deploy = Deploy(world, random.Random(0))
        loop = asyncio.get_running_loop()
        loop.call_later(TERMS.timeout - 20, world.cluster.go_offline)
        loop.call_later(TERMS.timeout - 20 + outage, world.cluster.go_online)
        await deploy.run(mode="slow")
        assert mode_of(deploy.live["spec"]["template"]["spec"]) == ends_as
        assert any("Nothing is rolled back" in notice for notice in deploy.report.notices) == (ends_as == "slow")
