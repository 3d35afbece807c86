"""`kdtui completion`: a script for the shell, made from the same parsers as `--help`."""

from argparse import Action, Namespace
from collections.abc import Iterator

from kdtui.cli.arguments import COMMANDS, parser_for
from kdtui.cli.output import show


def run(arguments: Namespace) -> int:
    preamble = ["autoload -U +X bashcompinit && bashcompinit"] * (arguments.shell == "zsh")
    show(*preamble, *(_fish() if arguments.shell == "fish" else _bash()))
    return 0


def _actions(command: str | None) -> list[Action]:
    return parser_for(command)._actions  # argparse has no public way to list them.


def _words(command: str | None) -> str:
    flags = (word for it in _actions(command) for word in it.option_strings or it.choices or ())
    return " ".join([*(() if command else COMMANDS), *flags])


def _bash() -> Iterator[str]:
    yield "_kdtui() {"
    yield '  local word command="" offers'
    yield '  for word in "${COMP_WORDS[@]:1:$COMP_CWORD-1}"; do'
    yield f'    case "$word" in {"|".join(COMMANDS)}) command="${{command:-$word}}" ;; esac'
    yield "  done"
    yield '  case "$command ${COMP_WORDS[COMP_CWORD-1]}" in'
    for command in (*COMMANDS, None):
        for action in (it for it in _actions(command) if it.option_strings and it.nargs != 0):
            flags = "|".join(f'"{command or ""} {flag}"' for flag in action.option_strings)
            yield f'    {flags}) offers="{" ".join(action.choices or ())}" ;;'
        yield f'    "{command or ""} "*) offers="{_words(command)}" ;;'
    yield "  esac"
    yield '  COMPREPLY=($(compgen -W "$offers" -- "${COMP_WORDS[COMP_CWORD]}"))'
    yield "}"
    yield "complete -o default -F _kdtui kdtui"


def _fish() -> Iterator[str]:
    for command in (*COMMANDS, None):
        when = (
            f"__fish_seen_subcommand_from {command}"
            if command
            else f"not __fish_seen_subcommand_from {' '.join(COMMANDS)}"
        )
        yield f"complete -c kdtui -n '{when}' -a '{_words(command)}'"
