"""`kdtui completion`: the script that a shell loads, and the answer to each press of its tab key.

argcomplete makes both, from the same flags as `--help`. shtab's static scripts would not do: in bash they run a
context's name as a command, and in zsh they stop completing after a leading flag or target.
"""

import os
import re
import subprocess
from argparse import Action, Namespace
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import argcomplete
from argcomplete.completers import BaseCompleter, FilesCompleter

from kdtui.cli.arguments import COMPLETING, cluster_flags_parser, completion_parser
from kdtui.cli.output.streams import show
from kdtui.config.saved.store import open_store
from kdtui.model.errors import InputError

_KIND_WORDS = ("deploy/", "sts/", "ds/", "job/", "cronjob/", "pod/", "svc/")
_KIND = re.compile(r"[A-Za-z][\w.-]*", re.ASCII)
_NAMES = ("--request-timeout=2s", "--no-headers", "-o", "custom-columns=:metadata.name")
# zsh can register a completion only once its completion system has started.
_START_ZSH_COMPLETION = "(( $+functions[compdef] )) || { autoload -U compinit && compinit }"


def run(arguments: Namespace) -> int:
    # If a shell is asking, this answers it and ends the process.
    argcomplete.autocomplete(completion_parser(_Values()), default_completer=_Values())
    if arguments.shell == "zsh":
        show(_START_ZSH_COMPLETION)
    show(argcomplete.shellcode(["kdtui"], shell=arguments.shell))
    return 0


class _Values(BaseCompleter):
    """What may stand where there are no fixed choices."""

    def __call__(self, *, prefix: str, action: Action, **_: object) -> list[str]:
        words_before = argcomplete.split_line(os.environ["COMP_LINE"], int(os.environ["COMP_POINT"]))[3]
        typed, _unknown = cluster_flags_parser().parse_known_args([*words_before, ""])
        if action.dest == "context":
            return _kubectl(["config", "get-contexts", "-o", "name"], typed)
        if action.dest == "namespace":
            return _kubectl(["get", "namespaces", *_NAMES], typed)
        if action.dest in ("command", "targets", "skip"):
            return _targets(prefix, typed)
        return FilesCompleter()(prefix=prefix)


def _targets(prefix: str, typed: Namespace) -> list[str]:
    """Saved specs and the usual kinds, and after a slash the objects of that kind."""
    kind, slash, _ = prefix.partition("/")
    saved: list[str] = []
    with suppress(InputError, OSError):
        saved = list(open_store(typed.config, looks_up=True).specs)
    is_offline = typed.demo or typed.local or typed.replay
    if not slash:
        return [*saved, *_KIND_WORDS]
    if is_offline or not _KIND.fullmatch(kind):
        return saved
    namespaces = [f"--namespace={name}" for text in typed.namespace[-1:] for name in text.split(",")]
    scopes = [["--all-namespaces"]] if typed.all_namespaces else [[flag] for flag in namespaces] or [[]]
    names = (name for scope in scopes for name in _kubectl(["get", kind, *scope, *_NAMES], typed))
    return [*saved, *(f"{kind}/{name}" for name in names)]


def _kubectl(words: Sequence[str], typed: Namespace) -> list[str]:
    """The lines that kubectl prints, when it asks the cluster that the command line names so far."""
    flags = {"--kubeconfig": typed.kubeconfig and Path(typed.kubeconfig).expanduser(), "--context": typed.context}
    command = ["kubectl", *words, *(f"{flag}={value}" for flag, value in flags.items() if value)]
    # A login plugin may use argcomplete too, as gcloud does, and must not think that the shell is asking it.
    environment = {name: value for name, value in os.environ.items() if name != COMPLETING}
    try:
        done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
    except OSError:
        return []  # kubectl is not installed.
    return done.stdout.splitlines()
