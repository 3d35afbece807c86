"""The actions beside kubectl's, and the way back from a bad deploy."""

import json
from pathlib import Path

import pytest

from kdtui.model.kubernetes.objects import LAST_APPLIED
from tests.e2e.cause_scene import now
from tests.e2e.test_roles import grant
from tests.support.waiting import until

ASKED = "any other key cancels"
NEEDS_ITS_ADDRESS = 'test -n "$PAYMENT_ADDR" || exit 1; sleep 999'
RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"


def paying(kube, kind, variable="PAYMENT_ADDR", name="pay", **container):
    fields = {"env": [{"name": variable, "value": "pay:80"}], **container}
    return kube.workload(kind, name, [kube.container(NEEDS_ITS_ADDRESS, **fields)])


def deploy(kube, *documents, flags=()):
    Path("app.json").write_text("\n".join(map(json.dumps, documents)))
    done = kube.run("apply", "-f", "app.json", "--wait", "--settle", "1s", "--crashes", "1", "-o", "json", *flags)
    return done, json.loads(done.stdout)


def act(terminal, keys):
    terminal.until(lambda screen: ASKED not in screen)
    terminal.press(keys)
    terminal.shows(ASKED)
    terminal.press("y")


def left_as(kube, kind, name):
    """All that must be alike in two objects that differ only by name."""
    document = json.loads(json.dumps(kube.get(kind, name)).replace(name, "NAME"))
    annotations = document["spec"]["template"]["metadata"].get("annotations", {})
    if RESTARTED_AT in annotations:
        annotations[RESTARTED_AT] = len(annotations[RESTARTED_AT].partition("T")[0])
    metadata = document["metadata"]
    # kubectl's undo leaves its own copy of the manifest out of date, and kdtui's does not.
    annotations = {key: value for key, value in metadata.get("annotations", {}).items() if key != LAST_APPLIED}
    return document["spec"], metadata.get("labels"), annotations


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet"])
def test_each_action_leaves_a_workload_as_kubectl_does(kube, kind):
    def await_controller():
        def is_observed(each):
            return each["status"].get("observedGeneration") == each["metadata"]["generation"]

        until(lambda: all(map(is_observed, kube.get(kind)["items"])))

    for version in ("1", "2"):
        for name in ("ours", "theirs"):
            workload = kube.workload(kind, name, f"sleep 99{version}", nodeSelector={"no": "where", version: "x"})
            workload["metadata"]["annotations"] = {"kubernetes.io/change-cause": f"version {version}", version: "x"}
            kube.apply(workload)
        await_controller()
    steps = [("U", "rollout undo"), ("r", "rollout restart")]
    steps += [("S3\r", "scale --replicas=3")] * (kind != "DaemonSet")
    steps += [("P", "rollout pause"), ("P", "rollout resume")] * (kind == "Deployment")
    terminal = kube.dashboard(f"{kind}/ours")
    terminal.shows(f"{kind}/ours", "● live")
    for keys, command in steps:
        before = left_as(kube, kind, "ours")
        act(terminal, keys)
        kube.kubectl(*command.split(), f"{kind}/theirs")
        until(lambda before=before: left_as(kube, kind, "ours") != before)
        until(
            lambda: left_as(kube, kind, "ours") == left_as(kube, kind, "theirs"),
            explain=lambda: f"{left_as(kube, kind, 'ours')}\n{left_as(kube, kind, 'theirs')}",
        )
        await_controller()


def test_with_the_published_roles_a_job_is_run_as_kubectl_runs_it_and_its_pod_is_deleted(kube):
    kube.cluster.need_local()
    job = kube.workload("Job", "report", "sleep 999", restartPolicy="Never")["spec"]
    template = {"metadata": {"labels": {"team": "a"}, "annotations": {"note": "b"}}, "spec": job}
    spec = {"schedule": "0 0 1 1 *", "jobTemplate": template}
    kube.apply({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "report"}, "spec": spec})
    grant(kube, "full")
    terminal = kube.dashboard("cronjob/report", context="developer")
    terminal.shows("CronJob/report", "● live")
    terminal.press("t")
    terminal.shows("forbidden to create jobs")
    grant(kube, "acting")
    act(terminal, "t")
    [pod] = until(lambda: kube.get("pods")["items"])
    terminal.shows("Running")
    act(terminal, "\x04")
    until(lambda: pod["metadata"]["uid"] not in kube.kubectl("get", "pods", "-o", "json"))

    [ours] = kube.get("jobs")["items"]
    kube.kubectl("create", "job", "theirs", "--from=cronjob/report")

    def without_identity(job):
        text = json.dumps([job["spec"], *map(job["metadata"].get, ("labels", "annotations", "ownerReferences"))])
        return text.replace(job["metadata"]["uid"], "UID").replace(job["metadata"]["name"], "NAME")

    assert without_identity(ours) == without_identity(kube.get("job", "theirs"))


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
def test_a_failed_apply_says_what_changed_and_is_rolled_back_and_the_next_has_no_conflict(kube, kind):
    well = kube.workload("Deployment", "well", "sleep 999")
    assert deploy(kube, paying(kube, kind, workingDir="/tmp"), well)[0].returncode == 0

    well = kube.workload("Deployment", "well", "sleep 998")
    done, report = deploy(kube, paying(kube, kind, "PAYMENT_ADRR", workingDir="/tmp"), well, flags=["--rollback"])
    assert (done.returncode, "env PAYMENT_ADDR → PAYMENT_ADRR" in done.stderr) == (1, True), done.stderr
    assert [(each["name"], each["ready"]) for each in report["rolledBack"]] == [("pay", True)], done.stderr
    assert "sleep 998" in kube.kubectl("get", "deploy/well", "-o", "json")
    revisions = json.loads(kube.run("history", f"{kind}/pay", "-o", "json").stdout)["revisions"]
    assert [(each["revision"], each["current"]) for each in revisions] == [(3, True), (2, False)]

    done, _ = deploy(kube, paying(kube, kind, "OTHER", command=["sleep", "999"]))
    [container] = kube.get(kind, "pay")["spec"]["template"]["spec"]["containers"]
    left = (container["env"], container.get("workingDir"))
    assert (done.returncode, left) == (0, ([{"name": "OTHER", "value": "pay:80"}], None)), done.stderr


def test_a_service_tells_what_changed_behind_it_and_is_no_way_to_a_rollback(kube):
    workload = paying(kube, "Deployment")
    spec = {"selector": workload["spec"]["selector"]["matchLabels"], "ports": [{"port": 80}]}
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "pay"}, "spec": spec}
    assert deploy(kube, workload, service)[0].returncode == 0
    assert deploy(kube, paying(kube, "Deployment", "PAYMENT_ADRR"), service)[0].returncode == 1

    for words in (["why", "svc/pay"], ["why", "-f", "app.json"], ["tree", "-f", "app.json"]):
        assert kube.run(*words).stdout.count("env PAYMENT_ADDR → PAYMENT_ADRR") == 1, words
    done = kube.run("wait", "svc/pay", "--crashes", "1", "--rollback")
    assert (done.returncode, "Nothing is rolled back" in done.stderr) == (1, True), done.stderr


def test_a_paused_rollout_is_rolled_back_and_another_tools_next_server_side_apply_has_no_conflict(kube):
    def apply_as_helm(variable):
        workload = paying(kube, "Deployment", variable, image=f"app:{variable}")
        workload["spec"]["replicas"] = 0
        kube.kubectl("apply", "--server-side", "--field-manager=helm", "-f", "-", stdin=json.dumps(workload))

    for number, variable in enumerate(("FIRST", "SECOND"), start=1):
        apply_as_helm(variable)
        until(lambda number=number: len(kube.get("replicasets")["items"]) == number)
    kube.kubectl("rollout", "pause", "deploy/pay")
    terminal = kube.dashboard()
    terminal.shows("revision 2")
    act(terminal, "U")
    terminal.shows("revision 3", ": done.")
    apply_as_helm("THIRD")
    spec = kube.get("deploy/pay")["spec"]
    assert ([each["name"] for each in spec["template"]["spec"]["containers"][0]["env"]], "paused" in spec) == (
        ["THIRD"],
        False,
    )


def test_the_way_back_passes_over_a_revision_that_never_worked_and_a_changed_config_map_is_named(kube):
    settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"a": "1"}}
    configured = {
        "envFrom": [{"configMapRef": {"name": "settings"}}],
        "readinessProbe": {"exec": {"command": ["true"]}},
    }
    kube.apply(settings, paying(kube, "Deployment", **configured))
    kube.await_rollout("deploy/pay")
    # Times have whole seconds, and a pod that started in the second of a change is taken to have run on it.
    started_by = now()
    until(lambda: now() > started_by)
    kube.apply(paying(kube, "Deployment", "WRONG", **configured))
    until(lambda: len(kube.get("replicasets")["items"]) == 2)
    kube.apply(settings | {"data": {"a": "2"}}, paying(kube, "Deployment", "WORSE", **configured))
    terminal = kube.dashboard(size=(220, 45))
    terminal.shows("since revision 1: env PAYMENT_ADDR → WORSE", "? pay", "ConfigMap/settings was changed")
    act(terminal, "U")
    terminal.shows("✓ Deployment/pay  1/1  revision 4")
