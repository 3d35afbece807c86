"""An event in words."""

from kdtui.model import events
from kdtui.model.health.containers import last_words_of
from kdtui.model.health.wording import restart_summary
from kdtui.model.logs.summary import crash_words


def describe(event: events.Event, *, with_namespace: bool = False) -> str:
    if isinstance(event, events.Connection):
        return f"{event.context} is stale: {event.problem}" if event.problem else f"{event.context} is live"
    if not isinstance(event, events.ObjectEvent):
        return ""
    ref = event.subject.ref
    where = f"{ref.namespace} " if with_namespace and ref.namespace else ""
    return f"{where}{ref}  {_detail(event)}"


def headline_of_end(event: events.Terminated) -> str:
    """Empty unless it is a crash."""
    ended = event.termination.exit
    return last_words_of(ended, event.last_lines) if ended and event.is_crash else ""


def _detail(event: events.ObjectEvent) -> str:
    match event:
        case events.Restarted(restart=restart, last_lines=lines):
            headline = crash_words(lines)
            return f"{restart.container}: {restart_summary(restart)}" + (f": {headline}" if headline else "")
        case events.Terminated(termination=termination):
            headline = headline_of_end(event)
            ending = f"{termination.container}: {termination.exit or 'gone with its pod'}"
            return f"{ending}: {headline}" if headline else ending
        case events.StatusChanged(status=status):
            return f"{event.pod_status or status.state}: {status.message}"
        case events.Warned(warning=warning):
            return f"{warning.headline}: {warning.message}"
        case events.Revised():
            return f"revision {event.revision}, {event.difference}"
        case events.RolledOn(step=step):
            return step
    return ""
