"""The sets of fields in `managedFields`, as flat sets of paths.

A step is `f:NAME` for a key of a mapping, `k:{…}` for the item of a list that has these values, or `v:VALUE` for an
item of a list of scalars.
"""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from kdtui.model.kubernetes.objects import Document

Path = tuple[str, ...]
Fields = frozenset[Path]

ABSENT = object()
_ITSELF = "."


def path_to(*keys: str) -> Path:
    return tuple(f"f:{key}" for key in keys)


def ancestors(path: Path) -> Iterator[Path]:
    return (path[:length] for length in range(1, len(path)))


def fields_of(manager: Document) -> Fields:
    return frozenset(_paths(manager.get("fieldsV1") or {}, ()))


def as_tree(fields: Iterable[Path]) -> Document:
    """The form of `fieldsV1`."""
    tree: Document = {}
    for path in sorted(fields, key=len, reverse=True):
        node = tree
        for step in path:
            node = node.setdefault(step, {})
        if node:
            node[_ITSELF] = {}
    return tree


def value_at(document: Any, path: Path) -> Any:
    """`ABSENT` if there is none."""
    value = document
    for step in path:
        if step.startswith("f:"):
            value = value.get(step[2:], ABSENT) if isinstance(value, dict) else ABSENT
        else:
            items = value if isinstance(value, list) else []
            value = next((item for item in items if is_item(step, item)), ABSENT)
    return value


def is_item(step: str, item: Any) -> bool:
    """A manifest may leave out the part of a key that has a default, as with a port's protocol."""
    if not step.startswith(("k:", "v:")):
        return False
    wanted = json.loads(step[2:])
    if step.startswith("v:"):
        return bool(item == wanted)
    if not isinstance(item, dict):
        return False
    given = {"protocol": "TCP"} | item
    return any(key in item for key in wanted) and all(given.get(key, value) == value for key, value in wanted.items())


def spelled(path: Path) -> str:
    """As in `.spec.containers[name=web].image`."""
    return "".join(map(_spelled_step, path))


def _spelled_step(step: str) -> str:
    if step.startswith("f:"):
        return f".{step[2:]}"
    if step.startswith("k:"):
        return f"[{','.join(f'{key}={value}' for key, value in json.loads(step[2:]).items())}]"
    return f"[={json.loads(step[2:])}]" if step.startswith("v:") else f"[{step[2:]}]"


def _paths(tree: Document, above: Path) -> Iterator[Path]:
    for step, below in tree.items():
        if step == _ITSELF:
            yield above
        elif below:
            yield from _paths(below, (*above, step))
        else:
            yield (*above, step)
