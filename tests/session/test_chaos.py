"""Seeded churn, network faults, config edits, switches of place and forwards, in any order."""

import asyncio
import gc
import json
import random
from contextlib import suppress
from pathlib import Path

import pytest
from msgspec.structs import replace

from kdtui.config.spec_fields import fields_of
from kdtui.discovery.trees.tracker import Tracker
from kdtui.model.errors import InputError
from kdtui.model.events import ITSELF, Forwarded, Note
from kdtui.model.forward import Forward
from kdtui.model.kubernetes.objects import Place
from kdtui.model.kubernetes.pod import Pod
from tests.support.seeds import SEEDS
from tests.support.world import Shop, World, a_world, spec

APPS = "abc"
CONTEXTS = ("staging", "production")
CONFIG = Path("config.yaml")
PORT = Forward(remote=80)


class Churn:
    """Every cluster has workloads of the same names. A pod answers with its cluster's name."""

    def __init__(self, name, cluster, rng):
        self.name, self.cluster, self.rng, self.shop = name, cluster, rng, Shop(cluster)
        self.owners = {app: self.shop.deployment(app, pods=0)[:2] for app in APPS}
        self.pods, self.serial = [], 0

    def step(self):
        shop, rng, cluster = self.shop, self.rng, self.cluster
        pod = rng.choice(self.pods) if self.pods else None
        self.serial += 1
        match rng.choice("aaadlrrwoxx") if pod else "a":
            case "a":
                owner = rng.choice([None, *(replica_set for _, replica_set in self.owners.values())])
                self.pods.append(shop.running(f"p{self.serial}", owner))
                shop.listen(self.pods[-1], 80, lambda _: self.name.encode())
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
                faults = [cluster.cut, cluster.go_offline, cluster.forget_history, cluster.close_logs]
                rng.choice([*faults, *[cluster.go_online] * 4])()


class User:
    def __init__(self, world, rng):
        self.world, self.rng, self.workspace = world, rng, world.session.workspace
        self.clients = []

    def step(self):
        moves = (self.rewrite, self.save, self.workspace.undo, self.move, self.start, self.stop, *[self.connect] * 4)
        with suppress(InputError):  # Such as a name that is taken, or an undo of what was rewritten since.
            self.rng.choice(moves)()

    def random_specs(self):
        rng = self.rng
        choices = [
            *(spec(f"deploy/{app}", name=f"name-{app}", forwards=(PORT,) * rng.randint(0, 1)) for app in APPS),
            *(spec(select=f"colour={it}", name=it, namespace=rng.choice([None, "*"])) for it in ("red", "blue")),
            spec(f"rs/{rng.choice(APPS)}-1", select="!colour", name="mixed", disabled=rng.random() < 0.3),
            spec("deploy/a", name="pinned", context=rng.choice(CONTEXTS), forwards=(PORT,)),
        ]
        return rng.sample(choices, rng.randint(1, len(choices)))

    def rewrite(self):
        """As an editor or git would. Some edits are broken."""
        text = json.dumps({"specs": [fields_of(each) for each in self.random_specs()]})
        CONFIG.write_text(text[:-3] if self.rng.random() < 0.2 else text)

    def save(self):
        name = self.rng.choice([None, *self.workspace.store.specs])
        before = self.workspace.saved(name) if name else None
        edits = [None, replace(before, disabled=not before.disabled)] if before else self.random_specs()
        self.workspace.save(name, before, self.rng.choice(edits))

    def move(self):
        self.workspace.move(self.rng.choice(CONTEXTS), self.rng.choice([None, "shop", "*", "empty"]))

    def start(self):
        if running := [status for status in self.world.engine.statuses() if status.pods]:
            status = self.rng.choice(running)
            self.world.engine.forwards.start(status.spec, Place(status.context, status.namespace), PORT)

    def stop(self):
        if self.world.forwards:
            self.world.engine.forwards.stop(self.rng.choice(self.world.forwards))

    def connect(self):
        if bound := [forward for forward in self.world.forwards if forward.port]:
            self.clients.append(asyncio.create_task(ask(self.rng.choice(bound))))


async def ask(forward):
    """The cluster that the forward was started for, and the one that answered, if any did."""
    answer = b""
    with suppress(ConnectionError):
        reader, writer = await asyncio.open_connection("127.0.0.1", forward.port)
        writer.write(b"who?")
        try:
            answer = await reader.read(100)
        finally:
            writer.transport.abort()
    return forward.place.context, answer.decode()


def picture(world):
    return {
        name: (world.outline(name), world.status(name).state, world.status(name).restarts) for name in world.specs()
    }


def alive(kind):
    gc.collect()
    return sum(type(each) is kind for each in gc.get_objects())


async def tasks_at_rest(world):
    """Of a session with no specs, once it has connected to every cluster."""
    await world.watch(*(spec("deploy/a", name=name, context=name) for name in CONTEXTS))
    await world.watch()
    await world.settle(10)
    return len(asyncio.all_tasks())


@pytest.mark.parametrize("seed", SEEDS)
async def test_after_it_all_the_state_equals_a_fresh_start_and_nothing_is_left(seed):
    rng, pods, trackers = random.Random(seed), alive(Pod), alive(Tracker)
    random.seed(seed)
    CONFIG.write_text("specs: []")
    async with a_world(*CONTEXTS, config=str(CONFIG), forward_addresses=()) as world:
        world.stream_logs(most_pods=4)
        churns, user = [Churn(*pair, rng) for pair in world.clusters.items()], User(world, rng)
        tasks = await tasks_at_rest(world)
        for _ in range(400):
            rng.choice([*churns, user]).step()
            await world.settle(rng.choice([0, 0, 0.01, 3]))
        for cluster in world.clusters.values():
            cluster.go_online()
        CONFIG.write_text(json.dumps({"specs": [fields_of(each) for each in user.random_specs()]}))
        user.workspace.move(
            None, rng.choice([None, "*"])
        )  # No spec is out of view there, as none is for a new session.
        await world.settle(70)

        restarts = [(it.subject.context, it.subject.ref.uid, it.restart.count) for it in world.restarts()]
        assert len(restarts) == len(set(restarts))
        assert [note.message for note in world.heard(Note) if note.feature == ITSELF] == []
        assert [client for client in user.clients if not client.done()] == []
        answers = [client.result() for client in user.clients if client.result()[1]]
        assert answers
        assert [pair for pair in answers if pair[0] != pair[1]] == []
        assert not any("internal error" in event.status.error for event in world.heard(Forwarded))

        fresh = World(CONTEXTS, config=str(CONFIG), namespace=user.workspace.namespace)
        fresh.clusters = world.clusters
        await fresh.start()
        assert picture(world) == picture(fresh)
        await fresh.stop()

        del fresh
        for forward in world.forwards:
            world.engine.forwards.stop(forward)
        await world.watch()
        await world.settle(400)
        still_open = [cluster.open for cluster in world.clusters.values()]
        assert (still_open, alive(Pod) - pods, alive(Tracker) - trackers) == ([{}, {}], 0, 0)
        assert len(asyncio.all_tasks()) == tasks
