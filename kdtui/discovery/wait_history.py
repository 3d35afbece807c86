"""Remembers what a wait must not miss between two looks: ends of containers and Jobs, and restarts."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from msgspec.structs import replace

from kdtui.discovery.engine import Engine
from kdtui.model.events import Crashed, Event, JobEnded, StatusChanged, Terminated
from kdtui.model.health.waiting.findings import JobOutcome
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kstatus import State
from kdtui.model.kubernetes.objects import Identity
from kdtui.model.kubernetes.pod import Exit, Termination, transitions
from kdtui.model.tree import SpecStatus, TreeNode


class WaitHistory:
    def __init__(self, engine: Engine, *, keeps_pods: bool) -> None:
        """With `keeps_pods`, also each pod in which a container ends, however soon it is gone."""
        self._engine = engine
        self._keeps_pods = keeps_pods
        self._job_outcomes: dict[Identity, JobOutcome] = {}
        self._last_lines: dict[str, tuple[str, ...]] = {}  # Of the latest crash under each owner, by its UID.
        self.endings: dict[tuple[str, str], Exit | None] = {}
        self.statuses_at_endings: dict[str, list[SpecStatus]] = defaultdict(list)
        self.seen: set[str] = set()
        self.restarted_specs: set[str] = set()
        self.ended_after_ready: set[tuple[str, str, int]] = set()
        self._ready_at: dict[str, datetime] = {}  # When each pod was last seen to become ready, by its UID.
        for status in engine.statuses():
            self._catch_up(status.roots, engine.clock(status.context))
        engine.events.subscribe(self._heard)

    @property
    def job_outcomes(self) -> dict[Identity, JobOutcome]:
        outcomes = self._job_outcomes.items()
        return {name: replace(each, last_lines=self._last_lines.get(each.uid, ())) for name, each in outcomes}

    def _catch_up(self, roots: Iterable[TreeNode], now: datetime) -> None:
        for node in (node for root in roots for node in root.walk()):
            self.seen.add(node.ref.uid)
            if node.pod and node.pod.ready:
                self._ready_at[node.ref.uid] = now
            for ended in transitions(None, node.pod) if node.pod else ():
                if isinstance(ended, Termination):
                    self.endings[node.ref.uid, ended.container] = ended.exit

    def _heard(self, event: Event) -> None:
        match event:
            case StatusChanged(subject=subject):
                self.seen.add(subject.ref.uid)
                if subject.ref.is_a(kinds.POD) and event.status.state is State.CURRENT:
                    self._ready_at[subject.ref.uid] = event.time
            case JobEnded(subject=subject, failure=failure):
                self._job_outcomes[subject.ref.identity] = JobOutcome(subject.ref.uid, failure)
            case Crashed(subject=subject, restart=None):
                self._last_lines |= dict.fromkeys(subject.above, event.last_lines)
            case Crashed(subject=subject):
                self.restarted_specs.update(subject.specs)
            case Terminated(subject=subject, termination=termination):
                self.endings.setdefault((subject.ref.uid, termination.container), termination.exit)
                run, ready_at = termination.run, self._ready_at.get(subject.ref.uid)
                if run and run.started_at and ready_at and ready_at >= run.started_at:
                    self.ended_after_ready.add((subject.ref.uid, termination.container, run.number))
                for status in filter(None, map(self._engine.status, subject.specs if self._keeps_pods else ())):
                    self.statuses_at_endings[status.name].append(status)
