"""An event in words."""

from kdtui.model import events
from kdtui.model.records.summary import crash_words
from kdtui.model.wording import restart_summary


def describe(event: events.Event) -> str:
    if isinstance(event, events.Connection):
        return f"{event.context} is stale: {event.problem}" if event.problem else f"{event.context} is live"
    return f"{event.subject.ref}  {_detail(event)}" if isinstance(event, events.ObjectEvent) else ""


def _detail(event: events.ObjectEvent) -> str:
    match event:
        case events.Restarted(restart=restart, last_lines=lines):
            headline = crash_words(lines)
            return f"{restart.container}: {restart_summary(restart)}" + (f": {headline}" if headline else "")
        case events.Terminated(termination=termination):
            return f"{termination.container}: {termination.exit or 'gone with its pod'}"
        case events.StatusChanged(status=status):
            return f"{event.pod_status or status.state}: {status.message}"
        case events.Warned(warning=warning):
            return f"{warning.headline}: {warning.message}"
        case events.Revised():
            return f"revision {event.revision}, {event.difference}"
        case events.RolledOn(step=step):
            return step
    return ""
