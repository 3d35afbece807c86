"""Tells when logs arrive more slowly than they are written."""

from datetime import datetime, timedelta

from msgspec import Struct

_TOLERATED = timedelta(seconds=5)
_LASTING = timedelta(seconds=3)  # History is old too, but it is soon over.


class Lag(Struct):
    """Of one container."""

    _behind: timedelta = timedelta()
    _since: datetime | None = None  # When its lines began to come late.
    _heard: datetime | None = None

    def arrived(self, written: datetime, now: datetime) -> None:
        has_paused = self._heard is None or now - self._heard > _LASTING
        self._behind = now - written
        self._heard = now
        if self._behind < _TOLERATED:
            self._since = None
        elif has_paused or self._since is None:
            self._since = now

    def at(self, now: datetime) -> timedelta:
        """Nothing unless late lines have been coming for a while, and still are."""
        if self._since is None or self._heard is None:
            return timedelta()
        is_lasting = self._heard - self._since >= _LASTING and now - self._heard <= _LASTING
        return self._behind if is_lasting else timedelta()
