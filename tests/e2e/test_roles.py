import json
from pathlib import Path

import pytest

from tests.e2e.test_forward import get, ports_of
from tests.support.command import kdtui
from tests.support.terminal import Terminal
from tests.support.waiting import until

DOCS = Path(__file__).parents[2] / "docs"


def grant(kube, role):
    kube.kubectl("apply", "-f", DOCS / f"role-{role}.yaml")
    kube.kubectl("create", "rolebinding", role, f"--role=kdtui-{role}", "--user=developer")
    right = {"minimal": "list pods", "full": "list jobs", "acting": "create jobs"}[role]
    until(lambda: kube.kubectl("auth", "can-i", *right.split(), "--as=developer", check=False).startswith("yes"))


def test_the_published_roles_give_what_they_promise(kube):
    kube.cluster.need_local()
    kube.apply(kube.workload("Deployment", "web", "echo hi > /tmp/index.html; echo serving; httpd -f -p 80 -h /tmp"))
    for done in (kube.run("tree", context="developer"), kube.run("tree", "--as", "developer")):
        assert (done.returncode, "forbidden to list pods" in done.stderr) == (3, True)

    grant(kube, "minimal")
    kube.dashboard(context="developer").shows("● live", "Deployment/web", "Running", "serving", "turned off")
    done = kube.run("tree", "-o", "json", context="developer")
    notes = done.stderr.splitlines()
    assert (done.returncode, [len(spec["pods"]) for spec in json.loads(done.stdout)["specs"]]) == (0, [1])
    assert (len(notes), sum("list replicasets.apps" in note for note in notes)) == (len(set(notes)), 1)
    assert kube.run("wait", "deploy/web", context="developer").returncode == 3
    forward = kube.start("forward", "deploy/web", ":80", context="developer")
    port = ports_of(forward)["80"]
    forward.until(lambda: "forbidden to create pods/portforward" in forward.stderr)
    with pytest.raises(ConnectionError):
        get(port)
    kube.kubectl("create", "role", "spdy", "--verb=create", "--resource=pods/portforward")
    kube.kubectl("create", "rolebinding", "spdy", "--role=spdy", "--user=developer")
    can_forward = ["auth", "can-i", "create", "pods", "--subresource=portforward", "--as=developer"]
    until(lambda: kube.kubectl(*can_forward, check=False).startswith("yes"))
    assert get(port) == b"hi\n"
    kube.kubectl("delete", "rolebinding", "spdy")

    grant(kube, "full")
    port = ports_of(kube.start("forward", "deploy/web", ":80", context="developer"))["80"]
    done = kube.run("tree", context="developer")
    assert (done.returncode, done.stderr, "Deployment/web" in done.stdout, get(port)) == (0, "", True, b"hi\n")


def test_a_dead_cluster_delays_no_other(kube):
    kube.cluster.need_local()
    kube.apply(kube.pod("pod", "echo alive; sleep 999"))
    specs = [
        {"name": name, "context": name, "namespace": kube.namespace, "watches": "pod/pod"}
        for name in ("flaky", "admin")
    ]
    Path("kdtui.yaml").write_text(json.dumps({"specs": specs}))
    kube.cluster.fault("offline")
    try:
        terminal = kube.enter_context(Terminal(["flaky", "admin"], kube.environment))
        terminal.shows("flaky is unreachable", "✓ admin", "alive")
    finally:
        kube.cluster.fault("online")
    terminal.until(lambda screen: screen.count("● live") == 2 and "✓ flaky" in screen)


def test_a_forbidden_namespace_takes_nothing_from_the_answer_for_another(kube):
    grant(kube, "full")
    kube.apply(kube.workload("Deployment", "web", "echo FATAL no warehouse; exit 2"))
    until(lambda: "Back-off" in kube.kubectl("get", "events"))
    flags = ("--context", "developer", "-n", f"{kube.namespace},default")
    why, history = (kdtui(command, *flags, environment=kube.environment) for command in ("why", "history"))
    assert (why.returncode, "FATAL no warehouse" in why.stdout.splitlines()[0]) == (3, True)
    assert "no answer has come yet" not in why.stdout
    assert (history.returncode, "FATAL no warehouse" in history.stdout) == (3, True)
    assert ("namespace default" in history.stderr, "deployments" in history.stderr) == (True, False)
