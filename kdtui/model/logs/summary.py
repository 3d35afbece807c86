"""What a whole record says, from the messages of its lines."""

from collections.abc import Sequence
from itertools import islice

from kdtui.model.lazy_pattern import lazy_pattern
from kdtui.model.logs.cause import cause_of_crash
from kdtui.model.logs.fields import headline_of_fields
from kdtui.model.logs.headlines import Headline, first_worded, trace_headline
from kdtui.model.logs.levels import level_of_record
from kdtui.model.logs.openers import opener_of
from kdtui.model.logs.reader import PREFIX, visible
from kdtui.model.logs.record import parse_record

__all__ = ["Headline", "crash_words", "headline_of_crash", "headline_of_record", "level_of_record"]

_MOST_LINES_ANNOUNCED = 3
# The legend of a diff, a bracket that opens a value, a row of signs, or the note of lines that an excerpt lacks.
_NO_REASON = lazy_pattern(r"\+ actual - expected|\W*+$|\[lines left out\]")


def headline_of_record(messages: Sequence[str]) -> Headline:
    """The line that a person would point at."""
    lines = [visible(message) for message in messages]
    if headline := trace_headline(lines):
        return _with_what_it_announces(headline, lines)
    record = parse_record(messages[0])
    if record and (text := headline_of_fields(record)):
        return Headline(0, text)
    return _with_what_it_announces(first_worded(lines) or Headline(0, ""), lines)


def _with_what_it_announces(headline: Headline, lines: Sequence[str]) -> Headline:
    """After a colon at its end, the reason is on the next line, unless the frames begin there."""
    text = headline.text
    following = (line for line in lines[headline.index + 1 :] if line.strip())
    for line in islice(following, _MOST_LINES_ANNOUNCED):
        if not text.endswith(":") or opener_of(line) or _NO_REASON.match(line.strip()):
            break
        text = f"{text} {line.strip()}"[:PREFIX].rstrip()
    return Headline(headline.index, text)


def headline_of_crash(messages: Sequence[str]) -> Headline | None:
    """The same for the end of a dead run's log, which has many records. None if it has no words."""
    if cause := cause_of_crash(messages):
        headline = headline_of_record(messages[cause.start : cause.stop])
        return Headline(cause.start + headline.index, headline.text)
    for index in reversed(range(len(messages))):
        if text := visible(messages[index]).strip():
            return Headline(index, text)
    return None


def crash_words(messages: Sequence[str]) -> str:
    """The text of a crash's headline. Empty if it has none."""
    headline = headline_of_crash(messages)
    return headline.text if headline else ""
