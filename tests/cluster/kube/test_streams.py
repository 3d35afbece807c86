"""Watches and logs on a network that drops or delays some of them."""

import asyncio
import socket
from contextlib import aclosing, nullcontext

import pytest
from aiohttp import web

from kdtui.cluster import errors
from kdtui.cluster.protocol import LogRequest, Query
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import Resource
from tests.cluster.kube.conftest import PODS, PODS_PATH
from tests.cluster.kube.fake_api import answering

SERVICES = Query(kinds.SERVICE, "default", Resource)
SERVICES_PATH = "/api/v1/namespaces/default/services"


async def queued(_):
    await asyncio.Event().wait()


async def opened_then_silent(request):
    await web.StreamResponse().prepare(request)
    await asyncio.Event().wait()


async def drain(stream):
    return [item async for item in stream]


class Log:
    """A followed log that says what the test gives it."""

    def __init__(self, api, cluster, pod):
        self._to_say = asyncio.Queue()
        self.chunks = cluster.logs(LogRequest(namespace="default", pod=pod, container="c", follow=True))
        api.routes[f"{PODS_PATH}/{pod}/log"] = self._serve

    async def _serve(self, request):
        response = web.StreamResponse()
        await response.prepare(request)
        while True:
            await response.write(await self._to_say.get())

    def say(self):
        self._to_say.put_nowait(b"line\n")


@pytest.fixture
async def cluster(setup, monkeypatch):
    monkeypatch.setattr("kdtui.cluster.kube.api._POD_WATCH_SECONDS", 1)
    monkeypatch.setattr("kdtui.cluster.kube.api._OTHER_WATCH_SECONDS", (1, 1))
    monkeypatch.setattr("kdtui.cluster.kube.api._LEEWAY_SECONDS", 0.5)
    setup.write()
    async with setup.connect() as cluster:
        yield cluster


@pytest.mark.parametrize("query", [PODS, SERVICES])
async def test_every_watch_ends_within_a_balancers_minute_and_the_next_takes_its_connection(api, setup, query):
    api.routes |= dict.fromkeys((PODS_PATH, SERVICES_PATH), answering(b""))
    setup.write()
    async with setup.connect() as cluster:
        for _ in range(20):
            await drain(cluster.watch(query, "0/1"))
    assert max(int(request["url"].query["timeoutSeconds"]) for request in api.requests) <= 45
    assert len({request["connection"] for request in api.requests}) == 1


@pytest.mark.parametrize(
    ("query", "path", "answer"),
    [
        pytest.param(PODS, PODS_PATH, queued, id="a queued pod watch"),
        pytest.param(SERVICES, SERVICES_PATH, opened_then_silent, id="a forgotten watch of another kind"),
    ],
)
async def test_a_watch_that_overstays_fails_alone(api, cluster, query, path, answer):
    api.routes[path] = answer
    log = Log(api, cluster, "silent")
    await anext(log.chunks)
    next_chunk = asyncio.ensure_future(anext(log.chunks))
    with pytest.raises(errors.Unreachable, match="stopped answering"):
        await drain(cluster.watch(query, "0/1"))
    log.say()
    assert await next_chunk == b"line\n"


async def test_an_open_pod_watch_that_dies_has_only_the_silent_streams_reopened(api, cluster):
    api.routes[PODS_PATH] = opened_then_silent
    silent, held_back = Log(api, cluster, "silent"), Log(api, cluster, "held-back")
    await anext(silent.chunks)
    await anext(held_back.chunks)
    watching, reading = drain(cluster.watch(PODS, "0/1")), drain(silent.chunks)
    failures = await asyncio.gather(reading, watching, return_exceptions=True)
    assert [type(failure) for failure in failures] == [errors.Unreachable] * 2
    held_back.say()
    assert await anext(held_back.chunks) == b"line\n"


async def test_after_a_timeout_no_idle_connection_is_trusted(api, cluster):
    await asyncio.gather(*(cluster.page(SERVICES) for _ in range(3)))
    api.routes[PODS_PATH] = queued
    with pytest.raises(errors.Unreachable):
        await drain(cluster.watch(PODS, "0/1"))
    earlier = {request["connection"] for request in api.requests}
    await cluster.page(SERVICES)
    assert api.last["connection"] not in earlier


@pytest.mark.skipif(not hasattr(socket, "TCP_KEEPIDLE"), reason="the option has another name here")
async def test_a_stream_has_tcp_keep_alive(api, cluster, monkeypatch):
    made = []
    connect = asyncio.get_running_loop().sock_connect

    async def recording(connection, address):
        made.append(connection)
        await connect(connection, address)

    monkeypatch.setattr(asyncio.get_running_loop(), "sock_connect", recording)
    async with aclosing(Log(api, cluster, "silent").chunks) as chunks:
        await anext(chunks)
        [connection] = made
        assert connection.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
        assert connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE) == 30


@pytest.mark.parametrize("ending", ["kept alive", "closed", "cut"])
async def test_a_log_that_comes_line_by_line_is_whole_or_fails_however_its_connection_ends(api, setup, ending):
    lines = [b"line %d\n" % number for number in range(2000)]

    async def serve(request):
        response = web.StreamResponse()
        if ending == "closed":
            response.force_close()
        await response.prepare(request)
        for line in lines:
            await response.write(line)
            await asyncio.sleep(0)
        if ending == "cut":
            request.transport.abort()
        return response

    api.routes[f"{PODS_PATH}/p/log"] = serve
    setup.write()
    request = LogRequest(namespace="default", pod="p", container="c", follow=False)
    async with setup.connect() as cluster:
        for _ in range(2):  # The second may get the connection of the first.
            with pytest.raises(errors.Unreachable) if ending == "cut" else nullcontext():
                assert b"".join(await drain(cluster.logs(request))) == b"".join(lines)
