"""Which log lines the user wants to see."""

from msgspec import Struct, field

from kdtui.model.log_record import Level, level_of
from kdtui.model.logs import message_of
from kdtui.session.history.log_buffer import Line
from kdtui.ui.logs.line_text import line_text
from kdtui.ui.widgets.text_filter import TextFilter


def finds(text_filter: TextFilter, line: Line) -> bool:
    """Looks at the line as written. A pattern such as `path=/cart` is also tried on the line as it is shown."""
    if "=" in text_filter.text:
        return text_filter.passes(message_of(line.raw), line_text(line.raw, line.mark, structured=True).plain)
    return text_filter.passes(message_of(line.raw))


class LineFilter(Struct, frozen=True):
    text_filter: TextFilter = field(default_factory=TextFilter)
    level: Level = Level.NONE

    def __bool__(self) -> bool:
        return bool(self.text_filter or self.level)

    def __call__(self, line: Line) -> bool:
        if self.level and not line.mark and level_of(message_of(line.raw)) < self.level:
            return False
        return not self.text_filter or finds(self.text_filter, line)
