"""What the real cluster's client does with answers that a healthy server never gives."""

import asyncio
import json
from contextlib import aclosing
from http import HTTPMethod

import pytest
from aiohttp import web

from kdtui.cluster import errors
from kdtui.cluster.kube.call import Call
from kdtui.cluster.protocol import LogRequest, Query
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import Resource, Undecodable
from kdtui.model.kubernetes.pod import Pod
from tests.cluster.kube.conftest import PODS, PODS_PATH, plugin
from tests.cluster.kube.fake_api import answering
from tests.support.waiting import eventually


def watch_event(change, subject):
    return json.dumps({"type": change, "object": subject}) + "\n"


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
        return web.Response(text="".join(watch_event(*event) for event in events))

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


@pytest.mark.parametrize(("method", "body"), [("DELETE", None), ("POST", None), ("POST", b"{}"), ("PATCH", b"")])
async def test_a_request_has_the_method_that_it_names(api, setup, method, body):
    setup.write()
    async with setup.connect() as cluster:
        await cluster._transport.fetch(Call(HTTPMethod(method), "act", PODS_PATH, body=body), dict)
    assert (api.last["method"], api.last["body"]) == (method, body or b"")


def pod_named(name, **metadata):
    return {"metadata": {"name": name, "namespace": "default", "uid": f"uid-{name}", "resourceVersion": "5"} | metadata}


ODD = pod_named("odd", labels={"app": "web"})
ODD_PODS = [
    pytest.param(ODD | {"status": {"phase": 7}}, "got `int` - at `$.status.phase`", id="status"),
    pytest.param(pod_named("odd", labels={"app": "web"}, creationTimestamp="hunter2"), "creationTimestamp", id="time"),
    pytest.param(ODD | {"status": {"phase": "hunter2\xff"}}, "not UTF-8", id="bytes"),
]


def in_latin_1(text):
    return text.encode().replace(b"\\u00ff", b"\xff")


def assert_stands_in_for_odd(found, reason):
    assert type(found) is Undecodable
    metadata = found.metadata
    assert (metadata.name, metadata.namespace, metadata.uid) == ("odd", "default", "uid-odd")
    assert metadata.labels == {"app": "web"}
    assert reason in found.problem
    assert "hunter2" not in found.problem


@pytest.mark.parametrize(("odd", "reason"), ODD_PODS)
async def test_a_list_loses_only_the_object_that_cannot_be_decoded(api, setup, odd, reason):
    listing = {"metadata": {"resourceVersion": "5", "continue": "next"}, "items": [pod_named("a"), odd, pod_named("z")]}
    api.routes[PODS_PATH] = answering(in_latin_1(json.dumps(listing)))
    setup.write()
    async with setup.connect() as cluster:
        page = await cluster.page(PODS)
    first, second, third = page.items
    assert (type(first), type(third), page.more) == (Pod, Pod, "next")
    assert_stands_in_for_odd(second, reason)


@pytest.mark.parametrize(("odd", "reason"), ODD_PODS)
async def test_a_watch_goes_on_past_an_object_that_cannot_be_decoded(api, setup, odd, reason):
    events = watch_event("DELETED", odd) + watch_event("ADDED", pod_named("z"))
    api.routes[PODS_PATH] = answering(in_latin_1(events))
    setup.write()
    async with setup.connect() as cluster:
        _, deleted, added = [change async for change in cluster.watch(PODS, "0/1")]
    assert (deleted.deleted, deleted.version, type(added.object)) == (True, "0/5", Pod)
    assert_stands_in_for_odd(deleted.object, reason)


@pytest.mark.parametrize("odd", [None, 7, {"metadata": []}])
async def test_an_event_with_no_metadata_leaves_the_watch_where_it_was(api, setup, odd):
    api.routes[PODS_PATH] = answering(watch_event("ADDED", pod_named("a")) + watch_event("ADDED", odd))
    setup.write()
    async with setup.connect() as cluster:
        *_, last = [change async for change in cluster.watch(PODS, "0/1")]
    assert (type(last.object), last.version) == (Undecodable, "0/5")


async def test_an_old_certificates_connections_close_once_its_last_stream_has_ended(api, setup, pki):
    more_to_say = asyncio.Event()

    async def log(request):
        response = web.StreamResponse()
        await response.prepare(request)
        await more_to_say.wait()
        await response.write(b"still here")
        return response

    def open_connections():
        return {request["connection"] for request in api.requests if not request["connection"].is_closing()}

    api.routes |= {f"{PODS_PATH}/p/log": log}
    setup.write(plugin())
    setup.renew(pki["alice"])
    async with setup.connect() as cluster:
        chunks = cluster.logs(LogRequest(namespace="default", pod="p", container="c", follow=True))
        await anext(chunks)
        following = api.last["connection"]
        for name in ("bob", "alice", "bob"):
            setup.renew(pki[name])
            await cluster.page(PODS)
        latest = api.last["connection"]
        # aiohttp itself closes a connection that has been idle for 15 s.
        await eventually(lambda: open_connections() == {following, latest}, seconds=10)
        more_to_say.set()
        assert [chunk async for chunk in chunks] == [b"still here"]
        await eventually(lambda: open_connections() == {latest}, seconds=10)
