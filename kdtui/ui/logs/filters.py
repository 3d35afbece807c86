"""Which log records, and whose, the user wants to see."""

from msgspec import Struct, field

from kdtui.model.events import Scope
from kdtui.model.kubernetes.kinds import POD
from kdtui.model.logs.levels import level_of_record
from kdtui.model.logs.lines import message_of
from kdtui.model.logs.record import Level
from kdtui.session.history.log_buffer import Record, Track
from kdtui.ui.logs.painting import line_text
from kdtui.ui.widgets.text_filter import TextFilter


def finds(text_filter: TextFilter, record: Record) -> bool:
    """Looks at each line as written. A pattern such as `path=/cart` is also tried on the first as it is shown."""
    messages = record.messages if record.rest else [message_of(record.raw)]
    if "=" in text_filter.text:
        messages.append(line_text(record.raw, record.mark, structured=True).plain)
    return text_filter.passes(*messages)


class RecordFilter(Struct, frozen=True):
    """Which log records the user wants to see."""

    text_filter: TextFilter = field(default_factory=TextFilter)
    level: Level = Level.NONE

    def __bool__(self) -> bool:
        return bool(self.text_filter or self.level)

    def __call__(self, record: Record) -> bool:
        if self.level and not record.mark and level_of_record(record.messages) < self.level:
            return False
        return not self.text_filter or finds(self.text_filter, record)


class TrackFilter(Struct, frozen=True):
    """Which containers' lines the user wants to see."""

    scope: Scope = field(default_factory=Scope)
    newest: frozenset[str] | None = None  # If set, only pods that are, or are under, one of these UIDs.

    def __call__(self, track: Track) -> bool:
        subject = track.subject
        if self.newest is not None and subject.ref.is_a(POD):
            is_newest = subject.ref.uid in self.newest or not self.newest.isdisjoint(subject.above)
            if not is_newest:
                return False
        return self.scope.covers(subject, track.container)
