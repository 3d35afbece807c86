"""A forward leads to the cluster and namespace that it was started for, whatever the session does next."""

from pathlib import Path

import pytest

from kdtui.model.forward import Forward
from kdtui.model.kubernetes.objects import Place
from tests.session.test_chaos import ask
from tests.support.world import Shop, a_world

CONFIG = Path("config.yaml")
PLACES = [Place("staging", "shop"), Place("staging", "jobs"), Place("production", "shop")]
SAVED = "specs: [{name: web, watches: deploy/web, forwards: [':80'], %s}]"


@pytest.fixture
async def world():
    CONFIG.touch()
    async with a_world("staging", "production", config=str(CONFIG), forward_addresses=()) as world:
        world.shops = {place: Shop(world.clusters[place.context], namespace=place.namespace) for place in PLACES}
        world.pods_at = {}
        for number, (place, shop) in enumerate(world.shops.items()):
            shop._serial = iter(range(1000 * number + 1, 10_000))
            _, replica_set = shop.deployment(pods=0)
            world.pods_at[place] = replica_set, serve(shop, replica_set, "first", f"{place.context}/{place.namespace}")
        yield world


def serve(shop, owner, name, answer):
    pod = shop.running(name, owner)
    shop.listen(pod, 80, lambda _: answer.encode())
    return pod


async def answers(world):
    await world.settle(2)
    return [(await ask(forward))[1] for forward in world.forwards]


@pytest.mark.parametrize("to", PLACES[1:], ids=["namespace", "context"])
@pytest.mark.parametrize("config", ["", SAVED % "", SAVED % "context: staging, namespace: shop"])
async def test_a_switch_leaves_a_forward_where_it_is_and_it_still_follows_its_pods(world, config, to):
    CONFIG.write_text(config)
    await world.start()
    if not config:
        world.engine.forwards.start(world.status("web").spec, PLACES[0], Forward(remote=80))
    assert await answers(world) == ["staging/shop"]
    port = world.forwards[0].port
    world.session.workspace.move(to.context, to.namespace)
    assert await answers(world) == ["staging/shop"]
    shop, (replica_set, pod) = world.shops[PLACES[0]], world.pods_at[PLACES[0]]
    shop.delete(pod)
    serve(shop, replica_set, "second", "redeployed")
    assert (await answers(world), world.forwards[0].port) == (["redeployed"], port)

    world.engine.forwards.stop(world.forwards[0])
    world.session.workspace.reload_config()
    assert await answers(world) == []
    assert world.cluster.open["pods"] == (to.context == "staging")


async def test_an_edit_on_disk_can_change_a_forward_s_pods_but_not_its_cluster(world):
    serve(world.shops[PLACES[0]], None, "bare", "bare pod")
    CONFIG.write_text(SAVED % "")
    await world.start()
    CONFIG.write_text((SAVED % "").replace("deploy/web", "pod/bare"))
    assert await answers(world) == ["bare pod"]
    CONFIG.write_text(SAVED % "context: production")
    assert (await answers(world), world.status("web").context) == (["bare pod"], "production")
    CONFIG.write_text("specs: []")
    assert await answers(world) == []
