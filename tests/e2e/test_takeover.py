"""kdtui beside kubectl, on objects that kubectl made. Each step's dry run must show what the step then does."""

import json

import pytest
import yaml

from tests.support.kube import Kube
from tests.support.waiting import until

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
BEFORE = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {kept: a, dropped: b}, finalizers: []}
spec:
  replicas: 0
  minReadySeconds: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}, annotations: {dropped: x}}
    spec:
      nodeSelector: {zone: a, disk: ssd}
      containers:
      - name: app
        image: app:1
        args: [a, b]
        env: [{name: KEPT, value: "1"}, {name: DROPPED, value: "2"}, {name: MOVED, value: "3"}]
        ports: [{containerPort: 80}, {containerPort: 81}]
        readinessProbe: {httpGet: {port: 80}}
        resources: {limits: {memory: 1Gi, cpu: "1"}}
      - {name: sidecar, image: sidecar:1}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {clusterIP: None, selector: {app: web, tier: old}, ports: [{name: a, port: 80}, {name: b, port: 81}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data: {mode: a, dropped: b}
"""
AFTER = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {kept: a}}
spec:
  replicas: 0
  strategy: {type: Recreate}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      nodeSelector: {zone: a}
      containers:
      - name: app
        image: app:2
        args: [a]
        env: [{name: KEPT, value: "1"}, {name: MOVED, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
        ports: [{containerPort: 81}]
        readinessProbe: {tcpSocket: {port: 81}}
        resources: {limits: {memory: 1Gi}}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {clusterIP: None, selector: {app: web}, ports: [{name: b, port: 81}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data: {mode: b}
"""


def content(kube):
    items = kube.get("deploy/web", "svc/web", "cm/web")["items"]
    return [[item["metadata"].get("labels"), item.get("spec"), item.get("data")] for item in items]


def made_afresh(kube, text):
    with Kube(kube.cluster) as other:
        other.kubectl("create", "-f", "-", stdin=text)
        return content(other)


def apply(kube, text, *flags):
    """Gives the results, once the dry run has shown the same and changed nothing."""
    before = kube.get("cm,secret,svc", "--show-managed-fields")
    dry, real = [], []
    for results, more in ((dry, ["--dry-run"]), (real, [])):
        assert kube.get("cm,secret,svc", "--show-managed-fields") == before
        done = kube.run("apply", "-f", "-", "--diff", "-o", "json", *flags, *more, stdin=text)
        results += json.loads(done.stdout)["applied"]
    assert dry == real, json.dumps([dry, real], indent=1).replace(r"\n", "\n")
    return real


def outcomes(results):
    return [result["error"] or result["result"] for result in results]


@pytest.mark.parametrize("how", [["apply"], ["apply", "--server-side"], ["create", "--save-config"]], ids=" ".join)
def test_what_leaves_the_manifest_leaves_the_object_and_kubectl_can_go_on(kube, how):
    kube.kubectl(*how, "-f", "-", stdin=BEFORE)
    assert outcomes(apply(kube, AFTER)) == ["configured"] * 3
    assert content(kube) == made_afresh(kube, AFTER)
    assert outcomes(apply(kube, AFTER)) == ["unchanged"] * 3
    if "--server-side" not in how:
        kube.kubectl("apply", "-f", "-", stdin=BEFORE)
        assert content(kube) == made_afresh(kube, BEFORE)
        assert outcomes(apply(kube, BEFORE)) == ["unchanged"] * 3
    else:
        kube.kubectl(*how, "--field-manager=kdtui", "-f", "-", stdin=BEFORE)
        assert content(kube) == made_afresh(kube, BEFORE)


def test_an_object_that_kubectl_created_is_kdtui_s_once_it_has_applied_it(kube):
    kube.kubectl("create", "-f", "-", stdin=BEFORE)
    kube.kubectl("label", "cm/web", "by=hand")
    assert outcomes(apply(kube, BEFORE)) == ["unchanged"] * 3
    assert outcomes(apply(kube, AFTER)) == ["configured"] * 3
    expected = made_afresh(kube, AFTER)
    expected[2][0] = {"by": "hand"}
    assert content(kube) == expected


def settings(**data):
    return yaml.safe_dump({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "web"}, "data": data})


def test_a_real_conflict_needs_force_and_other_managers_keep_their_fields(kube):
    kube.kubectl("apply", "-f", "-", stdin=settings(mode="a", other="a"))
    kube.kubectl("patch", "cm/web", "--field-manager=operator", "-p", '{"data": {"mode": "x", "own": "y"}}')
    [result] = apply(kube, settings(mode="b", other="b"))
    assert result["error"] == 'It is in conflict with "operator", which has set .data.mode.'
    assert outcomes(apply(kube, settings(mode="b"), "--force-conflicts")) == ["configured"]
    assert kube.get("cm/web")["data"] == {"mode": "b", "own": "y"}


def test_a_field_that_was_edited_by_hand_leaves_too_and_one_that_another_tool_holds_is_told(kube):
    kube.kubectl("apply", "--server-side", "--field-manager=helm", "-f", "-", stdin=settings(shared="a"))
    kube.kubectl("apply", "-f", "-", stdin=settings(kept="a", edited="a", shared="a"))
    kube.kubectl("patch", "cm/web", "-p", '{"data": {"edited": "x"}}')
    [result] = apply(kube, settings(kept="a"))
    assert kube.get("cm/web")["data"] == {"kept": "a", "shared": "a"}
    [warning] = result["warnings"]
    assert 'does not have .data.shared, which stays in the object because "helm"' in warning


@pytest.mark.parametrize("how", [["apply"], ["create", "--save-config"], ["create"]], ids=" ".join)
def test_what_no_manifest_ever_named_stays_and_is_named_though_it_is_inside_a_default(kube, how):
    web = json.dumps(kube.workload("Deployment", "web", "true", {"replicas": 0}))
    kube.kubectl(*how, "-f", "-", stdin=web)
    kube.kubectl("set", "resources", "deploy/web", "--limits=memory=1Gi")
    pod = {"spec": {"securityContext": {"runAsUser": 1000}}}
    change = {"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": 0}}, "template": pod}}
    kube.kubectl("patch", "deploy/web", "-p", json.dumps(change))
    kube.kubectl("rollout", "restart", "deploy/web")
    before = kube.get("deploy/web")["spec"]
    for _ in range(2):
        [result] = apply(kube, web)
        named = sorted(warning.split(",")[0].rpartition(".")[2] for warning in result["warnings"])
        assert (result["result"], named) == ("unchanged", ["memory", "runAsUser"])
    assert kube.get("deploy/web")["spec"] == before


def test_a_variable_that_a_rollback_brought_back_is_told(kube):
    def web(*names):
        container = kube.container("true", env=[{"name": name, "value": "1"} for name in names])
        return json.dumps(kube.workload("Deployment", "web", [container], {"replicas": 0}))

    for count, names in enumerate(("AB", "A"), start=1):
        kube.run("apply", "-f", "-", stdin=web(*names))
        until(lambda count=count: len(kube.get("rs")["items"]) == count)
    kube.kubectl("rollout", "undo", "deploy/web")
    [result] = apply(kube, web("A"), "--force-conflicts")
    assert ["env[name=B], which stays" in warning for warning in result["warnings"]] == [True]


def test_kubectl_keeps_another_manager_s_key_of_a_secret_that_kdtui_has_applied(kube):
    text = "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {own: a}}"
    kube.kubectl("apply", "-f", "-", stdin=text)
    kube.kubectl("patch", "secret/s", "--field-manager=operator", "-p", '{"data": {"theirs": "eA=="}}')
    assert outcomes(apply(kube, text)) == ["unchanged"]
    kube.kubectl("apply", "-f", "-", stdin=text)
    assert kube.get("secret/s")["data"] == {"own": "YQ==", "theirs": "eA=="}
    [result] = apply(kube, text.replace("stringData", "data"))
    assert result["error"].startswith("data.own is not base64.")


@pytest.mark.parametrize("how", [["apply"], ["apply", "--server-side"], None], ids=["client", "server", "kdtui"])
def test_a_key_that_leaves_string_data_leaves_the_secret(kube, how):
    text = "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {%s}}"
    first = text % "kept: hunter2, dropped: hunter3"
    kube.kubectl(*how, "-f", "-", stdin=first) if how else kube.run("apply", "-f", "-", stdin=first)
    results = apply(kube, text % "kept: hunter4")
    assert kube.get("secret/s")["data"] == {"kept": "aHVudGVyNA=="}
    assert ("hunter" in str(results), "aHVud" in str(results)) == (False, False)


def test_defaults_do_not_keep_what_was_dropped_and_a_repeated_variable_is_taken(kube):
    variables = [{"name": "A", "value": "1"}, {"name": "A", "value": "2"}]
    web = kube.workload("Deployment", "web", [kube.container("true", env=variables)], {"replicas": 0})
    kube.run(
        "apply", "-f", "-", stdin=json.dumps(web).replace('"containers"', '"serviceAccountName": "x", "containers"')
    )
    web["spec"]["strategy"] = {"type": "Recreate"}
    [result] = apply(kube, json.dumps(web))
    spec = kube.get("deploy/web")["spec"]
    pod = spec["template"]["spec"]
    assert (spec["strategy"], pod.get("serviceAccountName")) == ({"type": "Recreate"}, None)
    assert (pod["containers"][0]["env"], "variable A" in result["warnings"][0]) == (variables[1:], True)
