"""Remembers what a wait must not miss between two looks: ends of containers and Jobs, and restarts."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from kdtui.discovery.engine import Engine
from kdtui.model.events import Crashed, Event, JobEnded, Restarted, StatusChanged, Terminated
from kdtui.model.health.findings import JobOutcome, Name, name_of
from kdtui.model.kubernetes.pod import Exit
from kdtui.model.kubernetes.transitions import Termination, transitions
from kdtui.model.tree import SpecStatus, TreeNode


class WaitHistory:
    def __init__(self, engine: Engine, *, keeps_pods: bool) -> None:
        """With `keeps_pods`, also each pod in which a container ends, however soon it is gone."""
        self._engine = engine
        self._keeps_pods = keeps_pods
        self._job_outcomes: dict[Name, JobOutcome] = {}
        self._last_lines: dict[str, tuple[str, ...]] = {}  # Of the latest crash under each owner, by its UID.
        self.endings: dict[tuple[str, str], Exit | None] = {}
        self.statuses_at_endings: dict[str, list[SpecStatus]] = defaultdict(list)
        self.seen: set[str] = set()
        self.restarted_specs: set[str] = set()
        for status in engine.statuses():
            self._catch_up(status.roots)
        self.close = engine.events.subscribe(self._heard)

    @property
    def job_outcomes(self) -> dict[Name, JobOutcome]:
        outcomes = self._job_outcomes.items()
        return {name: replace(each, last_lines=self._last_lines.get(each.uid, ())) for name, each in outcomes}

    def _catch_up(self, roots: Iterable[TreeNode]) -> None:
        for node in (node for root in roots for node in root.walk()):
            self.seen.add(node.ref.uid)
            for ended in transitions(None, node.pod) if node.pod else ():
                if isinstance(ended, Termination):
                    self.endings[node.ref.uid, ended.container] = ended.exit

    def _heard(self, event: Event) -> None:
        match event:
            case StatusChanged(subject=subject):
                self.seen.add(subject.ref.uid)
            case JobEnded(subject=subject, failure=failure):
                self._job_outcomes[name_of(subject.ref)] = JobOutcome(subject.ref.uid, failure)
            case Crashed(subject=subject, last_lines=lines):
                self._last_lines |= dict.fromkeys(subject.above, lines)
            case Restarted(subject=subject):
                self.restarted_specs.update(subject.specs)
            case Terminated(subject=subject, termination=termination):
                self.endings.setdefault((subject.ref.uid, termination.container), termination.exit)
                for status in filter(None, map(self._engine.status, subject.specs if self._keeps_pods else ())):
                    self.statuses_at_endings[status.name].append(status)
