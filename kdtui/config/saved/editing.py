"""Edits a config's text, so that comments, order and quoting survive.

A round trip through ruamel.yaml re-indents a file, and ties each comment to whatever precedes it. So only
the spec that changes makes that trip, and is spliced back. A file in flow style makes the trip whole.
Each way proposes a text, and the caller takes the first that reads back as intended.
"""

import io
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import takewhile
from typing import Any

import yaml
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import YAMLError
from ruamel.yaml.resolver import VersionedResolver
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from kdtui.config.parsing.scalars import as_kubectl
from kdtui.config.saved.file import VERSION
from kdtui.config.spec_fields import KEYS

Fields = dict[str, Any]
_LIST_OFFSET = re.compile(r"^( *)\w+: *(?:#.*)?\n\1( *)- ", re.MULTILINE)  # From a key to its dashes.
_BARE = re.compile(r"[A-Za-z_][\w./=-]*|[0-9]+[hms][0-9hms.]*", re.ASCII)


class _AsWritten(VersionedResolver):
    """Every scalar stays text, so `1.10` and `True` come back as they were."""

    @property
    def versioned_resolver(self) -> Any:
        return {"<": [("tag:yaml.org,2002:merge", re.compile(r"^<<$"))]}


def with_spec(text: str, index: int | None, before: Fields, after: Fields | None) -> Iterator[str]:
    """Changes the spec at `index`. With no index one is added, and with no `after` it is removed."""

    def change(root: Any) -> None:
        if not isinstance(specs := root.get("specs"), list):
            root["specs"] = specs = [specs] if isinstance(specs, dict) else []
        if after is None:
            del specs[index or 0]
        elif index is None:
            specs.append(_styled(after))
        else:
            _update(specs[index], before, after)

    with suppress(YAMLError):  # An alias to an anchor elsewhere.
        yield from _spliced(_started(text), index, before, after)
    yield from _whole(_started(text), change)


def with_setting(text: str, key: str, value: str) -> Iterator[str]:
    text, written = _started(text), value if _is_bare(value) else json.dumps(value)
    root = _composed(text)
    if (node := _child(root, key)) and node.value:
        yield text[: node.start_mark.index] + written + text[node.end_mark.index :]
    elif node := _child(root, "version"):
        head, _, tail = text[node.end_mark.index :].partition("\n")
        yield f"{text[: node.end_mark.index]}{head}\n{key}: {written}\n{tail}"
    else:
        yield f"{text}{key}: {written}\n"
    yield from _whole(text, lambda root: root.update({key: _styled(value)}))


def _started(text: str) -> str:
    if text and not text.endswith("\n"):
        text += "\n"
    is_blank = all(line.strip() in ("", "---") or line.lstrip().startswith("#") for line in text.splitlines())
    return f"{text}version: {VERSION}\n" if is_blank else text


def _composed(text: str) -> Any:
    try:
        return yaml.compose(text.replace("\t", " "), yaml.BaseLoader)  # Only libyaml takes tabs.
    except yaml.YAMLError:
        return None


def _child(root: Any, key: str) -> Any:
    pairs = root.value if isinstance(root, yaml.MappingNode) else ()
    return next((value for name, value in pairs if name.value == key), None)


def _spliced(text: str, index: int | None, before: Fields, after: Fields | None) -> Iterator[str]:
    lines = text.split("\n")
    specs = _child(_composed(text), "specs")
    if specs is None:
        yield f"{text}specs:\n{_item(_styled(after), '  ')}"
    elif not specs.value:  # `specs:` or `specs: []`.
        line, rest = text[: specs.start_mark.index].rstrip(" "), text[specs.end_mark.index :].partition("\n")
        yield f"{line}{rest[0]}\n{_item(_styled(after), '  ')}{rest[2]}"
    elif isinstance(specs, yaml.SequenceNode) and not specs.flow_style:
        item = specs.value[-1 if index is None else index]
        first = next(number for number in range(item.start_mark.line, -1, -1) if lines[number].lstrip().startswith("-"))
        indent = lines[first][: lines[first].index("-")]
        below = (number for number in range(first + 1, len(lines)) if _is_content(lines[number]))
        last = max(takewhile(lambda number: lines[number].startswith(f"{indent} "), below), default=first)
        own = "".join(f"{line}\n" for line in lines[first : last + 1])
        if index is None:
            own += _item(_styled(after), indent)
        else:
            own = "" if after is None else _edited_item(own, indent, before, after)
        yield "".join(f"{line}\n" for line in lines[:first]) + own + "\n".join(lines[last + 1 :])


def _is_content(line: str) -> bool:
    return bool(line.strip()) and not line.lstrip().startswith("#")


def _edited_item(text: str, indent: str, before: Fields, after: Fields) -> str:
    [mapping] = _yaml(text).load(text)
    _update(mapping, before, after)
    original = text.splitlines(keepends=True)
    spacing = {_gist(line): line for line in original}
    lines = [spacing.get(_gist(line), line) for line in _item(mapping, indent, like=text).splitlines(keepends=True)]
    # A comment on a line of its own is tied to the value above it, and went if that did. Put it back.
    place = len(lines)
    for line in reversed(original):
        if line in lines[:place]:
            place -= lines[:place][::-1].index(line) + 1
        elif line.lstrip().startswith("#") and line not in lines:
            lines.insert(place, line)
    return "".join(lines)


def _gist(line: str) -> tuple[int, str]:
    """What a round trip keeps of a line: its indentation, and all but its other spaces."""
    return len(line) - len(line.lstrip()), line.replace(" ", "")


def _item(mapping: Any, indent: str, like: str = "") -> str:
    """One entry of a block list."""
    stream, dumper = io.StringIO(), _yaml(like)
    dumper.dump([mapping], stream)
    margin, lines = " " * dumper.sequence_dash_offset, stream.getvalue().splitlines(keepends=True)
    return "".join(indent + line.removeprefix(margin) if _is_content(line) else line for line in lines)


def _whole(text: str, change: Callable[[Any], None]) -> Iterator[str]:
    with suppress(ValueError):
        root = json.loads(text, parse_float=str)
        change(root)
        for spec in (it for it in root.get("specs") or () if isinstance(it, dict) and it.get("disabled") == "true"):
            spec["disabled"] = True
        indent = found[1] if (found := re.search(r"\n([ \t]+)", text)) else 2
        yield json.dumps(root, indent=indent, ensure_ascii=False) + "\n"
        return
    with suppress(YAMLError):
        stream, tripper = io.StringIO(), _yaml(text)
        change(root := tripper.load(text))
        tripper.dump(root, stream)
        yield stream.getvalue()


def _yaml(like: str) -> YAML:
    tripper = YAML()
    tripper.Resolver = _AsWritten
    tripper.preserve_quotes, tripper.width = True, 2**16
    offset = len(found[2]) if (found := _LIST_OFFSET.search(like)) else 2
    tripper.indent(mapping=2, sequence=offset + 2, offset=offset)
    return tripper


def _update(mapping: Any, before: Fields, after: Fields) -> None:
    """Touches only what differs."""
    for key in dict.fromkeys([*before, *after]):
        old, new, written = before.get(key), after.get(key), mapping.get(key)
        if old == new:
            continue
        if getattr(getattr(written, "anchor", None), "value", None):
            written = None  # Others share it, so it is replaced and not changed.
        if new is None:
            del mapping[key]
        elif isinstance(new, dict) and isinstance(written, dict):
            _update(written, old or {}, new)
        elif isinstance(new, list) and isinstance(written, list) and len(written) == len(old or ()):
            _update_list(written, list(old or ()), new)
        elif key in mapping or not isinstance(mapping, CommentedMap) or key not in KEYS:
            mapping[key] = _styled({key: new})[key]
        else:
            later = [index for index, name in enumerate(mapping) if name in KEYS[KEYS.index(key) :]]
            mapping.insert(min(later, default=len(mapping)), key, _styled({key: new})[key])


def _update_list(written: list[Any], old: list[Any], new: list[Any]) -> None:
    for index, value in enumerate(new):
        while index < len(old) and old[index] != value and old[index] not in new[index:]:
            del old[index], written[index]
        if old[index : index + 1] != [value]:
            old.insert(index, value)
            written.insert(index, _styled(value, nested=True))
    for index in reversed(range(len(new), len(old))):
        del written[index]


def _styled(value: Any, *, nested: bool = False) -> Any:
    """Short lists, and mappings inside lists, go on one line."""
    if isinstance(value, dict):
        mapping = CommentedMap((key, item if key == "disabled" else _styled(item)) for key, item in value.items())
        if nested:
            mapping.fa.set_flow_style()
        return mapping
    if isinstance(value, list):
        sequence = CommentedSeq(_styled(item, nested=True) for item in value)
        if len(str(value)) < 70:
            sequence.fa.set_flow_style()
        return sequence
    return value if _is_bare(value) else DoubleQuotedScalarString(value)


def _is_bare(text: str) -> bool:
    """No YAML reader would take it for anything but text."""
    return bool(_BARE.fullmatch(text)) and as_kubectl(text) == text
