"""Edits a config's text, so that comments, order and quoting survive.

A round trip through ruamel.yaml re-indents a file, and ties each comment to whatever precedes it. So the
first proposal splices the change into the text, and only the second rewrites the whole file, as one in flow
style needs. The caller takes the first proposal that reads back as intended.
"""

import io
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

import yaml
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import YAMLError
from ruamel.yaml.resolver import VersionedResolver
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from kdtui.config.parsing.yaml_reader import as_kubectl
from kdtui.config.saved.file import VERSION
from kdtui.config.spec_fields import KEYS

Fields = dict[str, Any]

_JSON_INDENT = re.compile(r"\n([ \t]+)")
_FIRST_INDENT = "  "
_LIST_OFFSET = re.compile(r"^( *)\w+: *(?:#.*)?\n\1( *)- ", re.MULTILINE)  # From a key to its dashes.
_BARE = re.compile(r"[A-Za-z_][\w./=-]*|[0-9]+[hms][0-9hms.]*", re.ASCII)  # A word or a duration.
_ONE_LINE_LIMIT = 70
_NEVER_WRAP = 2**16


def with_spec(text: str, index: int | None, before: Fields, after: Fields | None) -> Iterator[str]:
    """Changes the spec at `index`. With no index one is added, and with no `after` it is removed."""

    def change(root: Any) -> None:
        specs = root.get("specs")
        if not isinstance(specs, list):
            specs = [specs] if isinstance(specs, dict) else []  # A single spec stands for a list of one.
            root["specs"] = specs
        if index is None:
            specs.append(_styled(after))
        elif after is None:
            del specs[index]
        else:
            _update(specs[index], before, after)

    text = _started(text)
    if spliced := _spliced_spec(text, index, before, after):
        yield spliced
    if rewritten := _rewritten(text, change):
        yield rewritten


def with_setting(text: str, key: str, value: str) -> Iterator[str]:
    def change(root: Any) -> None:
        root[key] = _styled(value)

    text = _started(text)
    yield _spliced_setting(text, key, value)
    if rewritten := _rewritten(text, change):
        yield rewritten


def _started(text: str) -> str:
    """The text with a final newline, and with a version if it has nothing else."""
    if text and not text.endswith("\n"):
        text += "\n"
    has_content = any(_is_content(line) and line.strip() != "---" for line in text.splitlines())
    return text if has_content else f"{text}version: {VERSION}\n"


def _rewritten(text: str, change: Callable[[Any], None]) -> str | None:
    """The whole file after `change`. One that is JSON stays JSON."""
    try:
        root = json.loads(text, parse_float=str)  # `1.10` must not become `1.1`.
    except ValueError:
        return _rewritten_yaml(text, change)
    change(root)
    for spec in root.get("specs") or ():
        if isinstance(spec, dict) and spec.get("disabled") == "true":
            spec["disabled"] = True
    indented = _JSON_INDENT.search(text)
    indent = indented[1] if indented else 2
    return json.dumps(root, indent=indent, ensure_ascii=False) + "\n"


def _spliced_setting(text: str, key: str, value: str) -> str:
    """A new setting goes on the line after `version`, or else at the end."""
    written = value if _is_bare(value) else json.dumps(value)
    root = _composed(text)
    current = _child(root, key)
    if current and current.value:
        return text[: current.start_mark.index] + written + text[current.end_mark.index :]
    if version := _child(root, "version"):
        return _inserted_below(text, version.end_mark.index, f"{key}: {written}\n")
    return f"{text}{key}: {written}\n"


def _spliced_spec(text: str, index: int | None, before: Fields, after: Fields | None) -> str | None:
    """Changes only that spec's lines. None if the layout does not allow it."""
    specs = _child(_composed(text), "specs")
    if specs is None or not specs.value:
        return _with_first_spec(text, specs, after) if after else None
    if not isinstance(specs, yaml.SequenceNode) or specs.flow_style:
        return None
    node = specs.value[-1 if index is None else index]  # A new spec follows the last one.
    start = node.start_mark.line
    if start != text.count("\n", 0, node.start_mark.index):
        return None  # YAML has counted other line breaks too, such as U+2028, so its lines are not these.
    lines = text.split("\n")
    while not lines[start].lstrip().startswith("-"):  # The dash may stand alone, on a line above the content.
        start -= 1
    indent = lines[start].partition("-")[0]
    end = _item_end(lines, start, indent)
    old = _joined(lines[start:end])
    try:
        if index is None:
            new = old + _item(_styled(after), indent)
        elif after is None:
            new = ""
        else:
            new = _edited_item(old, indent, before, after)
    except YAMLError:  # The spec has an alias to an anchor outside it, so it cannot be read alone.
        return None
    return _joined(lines[:start]) + new + "\n".join(lines[end:])


def _is_content(line: str) -> bool:
    return bool(line.strip()) and not _is_comment(line)


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("#")


def _composed(text: str) -> Any:
    """The tree of nodes, which know their places in the text. None if it cannot be read."""
    try:
        return yaml.compose(text.replace("\t", " "), yaml.BaseLoader)  # Only libyaml takes tabs.
    except yaml.YAMLError:
        return None


def _child(root: Any, key: str) -> Any:
    if isinstance(root, yaml.MappingNode):
        for name, value in root.value:
            if name.value == key:
                return value
    return None


def _inserted_below(text: str, position: int, lines: str) -> str:
    """Inserts `lines` after the line that `position` is on."""
    rest_of_line, _, later_lines = text[position:].partition("\n")
    return f"{text[:position]}{rest_of_line}\n{lines}{later_lines}"


def _with_first_spec(text: str, specs: Any, fields: Fields) -> str:
    """`specs` is None if the key is absent, or else the empty value of `specs:` or `specs: []`."""
    item = _item(_styled(fields), _FIRST_INDENT)
    if specs is None:
        return f"{text}specs:\n{item}"
    up_to_key = text[: specs.start_mark.index].rstrip(" ")
    without_value = up_to_key + text[specs.end_mark.index :]
    return _inserted_below(without_value, len(up_to_key), item)


def _joined(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _item_end(lines: list[str], start: int, indent: str) -> int:
    """The number of the line after the item's last content. Comments below that belong to what follows."""
    end = start + 1
    for number in range(start + 1, len(lines)):
        if not _is_content(lines[number]):
            continue
        if not lines[number].startswith(f"{indent} "):
            break
        end = number + 1
    return end


def _item(mapping: Any, indent: str, like: str = "") -> str:
    """One entry of a block list, with its dash at `indent`."""
    codec = _codec(like)
    stream = io.StringIO()
    codec.dump([mapping], stream)
    margin = " " * codec.sequence_dash_offset
    lines = stream.getvalue().splitlines(keepends=True)
    return "".join(indent + line.removeprefix(margin) if _is_content(line) else line for line in lines)


def _edited_item(text: str, indent: str, before: Fields, after: Fields) -> str:
    [mapping] = _codec(like=text).load(text)
    _update(mapping, before, after)
    original = text.splitlines(keepends=True)
    dumped = _item(mapping, indent, like=text).splitlines(keepends=True)
    # A line that differs from an original one only by its inner spaces is that line, and gets them back.
    original_by_gist = {_gist(line): line for line in original}
    lines = [original_by_gist.get(_gist(line), line) for line in dumped]
    _restore_comments(lines, original)
    return "".join(lines)


def _gist(line: str) -> tuple[int, str]:
    """What a round trip keeps of a line: its indentation, and all but its other spaces."""
    indentation = len(line) - len(line.lstrip())
    return indentation, line.replace(" ", "")


def _restore_comments(lines: list[str], original: list[str]) -> None:
    """ruamel.yaml ties a comment line to the value above it, and drops it with that value.

    Each lost comment goes back above the nearest line that followed it and has survived.
    """
    place = len(lines)
    for line in reversed(original):
        above = lines[:place]
        if line in above:
            distance = above[::-1].index(line) + 1
            place -= distance
        elif _is_comment(line) and line not in lines:
            lines.insert(place, line)


class _AsWritten(VersionedResolver):
    """Every scalar stays text, so `1.10` and `True` come back as they were."""

    @property
    def versioned_resolver(self) -> Any:
        return {"<": [("tag:yaml.org,2002:merge", re.compile(r"^<<$"))]}


def _rewritten_yaml(text: str, change: Callable[[Any], None]) -> str | None:
    """The whole document after `change`. None if ruamel.yaml cannot read or write it."""
    codec = _codec(like=text)
    stream = io.StringIO()
    try:
        root = codec.load(text)
        change(root)
        codec.dump(root, stream)
    except (YAMLError, KeyError):  # It raises KeyError on removing a key that another mapping merges.
        return None
    return stream.getvalue()


def _codec(like: str) -> YAML:
    """It indents lists as the text `like` does."""
    first_list = _LIST_OFFSET.search(like)
    offset = len(first_list[2]) if first_list else 2
    codec = YAML()
    codec.Resolver = _AsWritten
    codec.preserve_quotes = True
    codec.width = _NEVER_WRAP
    codec.indent(mapping=2, sequence=offset + 2, offset=offset)
    return codec


def _update(mapping: Any, before: Fields, after: Fields) -> None:
    """Touches only what differs."""
    for key in before | after:
        old = before.get(key)
        new = after.get(key)
        if old == new:
            continue
        written = mapping.get(key)
        # Aliases elsewhere may share a value that has an anchor, so it is replaced and never changed in place.
        anchor = getattr(written, "anchor", None)
        is_own = not (anchor and anchor.value)
        if new is None:
            del mapping[key]
        elif is_own and isinstance(new, dict) and isinstance(written, dict):
            _update(written, old or {}, new)
        elif is_own and isinstance(new, list) and isinstance(written, list) and len(written) == len(old or ()):
            _update_list(written, list(old or ()), new)
        else:
            _set(mapping, key, _styled_field(key, new))


def _set(mapping: Any, key: str, value: Any) -> None:
    """A new key of a spec goes before the first key that follows it in `KEYS`."""
    is_new_spec_key = key in KEYS and key not in mapping
    if not (is_new_spec_key and isinstance(mapping, CommentedMap)):
        mapping[key] = value
        return
    later_keys = KEYS[KEYS.index(key) :]
    later_places = [place for place, name in enumerate(mapping) if name in later_keys]
    mapping.insert(min(later_places, default=len(mapping)), key, value)


def _update_list(written: list[Any], old: list[Any], new: list[Any]) -> None:
    """An item that stays keeps its spelling and its comment. `old` holds what each written item means."""
    for index, value in enumerate(new):
        still_wanted = new[index:]
        while index < len(old) and old[index] not in still_wanted:
            del old[index]
            del written[index]
        is_in_place = index < len(old) and old[index] == value
        if not is_in_place:
            old.insert(index, value)
            written.insert(index, _styled(value, in_list=True))
    for index in reversed(range(len(new), len(old))):
        del written[index]


def _styled(value: Any, *, in_list: bool = False) -> Any:
    """Short lists, and mappings inside lists, go on one line. Text is quoted unless it is safe bare."""
    if isinstance(value, dict):
        mapping = CommentedMap((key, _styled_field(key, item)) for key, item in value.items())
        if in_list:
            mapping.fa.set_flow_style()
        return mapping
    if isinstance(value, list):
        sequence = CommentedSeq(_styled(item, in_list=True) for item in value)
        if len(str(value)) < _ONE_LINE_LIMIT:
            sequence.fa.set_flow_style()
        return sequence
    return value if _is_bare(value) else DoubleQuotedScalarString(value)


def _styled_field(key: str, value: Any) -> Any:
    """`disabled` is a flag, so its `true` gets no quotes."""
    return value if key == "disabled" else _styled(value)


def _is_bare(text: str) -> bool:
    """No YAML reader would take it for anything but text."""
    return bool(_BARE.fullmatch(text)) and as_kubectl(text) == text
