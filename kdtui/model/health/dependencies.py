"""Follows a pod that cannot reach something to the Service that it means, and to why that one has no ready pod."""

import re
from collections.abc import Sequence

from kdtui.model.errors import did_you_mean
from kdtui.model.health.commands import kubectl
from kdtui.model.health.configuration import Trail
from kdtui.model.health.edges import Key, selector_of
from kdtui.model.health.lookup import Lookup
from kdtui.model.health.traffic import judge_service, selects_nothing
from kdtui.model.health.workload import Workload
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.patterns import lazy_pattern
from kdtui.model.tree import Entry
from kdtui.model.verdict import Diagnosis, Health, Link, worst

CANNOT_REACH = lazy_pattern(
    r"refused|ECONN|ENOTFOUND|EAI_AGAIN|EHOSTUNREACH|ETIMEDOUT|no such host|timed? ?out|unreachable|no route to host"
    r"|(?:could not|cannot|can't|failed to|unable to) (?:connect|reach|resolve|translate host)|UnknownHost|bad address"
    r"|Name or service not known|name resolution|waiting for|dial tcp|deadline exceeded|ConnectException",
    re.IGNORECASE,
)
_UNRESOLVED = lazy_pattern(
    r"(?:lookup|ENOTFOUND|EAI_AGAIN|UnknownHostException:|bad address|translate host name|resolve host:?) ['\"]?"
    r"([a-z][a-z0-9.-]{0,252})"
)
_WORD = lazy_pattern(r"\d{1,3}(?:\.\d{1,3}){3}|[A-Za-z0-9][\w.-]*")
_NO_HOSTS = ("localhost", "failed", "for", "of", "error", "timed", "timeout", "on", "in")  # As in "lookup failed".
_MOST_PODS_JUDGED = 20


def unreachable_service(symptom: Diagnosis, workload: Workload, around: Lookup) -> tuple[Trail, Entry | None]:
    """With the pod at the end of the chain, if there is one. If two Services tie, neither is named."""
    complaints = [line for line in (symptom.message, *symptom.evidence) if CANNOT_REACH.search(line[:2000])]
    if not complaints:
        return ((), ""), None
    namespace = workload.namespace
    absent = _absent_service(complaints, namespace, around)
    if absent[0]:
        return absent, None
    others = [
        each for each in around.all(kinds.SERVICE.name, namespace) if not workload.is_selected_by(selector_of(each))
    ]
    # What the message names outranks what the variables do.
    named = _named_in(complaints, others, namespace)
    hosts = {host for template in workload.templates for host in template.hosts}
    suspects = named or ([] if _names_a_host(complaints) else [each for each in others if each.ref.name in hosts])
    broken = [found for service in suspects if (found := _why_down(service, around))]
    return broken[0] if len(broken) == 1 else (((), ""), None)


def _named_in(lines: Sequence[str], services: Sequence[Entry], namespace: str) -> list[Entry]:
    words = {word.rstrip(".") for line in lines for word in _WORD.findall(line[:2000])}
    local = {word.partition(".")[0] for word in words if word.split(".")[1:2] in ([], [namespace])}
    return [
        each for each in services if each.ref.name in local or each.resource.get("spec.clusterIP") in words - {"None"}
    ]


def _names_a_host(lines: Sequence[str]) -> bool:
    """An address with a port, which is then no Service of this namespace."""
    return any(
        re.search(r"[\w\]]:\d{2,5}\b(?![:.]\d)", line[:2000]) or _UNRESOLVED.search(line[:2000]) for line in lines
    )


def _why_down(service: Entry, around: Lookup) -> tuple[Trail, Entry | None] | None:
    selector = selector_of(service)
    if not selector:
        return None
    selected = around.pods(service.ref.namespace, selector)
    live = [pod for pod in selected if isinstance(pod.object, Pod) and not (pod.object.finished or pod.object.deleting)]
    if not live:
        diagnosis = selects_nothing(service, selector, around)
        return ((Link(service.ref, "it has no pod"),), diagnosis.next), None
    verdicts = [around.judge_pod(pod) for pod in live[:_MOST_PODS_JUDGED]]
    if any(verdict.health is Health.HEALTHY for verdict in verdicts):
        fault = judge_service(service, live, around).diagnosis
        return (
            (((Link(service.ref, fault.message),), fault.next), None) if fault and fault.code == "wrong-port" else None
        )
    empty = Link(service.ref, "it has no ready pod")
    if not (fault := worst(verdicts).diagnosis):
        return ((empty,), kubectl("describe", service.ref)), None
    culprit = next(pod for pod in live if pod.ref == fault.subject)
    return ((empty, Link(fault.subject, fault.message)), fault.next), culprit


def _absent_service(lines: Sequence[str], namespace: str, around: Lookup) -> Trail:
    """A name with no dot can only be that of a Service here."""
    for name in (name.rstrip(".") for line in lines for name in _UNRESOLVED.findall(line[:2000])):
        if "." not in name and name not in _NO_HOSTS and around.lacks(Key(kinds.SERVICE.name, namespace, name)):
            hint = did_you_mean(name, (each.ref.name for each in around.all(kinds.SERVICE.name, namespace)))
            absent = Link(Ref("v1", kinds.SERVICE.name, namespace, name), f"it does not exist.{hint}".removesuffix("."))
            return (absent,), f"Make it, or correct its name: {kubectl('get', Ref('v1', absent.ref.kind, namespace))}"
    return (), ""
