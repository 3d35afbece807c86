"""Follows a pod's symptom to its root in another object. Each root explains only certain symptoms, and none is guessed.

The rules read what the kubelet and the application have said, which a symptom quotes.
"""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from kdtui.model.health.edges import Key, selector_of
from kdtui.model.health.facts import PodFacts, kubectl
from kdtui.model.health.lookup import ABSENT, Unknown, those_known
from kdtui.model.health.next_steps import way_back, with_next_step
from kdtui.model.health.pods import pod_symptom
from kdtui.model.health.traffic import leads_to_no_port, step_for_an_empty_service
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kstatus import conditions_of
from kdtui.model.kubernetes.objects import ref_to
from kdtui.model.kubernetes.pod import Pod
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

CANNOT_RESOLVE = lazy_pattern(
    r"ENOTFOUND|EAI_AGAIN|no such host|UnknownHost|bad address|Name or service not known|name resolution|NXDOMAIN"
    r"|(?:resolve|translate) host|(?<!to )\blookup [\w.-]+(?: on \S+)?: ",
    re.IGNORECASE,
)
_CANNOT_CONNECT = lazy_pattern(
    r"refused|ECONN|EHOSTUNREACH|ETIMEDOUT|timed? ?out|unreachable|no route to host|waiting for|dial tcp"
    r"|(?:could not|cannot|can't|failed to|unable to) (?:connect|reach)|deadline exceeded|ConnectException",
    re.IGNORECASE,
)
_NAME = r"([a-z][a-z0-9.-]{0,252})"
# Programs also resolve and look up modules, users and placeholders, so only the words of resolvers count.
_UNRESOLVED = lazy_pattern(
    r"(?:(?<!to )lookup(?= [\w.-]+(?: on |: ))|ENOTFOUND|EAI_AGAIN|UnknownHostException:|bad address"
    r"|translate host name|resolve host(?:name)?:?|to resolve(?= '[\w.-]+' \(\[Errno)|server can't find)"
    rf" ['\"]?{_NAME}"
)
# A word is a host only where a host stands. In "waiting for cache to be synced" it is just a word.
_HOSTS = (
    _UNRESOLVED,
    # Before a port, an address or a namespace.
    lazy_pattern(rf"(?<![\w./-]){_NAME}(?::\d{{2,5}}\b|(?:/| [(\[])(?:\d+\.\d|<unresolved>))"),
    lazy_pattern(r"(?<![\w.-])([a-z][a-z0-9-]{0,62}\.[a-z0-9-]{1,63}\.svc)\b"),
    # In a URL, in quotes, or after a word that a host follows.
    lazy_pattern(rf"(?://(?:[^\s/@]{{1,200}}@)?|/dev/tcp/){_NAME}"),
    lazy_pattern(rf"['\"`]{_NAME}['\"`]"),
    lazy_pattern(rf"\b(?i:host(?:name)?|connect(?:ing|ion)? to|reach|dial tcp)[=: ]+(?:service |host )?{_NAME}"),
    # Other words may follow these, so what comes after the name must fit a host too.
    lazy_pattern(
        rf"\b(?i:waiting for|at|on) (?:service )?{_NAME}(?![\w.-])(?=\s*$|\s*[^\w\s]| (?:port|on|at|service|server)\b"
        r"| to (?:be |become )?(?:ready|up|available|reachable|online|healthy|start|come|accept|respond|listen))"
    ),
    lazy_pattern(rf"(?<![\w.-]){_NAME} is (?:unreachable|unavailable|not reachable|down)"),
)
_ADDRESS = lazy_pattern(r"\d{1,3}(?:\.\d{1,3}){3}")
_WITH_A_PORT = lazy_pattern(r"[\w\]]:\d{2,5}\b(?![:.]\d)")
_NO_HOSTS = ("localhost", "failed", "for", "of", "error", "timed", "timeout", "on", "in", "the")  # "lookup failed"
_MOST_PODS_JUDGED = 5
_LONGEST_WAY = 4  # In pods.


def with_its_root(verdict: Verdict, facts: PodFacts, came_from: tuple[Entry, ...] = ()) -> Verdict:
    """`came_from` are the pods whose faults have led to this one."""
    diagnosis = verdict.diagnosis
    if not diagnosis:
        return verdict
    if diagnosis.code is Code.UNBOUND_CLAIM:
        because = _fault_of_a_claim(facts)
    elif diagnosis.code in (Code.MISSING_CONFIG, Code.CANNOT_START):
        return replace(verdict, diagnosis=_with_absent_configuration(diagnosis, facts))
    elif diagnosis.code in _OF_THE_NODE:
        because = _fault_of_the_node(facts)
    elif diagnosis.code in OF_THE_APPLICATION:
        because = _unreachable_service(diagnosis, facts, came_from)
    else:
        because = None
    return replace(verdict, diagnosis=replace(diagnosis, because=because)) if because else verdict


def network_complaints(diagnosis: Diagnosis) -> list[str]:
    return [line for line in diagnosis.quoted_lines if _CANNOT_CONNECT.search(line) or CANNOT_RESOLVE.search(line)]


def _fault_of_a_claim(facts: PodFacts) -> Diagnosis | None:
    claims = (facts.lookup.get(kinds.CLAIM, facts.ref.namespace, name) for name in facts.pod.claims)
    verdicts = [facts.lookup.judged(claim).verdict for claim in claims if isinstance(claim, Entry)]
    return worst(verdict for verdict in verdicts if verdict.diagnosis).diagnosis


def _with_absent_configuration(diagnosis: Diagnosis, facts: PodFacts) -> Diagnosis:
    namespace = facts.ref.namespace
    if found := _ABSENT_KEY.search(diagnosis.symptom):
        key, kind_name, name = found.groups()
        holder = ref_to((kinds.SECRET if kind_name == "Secret" else kinds.CONFIG_MAP), namespace, name)
        step = Step("Add the key, or use one of those that it has", kubectl("describe", holder))
        lack = Diagnosis(Code.NOT_FOUND, holder, f"it has no key {key}", step=step)
        return replace(diagnosis, because=lack, names_its_cause=True)
    found = _ABSENT_OBJECT.search(diagnosis.symptom)
    if not found:
        return diagnosis
    name = found[2]
    if found[1] == "configmap":
        suggestion = facts.did_you_mean(kinds.CONFIG_MAP, name)
        absence = facts.absence_of(kinds.CONFIG_MAP, name, suggestion)
        return replace(diagnosis, because=absence, names_its_cause=not suggestion)
    secret = [Key(kinds.SECRET.name, namespace, name)]
    producers = (each for kind in kinds.PRODUCERS for each in those_known(facts.lookup.pointing_at(kind, secret)))
    fault = next(filter(None, (facts.lookup.judged(producer).verdict.diagnosis for producer in producers)), None)
    absence = replace(facts.absence_of(kinds.SECRET, name), because=fault)
    return replace(diagnosis, because=absence, names_its_cause=not fault)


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
            step = Step("See what runs there, and since when it is so", kubectl("describe", node.ref))
            return Diagnosis(Code.NODE_LOST, node.ref, symptom, step=step)
    return None


def _unreachable_service(diagnosis: Diagnosis, facts: PodFacts, came_from: tuple[Entry, ...]) -> Diagnosis | None:
    """If two Services would explain the complaint, neither is named."""
    complaints = network_complaints(diagnosis)
    if not complaints:
        return None
    namespace = facts.ref.namespace
    for name in _local_names(_found(_UNRESOLVED, complaints), namespace):
        if facts.lookup.get(kinds.SERVICE, namespace, name) is ABSENT:
            return facts.absence_of(kinds.SERVICE, name, facts.did_you_mean(kinds.SERVICE, name))
    faults = [_why_down(service, facts, came_from) for service in _services_meant(complaints, facts)]
    found = list(filter(None, faults))
    return found[0] if len(found) == 1 else None


def _services_meant(complaints: Sequence[str], facts: PodFacts) -> Iterator[Entry]:
    """Those that the complaints name. If they name no host at all, those that the pod's variables name."""
    namespace = facts.ref.namespace
    names = set(_local_names([host for pattern in _HOSTS for host in _found(pattern, complaints)], namespace))
    addresses = set(_found(_ADDRESS, complaints))
    services = those_known(facts.lookup.all(kinds.SERVICE, namespace))
    meant = [
        each for each in services if each.ref.name in names or str(each.resource.get("spec.clusterIP")) in addresses
    ]
    names_a_host = any(_WITH_A_PORT.search(line) or _UNRESOLVED.search(line) for line in complaints)
    if not (meant or names_a_host) and (template := facts.template):
        meant = [service for service in services if service.ref.name in template.hosts]
    for service in meant:
        facts.lookup.rely_on(service)
        selector = selector_of(service)
        if selector and not selector.matches(facts.pod.metadata.labels):
            yield service


def _found(pattern: re.Pattern[str], lines: Sequence[str]) -> list[str]:
    return [word.rstrip(".") for line in lines for word in pattern.findall(line)]


def _local_names(hosts: Sequence[str], namespace: str) -> Iterator[str]:
    """The names of the Services of this namespace that the hosts stand for. A name with no dot can be nothing else."""
    for host in hosts:
        name, *domain = host.split(".")
        if name not in _NO_HOSTS and domain[:2] in ([], [namespace], [namespace, "svc"]):
            yield name


def _why_down(service: Entry, facts: PodFacts, came_from: tuple[Entry, ...]) -> Diagnosis | None:
    """The Service's own verdict may rest on the very pod that is being judged, so any pods are looked at directly."""
    lookup = facts.lookup
    selector = selector_of(service)
    assert selector
    pods = lookup.pods(service.ref.namespace, selector)
    if isinstance(pods, Unknown):
        return None
    if not pods:
        own = lookup.judged(service).verdict.diagnosis
        step = step_for_an_empty_service(service, selector, lookup)
        return Diagnosis(Code.NO_PODS, service.ref, "it has no pod", step=step, because=own.because if own else None)
    likeliest_to_serve = sorted(pods, key=lambda pod: not (isinstance(pod.object, Pod) and pod.object.ready))
    suspects = [
        PodFacts.of(pod, pod.object, lookup)
        for pod in likeliest_to_serve[:_MOST_PODS_JUDGED]
        if isinstance(pod.object, Pod)
    ]
    verdicts = [pod_symptom(suspect) for suspect in suspects]
    if any(verdict.health is Health.HEALTHY for verdict in verdicts):
        return leads_to_no_port(service, pods)
    verdict = worst(verdicts)
    culprit = suspects[verdicts.index(verdict)]
    if culprit.entry in came_from:  # Two that wait for each other have no root.
        return None
    if len(came_from) < _LONGEST_WAY:
        verdict = with_its_root(verdict, culprit, (*came_from, facts.entry))
    step = Step(
        "See how far its pods are", kubectl("get", ref_to(kinds.POD, service.ref.namespace), "-l", str(selector))
    )
    because = with_next_step(verdict, culprit).diagnosis
    workload = next((owner for owner in lookup.owners(culprit.entry) if owner.ref.is_a(*REVISED)), None)
    if because and workload and verdict.health is Health.FAILING:
        because = replace(because, change=lookup.change_of(workload))
        because = replace(because, step=way_back(because, workload) or because.step)
    return Diagnosis(Code.NO_PODS, service.ref, "it has no ready pod", step=step, because=because)
