import asyncio
import gc
import random

import pytest

from kdtui.discovery.trees.tracker import Tracker
from kdtui.model.events import Restarted
from kdtui.model.pod import Pod
from kdtui.model.spec import AutoSpecs
from tests.support.world import World, spec

APPS = "abc"


def random_specs(rng):
    choices = [
        *(spec(f"deploy/{app}", name=f"name-{app}") for app in APPS),
        *(
            spec(select=f"colour={colour}", name=colour, namespace=rng.choice([None, "*"]))
            for colour in ("red", "blue")
        ),
        spec(f"rs/{rng.choice(APPS)}-1", select="!colour", name="mixed", disabled=rng.random() < 0.3),
    ]
    return rng.sample(choices, rng.randint(0, len(choices))), rng.choice([None, AutoSpecs(), AutoSpecs(namespace="*")])


class Churn:
    def __init__(self, world, rng):
        self.shop, self.cluster, self.rng = world.shop, world.cluster, rng
        self.owners = {app: self.shop.deployment(app, pods=0)[:2] for app in APPS}
        self.pods, self.serial = [], 0

    def step(self):
        shop, rng = self.shop, self.rng
        pod = rng.choice(self.pods) if self.pods else None
        self.serial += 1
        match rng.choice("aaadlrrwoxn") if pod else "a":
            case "a":
                self.pods.append(
                    shop.running(f"p{self.serial}", rng.choice([None, *(it[1] for it in self.owners.values())]))
                )
            case "d":
                self.pods.remove(pod)
                shop.delete(pod)
            case "l":
                shop.update(pod, metadata={"labels": rng.choice([{}, {"colour": "red"}, {"colour": "blue"}])})
            case "r":
                shop.crash(pod, f"line {self.serial}")
                shop.start(pod)
            case "w":
                shop.log(pod, f"line {self.serial}")
            case "o":
                shop.update(pod, metadata={"ownerReferences": []})
            case "x":
                rng.choice(
                    [self.cluster.cut, self.cluster.go_offline, self.cluster.forget_history, self.cluster.close_logs]
                )()
            case "n":
                self.cluster.go_online()


def picture(world):
    return {
        name: (world.outline(name), world.status(name).state, world.status(name).restarts) for name in world.specs()
    }


def alive(kind):
    gc.collect()
    return sum(type(each) is kind for each in gc.get_objects())


@pytest.mark.parametrize("seed", range(12))
async def test_after_churn_edits_and_faults_the_state_equals_a_fresh_list_and_nothing_is_left(world, seed):
    rng, tasks, pods, trackers = random.Random(seed), asyncio.all_tasks(), alive(Pod), alive(Tracker)
    random.seed(seed)
    churn = Churn(world, rng)
    world.stream_logs(most_pods=4)
    for step in range(300):
        if step % 25 == 0:
            specs, auto_specs = random_specs(rng)
            await world.watch(*specs, auto_specs=auto_specs)
        churn.step()
        await world.settle(rng.choice([0, 0, 0.01, 3]))
    world.cluster.go_online()
    await world.settle(10)
    restarts = [(it.subject.ref.uid, it.restart.count) for it in world.heard(Restarted)]
    assert len(restarts) == len(set(restarts))

    fresh = World(cluster=world.cluster)
    await fresh.watch(*specs, auto_specs=auto_specs)
    assert picture(world) == picture(fresh)
    await fresh.stop()

    del fresh
    await world.watch()
    await world.settle(400)
    assert (world.cluster.open, alive(Pod) - pods, alive(Tracker) - trackers) == ({}, 0, 0)
    assert len(asyncio.all_tasks() - tasks) == 2  # The engine and its reconciler.
