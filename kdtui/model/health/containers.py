"""The rules for one container."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from msgspec import Struct

from kdtui.model.health.commands import kubectl
from kdtui.model.health.images import PULL_ERRORS, cannot_pull
from kdtui.model.health.rules import A_RETRY, NO_CURE, failing, first_verdict
from kdtui.model.kubernetes.objects import ClusterEvent, Ref
from kdtui.model.kubernetes.pod import Container, Exit, Run
from kdtui.model.logs.crashes import begins_inside_trace, cause_of_crash, crash_words
from kdtui.model.logs.lines import LATE
from kdtui.model.verdict import HEALTHY, PROGRESSING, Diagnosis, Health, Verdict

LastLines = Mapping[tuple[str, int], Sequence[str]]
"""The end of each dead run's log, and of a slow init container's, by container name and run number."""

_KILLED = (137, 143, 0)  # By SIGKILL or SIGTERM, to which a server may answer by ending in good order.
# The kubelet reports a repeating event only so often, after the first few.
_QUIET_REPEATS = 6
_QUIET_SPELL = timedelta(minutes=6)
_FATAL_PROBES = ("Liveness probe failed", "Startup probe failed")
_FATAL_HOOKS = ("PostStartHook failed",)
_RUNTIME_ASIDES = re.compile(r"^.*?unable to start container process: (error during container init: )?|: unknown$")
ABSENT_CONFIG = re.compile(r'(secret|configmap) "[^"]+" not found|failed to sync (secret|configmap) cache')

# Without a probe, a crash loop looks ready between crashes. It is over once a run has lasted this long, and twice as
# long as the one that crashed. A run that lasted longer than the second figure was no part of a loop.
_SHORTEST_RECOVERY = timedelta(seconds=30)
_LONGEST_RUN_OF_A_LOOP = timedelta(minutes=30)


class ContainerFacts(Struct, frozen=True, gc=False):
    pod: Ref
    container: Container
    now: datetime
    events: Sequence[ClusterEvent] = ()  # About the pod, newest first.
    last_lines: LastLines | None = None


def judge_container(facts: ContainerFacts) -> Verdict:
    if verdict := first_verdict(_RULES, facts):
        return verdict
    status = facts.container.status
    is_up = status.state.running and (status.ready or facts.container.role == "ephemeral")
    return HEALTHY if is_up or status.state.terminated else PROGRESSING


def _pull_fails(facts: ContainerFacts) -> Verdict | None:
    waiting = facts.container.status.state.waiting
    if waiting and waiting.reason in PULL_ERRORS:
        return cannot_pull(facts.pod, facts.container.spec.image, facts.events, waiting)
    return None


def _start_fails(facts: ContainerFacts) -> Verdict | None:
    """The kubelet names each step that fails alike, as in CreateContainerError and PostStartHookError."""
    waiting = facts.container.status.state.waiting
    if not (waiting and waiting.reason.endswith("Error")):
        return None
    why = _RUNTIME_ASIDES.sub("", waiting.message) or waiting.reason
    message = f"{facts.container.name} cannot start: {why}"
    if ABSENT_CONFIG.search(why):
        return failing(Diagnosis("missing-config", facts.pod, message, patience=A_RETRY))
    return failing(Diagnosis("cannot-start", facts.pod, message, patience=NO_CURE))


def _is_down(facts: ContainerFacts) -> Verdict | None:
    container = facts.container
    state = container.status.state
    if state.running:
        return None
    is_backing_off = state.waiting is not None and state.waiting.reason == "CrashLoopBackOff"
    run = container.status.last_ended
    if run and (container.crash or is_backing_off):
        return failing(_how_it_ended(facts, run))
    return failing(Diagnosis("crash", facts.pod, f"{container.name} keeps crashing")) if is_backing_off else None


def _is_between_crashes(facts: ContainerFacts) -> Verdict | None:
    status = facts.container.status
    if not (status.restart_count > 1 and status.state.running and (run := facts.container.crash)):
        return None
    # A container that could not start reports 1970 as its start.
    has_times = run.started_at is not None and run.ended_at is not None and run.started_at.year > 1970
    lasted = run.ended_at - run.started_at if run.started_at and run.ended_at and has_times else timedelta()
    recovered = (status.state.running.started_at or facts.now) + max(_SHORTEST_RECOVERY, 2 * lasted)
    if lasted > _LONGEST_RUN_OF_A_LOOP or facts.now >= recovered:
        return None
    return Verdict(Health.FAILING, _how_it_ended(facts, run), expires=recovered)


def _how_it_ended(facts: ContainerFacts, run: Run) -> Diagnosis:
    assert run.exit
    name = facts.container.name
    logged = tuple((facts.last_lines or {}).get((name, run.number), ()))
    if run.exit.reason == "OOMKilled":
        limit = facts.container.spec.resources.limits.memory
        message = f"{name} was OOMKilled" + (f" at its memory limit of {limit}" if limit else "")
        return Diagnosis("oom-killed", facts.pod, message, logged)
    last_words = last_words_of(run.exit, logged)
    message = f"{name} exits {run.exit.exit_code}" + (f": {last_words[:300]}" if last_words else "")
    was_killed = run.exit.exit_code in _KILLED
    if was_killed and (probe := _fatal_warning(facts.events, run, _FATAL_PROBES)):
        return Diagnosis("probe-kill", facts.pod, f"{probe}, so {message}", logged)
    if was_killed and _fatal_warning(facts.events, run, _FATAL_HOOKS):
        step = f"Correct lifecycle.postStart: {kubectl('describe', facts.pod)}"
        return Diagnosis("crash", facts.pod, f"its postStart hook failed, so {message}", logged, step)
    return Diagnosis("crash", facts.pod, message, logged, _read_its_log(facts, run))


def _read_its_log(facts: ContainerFacts, run: Run) -> str:
    status = facts.container.status
    # While a container waits, too, the kubelet serves its last run as the previous one.
    is_previous = status.has_left(run) or status.state.waiting is not None
    flags = ["--previous"] if is_previous else []
    return f"Read the run that crashed: {kubectl('logs', facts.pod, '-c', facts.container.name, *flags)}"


def last_words_of(ended: Exit, logged: Sequence[str]) -> str:
    """The termination message is preferred, unless it is only the log's end, as FallbackToLogsOnError makes it."""
    termination_message = _RUNTIME_ASIDES.sub("", ended.message).splitlines()
    if not termination_message:
        return crash_words(logged)
    is_end_of_log = termination_message[-1] in logged[-1:] or begins_inside_trace(termination_message)
    if is_end_of_log and cause_of_crash(logged):
        return crash_words(logged)
    return crash_words(termination_message)


def _fatal_warning(events: Sequence[ClusterEvent], run: Run, beginnings: tuple[str, ...]) -> str:
    """A probe or a hook that failed only before this run began did not kill it."""
    for event in events:
        leeway = _QUIET_SPELL if event.repeats >= _QUIET_REPEATS else LATE
        is_earlier = run.started_at is not None and event.time < run.started_at - leeway
        if event.message.startswith(beginnings) and not is_earlier:
            return event.message.strip(": \n")
    return ""


_RULES = (_pull_fails, _start_fails, _is_down, _is_between_crashes)
