import json
from pathlib import Path

import yaml

from tests.support.command import kdtui
from tests.support.kube import Kube

ODD = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: odd, labels: &labels {since: 2024-01-01}, annotations: *labels}
data: {sign: =, ports: 22:22, "on": "off", text: "é🙂", lines: "a\\nb\\n"}
---
---
apiVersion: v1
kind: Secret
metadata: {name: secret}
stringData: {password: hunter2}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 0
  paused: no
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: app, image: app}]
      volumes: [{name: v, secret: {secretName: secret, defaultMode: 0440}}]
"""


NEEDED = (("ServiceAccount", "web"), ("Secret", "s"), ("ConfigMap", "c"))


def outcomes(done):
    return [line.split()[1] for line in done.stdout.splitlines()]


def test_kdtui_and_kubectl_apply_equal_objects_and_each_outcome_is_reported(kube):
    def objects(where):
        items = where.get("cm/odd", "secret/secret", "deploy/web")["items"]
        return [
            {**it, "status": None, "metadata": [it["metadata"].get(key) for key in ("name", "labels")]} for it in items
        ]

    assert outcomes(kube.run("apply", "-f", "-", "--dry-run", stdin=ODD)) == ["created"] * 3
    assert kube.get("deploy,secrets")["items"] == []
    assert outcomes(kube.run("apply", "-f", "-", stdin=ODD)) == ["created"] * 3
    with Kube(kube.cluster) as other:
        other.kubectl("apply", "--server-side", "-f", "-", stdin=ODD)
        assert objects(kube) == objects(other)
    changed = kube.run("apply", "-f", "-", stdin=ODD.replace("hunter2", "hunter3"))
    assert outcomes(changed) == ["unchanged", "configured", "unchanged"]

    kube.kubectl("patch", "cm/odd", "--field-manager=colleague", "-p", '{"data": {"sign": "+"}}')
    conflict = kube.run("apply", "-f", "-", stdin=ODD)
    assert (conflict.returncode, '"colleague"' in conflict.stderr, "--force-conflicts" in conflict.stderr) == (
        1,
        True,
        True,
    )
    assert outcomes(kube.run("apply", "-f", "-", "--force-conflicts", stdin=ODD))[0] == "configured"
    managers = kube.get("cm/odd", "--show-managed-fields")["metadata"]["managedFields"]
    assert [(it["manager"], it["operation"]) for it in managers] == [("kdtui", "Apply")]


def test_a_broken_file_applies_nothing_and_a_refusal_shows_no_secret(kube):
    Path("a.yaml").write_text(ODD)
    Path("b.yaml").write_text("kind: [")
    done = kube.run("apply", "-f", ".")
    assert (done.returncode, "b.yaml:2" in done.stderr, kube.get("secrets")["items"]) == (2, True, [])
    done = kube.run(
        "apply", "-f", "-", stdin="{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {pin: 8675309}}"
    )
    assert (done.returncode, "Secret/s was not applied" in done.stderr, "8675309" in done.stderr) == (2, True, False)


def test_definitions_go_first_and_a_custom_owner_is_followed_from_before_its_kind_exists(kube):
    group = f"{kube.namespace}.example.com"
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
    names = {"kind": "Widget", "plural": "widgets", "shortNames": ["wd"]}
    definition = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"widgets.{group}"},
        "spec": {"group": group, "scope": "Namespaced", "names": names, "versions": [version]},
    }
    widget = {"apiVersion": f"{group}/v1", "kind": "Widget", "metadata": {"name": "w"}}
    Path("app.yaml").write_text(yaml.safe_dump_all([widget, kube.pod("pod", "sleep 999"), definition]))
    kube.callback(kube.kubectl, "delete", "crd", f"widgets.{group}", "--ignore-not-found", "--wait=false")
    events = kube.start("events", f"wd.{group}/w", "-o", "json")
    events.until(lambda: "has no kind" in events.stderr)

    assert outcomes(kube.run("apply", "-f", "app.yaml", "--dry-run")) == ["created"] * 3
    done = kube.run("apply", "-f", "app.yaml", "--wait", "--settle", "0")
    assert (done.returncode, done.stdout.split()[0], done.stdout.splitlines()[-1]) == (
        0,
        f"CustomResourceDefinition/widgets.{group}",
        "app: ready",
    )
    owner = {key: widget[key] for key in ("apiVersion", "kind")} | {
        "name": "w",
        "uid": kube.get(f"widgets.{group}/w")["metadata"]["uid"],
    }
    kube.kubectl("patch", "pod/pod", "-p", json.dumps({"metadata": {"ownerReferences": [owner]}}))
    events.until(lambda: events.records("pod-added"))
    kube.kubectl("delete", "crd", f"widgets.{group}")
    events.until(lambda: any((it["kind"], it["status"]) == ("Widget", "NotFound") for it in events.records("status")))


def test_a_healthy_first_deploy_in_the_worst_order_leaves_no_warning(kube):
    namespace = f"{kube.namespace}-new"
    kube.callback(kube.kubectl, "delete", "namespace", namespace, "--wait=false")
    container = kube.container("sleep 999", envFrom=[{"secretRef": {"name": "s"}}])
    volumes = [{"name": "v", "configMap": {"name": "c"}}]
    documents = [
        kube.workload("Deployment", "web", [container], serviceAccountName="web", volumes=volumes),
        kube.pod("bare", "sleep 999"),
        *({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}} for kind, name in NEEDED),
    ]
    for document in documents:
        document["metadata"]["namespace"] = namespace
    documents.append({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
    words = ["apply", "-f", "-", "--wait", "--settle=0", "-o", "json", "--context", kube.cluster.context]
    done = kdtui(*words, environment=kube.environment, stdin=yaml.safe_dump_all(documents))
    document = json.loads(done.stdout)
    assert (document["outcome"], document["specs"][0]["health"]) == ("met", "healthy"), done.stderr
    assert kube.get("events", "-n", namespace, "--field-selector=type=Warning")["items"] == []


def test_a_changed_job_gets_a_sentence_with_the_command_that_helps(kube):
    def job(script):
        return json.dumps(kube.workload("Job", "task", script, {"suspend": True}, restartPolicy="Never"))

    kube.run("apply", "-f", "-", stdin=job("true"))
    done = kube.run("apply", "-f", "-", stdin=job("false"))
    assert (done.returncode, f"kubectl delete -n {kube.namespace} job.batch/task" in done.stderr) == (2, True)
    assert len(done.stderr) < 400
