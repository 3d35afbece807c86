"""Chooses the pod and port for a forward's next connection."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from kdtui.model import kinds
from kdtui.model.errors import InputError
from kdtui.model.forward import Forward
from kdtui.model.objects import Ref
from kdtui.model.pod import Pod, Port
from kdtui.model.tree import SpecStatus, TreeNode
from kdtui.model.workload import newest_revisions


class Route(Struct, frozen=True):
    pod: Ref
    port: int


def route(status: SpecStatus, forward: Forward) -> Route | None:
    """None while no pod is ready. Raises `InputError` if the pods have no such TCP port."""
    nodes = [it.node for it in status.pods if not it.node.entry.deleted and _is_under(it.path, it.node, forward.via)]
    remote = forward.remote
    if through := _service_port(status, forward):
        selector, entry = through
        if entry.get("protocol", "TCP") != "TCP":
            raise _not_tcp(remote, entry["protocol"])
        nodes = [it.node for it in status.pods if selector.items() <= it.node.entry.metadata.labels.items()]
        remote = entry.get("targetPort") or entry["port"]
    elif remote and nodes and not any(it.pod and _declared(it.pod, remote) for it in nodes):
        _check_service_has(status, forward)
    # In a spec with several workloads, the port tells which one is meant.
    nodes = [node for node in nodes if node.pod and _declared(node.pod, remote or forward.local)] or nodes
    if not nodes:
        return None
    newest = newest_revisions([status])
    best = max(nodes, key=lambda it: (_is_ready(it), it.ref.uid in newest, it.entry.metadata.created, it.ref.name))
    assert best.pod
    port = _port(best.pod, remote, forward.local)
    return Route(best.ref, port) if _is_ready(best) else None


def offered_ports(node: TreeNode) -> list[Port]:
    """A Service's own ports, else those that the pods under `node` declare."""
    if node.ref.is_a(kinds.SERVICE):
        ports = [Port(it["port"], it.get("name", ""), it.get("protocol", "TCP")) for it in _service_ports(node)]
    else:
        ports = [port for each in node.walk() if each.pod for port in _ports(each.pod)]
    return [port for port in dict.fromkeys(ports) if port.protocol == "TCP"]


def _is_under(path: tuple[Ref, ...], pod: TreeNode, via: str) -> bool:
    return not via or via in map(str, (*path, pod.ref))


def _is_ready(node: TreeNode) -> bool:
    if not (pod := node.pod) or pod.deleting or node.entry.deleted:
        return False
    return pod.status.phase == "Running" and pod.ready


def _service_ports(node: TreeNode) -> list[dict[str, Any]]:
    return list(node.entry.resource.get("spec.ports", []))


def _service_port(status: SpecStatus, forward: Forward) -> tuple[dict[str, str], dict[str, Any]] | None:
    """The selector and the port entry of the Service that the forward means, if it means one."""
    services = [it for it in status.roots if it.ref.is_a(kinds.SERVICE) and forward.via in ("", str(it.ref))]
    entries = [
        (selector, entry)
        for service in services
        if (selector := service.entry.resource.get("spec.selector"))
        for entry in sorted(_service_ports(service), key=lambda entry: entry.get("protocol", "TCP") != "TCP")
    ]
    named = (pair for pair in entries if (forward.remote or forward.local) in (pair[1]["port"], pair[1].get("name")))
    return next(named, entries[0] if entries and not forward.remote else None)


def _check_service_has(status: SpecStatus, forward: Forward) -> None:
    """Where a Service alone is meant, a port that neither it nor its pods know is a mistake."""
    meant = [root for root in status.roots if forward.via in ("", str(root.ref))]
    if len(meant) == 1 and meant[0].ref.is_a(kinds.SERVICE) and (ports := _service_ports(meant[0])):
        known = ", ".join(str(entry["port"]) for entry in ports)
        raise InputError(f"{meant[0].ref} has no port {forward.remote}. It has: {known}.")


def _ports(pod: Pod) -> Iterator[Port]:
    for role in ("regular", "sidecar"):
        yield from (port for container in pod.containers if container.role == role for port in container.spec.ports)


def _declared(pod: Pod, wanted: int | str) -> list[Port]:
    return [port for port in _ports(pod) if wanted in (port.container_port, port.name)]


def _port(pod: Pod, remote: int | str, local: int) -> int:
    tcp = [port for port in _ports(pod) if port.protocol == "TCP"]
    if not remote:
        numbers = [port.container_port for port in tcp]
        if not (numbers or local):
            raise InputError(f"Pod {pod.metadata.name} declares no port. Name one, as in 8080:80.")
        return local if local in numbers or not numbers else numbers[0]
    if declared := _declared(pod, remote):
        if not (usable := [port for port in declared if port in tcp]):
            raise _not_tcp(remote, declared[0].protocol)
        return usable[0].container_port
    if isinstance(remote, str):
        known = ", ".join(port.name or str(port.container_port) for port in tcp) or "none"
        raise InputError(f'Pod {pod.metadata.name} has no port named "{remote}". It declares: {known}.')
    return remote


def _not_tcp(port: int | str, protocol: str) -> InputError:
    return InputError(f"Port {port} is {protocol}, and Kubernetes forwards only TCP.")
