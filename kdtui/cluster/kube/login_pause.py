"""When a plugin that has failed may run again. Each run may open a browser's tab, or make a new device code."""

from datetime import datetime, timedelta

from msgspec import Struct

PAUSE = timedelta(seconds=3)  # Between any two attempts, so that many streams cannot hammer a plugin.
_LONGEST_PAUSE = timedelta(minutes=1)
UNANSWERED_AFTER = timedelta(seconds=45)  # A plugin that only lacks its network gives up sooner.
_PAUSE_IF_UNANSWERED = timedelta(minutes=15)


class FailedLogin(Struct, frozen=True):
    began: datetime
    ended: datetime
    in_a_row: int

    @property
    def was_unanswered(self) -> bool:
        """It waited for a user who did not come."""
        return self.ended - self.began >= UNANSWERED_AFTER

    def may_retry(self, now: datetime, last_key: datetime | None) -> bool:
        """`last_key` is None for a command that reads no keys."""
        waited = now - self.ended
        user_is_back = last_key is not None and last_key > self.ended
        if user_is_back:
            return waited >= PAUSE
        if self.was_unanswered:
            return last_key is None and waited >= _PAUSE_IF_UNANSWERED
        doublings = min(self.in_a_row - 1, 16)
        return waited >= min(PAUSE * (1 << doublings), _LONGEST_PAUSE)
