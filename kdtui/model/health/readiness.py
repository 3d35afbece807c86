"""Is one root of a spec ready, and if not, is there any use in waiting? The rules are tried in order."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from kdtui.model.health.custom_resources import FIRST_STATUS_GRACE, NOT_JUDGED
from kdtui.model.health.findings import Finding, Outlook, WaitFacts, name_of, worst_finding
from kdtui.model.health.jobs import SUSPENDED
from kdtui.model.health.pod_readiness import NOT_READY
from kdtui.model.health.rules import NO_CURE
from kdtui.model.health.workloads import ON_DELETE, PARTITIONED
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kstatus import State
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.spec import is_no_part_of_a_deploy
from kdtui.model.tree import Presence, TreeNode
from kdtui.model.verdict import Diagnosis, Health

_ONE_DEPLOY = timedelta(minutes=10)  # A Job that is this much older than the newest revision was no part of its deploy.


def judge_readiness(root: TreeNode, facts: WaitFacts) -> Finding:
    finding = next(filter(None, (rule(root, facts) for rule in _RULES)), None) or _by_its_verdict(root, facts)
    if finding.outlook is Outlook.MET and (differences := _other_images(root, facts)):
        return replace(finding, notices=(*finding.notices, f"{root.ref} {differences}. --for applied waits for that."))
    return finding


def leads_traffic(root: TreeNode) -> bool:
    return root.ref.is_a(kinds.SERVICE, kinds.INGRESS) or root.ref.kind in kinds.ROUTES


def judge_traffic(root: TreeNode) -> Finding | None:
    """For a tree whose surroundings are known: a Service, an Ingress or a route that leads nowhere."""
    diagnosis = root.verdict.diagnosis
    is_a_dead_end = diagnosis is not None and diagnosis.code in ("wrong-port", "no-backend")
    return _lost(root, root.verdict.cause, root) if is_a_dead_end else None


def stuck(root: TreeNode, matter: str, message: str, facts: WaitFacts) -> Finding:
    patience = NO_CURE if facts.patience is None else facts.patience
    return Finding(Outlook.STUCK, f"{root.ref}: {message}", root, (*name_of(root.ref), matter), patience)


def patience_for(diagnosis: Diagnosis, facts: WaitFacts) -> float | None:
    if diagnosis.patience is None or facts.patience is None:
        return diagnosis.patience
    # --patience is for pods that cannot start. It must not cut short an application that is slow to.
    return max(facts.patience, diagnosis.patience) if diagnosis.code == NOT_READY else facts.patience


def _met(root: TreeNode, note: str = "") -> Finding:
    return Finding(Outlook.MET, "ready", notices=(f"{root.ref}: {note}",) if note else ())


def _lost(root: TreeNode, message: str, blocker: TreeNode | None = None) -> Finding:
    return Finding(Outlook.LOST, f"{root.ref}: {message}", blocker, name_of(root.ref))


def _is_for_another_occasion(root: TreeNode, facts: WaitFacts) -> Finding | None:
    target = facts.declared.of(root.ref)
    if target and is_no_part_of_a_deploy(target):
        return _met(root, f"{NOT_JUDGED}: it is a {', '.join(target.hooks)} hook")
    return None


def _was_collected(root: TreeNode, facts: WaitFacts) -> Finding | None:
    """A Job or a pod that has gone still has its outcome."""
    if root.status.state is not State.NOT_FOUND or not root.ref.is_a(kinds.JOB, kinds.POD):
        return None
    outcome = facts.job_outcomes.get(name_of(root.ref))
    pin = facts.pins.get(name_of(root.ref))
    if outcome and (not pin or pin.ref.uid == outcome.uid):
        return replace(_lost(root, outcome.failure), last_lines=outcome.last_lines) if outcome.failure else _met(root)
    phases = [node.pod.status.phase for node in root.walk() if node.pod and node.pod.finished and node.entry.deleted]
    if not phases or (pin and pin.ref.uid != root.ref.uid):
        return None
    return _met(root) if "Succeeded" in phases else _lost(root, root.verdict.cause, _blocker(root))


def _is_not_what_was_applied(root: TreeNode, facts: WaitFacts) -> Finding | None:
    pin = facts.pins.get(name_of(root.ref))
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


def _is_absent(root: TreeNode, facts: WaitFacts) -> Finding | None:
    if root.status.state is not State.NOT_FOUND:
        return None
    if root.verdict.note:
        return _met(root, root.verdict.note)
    message = root.entry.note or f"{root.ref} does not exist yet"
    if root.ref.is_a(kinds.JOB) and facts.declared.of(root.ref):
        message += " If its TTL has removed it, leave it out with --skip, or deploy with kdtui apply --wait."
    return Finding(Outlook.OPEN, message)


def _has_only_its_childrens_word(root: TreeNode, facts: WaitFacts) -> Finding | None:
    if facts.is_named and root.entry.presence in (Presence.FETCHED, Presence.PENDING):
        waiting = Finding(Outlook.OPEN, f"{root.ref}: loading")
        is_fetched = root.entry.presence is Presence.FETCHED
        return stuck(root, "unwatched", "its status cannot be watched", facts) if is_fetched else waiting
    if root.entry.presence is Presence.UNREADABLE and root.verdict.health is Health.HEALTHY:
        return _met(root, "it cannot be read, so only its pods are judged. A rollout that makes no pod is not seen.")
    return None


def _runs_other_images(root: TreeNode, facts: WaitFacts) -> Finding | None:
    if not facts.needs_images:
        return None
    if differences := _other_images(root, facts):
        return Finding(Outlook.OPEN, f"{root.ref} {differences}")
    if root.verdict.note in (ON_DELETE, PARTITIONED):
        return stuck(root, "held-back", f"it is {root.verdict.note}, so its old pods stay", facts)
    return None


def _is_a_suspended_job(root: TreeNode, facts: WaitFacts) -> Finding | None:
    """Among manifests it is shipped that way. Asked for by name, it is a Job that will not run."""
    is_suspended = root.ref.is_a(kinds.JOB) and root.verdict.note == SUSPENDED
    if is_suspended and facts.is_named and not facts.declared.of(root.ref):
        return stuck(root, SUSPENDED, "it is suspended", facts)
    return None


def _is_a_running_task(root: TreeNode, facts: WaitFacts) -> Finding | None:
    """A pod that is meant to end is Ready long before its outcome is known. A hook is there for its outcome."""
    pod = root.pod
    is_a_task = pod is not None and pod.spec.restart_policy in ("Never", "OnFailure") and not pod.finished
    if not (is_a_task and facts.is_named and root.verdict.health is Health.HEALTHY):
        return None
    target = facts.declared.of(root.ref)
    if target and target.hooks:
        return Finding(Outlook.OPEN, f"{root.ref}: it is a hook, and has not ended", root)
    return _met(root, "it is still running. --for terminated waits for its end.")


def _has_only_an_earlier_run(root: TreeNode, facts: WaitFacts) -> Finding | None:
    """A CronJob's run speaks of a deploy only if it began during the wait."""
    if not root.ref.is_a(kinds.CRON_JOB) or not root.children or root.status.state is not State.CURRENT:
        return None
    run = root.children[0]
    if run.entry.metadata.created >= facts.began.replace(microsecond=0) or not root.verdict.diagnosis:
        return None
    return _met(root, f"{NOT_JUDGED} by a run from before the wait: {root.verdict.cause}")


def _is_a_job_of_an_earlier_deploy(root: TreeNode, facts: WaitFacts) -> Finding | None:
    """A selector also matches the migrations of earlier deploys, which are kept when they fail."""
    has_failed = root.ref.is_a(kinds.JOB) and root.status.state is State.FAILED
    if has_failed and not facts.is_named and facts.deployed - root.entry.metadata.created > _ONE_DEPLOY:
        return _met(root, f"{NOT_JUDGED}: it failed before the newest revision was made")
    return None


def _is_a_service(root: TreeNode, facts: WaitFacts) -> Finding | None:
    """Its workloads are judged as they would be alone, so those that are skipped or at rest do not block it."""
    diagnosis = root.verdict.diagnosis
    is_its_own_fault = diagnosis is not None and diagnosis.subject == root.ref
    if not root.ref.is_a(kinds.SERVICE) or is_its_own_fault or root.verdict.health is Health.HEALTHY:
        return None
    serving = (child for child in root.children if not child.ref.is_a(kinds.JOB, kinds.CRON_JOB))
    judged = [child for child in serving if not facts.skips(child.ref) and not (child.pod and child.pod.finished)]
    findings = [judge_readiness(child, replace(facts, is_named=False)) for child in judged]
    return replace(worst_finding(findings), notices=()) if findings else _met(root)


def _cannot_be_judged(root: TreeNode, facts: WaitFacts) -> Finding | None:
    verdict = root.verdict
    if not verdict.note.startswith(NOT_JUDGED) or verdict.health is Health.PROGRESSING:
        return None
    if facts.now - root.entry.metadata.created < FIRST_STATUS_GRACE:
        return Finding(Outlook.OPEN, f"{root.ref}: waits for its first status")
    return _met(root, verdict.note)


def _by_its_verdict(root: TreeNode, facts: WaitFacts) -> Finding:
    verdict = root.verdict
    if verdict.health is Health.HEALTHY:
        return _met(root, verdict.note)
    blocker = _blocker(root)
    why = verdict.cause or (blocker.columns.status if blocker.columns else root.status.message)
    diagnosis = verdict.diagnosis
    if diagnosis and (diagnosis.is_final or _has_failed_for_good(root, blocker, facts)):
        return _lost(root, why, blocker)
    patience = patience_for(diagnosis, facts) if diagnosis else None
    if not diagnosis or patience is None:
        return Finding(Outlook.OPEN, f"{root.ref}: {why}", blocker)
    return Finding(Outlook.STUCK, f"{root.ref}: {why}", blocker, (*name_of(root.ref), diagnosis.code), patience)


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
        is_down = not container.status.state.running
        if run and (is_down or (run.ended_at is not None and run.ended_at > began)):
            counts.append(run.number + 1)
    return max(counts)


def _blocker(root: TreeNode) -> TreeNode:
    """The object at fault, or else the deepest one that is not yet well."""
    diagnosis = root.verdict.diagnosis
    node = next((node for node in root.walk() if node.ref == diagnosis.subject), root) if diagnosis else root
    while unwell := [child for child in node.children if not child.old and child.verdict.health is not Health.HEALTHY]:
        if node.verdict.health is Health.FAILING:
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


_RULES = (
    _is_for_another_occasion,
    _was_collected,
    _is_not_what_was_applied,
    _is_absent,
    _has_only_its_childrens_word,
    _runs_other_images,
    _is_a_suspended_job,
    _is_a_running_task,
    _has_only_an_earlier_run,
    _is_a_job_of_an_earlier_deploy,
    _is_a_service,
    _cannot_be_judged,
)
