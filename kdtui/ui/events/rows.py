"""What each row of the events pane says."""

from collections.abc import Hashable, Iterable, Sequence
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace
from rich.text import Text

from kdtui.model.events import Acted, Crashed, Hinted, Note, Revised, RolledOn, Subject, Warned, container_of
from kdtui.model.health.warning_groups import Troubles, WarningGroup
from kdtui.model.health.wording import hint_words, restart_summary, short_name
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.logs.crashes import crash_words
from kdtui.model.rollouts.wording import progress_words
from kdtui.session.history.event_history import Noteworthy, key_of
from kdtui.ui.widgets.text import joined, plain

Single = Crashed | RolledOn | Revised | Hinted | Acted | Note
"""What has a row to itself."""


class EventRow(Struct, frozen=True):
    key: tuple[Hashable, ...]
    event: Noteworthy
    time: datetime
    headline: Text
    detail: str = ""
    warnings: Sequence[Warned] = ()  # All that the row stands for.
    earlier: Sequence["EventRow"] = ()  # The crashes that it repeats.

    def has_healed(self, troubles: Troubles) -> bool:
        subjects: list[Subject] = [warned.subject for warned in self.warnings]
        if isinstance(self.event, Crashed | Hinted):
            subjects.append(self.event.subject)
        return bool(subjects) and not any(map(troubles.include, subjects))


def row_of(event: Single) -> EventRow:
    return EventRow((key_of(event),), event, event.time, *_words(event))


def without_repeated_crashes(rows: Iterable[EventRow]) -> list[EventRow]:
    """`rows` come newest first. Of a container's crashes that ended alike, the latest stands for all."""
    latest: dict[Hashable, EventRow] = {}
    for row in rows:
        ending = _ending(row)
        first = latest.setdefault(ending or row.key, replace(row, key=(ending,)) if ending else row)
        if first.event is not row.event:
            latest[ending] = replace(first, earlier=(*first.earlier, row))
    return list(latest.values())


def _ending(row: EventRow) -> Hashable:
    if not isinstance(row.event, Crashed):
        return None
    run = row.event.run
    exit_code = run.exit.exit_code if run and run.exit else None
    return row.event.subject.ref.uid, container_of(row.event), exit_code, row.detail


def row_of_warnings(group: WarningGroup) -> EventRow:
    warning = group.telling.warning
    others = len(group.uids) - 1
    headline = joined(
        plain("⚠", "progressing"),
        name_of(group.telling.subject.ref),
        plain(f"+{others}" if others else "", "muted"),
        plain(f"{warning.reason} ×{group.repeats}" if group.repeats > 1 else warning.reason, "progressing"),
        gap=" ",
    )
    return EventRow((group.key,), group.telling, group.warnings[0].time, headline, warning.message, group.warnings)


def name_of(ref: Ref) -> str:
    return short_name(ref.name) if ref.kind == "Pod" else str(ref)


def _words(event: Single) -> tuple[Text, str]:
    """The headline and the detail."""
    if isinstance(event, Note):
        return plain(f"! {event.feature}: {event.effect}", "progressing"), event.message
    ref = event.subject.ref
    match event:
        case Crashed():
            pod = name_of(ref)
            where = pod if pod.startswith(event.container) else f"{pod}/{event.container}"
            sign, summary = (
                ("↻", restart_summary(event.restart)) if event.restart else ("✗", str(event.run and event.run.exit))
            )
            return joined(plain(sign, "failing"), where, plain(summary, "failing"), gap=" "), crash_words(
                event.last_lines
            )
        case RolledOn():
            return joined(plain("»", "accent"), ref.name, plain(progress_words(event.progress), "accent"), gap=" "), ""
        case Revised():
            headline = joined(plain("»", "accent"), ref.name, plain(f"revision {event.revision}", "accent"), gap=" ")
            return headline, event.difference.words
        case Hinted():
            return joined(plain("?", "progressing"), ref.name, gap=" "), "; ".join(map(hint_words, event.hints))
        case Acted():
            return joined(plain("● you", "key"), name_of(ref), gap=" "), event.words
