"""`kdtui completion`: the script that a shell loads, and the answer to each press of its tab key.

argcomplete makes both, from the same flags as `--help`. shtab's static scripts would not do: in bash they run a
context's name as a command, and in zsh they stop completing after a leading flag or target.
"""

import os
import subprocess
from argparse import Action, Namespace

import argcomplete
from argcomplete.completers import BaseCompleter, FilesCompleter

from kdtui.cli.arguments import COMPLETING, completion_parser
from kdtui.cli.output.streams import show

# By a flag's `dest`, the kubectl command that prints its values, one to a line.
_LISTERS = {
    "context": "kubectl config get-contexts -o name",
    "namespace": "kubectl get namespaces --request-timeout=2s --no-headers -o custom-columns=:metadata.name",
}
# zsh can register a completion only once its completion system has started.
_START_ZSH_COMPLETION = "(( $+functions[compdef] )) || { autoload -U compinit && compinit }"


def run(arguments: Namespace) -> int:
    # If a shell is asking, this answers it and ends the process.
    argcomplete.autocomplete(completion_parser(), default_completer=_Values())
    if arguments.shell == "zsh":
        show(_START_ZSH_COMPLETION)
    show(argcomplete.shellcode(["kdtui"], shell=arguments.shell))
    return 0


class _Values(BaseCompleter):
    """What may follow a flag that has no fixed choices."""

    def __call__(self, *, prefix: str, action: Action, **_: object) -> list[str]:
        if action.dest in _LISTERS:
            return _lines_of(_LISTERS[action.dest])
        return FilesCompleter()(prefix=prefix)


def _lines_of(command: str) -> list[str]:
    # A login plugin may use argcomplete too, as gcloud does, and must not think that the shell is asking it.
    environment = {name: value for name, value in os.environ.items() if name != COMPLETING}
    try:
        done = subprocess.run(
            command.split(), env=environment, stdin=subprocess.DEVNULL, capture_output=True, errors="replace"
        )
    except OSError:
        return []  # kubectl is not installed.
    return done.stdout.splitlines()
