"""Adds to a workload's verdict what has changed: its template, and the configuration that its pods read."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from kdtui.model.health.facts import FAIR_START, Facts, PodFacts, kubectl
from kdtui.model.health.lookup import Obstacle, Unknown
from kdtui.model.health.next_steps import came_later
from kdtui.model.health.roots import OF_THE_APPLICATION
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import Ref, ref_to
from kdtui.model.kubernetes.pod import Pod, Run
from kdtui.model.rollouts.differences import joined
from kdtui.model.rollouts.history import what_pods_show
from kdtui.model.rollouts.revisions import PROVING_TIME, REVISED, progress_of
from kdtui.model.rollouts.settings import Edit, cancel_out, words_of_keys
from kdtui.model.time import LONG_AGO, brief
from kdtui.model.tree import TreeNode
from kdtui.model.verdict import Code, Diagnosis, Difference, Health, Hint, Step, Verdict

_JUST_BEFORE = timedelta(minutes=30)
_A_GOOD_RUN = timedelta(minutes=10)
_MAY_BE_OF_A_SETTING = (*OF_THE_APPLICATION, Code.OOM_KILLED)


class _Suspect(Struct, frozen=True):
    hint: Hint
    keys: str  # What changed in it. Empty if its old values are unknown.


def with_what_changed(verdict: Verdict, facts: Facts) -> Verdict:
    if not facts.ref.is_a(*REVISED):
        return verdict
    fault, progress = verdict.diagnosis, progress_of(facts.entry)
    is_rolling_out = progress is not None and not progress.is_over
    if verdict.health is Health.HEALTHY:
        pods = [node.pod for child in facts.children for node in child.walk() if node.pod and node.pod.is_live]
        outdated = _older_than_their_configuration(pods, facts)
        return replace(verdict, hints=(*verdict.hints, outdated)) if outdated else verdict
    if not fault or not (verdict.health is Health.FAILING or is_rolling_out):
        return verdict
    change = facts.lookup.change_of(facts.entry)
    if isinstance(change, Unknown):
        if change.obstacle is Obstacle.LATE:  # The earlier revision may show that pods ran well on the configuration.
            return verdict
        change = None
    fault = replace(fault, change=change)
    if verdict.health is not Health.FAILING:
        return replace(verdict, diagnosis=fault)
    return _with_its_configuration(verdict, fault, facts)


def with_what_made_it_worse(verdict: Verdict, worse: Diagnosis, facts: Facts) -> Verdict:
    change = facts.lookup.change_of(facts.entry)
    pods = (node.pod for child in facts.children if not child.old for node in child.walk() if node.pod)
    pod = next((pod for pod in pods if pod.ready), None)
    if isinstance(change, Unknown) or not change:
        return replace(verdict, in_logs=worse)
    suspects = _suspects(pod, worse, facts, change.last_good_start or LONG_AGO) if pod else []
    worse, hints = _with_suspects(replace(worse, change=change), suspects, facts)
    return replace(verdict, in_logs=worse, hints=(*verdict.hints, *hints))


def hints_about_configuration(fault: Diagnosis, facts: PodFacts) -> list[Hint]:
    """For a pod whose application fails. A workload with revisions knows more, and says it for its pods."""
    if any(owner.ref.is_a(*REVISED) for owner in facts.lookup.owners(facts.entry)):
        return []
    suspects = _suspects(facts.pod, fault, facts, LONG_AGO)
    return [replace(each.hint, text=f"{each.hint.text}: {each.keys}") if each.keys else each.hint for each in suspects]


def _with_its_configuration(verdict: Verdict, fault: Diagnosis, facts: Facts) -> Verdict:
    nodes = [node for child in facts.children for node in child.walk()]
    culprit = next((node.pod for node in nodes if node.ref == fault.subject), None)
    lacks_a_key = _lacks_a_key(fault)
    if not (culprit and (lacks_a_key or (fault.code in _MAY_BE_OF_A_SETTING and not fault.because))):
        return replace(verdict, diagnosis=fault)
    if fault.code is Code.NOT_READY and (outdated := _older_than_their_configuration([culprit], facts)):
        restart = Step("Restart it, so that it reads the new values", kubectl("delete", fault.subject))
        return replace(verdict, diagnosis=replace(fault, step=restart), hints=(*verdict.hints, outdated))
    change = fault.change
    last_good_start = max(_last_good_start(nodes, culprit, facts), (change and change.last_good_start) or LONG_AGO)
    fault, hints = _with_suspects(fault, _suspects(culprit, fault, facts, last_good_start), facts)
    return replace(verdict, diagnosis=fault, hints=(*verdict.hints, *(() if lacks_a_key else hints)))


def _with_suspects(fault: Diagnosis, suspects: Sequence[_Suspect], facts: Facts) -> tuple[Diagnosis, list[Hint]]:
    change = fault.change
    if words := [f"{suspect.hint.suspect} {suspect.keys}" for suspect in suspects if suspect.keys]:
        if change and not change.age:
            change = replace(change, words="; ".join([*words, change.words]))
        else:  # Pods have run well on a revision that has long been out.
            change = Difference(
                None, "; ".join(words), can_be_undone=False, deployer=change.deployer if change else None
            )
    hints = [suspect.hint for suspect in suspects]
    progress = progress_of(facts.entry)
    if change and progress and progress.is_over and not _lacks_a_key(fault):
        outdoing = (hint.suspect for hint in hints if change.has_the_same_spec or came_later(hint, change))
        change = replace(change, outdone_by=next(outdoing, None))
    return replace(fault, change=change), hints


def _lacks_a_key(fault: Diagnosis) -> bool:
    return fault.because is not None and fault.because.subject.is_a(*kinds.CONFIGURATION)


def _suspects(pod: Pod, fault: Diagnosis, facts: Facts, last_good_start: datetime) -> list[_Suspect]:
    """The objects that were written shortly before the pod failed, and on which no pod has run well since."""
    run = _last_crash(pod)
    failed = (run and run.ended_at) or facts.lookup.now
    if run and run.exit and run.started_at and run.exit.lasted >= _A_GOOD_RUN:
        last_good_start = max(last_good_start, run.started_at)
    began = (run.started_at if run else pod.running_since) or failed
    suspects = []
    for ref, need, written in facts.configuration():
        edits, how = written.changes_to(need), "changed"
        if not edits and written.created and _was_there_before(ref, written.created, facts, fault.change):
            edits, how = [Edit(written.created)], "created again"
        read_by = began if need.is_read_at_start else failed
        edits = [edit for edit in edits if max(last_good_start, failed - _JUST_BEFORE) < edit.time <= read_by]
        if edits and not cancel_out(edits):
            text = f"{ref} was {how} {brief(failed - edits[0].time)} before its latest failure"
            if fault.code is Code.WORSE:
                text = f"{ref} was {how} after the previous revision's pods started"
            keys = words_of_keys(edits[::-1], need, " ".join(fault.quoted_lines))
            suspects.append(_Suspect(Hint(text, suspect=ref, changed=edits[0].time), keys))
    return suspects


def _was_there_before(ref: Ref, created: datetime, facts: Facts, change: Difference | None) -> bool:
    """An object that is younger than the pods that have used it has been deleted and made again."""
    if change:
        return (ref.kind, ref.name) in change.needed_before and change.last_good_start is not None
    return created > facts.entry.metadata.created + FAIR_START


def _last_good_start(nodes: Sequence[TreeNode], culprit: Pod, facts: Facts) -> datetime:
    """Of the pods that are well, and have lasted for much longer than the one that failed."""
    run = _last_crash(culprit)
    proving_time = max(PROVING_TIME, 2 * run.exit.lasted if run and run.exit else PROVING_TIME)
    well = (node.pod for node in nodes if node.pod and node.pod.ready and node.verdict.health is Health.HEALTHY)
    starts = (pod.running_since for pod in well if what_pods_show([pod], facts.lookup.now))
    latest_first = sorted(filter(None, starts), reverse=True)
    return next((start for start in latest_first if facts.lookup.has_passed(start + proving_time)), LONG_AGO)


def _last_crash(pod: Pod) -> Run | None:
    crashes = (container.crash for container in pod.containers)
    return max(filter(None, crashes), key=lambda run: run.ended_at or LONG_AGO, default=None)


def _older_than_their_configuration(pods: Sequence[Pod], facts: Facts) -> Hint | None:
    needs = [need for need in facts.needs if need.is_read_at_start and need.kind != kinds.CLAIM]
    starts = [start for pod in pods if (start := pod.running_since)] if needs else []
    newer, latest = [], LONG_AGO
    for need in needs if starts else ():
        written = facts.lookup.watched(need.kind, facts.ref.namespace, need.name)
        edits = written.changes_to(need) or [Edit(written.created or LONG_AGO)]
        unread = [edit for edit in edits if edit.time > min(starts)]
        has_the_present_values = cancel_out(unread) and unread[-1].time > max(starts)
        if unread and not has_the_present_values:
            ref, keys = ref_to(need.kind, facts.ref.namespace, need.name), words_of_keys(unread[::-1], need)
            newer.append(f"{ref} ({keys})" if keys else str(ref))
            latest = max(latest, unread[0].time)
    if not newer:
        return None
    count = sum(start < latest for start in starts)
    which = f"{count} of its {len(starts)} pods" if count < len(starts) else "its pod" if count == 1 else "its pods"
    verb, they = ("is", "it reads only at its") if count == 1 else ("are", "they read only at their")
    return Hint(f"{which} {verb} older than {joined(newer)}, which {they} start")
