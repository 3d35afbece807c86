"""Stamped log lines, to and from the fields of a record."""

import re
from collections.abc import Iterator
from datetime import date
from functools import lru_cache
from typing import Any

from kdtui.cluster.recording.records import LONGEST_RECORD, LogLines, LogRead

_LONGEST_PLAIN = LONGEST_RECORD // 8  # JSON may take six bytes for one.
_AFTER_THE_DAY = rb"T(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d\.\d{9}Z .*+"
_LINES_OF_ONE_DAY = re.compile(rb"(2\d{3}-\d\d-\d\d)%s(?:\n\1%s)*+" % (_AFTER_THE_DAY, _AFTER_THE_DAY))


def as_fields(lines: list[bytes]) -> Iterator[dict[str, Any]]:
    """For one record, or for several if the lines are too many."""
    joined = b"\n".join(lines)
    if len(joined) <= _LONGEST_PLAIN:
        try:
            yield {"text": joined.decode()}
        except UnicodeDecodeError:
            yield {"base64": joined}
    elif len(lines) == 1:
        yield {"base64": joined}
    else:
        yield from as_fields(lines[: len(lines) // 2])
        yield from as_fields(lines[len(lines) // 2 :])


def lines_of(record: LogLines | LogRead) -> list[bytes]:
    """Only those with a true stamp, since all that handles a line relies on it."""
    text = record.base64 or record.text.encode()
    lines = text.split(b"\n")
    return lines if _is_of_one_day(text) else list(filter(_is_of_one_day, lines))


def _is_of_one_day(text: bytes) -> bool:
    """Each of its lines has a true stamp, and all have the same date."""
    found = _LINES_OF_ONE_DAY.fullmatch(text)
    return found is not None and _is_a_day(found[1])


@lru_cache
def _is_a_day(text: bytes) -> bool:
    try:
        return bool(date.fromisoformat(text.decode()))
    except ValueError:
        return False
