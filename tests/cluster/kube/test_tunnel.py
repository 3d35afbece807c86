"""Both port-forward protocols, against a scripted node."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from aiohttp import web

from kdtui.cluster import errors
from tests.cluster.kube.conftest import PODS, PODS_PATH, plugin
from tests.cluster.kube.fake_api import refusal
from tests.cluster.kube.fake_node import GO_AWAY, PING, RESET, ChannelNode, SpdyNode, control_frame, data_frame
from tests.support.waiting import eventually

FORWARD_PATH = f"{PODS_PATH}/p/portforward"
EVERY_BYTE = bytes(range(256))


@pytest.fixture(params=[SpdyNode, ChannelNode])
def node(request, api):
    node = request.param()
    api.routes[FORWARD_PATH] = node.serve
    return node


only_spdy = pytest.mark.parametrize("node", [SpdyNode], indirect=True)


@pytest.fixture
async def cluster(setup):
    setup.write()
    async with setup.connect() as cluster:
        yield cluster


@asynccontextmanager
async def tunnel_to(node, cluster):
    async with asyncio.timeout(30), asyncio.TaskGroup() as tasks:
        greeting = tasks.create_task(node.greet())
        async with cluster.tunnel("default", "p", 8080) as tunnel:
            assert await greeting == 8080
            yield tunnel
            closing = tasks.create_task(node.socket.receive())  # This answers the client's close.
        await closing


async def open_only(cluster):
    async with cluster.tunnel("default", "p", 8080):
        pass


async def receive_all(tunnel):
    received = b""
    while data := await tunnel.receive():
        received += data
    return received


async def assert_is_cut(node, tunnel):
    """Only SPDY can tell a cut from the end."""
    if isinstance(node, ChannelNode):
        assert await tunnel.receive() == b""
    else:
        with pytest.raises(errors.Unreachable, match="was cut"):
            await tunnel.receive()


async def test_bytes_go_both_ways_until_the_pod_ends_the_connection(api, node, cluster):
    large = EVERY_BYTE * 20_000  # More than a WebSocket message may have by default.
    async with tunnel_to(node, cluster) as tunnel:
        await tunnel.send(EVERY_BYTE)
        assert await node.read() == EVERY_BYTE

        async def answer():
            for data in (b"\x01first", b"", large):
                await node.write(data)
            await node.end()

        received, _ = await asyncio.gather(receive_all(tunnel), answer())
    assert received == b"\x01first" + large
    assert (api.last["method"], api.last["headers"]["Authorization"]) == ("GET", "Bearer t")


async def test_leaving_a_tunnel_closes_its_socket(node, cluster):
    async def listen():
        await node.greet()
        return await node.hears_a_close()

    async with asyncio.timeout(30):
        _, was_closed = await asyncio.gather(open_only(cluster), listen())
    assert was_closed


@only_spdy
@pytest.mark.parametrize("size", [1, 7, 9, 100, 10_000])
async def test_spdy_frames_may_be_split_and_joined_anywhere(node, cluster, size):
    async with tunnel_to(node, cluster) as tunnel:
        frames = [
            data_frame(node.streams["data"], EVERY_BYTE),
            control_frame(PING, bytes(4)),
            data_frame(node.streams["error"], b"", last=True),
            data_frame(node.streams["data"], b"more"),
            data_frame(node.streams["data"], b"last", last=True),
        ]
        wire = b"".join(frames)
        for start in range(0, len(wire), size):
            await node.socket.send_bytes(wire[start : start + size])
        assert await receive_all(tunnel) == EVERY_BYTE + b"morelast"


@pytest.mark.parametrize(
    ("report", "error", "words"),
    [
        pytest.param("dial: connect: connection refused", errors.Refused, "Nothing listens on port 8080", id="closed"),
        pytest.param("socat: Connection refused", errors.Refused, "Nothing listens on port 8080", id="capital"),
        pytest.param("Failed to connect to localhost", errors.Refused, "Failed to connect", id="another capital"),
        pytest.param("failed to find sandbox 1f", errors.Refused, "failed to find sandbox 1f", id="pod gone"),
        pytest.param("read: connection reset by peer", errors.Rejected, "reset by peer", id="reset"),
    ],
)
async def test_only_a_port_that_was_never_reached_counts_as_refused(node, cluster, report, error, words):
    async with tunnel_to(node, cluster) as tunnel:
        await node.complain(report)
        with pytest.raises(error, match=words) as caught:
            await tunnel.receive()
    assert type(caught.value) is error


@only_spdy
async def test_a_spdy_reset_ends_the_tunnel_after_what_came_before(node, cluster):
    async with tunnel_to(node, cluster) as tunnel:
        await node.write(b"before")
        await node.socket.send_bytes(control_frame(RESET, node.streams["data"].to_bytes(4) + bytes(4)))
        await node.write(b"after")
        assert await receive_all(tunnel) == b"before"


@only_spdy
async def test_a_node_that_goes_away_fails_the_tunnel_after_what_came_before(node, cluster):
    async with tunnel_to(node, cluster) as tunnel:
        await node.write(b"before")
        await node.socket.send_bytes(control_frame(GO_AWAY, bytes(8)))
        assert await tunnel.receive() == b"before"
        await assert_is_cut(node, tunnel)


@only_spdy
async def test_a_spdy_stream_that_is_reset_as_it_opens(node, cluster):
    async def reset():
        await node.connected()
        await node.socket.receive()
        await node.socket.send_bytes(control_frame(RESET, (1).to_bytes(4) + bytes(4)))
        await node.hears_a_close()

    with pytest.raises(errors.Unreachable, match="closed as it opened"):
        await asyncio.gather(open_only(cluster), reset())


async def test_a_cut_ends_the_receiving_and_fails_the_sending(node, cluster):
    async with tunnel_to(node, cluster) as tunnel:
        node.cut()
        await assert_is_cut(node, tunnel)
        with pytest.raises(errors.Unreachable, match="was cut"):
            await tunnel.send(b"too late")


async def test_a_cut_just_after_a_ping_ends_the_receiving(node, cluster):
    async with tunnel_to(node, cluster) as tunnel:
        await node.socket.ping()
        await cluster.page(PODS)  # By the time of its answer, the ping has arrived too.
        await cluster.close()
        await assert_is_cut(node, tunnel)


async def test_a_cut_before_the_greeting(node, cluster):
    async def cut():
        await node.connected()
        node.cut()

    with pytest.raises(errors.Unreachable, match=r"closed as it opened|was cut"):
        await asyncio.gather(open_only(cluster), cut())


async def test_a_node_that_never_greets(node, cluster, monkeypatch):
    monkeypatch.setattr("kdtui.cluster.kube.tunnels.reports.GREETING_SECONDS", 0.05)
    with pytest.raises(errors.Unreachable, match="did not answer"):
        await open_only(cluster)


@pytest.mark.parametrize(
    ("code", "message", "error", "words"),
    [
        (403, 'User "u" cannot create resource "pods/portforward"', errors.Forbidden, "to create pods/portforward in"),
        (404, 'pods "p" not found', errors.NotFound, 'pods "p" not found'),
        (500, "error dialing backend: no route", errors.ServerFailure, "error dialing backend: no route"),
        (200, "", errors.Unreachable, "answered 200"),
    ],
)
async def test_a_refused_upgrade_has_the_servers_reason(api, cluster, code, message, error, words):
    async def refuse(request):
        if "Upgrade" not in request.headers:
            return refusal(400, "Upgrade request required")
        return refusal(code, message)

    api.routes[FORWARD_PATH] = refuse
    with pytest.raises(error, match=words):
        await open_only(cluster)


async def test_a_nodes_refusal_in_plain_text_is_quoted(api, cluster):
    async def refuse(_):
        return web.Response(status=500, text="sandbox container is not running\n")

    api.routes[FORWARD_PATH] = refuse
    with pytest.raises(errors.Unreachable, match=r"answered 500\. sandbox container is not running$"):
        await open_only(cluster)


async def test_a_tunnel_outlives_its_certificate(api, setup, pki, node):
    setup.write(plugin())
    setup.renew(pki["alice"])
    async with setup.connect() as cluster:
        async with tunnel_to(node, cluster) as tunnel:
            await cluster.page(PODS)
            idle = api.last["connection"]
            setup.renew(pki["bob"])
            await cluster.page(PODS)
            await tunnel.send(b"still here")
            assert (api.last["user"], await node.read()) == ("bob", b"still here")
        await eventually(idle.is_closing, seconds=10)  # aiohttp itself closes it after 15 s.
