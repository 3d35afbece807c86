"""Connections that are opened ahead, shared, kept alive and found dead."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager

import pytest
from aiohttp import WSMsgType, web

from kdtui.cluster import errors
from kdtui.cluster.kube import upgrade
from kdtui.cluster.kube.tunnels import connection, pool
from kdtui.cluster.protocol import ShellRequest
from tests.cluster.kube.conftest import PODS_PATH
from tests.cluster.kube.echo_node import EchoNode
from tests.cluster.kube.fake_api import refusal, serving
from tests.cluster.kube.test_tunnel import FORWARD_PATH, open_only, receive_all
from tests.support.waiting import eventually

FLOOD = bytes(2**25)  # More than all the buffers on the way hold.


def forbidden(verb):
    return lambda: refusal(403, f'User "u" cannot {verb} resource "pods/portforward"')


def proxys_page():
    return web.Response(status=400, text="<h1>Bad Request</h1>", content_type="text/html")


@pytest.fixture
def node(api):
    node = EchoNode()
    api.routes[FORWARD_PATH] = node.serve
    return node


@pytest.fixture(params=["in a WebSocket", "by itself"])
def either_way(request, node):
    if request.param == "by itself":
        node.refusals["websocket"] = forbidden("get")


@pytest.fixture
async def cluster(setup, monkeypatch):
    monkeypatch.setattr(pool, "_LEAST_ACCEPT_SECONDS", 10)  # A busy machine must not pass for a dead connection.
    monkeypatch.setattr(connection, "_SPENT_SECONDS", 60)
    setup.write()
    async with setup.connect() as cluster:
        yield cluster


@pytest.fixture
def a_rush(monkeypatch):
    """Clients come before the spare has been replaced."""
    monkeypatch.setattr(pool, "_SPARE_PAUSE_SECONDS", 60)


@pytest.fixture
def quick_pings(monkeypatch):
    monkeypatch.setattr(upgrade, "PING_SECONDS", 0.005)


@asynccontextmanager
async def standing_by(cluster):
    is_ready = asyncio.Event()
    async with asyncio.TaskGroup() as tasks:
        standby = tasks.create_task(cluster.stand_by("default", "p", 8080, is_ready.set))
        await is_ready.wait()
        yield
        standby.cancel()


async def ask(held, cluster, data=b"hi"):
    tunnel = await held.enter_async_context(cluster.tunnel("default", "p", 8080))
    await tunnel.send(data)
    assert await tunnel.receive() == data
    return tunnel


async def receive(tunnel, size):
    while size:
        data = await tunnel.receive()
        assert data
        size -= len(data)


@pytest.mark.usefixtures("either_way")
async def test_a_spare_connects_to_no_port_until_a_client_takes_it_and_is_then_replaced(api, node, cluster):
    async with standing_by(cluster), AsyncExitStack() as held:
        [spare] = await eventually(lambda: node.connections)
        assert (spare.tunnels, api.last["url"].query_string) == ([], "")
        await ask(held, cluster)
        await eventually(lambda: len(node.open) == 2)
        assert [len(connection.tunnels) for connection in node.connections] == [1, 0]
    await eventually(lambda: not node.open)


@pytest.mark.usefixtures("either_way", "a_rush")
@pytest.mark.parametrize("who_ends", ["client", "pod"])
async def test_one_client_after_another_use_one_connection(node, cluster, who_ends):
    async with standing_by(cluster), AsyncExitStack() as lingering:
        for number in range(10):
            async with AsyncExitStack() as held:
                tunnel = await ask(held, cluster, b"%d" % number)
                if who_ends == "client":
                    tunnel.done_sending()
                    lingering.push_async_exit(held.pop_all())
                else:
                    await node.connections[0].end(-1)
                    assert await tunnel.receive() == b""
        assert node.connections[0].received == [b"%d" % number for number in range(10)]


async def test_the_node_is_told_when_a_lingering_tunnel_is_left(node, cluster):
    async with standing_by(cluster):
        async with AsyncExitStack() as held:
            (await ask(held, cluster)).done_sending()
        first = node.connections[0]
        await eventually(lambda: first.tunnels[0] in first.resets)
        assert first.is_open


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("has_finished_sending", [False, True])
async def test_a_client_that_does_not_read_stalls_no_other_and_loses_nothing(node, cluster, has_finished_sending):
    async with standing_by(cluster), AsyncExitStack() as held:
        slow = await ask(held, cluster)
        node.connections[0].echoes = False
        await slow.send(b"download")
        if has_finished_sending:
            slow.done_sending()
        flooding = asyncio.create_task(node.connections[0].say(0, FLOOD))
        await ask(held, cluster)
        assert (flooding.done(), len(node.connections[0].tunnels)) == (False, 1)
        await asyncio.gather(receive(slow, len(FLOOD)), flooding)


async def test_a_large_upload_keeps_its_connection_even_after_an_answer(node, cluster):
    async with standing_by(cluster), AsyncExitStack() as held:
        uploader = await ask(held, cluster)
        await uploader.send(bytes(2**17))
        await receive(uploader, 2**17)
        uploader.done_sending()
        await ask(held, cluster)
        assert len(node.connections[0].tunnels) == 1


async def test_a_client_takes_a_spare_rather_than_share_with_one_that_may_yet_be_answered(node, cluster):
    spares = []
    async with AsyncExitStack() as held:
        standby = asyncio.create_task(cluster.stand_by("default", "p", 8080, lambda: spares.append(1)))
        held.callback(standby.cancel)
        for number in range(1, 4):
            await eventually(lambda number=number: len(spares) == number)
            (await ask(held, cluster)).done_sending()
        assert [len(connection.tunnels) for connection in node.connections[:3]] == [1, 1, 1]


async def test_a_client_that_hung_up_is_soon_ended_but_not_one_that_is_still_answered(node, cluster, monkeypatch):
    monkeypatch.setattr(connection, "_SPENT_SECONDS", 0)
    async with AsyncExitStack() as held:
        waiting, answered = await ask(held, cluster), await ask(held, cluster)
        node.connections[0].echoes = False
        await waiting.send(b"more")
        waiting.done_sending()
        answered.done_sending()
        assert await answered.receive() == b""
        await node.connections[0].say(0, b"late")
        assert await waiting.receive() == b"late"


@pytest.mark.usefixtures("a_rush")
async def test_a_late_flood_that_is_read_slowly_arrives_whole_beside_the_next_client(node, cluster):
    async with standing_by(cluster), AsyncExitStack() as held:
        earlier = await ask(held, cluster)
        earlier.done_sending()
        await ask(held, cluster)
        flooding = asyncio.create_task(node.connections[0].say(0, FLOOD))
        await eventually(lambda: earlier.unread > 2**22)
        await asyncio.gather(receive(earlier, len(FLOOD)), flooding)
        assert len(node.connections[0].tunnels) == 2


@pytest.mark.usefixtures("a_rush")
async def test_a_late_answer_reaches_a_half_closed_client_beside_the_next_one(node, cluster):
    async with standing_by(cluster), AsyncExitStack() as held:
        earlier = await ask(held, cluster)
        earlier.done_sending()
        await ask(held, cluster)
        await node.connections[0].say(0, b"late")
        assert (await earlier.receive(), len(node.connections[0].tunnels)) == (b"late", 2)


@pytest.mark.usefixtures("a_rush")
async def test_a_late_flood_that_is_not_read_ends_its_own_tunnel_and_not_the_next(node, cluster, monkeypatch):
    monkeypatch.setattr(connection, "_PATIENCE_BESIDE_ANOTHER", 0.01)
    async with standing_by(cluster), AsyncExitStack() as held:
        earlier = await ask(held, cluster)
        earlier.done_sending()
        later = await ask(held, cluster)
        await node.connections[0].say(0, FLOOD)
        await node.connections[0].say(1, b"yours")
        assert await later.receive() == b"yours"
        with pytest.raises(errors.Unreachable, match="too slowly"):
            await receive_all(earlier)


async def test_a_connection_is_not_used_again_after_an_abandoned_tunnel(node, cluster):
    async with standing_by(cluster):
        async with AsyncExitStack() as held:
            await ask(held, cluster)
        await eventually(lambda: not node.connections[0].is_open)


async def test_no_byte_goes_into_a_spare_that_has_died_unnoticed(node, cluster, monkeypatch):
    monkeypatch.setattr(pool, "_LEAST_ACCEPT_SECONDS", 0)
    async with standing_by(cluster), AsyncExitStack() as held:
        [dead] = await eventually(lambda: node.connections)
        dead.is_frozen = True
        await ask(held, cluster, b"once")
        await eventually(lambda: not dead.is_open)
        assert (dead.received, sum(each.received.count(b"once") for each in node.connections)) == ([], 1)


async def test_a_spare_is_not_used_once_the_context_names_another_server(setup, pki, node, cluster):
    other_node = EchoNode()
    async with serving(pki["server"]) as other, standing_by(cluster), AsyncExitStack() as held:
        other.routes[FORWARD_PATH] = other_node.serve
        setup.write(server=f"https://127.0.0.1:{other.port}/")
        await ask(held, cluster)
        assert (node.connections[0].tunnels, [b"hi"] in [each.received for each in other_node.open]) == ([], True)


async def test_a_spare_that_is_cut_is_replaced(node, cluster):
    async with standing_by(cluster):
        [first] = await eventually(lambda: node.connections)
        first.transport.abort()
        await eventually(lambda: node.open)


async def test_after_a_rush_only_one_connection_stays(node, cluster, monkeypatch):
    monkeypatch.setattr(pool, "_SURPLUS_SECONDS", 0.05)
    async with standing_by(cluster):
        async with AsyncExitStack() as held:
            for tunnel in [await ask(held, cluster) for _ in range(pool.MOST_FREE + 2)]:
                tunnel.done_sending()
        await eventually(lambda: len(node.open) == 1)


@pytest.mark.parametrize("answer", [forbidden("get"), proxys_page, lambda: refusal(400, "Upgrade request required")])
async def test_where_websockets_are_refused_spdy_is_used_and_remembered(api, node, cluster, answer):
    node.refusals["websocket"] = answer
    async with AsyncExitStack() as held:
        await ask(held, cluster)
        await ask(held, cluster)
    assert [request["method"] for request in api.requests] == ["GET", "POST", "POST"]


async def test_with_no_right_at_all_a_standby_and_a_client_both_name_it(node, cluster):
    node.refusals = {"websocket": forbidden("get"), "SPDY/3.1": forbidden("create")}
    for attempt in (cluster.stand_by("default", "p", 8080, pytest.fail), open_only(cluster)):
        with pytest.raises(errors.Forbidden, match="to create pods/portforward in namespace default"):
            await attempt


async def test_a_proxy_that_removes_every_upgrade_is_named(node, cluster):
    node.refusals = dict.fromkeys(("websocket", "SPDY/3.1"), lambda: refusal(400, "Upgrade request required"))
    with pytest.raises(errors.Rejected, match="a proxy on the way"):
        await open_only(cluster)


async def test_a_standby_misses_no_right_where_channels_may_work(api, node, cluster):
    node.refusals = {"websocket": lambda: refusal(400, "port is required"), "SPDY/3.1": forbidden("create")}
    with pytest.raises(errors.Rejected):
        await cluster.stand_by("default", "p", 8080, pytest.fail)
    assert [request["url"].query_string for request in api.requests] == ["", ""]


@pytest.mark.usefixtures("either_way", "quick_pings")
async def test_an_idle_tunnel_is_pinged_and_a_dead_one_says_so(node, cluster, monkeypatch):
    monkeypatch.setattr(upgrade, "_MOST_UNANSWERED", 100)
    async with AsyncExitStack() as held:
        tunnel = await ask(held, cluster)
        [connection] = node.connections
        await eventually(lambda: connection.pings > 110)
        await tunnel.send(b"alive")
        assert await tunnel.receive() == b"alive"
        connection.is_frozen = True
        with pytest.raises(errors.Unreachable, match="stopped answering"):
            await tunnel.receive()


@pytest.mark.usefixtures("quick_pings")
async def test_an_idle_shell_is_pinged_and_a_dead_one_says_so(api, cluster, monkeypatch):
    async def answer_for_a_while(request):
        socket = web.WebSocketResponse(protocols=["v5.channel.k8s.io"], autoping=False)
        await socket.prepare(request)
        for _ in range(110):
            assert (await socket.receive()).type is WSMsgType.PING
            await socket.pong()
        await socket.send_bytes(b"\x01alive")
        await asyncio.Event().wait()

    monkeypatch.setattr(upgrade, "_MOST_UNANSWERED", 100)
    api.routes[f"{PODS_PATH}/p/exec"] = answer_for_a_while
    async with cluster.shell(ShellRequest(namespace="default", pod="p", container="c", command=("sh",))) as shell:
        assert await shell.receive() == b"alive"
        with pytest.raises(errors.Unreachable, match="stopped answering"):
            await shell.receive()


@pytest.mark.looptime
@pytest.mark.parametrize(
    ("is_listening", "sent", "pod_spoke", "dead_after"),
    [
        pytest.param(True, 100, False, 20, id="a query"),
        pytest.param(True, 2**20, False, 605, id="an upload that the pod is slow to read"),
        pytest.param(True, 2**20, True, 20, id="an upload that was answered"),
        pytest.param(False, 0, False, None, id="a client that is slow to read"),
    ],
)
async def test_how_long_pings_may_go_unanswered(is_listening, sent, pod_spoke, dead_after):
    beat = upgrade.Heartbeat()
    beat.is_listening = is_listening
    beat.sent(sent)
    if pod_spoke:
        beat.pod_spoke()
    loop = asyncio.get_running_loop()
    start = loop.time()
    beating = asyncio.create_task(beat.until_dead(lambda: None))
    done, _ = await asyncio.wait([beating], timeout=1000)
    beating.cancel()
    assert (round(loop.time() - start) if done else None) == dead_after
