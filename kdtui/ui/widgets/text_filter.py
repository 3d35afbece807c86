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
        flags = 0 if re.search(r"(?<!\\)[A-Z]", body) else re.IGNORECASE
        return cls(text, parse_pattern(body, flags), body != text) if body else cls()

    def __bool__(self) -> bool:
        return self.pattern is not None

    def passes(self, *texts: str) -> bool:
        return self.pattern is None or any(map(self.pattern.search, texts)) != self.inverted
