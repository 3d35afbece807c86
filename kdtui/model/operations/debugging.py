"""A debug container: an ephemeral one that brings a shell, and shares the processes of a container with none."""

from msgspec import Struct

from kdtui.model.errors import InputError, KdtuiError
from kdtui.model.kubernetes.json_values import Document
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.operations.shells import Site, container_named

_NONROOT = 65532  # The user of distroless images.
_RESTRICTED = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}
_ON_ITS_WAY = ("", "ContainerCreating", "PodInitializing")


class Debugger(Struct, frozen=True):
    target: Site
    name: str
    image: str
    security: Document
    warnings: tuple[str, ...] = ()

    @property
    def site(self) -> Site:
        return Site(self.target.context, self.target.pod, self.name)

    @property
    def effect(self) -> str:
        user = f" as user {self.security['runAsUser']}" if "runAsUser" in self.security else ""
        return f"adds container {self.name}, which runs {self.image}{user} beside {self.target.container}."


def debuggers_for(target: Site, live: Document, name: str, image: str) -> tuple[Debugger, Debugger]:
    """One with the runtime's usual privileges, and one that Pod Security's restricted level admits."""
    if image.split() != [image]:
        raise InputError(f'"{image}" is not an image name.')
    identity = _identity_of(live, target.container)
    has_own_user = bool(identity.get("runAsUser"))
    nonroot = identity if has_own_user else {"runAsUser": _NONROOT, "runAsGroup": _NONROOT}
    # The kubelet would refuse an image that runs as root, as most debug images do.
    pod_forbids_root = live["spec"].get("securityContext", {}).get("runAsNonRoot")
    for_ever = "A debug container can never be removed. It stays in the pod's spec until the pod is deleted."
    unprivileged = "The cluster's policy admits it only with no privileges."
    return (
        Debugger(target, name, image, nonroot if pod_forbids_root else identity, (for_ever,)),
        Debugger(target, name, image, nonroot | _RESTRICTED, (for_ever, unprivileged)),
    )


def patch_that_adds(debugger: Debugger, live: Document) -> Document:
    """A merge patch replaces a list, so it has those that are there."""
    container = {
        "name": debugger.name,
        "image": debugger.image,
        "command": ["sh", "-c", "read line"],
        "stdin": True,
        "tty": True,
        "targetContainerName": debugger.target.container,
        "securityContext": debugger.security,
    }
    return {"spec": {"ephemeralContainers": [*live["spec"].get("ephemeralContainers", ()), container]}}


def has_started(debugger: Debugger, pod: Pod) -> bool:
    """Raises `KdtuiError` with the kubelet's reason if it cannot."""
    state = container_named(pod, debugger.name).status.state
    which = f"Debug container {debugger.name} ({debugger.image})"
    if state.terminated:
        raise KdtuiError(f"{which} has ended: {state.terminated}. {state.terminated.message}".strip())
    if state.waiting and state.waiting.reason not in _ON_ITS_WAY:
        raise KdtuiError(f"{which} cannot start: {state.waiting.reason}. {state.waiting.message}".strip())
    if pod.finished or pod.deleting:
        raise KdtuiError(f"{which} is of no use, since its pod is ending.")
    return state.running is not None


def _identity_of(live: Document, container: str) -> Document:
    """Only a process of the same user and group may read the container's files under /proc."""
    spec, status = live["spec"], live.get("status", {})
    reported = _named(status, container, "containerStatuses", "initContainerStatuses").get("user", {}).get("linux")
    if reported:
        return {"runAsUser": reported["uid"], "runAsGroup": reported["gid"]}
    own = _named(spec, container, "containers", "initContainers").get("securityContext", {})
    declared = spec.get("securityContext", {}) | own
    return {key: declared[key] for key in ("runAsUser", "runAsGroup") if key in declared}


def _named(parent: Document, name: str, *lists: str) -> Document:
    return next((item for key in lists for item in parent.get(key, ()) if item["name"] == name), {})
