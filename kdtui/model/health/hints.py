"""Hints about a pod. Each is only likely, or does no harm yet, so they are added after its health has been decided."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from kdtui.model.health.changes import hints_about_configuration
from kdtui.model.health.containers import A_WHILE, last_words_of, may_have_been_resized, names_pull_secret
from kdtui.model.health.facts import PodFacts
from kdtui.model.health.hosts import CANNOT_RESOLVE, network_complaints, services_complained_of
from kdtui.model.health.mends import changes_to, outdating
from kdtui.model.health.next_steps import refusal_in
from kdtui.model.health.probes import QUIET_SPELL, kubelet_is_silent, liveness_failure
from kdtui.model.health.roots import OF_THE_APPLICATION, policies_in_the_way
from kdtui.model.health.traffic import allows, policies_limiting
from kdtui.model.kubernetes.pod import Container, Exit, Pod, ports_words
from kdtui.model.patterns import lazy_pattern
from kdtui.model.text import counted
from kdtui.model.tree import TreeNode
from kdtui.model.verdict import Code, Diagnosis, Health, Hint, Verdict

_RECENT_RESTART = timedelta(minutes=30)
_RECENT = timedelta(minutes=10)  # The kubelet repeats a warning, and a client a request, at least this often.
_LONGEST_QUOTE = 300
_SIGKILL = 137
_OF_PROBES = (Code.NOT_READY, Code.PROBE_KILL, Code.STARTING)
_PROBED_PORT = lazy_pattern(r':(\d+): connect: connection refused|strconv\.Atoi: parsing "([\w-]+)"')
# A policy goes by the port of the DNS server's pod, which is 5353 on OpenShift and wherever it runs without root.
_DNS_PORTS: set[int | str] = {53, 5353, "dns"}


def hints_about(verdict: Verdict, facts: PodFacts) -> tuple[Hint, ...]:
    hints: list[Hint] = []
    if diagnosis := verdict.diagnosis:
        hints += map(Hint, _hints_in_lines(facts.pod, diagnosis.quoted_lines, facts.node))
        if diagnosis.code in _OF_PROBES and verdict.lasts:
            hints += _probes_an_undeclared_port(diagnosis, facts)
        if diagnosis.code in OF_THE_APPLICATION and not diagnosis.because:
            hints += hints_about_configuration(diagnosis, facts) or _policy_in_the_way(diagnosis, facts)
    elif verdict.health is Health.HEALTHY and not facts.pod.finished:
        hints += _hints_while_well(facts)
    if facts.pod.deleting:
        hints += _ends_badly(facts)
    return tuple(hints)


def hints_in_errors(workload: TreeNode, now: datetime) -> Iterator[Hint]:
    """A pod may stay ready on a full volume or without a right that it needs, and then only its log says so."""
    pods = {node.ref.name: node.pod for node in workload.walk() if node.pod}
    # A proxy or an operator also logs the refusals of others.
    own_account = f"system:serviceaccount:{workload.ref.namespace}:"
    for error in workload.verdict.errors.errors if workload.verdict.errors else ():
        claims = pods[error.pod].claims if error.pod in pods else ()
        if claims and any("no space left on device" in line.lower() for line in error.example):
            yield Hint(f"{error.pod} logs that no space is left, so claim {', '.join(claims)} may be full")
        refusal = refusal_in(line for line in error.example if own_account in line)
        if refusal and now - error.last_seen < _RECENT:
            yield Hint(f"{error.pod} logs that {refusal}")


def hint_about_a_kill(pod: Pod, container: str, ended: Exit | None) -> Hint | None:
    """For a container that outlasted the grace period of its pod's deletion."""
    due = pod.metadata.deletion_timestamp
    was_killed = ended is not None and ended.exit_code == _SIGKILL and ended.reason != "OOMKilled"
    if was_killed and due and ended and ended.finished_at and ended.finished_at >= due:
        return Hint(f"{container} was killed at the end of its grace period, so it may ignore SIGTERM")
    return None


def _hints_in_lines(pod: Pod, lines: Sequence[str], node: str) -> Iterator[str]:
    if refusal := refusal_in(lines):
        yield f"its {refusal}"
    if any("exec format error" in line for line in lines):
        yield f"its image may be built for another platform than that of {node}"
    if pod.claims and any("no space left on device" in line.lower() for line in lines):
        yield f"its claim {', '.join(pod.claims)} may be full"


def _probes_an_undeclared_port(diagnosis: Diagnosis, facts: PodFacts) -> list[Hint]:
    """A container may listen on a port that it does not declare, and every port is refused during a start."""
    found = _PROBED_PORT.search(diagnosis.symptom)
    probed = (found[1] or found[2]) if found else ""
    declared = facts.pod.ports
    if not (probed and declared) or probed in map(str, declared):
        return []
    return [Hint(f"its probe aims at port {probed}, but it declares only {ports_words(declared)}")]


def _policy_in_the_way(diagnosis: Diagnosis, facts: PodFacts) -> list[Hint]:
    """A network may not enforce policies, so for a pod that fails one is only a hint."""
    if of_its_egress := _limited_egress(diagnosis, facts):
        return of_its_egress
    roots = policies_in_the_way(diagnosis, services_complained_of(diagnosis, facts), facts)
    return [Hint(f"{root.subject} {root.symptom.removeprefix('it ')}", suspect=root.subject) for root in roots[:1]]


def _limited_egress(diagnosis: Diagnosis, facts: PodFacts) -> list[Hint]:
    # A policy drops packets, so a connection that was refused has passed it.
    complaints = [line for line in network_complaints(diagnosis) if "refused" not in line.lower()]
    policies = policies_limiting("Egress", facts.entry, facts.lookup) if complaints else []
    if not policies:
        return []
    policy = policies[0].ref
    if not allows(policies, "Egress", _DNS_PORTS):
        return [Hint(f"{policy} does not let it reach DNS", suspect=policy)]
    if all(CANNOT_RESOLVE.search(line) for line in complaints):
        return []
    return [Hint(f"{policy} limits what it may reach", suspect=policy)]


def _hints_while_well(facts: PodFacts) -> Iterator[Hint]:
    for container in facts.containers:
        yield from filter(None, [_crashed_lately(container, facts), _may_still_fail_its_probe(container, facts)])
    warning = facts.latest("FailedToRetrieveImagePullSecret") if facts.events else None
    if warning and not facts.lookup.has_passed(warning.time + _RECENT):
        yield Hint(f"{names_pull_secret(warning)}, so its next pull may fail")


def _crashed_lately(container: Container, facts: PodFacts) -> Hint | None:
    """A short run is that of a start which waited for something."""
    restarts = container.status.restart_count
    run = container.crash if restarts and container.status.state.running else None
    if not (run and run.exit and run.ended_at) or run.exit.lasted < A_WHILE:
        return None
    if may_have_been_resized(container, run.exit) or facts.lookup.has_passed(run.ended_at + _RECENT_RESTART):
        return None
    if outdating(Diagnosis(Code.CRASH, facts.ref, "", container.name), changes_to(facts), facts):
        return None
    text = f"{container.name} has restarted {counted(restarts, 'time')}, most recently with {run.exit}"
    last_words = last_words_of(run.exit, facts.lookup.last_lines(facts.entry, container.name, run))
    return Hint(f"{text}: {last_words[:_LONGEST_QUOTE]}" if last_words else text)


def _may_still_fail_its_probe(container: Container, facts: PodFacts) -> Hint | None:
    running = container.status.state.running
    if not (facts.events and running and kubelet_is_silent(facts.events)):
        return None
    failure = liveness_failure(facts.events_of(container))
    if not failure or failure.time < (running.started_at or failure.time):
        return None
    if facts.lookup.has_passed(failure.time + QUIET_SPELL):
        return None
    answer = failure.message.removeprefix("Liveness probe failed").strip(": \n")
    text = f"the liveness probe of {container.name} was failing when the kubelet stopped reporting on it"
    return Hint(f"{text}: {answer[:_LONGEST_QUOTE]}" if answer else text)


def _ends_badly(facts: PodFacts) -> list[Hint]:
    if facts.latest("FailedPreStopHook"):
        return [Hint("its preStop hook failed")]
    kills = (hint_about_a_kill(facts.pod, each.name, each.status.state.terminated) for each in facts.containers)
    return list(filter(None, kills))[:1]
