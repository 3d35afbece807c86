"""Stored formats are a promise: the files in `version_1` must always open, and always mean this."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from kdtui.config.saved.store import ConfigStore
from kdtui.model.forward import Forward
from kdtui.model.kubernetes.selector import Requirement, Selector
from kdtui.model.spec import LogRules, Spec, Target

LEAST = Spec(name="least", targets=(Target(kind="deploy", name="worker"),))
SHOP_FRONT = Spec(
    name="shop front",
    context="staging",
    namespace="shop",
    targets=(
        Target(kind="deployments.v1.apps", name="web"),
        Target(kind="job", name="migrate", namespace="jobs"),
        Target(uid="6d1f0c52-8e0b-4c57-a3a4-0d9b7c1e2f30", namespace="jobs"),
        Target(uid="1c9e77aa-42d0-4b6e-9f11-5a0e3d8b6c24", kind="sts", name="db"),
        Target(namespace="batch"),
    ),
    selectors=(
        Selector(
            (
                Requirement("tier", "In", ("front",)),
                Requirement("track", "NotIn", ("canary",)),
                Requirement("zone", "In", ("a", "b")),
                Requirement("team", "NotIn", ("qa",)),
                Requirement("owner", "Exists"),
                Requirement("legacy", "DoesNotExist"),
                Requirement("shard", "Gt", ("1",)),
                Requirement("shard", "Lt", ("9",)),
            )
        ),
        Selector(
            (
                Requirement("app", "In", ("cache",)),
                Requirement("release", "In", ("1.10",)),
                Requirement("example.com/zone", "NotIn", ("c", "d")),
                Requirement("warm", "Exists"),
            )
        ),
    ),
    patterns=(re.compile("^debug-"), re.compile(r"-\d+$")),
    manifests=("k8s/web", "~/extra.yaml"),
    logs=LogRules(since=timedelta(minutes=90), only=("web", "worker"), ignore=("istio-proxy",)),
    forwards=(
        Forward(local=8080, remote=80),
        Forward(local=8081, remote="http"),
        Forward(local=0, remote=9090),
        Forward(local=5432, remote=5432),
        Forward(local=8082, remote=0),
        Forward(local=22, remote=22),
        Forward(local=8083, remote=80, address="0.0.0.0"),
        Forward(local=8084, remote=80, address="::1"),
    ),
)
DISABLED = Spec(
    name="no",
    namespace="*",
    selectors=(Selector((Requirement("app", "In", ("batch",)),)),),
    selectors_only=True,
    logs=LogRules(since=datetime(2026, 3, 14, 12, tzinfo=UTC), only=("web", "worker"), ignore=("istio-proxy",)),
    disabled=True,
)


@pytest.fixture
def store():
    return ConfigStore(Path(__file__).parent / "version_1/config.yaml")


def test_it_opens_with_no_complaint(store):
    assert store.problems == []
    assert store.theme_problems == []
    assert store.settings.notices == ()


def test_its_specs(store):
    assert list(store.specs.values()) == [LEAST, SHOP_FRONT, DISABLED]


def test_its_settings(store):
    assert store.settings.theme == "harbour"
    assert store.settings.readonly == ("*",)
    assert store.settings.keys == {
        "spec.new": "ctrl+n",
        "spec.delete": "X",
        "logs.filter": "ampersand,vertical_line",
        "app.help": "f1,question_mark",
        "app.quit": "Q,alt+escape",
    }


def test_its_theme(store):
    colours = {
        "background": "#fdf6e3",
        "surface": "#eee8d5",
        "text": "default",
        "muted": "bright_black",
        "border": "#99aabb",
        "accent": "blue",
        "selection": "#d5e5f0",
        "healthy": "green",
        "progressing": "#b58900",
        "failing": "bright_red",
    }
    theme = store.themes["harbour"]
    assert theme.dark is False
    assert theme.colours == store.themes["light"].colours | colours  # A role added later comes from `light`.
    assert theme.pods == ("#268bd2", "magenta", "#00aaaa")
