"""Finds the Services that a pod is trying to reach, from what it and its kubelet have said and from its variables."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from kdtui.model.health.edges import selector_of
from kdtui.model.health.facts import PodFacts
from kdtui.model.health.lookup import those_known
from kdtui.model.kubernetes import kinds
from kdtui.model.patterns import lazy_pattern
from kdtui.model.tree import Entry
from kdtui.model.verdict import Code, Diagnosis, Lack

CANNOT_RESOLVE = lazy_pattern(
    r"\bENOTFOUND|\bEAI_AGAIN|no such host|UnknownHost|bad address|Name or service not known|name resolution|NXDOMAIN"
    r"|(?:resolve|translate) host|(?<!to )\blookup [\w.-]+(?: on \S+)?: ",
    re.IGNORECASE,
)
_CANNOT_CONNECT = lazy_pattern(
    r"refused|\bECONN|EHOSTUNREACH|ETIMEDOUT|timed? ?out|unreachable|no route to host|waiting for|dial tcp"
    r"|(?:could not|cannot|can't|failed to|unable to) (?:connect|reach)|deadline exceeded|ConnectException",
    re.IGNORECASE,
)
_BAD_ANSWER = lazy_pattern(r"\b(?:upstream|bad gateway|server error|unavailable|50[0234])\b", re.IGNORECASE)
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
_MEMBER = lazy_pattern(r"^[a-z0-9-]+-\d+\.")  # A StatefulSet's pod is `db-0.db`, behind the Service `db`.
_LOOPBACK = lazy_pattern(r"localhost|127\.0\.0\.1|::1\b")
_OLD_SCHEMA = lazy_pattern(
    r"\b(?:relation|table|column|database|role)\b.{1,200} (?:does not|doesn't) exist|no such (?:table|column)"
    r"|unknown (?:column|database)|migration|schema version",
    re.IGNORECASE,
)
_NOT_UP = lazy_pattern(r"not (?:yet )?(?:ready|available|up)\b|starting up|unavailable", re.IGNORECASE)


def network_complaints(diagnosis: Diagnosis) -> list[str]:
    return list(filter(speaks_of_the_network, diagnosis.quoted_lines))


def speaks_of_the_network(line: str) -> bool:
    return bool(_CANNOT_CONNECT.search(line) or CANNOT_RESOLVE.search(line))


def speaks_of_a_call(line: str) -> bool:
    return speaks_of_the_network(line) or _BAD_ANSWER.search(line) is not None


def names_as_a_host(text: str, service: Entry) -> bool:
    """In a line of a log, or in a whole file of configuration."""
    name, address = re.escape(service.ref.name), re.escape(str(service.resource.get("spec.clusterIP") or "None"))
    before = r"(?://|@|\A|\bserver\s+|\bhost(?:name)?['\"]?\s*[:=]\s*['\"]?)"
    forms = [rf"{before}{name}(?![\w-])(?! \w)", rf"(?<![\w./-]){name}(?::\d{{2,5}}\b|\.{service.ref.namespace}\b)"]
    if address != "None":
        forms.append(rf"(?<![\d.]){address}(?!\d)")
    return re.search("|".join(forms), text) is not None


def unresolved_names(diagnosis: Diagnosis, facts: PodFacts) -> Iterator[str]:
    """Those that only a Service of the pod's namespace could have."""
    return _local_names(_found(_UNRESOLVED, network_complaints(diagnosis)), facts.ref.namespace)


def services_complained_of(diagnosis: Diagnosis, facts: PodFacts) -> list[Entry]:
    """Those that its complaints name. If they name no host at all, those that the pod's variables name."""
    complaints = network_complaints(diagnosis)
    if diagnosis.code is Code.CRASH and _NOT_UP.search(diagnosis.symptom):
        complaints.append(diagnosis.symptom)
    if not complaints:
        return []
    hosts = [host for pattern in _HOSTS for host in _found(pattern, complaints)]
    hosts += [_MEMBER.sub("", host) for host in hosts]
    names = set(_local_names(hosts, facts.ref.namespace))
    addresses = set(_found(_ADDRESS, complaints))
    services = those_known(facts.lookup.all(kinds.SERVICE, facts.ref.namespace))
    meant = [
        each for each in services if each.ref.name in names or str(each.resource.get("spec.clusterIP")) in addresses
    ]
    return _of_others(meant if meant or names_a_host(complaints) else _named_in_variables(facts), facts)


def services_in_variables(facts: PodFacts) -> list[Entry]:
    return _of_others(_named_in_variables(facts), facts)


def services_perhaps_needed(diagnosis: Diagnosis, facts: PodFacts) -> list[Entry]:
    """Those that its variables name, unless it has given another reason. That is enough to wait, and not to blame."""
    last_lines = diagnosis.evidence if diagnosis.code is Code.CRASH else ()
    if names_a_host([line for line in network_complaints(diagnosis) if line in last_lines]):
        return []
    named = _named_in_variables(facts)
    if any(last_lines) and not any("connect" in line.lower() or _NOT_UP.search(line) for line in last_lines):
        named = [service for service in named if re.search(rf"\b{re.escape(service.ref.name)}\b", diagnosis.symptom)]
    return _of_others(named, facts)


def lack_in(diagnosis: Diagnosis) -> Lack | None:
    """What a probe says of a container's own port is no complaint of the application's."""
    if diagnosis.code is Code.NOT_READY:
        return Lack.SERVER
    own_words = diagnosis if diagnosis.code is Code.CRASH else replace(diagnosis, symptom="")
    is_of_another_host = any(not _LOOPBACK.search(line) for line in network_complaints(own_words))
    if is_of_another_host or _NOT_UP.search(own_words.symptom):
        return Lack.SERVER
    return Lack.SCHEMA if _OLD_SCHEMA.search(own_words.symptom) else None


def may_mean_its_own_pod(diagnosis: Diagnosis) -> bool:
    complaints = network_complaints(diagnosis) if diagnosis.code is Code.CRASH else []
    return bool(complaints) and (not names_a_host(complaints) or any(map(_LOOPBACK.search, complaints)))


def names_a_host(complaints: Sequence[str]) -> bool:
    return any(_WITH_A_PORT.search(line) or _UNRESOLVED.search(line) for line in complaints)


def _named_in_variables(facts: PodFacts) -> list[Entry]:
    template = facts.template
    if not (template and template.hosts):
        return []
    services = those_known(facts.lookup.all(kinds.SERVICE, facts.ref.namespace))
    return [service for service in services if service.ref.name in template.hosts]


def _of_others(services: Sequence[Entry], facts: PodFacts) -> list[Entry]:
    """Those that lead to pods, and not to this one."""
    for service in services:
        facts.lookup.rely_on(service)
    labels = facts.pod.metadata.labels
    return [service for service in services if (selector := selector_of(service)) and not selector.matches(labels)]


def _found(pattern: re.Pattern[str], lines: Sequence[str]) -> list[str]:
    return [word.rstrip(".") for line in lines for word in pattern.findall(line)]


def _local_names(hosts: Sequence[str], namespace: str) -> Iterator[str]:
    """The names of the Services of this namespace that the hosts stand for. A name with no dot can be nothing else."""
    for host in hosts:
        name, *domain = host.split(".")
        if name not in _NO_HOSTS and domain[:2] in ([], [namespace], [namespace, "svc"]):
            yield name
