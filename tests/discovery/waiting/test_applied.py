"""`wait -f` is about those manifests."""

import pytest

from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import ref_to
from kdtui.model.operations.applied import Applied, Outcome
from kdtui.model.rollouts.settings import Edit
from tests.discovery.verdicts import scenes
from tests.discovery.verdicts.scenes import manifests, template
from tests.discovery.verdicts.test_deployed import edit, manifest
from tests.support.world import spec, virtual_clock

FROM_SETTINGS = {"env": [{"name": "MODE", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": "MODE"}}}]}


def web(image="app:1", **container):
    return manifest(kinds.DEPLOYMENT, "web", template=template(image, **container))


def settings(**data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": data}


@pytest.fixture
def begin(begin_wait):
    return lambda *documents, goal="applied": begin_wait(manifests(*documents), documents=documents, goal=goal)


async def test_for_ready_only_says_that_a_workload_differs(shop, begin):
    scenes.ready_deployment(shop)
    notice = "Deployment/web is not as its manifest says: image app:1 → app:2. --for applied waits for that."
    assert await (await begin(web("app:2"), goal="ready")) == (0, 5, "ready", (notice,))


@pytest.mark.parametrize(("is_deployed", "expected"), [(True, (0, 15)), (False, (124, 30))])
async def test_it_waits_for_the_manifests_to_be_applied(world, shop, begin, is_deployed, expected):
    deployment, *_ = scenes.ready_deployment(shop)
    task = await begin(web("app:2"))
    await world.settle(10)
    if is_deployed:
        edit(shop, deployment, template=template("app:2"))
    assert (await task)[:2] == expected


async def test_a_crash_says_nothing_of_a_deploy_whose_configuration_has_yet_to_come(shop, begin):
    shop.create(kinds.CONFIG_MAP, "settings", data={"MODE": "bad"})
    *_, pod = scenes.ready_deployment(shop, template=template(**FROM_SETTINGS))
    scenes.crash_loop(shop, pod)
    ending = await (await begin(web(**FROM_SETTINGS), settings(MODE="good")))
    assert (ending.code, ending.message) == (124, "ConfigMap/settings is not yet as its manifest says: MODE bad → good")


async def test_a_key_that_is_gone_fails_the_wait_though_the_pods_that_have_read_it_run_on(shop, begin):
    shop.create(kinds.CONFIG_MAP, "settings", data={"OTHER": "x"})
    scenes.ready_deployment(shop, template=template(**FROM_SETTINGS))
    ending = await (await begin(web(**FROM_SETTINGS), settings(OTHER="x")))
    assert (ending.code, ending.message) == (
        1,
        "Deployment/web: its next pod cannot start: ConfigMap/settings has no key MODE",
    )


async def test_what_cannot_be_compared_does_not_pass(world, shop, begin):
    deployment, *_ = scenes.ready_deployment(shop)
    task = await begin(web("app:2"))
    world.cluster.forbid("deployments", ["list"])
    edit(shop, deployment, template=template("app:2"))
    assert (await task).code == 3


@pytest.mark.parametrize(("settle", "is_told"), [(5, True), (120, False)])
async def test_a_wait_that_ends_before_a_mounted_file_is_renewed_says_so(world, shop, wait, settle, is_told):
    mounted = template()
    mounted["spec"]["volumes"] = [{"name": "files", "configMap": {"name": "settings"}}]
    scenes.ready_deployment(shop, template=mounted)
    await world.settle(60)
    ref = ref_to(kinds.CONFIG_MAP, "shop", "settings")
    applied = Applied(ref, Outcome.CONFIGURED, edit=Edit(virtual_clock(), {"MODE": "MODE a → b"}))
    ending = await wait("deploy/web", [applied], settle=settle, timeout=300)
    assert (ending.code, ["may not have the new files" in notice for notice in ending.notices]) == (0, [True] * is_told)


async def test_a_release_that_is_gone_is_deleted(wait):
    assert (await wait(spec(release="shop"), goal="deleted")).code == 0
