"""How a wait is going, on stderr."""

import shutil
import sys
import time
from datetime import timedelta

from rich.cells import set_cell_size

from kdtui.cli.output.streams import write
from kdtui.cli.waiting.report import unheard
from kdtui.discovery.waiter import Terms
from kdtui.model.health.facts import NO_CURE
from kdtui.model.health.waiting.findings import Finding, Outlook
from kdtui.model.masking.text import masked_text
from kdtui.model.text import printable
from kdtui.model.time import spelled_out

_GLYPHS = {Outlook.MET: "✓", Outlook.DEAD_END: "◐", Outlook.OPEN: "◐", Outlook.STUCK: "✗", Outlook.LOST: "✗"}


class Progress:
    """Redrawn in place on a terminal; elsewhere, one line for each change."""

    def __init__(self, terms: Terms) -> None:
        self._is_terminal = sys.stderr.isatty()
        self._start = time.monotonic()
        self._drawn: list[str] = []
        self.had_to_wait = False
        self._said: set[str] = set()
        self._settling = bool(terms.seconds_to_settle) and not terms.soak

    def show(self, found: dict[str, list[Finding]]) -> None:
        """Each object that is still awaited has a line, the worst first. A spec with none left has one too."""
        seconds = f"{time.monotonic() - self._start:3.0f}s"
        lines = []
        for name, findings in found.items():
            awaited = [finding for finding in findings if finding.outlook is not Outlook.MET]
            awaited.sort(key=lambda finding: finding.outlook, reverse=True)
            self.had_to_wait |= bool(awaited)
            # What is awaited names its object, so the spec's name is needed only to tell several apart.
            lead = f"{name}: " if len(found) > 1 or not awaited else ""
            lines += [self._line(lead, finding) for finding in awaited or findings[:1]]
        lines = list(dict.fromkeys(lines))
        if self._is_terminal:
            self._redraw([f"{seconds} {line}" for line in lines])
        else:
            _write("".join(f"{seconds} {line}\n" for line in lines if line not in self._said))
            self._said = set(lines)

    def erase(self) -> None:
        _write("\x1b[F\x1b[K" * len(self._drawn))
        self._drawn = []

    def _redraw(self, lines: list[str]) -> None:
        columns, rows = shutil.get_terminal_size()
        room = max(2, rows - 1)
        shown = lines if len(lines) <= room else [*lines[: room - 1], f"     …and {len(lines) - room + 1} more"]
        fitted = [set_cell_size(masked_text(line), columns - 1).rstrip() for line in shown]
        if fitted != self._drawn:
            self.erase()
            _write("".join(f"{line}\n" for line in fitted))
            self._drawn = fitted

    def _line(self, lead: str, finding: Finding) -> str:
        is_settling = self._settling and finding.outlook is Outlook.MET and not finding.is_untested
        words = "ready; checking that it stays ready" if is_settling else finding.message
        if finding.outlook is Outlook.STUCK and finding.patience > NO_CURE:
            return printable(f"◐ {lead}{words}; giving it {spelled_out(timedelta(seconds=finding.patience))}")
        return printable(f"{_GLYPHS[finding.outlook]} {lead}{words}")


def _write(text: str) -> None:
    with unheard():
        write(sys.stderr, text)
