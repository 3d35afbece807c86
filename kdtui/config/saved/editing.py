"""Edits a config's text, so that comments, order and quoting survive.

A round trip through ruamel.yaml re-indents a file, and ties each comment to whatever precedes it. So the
first proposal splices the change into the text, and only the second rewrites the whole file, as one in flow
style needs. The caller takes the first proposal that reads back as intended.
"""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from kdtui.config.saved import round_trip, splicing
from kdtui.config.saved.file import VERSION
from kdtui.config.saved.round_trip import Fields, SpecEdit

_JSON_INDENT = re.compile(r"\n([ \t]+)")


def with_spec(text: str, index: int | None, before: Fields, after: Fields | None) -> Iterator[str]:
    """Changes the spec at `index`. With no index one is added, and with no `after` it is removed."""
    text = _started(text)
    edit = SpecEdit(index, before, after)
    if spliced := splicing.with_spec(text, edit):
        yield spliced
    if rewritten := _rewritten(text, edit.apply_to):
        yield rewritten


def with_setting(text: str, key: str, value: str) -> Iterator[str]:
    def change(root: Any) -> None:
        root[key] = round_trip.styled(value)

    text = _started(text)
    yield splicing.with_setting(text, key, value)
    if rewritten := _rewritten(text, change):
        yield rewritten


def _started(text: str) -> str:
    """With a final newline, and with a version if it has nothing else."""
    if text and not text.endswith("\n"):
        text += "\n"
    has_content = any(splicing.is_content(line) and line.strip() != "---" for line in text.splitlines())
    return text if has_content else f"{text}version: {VERSION}\n"


def _rewritten(text: str, change: Callable[[Any], None]) -> str | None:
    """The whole file after `change`. One that is JSON stays JSON."""
    try:
        root = json.loads(text, parse_float=str)  # `1.10` must not become `1.1`.
    except ValueError:
        return round_trip.rewritten(text, change)
    change(root)
    for spec in root.get("specs") or ():
        if isinstance(spec, dict) and spec.get("disabled") == "true":
            spec["disabled"] = True
    indented = _JSON_INDENT.search(text)
    indent = indented[1] if indented else 2
    return json.dumps(root, indent=indent, ensure_ascii=False) + "\n"
