"""The writes that actions are made of."""

from collections.abc import Callable

from kdtui.cluster.errors import Forbidden, NotFound
from kdtui.cluster.protocol import Cluster, Query, Written
from kdtui.discovery.operations.writer import Fate, Write
from kdtui.model.errors import KdtuiError
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.json_values import Document
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.objects import ACTION_MANAGER, ROLLBACK_MANAGER, Ref, Resource
from kdtui.model.operations.applied import Undo
from kdtui.model.operations.prediction import has_patch
from kdtui.model.operations.rollback import is_as_applied, restoring
from kdtui.model.operations.steps import Step


def at_version_of(live: Document, change: Document) -> Document:
    """The server refuses a change that carries any `resourceVersion` but the object's own."""
    version = {key: live["metadata"][key] for key in ["resourceVersion"] if key in live["metadata"]}
    return change | {"metadata": change.get("metadata", {}) | version}


async def read_as_a_writer(cluster: Cluster, write: Write) -> Document:
    """A role may write what it may not get. The answer to any patch is the object."""
    try:
        return await cluster.read(Query(write.kind, write.ref.namespace, Resource), write.ref.name)
    except Forbidden:
        return (await cluster.patch(write.kind, write.ref, {}, dry_run=True)).document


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
            if has_patch(the_same_object(self.ref, now), self._patch | {"metadata": {}}):
                return Fate.MADE
            self._check(now)
        except KdtuiError:
            return Fate.UNKNOWN
        return Fate.NOT_MADE


class Restore(Write):
    """Takes back what an apply did to an object that keeps no revisions."""

    def __init__(self, kind: Kind, ref: Ref, undo: Undo) -> None:
        super().__init__(kind, ref)
        self._undo = undo

    async def read(self, cluster: Cluster) -> Document:
        return await read_as_a_writer(cluster, self)

    async def send(self, cluster: Cluster, live: Document | None) -> Written:
        live = the_same_object(self.ref, live)
        if not is_as_applied(self._undo, live):
            raise KdtuiError("Someone has changed it since the apply, and their change stays.")
        change = at_version_of(live, restoring(self._undo))
        return await cluster.patch(self.kind, self.ref, change, dry_run=False, manager=ROLLBACK_MANAGER)

    async def fate(self, cluster: Cluster, before: Document | None, now: Document | None) -> Fate:
        if now and has_patch(now, restoring(self._undo)):
            return Fate.MADE
        return Fate.NOT_MADE if now and is_as_applied(self._undo, now) else Fate.UNKNOWN


class HandOver(Write):
    """Gives the fields that a rollback wrote to the tool that deploys the object."""

    def __init__(self, kind: Kind, ref: Ref, managers_of: Callable[[Document], list[Document] | None]) -> None:
        """`managers_of` gives an object's `managedFields` as they should be, or None if they are to stay."""
        super().__init__(kind, ref)
        self._managers_of = managers_of

    async def read(self, cluster: Cluster) -> Document:
        return await read_as_a_writer(cluster, self)

    async def send(self, cluster: Cluster, live: Document | None) -> Written:
        live = the_same_object(self.ref, live)
        if not (entries := self._managers_of(live)):
            return Written(live)
        change = at_version_of(live, {"metadata": {"managedFields": entries}})
        return await cluster.patch(self.kind, self.ref, change, dry_run=False)

    async def fate(self, cluster: Cluster, before: Document | None, now: Document | None) -> Fate:
        return Fate.NOT_MADE if now and self._managers_of(now) else Fate.MADE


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
