"""`kdtui events`: one line for each change."""

import sys
from argparse import Namespace

from kdtui.cli.first_sync import first_sync
from kdtui.cli.output import json_shapes
from kdtui.cli.output.streams import Writer, as_json, notice
from kdtui.cli.session import first_of, open_session
from kdtui.discovery.engine import Engine
from kdtui.model import events
from kdtui.model.text import printable
from kdtui.model.wording import restart_summary


def run(arguments: Namespace) -> int:
    session = open_session(arguments)

    async def command() -> int:
        writer = Writer()
        return await first_of(_follow(session.engine, arguments.output, writer), writer.until_broken())

    return session.run(command)


async def _follow(engine: Engine, output: str, writer: Writer) -> int:
    def report(event: events.Event) -> None:
        if isinstance(event, events.Note):
            notice(event.message)
        elif document := json_shapes.event(event):
            line = as_json(document) if output == "json" else _as_text(event, document).encode()
            writer.send(sys.stdout, line + b"\n")

    unsubscribe = engine.subscribe(report)
    code = await first_sync(engine)
    if code > 1 and not engine.is_serving:  # A missing workload may yet appear.
        unsubscribe()
        await writer.flush()
        return code
    return await writer.until_broken()


def _as_text(event: events.Event, document: json_shapes.Json) -> str:
    line = f"{document['time'].astimezone():%H:%M:%S}  {document['type']:<20}  {describe(event)}"
    return printable(line).rstrip()


def describe(event: events.Event) -> str:
    if isinstance(event, events.Connection):
        return f"{event.context} is stale: {event.problem}" if event.problem else f"{event.context} is live"
    if not isinstance(event, events.ObjectEvent):
        return ""
    detail = ""
    match event:
        case events.Restarted(restart=restart, last_lines=lines):
            detail = f"{restart.container}: {restart_summary(restart)}" + (f": {lines[-1]}" if lines else "")
        case events.Terminated(termination=termination):
            detail = f"{termination.container}: {termination.exit or 'gone with its pod'}"
        case events.StatusChanged(status=status):
            detail = f"{event.pod_status or status.state}: {status.message}"
        case events.Warned(warning=warning):
            detail = f"{warning.headline}: {warning.message}"
        case events.RolledOn(step=step):
            detail = step
    return f"{event.subject.ref}  {detail}"
