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
    "--context arn:aws:e": "--context arn:aws:eks:prod",
    "deploy/web --kubec": "deploy/web --kubeconfig",
    "logs deploy/web -n sta": "logs deploy/web -n staging",
    "shopf": "shopfront",
    "why shopf": "why shopfront",
    "wait dep": "wait deploy/",
    "deploy/sta": "deploy/staging",
    "-n shop logs sts/d": "-n shop logs sts/db-of-shop",
    "tree --context b -n a sts/d": "tree --context b -n a sts/db-of-b",
}
# Like gcloud, it does no work when it thinks that a shell is asking it to complete a word.
KUBECTL = """#!/bin/sh
[ -n "$_ARGCOMPLETE" ] && exit
case "$*" in "get sts"*--context=b) echo db-of-b;; "get sts --namespace=shop"*) echo db-of-shop;; esac
printf '%s\\n' staging arn:aws:eks:prod '$(touch ran)' 'odd$(touch ran)'
"""


@pytest.mark.parametrize("shell", SHELLS)
def test_commands_flags_files_contexts_and_targets_complete(shell):
    if not (program := shutil.which(shell)):
        pytest.skip(f"{shell} is not installed")
    Path("manifest.yaml").touch()
    Path("kdtui.yaml").write_text("specs: [{name: shopfront, watches: [deploy/web]}]")
    Path("kubectl").write_text(KUBECTL)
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
        terminal.press("kdtui tree --demo --context od\t")
        terminal.until(lambda screen: "touch" in screen)
        terminal.press("\n")
        terminal.shows('no context "odd$(touch ran)"')
    assert not Path("ran").exists()
