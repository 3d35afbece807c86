"""What `apply` and `wait` tell: as text while they run, and as JSON and Markdown at their end."""

import asyncio
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from kdtui.cli.headless import Command, open_session
from kdtui.cli.output import json_shapes
from kdtui.cli.output.streams import notice, show, show_json
from kdtui.cli.output.summary import Ending, RolledBack, summary_of
from kdtui.discovery.interruption import Interrupted, Interruption
from kdtui.discovery.runtime import contained
from kdtui.model.errors import InputError, KdtuiError
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.masking.text import masked_text
from kdtui.model.operations.applied import Applied
from kdtui.model.text import printable
from kdtui.model.tree import SpecStatus
from kdtui.session.options import SessionOptions
from kdtui.session.session import Session

_SECONDS_TO_END = 4  # After a signal. A write that is under way gets three of them.


# SIGTERM and SIGINT are how a pipeline cancels a job. They end the work in order, so that the report still comes.


class Cancellation:
    def __init__(self) -> None:
        self.signal: signal.Signals | None = None
        self._cancel: Callable[[], object] = lambda: None
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._heard)

    @contextmanager
    def at_once(self) -> Iterator[None]:
        """For the time before the event loop runs, when nothing has been sent."""
        with self._by(_raise_interrupted):
            yield

    @contextmanager
    def through(self, interruption: Interruption) -> Iterator[None]:
        """From the end of this block, a signal changes nothing: the work is over, and the report is due."""
        loop = asyncio.get_running_loop()
        with self._by(lambda: loop.call_soon_threadsafe(interruption.begin)):
            yield

    @contextmanager
    def _by(self, cancel: Callable[[], object]) -> Iterator[None]:
        self._cancel = cancel
        try:
            if self.signal:
                cancel()
            yield
        finally:
            self._cancel = lambda: None

    def _heard(self, number: int, frame: object) -> None:
        """A runner sends SIGINT and then SIGTERM. The second must not cut the report short."""
        if not self.signal:
            self.signal = signal.Signals(number)
            self._cancel()


def _raise_interrupted() -> None:
    raise Interrupted


def unheard() -> suppress:
    """A reader that goes away, such as `head`, must not stop a deploy halfway or turn its failure into exit 0."""
    return suppress(BrokenPipeError)


class Report:
    def __init__(self, command: str, output: str, summary: str | None, *, with_diff: bool = False) -> None:
        """Raises `InputError` now if the summary cannot be written, and not once a deploy has gone out."""
        self._command = command
        self._is_json = output == "json"
        self._summary = Path(summary) if summary else None
        self._with_diff = with_diff
        self.notices: list[str] = []
        self.failures: list[str] = []
        self.applied: list[Applied] = []
        self.rolled_back: list[RolledBack] = []
        self.unconfirmed_rollbacks: list[Ref] = []
        self.restored: list[Ref] = []
        self.statuses: Sequence[SpecStatus] = ()
        self._append("")

    def show(self, *lines: str) -> None:
        """With `-o json`, stdout has only the one document."""
        if not self._is_json:
            with unheard():
                show(*map(printable, lines))

    def notice(self, message: str) -> None:
        self.notices.append(message)
        with unheard():
            notice(message)

    def failure(self, message: str) -> None:
        self.failures.append(message)
        with unheard():
            notice(message)

    def around(self, options: Callable[[], SessionOptions], command: Command) -> int:
        """Runs the command, and writes the documents however it ends."""
        cancellation = Cancellation()
        try:
            with cancellation.at_once():
                session = open_session(options())
            code = asyncio.run(self._run(session, command, cancellation))
        except Interrupted:
            number = cancellation.signal
            assert number
            code = 128 + number
            self.failure(f"Cancelled by {number.name}. What has been applied or rolled back stays so.")
        except KdtuiError as error:
            code = error.exit_code
            self.failure(str(error))
        self._write_documents(code)
        return code

    async def _run(self, session: Session, command: Command, cancellation: Cancellation) -> int:
        interruption = session.engine.interruption
        with cancellation.through(interruption), contained(f"running {self._command}"):
            async with session.running(), interruption.cuts_short(_SECONDS_TO_END):
                return await command(session)

    def _write_documents(self, code: int) -> None:
        ending = Ending(
            command=self._command,
            exit_code=code,
            applied=self.applied,
            statuses=self.statuses,
            failures=self.failures,
            notices=self.notices,
            rolled_back=self.rolled_back,
            unconfirmed_rollbacks=self.unconfirmed_rollbacks,
            restored=self.restored,
        )
        try:
            self._append(masked_text(summary_of(ending, with_diff=self._with_diff)))
        except InputError as error:  # The exit code is the deploy's.
            with suppress(KdtuiError):
                self.notice(str(error))
        if self._is_json:
            with unheard():
                show_json(json_shapes.ending(ending, self._with_diff))

    def _append(self, text: str) -> None:
        if not self._summary:
            return
        try:
            with self._summary.open("a", encoding="utf-8") as file:
                file.write(text)
        except OSError as error:
            raise InputError(f"Cannot write the summary to {self._summary}: {error.strerror}.") from None
