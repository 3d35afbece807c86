"""`kdtui logs`: merged logs that follow pods as they come and go."""

import sys
from argparse import Namespace

from kdtui.cli.commands.events import describe
from kdtui.cli.first_sync import first_sync
from kdtui.cli.output.log_format import LogFormat, pattern_filter
from kdtui.cli.output.streams import Writer, wants_colour
from kdtui.cli.session import first_of, open_session
from kdtui.discovery.engine import Engine
from kdtui.model import events
from kdtui.model.errors import InputError
from kdtui.model.logs import LogBatch, LogOptions, Mark, message_of
from kdtui.model.text import printable
from kdtui.model.time import parse_duration


def run(arguments: Namespace) -> int:
    if arguments.tail < -1 or arguments.max_log_requests < 1:
        raise InputError("--tail takes -1 or more, and --max-log-requests 1 or more.")
    options = LogOptions(
        tail=None if arguments.tail == -1 else arguments.tail,
        since=parse_duration(arguments.since) if arguments.since else None,
        follow=arguments.follow and not arguments.previous,
        previous=arguments.previous,
        admits=pattern_filter(arguments.container, arguments.exclude_container) or (lambda name: True),
        most_pods=arguments.max_log_requests,
    )
    layout = LogFormat(
        output=arguments.output,
        timestamps=arguments.timestamps,
        namespaces=arguments.all_namespaces,
        terminal=sys.stdout.isatty(),
        colour=wants_colour(sys.stdout),
        keeps=pattern_filter(arguments.include, arguments.exclude),
    )
    session = open_session(arguments)
    return session.run(lambda: _Printer(session.engine, options, layout, arguments.only_log_lines).run())


class _Printer:
    def __init__(self, engine: Engine, options: LogOptions, layout: LogFormat, quiet: bool) -> None:
        self._engine, self._options, self._layout, self._quiet = engine, options, layout, quiet
        self._launched = engine.clock()
        self._capped = self._stale = self._printed = False
        self._code = 0
        engine.stream_logs(self._print, options)
        engine.subscribe(self._comment)

    async def run(self) -> int:
        self._writer = Writer()
        return await first_of(self._follow(), self._writer.until_broken())

    async def _follow(self) -> int:
        code = await first_sync(self._engine)
        code = max(code, self._explain_silence())
        if self._options.follow and self._code == 0 and (code <= 1 or self._engine.is_serving):
            await self._writer.until_broken()
        await self._engine.logs_drained()
        if self._options.previous and not (self._printed or code or self._code):
            self._say("No container has a previous run with any lines. Leave out --previous for the current one.")
            code = 1
        await self._writer.flush()
        return max(code, self._code)

    async def _print(self, batch: LogBatch) -> None:
        if not batch.mark:
            self._printed |= bool(batch.lines)
            await self._writer.send(sys.stdout, self._layout.render(batch)).wait()
        elif not self._quiet or batch.mark in (Mark.GAP, Mark.ERROR):
            label = "gap: " if batch.mark is Mark.GAP else ""
            self._say(f"{batch.subject.ref.name} {batch.container}: {label}{message_of(batch.lines[0])}")

    def _comment(self, event: events.Event) -> None:
        match event:
            case events.Note(feature="logs"):
                self._say(event.message)
                self._code = 3
            case events.Note():
                self._say(event.message)
            case events.Connection() if self._engine.synced.is_set() and bool(event.problem) != self._stale:
                self._stale = bool(event.problem)
                self._say(describe(event))
            case events.Warned() | events.RolledOn() if not self._quiet and event.time >= self._launched:
                self._say(describe(event))
            case events.Changed() | events.Synced() if self._options.follow and self._engine.synced.is_set():
                self._mention_cap()

    def _mention_cap(self) -> None:
        followed, pods = self._engine.log_coverage
        if followed < pods and not self._capped:
            self._say(f"Following {followed:,} of {pods:,} pods. Narrow the target, or raise --max-log-requests.")
        self._capped = followed < pods

    def _explain_silence(self) -> int:
        pods = [listed.node.pod for status in self._engine.statuses() for listed in status.pods if listed.node.pod]
        names = {container.name for pod in pods for container in pod.containers}
        if names and not any(map(self._options.admits, names)):
            self._say(f"No container matches. There are: {', '.join(sorted(names))}.")
            return 1
        for status in self._engine.statuses():
            statuses = (each for listed in status.pods if listed.node.pod for each in listed.node.pod.statuses)
            if status.roots and status.verdict.cause and status.pods and not any(each.runs for each in statuses):
                self._say(f"{status.name} has no logs yet: {status.verdict.cause}")
        return 0

    def _say(self, message: str) -> None:
        self._writer.send(sys.stderr, f"kdtui: {printable(message)}\n".encode())
