"""Keys as a terminal sends them."""

from tests.support.terminal import Terminal


def test_a_lone_escape_is_a_key_and_a_character_may_come_in_two_parts():
    with Terminal(["--demo", "deploy/web"]) as terminal:
        terminal.shows("Running")
        terminal.press("?")
        terminal.shows("spec.why")
        terminal.press("\x1b")
        terminal.shows("Restarts and events")
        terminal.press("/")
        terminal.shows("filter")
        terminal.send(b"caf\xc3")
        terminal.shows("caf")
        terminal.send(b"\xa9")
        terminal.shows("café")
