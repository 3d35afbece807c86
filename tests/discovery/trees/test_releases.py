import pytest

from kdtui.cluster import errors
from kdtui.model.health.wording import cause_of
from kdtui.model.kubernetes import kinds
from tests.discovery.trees.test_health import WIDGET
from tests.discovery.verdicts import scenes
from tests.support.world import Shop, spec

SHOP = spec(release="shop")


def of_release(name):
    return {"labels": {"app.kubernetes.io/managed-by": "Helm"}, "annotations": {"meta.helm.sh/release-name": name}}


def record(shop, number, status, age=0):
    labels = {"owner": "helm", "name": "shop", "version": str(number), "status": status}
    metadata = {"labels": labels, "creationTimestamp": scenes.ago(age)}
    return shop.create(kinds.SECRET, f"sh.helm.release.v1.shop.v{number}", metadata=metadata, data={"release": "x"})


def hook(shop, name, age, moment="pre-upgrade", **labels):
    metadata = {"annotations": {"helm.sh/hook": moment}, "labels": labels, "creationTimestamp": scenes.ago(age)}
    return shop.create(kinds.JOB, name, metadata=metadata)


def roots(world):
    return [str(root.ref) for root in world.status().roots]


async def test_a_release_has_the_objects_of_any_kind_that_bear_its_name_and_its_own_secrets_are_left_out(world, shop):
    deployment, replica_set, _ = shop.deployment()
    for document in (deployment, replica_set):
        shop.update(document, metadata=of_release("shop"))
    shop.create(WIDGET, "w", metadata=of_release("shop"))
    shop.create(kinds.SERVICE, "other", metadata=of_release("other"))
    shop.create(kinds.SECRET, "s", metadata=of_release("shop"))
    await world.watch(SHOP)
    assert (roots(world), world.pods()) == (["Deployment/web", "Widget/w"], ["web-1-0"])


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


async def test_its_status_is_helms_and_is_followed_without_a_secret_being_read(world, shop):
    shop.create(kinds.SERVICE, "web", metadata=of_release("shop"))
    record(shop, 1, "deployed")
    await world.watch(SHOP)
    seen = [world.status().verdict.health]
    upgrade = record(shop, 2, "pending-upgrade")
    await world.settle()
    seen.append(world.status().verdict.health)
    shop.update(upgrade, metadata={"labels": upgrade["metadata"]["labels"] | {"status": "failed"}})
    await world.settle()
    assert (seen, cause_of(world.status().verdict)) == (
        ["healthy", "progressing"],
        "Helm has recorded its revision 2 as failed",
    )
    assert (roots(world), world.cluster.requests["get", "secrets"]) == (["Service/web", "Release/shop"], 0)


@pytest.mark.parametrize("may_list_secrets", [True, False])
async def test_only_the_hooks_of_its_latest_upgrade_are_part_of_it(world, shop, may_list_secrets):
    shop.create(kinds.SERVICE, "web", metadata=of_release("shop"))
    record(shop, 2, "deployed", age=60)
    hook(shop, "migrate-1", 600, release="shop")
    hook(shop, "migrate-2", 30, release="shop")
    hook(shop, "shop-seed", 40)
    hook(shop, "shop-test", 20, "test")
    hook(shop, "shop-of-another", 20, release="other")
    if not may_list_secrets:
        world.cluster.forbid("secrets")
    await world.watch(SHOP)
    assert sorted(root for root in roots(world) if root.startswith("Job")) == ["Job/migrate-2", "Job/shop-seed"]
    assert ["status of Helm release shop is unknown" in note.message for note in world.session.events.notes] == [
        True
    ] * (not may_list_secrets)


async def test_a_hook_that_comes_later_joins_it(world, shop):
    record(shop, 1, "pending-install")
    await world.watch(SHOP)
    hook(shop, "shop-migrate", 0, "pre-install")
    await world.settle()
    assert roots(world) == ["Job/shop-migrate", "Release/shop"]


@pytest.mark.parametrize("may_look_everywhere", [True, False])
async def test_it_has_its_objects_in_other_namespaces_or_says_that_it_could_not_look(world, shop, may_look_everywhere):
    def admit(verb, resource, namespace=""):
        if not (namespace or may_look_everywhere or resource == "kinds"):
            raise errors.forbidden(verb, resource, namespace, "test")

    world.cluster.admit = admit
    elsewhere = Shop(world.cluster, namespace="agents")
    shop.create(kinds.SERVICE, "web", metadata=of_release("shop"))
    for number, (name, home) in enumerate([("agent", "shop"), ("of-a-namesake", "agents")]):
        metadata = of_release("shop") | {"uid": f"elsewhere-{number}"}
        metadata["annotations"]["meta.helm.sh/release-namespace"] = home
        elsewhere.create(kinds.DAEMON_SET, name, metadata=metadata)
    await world.watch(SHOP)
    notes = [note.message.partition(".")[0] for note in world.session.events.notes]
    assert (roots(world), notes) == (
        (["Service/web", "DaemonSet/agent"], [])
        if may_look_everywhere
        else (["Service/web"], ["Other namespaces were not searched for objects of Helm release shop"])
    )


async def test_the_hooks_that_an_uninstall_leaves_are_no_release(world, shop):
    hook(shop, "shop-migrate", 60)
    await world.watch(SHOP)
    assert "no object of Helm release shop" in cause_of(world.status().verdict)


async def test_its_row_opens_as_its_history(world, shop):
    record(shop, 1, "superseded", age=60)
    record(shop, 2, "failed")
    await world.watch(SHOP)
    document = await world.engine.inspector.document(None, world.status().roots[0].ref)
    assert [(each["revision"], each["status"]) for each in document["history"]] == [(2, "failed"), (1, "superseded")]
