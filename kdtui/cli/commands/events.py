"""`kdtui events`: one line for each change."""

from argparse import Namespace

from kdtui.cli.headless import first_sync, run_headless, tell_of_missing_features
from kdtui.cli.output import json_shapes
from kdtui.cli.output.events import EventOrder, describe
from kdtui.cli.output.writer import Writer, until_interrupted
from kdtui.cli.session_options import session_options
from kdtui.model.events import Event, Happening, Sort, Terminated
from kdtui.model.text import printable
from kdtui.model.timeline.happenings import happening_of, key_of_a_crash
from kdtui.session.session import Session


class _Recorded:
    """A replay first gives what had happened before its start, and its engine then finds some of that again."""

    def __init__(self, *, is_a_replay: bool) -> None:
        self._is_a_replay = is_a_replay
        self._told: dict[tuple[Sort, str], int] = {}  # With the count.

    def has_told(self, event: Event) -> bool:
        if not self._is_a_replay:
            return isinstance(event, Happening)  # It is only for the recording that is being made.
        if isinstance(event, Terminated) and (run := event.termination.run):
            return (
                Sort.CRASH,
                key_of_a_crash(event.subject, event.termination.container, run.number + 1),
            ) in self._told
        happening = happening_of(event)
        if not happening or happening.sort is Sort.ROLLOUT:
            return False
        if happening is event:
            self._told[happening.sort, happening.key] = happening.count
        return happening is not event and happening.count <= self._told.get((happening.sort, happening.key), 0)


def run(arguments: Namespace) -> int:
    writer = Writer()
    options = session_options(arguments)
    recorded = _Recorded(is_a_replay=bool(arguments.replay))

    def report(event: Event) -> None:
        document = json_shapes.event(event)
        if not document or recorded.has_told(event):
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
