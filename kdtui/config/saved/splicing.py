"""Changes a few lines of a config in block style, and leaves every other character as it is."""

import json
from typing import Any

import yaml
from ruamel.yaml.error import YAMLError

from kdtui.config.saved import round_trip
from kdtui.config.saved.round_trip import Fields, SpecEdit

_FIRST_INDENT = "  "


def with_setting(text: str, key: str, value: str) -> str:
    """A new setting goes on the line after `version`, or else at the end."""
    written = value if round_trip.is_bare(value) else json.dumps(value)
    root = _composed(text)
    current = _child(root, key)
    if current and current.value:
        return text[: current.start_mark.index] + written + text[current.end_mark.index :]
    if version := _child(root, "version"):
        return _inserted_below(text, version.end_mark.index, f"{key}: {written}\n")
    return f"{text}{key}: {written}\n"


def with_spec(text: str, edit: SpecEdit) -> str | None:
    """None if the layout does not allow it."""
    specs = _child(_composed(text), "specs")
    if specs is None or not specs.value:
        return _with_first_spec(text, specs, edit.after) if edit.after else None
    if not isinstance(specs, yaml.SequenceNode) or specs.flow_style:
        return None
    try:
        return _with_item_changed(text, specs, edit)
    except YAMLError:  # The spec has an alias to an anchor outside it, so it cannot be read alone.
        return None


def is_content(line: str) -> bool:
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
    """With `lines` after the line that `position` is on."""
    rest_of_line, _, later_lines = text[position:].partition("\n")
    return f"{text[:position]}{rest_of_line}\n{lines}{later_lines}"


def _with_first_spec(text: str, specs: Any, fields: Fields) -> str:
    """`specs` is None if the key is absent, or else the empty value of `specs:` or `specs: []`."""
    item = _item(round_trip.styled(fields), _FIRST_INDENT)
    if specs is None:
        return f"{text}specs:\n{item}"
    up_to_key = text[: specs.start_mark.index].rstrip(" ")
    without_value = up_to_key + text[specs.end_mark.index :]
    return _inserted_below(without_value, len(up_to_key), item)


def _with_item_changed(text: str, specs: yaml.SequenceNode, edit: SpecEdit) -> str | None:
    lines = text.split("\n")
    node = specs.value[-1 if edit.index is None else edit.index]  # A new spec follows the last one.
    if node.start_mark.line != text.count("\n", 0, node.start_mark.index):
        return None  # YAML has counted other line breaks too, such as U+2028, so its lines are not these.
    start = _dash_line(lines, node.start_mark.line)
    indent = lines[start].partition("-")[0]
    end = _item_end(lines, start, indent)
    old = _joined(lines[start:end])
    if edit.index is None:
        new = old + _item(round_trip.styled(edit.after), indent)
    elif edit.after is None:
        new = ""
    else:
        new = _edited_item(old, indent, edit.before, edit.after)
    return _joined(lines[:start]) + new + "\n".join(lines[end:])


def _joined(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _dash_line(lines: list[str], first_content: int) -> int:
    """An item's dash may stand alone, on a line above its content."""
    number = first_content
    while not lines[number].lstrip().startswith("-"):
        number -= 1
    return number


def _item_end(lines: list[str], start: int, indent: str) -> int:
    """The number of the line after the item's last content. Comments below that belong to what follows."""
    end = start + 1
    for number in range(start + 1, len(lines)):
        if not is_content(lines[number]):
            continue
        if not lines[number].startswith(f"{indent} "):
            break
        end = number + 1
    return end


def _item(mapping: Any, indent: str, like: str = "") -> str:
    """One entry of a block list, with its dash at `indent`."""
    text, margin = round_trip.dump_item(mapping, like)
    lines = text.splitlines(keepends=True)
    return "".join(indent + line.removeprefix(margin) if is_content(line) else line for line in lines)


def _edited_item(text: str, indent: str, before: Fields, after: Fields) -> str:
    mapping = round_trip.load_item(text)
    round_trip.update(mapping, before, after)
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
