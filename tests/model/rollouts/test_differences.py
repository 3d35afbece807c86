import copy

import pytest
import yaml
from msgspec.structs import replace

from kdtui.model.rollouts.history import Revision
from kdtui.model.rollouts.settings import changed_keys
from tests.support.world import START

TEMPLATE = yaml.safe_load("""
metadata: {labels: {app: pay}}
spec:
  containers:
  - name: pay
    image: registry.example.com/shop/pay:1.4.0
    args: [--port, "80"]
    env: [{name: PAYMENT_ADDR, value: "pay:80"}, {name: DB_PASSWORD, value: hunter2}, {name: MODE, value: fast}]
    resources: {limits: {memory: 512Mi}}
    readinessProbe: {httpGet: {path: /healthz, port: 80}}
""")
KEY = {"configMapKeyRef": {"name": "modes", "key": "pay"}}


def revisions(path, value):
    """The template, and then the same with one value set. None removes it."""
    after = holder = copy.deepcopy(TEMPLATE)
    *steps, last = [int(step) if step.isdecimal() else step for step in path.replace("~", "spec containers 0").split()]
    for step in steps:
        holder = holder.setdefault(step, {}) if isinstance(holder, dict) else holder[step]
    if value is None:
        del holder[last]
    elif isinstance(holder, list):
        holder[last : last + 1] = [value]
    else:
        holder[last] = value
    return Revision(1, "a", START, TEMPLATE, {}), Revision(2, "b", START, after, {})


@pytest.mark.parametrize(
    ("path", "value", "words"),
    [
        ("~ image", "registry.example.com/shop/pay:1.4.1", "image pay:1.4.0 → 1.4.1"),
        ("~ image", "registry.example.com/shop/cart:1", "image pay:1.4.0 → cart:1"),
        ("~ image", "pay:1.4.0", "image registry.example.com/shop/pay:1.4.0 → pay:1.4.0"),
        ("~ image", "pay@sha256:0123456789abcdef", "image pay:1.4.0 → pay@0123456"),
        ("~ env 0 name", "PAYMENT_ADRR", "env PAYMENT_ADDR → PAYMENT_ADRR"),
        ("~ env 2 value", "slow", "env MODE fast → slow"),
        ("~ env 2", None, "env MODE removed"),
        ("~ env 3", {"name": "NEW", "value": "1"}, "env NEW added"),
        ("~ env 1 value", "swordfish", "env DB_PASSWORD changed"),
        ("~ env 2 value", "x" * 100, "env MODE changed"),
        ("~ resources limits memory", "128Mi", "memory limit 512Mi → 128Mi"),
        ("~ resources requests cpu", "1", "cpu request none → 1"),
        ("~ args 1", "81", "args --port 80 → --port 81"),
        ("~ args 2", "--maxmemry", "args --maxmemry added"),
        ("~ args", ["--port"], "args 80 removed"),
        ("~ command", ["serve"], "command serve added"),
        ("~ envFrom", [{"secretRef": {"name": "keys"}}], "envFrom Secret/keys added"),
        ("~ env 2", {"name": "MODE", "valueFrom": KEY}, "env MODE now comes from ConfigMap/modes"),
        ("spec tolerations", [{"operator": "Exists"}], "tolerations added"),
        ("spec securityContext supplementalGroups", [5, 6], "securityContext supplementalGroups 5 6 added"),
        ("~ readinessProbe httpGet path", "/ready", "readinessProbe httpGet path /healthz → /ready"),
        ("spec containers 1", {"name": "proxy", "image": "proxy:1"}, "container proxy added"),
        ("spec serviceAccountName", "pay", "serviceAccountName none → pay"),
        ("metadata annotations kubectl.kubernetes.io/restartedAt", "2026-03-14T12:00:00Z", "restarted"),
        ("metadata annotations checksum/config", "abc", "configuration changed (checksum/config)"),
    ],
)
def test_a_change_in_a_persons_words(path, value, words):
    before, after = revisions(path, value)
    assert after.words_since(before) == words


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("~ env 1 value", "swordfish"),
        ("~ env 3", {"name": "URL", "value": "postgres://app:swordfish@db/shop"}),
        ("~ args", ["--password", "swordfish"]),
        ("~ readinessProbe httpGet httpHeaders", [{"name": "Authorization", "value": "swordfish"}]),
        ("metadata annotations api-token", "swordfish"),
        ("spec containers 1", {"name": "proxy", "env": [{"name": "TOKEN", "value": "swordfish"}]}),
    ],
)
def test_no_credential_is_in_a_change(path, value):
    before, after = revisions(path, value)
    told = repr([after.changes_since(before), after.words_since(before)])
    assert after.changes_since(before)
    assert [secret for secret in ("swordfish", "hunter2") if secret in told] == []


def test_a_change_has_its_path_and_both_values():
    before, after = revisions("~ env 2 value", "slow")
    [change] = after.changes_since(before)
    assert (change.path, change.before, change.after) == ("spec.containers[pay].env[MODE].value", "fast", "slow")


def test_the_old_name_of_a_service_account_is_no_second_change():
    before, after = (
        Revision(1, "pay", START, {"spec": dict.fromkeys(("serviceAccount", "serviceAccountName"), name)}, {})
        for name in ("pay", "ghost")
    )
    assert after.words_since(before) == "serviceAccountName pay → ghost"


def running(**container):
    return Revision(1, "a", START, {"spec": {"containers": [{"name": "pay", **container}]}}, {})


def test_of_a_long_script_only_the_words_that_differ_are_told():
    script = "echo starting the service; migrate the database if needed; exec server --workers {} --quiet"
    before, after = (running(command=["sh", "-c", script.format(count)]) for count in (4, 400))
    assert after.words_since(before) == "command --workers 4 → --workers 400"


@pytest.mark.parametrize(
    ("kind", "settings", "words"),
    [
        ("configMap", {"s-a1": {"MODE": "x", "A": "1"}, "s-b2": {"MODE": "y", "A": "1"}}, "ConfigMap/s-b2 MODE x → y"),
        ("configMap", {"s-b2": {"MODE": "y"}}, "ConfigMap s-a1 → s-b2"),
        ("secret", {}, "Secret s-a1 → s-b2"),
    ],
)
def test_a_generated_object_is_told_by_its_content_where_that_is_known(kind, settings, words):
    before, after = (running(envFrom=[{f"{kind}Ref": {"name": name}}]) for name in ("s-a1", "s-b2"))
    assert replace(after, settings=settings).words_since(replace(before, settings=settings)) == words


@pytest.mark.parametrize(
    ("key", "before", "after", "words"),
    [
        ("PAGE_SIZE", "20", "twenty", "PAGE_SIZE 20 → twenty"),
        ("PAGE_SIZE", None, "20", "PAGE_SIZE added"),
        ("PAGE_SIZE", "20", None, "PAGE_SIZE removed"),
        ("DB_PASSWORD", "hunter2", "swordfish", "DB_PASSWORD changed"),
        ("app.ini", "a = 1\nsize = 2\n", "a = 1\nsize = 3\n", "app.ini: size = 2 → size = 3"),
        ("app.ini", "a = 1\npassword = hunter2\n", "a = 1\npassword = swordfish\n", "app.ini changed"),
        ("logo", 123, 456, "logo changed"),
    ],
)
def test_a_changed_setting_in_a_persons_words(key, before, after, words):
    sides = ({} if value is None else {key: value} for value in (before, after))
    assert changed_keys(*sides) == {key: words}
