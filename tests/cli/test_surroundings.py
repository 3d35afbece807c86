"""Terminals that go away, streams that are closed or blocked, and folders that are deleted."""

import os
import re
import signal
import subprocess
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

import pyte
import pytest

from tests.support.command import KDTUI, Command
from tests.support.terminal import Terminal
from tests.support.waiting import until


def shell(script):
    done = subprocess.run(["sh", "-c", script], env=os.environ | {"K": KDTUI}, capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    return done


@pytest.mark.parametrize(
    "words", ["tree --demo", "--demo", "config check", "wait --demo -f app.yaml --config /dev/null"]
)
def test_a_deleted_working_directory_is_named(words):
    done = shell(f"mkdir gone; cd gone; rmdir ../gone; $K {words}")
    assert (done.returncode, "working directory has been deleted" in done.stderr) == (2, True)


@pytest.mark.parametrize("words", ["tree", "logs", "events", "wait deploy/web", "config path", "completion bash", ""])
def test_a_closed_stdout_is_named(words):
    done = shell(f"$K {words} --demo >&-")
    assert (done.returncode, done.stderr) == (1, "kdtui: Standard output is closed. To discard it, write >/dev/null.\n")


@pytest.mark.parametrize(("redirection", "words", "code"), [("2>&-", "deploy/absent", 1), ("<&-", "deploy/web", 0)])
def test_a_closed_stderr_or_stdin_changes_no_result(redirection, words, code):
    done = shell(f"$K tree --demo {words} {redirection}")
    assert (done.returncode, "Deployment/" in done.stdout) == (code, True)


@pytest.mark.parametrize("size", [(80, 24), (120, 35), (160, 45)])
def test_no_pane_moves_after_the_first_frame(size):
    with Terminal(["--demo"], size=size) as terminal:
        terminal.shows("request served")
    screen = pyte.Screen(*size)
    stream = pyte.ByteStream(screen)
    places = set()
    for piece in re.split(rb"(?<= Logs)", terminal.raw):
        stream.feed(piece)
        places |= {(screen.cursor.x, screen.cursor.y)} if piece.endswith(b" Logs") else set()
    assert len(places) == 1


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGQUIT])
def test_a_signal_restores_the_terminal(number):
    with Terminal(["--demo"], size=(80, 24)) as terminal:
        terminal.shows("request served")
        terminal.process.send_signal(number)
        assert (terminal.exit_code(), terminal.settings) == (128 + number, terminal.settings_before)
        assert terminal.raw.rindex(b"?1049l") > terminal.raw.rindex(b"?1049h")


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGTERM])
def test_a_signal_while_the_editor_is_open_ends_it_too_and_restores_the_terminal(number):
    Path("editor").write_text(
        "trap 'touch ended; exit' TERM; stty raw -echo; echo editing; while :; do sleep 0.1; done"
    )
    with Terminal(["--demo", "--config", "config.yaml"], {"EDITOR": "sh editor"}, size=(80, 24)) as terminal:
        terminal.shows("request served")
        terminal.press("E")
        terminal.shows("editing")
        terminal.process.send_signal(number)
        terminal.exit_code()
        assert (Path("ended").exists(), terminal.settings) == (True, terminal.settings_before)
        assert terminal.raw.rindex(b"?1049l") > terminal.raw.rindex(b"?1049h")
        assert terminal.raw.rindex(b"?25h") > terminal.raw.rindex(b"?25l")


@pytest.mark.parametrize("limit", [6, 7, 9])
def test_too_few_descriptors_to_connect_are_named(limit):
    entries = (
        "contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: 'http://127.0.0.1:1'}}]"
    )
    Path("kubeconfig").write_text(f"{{current-context: c, {entries}}}")
    done = shell(f"ulimit -n {limit}; exec $K tree --kubeconfig kubeconfig")
    assert done.returncode == 3


def test_a_forward_whose_spec_is_moved_says_where_it_stays():
    config = "specs: [{name: w, watches: deploy/web, forwards: [':8080'], namespace: %s}]"
    Path("config.yaml").write_text(config % "shop")
    with Command(["forward", "w", "--demo", "--config", "config.yaml"]) as forward:
        forward.until(lambda: "leads to" in forward.stderr)
        Path("config.yaml").write_text(config % "elsewhere")
        forward.until(lambda: "· shop, where it was started" in forward.stderr)


def test_the_dashboard_ends_when_its_terminal_goes_with_no_signal():
    master, slave = os.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100", "LINES": "30"}
    # In a session of its own with no controlling terminal, it gets no SIGHUP.
    process = subprocess.Popen(
        [KDTUI, "--demo"], stdin=slave, stdout=slave, stderr=slave, env=environment, start_new_session=True
    )
    try:
        os.close(slave)
        screen = b""
        while b"request served" not in screen:
            screen += os.read(master, 2**16)
        os.close(master)
        until(lambda: process.poll() is not None, seconds=30)
    finally:
        process.kill()


FLOOD = """
import asyncio, sys
from pathlib import Path
from kdtui.cli.main import main
from kdtui.cli.output import writer
from kdtui.cluster.memory.demo import Demo

async def play(demo):
    await asyncio.sleep(0)
    pod = demo.simulator.pod("noisy")
    warning = demo.simulator.warn(pod, "Noise", "x" * 1000)
    for count in range(2, 2000):
        demo.simulator.update(warning, count=count)
        await asyncio.sleep(0.001)
    Path("flooded").touch()
    while True:
        demo.simulator.warn(pod, "Calm", "after the flood")
        await asyncio.sleep(0.1)

Demo.play, writer.MOST_WAITING_LINES = play, 100
sys.exit(main(["events", "--demo", "pod/noisy"]))
"""


def test_events_into_a_blocked_pipe_are_dropped_past_a_limit_and_the_gap_is_told():
    with subprocess.Popen([sys.executable, "-c", FLOOD], stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        try:
            until(Path("flooded").exists)
            lines = []
            while not any(b"after the flood" in line for line in lines[-1:]):
                lines.append(process.stdout.readline())
                assert lines[-1], lines[-5:]
        finally:
            process.kill()
    [gap] = [line for line in lines if b"left out here, because the output was not being read" in line]
    assert 100 < lines.index(gap) < 300  # What a pipe holds, and the limit.


def test_only_the_textual_that_these_tests_run_on_is_allowed():
    """The app overrides a private method, for which `test_a_crash_report_shows_no_local_variables` vouches."""
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert f"textual=={version('textual')}" in project["dependencies"]
