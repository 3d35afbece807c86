"""How a record of several lines reads on screen. A long one is folded to its first line, its headline and a count."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from kdtui.model.logs.record import Level, parse_record
from kdtui.model.logs.summary import headline_of_record, level_of_record
from kdtui.model.text import counted
from kdtui.session.history.log_buffer import Record
from kdtui.ui.logs.line_text import as_written, expanded, line_text
from kdtui.ui.widgets.styles import joined, plain
from kdtui.ui.widgets.text_filter import TextFilter

_MOST_UNFOLDED = 4
_MOST_RAW = 200
_LONGEST_HEADLINE = 500
_LONGEST_SEARCHED = 200  # Lines. The row of a match is only a help, and is looked for at each new search.


def record_texts(record: Record, wanted: Sequence[TextFilter], *, structured: bool) -> list[Text]:
    """A folded line that one of `wanted` finds is shown too, so that it is plain why the record matches."""
    first = line_text(record.raw, record.mark, structured=structured)
    if not structured:
        rest = [line_text(raw, None, structured=False) for raw in record.rest[:_MOST_RAW]]
        return [first, *rest, *([_count(len(record.rest) - len(rest))] if len(rest) < len(record.rest) else [])]
    messages = record.messages
    style = "failing" if level_of_record(messages) >= Level.ERROR else ""
    if style and not first.spans and not parse_record(messages[0]):
        first.stylize(style)
    if len(messages) <= _MOST_UNFOLDED:
        return [first, *(_further(message, "muted") for message in messages[1:])]
    headline = headline_of_record(messages)
    shown = {headline.index: _further(f"  {headline.text}", style)} if headline.index else {}
    for text_filter in (each for each in wanted if each and not each.inverted):
        searched = enumerate(messages[:_LONGEST_SEARCHED])
        if found := next((index for index, message in searched if text_filter.passes(message)), 0):
            shown.setdefault(found, _further(messages[found], "muted"))
    *above, last = first, *(shown[index] for index in sorted(shown))
    return [*above, joined(_count(len(record.rest) - len(shown)), last, gap=" ")]


def whole_record(record: Record) -> Iterator[Text]:
    yield from expanded(record.raw)
    yield from map(as_written, record.messages[1:])


def _further(message: str, style: str) -> Text:
    text = as_written(message[:_LONGEST_HEADLINE])
    if not text.spans:
        text.stylize(style)
    return text


def _count(hidden: int) -> Text:
    """It stands first, where it is seen without scrolling."""
    return plain(f"▸ +{counted(hidden, 'line')}", "accent")
