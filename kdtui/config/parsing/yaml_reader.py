"""The one YAML reader, for config, themes, manifests and dumps.

It builds values from the parser's events, with no recursion. That keeps positions, finds duplicate keys,
and stops deep nesting and alias bombs before they cost anything.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

import msgspec
import yaml
from msgspec import Struct

from kdtui.model.errors import InputError

DEEPEST = 100
MOST_ALIASED = 1_000_000  # Values that aliases may add.
UNRENDERED = "This is an unrendered template. Render it first: helm template CHART | kdtui -f -"

_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NULLS = frozenset(("", "~", "null", "Null", "NULL"))
_BOOLEANS = {
    spelling: value
    for value, words in ((True, "y yes true on"), (False, "n no false off"))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?(?:0x[0-9a-fA-F]{1,16}|0o?[0-7]{1,22}|0b[01]{1,64}|0|[1-9][0-9]{0,18})")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]{1,2})?")
_NO_KEY = object()
_TOO_DEEP = f"This is nested deeper than the limit of {DEEPEST} levels."


class Map(dict[str, Any]):
    """A mapping that knows the line of each key, counted from 1."""

    __slots__ = ("line", "lines")

    def __init__(self, line: int = 1) -> None:
        self.line = line
        self.lines: dict[str, int] = {}


class Seq(list[Any]):
    __slots__ = ("line", "lines")

    def __init__(self, line: int = 1) -> None:
        self.line = line
        self.lines: list[int] = []


def as_written(text: str) -> str | None:
    """For config, where `no`, `1.10` and `22:22` mean what they say."""
    return None if text in _NULLS else text


def as_kubectl(text: str) -> object:
    """Go's YAML 1.1: `on` is true and `010` is 8, while dates, `=` and `22:22` stay text."""
    if text in _NULLS:
        return None
    if text[0] not in "+-.0123456789":
        return _BOOLEANS.get(text, text)
    digits = text.replace("_", "")
    if _INTEGER.fullmatch(digits):
        return int(digits, 8 if re.fullmatch(r"[-+]?0[0-7]+", digits) else 0)
    return float(digits) if len(digits) < 100 and _FLOAT.fullmatch(digits) else text


def as_boolean(text: str) -> bool | None:
    return _BOOLEANS.get(text)


def read_documents(text: str, source: str, scalar: Callable[[str], object]) -> list[tuple[int, Any]]:
    """Each document that is not empty, with its number. `scalar` gives unquoted text its meaning."""
    builder = _Builder(scalar)
    try:
        return [(builder.number, value) for value in builder.documents(_joined_surrogates(text)) if value is not None]
    except _Refusal as refusal:
        line, problem = refusal.args
    except yaml.MarkedYAMLError as error:  # Its own text quotes the line, which may hold a secret.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = f"This is not valid YAML: {error.problem}."
    except yaml.reader.ReaderError as error:
        line, problem = text.encode()[: error.position].count(b"\n") + 1, "There is a control character here."
    document = f" (document {builder.number})" if builder.number > 1 else ""
    raise InputError(f"{source}:{line}{document}: {_explained(problem, text, line)}")


def _explained(problem: str, text: str, line: int) -> str:
    lines = text.split("\n", line)[:line]
    if problem.startswith(("This is not valid", "A key must")) and any("{{" in each for each in lines[-3:]):
        return UNRENDERED
    if "nesting depth" in problem:  # libyaml can get there first.
        return _TOO_DEEP
    if lines[-1].lstrip(" ").startswith("\t"):
        return "This line is indented with a tab. YAML needs spaces."
    return problem


def _joined_surrogates(text: str) -> str:
    """JSON writes an emoji as two escapes, which YAML refuses."""

    def join(found: re.Match[str]) -> str:
        return found[0] if found[0] == "\\\\" else msgspec.json.decode(f'"{found[0]}"', type=str)

    is_json = text.lstrip().startswith(("{", "["))
    return re.sub(r"\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w", join, text) if is_json and "\\u" in text else text


class _Refusal(Exception):
    pass


class _Open(Struct):
    """A mapping or sequence whose end has not come yet."""

    value: Map | Seq
    anchor: str | None
    size: int = 1
    height: int = 1
    key: Any = _NO_KEY
    merges: tuple[Any, ...] = ()


class _Builder:
    def __init__(self, scalar: Callable[[str], object]) -> None:
        self._scalar = scalar
        self._aliased = 0
        self.number = 1

    def documents(self, text: str) -> Iterator[Any]:
        parser, stack = _Parser(text), list[_Open]()
        anchors: dict[str, tuple[Any, int, int]] = {}
        value: Any
        while event := parser.get_event():
            kind, line, size, height = type(event), event.start_mark.line + 1, 1, 0
            if kind is yaml.ScalarEvent:
                value, anchor = self._scalar_of(event), event.anchor
            elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                if len(stack) >= DEEPEST:
                    raise _Refusal(line, _TOO_DEEP)
                stack.append(_Open(Map(line) if kind is yaml.MappingStartEvent else Seq(line), event.anchor))
                continue
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                closed = stack.pop()
                value, anchor = _merged(closed), closed.anchor
                size, height, line = closed.size, closed.height, closed.value.line
            elif kind is yaml.AliasEvent:
                (value, size, height), anchor = self._resolve(anchors, event.anchor, len(stack), line), None
            else:
                if kind is yaml.DocumentEndEvent:
                    self.number += 1
                continue
            if anchor:
                anchors[anchor] = value, size, height
            if stack:
                _attach(stack[-1], value, line, size, height)
            else:
                yield value

    def _scalar_of(self, event: Any) -> object:
        if event.tag:
            is_text = not event.tag.endswith((":int", ":bool", ":float", ":null"))
            return event.value if is_text else self._scalar(event.value)
        return event.value if event.style else self._scalar(event.value)

    def _resolve(
        self, anchors: dict[str, tuple[Any, int, int]], name: str, depth: int, line: int
    ) -> tuple[Any, int, int]:
        if name not in anchors:
            raise _Refusal(line, f"The alias *{name} has no finished anchor before it.")
        _, size, height = anchors[name]
        self._aliased += size
        if self._aliased > MOST_ALIASED or depth + height > DEEPEST:
            raise _Refusal(line, f"Aliases expand past the limit of {MOST_ALIASED:,} values or {DEEPEST} levels.")
        return anchors[name]


def _attach(parent: _Open, value: Any, line: int, size: int, height: int) -> None:
    parent.size += size
    if height >= parent.height:
        parent.height = height + 1
    container = parent.value
    if isinstance(container, Seq):
        container.append(value)
        container.lines.append(line)
    elif parent.key is _NO_KEY:
        if height:
            raise _Refusal(line, "A key must be plain text, not a list or a mapping.")
        key = value if isinstance(value, str) else msgspec.json.encode(value).decode()
        if key in container:
            raise _Refusal(line, f'The key "{key}" is already set on line {container.lines[key]}.')
        parent.key, container.lines[key] = key, line
    elif parent.key == "<<":
        parent.merges, parent.key = (*parent.merges, *(value if isinstance(value, Seq) else [value])), _NO_KEY
    else:
        container[parent.key], parent.key = value, _NO_KEY


def _merged(closed: _Open) -> Map | Seq:
    """Applies `<<`: the mapping's own keys win, then those of the earliest source."""
    value = closed.value
    for source in closed.merges:
        if not (isinstance(source, Map) and isinstance(value, Map)):
            raise _Refusal(value.line, "Only a mapping can be merged with <<.")
        for key in [key for key in source if key not in value]:
            value[key], value.lines[key] = source[key], source.lines[key]
    return value
