"""When a plugin that has failed may run again. Each run may open a browser's tab, or make a new device code."""

from datetime import datetime, timedelta

from msgspec import Struct

PAUSE = timedelta(seconds=3)  # Between any two attempts, so that many streams cannot hammer a plugin.
_LONGEST_PAUSE = timedelta(minutes=1)
UNANSWERED_AFTER = timedelta(seconds=45)  # A plugin that only lacks its network gives up sooner.
_MAY_HAVE_BROWSED_AFTER = timedelta(seconds=3)
_PAUSE_IF_UNANSWERED = timedelta(minutes=15)
_MOST_PROMPTS = 3  # In one outage. Each takes the terminal from the dashboard.


class FailedLogin(Struct, frozen=True):
    began: datetime
    ended: datetime
    in_a_row: int
    prompts: int  # How many of those attempts might have had the terminal.

    @property
    def was_unanswered(self) -> bool:
        """It waited for a user who did not come."""
        return self.ended - self.began >= UNANSWERED_AFTER

    def may_prompt_again(self, last_key: datetime | None) -> bool:
        """A password may have been mistyped. A prompt that nobody saw does not count."""
        return self._user_is_back(last_key) and (self.was_unanswered or self.prompts < _MOST_PROMPTS)

    def may_retry(self, now: datetime, last_key: datetime | None) -> bool:
        """`last_key` is None for a command that reads no keys."""
        waited = now - self.ended
        if self._user_is_back(last_key):
            return waited >= PAUSE
        if self.was_unanswered:
            return last_key is None and waited >= _PAUSE_IF_UNANSWERED
        doublings = min(self.in_a_row - 1, 16)
        may_have_browsed = self.ended - self.began >= _MAY_HAVE_BROWSED_AFTER
        return waited >= min(PAUSE * (1 << doublings), _PAUSE_IF_UNANSWERED if may_have_browsed else _LONGEST_PAUSE)

    def _user_is_back(self, last_key: datetime | None) -> bool:
        return last_key is not None and last_key > self.ended
