"""What a shell does to the terminal, seen through a pseudo-terminal."""

import sys
from pathlib import Path

import pytest

from tests.support.terminal import Terminal
from tests.ui.shell.made_up import FULL_SCREEN


@pytest.fixture
def terminal():
    environment = {"PYTHONPATH": str(Path(__file__).parents[3])}
    with Terminal(["-m", "tests.ui.shell.made_up"], environment, program=sys.executable) as terminal:
        terminal.shows("● live", "Running")
        terminal.press("s")
        terminal.shows("context demo · namespace shop · pod web · container app", "ready")
        yield terminal


def has_left_full_screen(terminal):
    since = terminal.raw.partition(FULL_SCREEN)[2]
    return all(reset in since for reset in (b"\x1b[?1049l", b"\x1b[?1002l", b"\x1b[?1l", b"\x1b[r", b"\x1b[?25h"))


def test_a_cut_resets_the_modes_and_keeps_the_rest_of_a_command_from_the_dashboard(terminal):
    terminal.press("v")
    terminal.shows("editor")
    terminal.press("c")
    terminal.shows("The connection was cut. Press enter to go back.")
    assert has_left_full_screen(terminal)
    terminal.press("qq\rqq")
    terminal.shows("shell ended")
    terminal.press("?")
    terminal.shows("Keys", "spec.open")


def test_ctrl_c_gets_through_a_flood(terminal):
    terminal.press("f")
    terminal.shows("flood")
    terminal.press("\x03")
    terminal.shows("stopped")


def test_a_password_for_a_login_does_not_reach_the_container(terminal):
    terminal.press("l")
    terminal.shows("Password:")
    terminal.press("secret\r")
    terminal.shows("got secret", "logged in")
    terminal.press("x")
    terminal.shows("logged in<x>")


def test_a_signal_ends_kdtui_with_the_terminal_as_it_was(terminal):
    terminal.press("v")
    terminal.shows("editor")
    terminal.process.terminate()
    assert (terminal.exit_code(), terminal.settings) == (0, terminal.settings_before)
    assert has_left_full_screen(terminal)
