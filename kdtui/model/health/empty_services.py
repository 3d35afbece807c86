"""Judges a Service that selects no pod: they may be coming, or none may be meant, or its selector may be wrong."""

from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from string import digits

from msgspec.structs import replace

from kdtui.model.health.edges import selector_keys
from kdtui.model.health.facts import NO_CURE, Facts, kubectl
from kdtui.model.health.lookup import Lookup, Obstacle, Unknown, those_known
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.json_values import mapping
from kdtui.model.kubernetes.objects import ref_to
from kdtui.model.kubernetes.selector import Requirement, Selector
from kdtui.model.patterns import lazy_pattern
from kdtui.model.rollouts.revisions import replica_counts
from kdtui.model.tree import Entry
from kdtui.model.verdict import Code, Diagnosis, Health, Rest, Step, Verdict

# In the order in which they are looked for. The lists of the last two are often long.
_BEHIND_SERVICES = (kinds.DEPLOYMENT, kinds.STATEFUL_SET, kinds.DAEMON_SET, kinds.CRON_JOB, kinds.JOB)
TASKS = (kinds.JOB, kinds.CRON_JOB)
_NEAR_ENOUGH = 0.6
_MOST_COMPARED = 500
_MOST_PODS = 10
_TIME_FOR_AN_ELECTION = 25  # Seconds.
_SET_BY_A_CONTROLLER = lazy_pattern(r"(-hash|pod-template-generation|/pod-name|/pod-index)$")
# Some pod must take such a role. A standby's may stay empty for ever.
_LEADS = lazy_pattern(r"=(master|primary|leader|active|rw|read-?write)$|(master|primary|leader|active)=(true|yes)$")
_FOLLOWS = lazy_pattern(
    r"=(replica|standby|secondary|follower|slave|passive|ro|read-?only)$"
    r"|(master|primary|leader|active)=(false|no)$|(standby|replica)=(true|yes)$"
)
_A_TYPO = 0.8


def judge_empty_service(facts: Facts, selector: Selector) -> Verdict:
    workloads = workloads_selected(facts.ref.namespace, selector, facts.lookup)
    if not workloads or isinstance(workloads, Unknown):
        return _by_a_label_that_pods_set(facts, selector) or _without_a_workload(facts, selector, workloads)
    expected = next(filter(_should_have_pods, workloads), None)
    if not expected:
        return Verdict(Health.HEALTHY, rest=Rest.IDLE_WORKLOAD, rest_subject=str(workloads[0].ref))
    return _awaiting_the_pods_of(expected, f"waits for the pods of {expected.ref}", facts)


def _awaiting_the_pods_of(workload: Entry, symptom: str, facts: Facts) -> Verdict:
    step = Step("See why it has none", kubectl("describe", workload.ref))
    diagnosis = Diagnosis(Code.NO_PODS, facts.ref, symptom, step=step, is_lasting=True, awaits=workload.ref)
    of_workload = facts.lookup.judged(workload).verdict
    if of_workload.health is Health.FAILING and (fault := of_workload.diagnosis):
        return Verdict(Health.FAILING, replace(diagnosis, because=fault, patience=fault.patience))
    return Verdict(Health.PROGRESSING, diagnosis)


def _by_a_label_that_pods_set(facts: Facts, selector: Selector) -> Verdict | None:
    """As those of Vault, Patroni and Redis's operators do, to say which of them leads."""
    for term in selector.requirements:
        taken = _values_that_pods_set(term, selector, facts)
        if typo := next((value for value in sorted(taken) if _is_a_typo_of(term.values[0], value)), None):
            symptom = f"its selector {selector} matches no pod; they have labelled themselves {term.key}={typo}"
            return facts.failing(Code.NO_PODS, symptom, step=_correction(facts), patience=NO_CURE)
        if taken and _LEADS.search(str(term).lower()):
            return _awaiting_an_election(term, facts)
        if taken and (_FOLLOWS.search(str(term).lower()) or _has_a_twin(term, taken, facts)):
            return Verdict(Health.HEALTHY, rest=Rest.STANDBY, rest_subject=str(term))
    return None


def _values_that_pods_set(term: Requirement, selector: Selector, facts: Facts) -> set[str]:
    """Those for this term that their template did not give them, of the pods that meet the selector's other terms."""
    others = tuple(other for other in selector.requirements if other != term)
    if not others or _SET_BY_A_CONTROLLER.search(term.key):
        return set()
    values = set()
    for pod in those_known(facts.lookup.pods(facts.ref.namespace, Selector(others)))[:_MOST_PODS]:
        template = next(filter(None, (owner.resource.template for owner in facts.lookup.owners(pod))), None)
        value = pod.metadata.labels.get(term.key)
        if template and value is not None and value != template.labels.get(term.key):
            values.add(value)
    return values


def _has_a_twin(term: Requirement, taken: set[str], facts: Facts) -> bool:
    """Another Service selects by the same label, and wants a value that a pod has."""
    services = those_known(facts.lookup.all(kinds.SERVICE, facts.ref.namespace))
    return any(mapping(service.resource.get("spec.selector")).get(term.key) in taken for service in services)


def _is_a_typo_of(wanted: str, value: str) -> bool:
    """Shards and zones differ only in a number, and mean to."""
    is_numbered = wanted != value and wanted.rstrip(digits) == value.rstrip(digits)
    return not is_numbered and SequenceMatcher(None, wanted.lower(), value.lower()).ratio() >= _A_TYPO


def _awaiting_an_election(term: Requirement, facts: Facts) -> Verdict:
    step = Step("See which labels they have", kubectl("get", ref_to(kinds.POD, facts.ref.namespace), "-L", term.key))
    return facts.awaiting(Code.NO_PODS, f"waits for a pod to label itself {term}", is_lasting=True, step=step)


def _correction(facts: Facts) -> Step:
    return Step("Correct the selector, or delete the Service", kubectl("edit", facts.ref))


def _without_a_workload(facts: Facts, selector: Selector, workloads: Sequence[Entry] | Unknown) -> Verdict:
    if isinstance(workloads, Unknown) and workloads.obstacle is Obstacle.LATE:
        return facts.unchecked(workloads)
    if isinstance(workloads, Unknown):
        # It is not final, since a pod may yet come. A dump often lacks a kind, which is no reason for exit code 3.
        code = Code.NO_PODS if workloads.obstacle is Obstacle.NOT_SAVED else Code.UNCHECKED
        symptom = f"it selects no pod, and whether that is meant depends on {workloads.what}: {workloads.obstacle}"
        return Verdict(Health.UNKNOWN, Diagnosis(code, facts.ref, symptom, step=facts.step_to_learn(workloads)))
    symptom = f"its selector {selector} matches no pod"
    step = _correction(facts)
    nearest = _near_miss(facts, selector)
    if not nearest:  # A wait bears it, since its workload may simply not have been applied yet.
        return facts.failing(Code.NO_PODS, symptom, step=step)
    workload, labels = nearest
    unmet = [term for term in selector.requirements if not term.matches(labels)]
    symptom += f"; {workload.ref} has {', '.join(_in_place_of(term, labels) for term in unmet)}"
    may_yet_be_labelled = len(unmet) < len(selector.requirements) and not any(term.key in labels for term in unmet)
    role = str(unmet[0]).lower()
    if may_yet_be_labelled and len(unmet) == 1 and (_LEADS.search(role) or _FOLLOWS.search(role)):
        return _awaiting_an_election(unmet[0], facts)
    if may_yet_be_labelled and facts.lookup.judged(workload).verdict.health is Health.PROGRESSING:
        wanted = ", ".join(map(str, unmet))
        return _awaiting_the_pods_of(workload, f"waits for a pod of {workload.ref} to be labelled {wanted}", facts)
    if facts.entry.metadata.owner_references:  # An operator makes its Services before their workloads.
        return facts.failing(Code.NO_PODS, symptom, step=step)
    return facts.failing(
        Code.NO_PODS, symptom, step=step, patience=_TIME_FOR_AN_ELECTION if may_yet_be_labelled else NO_CURE
    )


def _in_place_of(term: Requirement, labels: Mapping[str, str]) -> str:
    if term.key in labels:
        return f"{term.key}={labels[term.key]}"
    return f"no pod with {term}" if _SET_BY_A_CONTROLLER.search(term.key) else f"no {term.key}"


def workloads_selected(namespace: str, selector: Selector, lookup: Lookup) -> Sequence[Entry] | Unknown:
    """Those whose pods it would select, of the first kind that has any."""
    keys = selector_keys(namespace, selector)
    unknown = None
    for kind in _BEHIND_SERVICES:
        candidates = lookup.pointing_at(kind, keys)
        if isinstance(candidates, Unknown):
            unknown = unknown or candidates
        elif selected := [workload for workload in candidates if _would_select(selector, workload)]:
            return selected
    selected = [workload for workload in lookup.other_workloads(namespace) if _would_select(selector, workload)]
    for workload in selected:
        lookup.rely_on(workload)
    return selected or unknown or []


def step_for_an_empty_service(service: Entry, selector: Selector, lookup: Lookup) -> Step:
    """For one that a client needs."""
    for workload in those_known(workloads_selected(service.ref.namespace, selector, lookup)):
        if _should_have_pods(workload):
            return Step("See why it has no pod", kubectl("describe", workload.ref))
        if workload.ref.is_a(kinds.DEPLOYMENT, kinds.STATEFUL_SET):
            return Step("Scale its workload up", kubectl("scale", workload.ref, "--replicas=1"))
    return Step("Correct its selector", kubectl("edit", service.ref))


def _would_select(selector: Selector, workload: Entry) -> bool:
    template = workload.resource.template
    return template is not None and selector.matches(template.labels)


def _should_have_pods(workload: Entry) -> bool:
    if workload.ref.is_a(*TASKS):
        return False
    _, wanted = replica_counts(workload) or (0, workload.resource.count("spec.replicas", 1))
    return wanted > 0


def _near_miss(facts: Facts, selector: Selector) -> tuple[Entry, Mapping[str, str]] | None:
    """The workload whose labels are most alike, with those labels, if there is one such."""
    servers = (kind for kind in _BEHIND_SERVICES if kind not in TASKS)
    workloads = [each for kind in servers for each in those_known(facts.lookup.all(kind, facts.ref.namespace))]
    candidates = [
        (_likeness(selector, template.labels), workload, template.labels)
        for workload in workloads[:_MOST_COMPARED]
        if (template := workload.resource.template)
    ]
    candidates.sort(key=lambda candidate: candidate[0], reverse=True)
    is_a_tie = len(candidates) > 1 and candidates[0][0] == candidates[1][0]
    if not candidates or is_a_tie or candidates[0][0] < _NEAR_ENOUGH:
        return None
    _, workload, labels = candidates[0]
    facts.lookup.rely_on(workload)
    return workload, labels


def _likeness(selector: Selector, labels: Mapping[str, str]) -> float:
    def of_term(key: str, wanted: str) -> float:
        if key not in labels:  # The value may be there under another key.
            return _NEAR_ENOUGH if wanted in labels.values() else _NEAR_ENOUGH / 2
        return SequenceMatcher(None, wanted, str(labels[key])).ratio()

    return sum(of_term(term.key, term.values[0]) for term in selector.requirements) / len(selector.requirements)
