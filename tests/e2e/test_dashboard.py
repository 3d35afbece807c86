"""shop.yaml on the real cluster, seen through the installed command."""

import json
import re

import pytest

from tests.support.command import Command, kdtui
from tests.support.kube import Kube
from tests.support.pods import COLUMN_CASES
from tests.support.terminal import Terminal
from tests.support.waiting import until


@pytest.fixture(scope="module")
def shop(real_cluster):
    with Kube(real_cluster) as kube:
        kube.apply_shop()
        kube.await_rollout("deploy/web")
        kube.await_rollout("sts/db")
        yield kube


def web_pods(kube):
    return {pod["metadata"]["name"] for pod in kube.get("pods", "-l", "app=web")["items"]}


def test_the_dashboard_shows_the_shop_and_follows_a_rollout_with_no_key_pressed(shop):
    with Terminal(shop.flags(), shop.environment) as terminal:
        old = web_pods(shop)
        terminal.shows("● live", "StatefulSet/db", "CronJob/report", "request served", "proxy alive", *old)
        terminal.shows("cannot pull localhost/no-such-image:1", "not scheduled", "exits 3: FATAL queue unreachable")
        terminal.until(lambda screen: re.search(r"↻ worker-\w+ exit 3 \(Error\)", screen))
        shop.kubectl("rollout", "restart", "deploy/web")
        shop.await_rollout("deploy/web")
        new = until(lambda: (pods := web_pods(shop)).isdisjoint(old) and pods)
        for name in new:
            terminal.until(lambda screen, name=name: re.search(rf"{name} +Running +2/2", screen))
            terminal.shows(f"web-{name[-5:]}/http")
        terminal.until(lambda screen: not any(re.search(rf"[└├] {name}", screen) for name in old))
        terminal.press("q")
        assert terminal.exit_code() == 0
        assert terminal.settings == terminal.settings_before


def test_one_key_shows_each_cause_at_80_columns(shop):
    with Terminal(shop.flags(), shop.environment, size=(80, 24)) as terminal:
        terminal.shows("● live")
        terminal.press("z")
        terminal.shows("cannot pull localhost/no-such-image:1", "Insufficient cpu", "exits 3: FATAL", "unreachable")


def test_a_misspelt_namespace_is_called_so(shop):
    done = kdtui("tree", "--context", shop.cluster.context, "-n", "defualt", environment=shop.environment)
    assert (done.returncode, "There is no namespace defualt. Did you mean default?" in done.stderr) == (1, True)


def test_tree_as_json(shop):
    done = shop.run("tree", "deploy/web", "svc/web", "-l", "app in (db)", "-o", "json")
    deployment, service, selected = json.loads(done.stdout)["specs"]
    root, pod = deployment["objects"][0], deployment["pods"][0]
    assert (done.returncode, deployment["state"], root["status"], root["health"]) == (
        0,
        "running",
        "Current",
        "healthy",
    )
    assert (pod["ready"], pod["ancestorUID"], pod["owners"][1]) == ("2/2", root["uid"], "Deployment/web")
    assert [(it["name"], it["exitCode"]) for it in pod["containers"]] == [
        ("migrate", 0),
        ("proxy", None),
        ("http", None),
    ]
    assert {it["name"] for it in service["pods"]} == web_pods(shop)
    assert [it["name"] for it in selected["pods"]] == ["db-0"]


def test_events_tell_each_restart_with_its_evidence(shop):
    with Command(["events", "deploy/worker", "-o", "json", *shop.flags()], shop.environment) as events:
        first, second, *_ = events.until(lambda: len(found := events.records("restart")) > 1 and found)
        assert (first["exitCode"], first["reason"], second["count"]) == (3, "Error", first["count"] + 1)
        assert second["lastLines"][1:] == ["FATAL queue unreachable"]
        assert first["lastLines"][0] != second["lastLines"][0]
        assert (len(events.records("synced")), len(events.records("pod-added"))) == (1, 1)


def test_a_missing_workload_and_an_unknown_kind_get_a_suggestion(shop):
    for target, hint in (("deploy/wbe", "Did you mean web?"), ("deploymnet/web", "Did you mean deployment?")):
        done = shop.run("tree", target)
        assert (done.returncode, hint in done.stderr) == (1, True)


def test_an_empty_namespace_says_what_to_do(kube):
    done = kube.run("tree")
    assert (done.returncode, done.stdout, "Pick another with -n" in done.stderr) == (0, "", True)
    kube.dashboard().shows("There are no workloads")


def test_columns_equal_those_that_kubectl_prints(kube):
    kube.cluster.need_local()
    kube.bare_node("nowhere")
    for name, (document, _) in COLUMN_CASES.items():
        kube.fake_pod(name, document, "nowhere")
    rows = (line.split() for line in kube.kubectl("get", "pods", "--no-headers").splitlines())
    theirs = {name: f"{status} {ready} {restarts}" for name, ready, status, restarts, *_ in rows}
    pods = json.loads(kube.run("tree", "--match", ".", "-o", "json").stdout)["specs"][0]["pods"]
    assert {pod["name"]: f"{pod['status']} {pod['ready']} {pod['restarts']}" for pod in pods} == theirs
    assert theirs == {name: expected for name, (_, expected) in COLUMN_CASES.items()}
