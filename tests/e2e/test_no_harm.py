"""Unattended applies and rollbacks on the real cluster, with requests spoilt, colleagues racing and jobs cancelled."""

import json
import signal
from pathlib import Path

import pytest

from tests.support.waiting import until

GATE = ("--settle", "1s", "--crashes", "1", "-o", "json")
ROLLBACK = "^PATCH .*deployments/web.*kdtui-rollback"


def web(kube, mode, **spec):
    container = kube.container('case "$MODE" in bad*) exit 1;; esac; sleep 999', env=[{"name": "MODE", "value": mode}])
    return kube.workload("Deployment", "web", [container], spec)


def write(*documents):
    Path("app.json").write_text("\n".join(map(json.dumps, documents)))
    return "-f", "app.json"


def mode(kube):
    return kube.get("deploy/web")["spec"]["template"]["spec"]["containers"][0]["env"][0]["value"]


def with_a_good_revision(kube):
    kube.apply(web(kube, "good"))
    kube.await_rollout("deploy/web")


@pytest.mark.parametrize(
    "tripwire",
    [["--on", "^PATCH .*deployments/web.*force=", "--lose", "answer"], ["--on", ROLLBACK, "--lose", "answer"]],
    ids=["apply", "rollback"],
)
def test_a_write_whose_answer_is_lost_is_read_back_and_made_once(kube, tripwire):
    with_a_good_revision(kube)
    done = kube.run_tripped(tripwire, "apply", *write(web(kube, "bad")), "--wait", "--rollback", *GATE)
    report = json.loads(done.stdout)
    told = (report["applied"][0]["result"], [each["ready"] for each in report["rolledBack"]], done.returncode)
    assert (told, mode(kube)) == (("configured", [True], 1), "good"), done.stderr
    assert kube.get("deploy/web")["metadata"]["annotations"]["deployment.kubernetes.io/revision"] == "3"


def test_a_fix_that_comes_as_the_rollback_is_sent_stays(kube):
    with_a_good_revision(kube)
    kube.apply(web(kube, "bad"))
    fix = f"kubectl -n {kube.namespace} set env deploy/web MODE=fixed >&2"
    done = kube.run_tripped(["--on", ROLLBACK, "--before", fix], "wait", "deploy/web", "--rollback", *GATE)
    assert (json.loads(done.stdout)["rolledBack"], mode(kube)) == ([], "fixed")
    assert "their change stays" in done.stderr


def test_the_way_back_passes_over_a_revision_whose_events_say_that_it_crashed(kube):
    with_a_good_revision(kube)
    kube.apply(web(kube, "bad", strategy={"type": "Recreate", "rollingUpdate": None}))
    until(lambda: kube.get("events", "--field-selector", "reason=BackOff")["items"])
    [crashed] = kube.get("pods")["items"]
    kube.apply(web(kube, "bad-again", strategy={"type": "Recreate"}))
    until(lambda: crashed["metadata"]["uid"] not in kube.kubectl("get", "pods", "-o", "json"))
    done = kube.run("wait", "deploy/web", "--rollback", *GATE)
    assert (done.returncode, mode(kube)) == (1, "good"), done.stderr


def test_a_refused_object_leaves_the_wait_and_the_rollback_on_for_the_others(kube):
    with_a_good_revision(kube)
    invalid = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": {"ports": [{"port": 99999}]}}
    done = kube.run("apply", *write(web(kube, "bad"), invalid), "--wait", "--rollback", *GATE)
    assert (done.returncode, len(json.loads(done.stdout)["rolledBack"]), mode(kube)) == (2, 1, "good"), done.stderr


def test_a_cancelled_wait_says_what_is_live_and_begins_no_rollback(kube):
    with_a_good_revision(kube)
    flags = ("--wait", "--rollback", "--crashes", "99", "-o", "json", "--summary", "summary.md")
    command = kube.start("apply", *write(web(kube, "bad")), *flags)
    command.until(lambda: "exits 1" in command.stderr)
    command.process.send_signal(signal.SIGTERM)
    assert (command.exit_code(), mode(kube)) == (143, "bad")
    report = json.loads(command.stdout)
    [workload] = report["specs"][0]["objects"]
    assert (report["applied"][0]["result"], workload["revision"], report["rolledBack"]) == ("configured", 2, [])
    assert f"`Deployment/web` in `{kube.namespace}` configured" in Path("summary.md").read_text()


@pytest.mark.parametrize("dropped", [{}, {"replicas": None}])
@pytest.mark.parametrize("first", ["kdtui", "kubectl"])
def test_a_manifest_that_drops_replicas_does_not_scale_the_workload(kube, first, dropped):
    def idle(**spec):
        return kube.workload("Deployment", "web", "sleep 999", spec, nodeSelector={"no": "where"})

    kube.run("apply", *write(idle(replicas=3))) if first == "kdtui" else kube.apply(idle(replicas=3))
    assert "replicas: 1" not in kube.run("apply", *write(idle(**dropped)), "--dry-run", "--diff").stdout
    assert "they stay at 3" in kube.run("apply", "-f", "app.json").stderr
    live = kube.get("deploy/web")
    assert (live["spec"]["replicas"], live["metadata"]["generation"] <= 2) == (3, True)
    assert kube.run("apply", "-f", "app.json").stderr == ""


def test_each_field_of_a_template_that_was_set_by_hand_is_named_and_no_default_is(kube):
    workload = kube.workload("Deployment", "web", "sleep 999", {"replicas": 0}, imagePullSecrets=[{"name": "a"}])
    kube.create(workload)
    workload["spec"]["template"]["spec"]["imagePullSecrets"] *= 2
    kube.kubectl("rollout", "restart", "deploy/web")
    [warning] = kube.run("apply", *write(workload)).stderr.splitlines()
    assert "imagePullSecrets has the same item twice" in warning
    container = {"name": "app", "args": ["debug"], "resources": {"limits": {"cpu": "1"}}}
    patch = {"spec": {"template": {"spec": {"containers": [container], "hostname": "x"}}}}
    kube.kubectl("patch", "deploy/web", "--field-manager=k9s", "-p", json.dumps(patch))
    said = kube.run("apply", "-f", "app.json").stderr
    assert [name in said for name in ("].args", "limits.cpu", ".hostname", "k9s")] == [True] * 4


@pytest.mark.parametrize("words", [["wait", "deploy/web", "--for", "deleted"], ["tree", "-l", "app=web"]])
def test_a_namespace_that_does_not_exist_is_no_success(kube, words):
    assert kube.run(*words).returncode == 0
    kube.namespace, namespace = "mistyped", kube.namespace
    done = kube.run(*words)
    kube.namespace = namespace
    assert (done.returncode, "There is no namespace mistyped." in done.stderr) == (1, True)
