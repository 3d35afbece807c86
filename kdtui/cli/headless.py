"""Runs a session for a command with no screen, and tells of what befalls it on stderr."""

import asyncio
import signal
import sys
from collections.abc import Awaitable, Callable, Collection
from contextlib import nullcontext, suppress

from kdtui.cli.output.streams import notice
from kdtui.model.events import ITSELF, ConfigChanged, Event, LoginPrompt, Note
from kdtui.model.health.wording import as_of, no_workloads, nothing_found
from kdtui.model.kubernetes import kinds
from kdtui.model.spec import ALL_NAMESPACES
from kdtui.session.options import SessionOptions
from kdtui.session.session import Session

Command = Callable[[Session], Awaitable[int]]

_SECONDS_TO_LIST_NAMESPACES = 3


def run_headless(options: SessionOptions, command: Command, say: Callable[[str], None] = notice) -> int:
    """`command` starts before the engine has done anything, so it misses no event. `say` writes a notice."""
    session = open_session(options, say)

    async def run() -> int:
        if options.record:
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, _terminate, session)
        async with session.running():
            return await command(session)

    return asyncio.run(run())


def open_session(options: SessionOptions, say: Callable[[str], None] = notice) -> Session:
    session = Session(options, nullcontext if sys.stdin.isatty() else None)  # Nothing else uses the terminal.
    session.events.subscribe(_Narrator(session, say).heard)
    if session.saved_at:
        notice(f"The saved cluster is shown {as_of(session.saved_at)}.")
    return session


def _terminate(session: Session) -> None:
    """A pipeline ends a job this way, and its last seconds may be what the recording is kept for."""
    asyncio.get_running_loop().remove_signal_handler(signal.SIGTERM)
    session.recorder.stop()
    signal.raise_signal(signal.SIGTERM)


class _Narrator:
    def __init__(self, session: Session, say: Callable[[str], None]) -> None:
        self._session = session
        self._say = say
        self._told: list[str] = []
        self._tell_of_files(notice)

    def heard(self, event: Event) -> None:
        match event:
            case ConfigChanged():
                self._tell_of_files(self._say)
            case LoginPrompt(text) if text:
                self._say(text)
            case Note(feature=feature) if feature == ITSELF:
                self._say(event.message)

    def _tell_of_files(self, say: Callable[[str], None]) -> None:
        messages = [*self._session.notices, *self._session.workspace.problems]
        for message in messages:
            if message not in self._told:
                say(message)
        self._told = messages


def tell_of_missing_features(session: Session, say: Callable[[str], None] = notice) -> None:
    """From now on, writes a notice whenever the engine finds that it must do without a feature."""

    def heard(event: Event) -> None:
        if isinstance(event, Note) and event.feature != ITSELF:
            say(event.message)

    session.events.subscribe(heard)


async def first_sync(session: Session, say: Callable[[str], None] = notice) -> int:
    """Waits for the engine's first sync, explains what is missing, and gives the exit code that this calls for."""
    engine = session.engine
    await session.steady()
    await engine.synced.wait()
    statuses = engine.statuses()
    exit_codes = dict(filter(None, map(nothing_found, statuses)))  # By message.
    if session.player:
        for recorded in session.player.connections.values():
            if recorded.problem:
                since = f"{recorded.time.astimezone():%H:%M:%S}"
                exit_codes[f"At that moment, what kdtui had was stale since {since}: {recorded.problem}"] = 3
    if problem := engine.auto_specs_problem:
        exit_codes[problem.message] = problem.exit_code
    elif (place := engine.auto_specs_place) and not statuses:
        no_namespace = await engine.inspector.why_no_namespace(place)
        why = no_namespace or no_workloads(place.context, place.namespace)
        exit_codes[f"{why} Pick another with -n, or all with -A."] = 1 if no_namespace else 0
    for message in await missing_namespaces(session):
        if not any(told.startswith(message) for told in exit_codes):
            exit_codes[message] = 1
    already_told = {note.message for note in session.events.notes}
    for message in exit_codes:
        if message not in already_told:
            say(message)
    return max(exit_codes.values(), default=0)


async def missing_namespaces(session: Session, known: Collection[str] = ()) -> list[str]:
    """A list in a namespace that does not exist succeeds, so a mistyped one would pass for an empty one."""
    engine = session.engine
    if any(connection.problem for connection in engine.connections):
        return []
    statuses = engine.statuses()
    roots = [root for status in statuses for root in status.roots]
    if statuses and all(status.roots for status in statuses) and not any(root.ref.namespace for root in roots):
        return []  # Only cluster-scoped objects were asked for.
    accounted_for = {root.ref.namespace for root in roots if root.entry.object and not root.entry.deleted}
    accounted_for |= {root.ref.name for root in roots if root.ref.is_a(kinds.NAMESPACE)}
    idle = [place for place in engine.places if place.namespace not in (*known, *accounted_for, ALL_NAMESPACES)]
    with suppress(TimeoutError):
        async with asyncio.timeout(_SECONDS_TO_LIST_NAMESPACES):
            return list(filter(None, await asyncio.gather(*map(engine.inspector.why_no_namespace, idle))))
    return []
