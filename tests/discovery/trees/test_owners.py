import pytest

from kdtui.cluster.memory.simulator import reference_to
from kdtui.model.events import Note
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.objects import Object
from kdtui.model.tree import Presence
from tests.support.world import spec

WIDGET = Kind("example.com", "Widget", "v1", "widgets", ("wd",))
FLEET = Kind("example.com", "Fleet", "v1", "fleets", namespaced=False)
EVERY_POD = spec(select=[""])


def owner_requests(world, verb):
    return sum(world.cluster.requests[verb, plural] for plural in ("replicasets", "deployments"))


@pytest.mark.parametrize(("hidden", "gets"), [((), 0), ((kinds.REPLICA_SET, kinds.DEPLOYMENT), 2)])
async def test_thirty_pods_cost_one_list_for_each_kind_and_a_get_only_on_a_miss(world, shop, hidden, gets):
    shop.deployment(pods=30)
    world.cluster.hidden.update(hidden)
    await world.watch(EVERY_POD)
    assert {tuple(map(str, it.owners)) for it in world.status().pods} == {("ReplicaSet/web-1", "Deployment/web")}
    assert (owner_requests(world, "list"), owner_requests(world, "get")) == (2, gets)


async def test_a_custom_owner_is_watched_for_metadata_until_a_spec_wants_its_status(world, shop):
    shop.running("pod", shop.create(WIDGET, "w", status={"conditions": [{"type": "Ready", "status": "True"}]}))
    await world.watch(EVERY_POD)
    assert type(world.status().roots[0].entry.object) is Object
    await world.watch(EVERY_POD, spec("wd/w", name="widget"))
    assert world.status("widget").roots[0].status.message == "Resource is Ready"
    assert world.cluster.open["widgets"] == 1


async def test_a_cluster_scoped_owner_has_no_namespace(world, shop):
    shop.running("pod", shop.create(FLEET, "all"))
    await world.watch(spec("fleet/all"))
    assert (world.status().roots[0].ref.namespace, world.pods()) == ("", ["pod"])


async def test_a_cycle_gives_each_owner_once(world, shop):
    c = shop.create(WIDGET, "c")
    a = shop.create(WIDGET, "a", shop.create(WIDGET, "b", c))
    shop.update(c, metadata={"ownerReferences": [reference_to(a)]})
    shop.running("pod", a)
    await world.watch(EVERY_POD, spec("widget/b", name="inside"))
    assert [owner.name for owner in world.status().pods[0].owners] == ["a", "b", "c"]
    assert world.outline("inside") == ["Widget/b", " Widget/a", "  Pod/pod", "  Widget/c"]


async def test_an_object_that_owns_itself_is_a_root(world, shop):
    pod = shop.running("pod")
    shop.update(pod, metadata={"ownerReferences": [reference_to(pod)]})
    await world.watch(EVERY_POD)
    assert world.outline() == ["Pod/pod"]


async def test_a_pod_may_own_pods(world, shop):
    shop.running("executor", shop.running("driver"))
    await world.watch(spec("pod/driver"))
    assert world.outline() == ["Pod/driver", " Pod/executor"]


async def test_the_controller_comes_first_and_any_owner_counts(world, shop):
    other, controller = shop.create(WIDGET, "other"), shop.create(WIDGET, "controller")
    owners = [reference_to(other) | {"controller": False}, reference_to(controller)]
    shop.update(shop.running("pod"), metadata={"ownerReferences": owners})
    await world.watch(EVERY_POD, spec("widget/other", name="other"))
    assert world.outline() == ["Widget/controller", " Pod/pod"]
    assert world.outline("other") == ["Widget/other", " Pod/pod"]


@pytest.mark.parametrize("name_is_reused", [False, True])
async def test_a_missing_owner_is_a_marked_leaf(world, shop, name_is_reused):
    deployment, replica_set, _ = shop.deployment()
    shop.delete(replica_set)
    if name_is_reused:
        shop.revision(deployment, 1)
    await world.watch(EVERY_POD)
    assert world.outline() == ["ReplicaSet/web-1", " Pod/web-1-0"]
    assert world.status().roots[0].entry.presence is Presence.MISSING


async def test_a_forbidden_owner_leaves_a_partial_tree_and_is_retried_slowly(world, shop):
    for name in "abcdefgh":
        shop.deployment(name)
    world.cluster.forbid("replicasets")
    await world.watch(EVERY_POD)
    await world.settle(300)
    assert {root.entry.presence for root in world.status().roots} == {Presence.UNREADABLE}
    assert len(world.pods()) == 8
    assert ["list replicasets" in note.message for note in world.heard(Note)] == [True]
    assert owner_requests(world, "list") + owner_requests(world, "get") < 20
    world.cluster.failures.clear()
    await world.settle(61)
    assert {root.ref.kind for root in world.status().roots} == {"Deployment"}


async def test_adoption_and_orphaning_move_a_subtree(world, shop):
    deployment, replica_set, _ = shop.deployment()
    await world.watch(spec("deploy/web"))
    shop.update(replica_set, metadata={"ownerReferences": []})
    await world.settle()
    assert world.outline() == ["Deployment/web"]
    shop.update(replica_set, metadata={"ownerReferences": [reference_to(deployment)]})
    await world.settle()
    assert world.pods() == ["web-1-0"]


async def test_the_newest_revision_is_current_even_if_it_is_the_older_object(world, shop):
    deployment, first, _ = shop.deployment()
    await world.settle(5)
    shop.running("web-2-0", shop.revision(deployment, 2))
    await world.watch(spec("deploy/web"))
    assert [(it.ref.name, it.old) for it in world.status().roots[0].children] == [("web-2", False), ("web-1", True)]
    shop.update(first, metadata={"annotations": {"deployment.kubernetes.io/revision": "3"}})
    await world.settle()
    assert [(it.ref.name, it.old) for it in world.status().roots[0].children] == [("web-1", False), ("web-2", True)]


async def test_two_jobs_of_one_custom_owner_are_both_current(world, shop):
    owner = shop.create(WIDGET, "set")
    for name in "ab":
        shop.running(f"{name}-pod", shop.create(kinds.JOB, name, owner))
    await world.watch(spec("widget/set"))
    assert [child.old for child in world.status().roots[0].children] == [False, False]


@pytest.mark.parametrize("denied", [["replicasets"], ["replicasets", "deployments"]])
async def test_a_deployment_is_followed_through_a_rollout_without_its_replica_sets(world, shop, denied):
    deployment, first = shop.deployment(pods=0)
    shop.running("old", first, labels={"pod-template-hash": "1"})
    for resource in denied:
        world.cluster.forbid(resource)
    await world.watch(spec("deploy/web"))
    await world.settle(5)
    shop.running("new", shop.revision(deployment, 2), labels={"pod-template-hash": "2"})
    await world.settle()
    assert world.outline() == ["Deployment/web", " ReplicaSet/web-2", "  Pod/new", " ReplicaSet/web-1", "  Pod/old"]
