"""`kdtui completion`: a script for the shell, made from the same parsers as `--help`."""

from argparse import Action, Namespace
from collections.abc import Iterator

from kdtui.cli.arguments import COMMANDS, parser_for
from kdtui.cli.output.streams import show

# Where kubectl is installed, it knows these flags' values.
_LISTERS = {
    "context": "kubectl config get-contexts -o name",
    "namespace": "kubectl get namespaces --request-timeout=2s --no-headers -o custom-columns=:metadata.name",
}
_BASH = """\
_kdtui() {{
  local word command="" offers
  for word in "${{COMP_WORDS[@]:1:$COMP_CWORD-1}}"; do
    case "$word" in {commands}) command="${{command:-$word}}" ;; esac
  done
  case "$command ${{COMP_WORDS[COMP_CWORD-1]}}" in
{cases}
  esac
  COMPREPLY=()
  while IFS= read -r word; do  # Not compgen, which would run what a name holds.
    if [[ -n $word && $word == "${{COMP_WORDS[COMP_CWORD]}}"* ]]; then COMPREPLY+=("$(printf %q "$word")"); fi
  done <<< "$offers"
}}
complete -o default -F _kdtui kdtui"""


def run(arguments: Namespace) -> int:
    if arguments.shell == "fish":
        show(*_fish())
        return 0
    if arguments.shell == "zsh":
        show("(( $+functions[compdef] )) || { autoload -U compinit && compinit }")
        show("autoload -U +X bashcompinit && bashcompinit")
    show(_BASH.format(commands="|".join(COMMANDS), cases="\n".join(_bash_cases())))
    return 0


def _actions(command: str | None) -> list[Action]:
    return parser_for(command)._actions  # argparse has no public way to list them.


def _operands(command: str | None) -> list[str]:
    if not command:
        return list(COMMANDS)
    return [word for action in _actions(command) if not action.option_strings for word in action.choices or ()]


def _values(flag: Action) -> str:
    """A command that prints what may follow a flag, one to a line. With none, the shell offers files."""
    if lister := _LISTERS.get(flag.dest):
        return f"{lister} 2>/dev/null"
    return _printing(list(flag.choices)) if flag.choices else ""


def _printing(words: list[str]) -> str:
    return f'printf "%s\\n" {" ".join(words)}'


def _bash_cases() -> Iterator[str]:
    for command in (*COMMANDS, None):
        flags, name = [action for action in _actions(command) if action.option_strings], command or ""
        for flag in (it for it in flags if it.nargs != 0):
            after = "|".join(f'"{name} {spelling}"' for spelling in flag.option_strings)
            yield f"    {after}) offers=$({_values(flag)}) ;;"
        words = [*_operands(command), *(spelling for flag in flags for spelling in flag.option_strings)]
        yield f'    "{name} "*) offers=$({_printing(words)}) ;;'


def _fish() -> Iterator[str]:
    for command in (*COMMANDS, None):
        seen = f"__fish_seen_subcommand_from {command or ' '.join(COMMANDS)}"
        rule = f"complete -c kdtui -n '{seen if command else f'not {seen}'}'"
        yield f"{rule} -f -a '{' '.join(_operands(command))}'"
        for flag in (it for it in _actions(command) if it.option_strings):
            spellings = (f"-l {it[2:]}" if it.startswith("--") else f"-s {it[1:]}" for it in flag.option_strings)
            value = f" -x -a '({_values(flag)})'" if _values(flag) else " -rF"
            yield f"{rule} {' '.join(spellings)}{'' if flag.nargs == 0 else value}"
