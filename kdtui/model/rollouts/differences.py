"""What differs between two pod templates or two objects: as paths, and in a person's words."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any

import msgspec
from msgspec import Struct

from kdtui.model.kubernetes.json_values import Document, mapping
from kdtui.model.masking.guesses import ALREADY_HIDDEN, HIDDEN
from kdtui.model.patterns import lazy_pattern

RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"

_KEYS_OF_ITEMS = ("mountPath", "name", "containerPort")
_CONTAINERS = ("containers", "initContainers")
_ALIAS = ("spec", "serviceAccount")  # The server keeps it equal to serviceAccountName.
_HIDDEN = lazy_pattern(ALREADY_HIDDEN)
_WORD = lazy_pattern(r"<hidden[^>]*>|\S+")
_SOURCES = {"configMap": "ConfigMap", "secret": "Secret"}  # By how the key of a reference begins.
_LONGEST_VALUE = 60
_MOST_COMPARED = 2000  # Lines or words. To compare them takes up to the square of that.
_MOST_TOLD = 4
_ORDER = ("image", "env", "command", "args", "resources")  # The likeliest to break a deploy come first.


class Change(Struct, frozen=True):
    steps: tuple[str, ...]  # A key, or an item as `[name]`.
    before: Any  # None: it was absent.
    after: Any

    @property
    def path(self) -> str:
        return "".join(step if step.startswith("[") else f".{step}" for step in self.steps).removeprefix(".")


def changes_between(before: Document, after: Document, shown: tuple[Document, Document]) -> list[Change]:
    """The values are those of `shown`, which are the same two templates with their credentials masked."""
    differing = (steps for steps in _differing(before, after, ()) if steps != _ALIAS)
    return [Change(steps, *(_at(each, steps) for each in shown)) for steps in differing]


def in_words(changes: Sequence[Change], *, names_containers: bool) -> str:
    return joined(phrases_of(changes, names_containers=names_containers))


def phrases_of(changes: Sequence[Change], *, names_containers: bool) -> list[str]:
    return list(dict.fromkeys(_phrases(sorted(changes, key=_rank), names_containers)))


def joined(phrases: Sequence[str]) -> str:
    more = [f"and {len(phrases) - _MOST_TOLD} more"] if len(phrases) > _MOST_TOLD else []
    return ", ".join([*phrases[:_MOST_TOLD], *more])


def short_image(image: str) -> str:
    """`registry.example.com/shop/pay:1.4.1@sha256:…` is `pay:1.4.1`."""
    name, _, digest = image.rpartition("/")[2].partition("@")
    return name if ":" in name or not digest else f"{name}@{digest.partition(':')[2][:7]}"


def name_of_item(item: Document) -> str:
    """What tells it from the others in its list. Empty if nothing does."""
    if key := next((key for key in _KEYS_OF_ITEMS if key in item), None):
        return str(item[key])
    for key, reference in item.items():
        if (kind := _kind_of_source(key)) and "name" in mapping(reference):
            return f"{kind}/{reference['name']}"
    return ""


def told(what: str, before: Any, after: Any) -> str:
    """For one value, which is masked already. None stands for one that is absent."""
    if any(map(_is_a_structure, (before, after))):
        return f"{what} {'added' if not before else 'changed' if after else 'removed'}"
    if isinstance(before, list) or isinstance(after, list):
        return _told_in_part(what, *([*map(_text, side)] if isinstance(side, list) else [] for side in (before, after)))
    old, new = _text(before), _text(after)
    if _fits(old, new):
        return f"{what} {old} → {new}"
    has_parts = isinstance(before, str) and isinstance(after, str) and len((before + after).split()) > 2
    return _told_in_part(what, before.splitlines(), after.splitlines()) if has_parts else f"{what} changed"


def _told_in_part(what: str, before: list[str], after: list[str]) -> str:
    """Names the arguments or the lines that differ, and of a long one only the words."""
    phrases = []
    for gone, came in _differing_runs(before, after):
        if gone and came and not _fits(gone, came):
            runs = _differing_runs(_WORD.findall(gone), _WORD.findall(came))
            phrases += [_of_a_run(*run) for run in runs]
        else:
            phrases.append(_of_a_run(gone, came))
    return f"{what} {joined(phrases)}" if phrases and all(phrases) else f"{what} changed"


def _differing_runs(before: list[str], after: list[str]) -> Iterator[tuple[str, str]]:
    """What went and what came. A value has its flag before it."""
    if max(len(before), len(after)) > _MOST_COMPARED:
        return
    for tag, start, end, new_start, new_end in SequenceMatcher(None, before, after).get_opcodes():
        gone, came = before[start:end], after[new_start:new_end]
        follows_a_flag = start > 0 and before[start - 1].startswith("-") and "=" not in before[start - 1]
        is_a_value = tag == "replace" and follows_a_flag and not gone[0].startswith("-")
        flag = [before[start - 1]] if is_a_value and " " not in before[start - 1] and not came[0].count(" ") else []
        if tag != "equal":
            yield " ".join(map(str.strip, flag + gone)), " ".join(map(str.strip, flag + came))


def _of_a_run(gone: str, came: str) -> str:
    """Empty if it is not fit to show."""
    if not _fits(gone, came):
        return ""
    return f"{gone} → {came}" if gone and came else f"{came} added" if came else f"{gone} removed"


def _fits(before: str, after: str) -> bool:
    """In a line, and so that the difference shows."""
    old, new = _HIDDEN.sub(HIDDEN, before), _HIDDEN.sub(HIDDEN, after)
    is_hidden = old == new or HIDDEN in (old, new)
    return not is_hidden and max(len(old), len(new)) <= _LONGEST_VALUE and "\n" not in old + new


def _is_a_structure(value: Any) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and any(isinstance(each, dict | list) for each in value))


def _kind_of_source(key: str) -> str:
    return next((kind for start, kind in _SOURCES.items() if key.startswith(start)), "")


def _differing(before: Any, after: Any, steps: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    if before == after:
        return
    old, new = _parts(before), _parts(after)
    # An item that comes or goes is one change. A mapping that does is told by what is in it.
    is_an_item = bool(steps) and steps[-1].startswith("[") and None in (before, after)
    if old is None or new is None or is_an_item:
        yield steps
        return
    inner = [found for step in old | new for found in _differing(old.get(step), new.get(step), (*steps, step))]
    is_reordered = isinstance(before, list) and isinstance(after, list) and not inner
    yield from [steps] if is_reordered else inner


def _parts(value: Any) -> dict[str, Any] | None:
    """By step. None for a value that is compared whole."""
    if value is None or isinstance(value, dict):
        return value or {}
    if not (isinstance(value, list) and all(isinstance(item, dict) for item in value)):
        return None
    parts = {f"[{name_of_item(item)}]": item for item in value}
    return parts if len(parts) == len(value) and "[]" not in parts else None


def _at(value: Any, steps: tuple[str, ...]) -> Any:
    for step in steps:
        value = (_parts(value) or {}).get(step)
    return value


def _rank(change: Change) -> int:
    return next((rank for rank, key in enumerate(_ORDER) if key in change.steps), len(_ORDER))


def _phrases(changes: list[Change], names_containers: bool) -> Iterator[str]:
    renamed = _renamed_variables(changes)
    for change in changes:
        if change in renamed.values() or _is_part_of_a_new_source(change, changes):
            continue
        is_in_a_container = len(change.steps) > 3 and change.steps[1] in _CONTAINERS
        if not is_in_a_container:
            yield _of_the_pod(change)
            continue
        successor = renamed.get(change.path)
        phrase = f"env {_name(change.steps[4])} → {_name(successor.steps[4])}" if successor else _of_a_container(change)
        yield f"{_name(change.steps[2])}: {phrase}" if names_containers and not phrase.startswith("image") else phrase


def _is_part_of_a_new_source(change: Change, changes: list[Change]) -> bool:
    """A variable that now comes from another object is told by that object's name alone."""
    return any(
        other is not change and other.steps[:5] == change.steps[:5] for other in filter(_is_a_new_source, changes)
    )


def _is_a_new_source(change: Change) -> bool:
    return change.steps[3:4] == ("env",) and change.steps[7:] == ("name",) and change.before is None


def _renamed_variables(changes: list[Change]) -> dict[str, Change]:
    """By the path of one that went: the one that came with the same value."""
    variables = [change for change in changes if len(change.steps) == 5 and change.steps[3] == "env"]
    came = [change for change in variables if change.before is None]
    renamed = {}
    for gone in (change for change in variables if change.after is None):
        alike = [
            each
            for each in came
            if each.steps[2] == gone.steps[2] and each.after | {"name": ""} == gone.before | {"name": ""}
        ]
        if len(alike) == 1:
            renamed[gone.path] = alike[0]
            came.remove(alike[0])
    return renamed


def _of_a_container(change: Change) -> str:
    match change.steps[3:]:
        case ("image",) if change.before and change.after:
            return _of_an_image(change.before, change.after)
        case ("env", name, "valueFrom", source, _) if _is_a_new_source(change):
            return f"env {_name(name)} now comes from {_kind_of_source(source)}/{change.after}"
        case ("env", name, "valueFrom", source, field) if _kind_of_source(source):
            return _told(f"env {_name(name)}: {_kind_of_source(source)} {field}", change)
        case ("env", name, *_):
            return _told(f"env {_name(name)}", change)
        case ("resources", bound, resource):
            return _told(f"{resource} {bound.removesuffix('s')}", change)
        case steps:
            return _told(" ".join(map(_name, steps)), change)


def _of_an_image(before: str, after: str) -> str:
    old, new = short_image(before), short_image(after)
    if old == new:
        return f"image {before} → {after}"
    return f"image {old} → {new.removeprefix(old.partition(':')[0] + ':')}"


def _of_the_pod(change: Change) -> str:
    match change.steps:
        case ("metadata", "annotations", key) if key == RESTARTED_AT:
            return "restarted"
        case ("metadata", "annotations", key) if "checksum" in key or "hash" in key:
            return f"configuration changed ({key})"
        case ("metadata", part, key):
            return _told(f"{part.removesuffix('s')} {key}", change)
        case ("spec", "containers" | "initContainers", name):
            return _told(f"container {_name(name)}", change)
        case ("spec", *steps) if steps:
            return _told(" ".join(map(_name, steps)), change)
        case whole:
            return _told(" ".join(map(_name, whole)), change)


def _told(what: str, change: Change) -> str:
    if change.steps[-1].startswith("[") and None in (change.before, change.after):
        return f"{what} {'removed' if change.after is None else 'added'}"
    return told(what, change.before, change.after)


def _text(value: Any) -> str:
    if value is None:
        return "none"
    return value if isinstance(value, str) and value else msgspec.json.encode(value).decode()


def _name(step: str) -> str:
    return step.strip("[]")
