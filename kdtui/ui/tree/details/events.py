"""An object's own events of either type, with the warnings of all below it."""

from collections.abc import Iterator

from rich.text import Text

from kdtui.model.kubernetes.objects import ClusterEvent
from kdtui.model.time import brief
from kdtui.ui.tree.details.layout import capped, muted, section
from kdtui.ui.tree.details.subject import Subject
from kdtui.ui.widgets.styles import joined, plain


def events(subject: Subject) -> Iterator[Text]:
    answers = subject.answers
    # A warning may be both listed and watched. The watch has its latest count, so that one wins.
    known = {event.metadata.uid: event for event in (*(answers.events or ()), *subject.warnings)}
    # Times are in whole seconds. Within one, the name tells the order, since it ends in a finer time.
    newest_first = sorted(known.values(), key=lambda event: (event.time, event.metadata.name), reverse=True)
    lines = capped([_event(event, subject) for event in newest_first])
    if answers.events_problem:
        lines.append(muted(f"Normal events cannot be listed: {answers.events_problem}"))
    elif not lines and answers.events is not None:
        lines.append(muted("None"))
    return section("Events", lines)


def _event(event: ClusterEvent, subject: Subject) -> Text:
    about = event.involved_object
    is_its_own = str(about) == str(subject.node.ref)
    return joined(
        muted(f"{brief(subject.now - event.time):>4} ago"),
        "" if is_its_own else about.name,
        plain(f"Warning {event.headline}", "progressing") if event.is_warning else muted(event.headline),
        event.message,
    )
