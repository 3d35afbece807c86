import errno
import json
import os
import re
import tempfile
from datetime import timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from kdtui.config.saved.store import ConfigStore
from kdtui.model.errors import InputError
from kdtui.model.forward import Forward
from kdtui.model.kubernetes.selector import Selector
from kdtui.model.spec import LogRules, Spec, Target
from tests.support.world import START, spec

TEAM_FILE = """\
# The team's specs.
version:   1
specs:
    # The front end.
    - name: 'web'      # quoted
      watches:
        - deploy/web   # the main one
        - svc/web
      # Who needs more?
      logs: {since: 60m}

    # The back end.
    - { name: no, selectors: "a = 1.10" }

# Settings come last.
theme: dark  # for now
"""
NEW = spec("deploy/api", name="api")


@pytest.fixture
def path(tmp_path):
    (path := tmp_path / "config.yaml").write_text(TEAM_FILE)
    return path


def edit(store, original, **changes):
    store.save(store.specs[original], replace(store.specs[original], **changes))


def test_adding_touches_nothing_else(path):
    ConfigStore(path).save(None, NEW)
    added = "    - name: api\n      watches: [deploy/api]\n"
    assert path.read_text() == TEAM_FILE.replace("\n# Settings", f"{added}\n# Settings")


def test_editing_touches_only_the_fields_that_changed(path):
    edit(ConfigStore(path), "web", namespace="on", targets=(Target.parse("deploy/web"), Target.parse("sts/db")))
    assert path.read_text() == TEAM_FILE.replace("- svc/web", "- sts/db").replace(
        "      watches:", '      namespace: "on"\n      watches:'
    )


def test_no_comment_on_a_line_of_its_own_is_ever_lost(path):
    store = ConfigStore(path)
    edit(store, "web", targets=(), selectors=(Selector.parse("a"),))
    store.save(store.specs["no"], None)
    assert sorted(re.findall(r"^ *#.*", path.read_text(), re.MULTILINE)) == sorted(
        re.findall(r"^ *#.*", TEAM_FILE, re.MULTILINE)
    )


def test_undo_restores_the_very_bytes_step_by_step(path):
    store, versions = ConfigStore(path), []
    for change in (lambda: edit(store, "no", disabled=True), lambda: store.save(store.specs["web"], None)):
        versions.append(path.read_bytes())
        change()
    for version in reversed(versions):
        store.undo()
        assert path.read_bytes() == version


def test_the_theme_is_remembered_in_place(path):
    ConfigStore(path).save_theme("light")
    assert path.read_text() == TEAM_FILE.replace("theme: dark", "theme: light")


LAYOUTS = [
    None,
    "# Nothing yet.",
    "version: 1\nspecs: []  # none\n",
    "specs:\ntheme: dark\n",
    "specs:\n- name: a\n  watches:\n  - a/b\n",
    "specs:\n  -\n    name: a\n    watches: a/b",
    "specs: [{name: a, watches: [a/b]}]  # flow\n",
    "specs:\n  name: a\n  watches: a/b\n",
    "specs:\n  - &base {name: a, watches: a/b}\n  - {<<: *base, name: b}\n",
    '{\n\t"version": 1,\n\t"specs": [{"name": "a", "watches": ["a/b"]}]\n}',
    "---\nspecs:\n  - name: a\n    selectors:\n      - >-\n        a=b\n...\n",
]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_can_be_added_to_edited_and_given_a_theme(tmp_path, layout):
    path = tmp_path / "new" / "config.yaml" if layout is None else tmp_path / "config.yaml"
    if layout:
        path.write_text(layout)
    store = ConfigStore(path)
    before = list(store.specs.values())
    store.save(None, NEW)
    store.save_theme("light")
    for name in reversed(store.specs):
        edit(store, name, disabled=True)
    again = ConfigStore(path)
    assert (list(again.specs.values()), again.settings.theme) == (
        [replace(saved, disabled=True) for saved in (*before, NEW)],
        "light",
    )
    assert all(comment in path.read_text() for comment in re.findall("#.*", layout or ""))
    if layout and layout.startswith("{"):
        assert json.loads(path.read_text())["specs"][0]["disabled"] is True


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_encoding_newlines_symlink_and_mode_survive(tmp_path, path, encoding):
    path.write_bytes(TEAM_FILE.replace("\n", "\r\n").encode(encoding))
    path.chmod(0o640)
    (link := tmp_path / "link.yaml").symlink_to(path)
    ConfigStore(link).save(None, NEW)
    text = path.read_bytes().decode(encoding)
    assert (text.encode(encoding), text.count("\r\n")) == (path.read_bytes(), text.count("\n"))
    assert ("name: api" in text, link.is_symlink(), path.stat().st_mode & 0o777) == (True, True, 0o640)


def test_an_outside_change_is_kept_and_never_overwritten(path):
    store = ConfigStore(path)
    web = store.specs["web"]
    path.write_text(outside := TEAM_FILE.replace("60m", "2h"))
    with pytest.raises(InputError, match="has been changed"):
        store.save(web, replace(web, disabled=True))
    assert path.read_text() == outside
    store.save(None, NEW)
    assert "2h" in path.read_text()
    path.write_text(outside)
    with pytest.raises(InputError, match="changed by someone else"):
        store.undo()


@pytest.mark.parametrize("text", ["version: 2\n", "specs: [\n"])
def test_a_newer_or_broken_file_is_left_alone(path, text):
    store = ConfigStore(path)
    path.write_text(text)
    with pytest.raises(InputError):
        store.save(None, NEW)
    assert path.read_text() == text


def test_a_read_only_file_and_a_full_disk_are_reported_and_nothing_is_lost(path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space left"):
        ConfigStore(path).save(None, NEW)
    path.chmod(0o444)
    with pytest.raises(InputError, match="read-only"):
        ConfigStore(path).save(None, NEW)
    assert (path.read_text(), list(path.parent.iterdir())) == (TEAM_FILE, [path])


def test_an_edit_goes_to_the_specs_own_file_and_a_new_spec_to_the_projects(path, tmp_path):
    (project := tmp_path / "kdtui.yaml").write_text("specs:\n  - name: no\n    watches: pod/theirs\n")
    store = ConfigStore(path, project)
    assert store.specs["no"].targets == (Target.parse("pod/theirs"),)
    edit(store, "web", disabled=True)
    edit(store, "no", name="renamed")
    store.save(None, NEW)
    assert [[saved.name for saved in file.specs] for file in store.files] == [["web", "no"], ["renamed", "api"]]


def several(strategy, least=0):
    return st.lists(strategy, min_size=least, max_size=3).map(tuple)


WORDS = st.sampled_from(
    ["no", "1.10", "22:22", "null", "~", "a: b", "#x", "'", '"', "é🙂", " a", "-x", "[", "<<", "web", "\\"]
)
NAMESPACES = st.sampled_from([None, "shop", "no", "010"])
SPECS = st.builds(
    Spec,
    name=WORDS,
    context=st.none() | WORDS,
    namespace=NAMESPACES | st.just("*"),
    targets=several(
        st.builds(
            Target,
            kind=st.just("deploy"),
            name=st.sampled_from(["a", "b:c"]),
            uid=st.just("") | WORDS,
            namespace=NAMESPACES,
        ),
        1,
    ),
    selectors=several(st.sampled_from(["", "a=1.10", "a in (b,c),!d", "n>1"]).map(Selector.parse)),
    patterns=several(st.sampled_from([r"^a\d", "[x]#"]).map(re.compile)),
    manifests=several(WORDS),
    logs=st.builds(
        LogRules,
        since=st.sampled_from([None, START, timedelta(0), timedelta(seconds=5400.25)]),
        only=several(WORDS),
        ignore=several(WORDS),
    ),
    forwards=st.lists(st.sampled_from(["22:22", ":http", "[::1]:80:0", "9"]).map(Forward.parse), unique=True).map(
        tuple
    ),
    disabled=st.booleans(),
)


@settings(max_examples=40)
@given(st.lists(SPECS, min_size=1, max_size=3, unique_by=lambda drawn: drawn.name), SPECS)
def test_saving_then_loading_returns_the_same_specs(specs, edited):
    with tempfile.TemporaryDirectory() as folder:
        store = ConfigStore(path := Path(folder, "config.yaml"))
        for drawn in specs:
            store.save(None, drawn)
        store.save(specs[0], edited := replace(edited, name=specs[0].name))
        assert list(ConfigStore(path).specs.values()) == [edited, *specs[1:]]


def test_a_change_and_its_reverse_restore_the_file_whatever_its_indentation(path):
    path.write_text(text := TEAM_FILE.replace("        - ", "          - "))
    store = ConfigStore(path)
    edit(store, "web", disabled=True)
    edit(store, "web", disabled=False)
    assert path.read_text() == text


def test_editing_one_user_of_an_anchor_leaves_the_other_alone(path):
    path.write_text("specs:\n  - name: a\n    watches: &same [a/b]\n  - name: c\n    watches: *same\n")
    edit(ConfigStore(path), "c", targets=NEW.targets)
    assert [saved.targets for saved in ConfigStore(path).specs.values()] == [(Target.parse("a/b"),), NEW.targets]


def test_removing_a_field_that_another_spec_merges_is_refused(path):
    text = "specs:\n  - &base {name: a, watches: a/b}\n  - {<<: *base, name: b}\n"
    path.write_text(text)
    with pytest.raises(InputError, match="through a YAML anchor"):
        edit(ConfigStore(path), "a", targets=(), selectors=(Selector.parse("a"),))
    assert path.read_text() == text


def commented(line_break):
    comments = f"# A note.{line_break}" * 5
    return f"{comments}specs:\n  - name: a\n    watches: a/b\n".encode()


def test_a_file_with_mixed_newlines_can_be_edited(path):
    path.write_bytes(commented("\r"))
    edit(ConfigStore(path), "a", disabled=True)
    assert ConfigStore(path).specs["a"].disabled
    assert path.read_text().count("# A note.") == 5


@pytest.mark.parametrize("line_break", ["\x85", "\u2028"], ids=ascii)
def test_a_file_whose_comments_end_in_unicode_line_breaks_is_left_alone(path, line_break):
    path.write_bytes(commented(line_break))
    with pytest.raises(InputError, match="Edit it by hand"):
        edit(ConfigStore(path), "a", disabled=True)
    assert path.read_bytes() == commented(line_break)
