"""A repository's kdtui.yaml, from its subfolders."""

import json
import os
import re
import urllib.request
from pathlib import Path

import pytest

from kdtui.cluster.memory.cluster import MemoryContexts
from kdtui.session.options import FromContexts, SessionOptions, Targets
from kdtui.ui.app import KdtuiApp
from tests.support.command import Command, kdtui
from tests.support.screen import Scene
from tests.support.waiting import until

TEAM = """\
specs:
  - {name: shopfront, watches: [deploy/web], forwards: [":http"]}
  - {name: again, watches: [svc/web], forwards: [":80"]}
  - {name: resting, watches: [deploy/web], forwards: [":http"], disabled: true}
  - {name: elsewhere, namespace: other, watches: [deploy/web], forwards: [":http"]}
  - {name: jobs, watches: [deploy/worker]}
"""


@pytest.fixture
def repository(tmp_path, monkeypatch):
    root = tmp_path / "repository"
    (root / ".git").mkdir(parents=True)
    (root / "services/web").mkdir(parents=True)
    monkeypatch.chdir(root / "services/web")
    return root


def spec_names(*words):
    return [spec["name"] for spec in json.loads(kdtui("tree", "--demo", "-o", "json", *words).stdout)["specs"]]


def dashboard(**options):
    scene = Scene()
    contexts = MemoryContexts({"demo": scene.cluster}, "shop")
    scene.open(KdtuiApp(SessionOptions(source=FromContexts(contexts), **options)))
    return scene


def test_a_command_finds_it_only_by_naming_one_of_its_specs(repository):
    (repository / "kdtui.yaml").write_text(TEAM)
    assert spec_names("shopfront") == ["shopfront"]
    assert kdtui("tree", "--demo", "shopfront").returncode == 0
    assert spec_names() == ["cart", "db", "report", "search", "web", "worker"]


def test_a_broken_one_above_stops_no_command_but_is_named(repository):
    (repository / "kdtui.yaml").write_text("specs: [")
    done = kdtui("tree", "--demo", "web")
    assert done.returncode == 0
    assert "kdtui.yaml:" in done.stderr
    assert kdtui("config", "check").returncode == 2


def test_one_outside_the_repository_is_not_found(repository):
    (repository.parent / "kdtui.yaml").write_text(TEAM)
    assert kdtui("tree", "--demo", "shopfront").returncode == 1


async def test_the_dashboard_finds_it(repository):
    (repository / "kdtui.yaml").write_text(TEAM)
    async with dashboard().running() as scene:
        await scene.shows("✓ shopfront", "○ resting")


async def test_the_form_starts_one_at_the_root_with_no_context_and_with_paths_that_hold_for_all(repository):
    Path("../web.yaml").write_text("{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}}")
    async with dashboard(targets=Targets(manifests=("../web.yaml",))).running() as scene:
        await scene.press("j e")
        await scene.shows("saves to config.yaml", "ctrl+t team's file")
        await scene.press("ctrl+t")
        await scene.shows("saves to a new ../../kdtui.yaml", "Preview · 2 pods")
        await scene.press("enter")
        await scene.shows("Specs", "✓ web")
    written = (repository / "kdtui.yaml").read_text()
    assert "manifests: [services/web.yaml]" in written
    assert "context" not in written
    assert not Path(os.environ["XDG_CONFIG_HOME"]).exists()


def test_forward_with_no_target_starts_all_the_saved_ones(repository):
    assert "No saved spec has a forward" in kdtui("forward", "--demo").stderr
    (repository / "kdtui.yaml").write_text(TEAM)
    with Command(["forward", "--demo", "-n", "shop"]) as command:
        until(lambda: command.stderr.count("leads to web-") == 2)
        ports = re.findall(r"127\.0\.0\.1:(\d+)", command.stdout)
        assert len(ports) == 2
        for port in ports:
            assert urllib.request.urlopen(f"http://127.0.0.1:{port}").read().startswith(b"Hello from web-")


@pytest.mark.parametrize(
    ("flags", "places"),
    [([], ["other"]), (["-n", "shop"], ["shop"]), (["-A"], ["*"]), (["-n", "other,shop"], ["shop"])],
)
def test_a_flag_wins_over_the_namespace_of_a_saved_spec(flags, places):
    Path("kdtui.yaml").write_text("specs: [{name: api, namespace: other, watches: [deploy/web], forwards: ':80'}]")
    specs = json.loads(kdtui("tree", "api", "--demo", "-o", "json", *flags).stdout)["specs"]
    assert [spec["namespace"] for spec in specs] == places


def test_a_flag_wins_over_the_context_of_a_saved_spec():
    Path("kdtui.yaml").write_text("specs: [{name: api, context: prod, watches: [deploy/web]}]")
    [spec] = json.loads(kdtui("tree", "api", "--demo", "--context", "demo", "-o", "json").stdout)["specs"]
    assert (spec["context"], spec["health"]) == ("demo", "healthy")


@pytest.mark.parametrize("words", [["wait", "api"], ["logs", "api"], ["wait", "-f", "web.yaml"], ["forward", "api"]])
def test_a_workload_that_names_another_namespace_than_the_flag_is_refused(words):
    Path("kdtui.yaml").write_text("specs: [{name: api, watches: [{kind: deploy, name: web, namespace: shop}]}]")
    Path("web.yaml").write_text("{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop}}")
    done = kdtui(*words, "--demo", "-n", "staging")
    assert (done.returncode, "in namespace shop, but -n says staging" in done.stderr) == (2, True)


def test_a_forward_goes_to_one_namespace():
    done = kdtui("forward", "deploy/web", ":80", "--demo", "-n", "other,shop")
    assert (done.returncode, "one namespace" in done.stderr) == (2, True)
