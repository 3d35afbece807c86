"""Each shell, asked by its tab key."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support.command import KDTUI
from tests.support.terminal import Terminal

SHELLS = {
    "bash": (["--norc"], "source <(kdtui completion bash)"),
    "zsh": (["--no-rcs"], "source <(kdtui completion zsh)"),
    "fish": (["--no-config", "--private"], "kdtui completion fish | source"),
}
COMPLETED = {
    "lo": "logs",
    "-n shop logs --no-f": "-n shop logs --no-follow",
    "wait --for de": "wait --for deleted",
    "config ch": "config check",
    "apply -f man": "apply -f manifest.yaml",
    "--context sta": "--context staging",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_commands_flags_files_and_contexts_complete(shell):
    if not (program := shutil.which(shell)):
        pytest.skip(f"{shell} is not installed")
    Path("manifest.yaml").touch()
    Path("kubectl").write_text("#!/bin/sh\necho staging; echo '$(touch ran)'")
    Path("kubectl").chmod(0o755)
    flags, set_up = SHELLS[shell]
    # Without the feature flag, fish waits for the terminal to answer its questions.
    environment = {"PATH": f"{Path.cwd()}:{Path(KDTUI).parent}:{os.environ['PATH']}", "fish_features": "no-query-term"}
    with Terminal(flags, environment, program=program) as terminal:
        terminal.press(f"{set_up}; printf 'is %s\\n' ready\n")
        terminal.shows("is ready")
        for typed, completed in COMPLETED.items():
            terminal.press(f"kdtui {typed}\t")
            terminal.shows(f"kdtui {completed}")
            terminal.press("\x15")
    assert not Path("ran").exists()
