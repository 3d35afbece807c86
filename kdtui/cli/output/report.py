"""What `apply` and `wait` tell: as text while they run, and as JSON and Markdown at their end."""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from kdtui.cli.output import json_shapes
from kdtui.cli.output.streams import as_json, notice, show, write
from kdtui.cli.output.summary import Ending, RolledBack, summary_of
from kdtui.model.applied import Applied
from kdtui.model.errors import InputError, KdtuiError
from kdtui.model.text import printable
from kdtui.model.tree import SpecStatus


class Report:
    def __init__(self, command: str, output: str, summary: str | None, *, with_diff: bool = False) -> None:
        """Raises `InputError` now if the summary cannot be written, and not once a deploy has gone out."""
        self._command = command
        self._is_json = output == "json"
        self._summary = Path(summary) if summary else None
        self._with_diff = with_diff
        self._notices: list[str] = []
        self._failures: list[str] = []
        self.applied: list[Applied] = []
        self.rolled_back: list[RolledBack] = []
        self.statuses: Sequence[SpecStatus] = ()
        self._append("")

    def show(self, *lines: str) -> None:
        """With `-o json`, stdout has only the one document."""
        if not self._is_json:
            show(*map(printable, lines))

    def notice(self, message: str) -> None:
        self._notices.append(message)
        notice(message)

    def failure(self, message: str) -> None:
        self._failures.append(message)
        notice(message)

    def around(self, command: Callable[[], int]) -> int:
        """Runs it, and writes the documents however it ends."""
        try:
            code = command()
        except KdtuiError as error:
            code = error.exit_code
            self.failure(str(error))
        ending = Ending(
            self._command, code, self.applied, self.statuses, self._failures, self._notices, self.rolled_back
        )
        if self._is_json:
            write(sys.stdout, msgspec.json.format(as_json(json_shapes.ending(ending, self._with_diff))) + b"\n")
        try:
            self._append(summary_of(ending, with_diff=self._with_diff))
        except InputError as error:  # The exit code is the deploy's.
            with suppress(KdtuiError):
                notice(str(error))
        return code

    def _append(self, text: str) -> None:
        if not self._summary:
            return
        try:
            with self._summary.open("a", encoding="utf-8") as file:
                file.write(text)
        except OSError as error:
            raise InputError(f"Cannot write the summary to {self._summary}: {error.strerror}.") from None
