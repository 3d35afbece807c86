"""`kdtui events`: one line for each change."""

from argparse import Namespace

from kdtui.cli.headless import first_sync, run_headless, tell_of_missing_features
from kdtui.cli.output import json_shapes
from kdtui.cli.output.events import EventOrder, describe
from kdtui.cli.output.writer import Writer, until_interrupted
from kdtui.cli.session_options import session_options
from kdtui.model.events import Event
from kdtui.model.text import printable
from kdtui.session.session import Session


def run(arguments: Namespace) -> int:
    writer = Writer()
    options = session_options(arguments)

    def report(event: Event) -> None:
        document = json_shapes.event(event)
        if not document:
            return
        if arguments.output == "json":
            writer.show_json(document)
        else:
            description = describe(event, with_namespace=bool(options.more_namespaces))
            line = f"{document['time'].astimezone():%H:%M:%S}  {document['type']:<20}  {description}"
            writer.show(printable(line).rstrip())

    async def command(session: Session) -> int:
        tell_of_missing_features(session, writer.notice)
        session.engine.follow_configuration()
        order = EventOrder(report)
        session.events.subscribe(order.heard)
        return await writer.run(_follow(session, writer, order))

    return run_headless(options, command, writer.notice)


async def _follow(session: Session, writer: Writer, order: EventOrder) -> int:
    try:
        code = await first_sync(session, writer.notice)
        is_hopeless = code > 1 and not session.engine.is_serving  # With 1, the missing workload may yet appear.
        if is_hopeless or session.player:
            return code
        return await until_interrupted()
    finally:
        order.flush()
