"""Turns targets into specs, one each."""

from collections import Counter
from collections.abc import Collection, Sequence
from difflib import get_close_matches
from pathlib import Path

from kdtui.config.workspace import Choice
from kdtui.model.errors import InputError
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.kubernetes.selector import Selector
from kdtui.model.patterns import parse_pattern
from kdtui.model.spec import ALL_NAMESPACES, Spec, Target, check_release
from kdtui.model.text import has_controls, is_blank
from kdtui.session.options import Targets

_LIKENESS_OF_A_SLIP = 0.85


def choices_of(targets: Targets, saved: Collection[str]) -> list[Choice]:
    choices: list[Choice] = [word for word in targets.words if word in saved]
    unsaved = [word for word in targets.words if word not in saved]
    choices += _object_specs([Target.parse(word) for word in unsaved if "/" in word])
    choices += [_spec_of_word(word, targets.commands) for word in unsaved if "/" not in word]
    choices += [Spec(name=text or "all pods", selectors=(Selector.parse(text),)) for text in targets.selectors]
    choices += [Spec(name=f"/{text}/", patterns=(parse_pattern(text),)) for text in targets.patterns]
    paths = (*targets.manifests, *targets.kustomizations)
    choices += [Spec(name=_name_of_path(path), manifests=(path,)) for path in paths]
    choices += [Spec(name=name, release=check_release(name)) for name in targets.releases]
    choices += targets.specs
    return list(dict.fromkeys(choices))


def top_level_specs(refs: Sequence[Ref], namespace: str | None, more_namespaces: Sequence[str]) -> list[Spec]:
    """A spec for each top-level object of a saved cluster."""
    refs = [
        ref for ref in refs if namespace in (None, ALL_NAMESPACES) or ref.namespace in ("", namespace, *more_namespaces)
    ]
    spans_namespaces = len({ref.namespace for ref in refs} - {""}) > 1
    names = {ref: f"{ref.namespace}/{ref.name}" if spans_namespaces and ref.namespace else ref.name for ref in refs}
    uses = Counter(names.values())
    return [
        Spec(
            name=names[ref] if uses[names[ref]] == 1 else f"{names[ref]} ({ref.kind})",
            namespace=ref.namespace or ALL_NAMESPACES,
            targets=(Target(api_version=ref.api_version, kind=ref.kind, name=ref.name),),
        )
        for ref in sorted(names, key=lambda ref: (names[ref], ref.kind))
    ]


def _object_specs(targets: Sequence[Target]) -> list[Spec]:
    """Each is named after its object, with the kind too where two share a name."""
    unique = dict.fromkeys(targets)
    uses = Counter(target.name for target in unique)
    return [Spec(name=target.name if uses[target.name] == 1 else str(target), targets=(target,)) for target in unique]


def _name_of_path(path: str) -> str:
    return "stdin" if path == "-" else Path(path).resolve().stem or path


def _spec_of_word(word: str, commands: Sequence[str]) -> Spec:
    if meant := get_close_matches(word, commands, n=1, cutoff=_LIKENESS_OF_A_SLIP):
        raise InputError(f'"{word}" is not a command. Did you mean {meant[0]}? For a workload, write deploy/{word}.')
    if word.endswith((".yaml", ".yml", ".json")) and Path(word).exists():
        raise InputError(f"For manifests, write --filename {word}.")
    if is_blank(word) or has_controls(word):
        raise InputError("A target cannot be empty, or have a control character.")
    parse_pattern(word)
    return Spec(name=word, word=word)
