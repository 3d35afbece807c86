"""What a whole record says, from the messages of its lines."""

from collections.abc import Sequence

from msgspec import Struct

from kdtui.model.log_record import Level, level_of


class Headline(Struct, frozen=True):
    index: int  # Of the line that has it.
    text: str  # On one line.


def level_of_record(messages: Sequence[str]) -> Level:
    return level_of(messages[0])


def headline_of_record(messages: Sequence[str]) -> Headline:
    """The line that a person would point at."""
    return Headline(0, messages[0].strip())


def headline_of_crash(messages: Sequence[str]) -> Headline | None:
    """The same for the end of a dead run's log, which has many records. None if it has no words."""
    worded = (Headline(index, message.strip()) for index, message in enumerate(messages) if message.strip())
    return max(worded, key=lambda headline: headline.index, default=None)
