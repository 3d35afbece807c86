"""What the user types after `/`."""

import re
from typing import Self

from msgspec import Struct, field

from kdtui.model.patterns import TooSlow, is_found, parse_pattern

_MOST_TIMEOUTS = 8


class _Timeouts(Struct):
    """How a pattern has fared is no part of what it is, so all of these are equal."""

    count: int = 0

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Timeouts)


class TextFilter(Struct, frozen=True):
    """A regular expression that ignores case unless it has a capital. A leading `!` inverts it."""

    text: str = ""
    pattern: re.Pattern[str] | None = None
    inverted: bool = False
    _timeouts: _Timeouts = field(default_factory=_Timeouts)

    @classmethod
    def parse(cls, text: str) -> Self:
        body = text.removeprefix("!")
        if not body:
            return cls()
        has_capital = re.search(r"(?<!\\)[A-Z]", body)  # `\S` and its like are no capitals.
        return cls(text, parse_pattern(body, 0 if has_capital else re.IGNORECASE), inverted=body != text)

    def __bool__(self) -> bool:
        return self.pattern is not None

    def label(self, sign: str) -> str:
        """For a pane's title."""
        if self._timeouts.count:
            return f"too slow, so it lets more pass: {sign}{self.text}"
        return f"{sign}{self.text}" if self else ""

    def passes(self, *texts: str) -> bool:
        """What the pattern is too slow for passes, so that nothing is missed. After a few of those, everything does."""
        if self.pattern is None or self._timeouts.count >= _MOST_TIMEOUTS:
            return True
        try:
            for text in texts:
                if is_found(self.pattern, text):
                    return not self.inverted
        except TooSlow:
            self._timeouts.count += 1
            return True
        return self.inverted
