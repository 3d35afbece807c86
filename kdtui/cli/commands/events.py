"""`kdtui events`: one line for each change."""

from argparse import Namespace
from collections.abc import Callable

from kdtui.cli.headless import first_sync, run_headless, tell_of_missing_features
from kdtui.cli.output import json_shapes
from kdtui.cli.output.events import EventOrder, describe
from kdtui.cli.output.writer import Writer, until_interrupted
from kdtui.cli.session_options import session_options
from kdtui.cli.timeline import is_asked_about
from kdtui.discovery.recall import Audience
from kdtui.model.events import Event, Happening, Sort, Terminated
from kdtui.model.text import printable
from kdtui.model.timeline.happenings import happening_of, key_of_a_crash
from kdtui.session.session import Session

_EVENTS_PER_FLUSH = 1000  # The writer drops lines that pile up.
_Report = Callable[[Event], None]


class _Recorded:
    """A replay gives what was recalled for the recording, and its engine finds some of that by itself."""

    def __init__(self, *, is_a_replay: bool) -> None:
        self._is_a_replay = is_a_replay
        self._told: dict[tuple[Sort, str], int] = {}  # With the count.
        self._seen: dict[tuple[Sort, str], int] = {}  # The same, for what the engine has found.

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
        key = (happening.sort, happening.key)
        told = self._told.get(key, 0)
        if happening is not event:
            self._seen[key] = happening.count
            return happening.count <= told
        self._told[key] = happening.count
        return happening.count <= max(told, self._seen.get(key, 0))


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
        if session.player and (options.targets or options.namespace):
            return await writer.run(_replay_a_part(session, writer, report, has_targets=bool(options.targets)))
        return await writer.run(_follow(session, writer, report))

    return run_headless(options, command, writer.notice)


async def _replay_a_part(session: Session, writer: Writer, report: _Report, *, has_targets: bool) -> int:
    """The recorded past comes first, and only the trees tell which of it is the targets'."""
    events: list[Event] = []
    code = await _follow(session, writer, events.append)
    audience = Audience(session.engine.statuses(), takes_all=not has_targets)
    for index, event in enumerate(events):
        if not isinstance(event, Happening) or is_asked_about(event.subject, session.engine.places, audience):
            report(event)
        if index % _EVENTS_PER_FLUSH == 0:
            await writer.flush()
    return code


async def _follow(session: Session, writer: Writer, report: _Report) -> int:
    order = EventOrder(report)
    session.events.subscribe(order.heard)
    try:
        code = await first_sync(session, writer.notice)
        is_hopeless = code > 1 and not session.engine.is_serving  # With 1, the missing workload may yet appear.
        if is_hopeless or session.player:
            return code
        return await until_interrupted()
    finally:
        order.flush()
