"""`kdtui apply`, as installed, against a fake API server."""

import asyncio
import json
import re
from pathlib import Path

import pytest
from aiohttp import web

from tests.cluster.kube.fake_api import refusal, serving
from tests.support.command import kdtui

CONFIG_MAPS = "/api/v1/namespaces/shop/configmaps"
NAMESPACE = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}}
DEFINITION = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "widgets.example.com"},
    "spec": {"group": "example.com", "names": {"kind": "Widget"}},
}
WIDGET = {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w"}}
DEFINITION_PATH = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.example.com"
WIDGET_PATH = "/apis/example.com/v1/namespaces/shop/widgets/w"


def config_map(name, **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def group(name, *resources):
    listed = [
        {"resource": f"{kind.lower()}s", "responseKind": {"kind": kind}, "scope": scope, "verbs": ["list"]}
        for kind, scope in resources
    ]
    return {"metadata": {"name": name}, "versions": [{"version": "v1", "resources": listed}]}


class Server:
    """Stores what is applied. Objects are known by their paths."""

    def __init__(self, api):
        self.api = api
        self.stored = {}
        self.owned_by_another = set()
        self.refusals = {}
        api.routes["/api"] = {"items": [group("", ("ConfigMap", "Namespaced"), ("Namespace", "Cluster"))]}
        api.routes["/apis"] = self._groups
        config_maps = [f"{CONFIG_MAPS}/{name}" for name in "abc"]
        api.routes |= dict.fromkeys(
            [*config_maps, "/api/v1/namespaces/shop", DEFINITION_PATH, WIDGET_PATH], self._serve
        )

    @property
    def patches(self):
        return [request for request in self.api.requests if request["method"] != "GET"]

    async def _groups(self, _):
        groups = [group("apiextensions.k8s.io", ("CustomResourceDefinition", "Cluster"))]
        if DEFINITION_PATH in self.stored:
            groups.append(group("example.com", ("Widget", "Namespaced")))
        return web.json_response({"items": groups})

    async def _serve(self, request):
        if request.method == "PATCH":
            return await self._apply(request)
        if request.path in self.stored:
            return web.json_response(self.stored[request.path])
        return refusal(404, "not found")

    async def _apply(self, request):
        if request.path in self.refusals:
            return refusal(*self.refusals[request.path])
        if request.path in self.owned_by_another and request.query["force"] != "true":
            return refusal(409, 'Apply failed with 1 conflict: conflict with "helm": .data.colour')
        document = await request.json()
        document["metadata"] |= {"uid": request.path, "resourceVersion": str(len(self.api.requests))}
        if request.query.get("dryRun") != "All":
            self.stored[request.path] = document
        return web.json_response(document)


@pytest.fixture
async def server(monkeypatch):
    async with serving() as api:
        kubeconfig = {
            "current-context": "c",
            "clusters": [{"name": "c", "cluster": {"server": f"http://127.0.0.1:{api.port}"}}],
            "contexts": [{"name": "c", "context": {"cluster": "c", "namespace": "shop"}}],
        }
        Path("kubeconfig").write_text(json.dumps(kubeconfig))
        monkeypatch.setenv("KUBECONFIG", "kubeconfig")
        yield Server(api)


async def apply(documents, *flags):
    Path("app.yaml").write_text("\n---\n".join(map(json.dumps, documents)))
    return await asyncio.to_thread(kdtui, "apply", "-f", "app.yaml", *flags)


async def test_the_request_is_a_strict_server_side_apply(server):
    await apply([config_map("a", colour="grün")])
    [request] = server.patches
    assert (request["method"], request["url"].path) == ("PATCH", f"{CONFIG_MAPS}/a")
    assert request["headers"]["Content-Type"] == "application/apply-patch+yaml"
    assert dict(request["url"].query) == {"fieldManager": "kdtui", "fieldValidation": "Strict", "force": "false"}
    placed = config_map("a", colour="grün") | {"metadata": {"name": "a", "namespace": "shop"}}
    assert json.loads(request["body"]) == placed


async def test_an_object_is_created_then_unchanged_then_configured(server):
    for colour, outcome in (("red", "created"), ("red", "unchanged"), ("blue", "configured")):
        done = await apply([config_map("a", colour=colour)])
        assert (done.returncode, done.stdout, done.stderr) == (0, f"ConfigMap/a {outcome} in shop\n", "")
        assert server.stored[f"{CONFIG_MAPS}/a"]["data"] == {"colour": colour}


async def test_a_dry_run_asks_the_server_and_changes_nothing(server):
    done = await apply([config_map("a")], "--dry-run")
    assert (done.returncode, done.stdout) == (0, "ConfigMap/a created in shop (dry run)\n")
    assert (len(server.patches), server.stored) == (1, {})


async def test_readonly_sends_no_change(server):
    done = await apply([config_map("a")], "--readonly")
    assert (done.returncode, done.stdout, server.patches) == (2, "", [])


async def test_a_conflict_fails_until_it_is_forced(server):
    server.owned_by_another.add(f"{CONFIG_MAPS}/a")
    done = await apply([config_map("a", colour="red")])
    assert (done.returncode, done.stdout, server.stored) == (1, "", {})
    assert re.search(r'ConfigMap/a was not applied: .*conflict with "helm".*\n.*--force-conflicts', done.stderr)
    done = await apply([config_map("a", colour="red")], "--force-conflicts")
    assert (done.returncode, list(server.stored)) == (0, [f"{CONFIG_MAPS}/a"])


@pytest.mark.parametrize(
    ("code", "message", "words", "exit_code"),
    [
        pytest.param(422, "data: Invalid value", "data: Invalid value", 2, id="invalid"),
        pytest.param(500, "failed to create typed patch object", "typed patch object", 2, id="breaks its schema"),
        pytest.param(403, 'cannot patch resource "configmaps"', "forbidden to patch configmaps in", 3, id="no role"),
        pytest.param(403, "exceeded quota", "exceeded quota", 3, id="admission"),
    ],
)
async def test_a_rejected_object_does_not_stop_the_others(server, code, message, words, exit_code):
    server.refusals[f"{CONFIG_MAPS}/b"] = (code, message)
    done = await apply([config_map(name) for name in "abc"])
    assert (done.returncode, done.stdout) == (exit_code, "ConfigMap/a created in shop\nConfigMap/c created in shop\n")
    assert re.search(f"ConfigMap/b was not applied: .*{words}", done.stderr)
    assert "--force-conflicts" not in done.stderr


async def test_the_exit_code_is_that_of_the_worst_failure(server):
    server.refusals[f"{CONFIG_MAPS}/a"] = (422, "Invalid value")
    server.owned_by_another.add(f"{CONFIG_MAPS}/b")
    assert (await apply([config_map(name) for name in "abc"])).returncode == 2


async def test_an_outage_stops_the_apply(server):
    server.refusals[f"{CONFIG_MAPS}/b"] = (503, "etcd is down")
    done = await apply([config_map(name) for name in "abc"])
    assert (done.returncode, list(server.stored)) == (3, [f"{CONFIG_MAPS}/a"])
    assert "etcd is down" in done.stderr


async def test_namespaces_and_definitions_go_first_and_the_rest_keep_their_order(server):
    done = await apply([config_map("b"), WIDGET, DEFINITION, config_map("a"), NAMESPACE])
    assert done.returncode == 0
    assert [request["url"].path for request in server.patches] == [
        "/api/v1/namespaces/shop",
        DEFINITION_PATH,
        f"{CONFIG_MAPS}/b",
        WIDGET_PATH,
        f"{CONFIG_MAPS}/a",
    ]


async def test_a_kind_that_the_cluster_lacks_is_a_bad_manifest(server):
    done = await apply([WIDGET])
    assert (done.returncode, server.patches) == (2, [])
    assert "no kind Widget in example.com/v1" in done.stderr
