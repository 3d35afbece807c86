"""What this process has seen, and must know again in other text: credentials, and the values of ConfigMaps.

They are kept for the whole process, because every exit must know them, wherever they were read.
"""

from collections.abc import Iterable

from kdtui.model.bounds import keep_newest
from kdtui.model.masking.guesses import HIDDEN, is_a_word, is_no_value

_MOST = 500
_MOST_PHRASES = 20_000  # Far more than a session's events can quote.
_SHORTEST = 7  # A shorter value is in other text by chance, and hiding it there would garble that text.
_LONGEST = 500


class KnownCredentials:
    """Those seen under their names. A program may print one with no name beside it."""

    def __init__(self) -> None:
        self._values: dict[str, None] = {}
        self._longest_first: tuple[str, ...] = ()

    def learn(self, values: Iterable[str]) -> None:
        fresh = [value for value in values if value not in self._values and _is_distinctive(value)]
        if fresh:
            self._values |= dict.fromkeys(fresh)
            keep_newest(self._values, _MOST)
            # Hiding a value that is part of a longer one would leave the rest of that one in view.
            self._longest_first = tuple(sorted(self._values, key=len, reverse=True))

    def forget(self) -> None:
        self._values = {}
        self._longest_first = ()

    def hidden_in(self, text: str) -> str:
        for value in self._longest_first:
            if value in text:
                text = text.replace(value, HIDDEN)
        return text


class QuotedSettings:
    """Phrases such as `MODE fast → slow`, which become parts of hints and of other sentences. A recording has none."""

    def __init__(self) -> None:
        self._keys: dict[str, str] = {}  # By phrase.

    def learn(self, phrase: str, key: str) -> None:
        self._keys.pop(phrase, None)
        self._keys[phrase] = key
        keep_newest(self._keys, _MOST_PHRASES)

    def forget(self) -> None:
        self._keys = {}

    def without_values(self, text: str) -> str:
        keys = self._keys.copy()  # A recording is written in a thread.
        for phrase in sorted((phrase for phrase in keys if phrase in text), key=len, reverse=True):
            text = text.replace(phrase, f"{keys[phrase]} changed")
        return text


def _is_distinctive(value: str) -> bool:
    """A password such as `postgres` is also a name and an image, which a report must still show."""
    is_one_line = "\n" not in value and _SHORTEST <= len(value) <= _LONGEST
    is_like_a_name = all(is_a_word(piece) or not piece for piece in value.replace("/", "-").split("-"))
    is_like_a_time = not value.strip("0123456789-:.TZ")
    return is_one_line and not (is_like_a_name or is_like_a_time or is_no_value(value) or "<hidden" in value)


known_credentials = KnownCredentials()
quoted_settings = QuotedSettings()
