"""Forwards over real loopback sockets, to the in-memory cluster."""

import asyncio
import errno
import socket
from contextlib import nullcontext

import pytest
from msgspec.structs import replace

from kdtui.cluster import errors
from kdtui.discovery.forwards import forwarder, relay
from kdtui.discovery.forwards.relay import HALF_CLOSED_SECONDS
from kdtui.model.forward import Forward
from tests.support.waiting import eventually
from tests.support.world import a_world, spec

WEB = spec(select="app=web", forwards=(Forward(remote=80),))


@pytest.fixture
async def world():
    async with a_world(forward_addresses=()) as world:
        yield world


def web_pod(world, name, *, listening=True):
    pod = world.shop.running(name, labels={"app": "web"})
    if listening:
        world.shop.listen(pod, 80, lambda data: name.encode() + b":" + data)
    return pod


async def bound(world, index=0):
    return await eventually(lambda: world.forwards[index:] and world.forwards[index].port)


async def ask(port, host="127.0.0.1"):
    reader, writer = await asyncio.open_connection(host, port)
    writer.write(b"hi")
    try:
        return await reader.read(100)
    except ConnectionResetError:
        return b""
    finally:
        writer.transport.abort()


async def test_the_port_stays_and_a_connection_waits_for_the_next_pod(world):
    old = web_pod(world, "old")
    await world.watch(WEB)
    port = await bound(world)
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    await eventually(lambda: world.cluster.requests["get", "pods/portforward"])
    world.shop.begin_deleting(old)
    await eventually(lambda: not world.forwards[0].pod)
    waiting = asyncio.create_task(ask(port))
    await eventually(lambda: world.forwards[0].connections == 2)
    web_pod(world, "new")
    writer.write(b"still")
    assert (await waiting, await reader.read(100), await bound(world)) == (b"new:hi", b"old:still", port)
    writer.close()


async def test_it_listens_on_loopback_only_over_both_families(world):
    web_pod(world, "a")
    await world.watch(WEB)
    port = await bound(world)
    addresses = world.forwards[0].addresses
    assert addresses in (("127.0.0.1", "::1"), ("127.0.0.1",))
    assert {await ask(port, host) for host in addresses} == {b"a:hi"}


async def test_a_tunnel_that_cannot_open_is_retried_unseen(world):
    web_pod(world, "a")
    await world.watch(WEB)
    world.cluster.go_offline()
    answer = asyncio.create_task(ask(await bound(world)))
    await eventually(lambda: world.cluster.requests["get", "pods/portforward"] > 1)
    world.cluster.go_online()
    assert (await answer, world.forwards[0].error) == (b"a:hi", "")


async def test_a_refused_connection_fails_alone_with_its_reason(world):
    pod = web_pod(world, "a", listening=False)
    await world.watch(WEB)
    assert await ask(await bound(world)) == b""
    assert "Nothing listens" in world.forwards[0].error
    world.shop.listen(pod, 80, bytes.upper)
    assert await ask(await bound(world)) == b"HI"


async def test_a_pod_that_refuses_because_it_is_leaving_hands_the_connection_on(world):
    leaving = web_pod(world, "leaving", listening=False)
    await world.watch(WEB)
    answer = asyncio.create_task(ask(await bound(world)))
    await eventually(lambda: world.cluster.requests["get", "pods/portforward"])
    world.shop.begin_deleting(leaving)
    web_pod(world, "next")
    assert await answer == b"next:hi"


async def test_with_no_pod_a_connection_is_closed_after_the_stated_time(world, monkeypatch):
    monkeypatch.setattr(forwarder, "POD_WAIT_SECONDS", 0.1)
    await world.watch(WEB)
    assert (await ask(await bound(world)), world.forwards[0].error) == (b"", "No pod was ready within 0.1 s.")


async def test_a_busy_port_is_taken_once_it_is_free_and_the_others_go_on(world):
    web_pod(world, "a")
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        await world.watch(replace(WEB, forwards=(Forward(local=port, remote=80), *WEB.forwards)))
        assert await ask(await bound(world, 1)) == b"a:hi"
        assert "in use" in world.forwards[0].error
    assert await ask(await bound(world)) == b"a:hi"


async def test_a_privileged_port_and_a_missing_permission_are_explained(world, monkeypatch):
    def unprivileged(where, **options):
        if where[1] == 80:
            raise PermissionError(errno.EACCES, "denied")
        return create_server(where, **options)

    create_server = socket.create_server
    monkeypatch.setattr(socket, "create_server", unprivileged)
    web_pod(world, "a")
    world.cluster.forbid("pods/portforward")
    await world.watch(replace(WEB, forwards=(Forward(local=80, remote=80), *WEB.forwards)))
    assert await ask(await bound(world, 1)) == b""
    privileged, forbidden = (status.error for status in world.forwards)
    assert ("privileged" in privileged, "get pods/portforward" in forbidden) == (True, True)


async def test_an_edit_leaves_other_forwards_alone_and_disabling_frees_everything(world):
    web_pod(world, "a")
    await world.watch(WEB)
    port, tasks = await bound(world), asyncio.all_tasks()
    await world.watch(replace(WEB, forwards=(*WEB.forwards, Forward(remote=81))))
    world.engine.forwards.start(WEB, world.session.place(), Forward(remote=82))
    await bound(world, 2)
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    await eventually(lambda: world.forwards[0].connections)
    await world.watch(replace(WEB, disabled=True))
    assert (await reader.read(), world.forwards) == (b"", [])
    await eventually(lambda: asyncio.all_tasks() < tasks)
    with pytest.raises(ConnectionRefusedError):
        await ask(port)
    writer.close()


async def test_bytes_that_may_have_arrived_are_never_sent_again(world, monkeypatch):
    received = []

    class Dying:
        def __init__(self):
            self.arrived = asyncio.Event()

        async def send(self, data):
            received.append(data)
            self.arrived.set()

        def done_sending(self):
            pass

        async def receive(self):
            await self.arrived.wait()
            raise errors.Rejected("The connection was reset in the pod.")

    monkeypatch.setattr(world.cluster, "tunnel", lambda *where: nullcontext(Dying()))
    monkeypatch.setattr(forwarder, "POD_WAIT_SECONDS", 1)
    web_pod(world, "a")
    await world.watch(WEB)
    assert (await ask(await bound(world)), received) == (b"", [b"hi"])


@pytest.mark.parametrize(
    ("where", "error", "words"),
    [
        ("asyncio.StreamWriter.drain", OSError(errno.EHOSTUNREACH, "No route to host"), "failed: No route to host."),
        ("socket.socket.accept", OSError(errno.EMFILE, "Too many open files"), "Too many open files."),
        ("asyncio.StreamWriter.drain", RuntimeError(), "internal error while forwarding a connection"),
    ],
)
async def test_a_local_failure_is_a_sentence_and_the_next_client_is_served(world, monkeypatch, where, error, words):
    def fail(*_):
        raise error

    web_pod(world, "a")
    await world.watch(WEB)
    with monkeypatch.context() as patch:
        patch.setattr(where, fail)
        first = asyncio.create_task(ask(await bound(world)))
        await eventually(lambda: words in world.forwards[0].error)
    await first
    assert (await ask(await bound(world)), world.forwards[0].error) == (b"a:hi", "")


async def test_a_client_that_has_hung_up_is_not_counted_while_its_tunnel_lingers(world):
    web_pod(world, "pod")
    await world.watch(WEB)
    _, writer = await asyncio.open_connection("127.0.0.1", await bound(world))
    await eventually(lambda: world.forwards[0].connections == 1)
    writer.close()
    await eventually(lambda: world.forwards[0].connections == 0, seconds=HALF_CLOSED_SECONDS / 2)


@pytest.mark.parametrize("has_a_pod", [True, False])
async def test_a_missing_right_is_said_before_any_client_comes_and_no_longer_once_it_is_granted(world, has_a_pod):
    if has_a_pod:
        web_pod(world, "a")
    world.cluster.forbid("pods/portforward", verbs=("get", "create"))
    await world.watch(WEB)
    await eventually(lambda: "forbidden to create pods/portforward" in world.forwards[0].error)
    world.cluster.failures.clear()
    await eventually(lambda: not world.forwards[0].error)


async def test_a_node_out_of_reach_is_said_before_any_client_comes(world):
    web_pod(world, "a")
    world.cluster.failures["create", "pods/portforward"] = errors.ServerFailure("error dialing backend")
    await world.watch(WEB)
    await eventually(lambda: world.forwards[0].error == "error dialing backend")


@pytest.mark.parametrize("fate", ["deleted", "finished", "relabelled, then deleted"])
async def test_a_download_whose_pod_ends_gets_what_was_sent_and_is_then_closed(world, monkeypatch, fate):
    monkeypatch.setattr(relay, "_ORPHANED_SECONDS", 0.05)
    size = 2**24  # More than the buffers on the way hold.
    pod = web_pod(world, "a")
    world.shop.listen(pod, 80, lambda data: bytes(size) if data == b"download" else data)
    await world.watch(WEB)
    reader, writer = await asyncio.open_connection("127.0.0.1", await bound(world))
    if fate.startswith("relabelled"):
        await eventually(lambda: world.cluster.requests["get", "pods/portforward"])
        world.shop.update(pod, metadata={"labels": {"app": "other"}})
        await eventually(lambda: not world.forwards[0].pod)
    writer.write(b"download")
    await reader.readexactly(1)
    world.shop.exit(pod, 0, final=True) if fate == "finished" else world.shop.delete(pod)
    await eventually(lambda: not world.forwards[0].pod)
    assert len(await reader.read()) == size - 1
    await eventually(lambda: "its pod has ended" in world.forwards[0].error)
    writer.close()
