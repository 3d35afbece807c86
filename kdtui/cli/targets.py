"""Turns the command line's targets into specs, one each."""

import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from kdtui.cli.arguments import COMMANDS
from kdtui.config.manifests.loader import LARGEST, STDIN
from kdtui.config.parsing.encoding import read_stream
from kdtui.config.workspace import Choice
from kdtui.model.errors import InputError, did_you_mean
from kdtui.model.objects import Ref
from kdtui.model.selector import Selector
from kdtui.model.spec import ALL_NAMESPACES, Spec, Target, check_namespace, parse_pattern


def any_given(arguments: Namespace) -> bool:
    return bool(arguments.targets or arguments.selector or arguments.match or arguments.filename)


def namespace_of(arguments: Namespace) -> str | None:
    if arguments.all_namespaces:
        return ALL_NAMESPACES
    return check_namespace(arguments.namespace) if arguments.namespace else None


def chosen(arguments: Namespace, saved: Collection[str]) -> list[Choice]:
    named = list(dict.fromkeys(_target(word, saved) for word in arguments.targets if word not in saved))
    uses = Counter(target.name for target in named)
    targets: list[Choice] = [
        *(word for word in arguments.targets if word in saved),
        *(Spec(name=it.name if uses[it.name] == 1 else str(it), targets=(it,)) for it in named),
        *(Spec(name=text or "all pods", selectors=(Selector.parse(text),)) for text in arguments.selector),
        *(Spec(name=f"/{text}/", patterns=(parse_pattern(text),)) for text in arguments.match),
        *_file_targets([] if arguments.local else arguments.filename),  # With --local, the files are the cluster.
    ]
    return list(dict.fromkeys(targets))


def _file_targets(paths: Sequence[str]) -> list[Spec]:
    names = {path: "stdin" if path == "-" else Path(path).resolve().stem or path for path in paths}
    return [Spec(name=name, manifests=(path,)) for path, name in names.items()]


def object_targets(refs: Sequence[Ref], namespace: str | None) -> list[Spec]:
    """For the top-level objects of a saved cluster."""
    refs = [ref for ref in refs if namespace in (None, ALL_NAMESPACES) or ref.namespace in ("", namespace)]
    several = len({ref.namespace for ref in refs} - {""}) > 1
    names = {ref: f"{ref.namespace}/{ref.name}" if several and ref.namespace else ref.name for ref in refs}
    uses = Counter(names.values())
    return [
        Spec(
            name=name if uses[name] == 1 else f"{name} ({ref.kind})",
            namespace=ref.namespace or ALL_NAMESPACES,
            targets=(Target(api_version=ref.api_version, kind=ref.kind, name=ref.name),),
        )
        for ref, name in sorted(names.items(), key=lambda pair: (pair[1], pair[0].kind))
    ]


def piped_manifests(arguments: Namespace) -> bytes:
    if "-" not in arguments.filename:
        return b""
    if not sys.stdin or sys.stdin.isatty():
        raise InputError("-f - reads manifests from a pipe, as in: helm template CHART | kdtui -f -")
    return read_stream(sys.stdin.buffer, STDIN, LARGEST)


def _target(word: str, saved: Collection[str]) -> Target:
    if "/" not in word:
        is_path = Path(word).exists()
        advice = "For manifests, write --filename PATH." if is_path else "Write KIND/NAME, such as deploy/web."
        hint = did_you_mean(word, [*saved, *COMMANDS]) or f" {advice}"
        raise InputError(f'"{word}" is not a command or a saved spec.{hint}')
    return Target.parse(word)
