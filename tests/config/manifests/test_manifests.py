import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from kdtui.config.manifests.loader import load_manifests
from kdtui.config.manifests.sources import name_for
from kdtui.model.errors import InputError
from kdtui.model.forward import Forward
from kdtui.model.kubernetes.selector import Selector
from kdtui.model.spec import LogRules, Spec, Target


def config_map(name):
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\n"


def names(*sources):
    return [document["metadata"]["name"] for document in load_manifests(sources).documents]


def refusal(*sources):
    with pytest.raises(InputError) as caught:
        load_manifests(sources)
    return str(caught.value)


def test_empty_documents_lists_json_and_odd_encodings_all_load():
    pods = json.dumps(
        {"apiVersion": "v1", "kind": "PodList", "items": [{"metadata": {"name": "c", "labels": {"x": "🙂"}}}]}
    )
    listed = "kind: List\napiVersion: v1\nitems:\n- {apiVersion: v1, kind: Secret, metadata: {name: b}}\n"
    text = f"---\n---\n# Source: nothing\n---\n{config_map('a')}---\n{listed}".replace("\n", "\r\n")
    assert names(text.encode("utf-8-sig"), pods.encode("utf-16")) == ["a", "b", "c"]


def test_scalars_mean_what_they_mean_to_kubectl():
    body = "x: &x {a: =, b: 2024-13-45, c: 22:22, d: 010, e: y, f: 1.10, g: 'on', h: !!str 1, i: 0x1F, j: ~}\n"
    body += "z: {<<: *x, a: own, 80: k}"
    [document] = load_manifests([f"{config_map('a')}{body}".encode()]).documents
    expected = {
        "a": "=",
        "b": "2024-13-45",
        "c": "22:22",
        "d": 8,
        "e": True,
        "f": 1.1,
        "g": "on",
        "h": "1",
        "i": 31,
        "j": None,
    }
    assert (document["x"], document["z"]) == (expected, expected | {"a": "own", "80": "k"})


def test_a_folder_is_read_in_order_and_other_yaml_is_skipped_with_a_notice(tmp_path):
    for name, text in {
        "b.yml": config_map("b"),
        "sub/c.yaml": config_map("c"),
        "a.yaml": config_map("a"),
        "values.yaml": "replicas: 2",
        ".git/x.yaml": "[",
        "notes.txt": "[",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert names(tmp_path) == ["a", "b", "c"]
    assert ["values.yaml" in notice for notice in load_manifests([tmp_path]).notices] == [True]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        (
            "a.yaml",
            f"{config_map('a')}---\n{config_map('b')}data: [\n",
            "a.yaml:9 (document 2): This is not valid YAML",
        ),
        (
            "a.yaml",
            f"{config_map('a')}---\napiVersion: v1\nkind: Pod\n",
            "a.yaml:5: document 2.metadata.name: It is missing",
        ),
        ("a.yaml", config_map("1.10"), "Put it in quotes"),
        ("a.yaml", "apiVersion: v1\nkind: Pod\nmetadata:\n  name: {{ .Release.Name }}\n", "helm template"),
        ("a.yaml", "{{- if .Values.on }}\napiVersion: v1\n{{- end }}\n", "helm template"),
        ("a.yaml", "# Nothing.\n", "There are no Kubernetes objects in"),
        ("kustomization.yaml", "resources: []", "use -k"),
        ("Chart.yaml", "name: x", "helm template"),
    ],
)
def test_what_cannot_be_used_says_where_and_what_to_run(tmp_path, name, text, words):
    (tmp_path / name).write_text(text)
    assert words in refusal(tmp_path / name)
    assert words in refusal(tmp_path)


def test_a_syntax_error_never_quotes_the_line():
    assert "hunter2" not in refusal(b"kind: Secret\nstringData:\n  password: hunter2: x\n")


def test_a_missing_file_and_an_empty_pipe_are_named(tmp_path):
    assert "nowhere.yaml: No such file" in refusal(tmp_path / "nowhere.yaml")
    assert "standard input" in refusal(b"")


def test_tilts_objects_become_specs_with_every_field():
    text = """\
apiVersion: v1
kind: List
items:
- apiVersion: tilt.dev/v1alpha1
  kind: KubernetesDiscovery
  metadata: {name: web, annotations: {tilt.dev/resource: web}}
  spec:
    cluster: default
    watches: [{name: web, namespace: shop, uid: 0b0e}, {namespace: jobs}]
    extraSelectors: [{matchLabels: {app: web}, matchExpressions: [{key: canary, operator: DoesNotExist}]}]
    podLogStreamTemplateSpec: {sinceTime: "2026-03-14T12:00:00Z", ignoreContainers: [istio-proxy]}
    portForwardTemplateSpec:
      forwards: [{localPort: 8000, containerPort: 0, host: localhost}, {containerPort: 80, host: 0.0.0.0, name: ui, path: /}]
  status: {pods: []}
- {apiVersion: tilt.dev/v1alpha1, kind: KubernetesDiscovery, metadata: {name: far}, spec: {cluster: edge, watches: [{namespace: a}]}}
"""  # noqa: E501
    web, far = load_manifests([text.encode()]).discoveries
    assert far.context == "edge"
    assert web == Spec(
        name="web",
        namespace="shop",
        targets=(Target(name="web", namespace="shop", uid="0b0e"), Target(namespace="jobs")),
        selectors=(Selector.parse("app=web,!canary"),),
        logs=LogRules(since=datetime(2026, 3, 14, 12, tzinfo=UTC), ignore=("istio-proxy",)),
        forwards=(Forward(local=8000), Forward(remote=80)),
    )


def test_of_an_object_defined_twice_the_last_counts_with_a_notice():
    found = load_manifests([f"{config_map('a')}data: 1\n---\n{config_map('a')}data: 2".encode()])
    assert ([document["data"] for document in found.documents], len(found.notices)) == ([2], 1)


@pytest.mark.parametrize("create", [Path.touch, Path.mkdir], ids=["files", "folders"])
def test_a_folder_with_too_much_in_it_is_refused_however_few_are_manifests(tmp_path, monkeypatch, create):
    monkeypatch.setattr("kdtui.config.manifests.loader._MOST_ENTRIES", 10)
    (tmp_path / "a.yaml").write_text(config_map("a"))
    (tmp_path / "other").mkdir()
    for number in range(8):
        create(tmp_path / "other" / str(number))
    assert names(tmp_path) == ["a"]
    create(tmp_path / "other" / "one more")
    assert f"{tmp_path} holds more than the limit of 10 files and folders." in refusal(tmp_path)


@pytest.mark.parametrize(
    ("data", "expected", "repeats"),
    [
        pytest.param("{a: x, a: y1}", {"a": "y1"}, 1, id="a repeated key"),
        pytest.param("{<<: {a: x}, a: own}", {"a": "own"}, 0, id="a key after a merge"),
        pytest.param("{a: own, <<: {a: x, b: z}}", {"a": "x", "b": "z"}, 1, id="a merge after a key"),
        pytest.param("{<<: {a: one}, <<: {a: two}}", {"a": "two"}, 0, id="two merges"),
        pytest.param("{<<: [{a: one}, {a: two}]}", {"a": "one"}, 0, id="a list of merges"),
        pytest.param("{a: !!binary aGk=, b: !!binary /w==}", {"a": "hi", "b": "\ufffd"}, 0, id="binary"),
    ],
)
def test_yaml_means_what_it_does_to_kubectl(data, expected, repeats):
    found = load_manifests([f"{config_map('a')}data: {data}".encode()])
    assert (found.documents[0]["data"], len(found.notices)) == (expected, repeats)
    assert all(notice.startswith("standard input:") and "last one counts" in notice for notice in found.notices)


@pytest.mark.parametrize(
    ("indent", "gap", "lines"), [(None, "\n", [1, 2]), (2, "\r\n\r\n", [1, 9]), (None, "", [1, 2])]
)
def test_json_objects_in_a_row_are_documents_with_their_lines(indent, gap, lines):
    objects = [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}} for name in ("}{", "🙂")]
    found = load_manifests([gap.join(json.dumps(each, indent=indent) for each in objects).encode()])
    assert (found.documents, [each.origin for each in found.objects]) == (
        objects,
        [f"standard input:{n}" for n in lines],
    )


@pytest.mark.parametrize(
    ("objects", "name"),
    [
        pytest.param(
            [("Service", "a", {"app.kubernetes.io/instance": "shop"}), ("Job", "b", {})], "shop", id="release"
        ),
        pytest.param(
            [("Job", "a", {"app.kubernetes.io/instance": "release-name", "app.kubernetes.io/name": "chart"})],
            "chart",
            id="no release",
        ),
        pytest.param(
            [("Secret", "s", {}), ("Job", "a", {"app": "x"}), ("Job", "b", {"app": "y"})], "a +1", id="workloads"
        ),
        pytest.param([("Secret", "s", {})], "s", id="one object"),
    ],
)
def test_piped_manifests_are_named_after_their_application(objects, name):
    documents = [{"kind": kind, "metadata": {"name": name, "labels": labels}} for kind, name, labels in objects]
    assert name_for(documents) == name


def test_an_object_of_a_chart_is_named_with_its_template():
    text = "".join(f"---\n# Source: shop/templates/{name}.yaml\n{config_map(name)}\n" for name in "ab")
    assert [each.origin.partition(" (")[2] for each in load_manifests([text.encode()]).objects] == [
        "shop/templates/a.yaml)",
        "shop/templates/b.yaml)",
    ]


def test_a_password_that_looks_like_an_alias_is_not_quoted():
    with pytest.raises(InputError, match="needs quotes") as refused:
        load_manifests([b"stringData: {password: *hunter2}"])
    assert "hunter2" not in str(refused.value)


@pytest.mark.parametrize(
    "preamble",
    [
        "Pulled: registry.example/web:1.2.3\nDigest: sha256:07\n---\n",
        "Saving 1 charts\nDownloading db from repo oci://registry.example\n---\n# Source: web/templates/a.yaml\n",
    ],
)
def test_what_helm_prints_before_its_first_document_is_skipped(preamble):
    manifests = load_manifests([(preamble + config_map("a")).encode()])
    [manifest] = manifests.objects
    assert manifests.notices == ["Skipped what Helm printed before the first document in standard input."]
    assert manifest.origin.startswith(f"standard input:{preamble.count(chr(10)) + 1}")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("kind.yaml", "kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4\nnodes: [{role: worker}]"),
        ("skaffold.yaml", "apiVersion: skaffold/v4beta6\nkind: Config\nmetadata: {name: shop}"),
        ("helmfile.yaml", "releases:\n{{ range .Values.apps }}\n- name: {{ . }}\n  kind: x\n{{ end }}"),
        ("tsconfig.json", '{\n  // A comment.\n  "strict": true, /* "a": [ */\n}'),
    ],
)
def test_another_tool_s_file_in_a_folder_is_skipped_but_a_broken_manifest_is_not(name, text):
    Path("a.yaml").write_text(config_map("a"))
    Path(name).write_text(text)
    manifests = load_manifests([Path()])
    assert (len(manifests.objects), manifests.notices) == (1, [f"Skipped what is not a Kubernetes object in {name}."])
    Path("b.yaml").write_text(config_map("{b"))
    assert refusal(Path()).startswith("b.yaml:")


def test_the_files_of_a_folder_may_repeat_an_object_but_not_disagree_on_it():
    for name in ("a.yaml", "b.yaml"):
        Path(name).write_text(config_map("a"))
    assert names(Path()) == ["a"]
    Path("b.yaml").write_text(config_map("a") + "data: {db: prod}")
    assert "ConfigMap/a is defined in a.yaml:1, and differently in b.yaml:1." in refusal(Path())
    assert names(Path("a.yaml"), Path("b.yaml")) == ["a"]
