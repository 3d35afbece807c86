"""The manual's examples run, and its tables match the code."""

import json
import re
import shlex
from pathlib import Path

import pytest

from kdtui.config.saved.file import parse_config
from kdtui.config.settings.actions import ACTIONS
from kdtui.ui.widgets.keys import spelled
from tests.support.command import kdtui
from tests.support.terminal import Terminal

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language):
    return [block for page in PAGES for block in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)]


EXAMPLES = sorted(
    {
        line.partition("#")[0].strip()
        for block in blocks("sh")
        for line in block.splitlines()
        if line.startswith("kdtui")
    }
)


@pytest.mark.parametrize("example", EXAMPLES)
def test_each_command_runs_on_the_demo(example):
    Path("k8s").mkdir()
    Path("k8s/app.yaml").write_text("{apiVersion: batch/v1, kind: CronJob, metadata: {name: report}}")
    words = shlex.split(example)[1:]
    signs_of_life = {
        "logs": "request served",
        "events": "synced",
        "forward": "Forwarding from",
        "-n": "Running",
        "-f": "CronJob/report",
        "deploy/web": "Running",
    }
    with Terminal([*words, "--demo"]) as terminal:
        if words[0] in signs_of_life and not {"--no-follow", "--previous"} & {*words}:
            terminal.shows(signs_of_life[words[0]])
        else:
            assert (terminal.exit_code(), bool(terminal.text.strip())) == (0, True), terminal.text


@pytest.mark.parametrize("text", blocks("yaml"))
def test_each_config_loads(text):
    config = parse_config(text.encode(), Path("config.yaml"), is_project=False)
    assert config.specs or config.keys


def test_the_table_of_keys_is_that_of_the_code():
    rows = re.findall(r"\| (`.+`) \| (.+) \| `(\w+\.[\w-]+)` \|", (ROOT / "docs/dashboard.md").read_text())
    expected = {(" ".join(f"`{spelled(key)}`" for key in it.keys.split(",")), it.description, it.id) for it in ACTIONS}
    assert set(rows) == expected


def test_the_fields_of_tree_are_those_documented():
    [spec] = json.loads(kdtui("tree", "--demo", "sts/db", "-o", "json").stdout)["specs"]
    found = [list(each) for each in (spec, spec["objects"][0], spec["pods"][0], spec["pods"][0]["containers"][0])]
    rows = re.findall(r"^\| An? \w+ \| (.*) \|", (ROOT / "docs/commands.md").read_text(), re.MULTILINE)
    assert [row.replace("`", "").split() for row in rows] == found


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())]
    assert [link for page, link in links if not (page.parent / link).exists()] == []
