"""`kdtui wait`: waits, and explains a failure."""

import asyncio
import shutil
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress

from kdtui.cli.output import notice, show, write
from kdtui.cli.session import open_session
from kdtui.discovery.engine import Engine
from kdtui.discovery.waiter import Result, Terms, Waiter
from kdtui.model.errors import InputError, KdtuiError
from kdtui.model.goals import Finding, Outlook
from kdtui.model.logs import message_of
from kdtui.model.text import printable
from kdtui.model.time import parse_duration
from kdtui.model.tree import Node

_LAST_LINES = 10
_MOST_WARNINGS = 5
_GLYPHS = {Outlook.MET: "✓", Outlook.OPEN: "◐", Outlook.STUCK: "✗", Outlook.LOST: "✗"}


def run(arguments: Namespace) -> int:
    terms = terms_of(arguments)
    if not (arguments.targets or arguments.selector or arguments.match or arguments.filename):
        raise InputError("Say what to wait for, as in: kdtui wait deploy/web")
    session = open_session(arguments)
    return session.run(lambda: wait(session.engine, terms))


def terms_of(arguments: Namespace) -> Terms:
    if arguments.container and arguments.goal != "terminated":
        raise InputError("-c goes with --for terminated.")
    if arguments.crashes < 1:
        raise InputError("--crashes takes 1 or more.")
    timeout, settle, patience = (
        parse_duration(it).total_seconds() for it in (arguments.timeout, arguments.settle, arguments.patience)
    )
    return Terms(
        goal=arguments.goal,
        container=arguments.container,
        timeout=timeout,
        settle=settle,
        patience=patience,
        crashes=arguments.crashes,
    )


async def wait(engine: Engine, terms: Terms) -> int:
    progress = _Progress(terms)
    try:
        result = await Waiter(engine, terms, progress.show).run()
    finally:
        progress.erase()
    if result.exit_code:
        await _explain(engine, result)
    else:
        if terms.goal == "deleted" and not progress.had_to_wait:
            notice("Nothing was there when the wait began. If that is a surprise, check the name and the namespace.")
        show(*(printable(f"{name}: {finding.message}") for name, finding in result.findings.items()))
    return result.exit_code


class _Progress:
    """Redrawn in place on a terminal; elsewhere, one line for each change."""

    def __init__(self, terms: Terms) -> None:
        self._live, self._start = sys.stderr.isatty(), time.monotonic()
        self._drawn: list[str] = []
        self.had_to_wait = False
        self._said: dict[str, str] = {}
        self._settling = terms.goal == "ready" and terms.settle and terms.timeout

    def show(self, findings: dict[str, Finding]) -> None:
        self.had_to_wait |= any(finding.outlook is not Outlook.MET for finding in findings.values())
        seconds = f"{time.monotonic() - self._start:3.0f}s"
        lines = {name: printable(f"{_GLYPHS[it.outlook]} {name}: {self._words(it)}") for name, it in findings.items()}
        if self._live:
            columns, rows = shutil.get_terminal_size()
            fitted = [f"{seconds} {line}"[: columns - 1] for line in lines.values()][: rows - 1]
            if fitted != self._drawn:
                self.erase()
                write(sys.stderr, "".join(f"{line}\n" for line in fitted).encode())
                self._drawn = fitted
        else:
            write(
                sys.stderr,
                "".join(f"{seconds} {it}\n" for name, it in lines.items() if it != self._said.get(name)).encode(),
            )
            self._said = lines

    def erase(self) -> None:
        write(sys.stderr, b"\x1b[F\x1b[K" * len(self._drawn))
        self._drawn = []

    def _words(self, finding: Finding) -> str:
        return "ready; checking that it lasts" if self._settling and finding.outlook is Outlook.MET else finding.message


async def _explain(engine: Engine, result: Result) -> None:
    if not result.findings:
        notice("The cluster did not answer in time. Check the network or VPN.")
    unmet = {name: it for name, it in result.findings.items() if it.outlook is not Outlook.MET}
    faults = {name: it for name, it in unmet.items() if it.outlook is not Outlook.OPEN and result.exit_code == 1}
    for name, finding in (faults or unmet or result.findings).items():
        verb = {1: "failed", 124: "timed out"}.get(result.exit_code, "cannot be checked")
        message = finding.message if unmet else "it is ready, but has not been for as long as --settle asks"
        status, details = engine.status(name), []
        if status and finding.blocker:
            details = [
                *_facts(engine, status.context, finding.blocker),
                *await _last_lines(engine, status.context, finding.blocker),
            ]
        notice("\n".join(map(printable, [f"{name} {verb}: {message}", *details])))


def _facts(engine: Engine, context: str, node: Node) -> Iterator[str]:
    if node.pod and (shown := node.columns):
        yield f"{node.ref}: {shown.status}, {shown.ready}/{shown.total} ready, {shown.restarts} restarts"
        yield from (f"container {it.name}: {it.last_crash.exit}" for it in node.pod.statuses if it.last_crash)
    for warning in engine.warnings(context, node.ref)[:_MOST_WARNINGS]:
        yield f"warning {warning.reason}: {warning.message}"


async def _last_lines(engine: Engine, context: str, node: Node) -> list[str]:
    """Of the container that is most to blame: one that crashed, else one that is not ready."""
    ran = [status for status in (node.pod.statuses if node.pod else ()) if status.runs]
    if not ran:
        return []
    status = max(ran, key=lambda it: (it.last_crash is not None, not it.ready))
    run = status.last_crash or status.runs[-1]
    with suppress(KdtuiError, TimeoutError):
        async with asyncio.timeout(5):
            inspector, previous = await engine.inspect(context), run.number < status.restart_count
            lines = await inspector.log(node.ref, status.name, previous=previous, tail=_LAST_LINES)
            return [f"last lines of {status.name}:"] * bool(lines) + [f"  {message_of(line[:2000])}" for line in lines]
    return []
