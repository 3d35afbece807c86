"""Follows a pod's symptom to its root in another object. Each root explains only certain symptoms, and none is guessed.

A root that is on its way is waited for. One that has been mended since makes the symptom outdated.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from kdtui.model.health import hosts, mends
from kdtui.model.health.edges import Key, selector_of
from kdtui.model.health.empty_services import step_for_an_empty_service
from kdtui.model.health.facts import A_SLOW_RETRY, FAIR_START, LONGEST_WAY, SLOW, PodFacts, held_up, kubectl, retrying
from kdtui.model.health.lookup import ABSENT, Obstacle, Unknown, those_known
from kdtui.model.health.mends import TIME_TO_ROUTE, Mend
from kdtui.model.health.next_steps import way_back, with_next_step
from kdtui.model.health.pods import symptoms_of
from kdtui.model.health.storage import is_being_provisioned
from kdtui.model.health.traffic import leads_to_no_port, shuts_out
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kstatus import conditions_of
from kdtui.model.kubernetes.objects import ref_to
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.kubernetes.selector import Selector
from kdtui.model.patterns import lazy_pattern
from kdtui.model.rollouts.revisions import REVISED
from kdtui.model.tree import Entry
from kdtui.model.verdict import Code, Diagnosis, Health, Step, Verdict, worst

OF_THE_APPLICATION = (Code.CRASH, Code.PROBE_KILL, Code.NOT_READY, Code.INIT_WAITING)
# A node that is lost is not blamed for crashes on it, since their status is as old as its last report.
_OF_THE_NODE = (Code.NODE_LOST, Code.NOT_STARTED, Code.EVICTED, Code.STUCK_TERMINATING)
_PRESSURES = ("MemoryPressure", "DiskPressure", "PIDPressure")
_ABSENT_OBJECT = lazy_pattern(r'(secret|configmap) "([^"]+)" not found')
_ABSENT_KEY = lazy_pattern(r"couldn't find key (\S+) in (Secret|ConfigMap) [\w.-]+/([\w.-]+)")
_MOST_PODS_JUDGED = 5
_LONGEST_CHAIN = 4  # In pods.
_TIME_FOR_AN_UNSEEN_START = timedelta(minutes=2)
_TIME_TO_RESOLVE = timedelta(seconds=35)  # CoreDNS remembers for 30 s that a name does not exist.


class _Outage(Struct, frozen=True):
    """Why a Service does not serve."""

    diagnosis: Diagnosis
    is_passing: bool = False  # Its pods are on their way.


def pod_verdict(facts: PodFacts, came_from: tuple[Entry, ...] = ()) -> Verdict:
    """`came_from` are the pods whose faults have led to this one."""
    return next(filter(None, (_with_its_root(symptom, facts, came_from) for symptom in symptoms_of(facts))))


def _with_its_root(verdict: Verdict, facts: PodFacts, came_from: tuple[Entry, ...]) -> Verdict | None:
    """None if the symptom no longer counts."""
    fault = verdict.diagnosis
    if not fault:
        return verdict
    if fault.code is Code.UNBOUND_CLAIM:
        return _of_its_claims(verdict, fault, facts)
    if fault.code in (Code.MISSING_CONFIG, Code.CANNOT_START):
        return _of_absent_configuration(verdict, fault, facts)
    if fault.code in _OF_THE_NODE:
        return _because(verdict, _fault_of_the_node(facts))
    if fault.code in (*OF_THE_APPLICATION, Code.OOM_KILLED):
        return _of_the_application(verdict, fault, facts, came_from)
    return verdict


def _because(verdict: Verdict, cause: Diagnosis | None) -> Verdict:
    fault = verdict.diagnosis
    return replace(verdict, diagnosis=replace(fault, because=cause)) if fault and cause else verdict


def _is_overdue(awaited: Entry, facts: PodFacts) -> bool:
    return facts.lookup.has_passed(awaited.metadata.created + LONGEST_WAY)


def _of_its_claims(verdict: Verdict, fault: Diagnosis, facts: PodFacts) -> Verdict:
    lookup = facts.lookup
    found = (lookup.get(kinds.CLAIM, facts.ref.namespace, name) for name in facts.pod.claims)
    judged = (lookup.judged(claim) for claim in found if isinstance(claim, Entry))
    unbound = [claim for claim in judged if claim.verdict.diagnosis]
    of_claims = worst(claim.verdict for claim in unbound)
    are_coming = of_claims.health is Health.PROGRESSING and all(
        is_being_provisioned(lookup.events(claim.ref)) and not _is_overdue(claim.entry, facts) for claim in unbound
    )
    if are_coming and verdict.health is Health.FAILING:
        verdict = held_up(fault, "its volume to be provisioned")
    return _because(verdict, of_claims.diagnosis)


def _of_absent_configuration(verdict: Verdict, fault: Diagnosis, facts: PodFacts) -> Verdict:
    namespace = facts.ref.namespace
    if found := _ABSENT_KEY.search(fault.symptom):
        key, kind_name, name = found.groups()
        kind = kinds.SECRET if kind_name == "Secret" else kinds.CONFIG_MAP
        holder = ref_to(kind, namespace, name)
        changed = facts.lookup.written(kind, namespace, name).changed
        last_try = next((event.time for event in facts.events if found[0] in event.message), None)
        if changed and last_try and last_try < changed and not facts.lookup.has_passed(changed + SLOW):
            return retrying(fault, f"{holder} has changed")
        step = Step("Add the key, or use one of those that it has", kubectl("describe", holder))
        lack = Diagnosis(Code.NOT_FOUND, holder, f"it has no key {key}", step=step)
        return replace(verdict, diagnosis=replace(fault, because=lack, names_its_cause=True))
    found = _ABSENT_OBJECT.search(fault.symptom)
    if not found:
        return verdict
    kind, name = kinds.SECRET if found[1] == "secret" else kinds.CONFIG_MAP, found[2]
    # The kubelet waits up to two minutes between its tries to mount a volume.
    there = facts.lookup.get(kind, namespace, name)
    if isinstance(there, Entry) and not facts.lookup.has_passed(
        there.metadata.created + timedelta(seconds=A_SLOW_RETRY)
    ):
        return retrying(fault, f"{there.ref} has been made")
    if kind == kinds.SECRET:
        return _of_an_absent_secret(fault, name, facts, is_known_absent=there is ABSENT)
    suggestion = facts.did_you_mean(kind, name)
    absence = facts.absence_of(kind, name, suggestion)
    return replace(verdict, diagnosis=replace(fault, because=absence, names_its_cause=not suggestion))


def _of_an_absent_secret(fault: Diagnosis, name: str, facts: PodFacts, *, is_known_absent: bool) -> Verdict:
    lookup = facts.lookup
    secret = [Key(kinds.SECRET.name, facts.ref.namespace, name)]
    producers = [
        lookup.judged(each) for kind in kinds.PRODUCERS for each in those_known(lookup.pointing_at(kind, secret))
    ]
    of_producers = worst(producer.verdict for producer in producers)
    absence = replace(facts.absence_of(kinds.SECRET, name), because=of_producers.diagnosis)
    fault = replace(fault, because=absence, names_its_cause=not of_producers.diagnosis)
    if producers and not _is_overdue(facts.entry, facts):
        if of_producers.health is Health.PROGRESSING:
            return held_up(fault, f"{producers[0].ref} to make its Secret")
        if of_producers.health is Health.HEALTHY and not (of_producers.rest or is_known_absent):
            return retrying(fault, f"{producers[0].ref} is ready by now")
    return Verdict(Health.FAILING, replace(fault, patience=absence.root.patience or fault.patience))


def _fault_of_the_node(facts: PodFacts) -> Diagnosis | None:
    name = facts.pod.spec.node_name
    node = facts.lookup.get(kinds.NODE, "", name) if name else None
    if node is ABSENT:
        return Diagnosis(Code.NODE_LOST, ref_to(kinds.NODE, "", name), "it does not exist")
    if not isinstance(node, Entry):
        return None
    for condition in conditions_of(node.resource):
        is_lost = condition.type == "Ready" and condition.status != "True"
        if is_lost or (condition.type in _PRESSURES and condition.status == "True"):
            state = "it is not ready" if is_lost else f"it is under {condition.type}"
            symptom = f"{state}: {condition.says}" if condition.says else state
            step = Step("See what runs on the node, and when this began", kubectl("describe", node.ref))
            return Diagnosis(Code.NODE_LOST, node.ref, symptom, step=step)
    return None


def _of_the_application(
    verdict: Verdict, fault: Diagnosis, facts: PodFacts, came_from: tuple[Entry, ...]
) -> Verdict | None:
    if _will_be_tried_again(verdict, facts):
        if change := mends.outdating(fault, mends.changes_to(facts), facts):
            return mends.after(change, fault, facts)
        fault = replace(fault, may_be_outdated=any(written.is_denied for *_, written in facts.configuration()))
        verdict = replace(verdict, diagnosis=fault)
    if fault.code is Code.OOM_KILLED or len(came_from) > _LONGEST_CHAIN:
        return verdict
    if absence := _absent_service(fault, facts):
        return _because(verdict, absence)
    return _of_its_dependencies(verdict, fault, facts, came_from)


def root_of_errors(fault: Diagnosis, facts: PodFacts) -> Diagnosis | None:
    """For a pod that is ready, and logs `fault`. A Service that is on its way is no root."""
    if absence := _absent_service(fault, facts):
        return absence
    services = hosts.services_complained_of(fault, facts)
    states = [_state_of(service, fault, facts, ()) for service in services]
    outages = [state.diagnosis for state in states if isinstance(state, _Outage) and not state.is_passing]
    roots = outages or policies_in_the_way(fault, services, facts)
    return roots[0] if len(roots) == 1 else None


def is_owed_to_a_dependency(fault: Diagnosis, last_seen: datetime, facts: PodFacts) -> bool:
    """A Service that it complains of is down, or the errors stopped when that came up."""
    states = (_state_of(service, fault, facts, ()) for service in hosts.services_complained_of(fault, facts))
    return any(isinstance(state, _Outage) or (state and last_seen <= state.time) for state in states)


def has_a_dependency_down(fault: Diagnosis, facts: PodFacts) -> bool:
    """For a fault that names no host, the Services in the pod's variables are all there is to go by."""
    states = (_state_of(service, fault, facts, ()) for service in hosts.services_in_variables(facts))
    return any(isinstance(state, _Outage) for state in states)


def policies_in_the_way(fault: Diagnosis, services: Sequence[Entry], facts: PodFacts) -> list[Diagnosis]:
    """A policy drops packets, so a connection that was refused has passed it."""
    was_refused = all("refused" in line.lower() for line in hosts.network_complaints(fault))
    return [] if was_refused else list(filter(None, (shuts_out(facts, service) for service in services)))


def _absent_service(fault: Diagnosis, facts: PodFacts) -> Diagnosis | None:
    for name in hosts.unresolved_names(fault, facts):
        if facts.lookup.get(kinds.SERVICE, facts.ref.namespace, name) is ABSENT:
            return facts.absence_of(kinds.SERVICE, name, facts.did_you_mean(kinds.SERVICE, name))
    return None


def _will_be_tried_again(verdict: Verdict, facts: PodFacts) -> bool:
    return verdict.health is Health.FAILING and not facts.pod.finished


def _of_its_dependencies(
    verdict: Verdict, fault: Diagnosis, facts: PodFacts, came_from: tuple[Entry, ...]
) -> Verdict | None:
    """If two Services would explain the fault, neither is named."""
    is_to_be_tried_again = _will_be_tried_again(verdict, facts)
    if is_to_be_tried_again and (unchecked := _may_wait_unseen(fault, facts)):
        return unchecked
    complained_of = hosts.services_complained_of(fault, facts)
    needed = complained_of or (hosts.services_perhaps_needed(fault, facts) if is_to_be_tried_again else [])
    states = [_state_of(service, fault, facts, came_from) for service in needed]
    outages = [state for state in states if isinstance(state, _Outage)]
    if is_to_be_tried_again and outages and all(outage.is_passing for outage in outages):
        awaited = outages[0].diagnosis
        return _because(held_up(fault, f"{awaited.subject} to come up"), awaited)
    if len(outages) == 1 and complained_of:
        return _because(verdict, outages[0].diagnosis)
    if not is_to_be_tried_again:
        return verdict
    comings = [state for state in states if isinstance(state, Mend)]
    if not outages and (coming := mends.outdating(fault, comings, facts)):
        return mends.after(coming, fault, facts)
    if not outages and (sidecar := _starting_sidecar(fault, facts)):
        cause = Diagnosis(Code.STARTING, facts.ref, f"{sidecar} is not ready yet", sidecar)
        return held_up(replace(fault, because=cause, names_its_cause=True), f"container {sidecar} to be ready")
    fault = replace(fault, seems_to_lack=hosts.lack_in(fault))
    if len(outages) == 1:
        fault = replace(fault, symptom=f"{fault.symptom}; {outages[0].diagnosis.subject}, which it may need, is down")
    return replace(verdict, diagnosis=fault)


def _may_wait_unseen(fault: Diagnosis, facts: PodFacts) -> Verdict | None:
    """While the Services are unknown, a new pod that cannot reach a host gets the time that one may need to start."""
    container = facts.container(fault.container) if fault.code is Code.CRASH else None
    began = container.crash.started_at if container and container.crash else None
    if (
        not began
        or began > facts.pod.metadata.created + _TIME_FOR_AN_UNSEEN_START
        or not hosts.network_complaints(fault)
    ):
        return None
    services = facts.lookup.all(kinds.SERVICE, facts.ref.namespace)
    if not isinstance(services, Unknown) or services.obstacle is Obstacle.NOT_SAVED:
        return None
    cause = facts.unchecked(services).diagnosis
    return held_up(
        replace(fault, because=cause, names_its_cause=True),
        "a Service that may be starting, though Services cannot be listed",
    )


def _starting_sidecar(fault: Diagnosis, facts: PodFacts) -> str:
    """A proxy that is an ordinary container starts beside the application, and not before it."""
    for container in facts.containers if hosts.may_mean_its_own_pod(fault) else ():
        status, probe = container.status, container.spec.startup_probe or container.spec.readiness_probe
        started = status.state.running.started_at if status.state.running else None
        if container.name != fault.container and probe and started and not (status.ready or status.restart_count):
            allowed = timedelta(seconds=probe.seconds_to_give_up) + FAIR_START
            return "" if facts.lookup.has_passed(started + allowed) else container.name
    return ""


def _state_of(service: Entry, fault: Diagnosis, facts: PodFacts, came_from: tuple[Entry, ...]) -> _Outage | Mend | None:
    """Why it does not serve, or since when it does. None if that cannot be told.

    The Service's own verdict may rest on the very pod that is being judged, so any pods are looked at directly.
    """
    lookup = facts.lookup
    selector = selector_of(service)
    assert selector
    pods = lookup.pods(service.ref.namespace, selector)
    if isinstance(pods, Unknown):
        return None
    if not pods:
        own = lookup.judged(service).verdict
        step = step_for_an_empty_service(service, selector, lookup)
        because = own.diagnosis.because if own.diagnosis else None
        emptiness = Diagnosis(Code.NO_PODS, service.ref, "it has no pod", step=step, because=because)
        return _Outage(emptiness, is_passing=own.health is Health.PROGRESSING)
    likeliest_to_serve = sorted(pods, key=_readiness_and_youth, reverse=True)
    suspects = [
        PodFacts.of(pod, pod.object, lookup)
        for pod in likeliest_to_serve[:_MOST_PODS_JUDGED]
        if isinstance(pod.object, Pod)
    ]
    symptoms = [next(symptoms_of(suspect)) for suspect in suspects]
    serving = [suspect for suspect, each in zip(suspects, symptoms, strict=True) if each.health is Health.HEALTHY]
    if not serving:
        culprit = max(suspects, key=lambda suspect: suspect.pod.metadata.created)  # It may be the others' mend.
        if culprit.entry in came_from:  # Two that wait for each other have no root.
            return None
        verdict = pod_verdict(culprit, (*came_from, facts.entry))
        if verdict.health is not Health.HEALTHY:
            return _outage_of(service, selector, culprit, verdict)
        serving = [culprit]
    dead_end = leads_to_no_port(service, pods)
    return _Outage(dead_end) if dead_end else _coming_of(service, serving, fault)


def _outage_of(service: Entry, selector: Selector, culprit: PodFacts, verdict: Verdict) -> _Outage:
    lookup = culprit.lookup
    pods = kubectl("get", ref_to(kinds.POD, service.ref.namespace), "-l", str(selector))
    because = with_next_step(verdict, culprit).diagnosis
    workload = next((owner for owner in lookup.owners(culprit.entry) if owner.ref.is_a(*REVISED)), None)
    if because and workload and verdict.health is Health.FAILING:
        change = lookup.change_of(workload)
        because = replace(because, change=None if isinstance(change, Unknown) else change)
        because = replace(because, step=way_back(because, workload) or because.step)
    step = Step("Check on its pods", pods)
    diagnosis = Diagnosis(Code.NO_PODS, service.ref, "it has no ready pod", step=step, because=because)
    # A startup probe says itself how long a start may take, and ends one that takes longer.
    has_time_left = verdict.code is Code.STARTING or not _is_overdue(culprit.entry, culprit)
    return _Outage(diagnosis, is_passing=verdict.health is Health.PROGRESSING and has_time_left)


def _coming_of(service: Entry, serving: list[PodFacts], fault: Diagnosis) -> Mend:
    """When its clients could first count on it. With no probe, a pod is ready well before its program listens."""
    first = min((each.pod for each in serving), key=lambda pod: pod.ready_since)
    is_by_name = any(map(hosts.CANNOT_RESOLVE.search, fault.quoted_lines))
    lag = _TIME_TO_RESOLVE if is_by_name else TIME_TO_ROUTE
    changed = serving[0].lookup.written(kinds.SERVICE, service.ref.namespace, service.ref.name).changed
    times = {
        "has come up": max(first.ready_since, service.metadata.created) + lag,
        "has changed": changed and changed + lag,
        "has only just started, and has no probe": None if first.is_probed else first.ready_since + FAIR_START,
    }
    time, news = max((time, news) for news, time in times.items() if time)
    return Mend(f"{service.ref} {news}", time)


def _readiness_and_youth(pod: Entry) -> tuple[bool, datetime]:
    return isinstance(pod.object, Pod) and pod.object.ready, pod.metadata.created
