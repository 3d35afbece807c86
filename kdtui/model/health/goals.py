"""What stands between a spec and each goal of `kdtui wait`. Each gives its findings, and all must be met."""

from collections.abc import Iterator, Mapping

from kdtui.model.errors import InputError, did_you_mean
from kdtui.model.health.findings import Finding, Outlook, WaitFacts, name_of
from kdtui.model.health.jobs import ending_of
from kdtui.model.health.pod_readiness import NOT_READY
from kdtui.model.health.readiness import judge_readiness, patience_for, stuck
from kdtui.model.health.wording import place
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kstatus import State
from kdtui.model.kubernetes.objects import Resource
from kdtui.model.kubernetes.pod import Exit, Pod
from kdtui.model.tree import Presence, SpecStatus, TreeNode

Endings = Mapping[tuple[str, str], Exit | None]
"""How each container ended, by pod UID and name."""


def judged_roots(status: SpecStatus, facts: WaitFacts) -> list[TreeNode]:
    """A deleted object stays in the tree while its pods do, but one that has been made again takes its place."""
    existing = {name_of(root.ref) for root in status.roots if not root.entry.deleted}
    roots = (root for root in status.roots if not (root.entry.deleted and name_of(root.ref) in existing))
    return [root for root in roots if not facts.skips(root.ref)]


def deletion(status: SpecStatus, facts: WaitFacts) -> list[Finding]:
    for root in judged_roots(status, facts):
        if root.entry.presence is Presence.MISSING and not root.ref.api_version:
            return [Finding(Outlook.LOST, root.entry.note)]  # A misspelt kind must not pass for a deleted object.
    objects = [root for root in status.named_roots if not facts.skips(root.ref)]
    for node in (*objects, *judged_pods(status, facts)):
        if node.status.state is not State.NOT_FOUND:
            held = node.verdict.cause if node.status.state is State.TERMINATING else ""
            return [Finding(Outlook.OPEN, f"{node.ref} still exists" + (f": {held}" if held else ""), node)]
    return [Finding(Outlook.MET, "deleted")]


def judged_pods(status: SpecStatus, facts: WaitFacts) -> list[TreeNode]:
    return [listed.node for listed in status.pods if not any(map(facts.skips, (listed.node.ref, *listed.path)))]


def termination(
    status: SpecStatus, facts: WaitFacts, pods: Mapping[str, TreeNode], endings: Endings, container: str
) -> list[Finding]:
    """`pods` are all that the spec has listed during the wait, as last seen."""
    roots = judged_roots(status, facts)
    if not pods:
        return [_without_pods(root, facts) for root in roots] or [nothing_matches(status)]
    names = {each.name for node in pods.values() if node.pod for each in node.pod.containers}
    if container and container not in names:
        raise InputError(f'There is no container "{container}".{did_you_mean(container, names)}')
    found = [each for node in pods.values() if node.pod for each in _ended(node, node.pod, endings, container, facts)]
    if not container:  # A Job may have more pods to come.
        found += [_of_unfinished_job(root, facts) for root in roots if _is_an_unfinished_job(root)]
    unfinished = [finding for finding in found if finding.outlook in (Outlook.OPEN, Outlook.STUCK)]
    return unfinished or found


def nothing_matches(status: SpecStatus) -> Finding:
    return Finding(Outlook.OPEN, f"nothing matches: there is no such pod in {place(status.namespace)}")


def _is_an_unfinished_job(root: TreeNode) -> bool:
    job = root.entry.object
    return root.ref.is_a(kinds.JOB) and isinstance(job, Resource) and not root.entry.deleted and not ending_of(job)


def _of_unfinished_job(root: TreeNode, facts: WaitFacts) -> Finding:
    if root.verdict.note:
        return stuck(root, "at-rest", f"it is {root.verdict.note}, so nothing will end", facts)
    return Finding(Outlook.OPEN, f"{root.ref} is running")


def _without_pods(root: TreeNode, facts: WaitFacts) -> Finding:
    if root.verdict.note and root.ref.is_a(*kinds.WORKLOADS) and root.entry.object:
        return stuck(root, "at-rest", f"{root.verdict.note}, so nothing will end", facts)
    if not root.entry.object or root.ref.is_a(kinds.JOB):
        return judge_readiness(root, facts)
    return Finding(Outlook.OPEN, f"nothing matches: {root.ref} has no pod")


def _ended(node: TreeNode, pod: Pod, endings: Endings, only: str, facts: WaitFacts) -> Iterator[Finding]:
    diagnosis = node.verdict.diagnosis
    patience = patience_for(diagnosis, facts) if diagnosis and diagnosis.code != NOT_READY else None
    for container in pod.containers:
        is_meant = container.name == only if only else container.role in ("init", "regular")
        if not is_meant:
            continue
        key = (node.ref.uid, container.name)
        name = f"{node.ref.name}/{container.name}"
        if ended := endings.get(key):
            yield Finding(Outlook.LOST if ended.exit_code else Outlook.MET, f"{name}: {ended}", node, key)
        elif key in endings or pod.finished:
            fate = "ended" if pod.finished else "went"
            yield Finding(Outlook.LOST, f"{name}: its pod {fate} before it did", node, key)
        elif diagnosis and patience is not None:
            yield Finding(Outlook.STUCK, f"{name}: {diagnosis.message}", node, (*key, diagnosis.code), patience)
        else:
            yield Finding(Outlook.OPEN, f"{name} has not ended", node)
