"""Loads, changes and dumps YAML with ruamel.yaml, whose values keep their comments, order and quotes."""

import io
import re
from collections.abc import Callable
from typing import Any

from msgspec import Struct
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import YAMLError
from ruamel.yaml.resolver import VersionedResolver
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from kdtui.config.parsing.scalars import as_kubectl
from kdtui.config.spec_fields import KEYS

Fields = dict[str, Any]

_LIST_OFFSET = re.compile(r"^( *)\w+: *(?:#.*)?\n\1( *)- ", re.MULTILINE)  # From a key to its dashes.
_BARE = re.compile(r"[A-Za-z_][\w./=-]*|[0-9]+[hms][0-9hms.]*", re.ASCII)  # A word or a duration.
_ONE_LINE_LIMIT = 70
_NEVER_WRAP = 2**16


class SpecEdit(Struct, frozen=True):
    index: int | None  # None: the spec is added.
    before: Fields
    after: Fields | None  # None: the spec is removed.

    def apply_to(self, root: Any) -> None:
        """Changes a whole loaded config."""
        specs = root.get("specs")
        if not isinstance(specs, list):
            specs = [specs] if isinstance(specs, dict) else []  # A single spec stands for a list of one.
            root["specs"] = specs
        if self.index is None:
            specs.append(styled(self.after))
        elif self.after is None:
            del specs[self.index]
        else:
            update(specs[self.index], self.before, self.after)


class _AsWritten(VersionedResolver):
    """Every scalar stays text, so `1.10` and `True` come back as they were."""

    @property
    def versioned_resolver(self) -> Any:
        return {"<": [("tag:yaml.org,2002:merge", re.compile(r"^<<$"))]}


def rewritten(text: str, change: Callable[[Any], None]) -> str | None:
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


def load_item(text: str) -> Any:
    """The only entry of a block list."""
    [item] = _codec(like=text).load(text)
    return item


def dump_item(item: Any, like: str) -> tuple[str, str]:
    """A block list of this one entry, and the margin that stands before its dash."""
    codec = _codec(like)
    stream = io.StringIO()
    codec.dump([item], stream)
    return stream.getvalue(), " " * codec.sequence_dash_offset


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


def update(mapping: Any, before: Fields, after: Fields) -> None:
    """Touches only what differs."""
    for key in before | after:
        old = before.get(key)
        new = after.get(key)
        if old != new:
            _update_key(mapping, key, old, new)


def _update_key(mapping: Any, key: str, old: Any, new: Any) -> None:
    written = mapping.get(key)
    # Aliases elsewhere may share a value that has an anchor, so it is replaced and never changed in place.
    is_own = not _has_anchor(written)
    if new is None:
        del mapping[key]
    elif is_own and isinstance(new, dict) and isinstance(written, dict):
        update(written, old or {}, new)
    elif is_own and isinstance(new, list) and isinstance(written, list) and len(written) == len(old or ()):
        _update_list(written, list(old or ()), new)
    else:
        _set(mapping, key, _styled_field(key, new))


def _has_anchor(value: Any) -> bool:
    anchor = getattr(value, "anchor", None)
    return bool(anchor and anchor.value)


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
            written.insert(index, styled(value, in_list=True))
    for index in reversed(range(len(new), len(old))):
        del written[index]


def styled(value: Any, *, in_list: bool = False) -> Any:
    """Short lists, and mappings inside lists, go on one line. Text is quoted unless it is safe bare."""
    if isinstance(value, dict):
        mapping = CommentedMap((key, _styled_field(key, item)) for key, item in value.items())
        if in_list:
            mapping.fa.set_flow_style()
        return mapping
    if isinstance(value, list):
        sequence = CommentedSeq(styled(item, in_list=True) for item in value)
        if len(str(value)) < _ONE_LINE_LIMIT:
            sequence.fa.set_flow_style()
        return sequence
    return value if is_bare(value) else DoubleQuotedScalarString(value)


def _styled_field(key: str, value: Any) -> Any:
    """`disabled` is a flag, so its `true` gets no quotes."""
    return value if key == "disabled" else styled(value)


def is_bare(text: str) -> bool:
    """No YAML reader would take it for anything but text."""
    return bool(_BARE.fullmatch(text)) and as_kubectl(text) == text
