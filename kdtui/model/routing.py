"""Chooses the pod and port for a forward's next connection."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from msgspec import Struct

from kdtui.model.errors import InputError
from kdtui.model.forward import Forward
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.kubernetes.pod import Pod, Port
from kdtui.model.rollouts.revisions import newest_revisions
from kdtui.model.tree import ListedPod, Presence, SpecStatus, TreeNode


class Route(Struct, frozen=True):
    pod: Ref
    port: int


class _ServicePort(Struct, frozen=True):
    """A port of a Service that has a selector."""

    selector: dict[str, str]
    port: Port
    target: int | str  # The pods' port, by number or by name.


def route(status: SpecStatus, forward: Forward) -> Route | None:
    """None while no pod is ready. Raises `InputError` if none ever can be, or the pods have no such TCP port."""
    nodes, remote = _candidates(status, forward)
    # In a spec with several workloads, the pods that declare the port are the ones meant.
    nodes = _declaring(nodes, remote or forward.local) or nodes
    if not nodes:
        return None
    best = _best(nodes, newest_revisions([status]))
    assert best.pod
    port = _pod_port(best.pod, remote, forward.local)  # A wrong port is reported even while no pod is ready.
    return Route(best.ref, port) if _is_ready(best) else None


def offered_ports(node: TreeNode) -> list[Port]:
    """A Service's own ports, else those that the pods under `node` declare."""
    ports: list[Port] = []
    if node.ref.is_a(kinds.SERVICE):
        ports += map(_port_of_entry, _port_entries(node))
    else:
        for descendant in node.walk():
            if descendant.pod:
                ports += _ports(descendant.pod)
    return _only_tcp(dict.fromkeys(ports))


def _candidates(status: SpecStatus, forward: Forward) -> tuple[list[TreeNode], int | str]:
    """The pods that the forward may lead to, and the port that it asks of them."""
    if service_port := _service_port(status, forward):
        if service_port.port.protocol != "TCP":
            raise _not_tcp(forward.remote, service_port.port.protocol)
        nodes = [listed.node for listed in status.pods if _has_labels(listed.node, service_port.selector)]
        return nodes, service_port.target
    nodes = [listed.node for listed in status.pods if not listed.node.entry.deleted and _is_under(listed, forward.via)]
    if not nodes:
        _refuse_if_no_service_selects(status, forward)
    if forward.remote and nodes and not _declaring(nodes, forward.remote):
        _refuse_if_only_a_service_is_meant(status, forward)
    return nodes, forward.remote


def _best(nodes: list[TreeNode], newest_uids: frozenset[str]) -> TreeNode:
    """A ready pod wins, then one of the newest revision, then the youngest. The name settles a tie."""

    def rank(node: TreeNode) -> tuple[bool, bool, datetime, str]:
        return _is_ready(node), node.ref.uid in newest_uids, node.entry.metadata.created, node.ref.name

    return max(nodes, key=rank)


def _has_labels(node: TreeNode, labels: dict[str, str]) -> bool:
    return labels.items() <= node.entry.metadata.labels.items()


def _is_under(listed: ListedPod, via: str) -> bool:
    """`via` names this pod or one of its parents. An empty one stands for all pods."""
    if not via:
        return True
    return any(str(ref) == via for ref in (*listed.path, listed.node.ref))


def _is_ready(node: TreeNode) -> bool:
    pod = node.pod
    if not pod or pod.deleting or node.entry.deleted:
        return False
    return pod.status.phase == "Running" and pod.ready


def _meant_roots(status: SpecStatus, forward: Forward) -> list[TreeNode]:
    return [root for root in status.roots if forward.via in ("", str(root.ref))]


def _service_port(status: SpecStatus, forward: Forward) -> _ServicePort | None:
    """The Service port that the forward names. One that names no remote port falls back on the first."""
    offered: list[_ServicePort] = []
    for root in _meant_roots(status, forward):
        if root.ref.is_a(kinds.SERVICE):
            offered += _service_ports(root)
    wanted = forward.remote or forward.local
    for service_port in offered:
        if _is_named(service_port.port, wanted):
            return service_port
    if offered and not forward.remote:
        return offered[0]
    return None


def _service_ports(service: TreeNode) -> list[_ServicePort]:
    """TCP comes first, since one number may be offered for UDP too. With no selector, none leads to a pod."""
    selector = service.entry.resource.get("spec.selector")
    if not selector:
        return []
    ports = [
        _ServicePort(selector, _port_of_entry(entry), entry.get("targetPort") or entry["port"])
        for entry in _port_entries(service)
    ]
    return sorted(ports, key=lambda service_port: service_port.port.protocol != "TCP")


def _port_entries(service: TreeNode) -> list[dict[str, Any]]:
    return list(service.entry.resource.get("spec.ports", []))


def _port_of_entry(entry: dict[str, Any]) -> Port:
    return Port(entry["port"], entry.get("name", ""), entry.get("protocol", "TCP"))


def _refuse_if_no_service_selects(status: SpecStatus, forward: Forward) -> None:
    """A tunnel can lead only to a pod, and such a Service names none. Its endpoints are most often outside."""
    roots = _meant_roots(status, forward)
    if not roots or not all(map(_is_service_without_selector, roots)):
        return
    service = roots[0]
    if host := service.entry.resource.get("spec.externalName"):
        raise InputError(f"{service.ref} is only a name for {host}, and a forward can lead only to a pod.")
    raise InputError(f"{service.ref} has no selector, so it names no pod. Forward to a pod or a workload instead.")


def _is_service_without_selector(node: TreeNode) -> bool:
    is_known = node.entry.presence is Presence.WATCHED and bool(node.entry.resource.get("spec"))
    return node.ref.is_a(kinds.SERVICE) and is_known and not node.entry.resource.get("spec.selector")


def _refuse_if_only_a_service_is_meant(status: SpecStatus, forward: Forward) -> None:
    """A pod may listen on a port that it does not declare, but a Service has only the ports that it lists."""
    roots = _meant_roots(status, forward)
    if len(roots) != 1 or not roots[0].ref.is_a(kinds.SERVICE):
        return
    service = roots[0]
    known = ", ".join(str(entry["port"]) for entry in _port_entries(service))
    if known:
        raise InputError(f"{service.ref} has no port {forward.remote}. It has: {known}.")


def _ports(pod: Pod) -> list[Port]:
    """Those of the regular containers, then those of the sidecars."""
    containers = pod.containers
    regular = [container for container in containers if container.role == "regular"]
    sidecars = [container for container in containers if container.role == "sidecar"]
    return [port for container in regular + sidecars for port in container.spec.ports]


def _only_tcp(ports: Iterable[Port]) -> list[Port]:
    return [port for port in ports if port.protocol == "TCP"]


def _is_named(port: Port, wanted: int | str) -> bool:
    return wanted in (port.container_port, port.name)


def _declared(pod: Pod, wanted: int | str) -> list[Port]:
    return [port for port in _ports(pod) if _is_named(port, wanted)]


def _declaring(nodes: list[TreeNode], wanted: int | str) -> list[TreeNode]:
    return [node for node in nodes if node.pod and _declared(node.pod, wanted)]


def _pod_port(pod: Pod, remote: int | str, local: int) -> int:
    if not remote:
        return _default_port(pod, local)
    declared = _declared(pod, remote)
    if usable := _only_tcp(declared):
        return usable[0].container_port
    if declared:
        raise _not_tcp(remote, declared[0].protocol)
    if isinstance(remote, int):
        return remote  # A pod may listen on a port that it does not declare.
    known = ", ".join(port.name or str(port.container_port) for port in _only_tcp(_ports(pod))) or "none"
    raise InputError(f'Pod {pod.metadata.name} has no port named "{remote}". It declares: {known}.')


def _default_port(pod: Pod, local: int) -> int:
    """The local port if the pod declares it or declares none, else the first that it declares."""
    numbers = [port.container_port for port in _only_tcp(_ports(pod))]
    if not numbers and not local:
        raise InputError(f"Pod {pod.metadata.name} declares no port. Name one, as in 8080:80.")
    if not numbers or local in numbers:
        return local
    return numbers[0]


def _not_tcp(port: int | str, protocol: str) -> InputError:
    return InputError(f"Port {port} is {protocol}, and Kubernetes forwards only TCP.")
