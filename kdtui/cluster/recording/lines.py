"""Stamped log lines, to and from the fields of a record."""

import re
from collections.abc import Iterator
from datetime import date
from functools import lru_cache
from typing import Any

from kdtui.cluster.recording.records import LONGEST_RECORD, LogLines, LogRead

_LONGEST_PLAIN = LONGEST_RECORD // 8  # JSON may take six bytes for one.
_STAMPED = re.compile(rb"(2\d{3}-\d\d-\d\d)T(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d\.\d{9}Z ")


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
    lines = (record.base64 or record.text.encode()).split(b"\n")
    return [
        line for line, stamp in zip(lines, map(_STAMPED.match, lines), strict=True) if stamp and _is_a_day(stamp[1])
    ]


@lru_cache
def _is_a_day(text: bytes) -> bool:
    try:
        return bool(date.fromisoformat(text.decode()))
    except ValueError:
        return False
