"""Plays the controller of one Deployment in the demo: a rolling update, with one pod to spare."""

from collections.abc import Callable

from msgspec import Struct

from kdtui.cluster.memory.simulator import Simulator
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.json_values import Document

_REVISION = "deployment.kubernetes.io/revision"
_MOST_PODS = 20
_MOST_REVISIONS = 5


class _ReplicaSet(Struct):
    document: Document
    template: Document
    pods: list[Document]

    @property
    def number(self) -> int:
        return int(self.document["metadata"]["annotations"][_REVISION])


class DeploymentController:
    def __init__(self, simulator: Simulator, name: str, random_letters: Callable[[int], str]) -> None:
        self._simulator = simulator
        self._name = name
        self._random_letters = random_letters
        self._sets: list[_ReplicaSet] = []  # Oldest first.

    @property
    def deployment(self) -> Document:
        return self._simulator.cluster.document(kinds.DEPLOYMENT, self._simulator.namespace, self._name)

    @property
    def pods(self) -> list[Document]:
        return [pod for replica_set in self._sets for pod in replica_set.pods]

    def reconcile(self) -> list[Document]:
        """Marks the pods that are to go as terminating. Gives those that it made, for a kubelet to start."""
        deployment = self.deployment
        for replica_set in self._sets:
            replica_set.pods = [pod for pod in replica_set.pods if self._simulator.is_alive(pod)]
        if not (self._sets and deployment["spec"].get("paused")):
            self._put_last(deployment)
        wanted = _wanted(deployment)
        self._retire_surplus(wanted)
        newest = self._sets[-1]
        lacking = min(wanted - len(newest.pods), wanted + 1 - len(self.pods))
        made = [self._pod_of(newest) for _ in range(lacking)]
        newest.pods += made
        self.report()
        return made

    def _put_last(self, deployment: Document) -> None:
        """The ReplicaSet of the present template gets the next number, whether it is new or is used again."""
        template = deployment["spec"]["template"]
        if self._sets and self._sets[-1].template == template:
            return
        number = self._sets[-1].number + 1 if self._sets else 1
        present = next((replica_set for replica_set in self._sets if replica_set.template == template), None)
        if present:
            self._sets.remove(present)
        else:
            name = f"{self._name}-{self._random_letters(4)}"
            labels = template.get("metadata", {}).get("labels", {})
            fields = {"metadata": {"labels": labels}, "spec": {"template": template}}
            present = _ReplicaSet(self._simulator.create(kinds.REPLICA_SET, name, deployment, **fields), template, [])
        self._simulator.update(present.document, metadata={"annotations": {_REVISION: str(number)}})
        self._sets.append(present)
        if len(self._sets) > _MOST_REVISIONS and not self._sets[0].pods:
            self._simulator.delete(self._sets.pop(0).document)

    def _retire_surplus(self, wanted: int) -> None:
        *older, newest = self._sets
        for pod in newest.pods[wanted:]:
            self._retire(newest, pod)
        for replica_set in older:
            for pod in list(replica_set.pods):
                if not _is_ready(pod) or sum(map(_is_ready, self.pods)) > wanted:
                    self._retire(replica_set, pod)

    def _retire(self, owner: _ReplicaSet, pod: Document) -> None:
        owner.pods.remove(pod)
        self._simulator.begin_deleting(pod)

    def _pod_of(self, owner: _ReplicaSet) -> Document:
        metadata, spec = owner.document["metadata"], owner.template["spec"]
        return self._simulator.pod(
            f"{metadata['name']}-{self._random_letters(5)}",
            owner.document,
            containers=spec["containers"],
            init=spec.get("initContainers", ()),
            labels=metadata["labels"] | {"pod-template-hash": metadata["name"].rpartition("-")[2]},
        )

    def report(self) -> None:
        deployment = self.deployment
        wanted = _wanted(deployment)
        newest = self._sets[-1]
        for replica_set in self._sets:
            self._write(
                replica_set.document, spec={"replicas": len(replica_set.pods)}, status=_counts(replica_set.pods)
            )
        counts = _counts(self.pods)
        conditions = [
            {"type": "Available", "status": str(counts["readyReplicas"] >= wanted)},
            {
                "type": "Progressing",
                "status": "True",
                "reason": "NewReplicaSetAvailable" if self.pods == newest.pods else "ReplicaSetUpdated",
            },
        ]
        generation = deployment["metadata"]["generation"]
        status = {"updatedReplicas": len(newest.pods), "observedGeneration": generation, "conditions": conditions}
        self._write(deployment, metadata={"annotations": {_REVISION: str(newest.number)}}, status=counts | status)

    def _write(self, document: Document, **fields: Document) -> None:
        """Only what is news, so that a demo at rest is quiet."""
        if any(document.get(key, {}) | value != document.get(key) for key, value in fields.items()):
            self._simulator.update(document, **fields)


def _wanted(deployment: Document) -> int:
    replicas: int = deployment["spec"].get("replicas", 1)
    return min(replicas, _MOST_PODS)


def _counts(pods: list[Document]) -> Document:
    ready = sum(map(_is_ready, pods))
    return {
        "replicas": len(pods),
        "fullyLabeledReplicas": len(pods),
        "readyReplicas": ready,
        "availableReplicas": ready,
    }


def _is_ready(pod: Document) -> bool:
    return {"type": "Ready", "status": "True"} in pod["status"].get("conditions", ())
