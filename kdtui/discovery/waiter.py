"""Waits until every spec has reached a goal, or cannot."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from msgspec import Struct, field

from kdtui.discovery.engine import Engine
from kdtui.model.diagnosis import goals
from kdtui.model.diagnosis.goals import Finding, Outlook
from kdtui.model.events import Event, Restarted, Terminated
from kdtui.model.objects import Undecodable
from kdtui.model.pod import Exit
from kdtui.model.transitions import Termination, transitions
from kdtui.model.tree import Entry, Presence, SpecState, SpecStatus, TreeNode

_LOOK_SECONDS = 0.1
_CONFIRM_SECONDS = 1  # Objects and their pods come by separate watches, so a fault may be only a lag.


class Terms(Struct, frozen=True, kw_only=True):
    goal: str = "ready"
    container: str = ""
    timeout: float = 300  # Seconds, like the next two. 0 looks once.
    settle: float = 5
    patience: float = 15
    crashes: int = 3


class Result(Struct, frozen=True):
    exit_code: int
    findings: dict[str, Finding]  # By spec.


class _Story(Struct):
    """What one spec has been through during the wait."""

    outlook: Outlook | None = None
    since: float = 0
    pods: dict[str, TreeNode] = field(default_factory=dict)


def _is_unreadable(entry: Entry) -> bool:
    return entry.presence is Presence.UNREADABLE or isinstance(entry.object, Undecodable)


class Waiter:
    def __init__(self, engine: Engine, terms: Terms, progress: Callable[[dict[str, Finding]], None]) -> None:
        self._engine = engine
        self._terms = terms
        self._progress = progress
        self._specs: dict[str, _Story] = {}
        self._endings: dict[tuple[str, str], Exit | None] = {}
        self._findings: dict[str, Finding] = {}

    async def run(self) -> Result:
        unsubscribe = self._engine.events.subscribe(self._heard)
        try:
            self._catch_up()
            return await self._wait()
        finally:
            unsubscribe()

    def _catch_up(self) -> None:
        """The ends of containers that were announced before the wait began."""
        for status in self._engine.statuses():
            for node in (listed.node for listed in status.pods):
                for ended in transitions(None, node.pod) if node.pod else ():
                    if isinstance(ended, Termination):
                        self._endings[node.ref.uid, ended.container] = ended.exit

    async def _wait(self) -> Result:
        with suppress(TimeoutError):
            async with asyncio.timeout(self._terms.timeout or None):
                await self._engine.synced.wait()
                while (code := self._look()) is None:
                    if not self._terms.timeout:
                        raise TimeoutError
                    await asyncio.sleep(_LOOK_SECONDS)  # Time alone can settle it, with no event.
                return Result(code, self._findings)
        cut_off = self._outage() or not self._engine.connections
        return Result(3 if cut_off else 124, self._findings)

    def _heard(self, event: Event) -> None:
        if isinstance(event, Terminated):
            self._endings.setdefault((event.subject.ref.uid, event.termination.container), event.termination.exit)
            if self._terms.goal == "terminated":
                for status in filter(None, map(self._engine.status, event.subject.specs)):
                    self._remember(status)
        if isinstance(event, Restarted):  # However brief, it starts the settling over.
            for name in event.subject.specs:
                if (seen := self._specs.get(name)) and seen.outlook is Outlook.MET:
                    seen.outlook = None

    def _remember(self, status: SpecStatus) -> dict[str, TreeNode]:
        pods = self._specs.setdefault(status.name, _Story()).pods
        pods |= {listed.node.ref.uid: listed.node for listed in status.pods}
        return pods

    def _outage(self) -> str | None:
        return next((connection.problem for connection in self._engine.connections if connection.problem), None)

    def _look(self) -> int | None:
        """The exit code, once there is one."""
        statuses = [status for status in self._engine.statuses() if status.state is not SpecState.DISABLED]
        for status in statuses:
            # Its pods alone cannot tell whether a named object is done.
            named = (root.entry for root in status.named_roots)
            unreadable = next((entry.note for entry in named if _is_unreadable(entry)), "")
            message, code = (status.problem.message, status.problem.exit_code) if status.problem else (unreadable, 3)
            if message and code:
                self._findings = {status.name: Finding(Outlook.LOST, message)}
                return code
        outage, now = self._outage(), asyncio.get_running_loop().time()
        self._findings = {it.name: Finding(Outlook.OPEN, outage) if outage else self._judge(it) for it in statuses}
        self._progress(self._findings)
        lasted = {status.name: self._has_lasted(status, now) for status in statuses}
        if any(lasted[name] and it.outlook in (Outlook.STUCK, Outlook.LOST) for name, it in self._findings.items()):
            return 1
        return 0 if lasted and all(lasted.values()) else None

    def _judge(self, status: SpecStatus) -> Finding:
        if status.problem:
            return Finding(Outlook.OPEN, status.problem.message)
        if self._terms.goal == "ready":
            return goals.readiness(status, self._terms.crashes)
        if self._terms.goal == "deleted":
            return goals.deletion(status)
        return goals.termination(status, self._remember(status), self._endings, self._terms.container)

    def _has_lasted(self, status: SpecStatus, now: float) -> bool:
        seen = self._specs.setdefault(status.name, _Story())
        outlook, terms = self._findings[status.name].outlook, self._terms
        if outlook is not seen.outlook:
            seen.outlook, seen.since = outlook, now
        settle = terms.settle if terms.goal == "ready" and status.expected else 0  # With no pods, nothing can crash.
        needed = {Outlook.MET: settle, Outlook.STUCK: terms.patience, Outlook.LOST: _CONFIRM_SECONDS}
        if not terms.timeout:
            return outlook in (Outlook.MET, Outlook.LOST)
        return outlook in needed and now - seen.since >= needed[outlook]
