"""Has a spec reached what `kdtui wait` waits for, and if not, what is in the way?"""

from collections.abc import Iterator, Mapping
from enum import Enum, auto

from msgspec import Struct

from kdtui.model import kinds
from kdtui.model.diagnosis.pod_health import PULL_ERRORS, START_ERRORS
from kdtui.model.errors import InputError, did_you_mean
from kdtui.model.health import Health
from kdtui.model.kstatus import State, conditions_of
from kdtui.model.objects import Resource
from kdtui.model.pod import Exit, Pod
from kdtui.model.tree import Presence, SpecStatus, TreeNode
from kdtui.model.wording import place


class Outlook(Enum):
    """From best to worst."""

    MET = auto()
    OPEN = auto()
    STUCK = auto()  # It may heal, so it has to last before the wait gives up.
    LOST = auto()


class Finding(Struct, frozen=True):
    outlook: Outlook
    message: str
    blocker: TreeNode | None = None


Endings = Mapping[tuple[str, str], Exit | None]
"""How each container ended, by pod UID and name."""


def worst_finding(findings: list[Finding]) -> Finding:
    return max(findings, key=lambda finding: finding.outlook.value)


def readiness(status: SpecStatus, crashes: int) -> Finding:
    """A container that has crashed `crashes` times, and is down, is a lasting fault."""
    found = worst_finding([_ready(root, crashes) for root in status.roots] or [_nothing(status)])
    return Finding(Outlook.MET, "ready") if found.outlook is Outlook.MET else found


def deletion(status: SpecStatus) -> Finding:
    for root in status.roots:
        if root.entry.presence is Presence.MISSING and not root.ref.api_version:
            return Finding(Outlook.LOST, root.entry.note)  # A misspelt kind must not pass for a deleted object.
    pods = [listed.node for listed in status.pods]
    if left := next((it for it in (*status.named_roots, *pods) if it.status.state is not State.NOT_FOUND), None):
        held = left.verdict.cause if left.status.state is State.TERMINATING else ""
        return Finding(Outlook.OPEN, f"{left.ref} still exists" + (f": {held}" if held else ""), left)
    return Finding(Outlook.MET, "deleted")


def termination(status: SpecStatus, pods: Mapping[str, TreeNode], endings: Endings, container: str) -> Finding:
    """`pods` are all that the spec has listed during the wait, as last seen."""
    if not pods:
        podless = (_ready(root, 1) for root in status.roots if not root.entry.object or _job_state(root))
        return next(podless, _nothing(status))
    names = {it.name for node in pods.values() if node.pod for it in node.pod.containers}
    if container and container not in names:
        raise InputError(f'There is no container "{container}".{did_you_mean(container, names)}')
    found = [it for node in pods.values() if node.pod for it in _ended(node, node.pod, endings, container)]
    if not container:  # A Job may have more pods to come.
        found += [Finding(Outlook.OPEN, f"{it.ref} is running") for it in status.roots if _job_state(it) == "Running"]
    unfinished = [finding for finding in found if finding.outlook in (Outlook.OPEN, Outlook.STUCK)]
    return worst_finding(unfinished or found)


def _nothing(status: SpecStatus) -> Finding:
    return Finding(Outlook.OPEN, f"nothing matches: there is no such pod in {place(status.namespace)}")


def _job_state(node: TreeNode) -> str:
    if not (node.ref.is_a(kinds.JOB) and isinstance(node.entry.object, Resource)):
        return ""
    true = [condition.type for condition in conditions_of(node.entry.object) if condition.status == "True"]
    return next((name for name in true if name in ("Complete", "Failed")), "" if node.entry.deleted else "Running")


def _ready(root: TreeNode, crashes: int) -> Finding:
    state, verdict, job = root.status.state, root.verdict, _job_state(root)
    blocker = _culprit(root)
    message = f"{root.ref}: {verdict.cause or (blocker.columns and blocker.columns.status) or root.status.message}"
    if state is State.NOT_FOUND:  # Unless a collected Job has left its outcome.
        finished = [it.pod.status.phase for it in root.walk() if it.pod and it.pod.finished and it.entry.deleted]
        if not finished or not root.ref.is_a(kinds.JOB, kinds.POD):
            return Finding(Outlook.OPEN, root.entry.note or f"{root.ref} does not exist yet")
        return Finding(Outlook.MET if "Succeeded" in finished else Outlook.LOST, message, blocker)
    if job in ("Complete", "Failed"):
        return Finding(Outlook.MET if job == "Complete" else Outlook.LOST, message, blocker)
    if not job and verdict.health in (Health.HEALTHY, Health.UNKNOWN) and state in (State.CURRENT, State.UNKNOWN):
        return Finding(Outlook.MET if state is State.CURRENT or root.children else Outlook.OPEN, message)
    if root.status.reason == "LatestGenerationNotObserved" or verdict.health is not Health.FAILING:
        return Finding(Outlook.OPEN, message, blocker)
    if pod := blocker.pod:
        # A Job's own limit decides how often it may fail.
        looping = not job and not pod.finished and _crashes(pod) >= crashes
        if looping or (pod.finished if blocker is root else state is State.FAILED):
            return Finding(Outlook.LOST, message, blocker)
        return Finding(Outlook.STUCK if _cannot_start(pod) else Outlook.OPEN, message, blocker)
    if state is State.FAILED:
        return Finding(Outlook.LOST, message, blocker)
    # A Service's pods may simply not have been applied yet.
    return Finding(Outlook.OPEN if blocker.ref.is_a(kinds.SERVICE) else Outlook.STUCK, message, blocker)


def _culprit(node: TreeNode) -> TreeNode:
    """The deepest node that a parent's verdict comes from."""
    suspects = [it for it in node.children if not it.old and it.verdict.health is not Health.HEALTHY]
    named = [it for it in suspects if it.verdict.cause and node.verdict.cause.startswith(it.verdict.cause)]
    return _culprit((named or suspects)[0]) if suspects else node


def _crashes(pod: Pod) -> int:
    """Of the worst container that is down now."""
    down = [it.status for it in pod.containers if it.crash and not it.status.state.running]
    return max((status.restart_count + 1 for status in down), default=0)


def _cannot_start(pod: Pod) -> bool:
    reasons = {status.state.waiting.reason for status in pod.statuses if status.state.waiting}
    has_run = any(status.runs for status in pod.statuses)
    return not pod.finished and (not has_run or not reasons.isdisjoint(PULL_ERRORS | START_ERRORS))


def _ended(node: TreeNode, pod: Pod, endings: Endings, only: str) -> Iterator[Finding]:
    for container in pod.containers:
        if container.name != only and (only or container.role not in ("init", "regular")):
            continue
        key, name = (node.ref.uid, container.name), f"{node.ref.name}/{container.name}"
        if ended := endings.get(key):
            yield Finding(Outlook.LOST if ended.exit_code else Outlook.MET, f"{name}: {ended}", node)
        elif key in endings or pod.finished:
            yield Finding(Outlook.LOST, f"{name}: its pod {'ended' if pod.finished else 'went'} before it did", node)
        elif node.verdict.health is Health.FAILING and _cannot_start(pod):
            yield Finding(Outlook.STUCK, f"{name}: {node.verdict.cause}", node)
        else:
            yield Finding(Outlook.OPEN, f"{name} has not ended", node)
