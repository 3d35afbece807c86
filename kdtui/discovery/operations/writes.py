"""The writes that actions are made of."""

from collections.abc import Callable

from kdtui.cluster.errors import NotFound
from kdtui.cluster.protocol import Cluster, Written
from kdtui.discovery.operations.writer import Fate, Write
from kdtui.model.errors import KdtuiError
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.json_values import Document
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.objects import ACTION_MANAGER, Ref
from kdtui.model.operations.deployers import handed_over
from kdtui.model.operations.prediction import has_patch
from kdtui.model.operations.steps import Step


def at_version_of(live: Document, change: Document) -> Document:
    """The server refuses a change that carries any `resourceVersion` but the object's own."""
    version = {key: live["metadata"][key] for key in ["resourceVersion"] if key in live["metadata"]}
    return change | {"metadata": change.get("metadata", {}) | version}


def the_same_object(ref: Ref, live: Document | None) -> Document:
    if live is None:
        raise NotFound(f"{ref} has been deleted. Nothing was done.")
    if live["metadata"].get("uid") != ref.uid:
        raise NotFound(f"{ref} has been deleted, and another has its name now. Nothing was done.")
    return live


class Patch(Write):
    """A step's patch, for the object as it was when the step was worked out."""

    def __init__(self, kind: Kind, ref: Ref, step: Step, check: Callable[[Document | None], Document]) -> None:
        """`check` raises if the object is no longer that."""
        super().__init__(kind, ref)
        self._step = step
        self._patch = step.patch or {}
        self._check = check

    async def send(self, cluster: Cluster, live: Document | None) -> Written:
        step, change = self._step, at_version_of(self._check(live), self._patch)
        return await cluster.patch(
            self.kind, self.ref, change, dry_run=False, manager=step.manager, subresource=step.subresource
        )

    async def fate(self, cluster: Cluster, before: Document | None, now: Document | None) -> Fate:
        try:
            if has_patch(the_same_object(self.ref, now).get("spec"), self._patch["spec"]):
                return Fate.MADE
            self._check(now)
        except KdtuiError:
            return Fate.UNKNOWN
        return Fate.NOT_MADE


class HandOver(Write):
    """Gives the fields that a rollback wrote to the tool that deploys the workload."""

    async def send(self, cluster: Cluster, live: Document | None) -> Written:
        live = the_same_object(self.ref, live)
        if not (entries := handed_over(live)):
            return Written(live)
        change = at_version_of(live, {"metadata": {"managedFields": entries}})
        return await cluster.patch(self.kind, self.ref, change, dry_run=False)

    async def fate(self, cluster: Cluster, before: Document | None, now: Document | None) -> Fate:
        return Fate.NOT_MADE if now and handed_over(now) else Fate.MADE


class CreateJob(Write):
    """Its name is its precondition, so a repeated request cannot start a second Job."""

    needs_the_object = False

    def __init__(self, job: Document) -> None:
        metadata = job["metadata"]
        super().__init__(kinds.JOB, Ref(job["apiVersion"], job["kind"], metadata["namespace"], metadata["name"]))
        self._job = job

    async def send(self, cluster: Cluster, live: Document | None) -> Written:
        if live:
            raise KdtuiError(f"{self.ref} exists already. Nothing was done, so try again.")
        return await cluster.create(self.kind, self._job, manager=ACTION_MANAGER)

    async def fate(self, cluster: Cluster, before: Document | None, now: Document | None) -> Fate:
        return Fate.MADE if now else Fate.NOT_MADE


class DeletePod(Write):
    """Raises `NotFound` if the pod is gone already."""

    needs_the_object = False

    def __init__(self, pod: Ref) -> None:
        super().__init__(kinds.POD, pod)

    async def send(self, cluster: Cluster, live: Document | None) -> Written:
        if live:
            the_same_object(self.ref, live)
        await cluster.delete(self.kind, self.ref)
        return Written({})

    async def fate(self, cluster: Cluster, before: Document | None, now: Document | None) -> Fate:
        metadata = now["metadata"] if now else {}
        is_still_there = metadata.get("uid") == self.ref.uid and not metadata.get("deletionTimestamp")
        return Fate.NOT_MADE if is_still_there else Fate.MADE
