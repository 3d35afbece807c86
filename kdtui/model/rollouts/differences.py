"""What differs between two pod templates: as paths, and in a person's words."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from kdtui.model.kubernetes.json_values import Document
from kdtui.model.masking.guesses import ALREADY_HIDDEN, HIDDEN
from kdtui.model.patterns import lazy_pattern

RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"

_KEYS_OF_ITEMS = ("mountPath", "name", "containerPort")
_CONTAINERS = ("containers", "initContainers")
_ALIAS = ("spec", "serviceAccount")  # The server keeps it equal to serviceAccountName.
_HIDDEN = lazy_pattern(ALREADY_HIDDEN)
_LONGEST_VALUE = 60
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
    phrases = list(dict.fromkeys(_phrases(sorted(changes, key=_rank), names_containers)))
    more = [f"and {len(phrases) - _MOST_TOLD} more"] if len(phrases) > _MOST_TOLD else []
    return ", ".join([*phrases[:_MOST_TOLD], *more])


def short_image(image: str) -> str:
    """`registry.example.com/shop/pay:1.4.1@sha256:…` is `pay:1.4.1`."""
    name, _, digest = image.rpartition("/")[2].partition("@")
    return name if ":" in name or not digest else f"{name}@{digest.partition(':')[2][:7]}"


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
    key = next((key for key in _KEYS_OF_ITEMS if all(key in item for item in value)), None)
    parts = {f"[{item[key]}]": item for item in value} if key else {}
    return parts if len(parts) == len(value) else None


def _at(value: Any, steps: tuple[str, ...]) -> Any:
    for step in steps:
        value = (_parts(value) or {}).get(step)
    return value


def _rank(change: Change) -> int:
    return next((rank for rank, key in enumerate(_ORDER) if key in change.steps), len(_ORDER))


def _phrases(changes: list[Change], names_containers: bool) -> Iterator[str]:
    renamed = _renamed_variables(changes)
    for change in changes:
        if change in renamed.values():
            continue
        is_in_a_container = len(change.steps) > 3 and change.steps[1] in _CONTAINERS
        if not is_in_a_container:
            yield _of_the_pod(change)
            continue
        successor = renamed.get(change.path)
        phrase = f"env {_name(change.steps[4])} → {_name(successor.steps[4])}" if successor else _of_a_container(change)
        yield f"{_name(change.steps[2])}: {phrase}" if names_containers and not phrase.startswith("image") else phrase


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
        case steps:
            return _told(" ".join(map(_name, steps[1:])), change)


def _told(what: str, change: Change) -> str:
    if change.steps[-1].startswith("[") and None in (change.before, change.after):
        return f"{what} {'removed' if change.after is None else 'added'}"
    before, after = _value(change.before), _value(change.after)
    old, new = _HIDDEN.sub(HIDDEN, before), _HIDDEN.sub(HIDDEN, after)
    is_hidden = old == new or HIDDEN in (old, new)
    is_unfit = is_hidden or max(len(old), len(new)) > _LONGEST_VALUE
    return f"{what} changed" if is_unfit else f"{what} {before} → {after}"


def _value(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(word, str) for word in value):
        return " ".join(value)
    return (
        "none" if value is None else value if isinstance(value, str) and value else msgspec.json.encode(value).decode()
    )


def _name(step: str) -> str:
    return step.strip("[]")
