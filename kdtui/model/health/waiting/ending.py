"""The policy of `kdtui wait --for deleted` and `--for terminated`."""

from collections.abc import Iterator, Mapping

from kdtui.model.errors import InputError, did_you_mean
from kdtui.model.health.jobs import ending_of
from kdtui.model.health.waiting.findings import Finding, Outlook, WaitFacts, given_pods, given_roots, nothing_matches
from kdtui.model.health.waiting.readiness import patience_for, readiness, stuck
from kdtui.model.health.wording import cause_of, rest_of
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kstatus import State
from kdtui.model.kubernetes.objects import Resource
from kdtui.model.kubernetes.pod import Exit, Pod
from kdtui.model.tree import Presence, SpecStatus, TreeNode
from kdtui.model.verdict import Code

Endings = Mapping[tuple[str, str], Exit | None]
"""How each container ended, by pod UID and name."""


def deletion(status: SpecStatus, facts: WaitFacts) -> list[Finding]:
    for root in given_roots(status, facts):
        has_no_kind = not (root.ref.api_version or root.ref.is_a(kinds.HELM_RELEASE))
        if root.entry.presence is Presence.MISSING and has_no_kind:
            return [Finding(Outlook.LOST, root.entry.note)]  # A misspelt kind must not pass for a deleted object.
    objects = [root for root in status.named_roots if not facts.skips(root.ref)]
    for node in (*objects, *given_pods(status, facts)):
        if node.status.state is not State.NOT_FOUND:
            held = cause_of(node.verdict) if node.status.state is State.TERMINATING else ""
            return [Finding(Outlook.OPEN, f"{node.ref} still exists" + (f": {held}" if held else ""), node)]
    return [Finding(Outlook.MET, "deleted")]


def termination(
    status: SpecStatus, facts: WaitFacts, pods: Mapping[str, TreeNode], endings: Endings, container: str
) -> list[Finding]:
    """`pods` are all that the spec has listed during the wait, as last seen."""
    roots = given_roots(status, facts)
    if not pods:
        return [_without_pods(root, facts) for root in roots] or [nothing_matches(status)]
    names = {each.name for node in pods.values() if node.pod for each in node.pod.containers}
    if container and container not in names:
        raise InputError(f'There is no container "{container}".{did_you_mean(container, names)}')
    found = [each for node in pods.values() if node.pod for each in _ended(node, node.pod, endings, container, facts)]
    if not container:  # A Job may have more pods to come.
        for job in filter(_is_an_unfinished_job, roots):
            found.append(_is_at_rest(job, facts) or Finding(Outlook.OPEN, f"{job.ref} is running"))
    unfinished = [finding for finding in found if finding.outlook in (Outlook.OPEN, Outlook.STUCK)]
    return unfinished or found


def _is_an_unfinished_job(root: TreeNode) -> bool:
    job = root.entry.object
    return root.ref.is_a(kinds.JOB) and isinstance(job, Resource) and not root.entry.deleted and not ending_of(job)


def _is_at_rest(root: TreeNode, facts: WaitFacts) -> Finding | None:
    if root.verdict.rest and root.ref.is_a(*kinds.WORKLOADS) and root.entry.object:
        return stuck(root, "at-rest", f"{rest_of(root.verdict)}, so nothing will end", facts)
    return None


def _without_pods(root: TreeNode, facts: WaitFacts) -> Finding:
    if at_rest := _is_at_rest(root, facts):
        return at_rest
    if not root.entry.object or root.ref.is_a(kinds.JOB):
        return readiness(root, facts)
    return Finding(Outlook.OPEN, f"nothing matches: {root.ref} has no pod")


def _ended(node: TreeNode, pod: Pod, endings: Endings, only: str, facts: WaitFacts) -> Iterator[Finding]:
    diagnosis = node.verdict.diagnosis
    patience = patience_for(node.verdict, facts) if diagnosis and diagnosis.code is not Code.NOT_READY else None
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
            yield Finding(Outlook.STUCK, f"{name}: {cause_of(node.verdict)}", node, (*key, diagnosis.code), patience)
        else:
            yield Finding(Outlook.OPEN, f"{name} has not ended", node)
