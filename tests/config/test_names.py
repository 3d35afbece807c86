"""The names of specs and targets, by every way in: command line, config and form."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kdtui.config.saved.file import parse_config
from kdtui.config.saved.store import ConfigStore
from kdtui.model.errors import InputError
from kdtui.model.spec import Spec, Target
from kdtui.model.text import printable
from kdtui.ui.specs.draft import Draft
from tests.support.command import kdtui

NAMES = [
    pytest.param("my role", id="space"),
    pytest.param("system:my  role", id="colon and two spaces"),
    pytest.param("ops \U0001f469\u200d\U0001f4bb", id="joined emoji"),
    pytest.param("my\u00a0role", id="no-break space"),
    pytest.param("本番\u3000環境", id="ideographic space"),
    pytest.param("\u0645\u06cc\u200c\u0631\u0648\u062f", id="Persian with a non-joiner"),
    pytest.param("\u2764\ufe0f", id="variation selector"),
    pytest.param("\U0001f1fa\U0001f1e6", id="flag"),
    pytest.param("\U0001f3f4\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f", id="flag made of tags"),
    pytest.param("\U0001fae9", id="emoji newer than Python's tables"),
]
CONTROLS = ["\0", "\t", "\n", "\x1b", "\x7f", "\x85", "\x9b", "\u2028", "\u202a", "\u202e", "\u2066"]
WEB = Spec(name="web", targets=(Target(kind="deploy", name="web"),))


def named(name):
    targets = (Target(kind="clusterrole", name=name), Target(kind="role", name=name, namespace="shop"))
    return Spec(name=name, targets=targets)


def read_config_with(**fields):
    text = json.dumps({"specs": [{"name": "web", "watches": "deploy/web"} | fields]})
    return parse_config(text.encode(), Path("c.yaml"), is_project=False).specs[0]


def type_in_form(**lines):
    draft = Draft(WEB, may_expose=False)
    return draft.read(draft.opening | lines)


@pytest.mark.parametrize("name", NAMES)
def test_a_name_is_found_from_the_command_line_and_shown_unharmed(name):
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": name}}
    Path("dump.json").write_text(json.dumps(role))
    done = kdtui("tree", "--local", "-f", "dump.json", f"clusterrole/{name}")
    assert done.returncode == 0
    assert f"ClusterRole/{name}" in done.stdout
    assert printable(name) == name


@pytest.mark.parametrize("layout", ["", "specs: [{name: a, watches: a/b}]", '{"specs": []}'])
@pytest.mark.parametrize("name", NAMES)
def test_a_name_is_saved_and_read_back(tmp_path, name, layout):
    path = tmp_path / "config.yaml"
    path.write_text(layout)
    ConfigStore(path).save(None, WEB)
    ConfigStore(path).save(WEB, named(name))
    assert ConfigStore(path).specs[name] == named(name)


@pytest.mark.parametrize("name", NAMES)
def test_a_name_can_be_typed_in_a_config_and_in_the_form(name):
    text = f"specs:\n- name: {name}\n  watches: [clusterrole/{name}, {{kind: role, name: {name}, namespace: shop}}]"
    assert parse_config(text.encode(), Path("c.yaml"), is_project=False).specs == (named(name),)
    assert type_in_form(name=name, watches=f"clusterrole/\"{name}\", 'role/{name}'@shop") == (named(name), {})


@given(st.text("a ,@\"'\\:\u00a0", max_size=6).map(lambda middle: f"a{middle}z"))
def test_the_form_reads_back_the_workloads_that_it_shows(name):
    draft = Draft(named(name), may_expose=False)
    edited, problems = draft.read(draft.opening | {"watches": f"{draft.opening['watches']} deploy/web"})
    assert problems == {}
    assert edited.targets == named(name).targets + WEB.targets


def test_the_form_quotes_only_the_names_that_need_it():
    targets = (*WEB.targets, *named("my role").targets, Target(uid="0b0e", namespace="jobs"))
    opening = Draft(Spec(name="a", targets=targets), may_expose=False).opening
    assert opening["watches"] == 'deploy/web clusterrole/"my role" role/"my role"@shop uid:0b0e@jobs'


def test_the_form_names_a_quote_that_is_not_closed():
    _, problems = type_in_form(watches='clusterrole/"my role')
    assert problems == {"watches": "No closing quotation."}


@pytest.mark.parametrize("control", CONTROLS, ids=ascii)
def test_control_characters_and_bidi_overrides_are_refused(control):
    with pytest.raises(InputError, match="printable characters"):
        read_config_with(name=f"a{control}b")
    with pytest.raises(InputError, match="not a KIND/NAME"):
        read_config_with(watches=f"role/a{control}b")


@pytest.mark.parametrize("name", [" ", "\u00a0", "\u200d", "\u200b \u200c"], ids=ascii)
def test_a_name_with_nothing_to_see_is_refused(name):
    with pytest.raises(InputError, match="needs a name"):
        read_config_with(name=name)


@pytest.mark.parametrize("text", ["deploy/ web", "deploy/web ", "my kind/web", "deploy/web svc/api"])
def test_a_stray_space_in_a_target_is_refused(text):
    with pytest.raises(InputError, match="not a KIND/NAME"):
        Target.parse(text)
