"""A replay at any moment shows what the live engine showed then."""

import asyncio
import gc
import gzip
import json
import random
from contextlib import asynccontextmanager
from pathlib import Path

import msgspec
import pytest

from kdtui.cli.output import json_shapes
from kdtui.cluster.memory.cluster import MemoryCluster
from kdtui.cluster.memory.demo import Demo
from kdtui.discovery.trees.reconciler import Reconciler
from kdtui.model.errors import KdtuiError
from kdtui.model.events import Sort
from kdtui.model.health.wording import cause_of
from kdtui.model.kubernetes import kinds
from kdtui.model.log_errors import Following
from kdtui.model.logs.lines import LogOptions
from kdtui.model.operations import steps
from kdtui.model.time import rfc3339
from kdtui.model.timeline.entries import timeline_of
from kdtui.model.timeline.wording import message_of
from kdtui.session.options import FromRecording, SessionOptions, Targets
from kdtui.session.session import Session
from tests.discovery.operations.test_way_back import mark
from tests.discovery.trees.test_releases import of_release, record
from tests.discovery.verdicts import scenes
from tests.support.seeds import SEEDS
from tests.support.served import COUPON, Served, answers, silent
from tests.support.world import Shop, a_world, spec, virtual_clock

pytestmark = pytest.mark.looptime

FILE = "deploy.jsonl.gz"
LOGS = LogOptions(tail=500)


def shown(session):
    """The trees with their verdicts, and the events pane."""
    specs = json.loads(msgspec.json.encode([json_shapes.spec(status) for status in session.engine.statuses()]))
    told = (each for each in session.event_history if each.sort in (Sort.CRASH, Sort.WARNING, Sort.ACTION))
    events = sorted((each.sort, each.has_restarted, each.subject.ref.name, each.lines) for each in told)
    stale = [connection.problem for connection in session.connections]
    return {"specs": [each | {"startedAt": None} for each in specs], "events": events, "stale": stale}


def logged(session):
    tracks = (track for track in session.log_history.buffer.tracks.values() if track.container and track.records)
    return {(each.subject.ref.uid, each.container): [record.lines for record in each.records] for each in tracks}


@asynccontextmanager
async def replay(at="", *, may_move=False, **options):
    session = Session(SessionOptions(source=FromRecording(FILE, at, may_move), logs=LOGS, **options))
    session.engine.show_neighbours()
    async with session.running():
        await session.steady()
        yield session


async def watch(world, target):
    world.options["targets"] = Targets(specs=(target,))
    await world.start()


async def meddle(world, rng):
    """One thing that a user, or bad luck, does to the demo."""
    roots = [root for status in world.engine.statuses() for root in status.roots]
    workload = rng.choice([root.ref for root in roots if root.ref.is_a(kinds.DEPLOYMENT)])
    pod = rng.choice([node.ref for root in roots for node in root.walk() if node.pod])
    choices = [
        (workload, steps.Rollback()),
        (workload, steps.Restart()),
        (workload, steps.PauseOrResume()),
        (workload, steps.Scale(rng.randrange(4))),
        (pod, steps.DeletePod()),
    ]
    operator = world.engine.operator
    try:
        await operator.perform(await operator.propose("test", *rng.choice(choices)))
    except KdtuiError:
        world.shop.create(kinds.SERVICE, f"stray-{rng.random()}", spec={"selector": {"app": "wbe"}})


@pytest.mark.parametrize("seed", SEEDS)
async def test_a_replay_at_any_moment_equals_what_the_live_engine_showed_then(seed):
    rng = random.Random(seed)
    live = {}
    async with a_world(record=FILE, logs=LOGS) as world:
        world.shop._serial = iter(range(10**6, 10**7))
        story = asyncio.create_task(Demo(virtual_clock, world.cluster).play())
        world.engine.show_neighbours()
        await world.start()
        # So that no moment is one at which the demo moves.
        await world.settle(0.91)
        for _ in range(12):
            await world.settle(rng.randrange(1, 15))
            live[round(asyncio.get_running_loop().time(), 2)] = shown(world.session), logged(world.session)
            await world.settle(0.5)
            await meddle(world, rng)
            await world.settle(0.5)
        story.cancel()

    async with replay(may_move=True) as session:
        for moment in rng.sample(list(live), len(live)):
            session.player.seek(moment)
            await asyncio.sleep(0.01)
            assert (shown(session), logged(session)) == live[moment], moment
    moment = rng.choice(list(live))
    async with replay(f"{moment}s") as session:
        assert (shown(session), logged(session)) == live[moment], moment


async def test_a_verdict_that_time_alone_changes_is_that_of_its_moment():
    async with a_world(record=FILE) as world:
        *_, pod = world.shop.deployment()
        for _ in range(3):
            world.shop.crash(pod, "boom")
            world.shop.start(pod)
        await watch(world, spec("pod/web-1-0"))
        await world.settle(120)
    for at, cause in (("5s", "boom"), ("110s", "")):
        async with replay(at) as session:
            assert cause_of(session.engine.status("spec").verdict).rpartition(": ")[2] == cause


async def test_it_is_stale_when_it_was():
    async with a_world(record=FILE) as world:
        world.shop.deployment()
        await watch(world, spec("deploy/web"))
        await world.settle(10)
        world.cluster.go_offline()
        await world.settle(20)
        world.cluster.go_online()
        await world.settle(20)
    for at, problem in (("5s", None), ("25s", "The cluster is unreachable."), ("45s", None)):
        async with replay(at) as session:
            assert [each.problem for each in session.connections] == [problem]


async def test_what_was_never_looked_at_is_unknown_and_not_missing():
    async with a_world(record=FILE) as world:
        world.shop.deployment()
        await watch(world, spec("deploy/web"))
    async with replay(targets=Targets(words=("secret/token",))) as session:
        [root] = session.engine.statuses()[0].roots
        assert (root.entry.presence.name, root.entry.note) == ("UNREADABLE", "The recording has no secrets in shop.")


async def test_a_recording_that_begins_late_has_what_the_session_already_held():
    async with a_world(logs=LOGS) as world:
        _, replica_set, stays, goes = world.shop.deployment(pods=2)
        world.engine.show_neighbours()
        await world.start()
        world.shop.log(stays, "serving")
        world.shop.crash(goes, "panic: gone for good")
        await world.settle(5)
        world.shop.delete(goes)
        world.shop.crash(world.shop.running("web-1-2", replica_set), "panic: still here")
        await world.settle(5)
        world.session.recorder.start(Path(FILE))
        await world.settle(2)
        live = shown(world.session), logged(world.session)
    async with replay() as session:
        assert (shown(session), logged(session)) == live
        assert "panic: gone for good" in repr(live[0]["events"])


async def test_it_follows_a_switch_of_namespace_there_and_back():
    async with a_world(record=FILE) as world:
        world.shop.deployment("first")
        Shop(world.cluster, namespace="other").deployment("second")
        await world.start()
        await world.settle(5)
        world.session.workspace.move(None, "other")
        await world.settle(5)
    async with replay(may_move=True) as session:
        for moment, names in ((10, ["second"]), (3, ["first"]), (8, ["second"])):
            session.player.seek(moment)
            await asyncio.sleep(0.01)
            assert session.engine.names() == names


async def test_what_changed_in_a_stateful_set_is_told_though_its_revisions_came_slowly():
    def release(number):
        template = {"metadata": {}, "spec": {"containers": [{"name": "db", "image": f"db:{number}"}]}}
        labelled = {"labels": {"app": "db"}}
        revision = {"revision": number, "data": {"spec": {"template": template}}, "metadata": labelled}
        world.shop.create(kinds.CONTROLLER_REVISION, f"db-{number}", db, **revision)
        status = {"observedGeneration": number, "currentRevision": "db-1", "updateRevision": f"db-{number}"}
        world.shop.update(db, metadata={"generation": number}, spec={"template": template}, status=status)

    async def slowly(query):
        await asyncio.sleep(0.3)
        return await MemoryCluster.documents(world.cluster, query)

    async with a_world(record=FILE) as world:
        db = world.shop.create(kinds.STATEFUL_SET, "db", spec={"selector": {"matchLabels": {"app": "db"}}})
        release(1)
        world.cluster.documents = slowly
        world.engine.show_neighbours()
        await world.start()
        await world.settle(5)
        release(2)
        await world.settle(5)
        live = world.status().verdict.diagnosis.change
    async with replay() as session:
        assert (session.engine.status("db").verdict.diagnosis.change, live.words) == (live, "image db:1 → 2")


async def test_a_pattern_is_recorded_as_the_pods_that_it_matched():
    async with a_world(record=FILE, targets=Targets(patterns=("^w.b",), words=("cart",))) as world:
        for name in ("cart", "other"):
            world.shop.deployment(name)
        early = world.shop.running("web-early")
        await world.start()
        await world.settle(2)
        world.shop.delete(early)
        world.shop.running("web-late")
        await world.settle(2)
    for at, pod in (("1s", "web-early"), ("", "web-late")):
        async with replay(at) as session:
            listed = {status.name: [each.node.ref.name for each in status.pods] for status in session.engine.statuses()}
            assert listed == {"cart": ["cart-1-0"], "/^w.b/": [pod]}


@pytest.mark.parametrize("begins_late", [False, True])
async def test_a_replay_has_the_errors_and_the_worse_revision_of_each_moment(begins_late):
    live = {}
    async with (
        a_world(logs=LOGS, record=None if begins_late else FILE) as world,
        Served(world.shop).running() as served,
    ):
        served.create("api", silent)
        served.create("gateway", answers(), API="http://api")
        await world.settle(200)
        world.session.engine.follow_errors(Following())
        world.session.engine.show_neighbours()
        await world.start()
        served.ship("api", answers(COUPON))
        served.programs["gateway:1"] = answers(status=502)
        await world.settle(40)
        if begins_late:
            world.session.recorder.start(Path(FILE))
        for _ in range(3):
            await world.settle(7.3)
            live[rfc3339(virtual_clock())] = shown(world.session)["specs"]
        await world.settle(1)
    for moment, specs in live.items():
        assert [bool(each["worse"]) for each in specs] == [True, True]
        async with replay(moment) as session:
            assert shown(session)["specs"] == specs


async def test_a_recording_that_begins_late_has_each_row_of_the_events_pane_with_its_time():
    def rows(session):
        entries = timeline_of([each for each in session.event_history if not each.is_of_the_install])
        return [(entry.time, entry.count, entry.told.subject.ref.name, message_of(entry)) for entry in entries]

    async with a_world(logs=LOGS) as world, Served(world.shop).running() as served:
        served.create("cache", silent)
        *_, victim = world.shop.deployment("victim")
        await world.start()
        await world.settle(100)
        served.ship("cache", silent)
        for _ in range(7):
            await world.settle(10)
            world.shop.crash(victim, "FATAL no cache")
            await world.settle(1)
            world.shop.start(victim)
        await world.settle(600)
        on_screen = rows(world.session)
        world.session.recorder.start(Path(FILE))
        await world.settle(2)
    assert [(count, name) for _, count, name, _ in on_screen] == [(1, "cache"), (1, "cache"), (7, "victim-1-0")]
    async with replay() as session:
        assert [row[:3] for row in rows(session)] == [row[:3] for row in on_screen]
        assert rows(session)[:2] == on_screen[:2]


@pytest.mark.parametrize("begins_late", [False, True])
async def test_it_names_the_key_of_a_config_map_that_changed_and_has_neither_value(begins_late):
    async with a_world(record=None if begins_late else FILE) as world:
        settings = world.shop.create(kinds.CONFIG_MAP, "settings", data={"CUSTOMER": "acme", "hosts": "a\nb"})
        world.options["targets"] = Targets(specs=(spec("configmap/settings"),))
        world.engine.follow_configuration()
        await world.start()
        await world.settle(10)
        written = {"managedFields": [{"manager": "helm", "time": rfc3339(virtual_clock().replace(microsecond=0))}]}
        world.shop.update(settings, metadata=written, data={"CUSTOMER": "globex", "hosts": "a\nb\ninitech"})
        await world.settle(10)
        assert "CUSTOMER acme → globex, hosts: initech added" in [each.detail for each in world.session.event_history]
        if begins_late:
            world.session.recorder.start(Path(FILE))
            await world.settle(2)
    recorded = gzip.decompress(Path(FILE).read_bytes()).decode()
    assert "CUSTOMER changed, hosts changed" in recorded
    assert [value for value in ("acme", "globex", "initech") if value in recorded] == []


async def test_a_seek_back_keeps_nothing_of_the_engine_before():
    async with a_world(record=FILE) as world:
        _, replica_set, _ = world.shop.deployment()
        pending = world.shop.pod("web-1-1", replica_set)
        await world.start()
        await world.settle(3)
        world.shop.start(pending)
        await world.settle(10)
    async with replay(may_move=True) as session:

        async def engines_after_a_seek(moment):
            session.player.seek(moment)
            await session.steady()
            gc.collect()
            return sum(isinstance(each, Reconciler) for each in gc.get_objects())

        counts = [await engines_after_a_seek(moment) for moment in (12, 11, 10, 9, 8)]
        assert max(counts) == counts[0]


async def test_helms_way_back_is_that_of_the_moment():
    async with a_world(record=FILE) as world:
        shop = world.shop
        deployment = shop.create(kinds.DEPLOYMENT, "web")
        scenes.roll_out(shop, deployment, 1)
        record(shop, 1, "superseded")
        await watch(world, spec("deploy/web"))
        for number in (2, 3):
            await world.settle(60)
            record(shop, number, "superseded")
            scenes.roll_out(shop, deployment, number, is_working=False)
            mark(shop, deployment, **of_release("shop"))
        await world.settle(60)
        live = world.status().roots[0].change.deployer
    assert (live.version, live.way_back.command[:4]) == ("revision 3", ("helm", "rollback", "shop", "1"))
    async with replay() as session:
        assert session.engine.statuses()[0].roots[0].change.deployer == live
