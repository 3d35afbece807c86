"""Which crashes count against a deploy, and how many fail it."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from kdtui.model.health.containers import A_WHILE
from kdtui.model.health.edges import selector_of
from kdtui.model.health.facts import FAIR_START
from kdtui.model.health.jobs import ending_of
from kdtui.model.health.mends import CRASHES, TIME_TO_ROUTE, Mend, came_too_late
from kdtui.model.health.waiting.findings import Start, WaitFacts
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.pod import Container, Pod, Run
from kdtui.model.time import LONG_AGO, parse_time
from kdtui.model.tree import TreeNode
from kdtui.model.verdict import Code, Health, Lack, Verdict

_A_CRASH_LOOP = 3
_A_CRASH_LOOP_AFTER_AN_EXCUSE = 2  # The kubelet may take minutes for each try by then.


def are_too_many(verdict: Verdict, blocker: TreeNode, facts: WaitFacts) -> bool:
    pod = blocker.pod
    counts = verdict.health is Health.FAILING or (facts.crashes is not None and _awaits_a_dependency(verdict))
    # A Job's backoffLimit decides how often it may fail, so --crashes does not apply to it.
    if not (pod and counts) or pod.finished or any(owner.is_a(kinds.JOB) for owner in pod.metadata.owner_references):
        return False
    return any(_is_one_too_many(container, pod, facts) for container in pod.containers)


def excuse_of(root: TreeNode, pod: TreeNode, facts: WaitFacts) -> str:
    """Why a pod's failure does not count yet, by what only the wait knows: the other objects, and its own apply."""
    fault, run = pod.verdict.diagnosis, _crash_of(pod)
    if not fault or pod.verdict.health is not Health.FAILING or not pod.is_live or facts.deadline <= facts.began:
        return ""
    if start := _start_awaited_by(root, pod, facts):
        state = "has only just ended" if start.ref.is_a(kinds.JOB) else "has only just started"
        return f"it may need {start.ref}, which {state if start.up_at else 'is on its way'}"
    # Any object of the deploy may be the mend, and so may a Secret that cannot be read.
    changed = facts.changed or (facts.began if fault.may_be_outdated else None)
    is_older = pod.entry.metadata.created < facts.began.replace(microsecond=0)
    if run and changed and is_older and facts.crashes is None and came_too_late(Mend("", changed), run):
        return "waits for a run that begins after the deploy"
    return ""


def excused_runs(root: TreeNode, facts: WaitFacts) -> dict[tuple[str, str], int]:
    """For `WaitFacts.excused`: the crashes that came before a mend, or while a dependency was starting."""
    excused = {}
    for node in root.walk() if root.verdict.diagnosis else ():
        fault, run = node.verdict.diagnosis, _crash_of(node)
        if not (fault and run):
            continue
        has_waited = facts.crashes is None and (
            _awaits_a_dependency(node.verdict) or _start_awaited_by(root, node, facts)
        )
        if has_waited or fault.code is Code.RETRYING:
            excused[node.ref.uid, fault.container] = run.number + 1
    return excused


def runs_again(verdict: Verdict, pod: TreeNode) -> bool:
    """It is failing only for a crash that it has not yet left behind."""
    container = _container_at_fault(pod) if verdict.health is Health.FAILING and verdict.code in CRASHES else None
    return container is not None and container.status.state.running is not None


def starts_among(roots: Sequence[TreeNode]) -> list[Start]:
    """Those on their way first, and then the latest to have come up."""
    if not any(root.verdict.diagnosis and root.verdict.diagnosis.seems_to_lack for root in roots):
        return []
    starts = list(_starts_among(roots))
    return sorted(starts, key=lambda start: (start.up_at is None, start.up_at or LONG_AGO), reverse=True)


def _starts_among(roots: Sequence[TreeNode]) -> Iterator[Start]:
    selectors = [(root.ref.namespace, selector_of(root.entry)) for root in roots if root.ref.is_a(kinds.SERVICE)]
    for root in roots:
        verdict, template = root.verdict, root.entry.resource.template
        waits_itself = verdict.diagnosis is not None and verdict.diagnosis.because is not None
        if not template or waits_itself or verdict.health not in (Health.HEALTHY, Health.PROGRESSING):
            continue
        if root.ref.is_a(kinds.JOB):
            has_ended = ending_of(root.entry.resource) or verdict.rest
            completed = parse_time(root.entry.resource.get("status.completionTime")) or LONG_AGO
            yield Start(root.ref, completed if has_ended else None)
        elif any(where == root.ref.namespace and each and each.matches(template.labels) for where, each in selectors):
            yield Start(root.ref, _up_at(root) if verdict.health is Health.HEALTHY else None)


def _up_at(workload: TreeNode) -> datetime:
    """With no probe, a pod is ready well before its program listens."""
    pods = (node.pod for node in workload.walk() if node.pod and node.pod.ready and node.pod.is_live)
    times = ((pod.ready_since + (TIME_TO_ROUTE if pod.is_probed else FAIR_START)) for pod in pods)
    return min(times, default=LONG_AGO)


def _start_awaited_by(root: TreeNode, pod: TreeNode, facts: WaitFacts) -> Start | None:
    """A host in a ConfigMap, a Secret or a flag is not seen, so whatever else the deploy is starting may be meant."""
    fault, run = pod.verdict.diagnosis, _crash_of(pod)
    lack = fault.seems_to_lack if fault and pod.verdict.health is Health.FAILING else None
    is_limited = (facts.crashes if run else facts.patience) is not None
    if not lack or is_limited:
        return None
    others = (start for start in facts.starts if start.ref != root.ref)
    start = next((start for start in others if start.ref.is_a(kinds.JOB) == (lack is Lack.SCHEMA)), None)
    if not (start and start.up_at):
        return start
    came_after_it = run.started_at is not None and run.started_at <= start.up_at if run else facts.now <= start.up_at
    return start if came_after_it else None


def _container_at_fault(pod: TreeNode) -> Container | None:
    name = pod.verdict.diagnosis.container if pod.verdict.diagnosis else ""
    return next((each for each in pod.pod.containers if each.name == name), None) if pod.pod and name else None


def _crash_of(pod: TreeNode) -> Run | None:
    container = _container_at_fault(pod) if pod.verdict.code in (*CRASHES, Code.RETRYING) else None
    return container.crash if container else None


def _is_one_too_many(container: Container, pod: Pod, facts: WaitFacts) -> bool:
    """It is down now, or has crashed during the wait. One that a probe kills is never down."""
    run = container.crash
    if not (run and run.exit):
        return False
    # The kubelet keeps no times of a run whose end restarted all containers.
    has_crashed_lately = run.ended_at is None or run.ended_at > facts.began
    if container.status.state.running and not has_crashed_lately:
        return False
    crashes = run.number + 1 - facts.excused.get((pod.metadata.uid, container.name), 0)
    if facts.crashes is not None:
        return crashes >= facts.crashes
    was_ready = (pod.metadata.uid, container.name, run.number) in facts.ended_after_ready
    if was_ready and run.exit.lasted >= A_WHILE:
        return crashes > 0
    return crashes >= _A_CRASH_LOOP_AFTER_AN_EXCUSE and run.number + 1 >= _A_CRASH_LOOP


def _awaits_a_dependency(verdict: Verdict) -> bool:
    fault = verdict.diagnosis
    return verdict.health is Health.PROGRESSING and fault is not None and fault.code in CRASHES and bool(fault.because)
