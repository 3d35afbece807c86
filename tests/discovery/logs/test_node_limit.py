"""Only so many containers are followed on one node."""

from kdtui.model.events import Scope
from kdtui.model.logs.lines import MOST_ON_A_NODE
from tests.discovery.logs.test_streams import follow
from tests.support.world import uid


def talking(shop, name, node, containers=("app",)):
    pod = shop.pod(name, containers=list(containers))
    shop.update(pod, spec={"nodeName": node})
    for container in containers:
        shop.start(pod, container)
    shop.log(pod, name)
    return pod


def state(world):
    return world.cluster.open["logs"], world.engine.log_coverage, world.engine.crowded_nodes


async def test_a_full_node_holds_back_only_its_own_pods(world, shop):
    for number in range(MOST_ON_A_NODE + 20):
        talking(shop, f"a{number}", "small")
    talking(shop, "z", "other")
    await follow(world)
    assert state(world) == (MOST_ON_A_NODE + 1, (MOST_ON_A_NODE + 1, MOST_ON_A_NODE + 21), ["small"])
    assert "z" in world.log()


async def test_containers_count_and_a_pod_larger_than_the_limit_is_still_followed(world, shop):
    for name in "ab":
        talking(shop, name, "small", "xy")
    talking(shop, "c", "other", "wxyz")
    await follow(world, most_on_a_node=3)
    assert state(world) == (6, (2, 3), ["small"])


async def test_a_pod_that_waited_is_read_from_its_first_line_once_there_is_room(world, shop):
    first = talking(shop, "a", "small")
    await follow(world, most_on_a_node=1)
    talking(shop, "b", "small")
    await world.settle()
    assert world.log() == ["a"]
    shop.delete(first)
    await world.settle(10)
    assert (world.log(), state(world)) == (["a", "b"], (1, (1, 1), []))


async def test_a_pod_that_goes_while_it_waits_leaves_a_gap(world, shop):
    talking(shop, "a", "small")
    await follow(world, most_on_a_node=1)
    waiting = talking(shop, "b", "small")
    await world.settle()
    shop.delete(waiting)
    await world.settle(10)
    assert (world.log("b"), state(world)) == (["<gap>"], (1, (1, 1), []))


async def test_the_focus_and_failing_pods_come_first_without_repeats(world, shop):
    pods = [talking(shop, name, "small") for name in "abcd"]
    await follow(world, most_on_a_node=2)
    shop.crash(pods[3], "FATAL")
    await world.settle()
    assert world.log("d") == ["d", "FATAL", "<exit>"]
    for pod in (*pods[:3], *pods[:3]):
        world.engine.set_focus(Scope(uid=uid(pod)))
        await world.settle()
        assert (world.engine.log_coverage, world.engine.crowded_nodes) == ((1, 1), [])
        assert world.cluster.open["logs"] <= 2
    assert sorted(world.log()) == ["<exit>", "FATAL", *"abcd"]


async def test_a_finished_pod_needs_no_place_on_its_node(world, shop):
    talking(shop, "a", "small")
    await follow(world, most_on_a_node=1)
    shop.exit(talking(shop, "job", "small"), 0, final=True)
    await world.settle()
    assert (world.log(), state(world)) == (["a", "job"], (1, (1, 1), []))


async def test_both_limits_hold_together(world, shop):
    for name in "abcdef":
        talking(shop, name, "one" if name < "d" else "two")
    await follow(world, most_on_a_node=2, most_pods=3)
    assert state(world)[:2] == (3, (3, 6))


async def test_a_node_that_fills_up_goes_by_the_focus_of_that_moment(world, shop):
    talking(shop, "a", "small")
    await follow(world, most_on_a_node=1)
    late = shop.pod("late")
    world.engine.set_focus(Scope(uid=uid(late)))
    shop.update(late, spec={"nodeName": "small"})
    shop.start(late)
    shop.log(late, "late")
    await world.settle()
    assert (world.log(), state(world)) == (["a", "late"], (1, (1, 1), []))
