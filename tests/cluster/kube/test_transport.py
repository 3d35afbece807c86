"""What the real cluster's client does with answers that a healthy server never gives."""

import asyncio
import json
from contextlib import aclosing

import pytest
from aiohttp import web

from kdtui.cluster import errors
from kdtui.cluster.protocol import LogRequest, Query
from kdtui.model import kinds
from kdtui.model.objects import Resource
from tests.cluster.kube.conftest import PODS


async def test_a_429_in_plain_text_carries_its_retry_after(api, setup):
    async def busy(_):
        return web.Response(status=429, text="Too many requests", headers={"Retry-After": "7"})

    api.routes["/api/v1/namespaces/default/pods"] = busy
    setup.write()
    with pytest.raises(errors.Throttled) as caught:
        await setup.request()
    assert caught.value.retry_after == 7


async def test_a_watch_takes_huge_events_and_moves_on_with_bookmarks(api, setup):
    async def stream(_):
        big = {"metadata": {"name": "big", "resourceVersion": "2"}, "data": "x" * 6_000_000}
        events = [("ADDED", big), ("BOOKMARK", {"metadata": {"resourceVersion": "9"}})]
        return web.Response(text="".join(json.dumps({"type": kind, "object": it}) + "\n" for kind, it in events))

    setup.write()
    async with setup.connect() as cluster:
        query = Query(kinds.SERVICE, "", Resource)
        version = (await cluster.page(query)).version
        api.routes["/api/v1/services"] = stream
        _, added, bookmark = [change async for change in cluster.watch(query, version)]
        async with aclosing(cluster.watch(query, bookmark.version)) as changes:
            await anext(changes)
    assert (added.object.metadata.name, bookmark.object, api.last["url"].query["resourceVersion"]) == ("big", None, "9")


async def test_an_older_servers_kinds_are_found_past_a_broken_extension(api, setup):
    async def broken(_):
        return web.Response(status=503)

    widgets = {"name": "widgets", "kind": "Widget", "namespaced": True, "shortNames": ["wd"], "verbs": ["list"]}
    api.routes |= {
        "/api": {"versions": ["v1"]},
        "/api/v1": {"resources": []},
        "/apis": {
            "groups": [{"name": name, "versions": [{"version": "v1"}]} for name in ("metrics.io", "example.com")]
        },
        "/apis/metrics.io/v1": broken,
        "/apis/example.com/v1": {"resources": [widgets, widgets | {"name": "widgets/status", "verbs": ["get"]}]},
    }
    setup.write()
    async with setup.connect() as cluster:
        assert [(kind.api_version, kind.aliases) for kind in await cluster.kinds()] == [
            ("example.com/v1", ("widget", "widgets", "wd"))
        ]


async def test_a_name_stays_one_segment_of_the_path(api, setup):
    setup.write()
    async with setup.connect() as cluster:
        await cluster.read(PODS, "a/../b?c#d")
        assert api.last["url"].raw_parts[-2:] == ("pods", "a%2F..%2Fb%3Fc%23d")
        with pytest.raises(errors.Rejected):
            await cluster.read(PODS, "..")


async def test_a_stalled_pod_watch_ends_every_other_stream(api, setup, monkeypatch):
    async def silence(request):
        await (response := web.StreamResponse()).prepare(request)
        await asyncio.Event().wait()
        return response

    monkeypatch.setattr("kdtui.cluster.kube.api._POD_WATCH_SECONDS", 0)
    monkeypatch.setattr("kdtui.cluster.kube.api._LEEWAY_SECONDS", 1)
    api.routes |= dict.fromkeys(("/api/v1/namespaces/default/pods", "/api/v1/namespaces/default/pods/p/log"), silence)
    setup.write()
    async with setup.connect() as cluster:
        log = cluster.logs(LogRequest(namespace="default", pod="p", container="c", follow=True))
        await anext(log)
        with pytest.raises(errors.Unreachable, match="stopped answering"):
            [change async for change in cluster.watch(PODS, "0/1")]
        with pytest.raises(errors.Unreachable):
            async with asyncio.timeout(20):
                await anext(log)
