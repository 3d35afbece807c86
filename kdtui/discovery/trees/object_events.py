"""Tells subscribers, once each, what has happened to the objects that specs list."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from msgspec import Struct, field

from kdtui.discovery.runtime import ClusterRuntime
from kdtui.discovery.trees.evidence import Evidence
from kdtui.discovery.trees.revisions import Revisions
from kdtui.model.events import Crashed, Hinted, JobEnded, RolledOn, Scaled, StatusChanged, Subject, Terminated, Warned
from kdtui.model.health.hints import hint_about_a_kill
from kdtui.model.health.jobs import ending_of
from kdtui.model.kubernetes.kinds import JOB
from kdtui.model.kubernetes.kstatus import Status
from kdtui.model.kubernetes.objects import EVENTS_LAST
from kdtui.model.kubernetes.pod import Pod, Restart, Run, Termination, cut_short, transitions
from kdtui.model.rollouts.revisions import has_proved_itself, progress_of
from kdtui.model.tree import Entry, Presence, TreeNode

_LAST_LINES_SECONDS = 5  # Then a restart is told without them.


class _Told(Struct, gc=False):
    """What subscribers last heard of one object."""

    status: tuple[Status, str] | None = None
    step: object = None  # Of a rollout.
    is_at_zero: bool | None = None
    has_ended: bool = False
    repeats: dict[str, int] = field(default_factory=dict)  # By warning.
    pod: Pod | None = None
    unannounced: list[Pod] = field(default_factory=list)


class ObjectEvents:
    def __init__(self, runtime: ClusterRuntime, evidence: Evidence, revisions: Revisions) -> None:
        self._runtime = runtime
        self._evidence = evidence
        self._revisions = revisions
        self._publish = runtime.events.publish
        self._told: dict[str, _Told] = defaultdict(_Told)

    def sighted(self, pod: Pod) -> None:
        """Every sighting is kept until it is announced, so that no restart collapses away in the queue."""
        if told := self._told.get(pod.metadata.uid):
            told.unannounced.append(pod)

    def announce(self, subject: Subject, entry: Entry, status: Status, pod_status: str = "") -> None:
        if entry.presence is Presence.PENDING:
            return
        told = self._told[entry.ref.uid]
        if isinstance(entry.object, Pod):
            self._containers(subject, told, entry.object, gone=entry.deleted)
        else:
            self._job_ending(subject, told, entry)
        if told.status != (status, pod_status):
            told.status = status, pod_status
            self._publish(StatusChanged(self._runtime.clock(), subject, status, pod_status))
        warnings = self._evidence.warnings(entry.ref.uid)
        for warning in reversed(warnings):
            if told.repeats.get(warning.metadata.uid) != warning.repeats:
                self._publish(Warned(warning.time, subject, warning))
        told.repeats = {warning.metadata.uid: warning.repeats for warning in warnings}

    def announce_rollout(self, subject: Subject, entry: Entry, pods: Iterable[TreeNode]) -> bool:
        """False while its end is held back, until its pods have proved themselves."""
        self._revisions.sighted(entry)
        progress = progress_of(entry)
        if not progress:
            return True
        told, now = self._told[entry.ref.uid], self._runtime.clock()
        is_at_zero = entry.resource.get("spec.replicas") == 0
        if told.is_at_zero not in (None, is_at_zero):
            self._publish(Scaled(now, subject, is_at_zero))
        told.is_at_zero = is_at_zero
        if told.step not in (None, progress.step):
            self._revisions.read_change(entry)
            if progress.is_over and not has_proved_itself(entry, pods, now):
                return False
            self._publish(RolledOn(now, subject, progress))
        told.step = progress.step
        return True

    def forget(self, uid: str) -> None:
        self._told.pop(uid, None)

    def _job_ending(self, subject: Subject, told: _Told, entry: Entry) -> None:
        ending = ending_of(entry.resource) if entry.ref.is_a(JOB) and not told.has_ended else None
        if ending:
            told.has_ended = True
            failure = "" if ending.type == "Complete" else ending.says or "it failed"
            self._publish(JobEnded(self._runtime.clock(), subject, failure))

    def _crashes_before_launch(self, subject: Subject, pod: Pod) -> None:
        """Of the containers that run again. Those that are down are told as having ended."""
        for container in pod.containers:
            run = container.crash if container.status.restart_count and container.status.state.running else None
            if run and run.ended_at and self._runtime.clock() - run.ended_at < EVENTS_LAST:
                self._runtime.tasks.spawn(self._crashed(subject, pod, container.name, run), "reporting a crash")

    def _containers(self, subject: Subject, told: _Told, latest: Pod, *, gone: bool) -> None:
        sightings = told.unannounced or [latest]
        told.unannounced = []
        if told.pod is None and any(status.restart_count for status in sightings[0].statuses):
            self._crashes_before_launch(subject, sightings[0])
        for pod in sightings:
            for transition in transitions(told.pod, pod):
                self._transition(subject, pod, transition)
            told.pod = pod
        if gone:
            for termination in cut_short(latest):
                self._terminated(subject, termination)

    def _transition(self, subject: Subject, pod: Pod, transition: Restart | Termination) -> None:
        """A restart or a crash is told once its last lines are in."""
        if isinstance(transition, Restart):
            self._runtime.tasks.spawn(self._restarted(subject, pod, transition), "reporting a restart")
            return
        run = transition.run
        container = next((each for each in pod.containers if each.name == transition.container), None)
        reading = None
        # A deleting pod's exit code is only that of its shutdown.
        if run and container and container.is_a_crash(run) and not pod.deleting:
            reading = self._evidence.read(pod, container.name, run)
            self._runtime.tasks.spawn(self._crashed(subject, pod, container.name, run), "reporting a crash")
        self._terminated(subject, transition, reading)
        if hint := hint_about_a_kill(pod, transition.container, transition.exit):  # As an event it outlives the pod.
            self._publish(Hinted(self._runtime.clock(), subject, (hint,)))

    def _terminated(
        self, subject: Subject, termination: Termination, reading: asyncio.Task[tuple[str, ...]] | None = None
    ) -> None:
        time = termination.exit.finished_at if termination.exit else None
        self._publish(Terminated(time or self._runtime.clock(), subject, termination, reading))

    async def _crashed(self, subject: Subject, pod: Pod, container: str, run: Run) -> None:
        lines = await asyncio.shield(self._evidence.read(pod, container, run))
        self._publish(Crashed(run.ended_at or self._runtime.clock(), subject, container, run, lines))

    async def _restarted(self, subject: Subject, pod: Pod, restart: Restart) -> None:
        run = restart.ended
        time = (run and run.ended_at) or self._runtime.clock()
        lines: tuple[str, ...] = ()
        with suppress(TimeoutError):
            async with asyncio.timeout(_LAST_LINES_SECONDS):
                lines = await asyncio.shield(self._evidence.read(pod, restart.container, run)) if run else ()
        self._publish(Crashed(time, subject, restart.container, run, lines, restart))
