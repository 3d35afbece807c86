"""The policy of `kdtui wait`: which verdicts stand between a spec and each goal, and how long each is borne.

It judges nothing itself. It leaves out what the wait was not given or what is not of this deploy, and it remembers what
has come and gone.
"""

from collections.abc import Iterator, Mapping, Set
from datetime import datetime, timedelta
from enum import IntEnum, auto

from msgspec import Struct
from msgspec.structs import replace

from kdtui.model.errors import InputError, did_you_mean
from kdtui.model.health.facts import NO_CURE
from kdtui.model.health.jobs import ending_of
from kdtui.model.health.wording import NOT_JUDGED, cause_of, note_of, place, rest_of
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kstatus import State
from kdtui.model.kubernetes.objects import Identity, Ref, Resource
from kdtui.model.kubernetes.pod import Exit, Pod
from kdtui.model.operations.applied import Applied
from kdtui.model.spec import Declared, is_no_part_of_a_deploy
from kdtui.model.tree import Presence, SpecStatus, TreeNode
from kdtui.model.verdict import Code, Diagnosis, Health, Rest

Skip = tuple[str, str, str]
"""A group, a kind in lower case, and a name. A group of * is any."""
Endings = Mapping[tuple[str, str], Exit | None]
"""How each container ended, by pod UID and name."""

_FIRST_STATUS_GRACE = timedelta(seconds=10)
_ONE_DEPLOY = timedelta(minutes=10)  # A Job that is this much older than the newest revision was no part of its deploy.
_DEAD_ENDS = (Code.WRONG_PORT, Code.NO_BACKEND)


class Outlook(IntEnum):
    """From best to worst."""

    MET = auto()
    DEAD_END = auto()  # It ends the wait once all else is ready, since the rest of the deploy may yet mend it.
    OPEN = auto()
    STUCK = auto()  # It may heal, so it has to last before the wait gives up.
    LOST = auto()


class Finding(Struct, frozen=True):
    outlook: Outlook
    message: str
    blocker: TreeNode | None = None
    key: tuple[str, ...] = ()  # Findings with one key count as one that lasts, whatever their words.
    patience: float = 0  # For how many seconds a STUCK one is borne.
    last_lines: tuple[str, ...] = ()  # For a blocker that is gone.
    notices: tuple[str, ...] = ()  # What the user should know, even of a wait that ends well.

    @property
    def exit_code(self) -> int:
        """Of a wait that it ends."""
        return 3 if self.blocker and self.blocker.verdict.code is Code.UNCHECKED else 1


class JobOutcome(Struct, frozen=True):
    uid: str
    failure: str  # Empty if it succeeded.
    last_lines: tuple[str, ...] = ()


class WaitFacts(Struct, frozen=True, kw_only=True):
    now: datetime
    began: datetime
    deployed: datetime  # When the spec's newest revision was made.
    crashes: int  # A container that has crashed so many times, and goes on doing so, is a lasting fault.
    patience: float | None  # If set, it takes the place of each fault's own.
    needs_images: bool  # The manifests' images must be those that run.
    declared: Declared
    is_named: bool  # The spec's roots were asked for, and are not just the owners of what it matched.
    pins: Mapping[Identity, Applied]  # What this run has applied, and has not yet seen ready.
    seen: Set[str]  # The UIDs of those of them that a watch has shown.
    job_outcomes: Mapping[Identity, JobOutcome]
    skipped: Set[Skip]
    roots: Set[str]  # The UIDs of the spec's roots.

    def skips(self, ref: Ref) -> bool:
        return not self.skipped.isdisjoint(skips_of(ref))


def skips_of(ref: Ref) -> list[Skip]:
    """The two ways to write a `--skip` that leaves the object out: with its group, and with any."""
    return [(group, ref.kind.lower(), ref.name) for group in (ref.group, "*")]


def worst_finding(findings: list[Finding]) -> Finding:
    """Among equals, one that is known to have failed outranks one that could not be checked."""
    return max(findings, key=lambda finding: (finding.outlook, finding.exit_code == 1))


def given_roots(status: SpecStatus, facts: WaitFacts) -> list[TreeNode]:
    """A deleted object stays in the tree while its pods do, but one that has been made again takes its place."""
    existing = {root.ref.identity for root in status.roots if not root.entry.deleted}
    roots = (root for root in status.roots if not (root.entry.deleted and root.ref.identity in existing))
    return [root for root in roots if not facts.skips(root.ref)]


def given_pods(status: SpecStatus, facts: WaitFacts) -> list[TreeNode]:
    return [listed.node for listed in status.pods if not any(map(facts.skips, (listed.node.ref, *listed.path)))]


def nothing_matches(status: SpecStatus) -> Finding:
    return Finding(Outlook.OPEN, f"nothing matches: there is no such pod in {place(status.namespace)}")


def _met(root: TreeNode, note: str = "") -> Finding:
    return Finding(Outlook.MET, "ready", notices=(f"{root.ref}: {note}",) if note else ())


def _stuck(root: TreeNode, reason: str, message: str, facts: WaitFacts) -> Finding:
    patience = NO_CURE if facts.patience is None else facts.patience
    return Finding(Outlook.STUCK, f"{root.ref}: {message}", root, (*root.ref.identity, reason), patience)


def _lost(root: TreeNode, message: str, blocker: TreeNode | None = None) -> Finding:
    return Finding(Outlook.LOST, f"{root.ref}: {message}", blocker, root.ref.identity)


def _patience_for(diagnosis: Diagnosis, facts: WaitFacts) -> float | None:
    if diagnosis.patience is None or facts.patience is None:
        return diagnosis.patience
    # --patience is for pods that cannot start. It must not cut short an application that is slow to.
    return max(facts.patience, diagnosis.patience) if diagnosis.code is Code.NOT_READY else facts.patience


# --for ready, and --for applied.


def readiness(root: TreeNode, facts: WaitFacts) -> Finding:
    finding = next(filter(None, (rule(root, facts) for rule in _READINESS)), None) or _by_its_verdict(root, facts)
    if finding.outlook is Outlook.MET and (differences := _other_images(root, facts)):
        return replace(finding, notices=(*finding.notices, f"{root.ref} {differences}. --for applied waits for that."))
    return finding


def _is_for_another_occasion(root: TreeNode, facts: WaitFacts) -> Finding | None:
    target = facts.declared.of(root.ref)
    if target and is_no_part_of_a_deploy(target):
        return _met(root, f"{NOT_JUDGED}: it is a {', '.join(target.hooks)} hook")
    return None


def _was_collected(root: TreeNode, facts: WaitFacts) -> Finding | None:
    """A Job or a pod that has gone still has its outcome."""
    if root.status.state is not State.NOT_FOUND or not root.ref.is_a(kinds.JOB, kinds.POD):
        return None
    outcome = facts.job_outcomes.get(root.ref.identity)
    pin = facts.pins.get(root.ref.identity)
    if outcome and (not pin or pin.ref.uid == outcome.uid):
        return replace(_lost(root, outcome.failure), last_lines=outcome.last_lines) if outcome.failure else _met(root)
    phases = [node.pod.status.phase for node in root.walk() if node.pod and node.pod.finished and node.entry.deleted]
    if not phases or (pin and pin.ref.uid != root.ref.uid):
        return None
    return _met(root) if "Succeeded" in phases else _lost(root, cause_of(root.verdict), _blocker(root))


def _is_not_what_was_applied(root: TreeNode, facts: WaitFacts) -> Finding | None:
    pin = facts.pins.get(root.ref.identity)
    if not pin:
        return None
    generation = root.entry.metadata.generation or 0
    is_there = root.ref.uid == pin.ref.uid and not root.entry.deleted and root.entry.object is not None
    if not is_there and pin.ref.uid in facts.seen:
        return _lost(root, "it was deleted before it was ready")
    if not is_there or generation < (pin.generation or 0):
        return Finding(Outlook.OPEN, f"{root.ref}: applied")  # The watch is a moment behind.
    # Scaling and restarts raise the generation too, and take nothing away from what was applied.
    template = root.entry.resource.template
    if generation > (pin.generation or 0) and pin.template and template and not pin.template.is_kept_by(template):
        return _lost(root, "another revision took the place of the one that was applied, before that was ready")
    return None


def _is_not_in_sight(root: TreeNode, facts: WaitFacts) -> Finding | None:
    if root.status.state is State.NOT_FOUND:
        if root.verdict.rest:
            return _met(root, rest_of(root.verdict))
        message = root.entry.note or f"{root.ref} does not exist yet"
        if root.ref.is_a(kinds.JOB) and facts.declared.of(root.ref):
            message += " If its TTL has removed it, leave it out with --skip, or deploy with kdtui apply --wait."
        return Finding(Outlook.OPEN, message)
    match root.entry.presence:
        case Presence.PENDING if facts.is_named:
            return Finding(Outlook.OPEN, f"{root.ref}: loading")
        case Presence.FETCHED if facts.is_named:
            return _stuck(root, "unwatched", "its status cannot be watched", facts)
        case Presence.UNREADABLE if root.verdict.health is Health.HEALTHY:
            unseen = "A rollout that makes no pod is not seen."
            return _met(root, f"it cannot be read, so only its pods are judged. {unseen}")
    return None


def _runs_other_images(root: TreeNode, facts: WaitFacts) -> Finding | None:
    if not facts.needs_images:
        return None
    if differences := _other_images(root, facts):
        return Finding(Outlook.OPEN, f"{root.ref} {differences}")
    if root.verdict.rest in (Rest.ON_DELETE, Rest.PARTITIONED):
        return _stuck(root, "held-back", f"it is {rest_of(root.verdict)}, so its old pods stay", facts)
    return None


def _is_a_task_without_an_outcome(root: TreeNode, facts: WaitFacts) -> Finding | None:
    if not facts.is_named or root.verdict.health is not Health.HEALTHY:
        return None
    target = facts.declared.of(root.ref)
    # Among manifests, a Job is shipped suspended. Asked for by name, it is one that will not run.
    if root.ref.is_a(kinds.JOB) and root.verdict.rest is Rest.SUSPENDED and not target:
        return _stuck(root, "suspended", "it is suspended", facts)
    # A pod that is meant to end is Ready long before its outcome is known. A hook is there for its outcome.
    pod = root.pod
    if not pod or pod.spec.restart_policy not in ("Never", "OnFailure") or pod.finished:
        return None
    if target and target.hooks:
        return Finding(Outlook.OPEN, f"{root.ref}: it is a hook, and has not ended", root)
    return _met(root, "it is still running. --for terminated waits for its end.")


def _is_of_an_earlier_deploy(root: TreeNode, facts: WaitFacts) -> Finding | None:
    # A CronJob's run speaks of a deploy only if it began during the wait.
    if root.ref.is_a(kinds.CRON_JOB) and root.children and root.status.state is State.CURRENT:
        is_earlier = root.children[0].entry.metadata.created < facts.began.replace(microsecond=0)
        if is_earlier and root.verdict.diagnosis:
            return _met(root, f"{NOT_JUDGED} by a run from before the wait: {cause_of(root.verdict)}")
    # A selector also matches the migrations of earlier deploys, which are kept when they fail.
    has_failed = root.ref.is_a(kinds.JOB) and root.status.state is State.FAILED
    if has_failed and not facts.is_named and facts.deployed - root.entry.metadata.created > _ONE_DEPLOY:
        return _met(root, f"{NOT_JUDGED}: it failed before the newest revision was made")
    return None


def _is_a_service(root: TreeNode, facts: WaitFacts) -> Finding | None:
    """Each workload behind it is waited for as it would be alone, and not at all if it is skipped."""
    if not root.ref.is_a(kinds.SERVICE) or root.entry.metadata.deletion_timestamp:
        return None
    own = root.own_diagnosis
    awaited = own.awaits if own else None
    is_spoken_for = awaited is not None and (awaited.uid in facts.roots or facts.skips(awaited))
    has_a_fault = own is not None and not is_spoken_for
    findings = [_by_its_verdict(root, facts) if has_a_fault else _met(root, note_of(root.verdict))]
    findings += (readiness(top, replace(facts, is_named=False)) for top in root.tops[1:] if not facts.skips(top.ref))
    return replace(worst_finding(findings), notices=tuple(notice for each in findings for notice in each.notices))


def _cannot_be_judged(root: TreeNode, facts: WaitFacts) -> Finding | None:
    if not root.verdict.unjudged or root.verdict.health is Health.PROGRESSING:
        return None
    if facts.now - root.entry.metadata.created < _FIRST_STATUS_GRACE:
        return Finding(Outlook.OPEN, f"{root.ref}: waits for its first status")
    return _met(root, note_of(root.verdict))


_READINESS = (
    _is_for_another_occasion,
    _was_collected,
    _is_not_what_was_applied,
    _is_not_in_sight,
    _runs_other_images,
    _is_a_task_without_an_outcome,
    _is_of_an_earlier_deploy,
    _is_a_service,
    _cannot_be_judged,
)


def _by_its_verdict(root: TreeNode, facts: WaitFacts) -> Finding:
    verdict = root.verdict
    if verdict.health is Health.HEALTHY:
        return _met(root, note_of(verdict))
    blocker = _blocker(root)
    diagnosis = verdict.diagnosis
    if not diagnosis:
        state = blocker.columns.status if blocker.columns else root.status.message
        return Finding(Outlook.OPEN, f"{root.ref}: {state}", blocker)
    message = f"{root.ref}: {cause_of(verdict)}"
    key = (*root.ref.identity, diagnosis.code)
    if diagnosis.code in _DEAD_ENDS or (diagnosis.code is Code.UNCHECKED and diagnosis.is_final):
        return Finding(Outlook.DEAD_END, message, blocker, key)
    if diagnosis.is_final or _has_failed_for_good(root, blocker, facts):
        return Finding(Outlook.LOST, message, blocker, root.ref.identity)
    patience = _patience_for(diagnosis, facts)
    if patience is None:
        return Finding(Outlook.OPEN, message, blocker)
    return Finding(Outlook.STUCK, message, blocker, key, patience)


def _has_failed_for_good(root: TreeNode, blocker: TreeNode, facts: WaitFacts) -> bool:
    pod = blocker.pod
    if not pod or root.verdict.health is not Health.FAILING:
        return False
    if pod.finished:  # A controller replaces such a pod. A bare one has nobody to do that.
        return blocker is root
    # A Job's backoffLimit decides how often it may fail, so --crashes does not apply to it.
    is_of_a_job = any(owner.is_a(kinds.JOB) for owner in pod.metadata.owner_references)
    return not is_of_a_job and _crashes(pod, facts.began) >= facts.crashes


def _crashes(pod: Pod, began: datetime) -> int:
    """Of the worst container that is down now, or has crashed during the wait. One that a probe kills is never down."""
    counts = [0]
    for container in pod.containers:
        run = container.crash
        if not run:
            continue
        is_down = not container.status.state.running
        # The kubelet keeps no times of a run whose end restarted all containers.
        has_crashed_lately = run.ended_at is None or run.ended_at > began
        if is_down or has_crashed_lately:
            counts.append(run.number + 1)
    return max(counts)


def _blocker(root: TreeNode) -> TreeNode:
    """The object at fault, or else the deepest one that is not yet well."""
    node = root.culprit or root
    while node.verdict.health is not Health.FAILING:
        unwell = [child for child in node.children if not child.old and child.verdict.health is not Health.HEALTHY]
        if not unwell:
            break
        node = unwell[0]
    return node


def _other_images(root: TreeNode, facts: WaitFacts) -> str:
    """How the object's images differ from its manifest's. What this run has applied is as the server made it."""
    target = facts.declared.of(root.ref)
    if not target or root.ref.uid in facts.seen:
        return ""
    template = root.entry.resource.template
    running = {each.name: each.spec.image for each in root.pod.containers} if root.pod else {}
    running |= dict(template.images if template else ())
    differences = [
        f"runs {running.get(name) or f'no container {name}'}, where its manifest says {image}"
        for name, image in target.images
        if running and not _is_same_image(image, running.get(name, ""))
    ]
    return "; ".join(differences)


def _is_same_image(declared: str, running: str) -> bool:
    """Admission may add a registry in front, or a digest behind."""
    without_digest = running if "@" in declared else running.partition("@")[0]
    return without_digest == declared or without_digest.endswith(f"/{declared}")


# --for deleted, and --for terminated.


def deletion(status: SpecStatus, facts: WaitFacts) -> list[Finding]:
    for root in given_roots(status, facts):
        if root.entry.presence is Presence.MISSING and not root.ref.api_version:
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
        return _stuck(root, "at-rest", f"{rest_of(root.verdict)}, so nothing will end", facts)
    return None


def _without_pods(root: TreeNode, facts: WaitFacts) -> Finding:
    if at_rest := _is_at_rest(root, facts):
        return at_rest
    if not root.entry.object or root.ref.is_a(kinds.JOB):
        return readiness(root, facts)
    return Finding(Outlook.OPEN, f"nothing matches: {root.ref} has no pod")


def _ended(node: TreeNode, pod: Pod, endings: Endings, only: str, facts: WaitFacts) -> Iterator[Finding]:
    diagnosis = node.verdict.diagnosis
    patience = _patience_for(diagnosis, facts) if diagnosis and diagnosis.code is not Code.NOT_READY else None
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
