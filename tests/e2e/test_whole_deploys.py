"""A deploy is a template, its configuration and its hooks, and the way back takes all of it, or says that it cannot."""

import base64
import json
import os
import subprocess
from pathlib import Path

from tests.e2e.test_acting import deploy
from tests.support.command import kdtui
from tests.support.kube import LOCAL_KUBECTL
from tests.support.waiting import until

NEEDS_A_GOOD_MODE = 'test "$MODE" = good || exit 1; touch /tmp/ready; sleep 999'
PROBE = {"exec": {"command": ["cat", "/tmp/ready"]}, "periodSeconds": 1}


def application(kube, mode):
    """Only `api` minds the mode. `worker` and `report` share its ConfigMap, and `other` does not."""

    def workload(name, script, *sources):
        container = kube.container(script, envFrom=list(sources), readinessProbe=PROBE)
        made = kube.workload("Deployment", name, [container])
        made["spec"]["template"]["metadata"]["annotations"] = {"checksum": mode}
        return made

    settings, keys = {"configMapRef": {"name": "settings"}}, {"secretRef": {"name": "keys"}}
    job = kube.workload("Job", "report", [kube.container(f"echo {mode}", envFrom=[settings])], restartPolicy="Never")
    schedule = {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": job["spec"]}}
    return [
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"MODE": mode, mode: "1"}},
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}, "stringData": {"KEY": f"plum-{mode}"}},
        workload("api", NEEDS_A_GOOD_MODE, settings),
        workload("worker", "touch /tmp/ready; sleep 999", settings, keys),
        workload("other", "touch /tmp/ready; sleep 999"),
        {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "report"}, "spec": schedule},
    ]


def helm(kube, *words):
    kube.cluster.need_local()
    command = [LOCAL_KUBECTL.with_name("helm"), *words, "-n", kube.namespace]
    return subprocess.run(command, env=os.environ | kube.environment, capture_output=True, text=True).returncode


def upgrade(kube, *documents):
    Path("chart/templates").mkdir(parents=True, exist_ok=True)
    Path("chart/Chart.yaml").write_text("{apiVersion: v2, name: shop, version: 1.0.0}")
    Path("chart/templates/all.yaml").write_text("".join(f"---\n{json.dumps(each, indent=1)}\n" for each in documents))
    return helm(kube, "upgrade", "--install", "shop", "chart")


def test_a_failed_apply_goes_back_with_its_configuration_and_all_that_shares_it_time_after_time(kube):
    assert deploy(kube, *application(kube, "good"))[0].returncode == 0
    for mode in ("bad", "worse"):
        done, report = deploy(kube, *application(kube, mode), flags=["--rollback"])
        assert (f"ConfigMap/settings MODE good → {mode}" in done.stderr, "plum" in done.stderr + done.stdout) == (
            True,
            False,
        ), done.stderr
        rolled_back = [(each["name"], each["ready"], each["doubts"]) for each in report["rolledBack"]]
        assert rolled_back == [("api", True, []), ("worker", True, [])], done.stderr
        assert "has not failed, and is not rolled back: Deployment/other." in done.stderr
        assert [each["name"] for each in report["restored"]] == ["settings", "keys", "report"]
        assert kube.get("configmap/settings")["data"] == {"MODE": "good", "good": "1"}
        assert base64.b64decode(kube.get("secret/keys")["data"]["KEY"]) == b"plum-good"
    assert "older than" not in kube.run("why").stdout
    kube.kubectl("delete", "pods", "-l", "app=api")
    done = kube.run("wait", "deploy/api", "--settle", "1s", "--crashes", "1")
    assert done.returncode == 0, done.stderr


def test_a_pod_of_the_failed_deploy_that_is_still_ending_casts_no_doubt_on_the_rollback(kube):
    def documents(mode):
        settings, keys, api, worker, *_ = application(kube, mode)
        worker["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = 1 if mode == "good" else 90
        return settings, keys, api, worker

    assert deploy(kube, *documents("good"))[0].returncode == 0
    done, _ = deploy(kube, *documents("bad"), flags=["--rollback", "--crashes", "3"])
    assert "Deployment/worker is ready again." in done.stderr, done.stderr
    pods = kube.get("pods", "-l", "app=worker")["items"]
    ending = [pod for pod in pods if "deletionTimestamp" in pod["metadata"]]
    assert [pod["status"]["containerStatuses"][0]["ready"] for pod in ending] == [True]


def test_an_apply_that_only_removes_a_key_which_the_next_pod_needs_fails_and_is_taken_back(kube):
    def documents(**data):
        variable = {"name": "MODE", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": "MODE"}}}
        settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": data}
        return settings, kube.workload("Deployment", "api", [kube.container("sleep 999", env=[variable])])

    assert deploy(kube, *documents(MODE="good"))[0].returncode == 0
    done, _ = deploy(kube, *documents(MOOD="good"), flags=["--rollback", "--patience", "1s"])
    assert (done.returncode, "has no key MODE" in done.stderr, "api is ready again." in done.stderr) == (
        1,
        True,
        True,
    ), done.stderr
    assert kube.get("configmap/settings")["data"] == {"MODE": "good"}


def test_what_the_apply_made_keeps_the_key_that_it_needs_and_a_suspended_cron_job_stays_so(kube):
    assert deploy(kube, *application(kube, "good"))[0].returncode == 0
    *documents, report = application(kube, "bad")
    report["spec"]["suspend"] = True
    variable = {"name": "NEW", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": "bad"}}}
    mailer = kube.workload("Deployment", "mailer", [kube.container("sleep 999", env=[variable])])
    done, _ = deploy(kube, *documents, report, mailer, flags=["--rollback"])
    assert ("ConfigMap/settings keeps bad" in done.stderr, "api is ready again" in done.stderr) == (True, False)
    assert kube.get("configmap/settings")["data"] == {"MODE": "good", "good": "1", "bad": "1"}
    spec = kube.get("cronjob/report")["spec"]
    assert (spec["suspend"], "echo good" in str(spec["jobTemplate"])) == (True, True)


def test_a_wait_for_manifests_that_nobody_applies_times_out_and_rolls_nothing_back(kube):
    kube.apply(*application(kube, "old"))
    kube.apply(*application(kube, "good"))
    Path("good.json").write_text("\n".join(map(json.dumps, application(kube, "good"))))
    assert kube.run("wait", "-f", "good.json", "--settle", "1s").returncode == 0
    Path("next.json").write_text("\n".join(map(json.dumps, application(kube, "next"))))
    done = kube.run("wait", "-f", "next.json", "--timeout", "3s", "--rollback", "-o", "json")
    assert (done.returncode, json.loads(done.stdout)["rolledBack"]) == (124, []), done.stderr
    assert ("MODE good → next, good removed, next added" in done.stderr, "plum" in done.stderr) == (True, False), (
        done.stderr
    )


def test_kubectl_strands_no_container_after_a_rollback(kube):
    def web(sidecar, script):
        return kube.workload("Deployment", "web", [kube.container("sleep 999"), kube.container(script, sidecar)])

    kube.apply(web("shipper", "sleep 999"))
    kube.await_rollout("deploy/web")
    kube.apply(web("forwarder", "exit 1"))
    assert "ready again" in kube.run("wait", "deploy/web", "--crashes", "1", "--settle", "3s", "--rollback").stderr
    kube.apply(web("forwarder", "sleep 999"))
    containers = kube.get("deploy/web")["spec"]["template"]["spec"]["containers"]
    assert [each["name"] for each in containers] == ["app", "forwarder"]


def test_under_helm_a_rollback_says_what_stays_and_gives_a_command_that_works(kube):
    assert upgrade(kube, *application(kube, "good")[:3]) == 0
    assert kube.run("wait", "--release", "shop", "--settle", "1s").returncode == 0
    upgrade(kube, *application(kube, "bad")[:3])
    assert kube.run("wait", "deploy/api", "--crashes", "1", "--record", "why.gz").returncode == 1
    assert "helm rollback shop 1 " in kdtui("why", "--replay", "why.gz").stdout
    done = kube.run("wait", "--release", "shop", "--crashes", "1", "--rollback", "--settle", "1s", "-o", "json")
    assert [each["ready"] for each in json.loads(done.stdout)["rolledBack"]] == [False], done.stderr
    assert ("ready again" in done.stderr, f"helm rollback shop 1 -n {kube.namespace}" in done.stderr) == (False, True)
    assert helm(kube, "rollback", "shop", "1") == 0
    assert kube.get("configmap/settings")["data"]["MODE"] == "good"

    migration = kube.workload("Job", "shop-migrate", "exit 1", {"backoffLimit": 0}, restartPolicy="Never")
    migration["metadata"]["annotations"] = {"helm.sh/hook": "pre-upgrade"}
    assert upgrade(kube, *application(kube, "good")[:3], migration) == 1
    done = kube.run("why", "--release", "shop")
    assert (done.returncode, "Job/shop-migrate" in done.stdout) == (1, True)
    recorded = json.loads(kube.run("history", "--release", "shop", "-o", "json").stdout)["release"]["revisions"]
    assert [each["status"] for each in recorded] == ["failed", "deployed", "superseded", "superseded"]


def test_a_rollout_is_aborted_through_its_status(kube):
    """The API server has the CRD's shape, with a status subresource. The test plays the controller."""
    kube.cluster.need_local()
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": "v1alpha1", "served": True, "storage": True, "schema": schema, "subresources": {"status": {}}}
    names = {"kind": "Rollout", "plural": "rollouts"}
    definition = {"group": "argoproj.io", "scope": "Namespaced", "names": names, "versions": [version]}
    metadata = {"name": "rollouts.argoproj.io"}
    kube.apply(
        {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": metadata,
            "spec": definition,
        }
    )
    kube.kubectl("wait", "crd/rollouts.argoproj.io", "--for=condition=Established")
    rollout = kube.workload("Rollout", "web", "exit 1", {"replicas": 1}) | {"apiVersion": "argoproj.io/v1alpha1"}
    rollout["metadata"]["annotations"] = {"rollout.argoproj.io/revision": "2"}
    kube.apply(rollout)
    owner = {"apiVersion": rollout["apiVersion"], "kind": "Rollout", "name": "web", "controller": True}
    owner["uid"] = kube.get("rollout/web")["metadata"]["uid"]
    for number, script in enumerate(["sleep 999", "exit 1"], start=1):
        replica_set = kube.workload("ReplicaSet", "web", script)
        labels = replica_set["spec"]["selector"]["matchLabels"] = {
            "app": "web",
            "rollouts-pod-template-hash": f"h{number}",
        }
        replica_set["spec"]["template"]["metadata"]["labels"] = labels
        annotations = {"rollout.argoproj.io/revision": str(number)}
        replica_set["metadata"] = {
            "name": f"web-h{number}",
            "labels": labels,
            "annotations": annotations,
            "ownerReferences": [owner],
        }
        kube.apply(replica_set)
    status = {"observedGeneration": "1", "phase": "Progressing", "stableRS": "h1", "currentPodHash": "h2"}
    kube.kubectl("patch", "rollout/web", "--subresource=status", "--type=merge", "-p", json.dumps({"status": status}))
    until(lambda: kube.get("replicaset/web-h1")["status"].get("readyReplicas"))

    done = kube.run("wait", "rollout/web", "--crashes", "1", "--settle", "1s", "--rollback")
    assert (done.returncode, "serves its stable revision again" in done.stderr) == (1, True), done.stderr
    live = kube.get("rollout/web")
    assert (live["status"]["abort"], live["spec"]) == (True, rollout["spec"])
