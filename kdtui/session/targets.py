"""Turns targets into specs, one each."""

from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from kdtui.config.workspace import Choice
from kdtui.model.errors import InputError, did_you_mean
from kdtui.model.objects import Ref
from kdtui.model.selector import Selector
from kdtui.model.spec import ALL_NAMESPACES, Spec, Target, check_release, parse_pattern
from kdtui.session.options import Targets


def choices_of(targets: Targets, saved: Collection[str]) -> list[Choice]:
    choices: list[Choice] = [word for word in targets.words if word in saved]
    unsaved = [word for word in targets.words if word not in saved]
    choices += _object_specs([_parse(word, [*saved, *targets.commands]) for word in unsaved])
    choices += [Spec(name=text or "all pods", selectors=(Selector.parse(text),)) for text in targets.selectors]
    choices += [Spec(name=f"/{text}/", patterns=(parse_pattern(text),)) for text in targets.patterns]
    paths = (*targets.manifests, *targets.kustomizations)
    choices += [Spec(name=_name_of_path(path), manifests=(path,)) for path in paths]
    choices += [Spec(name=name, release=check_release(name)) for name in targets.releases]
    choices += targets.specs
    return list(dict.fromkeys(choices))


def top_level_specs(refs: Sequence[Ref], namespace: str | None) -> list[Spec]:
    """For the top-level objects of a saved cluster."""
    refs = [ref for ref in refs if namespace in (None, ALL_NAMESPACES) or ref.namespace in ("", namespace)]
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


def _parse(word: str, known_words: Collection[str]) -> Target:
    if "/" in word:
        return Target.parse(word)
    advice = "For manifests, write --filename PATH." if Path(word).exists() else "Write KIND/NAME, such as deploy/web."
    hint = did_you_mean(word, known_words) or f" {advice}"
    raise InputError(f'"{word}" is not a command or a saved spec.{hint}')
