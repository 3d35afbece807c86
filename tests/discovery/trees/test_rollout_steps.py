"""A rollout is called over only when it has worked."""

from kdtui.model.events import RolledOn
from kdtui.model.rollouts.wording import progress_words, revision_label
from tests.discovery.verdicts import scenes
from tests.discovery.verdicts.scenes import condition, conditions, counts
from tests.support.world import REVISION, spec

OVER = conditions(condition("Available"), condition("Progressing", reason="NewReplicaSetAvailable"))


def steps(world):
    return [progress_words(event.progress) for event in world.heard(RolledOn)]


async def start_a_pod(world, shop):
    """It has just started, and its controller calls the rollout over."""
    deployment, replica_set = scenes.deployment(shop, ready=0)
    await world.watch(spec("deploy/web"))
    pod = shop.running("web-a", replica_set)
    shop.update(deployment, status=counts(1) | OVER)
    await world.settle(3)
    return pod


async def test_the_end_is_told_once_when_the_pods_have_run_for_a_while(world, shop):
    await start_a_pod(world, shop)
    assert steps(world) == []
    await world.settle(60)
    assert steps(world) == ["revision 1 rolled out"]


async def test_a_pod_that_is_ready_between_its_crashes_ends_no_rollout_until_it_has_calmed_down(world, shop):
    new_pod = await start_a_pod(world, shop)
    for _ in range(3):
        shop.crash(new_pod)
        await world.settle(10)
        shop.start(new_pod)
        await world.settle(3)
    await world.settle(10)
    assert steps(world) == []
    await world.settle(60)
    assert steps(world) == ["revision 1 rolled out"]


async def test_a_daemon_set_whose_updated_pods_are_not_ready_has_not_rolled_out(world, shop):
    agent = scenes.daemon_set(shop, ready=0, updated=0)
    await world.watch(spec("ds/agent"))
    shop.update(agent, status={"updatedNumberScheduled": 1})
    await world.settle(60)
    assert steps(world) == []
    shop.update(agent, status={"numberReady": 1})
    await world.settle()
    assert steps(world) == ["revision 2 rolled out"]


async def test_recreate_does_not_speak_of_the_old_revision_while_it_stops_its_pods(world, shop):
    deployment, *_ = scenes.ready_deployment(shop, strategy={"type": "Recreate"})
    shop.update(deployment, status=OVER)
    await world.watch(spec("deploy/web"))
    assert revision_label(world.status().roots[0]) == "revision 1 · app:1"
    for replicas in (1, 0):
        status = counts(replicas, updatedReplicas=0, observedGeneration=2)
        shop.update(deployment, metadata={"generation": 2}, status=status)
        await world.settle(20)
    assert (steps(world), revision_label(world.status().roots[0])) == ([], "app:1")
    created = conditions(condition("Progressing", reason="NewReplicaSetCreated"))
    shop.update(deployment, metadata={"annotations": {REVISION: "2"}}, status=created)
    await world.settle()
    assert steps(world) == ["revision 2 rolling out, 0 of 1 updated"]
