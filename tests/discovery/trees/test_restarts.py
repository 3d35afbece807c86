from kdtui.model.events import Terminated, Warned
from tests.support.world import spec


def restarts(world):
    return [
        (it.restart.container, it.restart.count, it.restart.ended.exit.exit_code, it.last_lines)
        for it in world.restarts()
    ]


async def test_each_restart_is_told_once_with_its_exit_and_last_lines(world, shop):
    pod = shop.running("worker", containers=["quiet", "loud"])
    await world.watch(spec("pod/worker", name="a"), spec(select=[""], name="b"))
    for code in (3, 4):
        await world.settle(5)
        shop.crash(pod, f"dying with {code}", code=code, container="loud")
        died = shop.clock().replace(microsecond=0)
        await world.settle(5)
        shop.start(pod, "loud")
        shop.update(pod)
    await world.settle()
    assert restarts(world) == [("loud", 1, 3, ("dying with 3",)), ("loud", 2, 4, ("dying with 4",))]
    last = world.restarts()[-1]
    assert (last.time, last.restart.ended.exit.reason, last.subject.specs) == (died, "Error", ("a", "b"))


async def test_a_first_sighting_and_a_replacement_pod_are_no_restarts(world, shop):
    def restarted_pod():
        shop.crash(pod := shop.running("db-0"))
        shop.start(pod)
        return pod

    pod = restarted_pod()
    await world.watch(spec("pod/db-0"))
    world.cluster.go_offline()
    await world.settle()
    shop.delete(pod)
    restarted_pod()
    world.cluster.forget_history()
    world.cluster.go_online()
    await world.settle(5)
    assert (restarts(world), world.status().restarts) == ([], 1)


async def test_a_burst_of_restarts_does_not_collapse(world, shop):
    pod = shop.running("worker")
    await world.watch(spec("pod/worker"))
    for code in (1, 2, 3):
        shop.crash(pod, code=code)
        shop.start(pod)
    await world.settle()
    assert sorted(restart[1:3] for restart in restarts(world)) == [(1, 1), (2, 2), (3, 3)]
    assert [event.termination.exit.exit_code for event in world.heard(Terminated)] == [1, 2, 3]


async def test_restarts_during_an_outage_are_told_once_with_their_number(world, shop):
    pod = shop.running("worker")
    await world.watch(spec("pod/worker"))
    world.cluster.go_offline()
    for run in range(3):
        await world.settle(5)
        shop.crash(pod, f"run {run}")
        await world.settle(5)
        shop.start(pod)
    world.cluster.forget_history()
    world.cluster.go_online()
    await world.settle(10)
    assert restarts(world) == [("app", 3, 3, ("run 2",))]
    assert world.restarts()[0].restart.increase == 3


async def test_a_restart_is_told_even_if_logs_are_forbidden(world, shop):
    pod = shop.running("worker")
    world.cluster.forbid("pods/log")
    await world.watch(spec("pod/worker"))
    shop.crash(pod, "secret")
    shop.start(pod)
    await world.settle()
    assert restarts(world) == [("app", 1, 3, ())]


async def test_warnings_about_a_specs_objects_are_told_with_each_new_count(world, shop):
    _, replica_set, pod = shop.deployment()
    warning = shop.warn(pod, "Unhealthy", "probe failed")
    shop.warn(shop.running("stranger"), "Failed", "not ours")
    await world.watch(spec("deploy/web"))
    shop.update(warning, count=2)
    shop.update(pod, metadata={"labels": {"a": "b"}})
    await world.settle()
    shop.warn(replica_set, "FailedCreate", "quota")
    await world.settle()
    told = [(event.warning.reason, event.warning.repeats) for event in world.heard(Warned)]
    assert told == [("Unhealthy", 1), ("Unhealthy", 2), ("FailedCreate", 1)]
