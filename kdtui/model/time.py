"""Clocks, ages and durations, written as kubectl writes them."""

import asyncio
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Protocol

from kdtui.model.errors import InputError

Clock = Callable[[], datetime]
"""Tells the time."""


class Timer(Protocol):
    def cancel(self) -> None: ...


class Timers(Protocol):
    """For what a verdict waits for. They are the event loop's, except in a replay. A timeout is always the loop's."""

    def call_later(self, seconds: float, ring: Callable[[], object], /) -> Timer: ...


LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)
NEVER = datetime(9000, 1, 1, tzinfo=UTC)

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = re.compile(r"(\d{1,9}(?:\.\d+)?)(ms|[smhd])")
_LONGEST = timedelta(days=3650)


def system_clock() -> datetime:
    return datetime.now(UTC)


async def sleep(timers: Timers, seconds: float) -> None:
    rung = asyncio.Event()
    timer = timers.call_later(seconds, rung.set)
    try:
        await rung.wait()
    finally:
        timer.cancel()


def parse_duration(text: str) -> timedelta:
    """Read `90s`, `1h30m` or `2d`."""
    parts = _PART.findall(text)
    understood = "".join(number + unit for number, unit in parts)
    is_duration = text == "0" or (parts and understood == text)
    if not is_duration:
        raise InputError(f'"{text}" is not a duration. Write it like 30s, 5m or 1h30m.')
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in parts)
    if seconds > _LONGEST.total_seconds():
        raise InputError(f'"{text}" is too long. The limit is {_LONGEST.days}d.')
    return timedelta(seconds=seconds)


def spelled_out(span: timedelta) -> str:
    """What `parse_duration` reads back."""
    minutes, seconds = divmod(span.total_seconds(), 60)
    hours, minutes = divmod(minutes, 60)
    text = ""
    for number, unit in ((hours, "h"), (minutes, "m"), (seconds, "s")):
        if number:
            digits = f"{number:f}".rstrip("0").rstrip(".")
            text += digits + unit
    return text or "0s"


def brief(span: timedelta) -> str:
    """The largest unit that gives at least 2: `45s`, `3m`, `5h`, `12d`."""
    seconds = max(0, int(span.total_seconds()))
    for unit in "dhm":
        count = int(seconds // _SECONDS[unit])
        if count >= 2:
            return f"{count}{unit}"
    return f"{seconds}s"


def rfc3339(time: datetime) -> str:
    return time.astimezone(UTC).isoformat().replace("+00:00", "Z")


def parse_time(value: object) -> datetime | None:
    """A time in a field that may hold anything."""
    try:
        time = datetime.fromisoformat(str(value))
    except ValueError:
        return None
    return time if time.tzinfo and 1970 <= time.year < 9999 else None
