"""`kdtui apply`, as installed, against a fake API server."""

import asyncio
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from aiohttp import web
from markdown_it import MarkdownIt

from tests.cluster.kube.fake_api import refusal, serving
from tests.support.command import KDTUI, Command, kdtui
from tests.support.waiting import eventually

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
        self.passing_refusals = []
        self.together = None
        self.unanswered = set()
        self.warning = ""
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
        if self.together:
            await self.together.wait()
        if request.path in self.unanswered:
            await eventually(lambda: request.transport is None)
        if self.passing_refusals:
            return refusal(*self.passing_refusals.pop())
        if request.path in self.refusals:
            return refusal(*self.refusals[request.path])
        if request.path in self.owned_by_another and request.query["force"] != "true":
            return refusal(409, 'Apply failed with 1 conflict: conflict with "helm": .data.colour')
        document = await request.json()
        document["metadata"] |= {"uid": request.path, "resourceVersion": str(len(self.api.requests))}
        if request.query.get("dryRun") != "All":
            self.stored[request.path] = document
        return web.json_response(document, headers={"Warning": self.warning} if self.warning else {})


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
        pytest.param(403, "exceeded quota", "A rule of the cluster refuses it: exceeded quota", 3, id="admission"),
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


WEBHOOK_DOWN = 'Internal error occurred: failed calling webhook "policy.example.com": failed to call webhook: EOF'


@pytest.mark.parametrize(
    ("refused", "words", "exit_code"),
    [((503, "etcd is down"), "etcd is down", 3), ((500, WEBHOOK_DOWN), 'webhook "policy.example.com" failed: EOF', 1)],
)
async def test_a_server_s_failure_is_tried_again_and_is_that_object_s_alone(server, refused, words, exit_code):
    server.refusals[f"{CONFIG_MAPS}/b"] = refused
    done = await apply([config_map(name) for name in "abc"])
    assert (done.returncode, sorted(server.stored)) == (exit_code, [f"{CONFIG_MAPS}/a", f"{CONFIG_MAPS}/c"])
    assert re.search(f"app.yaml:3: ConfigMap/b was not applied: .*{words}", done.stderr)
    assert ("unreachable" in done.stderr, len(server.patches) > 3) == (False, True)


@pytest.mark.parametrize("refused", [(429, "slow down"), (500, WEBHOOK_DOWN), (502, "")])
async def test_a_passing_failure_is_no_failure(server, refused):
    server.passing_refusals = [refused]
    done = await apply([config_map("a")])
    assert (done.returncode, done.stdout, done.stderr) == (0, "ConfigMap/a created in shop\n", "")


async def test_what_others_need_goes_first(server):
    done = await apply([WIDGET, config_map("b"), DEFINITION, NAMESPACE])
    assert done.returncode == 0
    paths = [request["url"].path for request in server.patches]
    assert paths == ["/api/v1/namespaces/shop", DEFINITION_PATH, f"{CONFIG_MAPS}/b", WIDGET_PATH]


async def test_independent_objects_go_out_together_and_are_told_in_their_order(server):
    server.together = asyncio.Barrier(3)
    done = await apply([config_map(name) for name in "cab"])
    assert [line.split()[0] for line in done.stdout.splitlines()] == ["ConfigMap/c", "ConfigMap/a", "ConfigMap/b"]


async def test_a_missing_namespace_is_said_once(server):
    server.refusals = {f"{CONFIG_MAPS}/{name}": (404, 'namespaces "shop" not found') for name in "abc"}
    done = await apply([config_map(name) for name in "abc"])
    [line] = done.stderr.splitlines()
    assert (done.returncode, "ConfigMap/a (app.yaml:1) and 2 more objects were not applied" in line) == (2, True)
    assert "kubectl create namespace shop" in line


async def test_a_dry_run_says_what_it_could_not_check(server):
    server.refusals[f"{CONFIG_MAPS}/a"] = (404, 'namespaces "shop" not found')
    done = await apply([NAMESPACE, config_map("a"), DEFINITION, WIDGET], "--dry-run")
    assert (done.returncode, done.stderr.splitlines()) == (
        0,
        [
            "kdtui: app.yaml:3: ConfigMap/a was not checked by the server, because Namespace/shop does not exist yet.",
            "kdtui: app.yaml:7: Widget/w was not checked by the server, because its CRD is applied in this same run.",
        ],
    )


async def test_json_is_one_document_with_each_result_its_warnings_and_its_diff(server):
    await apply([config_map("a", colour="red")])
    server.warning = r'299 - "use \"blue\", please"'
    server.refusals[f"{CONFIG_MAPS}/b"] = (422, "Invalid value")
    done = await apply([config_map("a", colour="blue"), config_map("b")], "-o", "json", "--diff")
    document = json.loads(done.stdout)
    first, second = document["applied"]
    assert (document["outcome"], document["exitCode"], done.returncode, document["specs"]) == ("failed", 2, 2, [])
    assert (first["name"], first["result"], first["warnings"]) == ("a", "configured", ['use "blue", please'])
    assert "-  colour: red\n+  colour: blue" in first["diff"]
    assert (second["result"], second["source"], "Invalid value" in second["error"]) == ("failed", "app.yaml:3", True)


async def test_the_summary_is_appended_and_the_cluster_s_text_stays_text(server):
    hostile = "``` @team ![x](http://127.0.0.1/x) <script>\n```\n# heading \x1b[31m"
    server.refusals[f"{CONFIG_MAPS}/b"] = (422, hostile)
    Path("summary.md").write_text("Earlier step")
    await apply([config_map("a", note="```\n<b>"), config_map("b")], "--summary", "summary.md", "--diff")
    text = Path("summary.md").read_text()
    html = MarkdownIt("gfm-like").render(text)
    assert html.startswith("<p>Earlier step</p>\n<h3>✗ kdtui apply failed</h3>")
    assert (set(re.findall(r"<(\w+)", html)), "\x1b" in text) == ({"p", "h3", "pre", "code", "ul", "li"}, False)
    assert "@team" in html


async def test_a_summary_that_cannot_be_written_stops_the_apply_before_it_begins(server):
    done = await apply([config_map("a")], "--summary", "absent/summary.md")
    assert (done.returncode, server.patches, "absent/summary.md" in done.stderr) == (2, [], True)


async def test_an_unreachable_cluster_still_gives_its_document(server):
    Path("kubeconfig").write_text(Path("kubeconfig").read_text().replace(str(server.api.port), "1"))
    document = json.loads((await apply([config_map("a")], "-o", "json")).stdout)
    assert (document["outcome"], document["exitCode"], "unreachable" in document["errors"][0]) == ("failed", 3, True)


async def test_a_kustomization_is_rendered_only_when_the_command_line_says_so(server, monkeypatch):
    Path("overlay").mkdir()
    Path("overlay/kustomization.yaml").touch()
    Path("kustomize").write_text(f"#!/bin/sh\necho \"$*\" > ran; echo '{json.dumps(config_map('a'))}'")
    Path("kustomize").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path.cwd()}:{os.environ['PATH']}")
    Path("kdtui.yaml").write_text("specs: [{name: app, manifests: overlay}]")
    checked = await asyncio.to_thread(kdtui, "config", "check")
    assert (checked.returncode, Path("overlay/ran").exists()) == (2, False)
    done = await asyncio.to_thread(kdtui, "apply", "-k", "overlay")
    assert (done.stdout, Path("overlay/ran").read_text()) == ("ConfigMap/a created in shop\n", "build .\n")
    Path("kustomize").write_text("#!/bin/sh\necho no such base >&2; exit 1")
    done = await asyncio.to_thread(kdtui, "apply", "-k", "overlay")
    assert (done.returncode, "no such base" in done.stderr) == (2, True)


async def test_a_kind_that_the_cluster_lacks_is_a_bad_manifest(server):
    done = await apply([WIDGET])
    assert (done.returncode, server.patches) == (2, [])
    assert "no kind Widget in example.com/v1" in done.stderr


def placed(document, namespace):
    return document | {"metadata": document["metadata"] | {"namespace": namespace}}


async def test_a_manifest_of_another_namespace_than_the_flag_s_stops_the_apply_before_it_begins(server):
    done = await apply([config_map("a"), placed(config_map("b"), "prod")], "-n", "shop")
    assert (done.returncode, server.patches) == (2, [])
    assert "app.yaml:3: ConfigMap/b is in namespace prod, but -n says shop" in done.stderr
    done = await apply([placed(config_map("a"), "shop"), placed(NAMESPACE, "meaningless")], "-n", "shop")
    assert done.returncode == 0


async def test_two_definitions_in_a_folder_are_refused_even_if_only_one_names_the_namespace(server):
    Path("k8s/prod").mkdir(parents=True)
    Path("k8s/a.yaml").write_text(json.dumps(config_map("a", db="dev")))
    Path("k8s/prod/a.yaml").write_text(json.dumps(placed(config_map("a", db="prod"), "shop")))
    done = await asyncio.to_thread(kdtui, "apply", "-f", "k8s")
    assert (done.returncode, server.patches) == (2, [])
    assert "ConfigMap/a is defined in k8s/a.yaml:1, and differently in k8s/prod/a.yaml:1" in done.stderr


@pytest.mark.parametrize(
    ("hook", "is_applied"),
    [("test", False), ("test-success", False), ("pre-delete,post-rollback", False), ("pre-rollback,pre-upgrade", True)],
)
async def test_only_the_hooks_of_an_install_or_an_upgrade_are_applied(server, hook, is_applied):
    hooked = config_map("b") | {"metadata": {"name": "b", "annotations": {"helm.sh/hook": hook}}}
    done = await apply([config_map("a"), hooked], "-o", "json")
    names = [applied["name"] for applied in json.loads(done.stdout)["applied"]]
    assert (done.returncode, len(server.stored), names) == (0, 1 + is_applied, ["a", "b"][: 1 + is_applied])
    assert ("ConfigMap/b is skipped" in done.stderr) != is_applied


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
async def test_a_cancelled_apply_reports_what_was_applied_what_was_not_and_what_it_cannot_know(server, number):
    Path("app.yaml").write_text("\n".join(map(json.dumps, [NAMESPACE, DEFINITION, config_map("a")])))
    server.unanswered.add(DEFINITION_PATH)
    with Command(["apply", "-f", "app.yaml", "-o", "json", "--summary", "summary.md"]) as command:
        await eventually(lambda: len(server.patches) == 2)
        command.process.send_signal(number)
        command.process.send_signal(signal.SIGTERM)
        code = await asyncio.to_thread(command.exit_code)
        report = json.loads(command.stdout)
    assert (code, report["exitCode"], report["cancelled"], len(server.patches)) == (128 + number, code, True, 2)
    results = [(applied["result"], applied["unconfirmed"]) for applied in report["applied"]]
    assert results == [("created", False), ("failed", True), ("failed", False)]
    assert "was cancelled" in Path("summary.md").read_text()


async def test_a_reader_that_has_gone_neither_stops_an_apply_nor_hides_its_failure(server):
    Path("app.yaml").write_text("\n".join(map(json.dumps, [NAMESPACE, config_map("a"), config_map("b")])))
    server.refusals[f"{CONFIG_MAPS}/b"] = (422, "Invalid value")
    reader, writer = os.pipe()
    os.close(reader)
    done = await asyncio.to_thread(subprocess.run, [KDTUI, "apply", "-f", "app.yaml"], stdout=writer, stderr=writer)
    os.close(writer)
    assert (done.returncode, len(server.stored)) == (2, 2)


@pytest.mark.parametrize("holder", ["xdg-config/kdtui/config.yaml", "kdtui.yaml", "../kdtui.yaml"])
@pytest.mark.parametrize("text", ["readonly: true", "readonly: [c]\nspecs: 5", "readonly: [c"])
async def test_read_only_holds_from_any_config_file(server, holder, text, monkeypatch):
    for folder in (".git", "inner/xdg-config/kdtui"):
        Path(folder).mkdir(parents=True)
    monkeypatch.setenv("KUBECONFIG", str(Path("kubeconfig").absolute()))
    monkeypatch.chdir("inner")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(Path("xdg-config").absolute()))
    Path(holder).write_text(text)
    Path("team.yaml").write_text("specs: []")
    done = await apply([config_map("a")], "--config", "team.yaml")
    assert (done.returncode, server.patches, "turned off" in done.stderr) == (2, [], True)
