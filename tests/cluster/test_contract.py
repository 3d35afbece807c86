"""One suite for both implementations of the Cluster protocol, so that the in-memory one cannot drift."""

import asyncio
from contextlib import aclosing
from datetime import timedelta
from typing import Literal

import pytest
from msgspec.structs import replace

from kdtui.cluster import errors
from kdtui.cluster.kube import upgrade
from kdtui.cluster.kube.contexts import KubeContexts
from kdtui.cluster.memory.cluster import MemoryCluster
from kdtui.cluster.memory.simulator import Simulator
from kdtui.cluster.protocol import PAGE_SIZE, Console, LogRequest, Query
from kdtui.discovery.logs.whole_log import read_log
from kdtui.discovery.watches.list_and_watch import Listed, list_and_watch
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import ClusterEvent, Object, Resource, Undecodable
from kdtui.model.logs.lines import Splitter, message_of, time_of
from kdtui.model.time import system_clock
from tests.support.waiting import until

SERVICE_SPEC = {"clusterIP": "None"}


class InMemory:
    def __init__(self):
        self.cluster = MemoryCluster()
        self.namespace = "contract"
        self._simulator = Simulator(self.cluster, system_clock, self.namespace)
        self._made = {}

    def create(self, *names):
        self._made |= {name: self._simulator.create(kinds.SERVICE, name, spec=SERVICE_SPEC) for name in names}

    def label(self, name):
        self._simulator.update(self._made[name], metadata={"labels": {"seen": "yes"}})

    def delete(self, name):
        self._simulator.delete(self._made[name])

    def record(self, kind, reason):
        self._simulator.create(kinds.EVENT, reason.lower(), type=kind, reason=reason)

    def forget_history(self):
        self.cluster.forget_history()

    def pod(self, lines, *, then):
        self._pod = self._simulator.pod("pod")
        if then == "never start":
            return
        self._simulator.start(self._pod)
        self._simulator.log(self._pod, *lines)
        if then == "restart":
            self._simulator.exit(self._pod, 1)
            self._simulator.start(self._pod)
            self._simulator.log(self._pod, "again")

    def echo_server(self):
        self._simulator.listen(self._simulator.pod("pod"), 7, lambda data: data)

    def finish(self):
        self._simulator.log(self._pod, "bye")
        self._simulator.exit(self._pod, 0, final=True)


class Real:
    def __init__(self, kube, cluster):
        self._kube = kube
        self.cluster = cluster
        self.namespace = kube.namespace

    def create(self, *names):
        self._kube.create(
            *(
                {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": SERVICE_SPEC}
                for name in names
            )
        )

    def label(self, name):
        self._kube.kubectl("label", "service", name, "seen=yes")

    def delete(self, name):
        self._kube.kubectl("delete", "service", name)

    def record(self, kind, reason):
        event = {"type": kind, "reason": reason, "involvedObject": {"namespace": self.namespace}}
        self._kube.create({"apiVersion": "v1", "kind": "Event", "metadata": {"name": reason.lower()}, **event})

    def forget_history(self):
        self._kube.cluster.fault("restart-apiserver")
        until(lambda: self._kube.kubectl("get", "--raw", "/readyz", check=False) == "ok")

    def pod(self, lines, *, then):
        talk = "; ".join(f"echo {line}" for line in lines)
        script = {
            "run": f"{talk}; until [ -e /state/stop ]; do sleep 0.1; done; echo bye",
            "restart": f"if [ -e /state/ran ]; then echo again; sleep 999; fi; touch /state/ran; {talk}; exit 1",
        }.get(then, "")
        container = self._kube.container(script, volumeMounts=[{"name": "state", "mountPath": "/state"}])
        gate = {"schedulingGates": [{"name": "never"}]} if then == "never start" else {}
        self._kube.apply(
            self._kube.pod("pod", [container], volumes=[{"name": "state"}], restartPolicy="OnFailure", **gate)
        )
        if script:
            last = "again" if then == "restart" else lines[-1]
            until(lambda: last in self._kube.kubectl("logs", "pod", check=False).split())

    def echo_server(self):
        self._kube.apply(self._kube.pod("pod", "nc -ll -p 7 -e cat"))
        until(lambda: ":7 " in self._kube.kubectl("exec", "pod", "--", "netstat", "-ltn", check=False))

    def finish(self):
        self._kube.kubectl("exec", "pod", "--", "touch", "/state/stop", check=False)


@pytest.fixture(params=["memory", pytest.param("real", marks=pytest.mark.cluster)])
def kube_if_real(request):
    return request.getfixturevalue("kube") if request.param == "real" else None


@pytest.fixture
async def side(kube_if_real, monkeypatch):
    if not (kube := kube_if_real):
        yield InMemory()
        return
    monkeypatch.setenv("KUBECONFIG", kube.cluster.kubeconfig)
    contexts = KubeContexts(None, Console(), system_clock)
    cluster = await contexts.open(contexts.find(kube.cluster.context))
    yield Real(kube, cluster)
    await cluster.close()


def services(side, shape=Resource):
    return Query(kinds.SERVICE, side.namespace, shape)


def log_request(side, **fields):
    return LogRequest(namespace=side.namespace, pod="pod", container="app", **fields)


async def messages(side, **fields):
    return [message_of(line) for line in await read_log(side.cluster, log_request(side, **fields))]


async def test_it_serves_the_built_in_kinds_as_they_are_known(side):
    served = await side.cluster.kinds()
    for known in kinds.BUILT_IN:
        found = kinds.find_kind(known.plural, served)
        assert (found, found.aliases, found.namespaced) == (known, known.aliases, known.namespaced)


async def test_a_list_comes_in_pages(side):
    assert (await side.cluster.page(services(side))).items in ((), [])
    names = [f"s{index:03}" for index in range(PAGE_SIZE + 1)]
    side.create(*names)
    assert len((await side.cluster.page(services(side))).items) == PAGE_SIZE
    async with aclosing(list_and_watch(side.cluster, services(side))) as events:
        listed = await anext(event async for event in events if isinstance(event, Listed))
    assert [found.metadata.name for found in listed.objects] == names


@pytest.mark.parametrize("shape", [Object, Resource])
async def test_a_watch_opens_with_a_bookmark_then_gives_each_change_and_resumes(side, shape):
    query = services(side, shape)
    version = (await side.cluster.page(query)).version
    side.create("a")
    async with aclosing(side.cluster.watch(query, version)) as changes:
        assert (await anext(changes)).object is None
        side.label("a")
        side.delete("a")
        real = (change async for change in changes if change.object)
        seen = [await anext(real) for _ in range(3)]
    assert [(type(change.object), "seen" in change.object.metadata.labels, change.deleted) for change in seen] == [
        (shape, False, False),
        (shape, True, False),
        (shape, True, True),
    ]
    async with aclosing(side.cluster.watch(query, seen[1].version)) as changes:
        assert await anext(change async for change in changes if change.object) == seen[2]


async def test_a_version_that_is_too_old_expires(side):
    version = (await side.cluster.page(services(side))).version
    side.create("later", "still-later")
    await asyncio.to_thread(side.forget_history)
    with pytest.raises(errors.Expired):
        await anext(change async for change in side.cluster.watch(services(side), version) if change.deleted)


async def test_reading_gives_the_whole_object_or_only_metadata(side):
    side.create("a")
    assert (await side.cluster.read(services(side), "a"))["spec"]["clusterIP"] == "None"
    assert "spec" not in await side.cluster.read(services(side, Object), "a")


@pytest.mark.parametrize("name", ["absent", "a?x=1", "a#b"])
async def test_an_absent_name_is_not_found_whatever_it_would_mean_in_a_url(side, name):
    side.create("a")
    with pytest.raises(errors.NotFound):
        await side.cluster.read(services(side), name)


async def test_an_unknown_kind_is_not_found(side):
    with pytest.raises(errors.NotFound):
        await side.cluster.page(Query(kinds.Kind("example.com", "Nothing", "v1", "nothings"), side.namespace, Object))


async def test_events_can_be_narrowed_to_warnings(side):
    side.record("Normal", "Fine")
    side.record("Warning", "Broken")
    page = await side.cluster.page(
        Query(kinds.EVENT, side.namespace, ClusterEvent, fields="type=Warning,reason!=Other")
    )
    assert [event.reason for event in page.items] == ["Broken"]


class FineEvent(Object, frozen=True):
    """A real server stores only valid objects, so it takes a narrower shape to make one undecodable."""

    reason: Literal["Fine"] = "Fine"


async def test_an_object_that_lacks_the_shape_is_listed_and_watched_as_undecodable(side):
    query = Query(kinds.EVENT, side.namespace, FineEvent)
    version = (await side.cluster.page(query)).version
    side.record("Warning", "Broken")
    side.record("Normal", "Fine")
    broken, fine = (await side.cluster.page(query)).items
    assert (type(broken), type(fine)) == (Undecodable, FineEvent)
    assert (broken.metadata.name, broken.metadata.namespace) == ("broken", side.namespace)
    assert broken.metadata.uid
    assert "$.reason" in broken.problem
    assert "Broken" not in broken.problem
    async with aclosing(side.cluster.watch(query, version)) as changes:
        objects = (change.object async for change in changes if change.object)
        assert [await anext(objects), await anext(objects)] == [broken, fine]


async def test_an_undecodable_pod_in_memory_still_has_its_log_and_ports():
    side = InMemory()
    side.pod(["one"], then="run")
    side._simulator.listen(side._pod, 7, lambda data: data)
    side._simulator.update(side._pod, metadata={"generation": "first"})
    assert await messages(side) == ["one"]
    async with side.cluster.tunnel(side.namespace, "pod", 7) as tunnel:
        await tunnel.send(b"ping")
        assert await tunnel.receive() == b"ping"


async def test_logs_have_a_tail_whole_seconds_and_an_end(side):
    side.pod(["one", "two", "three"], then="run")
    first = time_of((await read_log(side.cluster, log_request(side)))[0])
    assert await messages(side, tail=2) == ["two", "three"]
    assert await messages(side, since=first.replace(microsecond=999_999)) == ["one", "two", "three"]
    assert await messages(side, since=first + timedelta(minutes=1)) == []
    with pytest.raises(errors.Rejected):
        await messages(side, previous=True)
    async with aclosing(side.cluster.logs(replace(log_request(side), follow=True, tail=0))) as chunks:
        assert await anext(chunks) == b""
        side.finish()
        assert list(map(message_of, Splitter().feed(b"".join([chunk async for chunk in chunks])))) == ["bye"]


async def test_previous_is_the_run_before(side):
    side.pod(["dying"], then="restart")
    assert (await messages(side), await messages(side, previous=True)) == (["again"], ["dying"])


async def test_there_is_no_log_without_a_pod_or_before_it_starts(side):
    with pytest.raises(errors.NotFound):
        await messages(side)
    side.pod([], then="never start")
    with pytest.raises(errors.Rejected):
        await messages(side)


def allow_only(monkeypatch, protocol):
    """As if the server refused every other way."""
    websocket, spdy = upgrade.websocket, upgrade.spdy

    def choosy_websocket(transport, call, protocols, *ping):
        if protocols != [protocol]:
            raise errors.Rejected("Not that way.")
        return websocket(transport, call, protocols, *ping)

    def choosy_spdy(*arguments):
        if protocol != "portforward.k8s.io":
            raise errors.Rejected("Not that way.")
        return spdy(*arguments)

    monkeypatch.setattr(upgrade, "websocket", choosy_websocket)
    monkeypatch.setattr(upgrade, "spdy", choosy_spdy)


@pytest.mark.parametrize("protocol", ["SPDY/3.1+portforward.k8s.io", "portforward.k8s.io", "v4.channel.k8s.io"])
async def test_a_tunnel_carries_bytes_or_says_that_nothing_arrived(side, protocol, monkeypatch):
    allow_only(monkeypatch, protocol)
    side.echo_server()
    sent, received = bytes(range(256)) * 400, b""
    async with side.cluster.tunnel(side.namespace, "pod", 7) as tunnel:
        await tunnel.send(sent)
        while len(received) < len(sent) and (data := await tunnel.receive()):
            received += data
    assert received == sent
    async with side.cluster.tunnel(side.namespace, "pod", 8) as tunnel:
        with pytest.raises(errors.Refused):
            await tunnel.receive()
    with pytest.raises(errors.NotFound):
        async with side.cluster.tunnel(side.namespace, "absent", 7):
            pass
