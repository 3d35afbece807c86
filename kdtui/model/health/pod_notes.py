"""Hints about a pod. Each is only likely, or does no harm yet, so none changes a verdict's health."""

import re
from collections.abc import Iterable
from datetime import timedelta

from msgspec import Struct
from msgspec.structs import replace

from kdtui.model.health.commands import kubectl
from kdtui.model.health.images import lack_of_pull_secret, names_pull_secret
from kdtui.model.health.pod_facts import PodFacts
from kdtui.model.health.rules import latest, sooner
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.kubernetes.pod import Exit, Pod
from kdtui.model.verdict import Health, Verdict

_MANY_RESTARTS = 3
_PAST_ITS_START = timedelta(minutes=1)  # Shorter runs are those of a start that waited for something.
_RECENT_RESTART = timedelta(minutes=30)
_RECENT_WARNING = timedelta(minutes=10)  # The kubelet repeats a warning that still holds at least this often.
_SIGKILL = 137
_LONGEST_LINE = 2000
_FORBIDDEN = re.compile(r'User \\?"system:serviceaccount:[\w-]+:([\w.-]+)\\?" cannot (\w+) resource \\?"([\w./-]+)')
_PROBED_PORT = re.compile(r':(\d+): connect: connection refused|strconv\.Atoi: parsing "([\w-]+)"')
_OF_PROBES = ("not-ready", "probe-kill", "starting")


class Refusal(Struct, frozen=True):
    account: str
    verb: str
    resource: str

    def __str__(self) -> str:
        return f"ServiceAccount {self.account} may not {self.verb} {self.resource}"


def with_note(verdict: Verdict, facts: PodFacts) -> Verdict:
    return next(filter(None, (rule(verdict, facts) for rule in _RULES)), verdict)


def refusal_in(lines: Iterable[str]) -> Refusal | None:
    """Client libraries log the API server's refusal word for word."""
    found = next(filter(None, map(_FORBIDDEN.search, lines)), None)
    return Refusal(*found.groups()) if found else None


def note_on_a_kill(pod: Pod, container: str, ended: Exit | None) -> str:
    """Empty unless it outlasted the grace period of its pod's deletion."""
    due = pod.metadata.deletion_timestamp
    was_killed = ended is not None and ended.exit_code == _SIGKILL and ended.reason != "OOMKilled"
    if was_killed and due and ended and ended.finished_at and ended.finished_at >= due:
        return f"{container} was killed at the end of its grace period, so it may ignore SIGTERM"
    return ""


def _lacks_a_right(verdict: Verdict, facts: PodFacts) -> Verdict | None:
    diagnosis = verdict.diagnosis
    refusal = refusal_in(_words_of(verdict))
    if not (diagnosis and refusal):
        return None
    bindings = Ref("v1", "RoleBinding", facts.ref.namespace)
    step = f"Bind a Role with that right to {refusal.account}: {kubectl('get', bindings, '-o', 'wide')}"
    return replace(verdict, diagnosis=replace(diagnosis, next=step), note=f"its {refusal}")


def _is_for_another_platform(verdict: Verdict, facts: PodFacts) -> Verdict | None:
    if any("exec format error" in line for line in _words_of(verdict)):
        return replace(verdict, note=f"its image may be built for another platform than that of {facts.node}")
    return None


def _probes_the_wrong_port(verdict: Verdict, facts: PodFacts) -> Verdict | None:
    """A container may listen on a port that it does not declare, and every port is refused during a start."""
    if not (verdict.diagnosis and verdict.diagnosis.code in _OF_PROBES and verdict.lasts):
        return None
    found = _PROBED_PORT.search(verdict.cause)
    ports = [port for container in facts.containers for port in container.spec.ports]
    declared = {str(port.container_port) for port in ports} | {port.name for port in ports if port.name}
    probed = (found[1] or found[2]) if found else ""
    if not (probed and declared) or probed in declared:
        return None
    return replace(verdict, note=f"its probe aims at port {probed}, but it declares only {', '.join(sorted(declared))}")


def _restarts_often(verdict: Verdict, facts: PodFacts) -> Verdict | None:
    if verdict.health is not Health.HEALTHY or facts.pod.finished:
        return None
    for status in facts.pod.statuses:
        run = status.last_ended if status.restart_count >= _MANY_RESTARTS and status.state.running else None
        if not (run and run.started_at and run.ended_at) or run.started_at.year == 1970:
            continue
        lapses = run.ended_at + _RECENT_RESTART
        if run.ended_at - run.started_at >= _PAST_ITS_START and facts.now < lapses:
            note = f"{status.name} has restarted {status.restart_count} times, lately with {run.exit}"
            return replace(verdict, note=note, expires=sooner(verdict.expires, lapses))
    return None


def _lacks_its_pull_secret(verdict: Verdict, facts: PodFacts) -> Verdict | None:
    warning = lack_of_pull_secret(facts.events)
    if not warning or verdict.health is not Health.HEALTHY or facts.pod.finished:
        return None
    lapses = warning.time + _RECENT_WARNING
    if facts.now >= lapses:
        return None
    note = f"{names_pull_secret(warning)}, so its next pull may fail"
    return replace(verdict, note=note, expires=sooner(verdict.expires, lapses))


def _ends_badly(verdict: Verdict, facts: PodFacts) -> Verdict | None:
    if not facts.pod.deleting:
        return None
    if latest(facts.events, "FailedPreStopHook"):
        return replace(verdict, note="its preStop hook failed")
    notes = (note_on_a_kill(facts.pod, each.name, each.status.state.terminated) for each in facts.containers)
    note = next(filter(None, notes), "")
    return replace(verdict, note=note) if note else None


def _words_of(verdict: Verdict) -> list[str]:
    lines = (verdict.diagnosis.message, *verdict.diagnosis.evidence) if verdict.diagnosis else ()
    return [line[:_LONGEST_LINE] for line in lines]


_RULES = (
    _lacks_a_right,
    _is_for_another_platform,
    _probes_the_wrong_port,
    _restarts_often,
    _lacks_its_pull_secret,
    _ends_badly,
)
