"""Turns the command line's targets into specs, one each."""

from argparse import Namespace
from collections import Counter
from dataclasses import replace

from kdtui.cli.arguments import COMMANDS
from kdtui.model.errors import InputError, did_you_mean
from kdtui.model.selector import Selector
from kdtui.model.spec import ALL_NAMESPACES, Spec, Watch, check_namespace, parse_pattern


def namespace_of(arguments: Namespace) -> str | None:
    if arguments.all_namespaces:
        return ALL_NAMESPACES
    return check_namespace(arguments.namespace) if arguments.namespace else None


def chosen_specs(arguments: Namespace) -> list[Spec]:
    base = Spec(name="", context=arguments.context, namespace=namespace_of(arguments))
    watches = list(dict.fromkeys(map(_watch, arguments.targets)))
    uses = Counter(watch.name for watch in watches)
    specs = [
        *(replace(base, name=it.name if uses[it.name] == 1 else str(it), watches=(it,)) for it in watches),
        *(replace(base, name=text or "all pods", selectors=(Selector.parse(text),)) for text in arguments.selector),
        *(replace(base, name=f"/{text}/", patterns=(parse_pattern(text),)) for text in arguments.match),
    ]
    return _named_apart(list(dict.fromkeys(specs)))


def _watch(word: str) -> Watch:
    if "/" not in word:
        hint = did_you_mean(word, COMMANDS) or f" For a workload, write KIND/NAME, such as deploy/{word}."
        raise InputError(f'"{word}" is not a command or a target.{hint}')
    return Watch.parse(word)


def _named_apart(specs: list[Spec]) -> list[Spec]:
    uses: Counter[str] = Counter()
    named = []
    for spec in specs:
        uses[spec.name] += 1
        named.append(spec if uses[spec.name] == 1 else replace(spec, name=f"{spec.name} ({uses[spec.name]})"))
    return named
