"""The rules for Ingresses and routes as neighbours."""

from datetime import timedelta

from kdtui.model.errors import did_you_mean
from kdtui.model.health.commands import kubectl
from kdtui.model.health.configuration import missing_secret
from kdtui.model.health.edges import Backend, Key, backends_of
from kdtui.model.health.lookup import Lookup
from kdtui.model.health.producers import judge_custom
from kdtui.model.health.rules import at_rest, failing
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import mappings
from kdtui.model.tree import Entry
from kdtui.model.verdict import HEALTHY, Diagnosis, Verdict

_TIME_FOR_AN_ADDRESS = timedelta(seconds=60)


def judge_ingress(ingress: Entry, around: Lookup) -> Verdict:
    return _leads_nowhere(ingress, around) or _lacks_its_certificate(ingress, around) or _is_unserved(ingress, around)


def judge_route(route: Entry, around: Lookup) -> Verdict:
    return _leads_nowhere(route, around) or judge_custom(route)


def _leads_nowhere(entry: Entry, around: Lookup) -> Verdict | None:
    for backend in backends_of(entry):
        if message := _why_unusable(backend, entry.ref.namespace, around):
            fix = f"Correct the backend, or make it: {kubectl('edit', entry.ref)}"
            return failing(Diagnosis("no-backend", entry.ref, message, next=fix))
    return None


def _why_unusable(backend: Backend, namespace: str, around: Lookup) -> str:
    key = Key(kinds.SERVICE.name, namespace, backend.service)
    if around.lacks(key):
        hint = did_you_mean(backend.service, (each.ref.name for each in around.all(key.kind, namespace)))
        return f"it leads to Service/{backend.service}, which does not exist.{hint}".removesuffix(".")
    service = around.get(key)
    if not service or backend.port is None or service.resource.get("spec.type") == "ExternalName":
        return ""
    ports = mappings(service.resource.get("spec.ports"))
    # Some controllers take a target port too.
    if any(backend.port in (port.get("port"), port.get("name"), port.get("targetPort")) for port in ports):
        return ""
    there_are = ", ".join(str(port.get("port")) for port in ports) or "none"
    return f"it leads to port {backend.port} of {service.ref}, which has only {there_are}"


def _lacks_its_certificate(ingress: Entry, around: Lookup) -> Verdict | None:
    for tls in mappings(ingress.resource.get("spec.tls")):
        name = tls.get("secretName")
        answer = around.ask(kinds.SECRET, ingress.ref.namespace, name) if isinstance(name, str) and name else None
        if not answer or answer.entry:
            continue
        chain, fix = missing_secret(ingress.ref.namespace, str(name), around)
        message = f"its TLS Secret {name} does not exist"
        if len(chain) == 1:  # It may be on its way, and a controller serves its default certificate meanwhile.
            return at_rest(message)
        return failing(
            Diagnosis("missing-config", ingress.ref, f"{message}: {chain[-1].message}", next=fix, chain=chain)
        )
    return None


def _is_unserved(ingress: Entry, around: Lookup) -> Verdict:
    """Only a hint, since a controller can serve a class that has no object."""
    name = ingress.resource.get("spec.ingressClassName")
    if ingress.resource.get("status.loadBalancer.ingress") or not isinstance(name, str):
        return HEALTHY
    due = ingress.metadata.created + _TIME_FOR_AN_ADDRESS
    if around.now < due:
        around.look_again(due)
        return HEALTHY
    answer = around.ask(kinds.INGRESS_CLASS, "", name)
    return (
        at_rest(f"it has no address, and there is no IngressClass {name}") if answer and not answer.entry else HEALTHY
    )
