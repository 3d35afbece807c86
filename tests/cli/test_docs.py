"""The manual's examples run, and its tables match the code."""

import ast
import json
import re
import shlex
from functools import partial
from pathlib import Path

import pytest

from kdtui.config.saved.file import parse_config
from kdtui.config.settings.actions import ACTIONS
from kdtui.session.options import FromDemo, SessionOptions
from kdtui.session.session import Session
from kdtui.ui.widgets.keys import spelled
from tests.support.command import kdtui
from tests.support.manual import PAGES, ROOT, blocks
from tests.support.terminal import Terminal

COMMANDS = {line.partition("#")[0].strip() for block in blocks("sh") for line in block.splitlines()}
OF_PIPELINES = {line for block in blocks("yml") for line in re.findall(r"- (?:run: )?(kdtui .*?)(?: > \S+)?\n", block)}
OF_AGENTS = {line for block in blocks("text") for line in re.findall(r"`(kdtui .*?)`", block)}
INSTALLS = {line for line in COMMANDS if line.startswith("uv")}  # .ci/install runs these.
SIGNS_OF_LIFE = {
    "logs": "request served",
    "events": "synced",
    "forward": "Forwarding from",
    "-n": "Running",
    "deploy/web": "Running",
}


@pytest.mark.parametrize("example", sorted((COMMANDS - INSTALLS) | OF_PIPELINES | OF_AGENTS))
def test_each_command_runs_on_the_demo(example):
    Path("k8s").mkdir()
    Path("k8s/app.yaml").write_text("{apiVersion: batch/v1, kind: CronJob, metadata: {name: report}}")
    program, *words = shlex.split(
        example.replace("$GITHUB_STEP_SUMMARY", "summary.md").replace("--soak 2m", "--soak 1s")
    )
    assert program == "kdtui"
    with Terminal([*words, "--demo"]) as terminal:
        if words[0] in SIGNS_OF_LIFE and not {"--no-follow", "--previous"} & {*words}:
            terminal.shows(SIGNS_OF_LIFE[words[0]])
        else:
            expected = 1 if words == ["why"] else 0  # Some of the demo is failing.
            assert (terminal.exit_code(), bool(terminal.text.strip())) == (expected, True), terminal.text


def test_no_kind_of_example_goes_untested():
    languages = {
        language for page in PAGES for language in re.findall(r"```(\w*)\n.*?```", page.read_text(), re.DOTALL)
    }
    assert (languages, len(OF_PIPELINES)) == ({"sh", "console", "yaml", "yml", "text", "python"}, 2)


def test_the_story_in_the_readme_is_the_one_that_is_run():
    [story] = blocks("text", [ROOT / "README.md"])
    assert story in blocks("console", [ROOT / "docs/first-deploy.md"])


async def test_the_example_of_a_session_runs():
    [example] = blocks("python")
    names = {"Session": Session, "SessionOptions": partial(SessionOptions, source=FromDemo())}
    await eval(compile(example, "example", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
    assert "web" in {status.name for status in names["statuses"]}


def test_the_changelog_has_this_version():
    assert f"\n## {kdtui('--version').stdout.split()[1]}\n" in (ROOT / "CHANGELOG.md").read_text()


@pytest.mark.parametrize("text", blocks("yaml"))
def test_each_config_loads(text):
    config = parse_config(text.encode(), Path("config.yaml"), is_project=False)
    assert config.specs or config.keys or config.readonly


def test_the_table_of_keys_is_that_of_the_code():
    rows = re.findall(r"\| (`.+`) \| (.+) \| `(\w+\.[\w-]+)` \|", (ROOT / "docs/reference/dashboard.md").read_text())
    expected = {(" ".join(f"`{spelled(key)}`" for key in it.keys.split(",")), it.description, it.id) for it in ACTIONS}
    assert set(rows) == expected


def test_the_fields_of_tree_are_those_documented():
    [spec] = json.loads(kdtui("tree", "--demo", "sts/db", "-o", "json").stdout)["specs"]
    found = [list(each) for each in (spec, spec["objects"][0], spec["pods"][0], spec["pods"][0]["containers"][0])]
    rows = re.findall(r"^\| An? \w+ \| (.*) \|", (ROOT / "docs/reference/json.md").read_text(), re.MULTILINE)
    assert [row.replace("`", "").split() for row in rows] == found


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"
