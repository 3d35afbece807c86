"""Which log lines the user wants to see."""

from msgspec import Struct, field

from kdtui.model.log_record import Level, level_of
from kdtui.model.logs import message_of
from kdtui.session.history.log_buffer import Line
from kdtui.ui.logs.line_text import line_text
from kdtui.ui.widgets.text_filter import Sieve


def finds(sieve: Sieve, line: Line) -> bool:
    """Looks at the line as written. A pattern such as `path=/cart` is also tried on the line as it is shown."""
    if "=" in sieve.text:
        return sieve.passes(message_of(line.raw), line_text(line.raw, line.mark, structured=True).plain)
    return sieve.passes(message_of(line.raw))


class LineFilter(Struct, frozen=True):
    sieve: Sieve = field(default_factory=Sieve)
    level: Level = Level.NONE

    def __bool__(self) -> bool:
        return bool(self.sieve or self.level)

    def __call__(self, line: Line) -> bool:
        if self.level and not line.mark and level_of(message_of(line.raw)) < self.level:
            return False
        return not self.sieve or finds(self.sieve, line)
