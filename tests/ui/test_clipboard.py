import os
from pathlib import Path

from tests.support.terminal import Terminal


def test_a_copy_reaches_the_local_clipboard_as_well_as_the_terminal_s():
    for name in ("xclip", "pbcopy"):
        Path(name).write_text("#!/bin/sh\ncat > copying && mv copying clipboard")
        Path(name).chmod(0o755)
    environment = {"PATH": f"{Path.cwd()}:{os.environ['PATH']}", "DISPLAY": ":99", "WAYLAND_DISPLAY": ""}
    with Terminal(["--demo", "deploy/web"], environment) as terminal:
        terminal.shows("Deployment/web")
        terminal.press("\tgc")
        terminal.until(lambda _: Path("clipboard").exists() and b"\x1b]52;" in terminal.raw)
    assert Path("clipboard").read_text() == "web"
