"""What the user types after `/`."""

import re
from typing import Self

from msgspec import Struct

from kdtui.model.spec import parse_pattern


class TextFilter(Struct, frozen=True):
    """A regular expression that ignores case unless it has a capital. A leading `!` inverts it."""

    text: str = ""
    pattern: re.Pattern[str] | None = None
    inverted: bool = False

    @classmethod
    def parse(cls, text: str) -> Self:
        body = text.removeprefix("!")
        if not body:
            return cls()
        has_capital = re.search(r"(?<!\\)[A-Z]", body)  # `\S` and its like are no capitals.
        return cls(text, parse_pattern(body, 0 if has_capital else re.IGNORECASE), inverted=body != text)

    def __bool__(self) -> bool:
        return self.pattern is not None

    def passes(self, *texts: str) -> bool:
        return self.pattern is None or any(map(self.pattern.search, texts)) != self.inverted
