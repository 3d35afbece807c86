"""Plays the controllers and the kubelet of an in-memory cluster, one scripted move at a time."""

import uuid
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

from kdtui.cluster.memory.cluster import MemoryCluster, RunLog
from kdtui.model.kubernetes.json_values import Document
from kdtui.model.kubernetes.kinds import EVENT, POD, Kind
from kdtui.model.logs.lines import stamped
from kdtui.model.time import Clock, rfc3339


class Simulator:
    def __init__(self, cluster: MemoryCluster, clock: Clock, namespace: str) -> None:
        self.cluster = cluster
        self.clock = clock
        self.namespace = namespace
        self._serial = count(1)

    def create(self, kind: Kind, name: str, owner: Document | None = None, **fields: Any) -> Document:
        metadata: Document = {
            "name": name,
            "uid": str(uuid.UUID(int=next(self._serial))),
            "creationTimestamp": self._now(),
        }
        if kind.namespaced:
            metadata["namespace"] = self.namespace
        if owner:
            metadata["ownerReferences"] = [reference_to(owner)]
        document = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata}
        self.cluster.serve(kind)
        self.update(document, **fields)
        return document

    def update(self, document: Document, **fields: Any) -> None:
        """Mappings merge one level deep; other values replace."""
        for key, value in fields.items():
            document[key] = {**document.get(key, {}), **value} if isinstance(value, dict) else value
        self.cluster.put(document)

    def delete(self, document: Document) -> None:
        self.cluster.put(document, deleted=True)

    def has(self, document: Document) -> bool:
        """False once anyone has deleted it."""
        return self.cluster.holds(document)

    def is_alive(self, document: Document) -> bool:
        return self.has(document) and "deletionTimestamp" not in document["metadata"]

    def begin_deleting(self, document: Document) -> None:
        self.update(document, metadata={"deletionTimestamp": self._now()})

    def warn(self, about: Document, reason: str, message: str) -> Document:
        involved = {**reference_to(about), "namespace": self.namespace}
        name = f"{involved['name']}.{next(self._serial)}"
        return self.create(EVENT, name, type="Warning", reason=reason, message=message, involvedObject=involved)

    def pod(
        self,
        name: str,
        owner: Document | None = None,
        *,
        containers: Sequence[str | Document] = ("app",),
        init: Sequence[str | Document] = (),
        labels: dict[str, str] | None = None,
    ) -> Document:
        """A pod whose containers all wait."""
        regular_specs = [_container_spec(container) for container in containers]
        init_specs = [_container_spec(container) for container in init]
        spec = {"nodeName": "node-1", "containers": regular_specs, "initContainers": init_specs}
        status = {
            "phase": "Pending",
            "containerStatuses": [_waiting_status(container, "ContainerCreating") for container in regular_specs],
            "initContainerStatuses": [_waiting_status(container, "PodInitializing") for container in init_specs],
        }
        return self.create(POD, name, owner, metadata={"labels": labels or {}}, spec=spec, status=status)

    def start(self, pod: Document, container: str = "", *, ready: bool = True) -> None:
        status = _status(pod, container)
        runs = self.cluster.run_logs.setdefault(pod["metadata"]["uid"], {}).setdefault(status["name"], [])
        runs.append(RunLog())
        if "containerID" in status:
            status["restartCount"] += 1
        del runs[:-2]  # The kubelet keeps only the current run and the one before.
        status["containerID"] = f"memory://{next(self._serial)}"
        self._enter(pod, status, {"running": {"startedAt": self._now()}}, ready=ready)

    def log(self, pod: Document, *messages: str, container: str = "") -> None:
        self.run_log(pod, container).write([stamped(self.clock(), message) for message in messages])

    def exit(self, pod: Document, code: int, container: str = "", *, reason: str = "", final: bool = False) -> None:
        """With `final`, the pod ends too."""
        status = _status(pod, container)
        self.run_log(pod, container).write([], end=True)
        ended = {
            "exitCode": code,
            "reason": reason or ("Error" if code else "Completed"),
            "startedAt": status["state"]["running"]["startedAt"],
            "finishedAt": self._now(),
            "containerID": status["containerID"],
        }
        if final:
            pod["status"]["phase"] = "Failed" if code else "Succeeded"
        self._enter(pod, status, {"terminated": ended}, ready=False)

    def wait(self, pod: Document, reason: str, container: str = "", message: str = "") -> None:
        self._enter(pod, _status(pod, container), {"waiting": {"reason": reason, "message": message}}, ready=False)

    def listen(self, pod: Document, port: int, serve: Callable[[bytes], bytes]) -> None:
        self.cluster.servers.setdefault(pod["metadata"]["uid"], {})[port] = serve

    def run_log(self, pod: Document, container: str = "") -> RunLog:
        return self.cluster.run_logs[pod["metadata"]["uid"]][_status(pod, container)["name"]][-1]

    def _enter(self, pod: Document, status: Document, state: Document, *, ready: bool) -> None:
        if "terminated" in status["state"]:
            status["lastState"] = status["state"]
        status |= {"state": state, "ready": ready, "started": "running" in state}
        regular = pod["status"]["containerStatuses"]
        all_started = all("containerID" in container for container in regular)
        all_ready = all(container.get("ready") for container in regular)
        if pod["status"]["phase"] == "Pending" and all_started:
            pod["status"]["phase"] = "Running"
        self.update(pod, status={"conditions": [{"type": "Ready", "status": str(all_ready)}]})

    def _now(self) -> str:
        return rfc3339(self.clock().replace(microsecond=0))


def reference_to(owner: Document) -> Document:
    identity = {key: owner["metadata"][key] for key in ("name", "uid")}
    return {"apiVersion": owner["apiVersion"], "kind": owner["kind"], **identity, "controller": True}


def _container_spec(container: str | Document) -> Document:
    if isinstance(container, str):
        return {"name": container, "image": f"{container}:1"}
    return container


def _waiting_status(container: Document, reason: str) -> Document:
    return {"name": container["name"], "restartCount": 0, "state": {"waiting": {"reason": reason}}}


def _status(pod: Document, container: str) -> Document:
    """With no name, the first regular container's."""
    statuses: list[Document] = []
    for key in ("containerStatuses", "initContainerStatuses", "ephemeralContainerStatuses"):
        statuses += pod["status"].get(key, [])
    if not container:
        return statuses[0]
    return next(status for status in statuses if status["name"] == container)
