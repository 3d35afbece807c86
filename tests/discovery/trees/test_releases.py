from kdtui.model.health.wording import cause_of
from kdtui.model.kubernetes import kinds
from tests.discovery.trees.test_health import WIDGET
from tests.support.world import spec

SHOP = spec(release="shop")


def of_release(name):
    return {"labels": {"app.kubernetes.io/managed-by": "Helm"}, "annotations": {"meta.helm.sh/release-name": name}}


def roots(world):
    return [str(root.ref) for root in world.status().roots]


async def test_a_release_has_the_objects_of_any_kind_that_bear_its_name_and_no_secret_is_read(world, shop):
    deployment, replica_set, _ = shop.deployment()
    for document in (deployment, replica_set):
        shop.update(document, metadata=of_release("shop"))
    shop.create(WIDGET, "w", metadata=of_release("shop"))
    shop.create(kinds.SERVICE, "other", metadata=of_release("other"))
    shop.create(kinds.SECRET, "s", metadata=of_release("shop"))
    await world.watch(SHOP)
    assert (roots(world), world.pods()) == (["Deployment/web", "Widget/w"], ["web-1-0"])
    assert [request for request in world.cluster.requests if request[1] == "secrets"] == []


async def test_a_release_is_followed_from_before_its_install_through_an_upgrade(world, shop):
    await world.watch(SHOP)
    assert "no object of Helm release shop" in cause_of(world.status().verdict)
    job = shop.create(kinds.JOB, "first", metadata=of_release("shop"))
    await world.settle()
    assert roots(world) == ["Job/first"]
    await world.settle(60)
    shop.create(WIDGET, "w", metadata=of_release("shop"))
    shop.delete(job)
    await world.settle(15)
    assert roots(world) == ["Widget/w"]


async def test_a_release_at_rest_costs_no_lists(world, shop):
    shop.create(kinds.JOB, "job", metadata=of_release("shop"))
    await world.watch(SHOP)
    await world.settle(10)
    before = world.cluster.requests.total()
    await world.settle(600)
    assert world.cluster.requests.total() == before


async def test_a_release_whose_deployments_cannot_be_listed_is_not_taken_for_whole(world, shop):
    shop.create(kinds.SERVICE, "web", metadata=of_release("shop"))
    world.cluster.forbid("deployments")
    await world.watch(SHOP)
    assert (world.status().verdict.health, "list deployments" in cause_of(world.status().verdict)) == ("unknown", True)
