"""Turns a session's events into happenings, and joins two reports of one happening."""

import zlib
from collections.abc import Iterable
from datetime import datetime

from msgspec.structs import replace

from kdtui.model.events import (
    Acted,
    Crashed,
    Event,
    Happening,
    Hinted,
    Reconfigured,
    Revised,
    RolledOn,
    Sort,
    Subject,
    Warned,
    Worsened,
)
from kdtui.model.health.containers import last_words_of
from kdtui.model.health.wording import hint_words
from kdtui.model.kubernetes.kinds import POD
from kdtui.model.kubernetes.objects import ClusterEvent
from kdtui.model.logs.crashes import crash_words
from kdtui.model.rollouts.wording import progress_words


def happening_of(event: Event) -> Happening | None:
    """None for an event that has no place in a timeline."""
    match event:
        case Happening():
            return event
        case Crashed():
            return of_a_crash(event)
        case Warned():
            return of_a_warning(event.subject, event.warning)
        case Revised(time, subject):
            return replace(of_a_revision(time, subject, event.revision, event.news), writer=event.writer)
        case Reconfigured(time, subject):
            is_vague = event.edit is not None and not event.edit.keys
            return replace(of_a_write(time, subject, Sort.CONFIG, event.words), is_vague=is_vague)
        case RolledOn(time, subject):
            return Happening(time, subject, Sort.ROLLOUT, subject.ref.uid, progress_words(event.progress))
        case Hinted(time, subject):
            replicas = ",".join(sorted(subject.above)) if subject.ref.is_a(POD) else ""  # They behave alike.
            words = "; ".join(map(hint_words, event.hints))
            return Happening(time, subject, Sort.HINT, replicas or subject.ref.uid, detail=words)
        case Worsened(time, subject):
            key = f"{subject.ref.uid} {event.revision}"
            return Happening(time, subject, Sort.WORSE, key, "ready, but worse", event.words, lines=event.example)
        case Acted(time, subject):
            key = f"{subject.ref} {time.timestamp()} {digest_of(event.words)}"
            return Happening(time, subject, Sort.ACTION, key, detail=event.words)
    return None


def of_a_revision(time: datetime, subject: Subject, number: int, words: str) -> Happening:
    """The number is 0 where a rollback has erased it."""
    key = f"{subject.ref.uid} {number or time.timestamp()}"
    summary = f"revision {number}" if number else "an earlier revision"
    return Happening(time, subject, Sort.REVISION, key, summary, words, number=number)


def of_a_write(time: datetime, subject: Subject, sort: Sort, words: str) -> Happening:
    ref = subject.ref
    key = f"{ref.namespace} {ref} {int(time.timestamp())} {words == 'deleted'}"
    return Happening(time, subject, sort, key, detail=words)


def of_a_scaling(time: datetime, subject: Subject, *, to_zero: bool) -> Happening:
    key = f"{subject.ref.uid} {int(time.timestamp())} {to_zero}"
    return Happening(time, subject, Sort.WRITE, key, detail="scaled to 0" if to_zero else "scaled up from 0")


def of_a_warning(subject: Subject, warning: ClusterEvent) -> Happening:
    return Happening(
        warning.first_time,
        subject,
        Sort.WARNING,
        warning.metadata.uid,
        warning.reason,
        warning.message,
        count=warning.repeats,
        last=warning.time,
    )


def of_a_crash(event: Crashed) -> Happening:
    """A crash and the restart that follows it have one key."""
    restart, ended = event.restart, event.run.exit if event.run else None
    number = restart.count if restart else event.run.number + 1 if event.run else 0
    return Happening(
        event.time,
        event.subject,
        Sort.CRASH,
        key_of_a_crash(event.subject, event.container, number),
        str(ended or "exit unknown"),
        last_words_of(ended, event.last_lines) if ended else crash_words(event.last_lines),
        container=event.container,
        lines=event.last_lines,
        count=restart.increase if restart else 1,
        number=number,
        exit_code=ended.exit_code if ended else None,
        reason=ended.reason if ended else "",
        has_restarted=restart is not None,
    )


def key_of_a_crash(subject: Subject, container: str, number: int) -> str:
    return f"{subject.ref.uid} {container} {number}"


def digest_of(text: str) -> str:
    """For a key, which is not masked."""
    return f"{zlib.crc32(text.encode(errors='replace')):08x}"


def joined(earlier: Happening, later: Happening) -> Happening:
    """Of two reports with one key: the earliest time, and the words of the one that knows more."""
    is_a_new_state = (later.summary, later.detail) != (earlier.summary, earlier.detail)
    if later.sort in (Sort.ROLLOUT, Sort.HINT) and is_a_new_state:
        return later
    first = min(earlier, later, key=lambda each: (each.time, each.is_dated))
    fuller = later if later.sort in (Sort.WARNING, Sort.WORSE) else max(later, earlier, key=_fullness)
    return replace(
        fuller,
        time=first.time,
        is_dated=first.is_dated,
        count=max(earlier.count, later.count),
        last=max(filter(None, [earlier.last, later.last]), default=None),
        writer=later.writer or earlier.writer,
    )


def without_doubles(happenings: Iterable[Happening]) -> list[Happening]:
    known: dict[tuple[Sort, str], Happening] = {}
    for happening in happenings:
        key = (happening.sort, happening.key)
        known[key] = joined(known[key], happening) if key in known else happening
    return list(known.values())


def _fullness(happening: Happening) -> tuple[bool, bool, bool, int]:
    return not happening.is_vague, bool(happening.lines), happening.has_restarted, len(happening.detail)
