"""The one YAML reader, for config, themes, manifests and dumps.

It builds values from the parser's events, with no recursion. That keeps positions, finds duplicate keys,
and stops deep nesting and alias bombs before they cost anything.
"""

import base64
import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec
import yaml
from msgspec import Struct

from kdtui.model.errors import InputError

_NULLS = frozenset(("", "~", "null", "Null", "NULL"))
_BOOLEANS = {
    **dict.fromkeys(("y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON"), True),
    **dict.fromkeys(("n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF"), False),
}
_INTEGER = re.compile(r"[-+]?(?:0x[0-9a-fA-F]{1,16}|0o?[0-7]{1,22}|0b[01]{1,64}|0|[1-9][0-9]{0,18})")
_BARE_OCTAL = re.compile(r"[-+]?0[0-7]+")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]{1,2})?")
_FLOAT_LENGTH_LIMIT = 100  # With an exponent of two digits, anything shorter is finite.

_MOST_VALUES = 1_000_000
_MOST_BYTES = 64 * 2**20

# An escaped backslash is matched too, so that a `u` after it is not taken for an escape.
_SURROGATE_PAIR = re.compile(r"\\\\|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}")
_SPACE = re.compile(r"\s*")
_DEEPEST = 100
UNRENDERED = "This is an unrendered template. Render it first: helm template CHART | kdtui -f -"

_INVALID = "This is not valid YAML"
_KEY_IS_NOT_TEXT = "A key must be plain text, not a list or a mapping."
_TOO_DEEP = f"This is nested deeper than the limit of {_DEEPEST} levels."
_TOO_MANY_ALIASED = f"Aliases expand past the limit of {_MOST_VALUES:,} values or {_DEEPEST} levels."
_TOO_MUCH_ALIASED = f"Aliases expand past the limit of {_MOST_BYTES // 2**20} MiB."

_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_TAGS_OF_NON_TEXT = (":int", ":bool", ":float", ":null")
_MOST_REPEATS_TOLD = 20


def as_written(text: str) -> str | None:
    """What unquoted text means in a config, where `no`, `1.10` and `22:22` mean what they say."""
    return None if text in _NULLS else text


def as_kubectl(text: str) -> object:
    """For a manifest, Go's YAML 1.1: `on` is true and `010` is 8, while dates, `=` and `22:22` stay text."""
    if text in _NULLS:
        return None
    if text[0] not in "+-.0123456789":
        return _BOOLEANS.get(text, text)
    digits = text.replace("_", "")
    if _INTEGER.fullmatch(digits):
        base = 8 if _BARE_OCTAL.fullmatch(digits) else 0  # 0 takes the base from the prefix.
        return int(digits, base)
    if len(digits) < _FLOAT_LENGTH_LIMIT and _FLOAT.fullmatch(digits):
        return float(digits)
    return text


def as_boolean(text: str) -> bool | None:
    return _BOOLEANS.get(text)


class _Size(Struct, frozen=True):
    """The size of a value with every alias inside it written out. Keys count as values, and as text."""

    values: int
    text_bytes: int
    levels: int  # Of lists and mappings, so 0 for a scalar.


class AliasBudget(Struct):
    """What aliases have added so far. Files that are read together share one budget.

    An alias costs nothing while it is read, because it shares its anchor's value. Whatever copies, sends or
    prints the document then pays for each alias in full, so a small file could fill the memory.
    """

    values: int = 0
    text_bytes: int = 0

    @property
    def is_exceeded(self) -> bool:
        return self.values > _MOST_VALUES or self.text_bytes > _MOST_BYTES


def _size_of(value: Any) -> _Size:
    """The walk is bounded, since each alias inside `value` has already been paid for."""
    values = 0
    text_bytes = 0
    levels = 0
    pending = [([value], 0)]  # Groups of siblings, each with the number of levels above it.
    while pending:
        siblings, depth = pending.pop()
        values += len(siblings)
        levels = max(levels, depth)
        for sibling in siblings:
            if isinstance(sibling, str):
                text_bytes += len(sibling.encode(errors="replace"))
            elif isinstance(sibling, dict):
                pending.append(([*sibling, *sibling.values()], depth + 1))
            elif isinstance(sibling, list):
                pending.append((sibling, depth + 1))
    return _Size(values, text_bytes, levels)


def _from_json(text: str) -> str:
    """JSON is YAML, but for two things. This rewrites them, so that one reader serves both.

    Any other text comes back as it is.
    """
    if not text.lstrip().startswith(("{", "[")):
        return text
    return _SURROGATE_PAIR.sub(_joined, _as_documents(text))


def _joined(found: re.Match[str]) -> str:
    """JSON writes an emoji as two escapes, which YAML refuses."""
    return found[0] if found[0] == "\\\\" else str(json.loads(f'"{found[0]}"'))


def _as_documents(text: str) -> str:
    """Marks the start of each object in a row, as jq prints them. One that starts a line keeps its number."""
    decoder = json.JSONDecoder()
    pieces = []
    start = 0
    with suppress(ValueError, RecursionError):  # The YAML reader says what is wrong, and where.
        while True:
            _, end = decoder.raw_decode(text, _after_space(text, start))
            following = _after_space(text, end)
            if not text.startswith("{", following):
                break
            gap = text[end:following].rstrip(" \t") or "\n"
            pieces.append(f"{text[start:end]}{gap}--- ")
            start = following
    return "".join([*pieces, text[start:]])


def _after_space(text: str, position: int) -> int:
    found = _SPACE.match(text, position)
    return found.end() if found else position


class Map(dict[str, Any]):
    """A mapping that knows the line of each key, counted from 1."""

    __slots__ = ("line", "lines")

    def __init__(self, line: int = 1) -> None:
        self.line = line
        self.lines: dict[str, int] = {}


class Seq(list[Any]):
    """A list that knows the line of each item, counted from 1."""

    __slots__ = ("line", "lines")

    def __init__(self, line: int = 1) -> None:
        self.line = line
        self.lines: list[int] = []


def read_documents(
    text: str,
    source: str,
    scalar: Callable[[str], object],
    budget: AliasBudget | None = None,
    notices: list[str] | None = None,
) -> list[tuple[int, Any]]:
    """Each document that is not empty, with its number. `scalar` gives unquoted text its meaning.

    A repeated key is a mistake, unless there are `notices` to add it to. Then the last one counts, as for kubectl.
    """
    builder = _Builder(scalar, budget or AliasBudget(), last_key_wins=notices is not None)
    try:
        documents = builder.read(_from_json(text))
        if notices is not None:
            notices += [f"{source}:{line}: {repeat} The last one counts." for line, repeat in builder.repeats]
        return documents
    except _Refusal as refusal:
        line, problem = refusal.args
    except yaml.MarkedYAMLError as error:  # Its own text quotes the line, which may hold a secret.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = f"{_INVALID}: {error.problem}."
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + 1
        problem = "There is a control character here."
    document = f" (document {builder.number})" if builder.number > 1 else ""
    raise InputError(f"{source}:{line}{document}: {_explained(problem, text, line)}")


def _explained(problem: str, text: str, line: int) -> str:
    """The likely cause, where the parser names only its symptom."""
    lines_so_far = text.split("\n", line)[:line]
    is_syntax_error = problem.startswith((_INVALID, _KEY_IS_NOT_TEXT))
    braces_are_near = any("{{" in recent for recent in lines_so_far[-3:])
    if is_syntax_error and braces_are_near:
        return UNRENDERED
    if "nesting depth" in problem:  # libyaml has a limit of its own, and its scanner runs ahead of the events.
        return _TOO_DEEP
    if lines_so_far[-1].lstrip(" ").startswith("\t"):
        return "This line is indented with a tab. YAML needs spaces."
    return problem


class _Refusal(Exception):
    """Its arguments are the line and the problem."""


class _Anchor(Struct):
    value: Any
    size: _Size | None = None  # Measured at the first alias.


class _Open(Struct):
    """A mapping or sequence whose end has not come yet."""

    value: Map | Seq
    anchor: str | None
    key: str | None = None  # The key that waits for its value.
    merged_keys: set[str] = set()  # Those that have their values from `<<`, so that setting one is no repeat.


class _Builder:
    def __init__(self, scalar: Callable[[str], object], budget: AliasBudget, *, last_key_wins: bool) -> None:
        self._last_key_wins = last_key_wins
        self.repeats: list[tuple[int, str]] = []
        self._scalar = scalar
        self._budget = budget
        self._anchors: dict[str, _Anchor] = {}
        self._stack: list[_Open] = []  # Outermost first.
        self._documents: list[tuple[int, Any]] = []
        self.number = 1  # Of the document that is being read.

    def read(self, text: str) -> list[tuple[int, Any]]:
        parser = _Parser(text)
        while event := parser.get_event():
            kind = type(event)
            line = event.start_mark.line + 1
            if kind is yaml.ScalarEvent:
                self._add(self._scalar_of(event), event.anchor, line)
            elif kind is yaml.MappingStartEvent:
                self._open(Map(line), event.anchor)
            elif kind is yaml.SequenceStartEvent:
                self._open(Seq(line), event.anchor)
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                closed = self._stack.pop()
                self._add(closed.value, closed.anchor, closed.value.line)
            elif kind is yaml.AliasEvent:
                self._add(self._resolve(event.anchor, line), None, line)
            elif kind is yaml.DocumentEndEvent:
                self.number += 1
        return self._documents

    def _scalar_of(self, event: Any) -> object:
        if event.tag and event.tag.endswith(":binary"):
            return _decoded(event.value, event.start_mark.line + 1)
        # A tag decides whether this is text. With no tag, quotes or a block style make it text.
        is_text = not event.tag.endswith(_TAGS_OF_NON_TEXT) if event.tag else event.style
        return event.value if is_text else self._scalar(event.value)

    def _open(self, container: Map | Seq, anchor: str | None) -> None:
        if len(self._stack) >= _DEEPEST:
            raise _Refusal(container.line, _TOO_DEEP)
        self._stack.append(_Open(container, anchor))

    def _resolve(self, name: str, line: int) -> Any:
        anchor = self._anchors.get(name)
        if anchor is None:
            # It is not named, since it may be a password that starts with a star.
            raise _Refusal(line, "This alias has no finished anchor before it. Text that starts with * needs quotes.")
        if anchor.size is None:
            anchor.size = _size_of(anchor.value)
        self._budget.values += anchor.size.values
        self._budget.text_bytes += anchor.size.text_bytes
        too_deep = len(self._stack) + anchor.size.levels > _DEEPEST
        if too_deep or self._budget.values > _MOST_VALUES:
            raise _Refusal(line, _TOO_MANY_ALIASED)
        if self._budget.text_bytes > _MOST_BYTES:
            raise _Refusal(line, _TOO_MUCH_ALIASED)
        return anchor.value

    def _add(self, value: Any, anchor: str | None, line: int) -> None:
        """Puts a finished value in its place: as a document, an item, a key, or a key's value."""
        if anchor:
            self._anchors[anchor] = _Anchor(value)
        if not self._stack:
            if value is not None:
                self._documents.append((self.number, value))
            return
        parent = self._stack[-1]
        container = parent.value
        if not isinstance(container, Map):
            container.append(value)
            container.lines.append(line)
        elif parent.key is None:
            key = value if isinstance(value, str) else _key_text(value, line)
            if key in container and key not in parent.merged_keys:
                self._repeated(key, line, container.lines[key])
            parent.merged_keys.discard(key)
            container.lines[key] = line
            parent.key = key
        elif parent.key == "<<":
            self._merge(value, container, parent.merged_keys)
            parent.key = None
        else:
            container[parent.key] = value
            parent.key = None

    def _repeated(self, key: str, line: int, earlier_line: int) -> None:
        repeat = (line, f'The key "{key}" is already set on line {earlier_line}.')
        if not self._last_key_wins:
            raise _Refusal(*repeat)
        if len(self.repeats) < _MOST_REPEATS_TOLD:
            self.repeats.append(repeat)

    def _merge(self, value: Any, into: Map, merged_keys: set[str]) -> None:
        """Of several sources, the earliest wins. In YAML earlier keys win over them all, but not for kubectl."""
        sources = value if isinstance(value, Seq) else [value]
        if not all(isinstance(source, Map) for source in sources):
            raise _Refusal(into.line, "Only a mapping can be merged with <<.")
        source_of = {key: source for source in reversed(sources) for key in source}
        for key, source in source_of.items():
            if key in into and not self._last_key_wins:
                continue
            if key in into and key not in merged_keys:
                self._repeated(key, into.lines["<<"], into.lines[key])
            into[key] = source[key]
            into.lines[key] = source.lines[key]
            merged_keys.add(key)


def _decoded(text: str, line: int) -> str:
    """JSON has no bytes, so kubectl sends them as text."""
    try:
        return base64.b64decode("".join(text.split()), validate=True).decode(errors="replace")
    except ValueError:
        raise _Refusal(line, "This !!binary value is not base64.") from None


def _key_text(value: Any, line: int) -> str:
    """JSON has only text keys, so a key such as `80` or `true` becomes text."""
    if isinstance(value, Map | Seq):
        raise _Refusal(line, _KEY_IS_NOT_TEXT)
    return msgspec.json.encode(value).decode()
