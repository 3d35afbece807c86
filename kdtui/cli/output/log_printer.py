"""The sink of `logs`. The application's lines go to stdout, and kdtui's own to stderr."""

from collections.abc import Awaitable, Callable
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from kdtui.cli.output.log_format import LogFormat
from kdtui.cli.output.log_outlets import LiveOutlet, MergedOutlet, Outlet
from kdtui.cli.output.log_selection import Selection, Selector
from kdtui.cli.output.spool import Spool
from kdtui.cli.output.writer import Writer
from kdtui.model.bounds import keep_newest
from kdtui.model.logs.lag import Lag, next_lag
from kdtui.model.logs.lines import LogBatch, Mark, message_of, time_of
from kdtui.model.text import printable
from kdtui.model.time import LONG_AGO, brief, system_clock

_MOST_CONTAINERS = 5000  # Those that have been silent for longest are forgotten.
_BETWEEN_LAG_NOTICES = timedelta(seconds=30)

_Source = tuple[str, str, str]  # A context, a pod's UID and a container.
_ServerClock = Callable[[str], datetime]  # Tells the time in a context.


class _Container(Struct):
    selector: Selector
    lag: Lag | None = None


class LogPrinter:
    def __init__(self, layout: LogFormat, selection: Selection, *, follow: bool, quiet: bool) -> None:
        self._layout = layout
        self._selection = selection
        self._server_clock: _ServerClock = lambda context: system_clock()  # Until a session knows better.
        self._follow = follow
        self.quiet = quiet
        self.writer = Writer()
        self._alerts = Writer()  # For what must be said while `writer` is stuck on a full pipe.
        self._outlet: Outlet = (
            LiveOutlet(self.writer, Spool(), self._alerts.notice) if follow else MergedOutlet(self.writer)
        )
        self._containers: dict[_Source, _Container] = {}
        self._lag_told_at = LONG_AGO
        self.has_had_lines = False

    async def run(self, command: Awaitable[int], server_clock: _ServerClock) -> int:
        """Gives the command's exit code once its output is written."""
        self._server_clock = server_clock
        return await self.writer.run(self._outlet.run(command))

    async def print(self, batch: LogBatch) -> None:
        source = (batch.subject.context, batch.subject.ref.uid, batch.container)
        if batch.mark:
            await self._print_mark(source, batch)
        elif batch.lines:
            await self._print_lines(source, batch)

    def say(self, message: str) -> None:
        self.writer.notice(printable(message))

    async def _print_lines(self, source: _Source, batch: LogBatch) -> None:
        self.has_had_lines = True
        container = self._container(source)
        if self._follow:
            self._measure_lag(container, batch)
        if not self._selection.takes_all:
            batch = replace(batch, lines=container.selector.select(batch.lines))
        if batch.lines:
            await self._outlet.print(source, batch.lines, self._layout.render(batch))

    async def _print_mark(self, source: _Source, batch: LogBatch) -> None:
        label = "gap: " if batch.mark is Mark.GAP else ""
        notice = printable(f"{self._layout.source_of(batch)}: {label}{message_of(batch.lines[0])}")
        if batch.mark is Mark.RESTART:  # Neither a record nor its context goes on into the next run.
            self._containers.pop(source, None)
        if batch.mark is Mark.ERROR:  # It explains a wait, so it does not wait itself.
            self.say(notice)
        elif batch.mark is Mark.GAP or not self.quiet:
            await self._outlet.mark(source, notice)

    def _container(self, source: _Source) -> _Container:
        container = self._containers.pop(source, None) or _Container(Selector(self._selection))
        self._containers[source] = container
        keep_newest(self._containers, _MOST_CONTAINERS)
        return container

    def _measure_lag(self, container: _Container, batch: LogBatch) -> None:
        now = self._server_clock(batch.subject.context)
        lag = next_lag(container.lag, now, time_of(batch.lines[-1]))
        container.lag = lag
        if lag.is_falling_behind and now - self._lag_told_at >= _BETWEEN_LAG_NOTICES:
            self._lag_told_at = now
            reason = "it logs faster than it can be read. Narrow the target."
            self._alerts.notice(printable(f"{self._layout.source_of(batch)}: {brief(lag.age)} behind: {reason}"))
