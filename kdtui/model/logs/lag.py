"""Tells a followed log that falls behind from one that is only old."""

from datetime import datetime, timedelta

from msgspec import Struct

_INTERVAL = timedelta(seconds=5)
_LEAST_GROWTH = timedelta(milliseconds=250)
_LEAST_TOLD = timedelta(seconds=5)


class Lag(Struct, frozen=True):
    """The age of a container's newest line when it arrived."""

    measured: datetime
    age: timedelta
    times_grown: int = 0  # In a row.

    @property
    def is_falling_behind(self) -> bool:
        """History gets younger as it is read, a wrong clock adds a fixed age, and an outage adds to it only once."""
        return self.times_grown >= 2 and self.age >= _LEAST_TOLD

    def at(self, now: datetime) -> timedelta:
        """Nothing unless the log is falling behind, and its lines still come."""
        return self.age if self.is_falling_behind and now - self.measured < 2 * _INTERVAL else timedelta()


def next_lag(before: Lag | None, now: datetime, newest_line: datetime) -> Lag:
    age = now - newest_line
    if before is None:
        return Lag(now, age)
    if now - before.measured < _INTERVAL:
        return before
    has_grown = age - before.age >= _LEAST_GROWTH
    return Lag(now, age, before.times_grown + 1 if has_grown else 0)
