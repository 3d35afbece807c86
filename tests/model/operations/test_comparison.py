import json

import pytest
import yaml

from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import LAST_APPLIED
from kdtui.model.operations.comparison import compare

WIDGET = kinds.Kind("example.com", "Widget", "v1", "widgets")
POLICY = kinds.NETWORK_POLICY
BINDING = kinds.Kind("rbac.authorization.k8s.io", "RoleBinding", "v1", "rolebindings")


def document(kind, text, **metadata):
    return {
        "apiVersion": kind.api_version,
        "kind": kind.name,
        "metadata": {"name": "web", **metadata},
        **yaml.safe_load(text),
    }


def differences(kind, manifest, live, *, is_autoscaled=False, **metadata):
    return compare(
        kind, document(kind, manifest), document(kind, live, **metadata), is_autoscaled=is_autoscaled
    ).differences


def pods(container, spec=""):
    return f"spec: {{template: {{spec: {{containers: [{{name: app, {container}}}], {spec}}}}}}}"


@pytest.mark.parametrize(
    ("manifest", "live", "words"),
    [
        ("image: 'app:2'", "image: 'app:2', imagePullPolicy: Always", ""),
        ("image: 'app:2'", "image: 'mirror.example/app:2@sha256:abc'", ""),
        ("image: docker.io/library/app", "image: 'mirror.example/library/app:latest'", ""),
        ("image: 'app:2'", "image: 'app:1'", "image app:1 → app:2"),
        ("image: 'app:2'", "image: 'myapp:2'", "image myapp:2 → app:2"),
        ("resources: {limits: {cpu: 0.5, memory: 1024Mi}}", "resources: {limits: {cpu: 500m, memory: 1Gi}}", ""),
        ("resources: {limits: {cpu: 0m}}", "resources: {limits: {cpu: '0'}}", ""),
        ("resources: {limits: {memory: 1G}}", "resources: {limits: {memory: 1Gi}}", "memory limit 1Gi → 1G"),
        ("env: [{name: A, value: '1.0'}]", "env: [{name: A, value: '1'}]", "env A 1 → 1.0"),
        ("env: [{name: A, value: ''}]", "env: [{name: A}]", ""),
        ("env: [{name: A, value: ''}]", "env: [{name: A, value: x}]", 'env A x → ""'),
        ("env: [{name: A, value: x}]", "env: [{name: PROXY, value: y}, {name: A, value: x}]", ""),
        ("env: [{name: A, value: x}, {name: A, value: z}]", "env: [{name: A, value: z}]", ""),
        (
            "env: [{name: PASSWORD, value: swordfish}]",
            "env: [{name: PASSWORD, value: hunter2}]",
            "env PASSWORD changed",
        ),
        ("resources: {limits: {cpu: 0.0005}}", "resources: {limits: {cpu: 1m}}", ""),
        ("env: [{name: A, value: $(B)}, {name: B}]", "env: [{name: B}, {name: A, value: $(B)}]", "env changed"),
        ("env: [{name: A}, {name: B}]", "env: [{name: B}, {name: A}]", ""),
        ("args: []", "args: [a]", "args a removed"),
        ("args: [a]", "args: [a, --debug]", "args --debug removed"),
        ("stdin: false, ports: [], lifecycle: {}, workingDir: null", "image: a", ""),
        ("stdin: false", "stdin: true", "stdin true → false"),
        (
            "imagePullPolicy: '', livenessProbe: {periodSeconds: 0}",
            "imagePullPolicy: Never, livenessProbe: {periodSeconds: 10}",
            "",
        ),
        ("ports: [{containerPort: 80}]", "ports: [{containerPort: 80, protocol: TCP}]", ""),
    ],
)
def test_a_container_is_compared_by_what_its_fields_mean(manifest, live, words):
    assert differences(kinds.DEPLOYMENT, pods(manifest), pods(live)) == words


def test_admission_may_add_to_the_lists_of_a_pod_but_a_role_has_only_its_rules():
    tolerations = "tolerations: [{key: a}]", "tolerations: [{key: b}, {key: a}]"
    assert differences(kinds.DEPLOYMENT, *(pods("image: a", each) for each in tolerations)) == ""
    role = kinds.Kind("rbac.authorization.k8s.io", "Role", "v1", "roles")
    assert differences(role, "rules: [{verbs: [get]}]", "rules: [{verbs: [get]}, {verbs: [list]}]") == "rules changed"


@pytest.mark.parametrize(
    ("manager", "is_autoscaled", "words"),
    [("kubectl", False, "replicas 5 → 2"), ("kubectl", True, ""), ("keda", False, "")],
)
def test_replicas_are_compared_unless_something_scales_them(manager, is_autoscaled, words):
    scaler = {"manager": manager, "subresource": "scale", "fieldsV1": {"f:spec": {"f:replicas": {}}}}
    sides = "spec: {replicas: 2}", "spec: {replicas: 5}"
    assert differences(kinds.DEPLOYMENT, *sides, is_autoscaled=is_autoscaled, managedFields=[scaler]) == words


@pytest.mark.parametrize(
    ("kind", "manifest", "live", "words"),
    [
        (kinds.CONFIG_MAP, "data: {A: twenty}", "data: {A: '20', B: x}", "A 20 → twenty"),
        (kinds.CONFIG_MAP, "data: {A: ''}", "data: {}", "A added"),
        (kinds.SECRET, "stringData: {A: plum}", "{data: {A: cGx1bQ==}, type: Opaque}", ""),
        (kinds.SECRET, 'data: {A: "cGx1\\nbQ==\\n"}', "data: {A: cGx1bQ==}", ""),
        (kinds.CONFIG_MAP, "data: {A: null}", "data: {A: ''}", ""),
        (kinds.SERVICE, "spec: {selector: {a: b}}", "spec: {selector: {a: b, c: d}}", "selector c d → none"),
        (POLICY, "spec: {podSelector: {}}", "spec: {podSelector: {}, policyTypes: [Ingress]}", ""),
        (
            POLICY,
            "spec: {ingress: [{ports: [{port: 1}]}]}",
            "spec: {ingress: [{ports: [{port: 1, protocol: TCP}]}]}",
            "",
        ),
        (POLICY, "spec: {egress: [{to: [{namespaceSelector: {}}]}]}", "spec: {egress: [{to: [{}]}]}", "egress changed"),
        (POLICY, "spec: {ingress: [{}]}", "spec: {ingress: [{ports: [{port: 1}]}]}", "ingress changed"),
        (
            POLICY,
            "spec: {podSelector: {}}",
            "spec: {podSelector: {matchLabels: {a: b}}}",
            "podSelector matchLabels a b → none",
        ),
        (kinds.INGRESS, "spec: {rules: [{http: {}}]}", "spec: {rules: [{host: a, http: {}}]}", "rules changed"),
        (BINDING, "subjects: [{name: a}]", "subjects: [{name: a, apiGroup: x}]", ""),
        (BINDING, "subjects: [{name: a}]", "subjects: [{name: a}, {name: b}]", "subjects b removed"),
        (kinds.SERVICE, "spec: {selector: {a: b}}", "spec: {selector: {a: b, rollouts-pod-template-hash: x}}", ""),
        (
            WIDGET,
            "spec: {prefix: '', tags: [], chart: '1.1'}",
            "spec: {prefix: a, tags: [x], chart: '1.10'}",
            'prefix a → "", tags x removed, chart 1.10 → 1.1',
        ),
        (kinds.SECRET, "stringData: {A: pear}", "data: {A: cGx1bQ==}", "A changed"),
        (
            kinds.SERVICE,
            "spec: {clusterIP: '', ports: [{port: 80}]}",
            "spec: {clusterIP: 10.0.0.1, ports: [{port: 80, targetPort: 80}]}",
            "",
        ),
        (WIDGET, "spec: {duration: 24h}", "spec: {duration: 24h0m0s}", ""),
        (WIDGET, "spec: {version: '1.10'}", "spec: {version: '1.1'}", "version 1.1 → 1.10"),
    ],
)
def test_other_kinds(kind, manifest, live, words):
    assert differences(kind, manifest, live) == words


@pytest.mark.parametrize(
    ("operation", "has_applied_it", "words"),
    [("Apply", True, "B removed"), ("Update", True, "B removed"), ("Apply", False, ""), ("Update", False, "")],
)
def test_what_has_left_the_manifest_differs_only_if_the_deployer_set_it(operation, has_applied_it, words):
    def owning(manager, *keys):
        return {"manager": manager, "operation": operation, "fieldsV1": {"f:data": {f"f:{key}": {} for key in keys}}}

    managers = [owning("helm", "A", "B")] if has_applied_it else [owning("helm", "A"), owning("operator", "B")]
    assert differences(kinds.CONFIG_MAP, "data: {A: x}", "data: {A: x, B: y}", managedFields=managers) == words


def test_a_field_that_kubectl_applied_and_that_has_left_the_manifest_differs_but_a_default_does_not():
    fields = {"f:spec": {"f:replicas": {}, "f:minReadySeconds": {}, "f:revisionHistoryLimit": {}}}
    metadata = {
        "annotations": {LAST_APPLIED: json.dumps({"spec": {"replicas": 1, "minReadySeconds": 5}})},
        "managedFields": [{"manager": "kubectl-client-side-apply", "operation": "Update", "fieldsV1": fields}],
    }
    live = "spec: {replicas: 1, minReadySeconds: 5, revisionHistoryLimit: 10}"
    assert differences(kinds.DEPLOYMENT, "spec: {replicas: 1}", live, **metadata) == "minReadySeconds 5 → none"


@pytest.mark.parametrize(
    ("manager", "operation", "manifest", "words"),
    [
        ("helm", "Apply", "workingDir: '', args: [a]", "workingDir /a → none"),
        ("helm", "Apply", "workingDir: null, args: [a]", "workingDir /a → none"),
        ("helm", "Update", "workingDir: /a", "args a removed"),
        ("kubectl-create", "Update", "workingDir: /a", "args a removed"),
        ("kubectl-edit", "Update", "workingDir: /a", ""),
    ],
)
def test_a_field_of_a_container_may_leave_in_several_ways(manager, operation, manifest, words):
    container = {'k:{"name":"app"}': {"f:name": {}, "f:workingDir": {}, "f:args": {}}}
    fields = {"f:spec": {"f:template": {"f:spec": {"f:containers": container}}}}
    managers = [{"manager": manager, "operation": operation, "fieldsV1": fields}]
    assert (
        differences(kinds.DEPLOYMENT, pods(manifest), pods("workingDir: /a, args: [a]"), managedFields=managers)
        == words
    )


@pytest.mark.parametrize(("live", "words"), [("[{key: a}]", "tolerations removed"), ("[{key: a}, {key: b}]", "")])
def test_a_toleration_has_left_if_kubectl_applied_all_that_there_are(live, words):
    fields = {"f:spec": {"f:template": {"f:spec": {"f:tolerations": {}}}}}
    metadata = {
        "annotations": {LAST_APPLIED: json.dumps(yaml.safe_load(pods("image: a", "tolerations: [{key: a}]")))},
        "managedFields": [{"manager": "kubectl-client-side-apply", "operation": "Update", "fieldsV1": fields}],
    }
    sides = (pods("image: a", f"tolerations: {each}") for each in ("[]", live))
    assert differences(kinds.DEPLOYMENT, *sides, **metadata) == words
