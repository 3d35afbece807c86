import asyncio
import re

from msgspec.structs import replace

from kdtui.cluster import errors
from kdtui.model.events import Changed, Connection, PodAdded, PodRemoved, Synced
from kdtui.model.kubernetes import kinds
from kdtui.model.spec import Spec, Target
from kdtui.model.tree import SpecState
from tests.support.world import Shop, a_world, spec, uid


async def test_a_watch_on_a_pods_uid_lists_it_as_its_own_ancestor(world, shop):
    pod = shop.running("solo")
    shop.running("other")
    await world.watch(spec(pod))
    assert [(it.node.ref.name, it.ancestor_uid) for it in world.status().pods] == [("solo", uid(pod))]


async def test_a_watch_on_a_replica_set_lists_its_pods_and_an_unknown_uid_none(world, shop):
    _, replica_set, _ = shop.deployment()
    await world.watch(spec(replica_set))
    assert world.outline() == ["ReplicaSet/web-1", " Pod/web-1-0"]
    assert world.status().roots[0].entry.metadata.creation_timestamp
    await world.watch(spec({"metadata": {"uid": "unknown"}}))
    assert (world.status().state, world.pods()) == (SpecState.RUNNING, [])


async def test_a_pod_seen_before_the_spec_names_its_owner_appears_on_the_edit(world, shop):
    shop.deployment()
    await world.watch(spec("deploy/other"))
    assert world.pods() == []
    await world.watch(spec("deploy/web"))
    assert world.pods() == ["web-1-0"]


async def test_all_of_a_selector_must_match_and_any_selector_will_do(world, shop):
    shop.running("a", labels={"app": "web", "tier": "front"})
    shop.running("b", labels={"app": "web"})
    shop.running("c", labels={"app": "db"})
    await world.watch(spec(select="app=web,tier=front"))
    assert world.pods() == ["a"]
    await world.watch(spec(select=["app notin (web)", "tier"]))
    assert world.pods() == ["a", "c"]


async def test_ownership_outranks_labels_and_two_specs_may_list_one_pod(world, shop):
    deployment, replica_set = shop.deployment(pods=0)
    shop.running("pod", replica_set, labels={"app": "web"})
    await world.watch(spec("deploy/web", select="app=web", name="both"), spec(select="app=web", name="label"))
    assert [status.pods[0].ancestor_uid for status in world.engine.statuses()] == [uid(deployment), ""]
    assert world.outline("both") == world.outline("label") == ["Deployment/web", " ReplicaSet/web-1", "  Pod/pod"]


async def test_the_earliest_watch_is_the_ancestor(world, shop):
    _, replica_set, _ = shop.deployment()
    await world.watch(spec("rs/web-1", "deploy/web"))
    assert [it.ancestor_uid for it in world.status().pods] == [uid(replica_set)]


async def test_a_pod_that_loses_its_label_leaves(world, shop):
    pod = shop.running("a", labels={"app": "web"})
    await world.watch(spec(select="app=web"))
    shop.update(pod, metadata={"labels": {}})
    await world.settle()
    assert world.pods() == []
    assert len(world.heard(PodRemoved)) == 1


async def test_selectors_and_names_match_only_in_their_own_namespace(world, shop):
    shop.running("here", labels={"app": "web"})
    shop.namespace = "other"
    shop.running("there", labels={"app": "web"})
    await world.watch(
        spec(select="app=web", name="a"),
        spec(select="app=web", name="b", namespace="other"),
        spec("pod/there", name="c"),
    )
    assert [world.pods(name) for name in "abc"] == [["here"], ["there"], []]


async def test_a_pattern_matches_pod_names(world, shop):
    for name in ("web-1", "my-web", "db"):
        shop.running(name)
    await world.watch(Spec(name="x", patterns=(re.compile("^web|db"),)))
    assert world.pods() == ["db", "web-1"]


async def test_a_service_stands_for_the_pods_that_it_selects(world, shop):
    shop.running("blue", labels={"slot": "blue"})
    shop.running("green", labels={"slot": "green"})
    service = shop.create(kinds.SERVICE, "web", spec={"selector": {"slot": "blue"}})
    await world.watch(spec("svc/web"))
    assert world.outline() == ["Service/web", " Pod/blue"]
    shop.update(service, spec={"selector": {"slot": "green"}})
    await world.settle()
    assert world.outline() == ["Service/web", " Pod/green"]
    shop.update(service, spec={"selector": None})
    await world.settle()
    assert world.pods() == []


async def test_a_name_follows_a_recreated_object_and_a_uid_does_not(world, shop):
    first = shop.deployment()
    await world.watch(spec("deploy/web", name="name"), spec(first[0], name="uid"))
    for document in first:
        shop.delete(document)
    await world.settle()
    assert world.status("name").roots[0].status.state == "NotFound"
    shop.deployment()
    await world.settle()
    assert (world.pods("name"), world.pods("uid")) == (["web-1-0"], [])


async def test_specs_share_one_watch_which_outlasts_edits_and_ends_with_the_last(world, shop):
    shop.deployment()
    await world.watch(spec("deploy/web", name="a"), spec(select="x", name="b"))
    before = world.cluster.requests.copy()
    assert world.cluster.open == {"pods": 1, "events": 1, "deployments": 1, "replicasets": 1}
    await world.watch(spec(select="!x", name="a"))
    await world.watch(spec("deploy/web", name="renamed"))
    assert world.cluster.requests == before
    await world.watch()
    assert world.cluster.open == {}


async def test_a_namespaces_watch_and_the_clusters_do_not_double_or_drop_pods(world, shop):
    shop.deployment()
    narrow, wide = spec("deploy/web", name="narrow"), spec(select=[""], name="wide", namespace="*")
    for specs in ([narrow], [narrow, wide], [narrow]):
        await world.watch(*specs)
        assert world.pods("narrow") == ["web-1-0"]
    assert [event.subject.specs for event in world.heard(PodRemoved)] == [("wide",)]


async def test_a_status_is_published_only_when_it_changed(world, shop):
    deployment, _, pod = shop.deployment()
    stranger = shop.running("stranger")
    await world.watch(spec("deploy/web"))
    status, published = world.status(), len(world.heard(Changed))
    shop.update(pod, metadata={"annotations": {"note": "irrelevant"}})
    shop.update(deployment)
    shop.delete(stranger)
    world.cluster.forget_history()
    world.cluster.cut()
    await world.watch(spec("deploy/web"))
    await world.settle(30)
    assert (world.status() is status, len(world.heard(Changed))) == (True, published)


async def test_a_broken_cluster_gives_a_reason_and_no_start_time_until_it_is_back(world, shop):
    shop.running("a")
    world.cluster.go_offline()
    await world.watch(spec("pod/a"))
    status = world.status()
    assert (status.state, status.problem.reason, status.started_at) == ("waiting", "ClusterUnavailable", None)
    await world.settle(600)
    world.cluster.go_online()
    await world.settle(4)
    assert (world.status().state, world.pods()) == ("running", ["a"])


async def test_one_forbidden_namespace_makes_the_spec_wait(world):
    world.cluster.forbid("pods")
    await world.watch(Spec(name="x", targets=(Target(namespace="jobs"),)))
    assert world.status().problem.reason == "Forbidden"
    assert "list pods" in world.status().problem.message


async def test_an_unknown_context_holds_up_no_other_spec(world, shop):
    shop.running("a")
    await world.watch(spec("pod/a", name="lost", context="tset"), spec("pod/a", name="fine"))
    assert "Did you mean test?" in world.status("lost").problem.message
    assert world.pods("fine") == ["a"]
    assert len(world.heard(Synced)) == 1


async def test_a_disabled_spec_watches_nothing(world, shop):
    shop.running("a")
    await world.watch(spec("pod/a"))
    await world.watch(replace(spec("pod/a"), disabled=True))
    assert (world.status().state, world.cluster.open) == ("disabled", {})


async def test_equal_uids_in_two_clusters_stay_apart():
    async with a_world("a", "b") as world:
        shops = {name: Shop(cluster) for name, cluster in world.clusters.items()}
        pods = {name: shop.running(f"in-{name}") for name, shop in shops.items()}
        assert uid(pods["a"]) == uid(pods["b"])
        await world.watch(*(spec(select=[""], name=name, context=name) for name in "ab"))
        world.clusters["a"].go_offline()
        shops["a"].delete(pods["a"])
        shops["a"].running("new")
        shops["b"].running("prompt")
        await world.settle()
        assert (world.pods("a"), world.pods("b")) == (["in-a"], ["in-b", "prompt"])
        world.clusters["a"].forget_history()
        world.clusters["a"].go_online()
        await world.settle(5)
        assert (world.pods("a"), world.pods("b")) == (["new"], ["in-b", "prompt"])


async def test_an_expired_version_is_relisted_and_nothing_is_told_twice(world, shop):
    shop.running("stays")
    leaving = shop.running("db-0")
    await world.watch(spec(select=[""]))
    world.cluster.go_offline()
    await world.settle(1)
    shop.delete(leaving)
    replacement = shop.running("db-0")
    world.cluster.forget_history()
    world.cluster.go_online()
    await world.settle(5)
    assert [event.subject.ref.uid for event in world.heard(PodRemoved)] == [uid(leaving)]
    assert [event.subject.ref.uid for event in world.heard(PodAdded)][2:] == [uid(replacement)]
    assert [event.problem is None for event in world.heard(Connection)][-2:] == [False, True]


async def test_a_long_list_comes_in_pages_and_is_swapped_in_whole(world, shop):
    for index in range(1201):
        shop.pod(f"pod-{index}")
    sizes = set()
    world.session.events.subscribe(lambda event: isinstance(event, Changed) and sizes.add(len(world.pods())))
    await world.watch(spec(select=[""]))
    assert (sizes, world.cluster.requests["list", "pods"]) == ({0, 1201}, 3)


async def test_retry_after_is_honoured(world):
    world.cluster.failures["list", "pods"] = errors.Throttled("Slow down.", retry_after=7)
    await world.watch(spec(select=[""]))
    await world.settle(20)
    assert [round(when) for when, *request in world.cluster.times if request == ["list", "pods"]] == [0, 7, 14]


async def test_stopping_leaves_no_task_or_stream(world, shop):
    shop.deployment(pods=3)
    before = asyncio.all_tasks()
    world.stream_logs()
    await world.watch(spec("deploy/web"))
    await world.stop()
    assert (asyncio.all_tasks(), world.cluster.open) == (before, {})
