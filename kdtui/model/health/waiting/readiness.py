"""Which verdicts stand between a spec and being ready, and how long each is borne."""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from kdtui.model.health.custom.judge import is_custom
from kdtui.model.health.facts import NO_CURE
from kdtui.model.health.mends import CRASHES
from kdtui.model.health.probes import FirstProbe
from kdtui.model.health.waiting import crashes
from kdtui.model.health.waiting.findings import Finding, Outlook, WaitFacts, worst_finding
from kdtui.model.health.wording import NOT_JUDGED, cause_of, note_of, rest_of
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kstatus import State
from kdtui.model.kubernetes.objects import Ref, ref_to
from kdtui.model.kubernetes.template import Need
from kdtui.model.rollouts.revisions import REVISED, present_template
from kdtui.model.spec import is_no_part_of_a_deploy
from kdtui.model.time import brief
from kdtui.model.tree import Presence, TreeNode
from kdtui.model.verdict import Code, Diagnosis, Health, Rest, Verdict

_FIRST_STATUS_GRACE = timedelta(seconds=10)
_ONE_DEPLOY = timedelta(minutes=10)  # A Job that is this much older than the newest revision was no part of its deploy.
_TIME_TO_SYNC = timedelta(minutes=2)  # The kubelet renews a running pod's mounted files about once a minute.
_LACKS = (Code.NO_PODS, Code.NO_BACKEND, Code.MISSING_CONFIG)
_RUNS_AGAIN = "it is running again, and is watched for another crash"
_DEAD_ENDS = (Code.WRONG_PORT, Code.NO_BACKEND)


def _met(root: TreeNode, note: str = "") -> Finding:
    return Finding(Outlook.MET, "ready", notices=(f"{root.ref}: {note}",) if note else ())


def stuck(root: TreeNode, reason: str, message: str, facts: WaitFacts) -> Finding:
    patience = NO_CURE if facts.patience is None else facts.patience
    return Finding(Outlook.STUCK, f"{root.ref}: {message}", root, (*root.ref.identity, reason), patience)


def _lost(root: TreeNode, message: str, blocker: TreeNode | None = None) -> Finding:
    return Finding(Outlook.LOST, f"{root.ref}: {message}", blocker, root.ref.identity)


def patience_for(verdict: Verdict, facts: WaitFacts) -> float | None:
    """None if no clock runs. It does not while the obstacle is itself on its way, unless --patience is given."""
    diagnosis = verdict.diagnosis
    if not diagnosis or diagnosis.patience is None:
        return None
    if facts.patience is not None:
        # --patience is for pods that cannot start. It must not cut short an application that is slow to.
        return max(facts.patience, diagnosis.patience) if diagnosis.code is Code.NOT_READY else facts.patience
    if verdict.health is Health.PROGRESSING or _may_be_brought_by(diagnosis, facts):
        return None
    return max(diagnosis.patience, diagnosis.root.patience or 0)


def _may_be_brought_by(lack: Diagnosis, facts: WaitFacts) -> Ref | None:
    """An operator makes Secrets, Services and pods that no object names before they are there."""
    has_no_other_cause = lack.root is lack or lack.root.code is Code.NOT_FOUND
    return facts.yet_to_come if lack.code in _LACKS and has_no_other_cause and facts.patience is None else None


def yet_to_come(roots: Sequence[TreeNode]) -> Ref | None:
    for root in roots:
        is_absent = root.verdict.code is Code.NOT_FOUND and not root.ref.is_a(kinds.JOB)
        if is_absent or (is_custom(root.ref) and root.verdict.code is Code.RECONCILING):
            return root.ref
    return None


def readiness(root: TreeNode, facts: WaitFacts) -> Finding:
    finding = next(filter(None, (rule(root, facts) for rule in _READINESS)), None) or _by_its_verdict(root, facts)
    if finding.outlook is not Outlook.MET:
        return finding
    comparison = facts.comparisons.get(root.ref.identity)
    if comparison and comparison.differences:
        notice = f"{root.ref} is not as its manifest says: {comparison.differences}. --for applied waits for that."
        return replace(finding, notices=(*finding.notices, notice))
    return _lacks_a_key(root, facts) or replace(finding, notices=(*finding.notices, *_files_yet_to_come(root, facts)))


def _files_yet_to_come(root: TreeNode, facts: WaitFacts) -> Iterator[str]:
    for ref, need in _needs_of(root) if facts.edits else ():
        edit = facts.edits.get(ref.identity)
        if not (edit and edit.concerns(need)) or need.is_read_at_start or facts.now - edit.time >= _TIME_TO_SYNC:
            continue
        starts = (node.pod.running_since for node in root.walk() if node.pod and node.pod.is_live)
        if any(start and start < edit.time for start in starts):
            yield f"{root.ref}: its pods may not have the new files of {ref} yet. --settle 2m waits until they do."


def _needs_of(root: TreeNode) -> list[tuple[Ref, Need]]:
    template = present_template(root.entry, root.children)
    return [(ref_to(need.kind, root.ref.namespace, need.name), need) for need in (template.needs if template else ())]


def _lacks_a_key(root: TreeNode, facts: WaitFacts) -> Finding | None:
    """The pods that run have read theirs, so only whoever has seen the object's keys knows of this."""
    for ref, need in _needs_of(root) if facts.keys and root.ref.is_a(*REVISED) else ():
        keys = facts.keys.get(ref.identity)
        if keys is not None and (missing := need.keys_missing_in(keys)):
            return stuck(root, "lacks-a-key", f"its next pod cannot start: {ref} has no key {missing[0]}", facts)
    return None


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
    when = "during the soak" if facts.is_soaking else "before {} was ready"
    is_there = root.ref.uid == pin.ref.uid and not root.entry.deleted and root.entry.object is not None
    if not is_there and pin.ref.uid in facts.seen:
        return _lost(root, f"it was deleted {when.format('it')}")
    if not is_there or generation < (pin.generation or 0):
        return Finding(Outlook.OPEN, f"{root.ref}: applied")  # The watch is a moment behind.
    # Scaling and restarts raise the generation too, and take nothing away from what was applied.
    template = root.entry.resource.template
    if generation > (pin.generation or 0) and pin.template and template and not pin.template.is_kept_by(template):
        return _lost(root, f"another revision took the place of the one that was applied, {when.format('that')}")
    return None


def _is_not_in_sight(root: TreeNode, facts: WaitFacts) -> Finding | None:
    if root.status.state is State.NOT_FOUND:
        as_of = root.verdict.as_of
        if as_of and _is_of_this_deploy(as_of, facts):
            return _by_its_verdict(root, facts)
        if root.verdict.rest and not as_of:
            return _met(root, rest_of(root.verdict))
        message = root.entry.note or f"{root.ref} does not exist yet."
        if root.ref.is_a(kinds.JOB) and facts.declared.of(root.ref):
            message += " If its TTL has removed it, leave it out with --skip, or deploy with kdtui apply --wait."
        return Finding(Outlook.OPEN, message)
    match root.entry.presence:
        case Presence.PENDING if facts.is_named:
            return Finding(Outlook.OPEN, f"{root.ref}: loading")
        case Presence.FETCHED if facts.is_named:
            return stuck(root, "unwatched", "its status cannot be watched", facts)
        case Presence.UNREADABLE if root.verdict.health is Health.HEALTHY:
            unseen = "A rollout that makes no pod is not seen."
            return _met(root, f"it cannot be read, so only its pods are judged. {unseen}")
    return None


def _is_of_this_deploy(ended: datetime, facts: WaitFacts) -> bool:
    """A migration ends shortly before the wait begins, or shortly before the revision that needs it is made."""
    return facts.began - ended <= _ONE_DEPLOY or abs(facts.deployed - ended) <= _ONE_DEPLOY


def _is_not_as_its_manifest_says(root: TreeNode, facts: WaitFacts) -> Finding | None:
    """Until the deploy has reached an object and its configuration, how it does says nothing of that deploy."""
    if not facts.must_be_applied:
        return None
    own = facts.comparisons.get(root.ref.identity)
    if own and own.obstacle:
        outlook = Outlook.LOST if own.is_final else Outlook.OPEN
        message = f"{root.ref} is not compared with its manifest: {own.obstacle}"
        return Finding(outlook, message, key=root.ref.identity, is_unapplied=True, is_unchecked=own.is_final)
    if own and own.differences:
        return Finding(
            Outlook.OPEN, f"{root.ref} is not yet as its manifest says: {own.differences}", is_unapplied=True
        )
    if own and own.generation > (root.entry.metadata.generation or 0):
        return Finding(Outlook.OPEN, f"{root.ref}: applied")  # The watch is a moment behind.
    for ref, _ in _needs_of(root):
        needed = facts.comparisons.get(ref.identity)
        if needed and needed.differences and not facts.skips(ref):
            message = f"{ref} is not yet as its manifest says: {needed.differences}"
            return Finding(Outlook.OPEN, message, is_unapplied=True)
    if root.verdict.rest in (Rest.ON_DELETE, Rest.PARTITIONED):
        return stuck(root, "held-back", f"it is {rest_of(root.verdict)}, so its old pods stay", facts)
    return None


def _is_a_task_without_an_outcome(root: TreeNode, facts: WaitFacts) -> Finding | None:
    if not facts.is_named or root.verdict.health is not Health.HEALTHY:
        return None
    target = facts.declared.of(root.ref)
    # Among manifests, a Job is shipped suspended. Asked for by name, it is one that will not run.
    if root.ref.is_a(kinds.JOB) and root.verdict.rest is Rest.SUSPENDED and not target:
        return stuck(root, "suspended", "it is suspended", facts)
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
    _is_not_as_its_manifest_says,
    _is_a_task_without_an_outcome,
    _is_of_an_earlier_deploy,
    _is_a_service,
    _cannot_be_judged,
)


def _by_its_verdict(root: TreeNode, facts: WaitFacts) -> Finding:
    verdict = root.verdict
    if verdict.health is Health.HEALTHY:
        # Many controllers never give an Ingress an address, so that is news only to whoever asked about the Ingress.
        is_routine = verdict.rest is Rest.NO_ADDRESS and not facts.has_targets
        return _met(root, "" if is_routine else note_of(verdict))
    blocker = _blocker(root)
    diagnosis = verdict.diagnosis
    if not diagnosis:
        state = blocker.columns.status if blocker.columns else root.status.message
        return Finding(Outlook.OPEN, f"{root.ref}: {state}", blocker)
    message = f"{root.ref}: {cause_of(verdict)}"
    key = (*root.ref.identity, diagnosis.code)
    if diagnosis.code in _DEAD_ENDS or (diagnosis.code is Code.UNCHECKED and diagnosis.is_final):
        patience = patience_for(verdict, facts) if facts.patience is None else None
        return Finding(Outlook.DEAD_END, message, blocker, key, math.inf if patience is None else patience)
    # A controller replaces a pod that has failed. A bare one has nobody to do that.
    has_ended_badly = root.pod is not None and root.pod.finished and verdict.health is Health.FAILING
    if diagnosis.is_final or has_ended_badly:
        return Finding(Outlook.LOST, message, blocker, root.ref.identity)
    if excuse := crashes.excuse_of(root, blocker, facts):
        excuse = _RUNS_AGAIN if crashes.runs_again(verdict, blocker) else excuse
        return Finding(Outlook.OPEN, f"{root.ref}: {excuse}; {cause_of(verdict)}", blocker)
    # A client crashes for as long as its dependency fails, so the dependency's fault says how long that is borne.
    if diagnosis.code in CRASHES and diagnosis.root.patience and facts.crashes is None:
        verdict = replace(verdict, diagnosis=replace(diagnosis, patience=diagnosis.root.patience))
    elif crashes.are_too_many(verdict, blocker, facts):
        return Finding(Outlook.LOST, message, blocker, root.ref.identity)
    patience = patience_for(verdict, facts)
    if patience is not None:
        return Finding(Outlook.STUCK, message, blocker, key, patience)
    if diagnosis.patience and (bringer := _may_be_brought_by(diagnosis, facts)):
        message += f"; waits for {bringer}, which may bring that"
    if crashes.runs_again(verdict, blocker):
        message += f"; {_RUNS_AGAIN}"
    return Finding(Outlook.OPEN, message, blocker)


def untested(probes: Sequence[FirstProbe], facts: WaitFacts) -> list[Finding]:
    """What ready pods have yet to show. A probe that would take the wait too long is only told of."""
    to_come = [probe for probe in probes if probe.shows_by > facts.now]
    awaited = [probe for probe in to_come if facts.awaits_probes and probe.is_soon and probe.shows_by < facts.deadline]
    too_late = [probe for probe in set(to_come).difference(awaited) if probe.runs_by > facts.now]
    findings = []
    if last := max(awaited, key=lambda probe: (probe.shows_by, probe.pod), default=None):
        message = f"ready; waits for the first liveness probe of {last.pod}/{last.container}"
        findings.append(Finding(Outlook.MET, message, is_untested=True))
    if last := max(too_late, key=lambda probe: (probe.runs_by, probe.pod), default=None):
        when = f"may not run for another {brief(last.runs_by - facts.now)}"
        notice = f"Pod/{last.pod}: the liveness probe of {last.container} is untested, since it {when}"
        findings.append(Finding(Outlook.MET, "ready", notices=(notice,)))
    return findings


def _blocker(root: TreeNode) -> TreeNode:
    """The object at fault, or else the deepest one that is not yet well."""
    node = root.culprit or root
    while node.verdict.health is not Health.FAILING:
        unwell = [child for child in node.children if not child.old and child.verdict.health is not Health.HEALTHY]
        if not unwell:
            break
        node = unwell[0]
    return node
