"""Follows a symptom to its root. Each root may explain only certain symptoms, and nothing is guessed."""

import re
from collections.abc import Callable
from datetime import timedelta

from msgspec import Struct
from msgspec.structs import replace

from kdtui.model.health.claims import judge_claim
from kdtui.model.health.commands import kubectl
from kdtui.model.health.configuration import Trail, missing_config_map, missing_secret
from kdtui.model.health.dependencies import CANNOT_REACH, unreachable_service
from kdtui.model.health.edges import Key, label_keys, selector_of
from kdtui.model.health.lookup import Lookup
from kdtui.model.health.policies import DNS_PORT, allows, governing
from kdtui.model.health.rules import says
from kdtui.model.health.workload import Workload, claims_of
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kstatus import conditions_of
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.time import brief
from kdtui.model.tree import Entry
from kdtui.model.verdict import BECAUSE, Diagnosis, Health, Link

_NONE: Trail = ((), "")
_OF_THE_APPLICATION = ("crash", "probe-kill", "not-ready", "init-waiting")
_ABSENT_OBJECT = re.compile(r'(secret|configmap) "([^"]+)" not found')
_PRESSURES = ("MemoryPressure", "DiskPressure", "PIDPressure")
_JUST_BEFORE = timedelta(minutes=30)
_MOST_ASKED = 10
_LONGEST_CHAIN = 6


class Symptom(Struct, frozen=True):
    diagnosis: Diagnosis
    entry: Entry  # Of its subject.
    pod: Pod
    workload: Workload


def traced(diagnosis: Diagnosis, subject: Entry, workload: Workload, around: Lookup) -> Diagnosis:
    """With the chain to its root, and that root's words and next step. Unchanged if it has no root elsewhere."""
    if not isinstance(subject.object, Pod):
        return diagnosis
    chain, fix = _follow(Symptom(diagnosis, subject, subject.object, workload), around, ())
    if not chain:
        return diagnosis
    root = chain[-1]
    # "secret x not found" needs no "because Secret/x does not exist".
    adds_nothing = diagnosis.code == "missing-config" and root.message == "it does not exist"
    message = diagnosis.message if adds_nothing else f"{diagnosis.message}{BECAUSE}{root.ref}: {root.message}"
    return replace(diagnosis, message=message, chain=chain, next=fix or diagnosis.next)


def hint_for(diagnosis: Diagnosis, subject: Entry, workload: Workload, around: Lookup) -> str:
    """What may explain an application's failure, but is not certain to."""
    if not isinstance(subject.object, Pod) or diagnosis.code not in _OF_THE_APPLICATION or diagnosis.chain:
        return ""
    symptom = Symptom(diagnosis, subject, subject.object, workload)
    return _changed_configuration(symptom, around) or _limited_egress(symptom, around)


def _follow(symptom: Symptom, around: Lookup, so_far: tuple[Link, ...]) -> Trail:
    if rule := _RULES.get(symptom.diagnosis.code):
        return rule(symptom, around)
    if symptom.diagnosis.code not in _OF_THE_APPLICATION:
        return _NONE
    (chain, fix), culprit = unreachable_service(symptom.diagnosis, symptom.workload, around)
    # Two that wait for each other have no root.
    if any(link.ref == earlier.ref for link in chain for earlier in so_far):
        return chain, ""
    fault = around.judge_pod(culprit).diagnosis if culprit and len(so_far) < _LONGEST_CHAIN else None
    if not (culprit and fault and isinstance(culprit.object, Pod)):
        return chain, fix
    its_own = Workload(replace(symptom.workload.root, entry=culprit), [culprit], [])
    further, further_fix = _follow(Symptom(fault, culprit, culprit.object, its_own), around, (*so_far, *chain))
    is_a_circle = any(link.ref == symptom.entry.ref or link in chain for link in further)
    return (chain, fix) if is_a_circle else ((*chain, *further), further_fix or fix)


def _claim(symptom: Symptom, around: Lookup) -> Trail:
    keys = (Key(kinds.CLAIM.name, symptom.entry.ref.namespace, name) for name in claims_of(symptom.entry))
    verdicts = [judge_claim(claim, around) for claim in filter(None, map(around.get, keys))]
    verdicts.sort(key=lambda verdict: verdict.health is not Health.FAILING)
    fault = next((verdict.diagnosis for verdict in verdicts if verdict.diagnosis), None)
    if not fault:
        return _NONE
    return (Link(fault.subject, fault.message), *fault.chain), fault.next or kubectl("describe", fault.subject)


def _configuration(symptom: Symptom, around: Lookup) -> Trail:
    found = _ABSENT_OBJECT.search(symptom.diagnosis.message)
    if not found:
        return _NONE
    follow = missing_secret if found[1] == "secret" else missing_config_map
    return follow(symptom.entry.ref.namespace, found[2], around)


def _node(symptom: Symptom, around: Lookup) -> Trail:
    name = symptom.pod.spec.node_name
    answer = around.ask(kinds.NODE, "", name) if name else None
    if not answer:
        return _NONE
    ref = Ref("v1", kinds.NODE.name, name=name)
    if not answer.entry:
        return (Link(ref, "it does not exist"),), ""
    for condition in conditions_of(answer.entry.resource):
        is_lost = condition.type == "Ready" and condition.status != "True"
        if is_lost or (condition.type in _PRESSURES and condition.status == "True"):
            state = "it is not ready" if is_lost else f"it is under {condition.type}"
            return (Link(ref, ": ".join(filter(None, [state, says(condition)]))),), kubectl("describe", ref)
    return _NONE


def _changed_configuration(symptom: Symptom, around: Lookup) -> str:
    crashes = [container.crash for container in symptom.pod.containers if container.crash]
    failed = max((run.ended_at for run in crashes if run.ended_at), default=around.now)
    needs = [need for need in symptom.workload.needs if need.kind != kinds.CLAIM.name]
    for need in needs[:_MOST_ASKED]:
        kind = kinds.SECRET if need.kind == kinds.SECRET.name else kinds.CONFIG_MAP
        answer = around.ask(kind, symptom.entry.ref.namespace, need.name)
        if answer and answer.changed and timedelta() <= failed - answer.changed <= _JUST_BEFORE:
            return f"{need.kind}/{need.name} was changed {brief(failed - answer.changed)} before its latest failure"
    return ""


def _limited_egress(symptom: Symptom, around: Lookup) -> str:
    lines = (symptom.diagnosis.message, *symptom.diagnosis.evidence)
    # A policy drops packets, so a connection that was refused has passed it.
    if not any(CANNOT_REACH.search(line[:2000]) and "refused" not in line.lower() for line in lines):
        return ""
    labels = symptom.entry.metadata.labels
    pointing = (entry for key in label_keys(symptom.entry.ref.namespace, labels) for entry in around.pointing_at(key))
    policies = [each for each in pointing if each.ref.is_a(kinds.NETWORK_POLICY)]
    limiting = governing(
        [each for each in policies if (chosen := selector_of(each)) and chosen.matches(labels)], "Egress"
    )
    if not limiting:
        return ""
    what = "limits what it may reach" if allows(limiting, "egress", {DNS_PORT, "dns"}) else "does not let it reach DNS"
    return f"{limiting[0].ref} {what}"


_RULES: dict[str, Callable[[Symptom, Lookup], Trail]] = {
    "unbound-claim": _claim,
    "missing-config": _configuration,
    # A node that is lost is not blamed for crashes on it, since their status is as old as its last report.
    **dict.fromkeys(("node-lost", "not-started", "evicted", "stuck-terminating"), _node),
}
