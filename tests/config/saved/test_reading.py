import json
from pathlib import Path

import pytest
import yaml

from kdtui.config.saved.file import parse_config, read_if_there
from kdtui.config.saved.store import ConfigStore
from kdtui.config.settings.actions import ACTIONS, PLACES
from kdtui.model.errors import InputError
from kdtui.model.forward import Forward
from kdtui.model.spec import Target

CLEAN = "version: 1\nspecs:\n  - name: café\n    watches: [deploy/web]\n    forwards: ['22:22']\n"


def parse(text, *, is_project=False):
    return parse_config(text if isinstance(text, bytes) else text.encode(), Path("c.yaml"), is_project=is_project)


def mistakes(text, **options):
    with pytest.raises(InputError) as caught:
        parse(text, **options)
    return str(caught.value).splitlines()


def test_the_example_loads():
    config = ConfigStore(Path(__file__).parents[3] / "config.example.yaml").settings
    assert ([spec.name for spec in config.specs], config.keys["spec.new"]) == (["worker", "web"], "ctrl+n")
    assert config.specs[1].targets[1] == Target(kind="job", name="migrate", namespace="jobs")


@pytest.mark.parametrize(
    "data",
    [
        *(CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.rstrip().encode(),
        f"---\n{CLEAN}---\n# nothing more\n".encode(),
        json.dumps(yaml.safe_load(CLEAN), indent="\t").encode(),
        "specs: {name: café, watches: deploy/web, forwards: 22:22}".encode(),
        "specs:\n- <<: {name: other, forwards: 22}\n  name: café\n  watches:\n  - deploy/web\n  logs:\n".encode(),
    ],
)
def test_a_file_means_the_same_however_it_was_saved(data):
    assert parse(data).specs == parse(CLEAN).specs
    assert parse(data).specs[0].forwards == (Forward(local=22, remote=22),)


@pytest.mark.parametrize("name", ["no", "1.10", "010", "2024-01-01", "=", "true"])
def test_a_name_is_what_was_written(name):
    assert parse(f"specs:\n  - name: {name}\n    selectors: a").specs[0].name == name


@pytest.mark.parametrize("text", ["", "# only a comment\n", "---\n", "specs:\n"])
def test_an_empty_file_is_an_empty_config(text):
    assert parse(text).specs == ()


def test_all_mistakes_come_at_once_with_line_field_and_suggestion():
    text = """\
specs:
  - name: web
    wathces: [deploy/web]
  - name: web
    watches: [web]
    selectors:
      - a=b
      - matchExpressions: [{key: a, operator: in, values: [b]}]
    strategy: selector-only
    logs: {since: soon}
    forwards: ["70000:80"]
    disabled: maybe
"""
    expected = [
        "3: specs[0].wathces: did you mean watches?",
        '4: specs[1].name: The spec on line 2 is already named "web".',
        '5: specs[1].watches[0]: "web" is not a KIND/NAME',
        '8: specs[1].selectors[1].matchExpressions[0]: "in" is not a selector operator.',
        '9: specs[1].strategy: "selector-only" is not one of default, selectors-only. Did you mean selectors-only?',
        '10: specs[1].logs.since: "soon" is not a duration',
        "11: specs[1].forwards[0]: 70000 is not a port",
        '12: specs[1].disabled: "maybe" is not true or false',
    ]
    found = mistakes(text)
    assert [line[: len(start) + 7] for line, start in zip(found, expected, strict=True)] == [
        f"c.yaml:{start}" for start in expected
    ]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("theme: a\ntheme: b\n", 'c.yaml:2: The key "theme" is already set on line 1'),
        ("specs:\n\t- name: a\n", "c.yaml:2: This line is indented with a tab"),
        ("specs: [\n", "not valid YAML"),
        ("theme: é".encode("latin-1"), "Save the file as UTF-8"),
        ("theme: a\x07", "control character"),
        ("version: 2\nnovelty: 1\n", "from a newer kdtui"),
        ("- a\n", "must be a mapping"),
        ("specs: [web]", "must be a mapping"),
        ("specs: [{name: a}]", "needs watches"),
        ("specs: [{name: [a], watches: a/b}]", "single value"),
        ("specs: [{name: a, watches: pod/..}]", "not a KIND/NAME"),
        ("specs: [{name: a, watches: a/b, forwards: [80, '80:81']}]", "used twice"),
        ("a: 1\n---\nb: 2\n", "one YAML document"),
        (BOMB, "Aliases expand past the limit"),
        (r'{"theme": "\ud8zz\udczz"}', "not valid YAML"),
        ("a: &a [*a]", "no finished anchor"),
        ("[" * 100_000, "deeper than the limit"),
        ("- " * 100_000, "deeper than the limit"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_files_name_the_cause(text, words):
    assert words in "\n".join(mistakes(text))


def test_a_huge_file_is_refused(tmp_path):
    (path := tmp_path / "c.yaml").write_bytes(b"#" * (4 * 2**20 + 1))
    with pytest.raises(InputError, match="limit of 4 MiB"):
        read_if_there(path)


def test_a_projects_file_only_adds_specs_and_cannot_expose_a_port():
    config = parse("theme: light\nnotify: false\nkeys: {app.quit: Q}\n", is_project=True)
    assert (config.theme, config.notify, config.keys, len(config.notices)) == ("", True, {}, 3)
    exposing = "specs: [{name: a, watches: a/b, forwards: '0.0.0.0:80:80'}]"
    assert "cannot listen on 0.0.0.0" in mistakes(exposing, is_project=True)[0]
    assert parse(exposing).specs[0].forwards[0].address == "0.0.0.0"


@pytest.mark.parametrize(
    ("written", "keys"),
    [
        ("Ctrl+N", "ctrl+n"),
        ("shift+m", "M"),
        ("'+'", "plus"),
        ("['@', f5]", "at,f5"),
        ("m, alt+m", "m,alt+m"),
        ("','", "comma"),
    ],
)
def test_keys_are_written_as_people_write_them(written, keys):
    assert parse(f"keys:\n  spec.new: {written}").keys == {"spec.new": keys}


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ("spec.nwe: m", "Did you mean spec.new?"),
        ("spec.new: ctlr+x", "Did you mean ctrl+x?"),
        ("spec.new: entre", "Did you mean enter?"),
        ("spec.new: q", "also the key of app.quit"),
        ("spec.new: ctrl+c", "always quits"),
        ("spec.new: #", "no key here"),
    ],
)
def test_a_bad_key_or_id_is_named(written, words):
    assert words in mistakes(f"keys:\n  {written}")[0]


@pytest.mark.parametrize("groups", PLACES.values())
def test_no_default_key_has_two_meanings_in_one_place(groups):
    keys = [key for action in ACTIONS if action.group in groups for key in action.keys.split(",")]
    assert len(keys) == len(set(keys))


def test_a_selector_s_structured_form_means_the_same_as_its_text():
    expressions = "[{key: b, operator: NotIn, values: [x, y]}, {key: c, operator: DoesNotExist}]"
    selectors = f"[{{matchLabels: {{a: 1}}, matchExpressions: {expressions}}}, 'a=1,b notin (x,y),!c']"
    config = parse_config(f"specs: [{{name: s, selectors: {selectors}}}]".encode(), Path("c"), is_project=False)
    structured, text = config.specs[0].selectors
    assert structured == text
