"""Every action has two halves. `propose` says what it would do, and `perform` does exactly that, or nothing."""

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from kdtui.cluster.errors import ClusterError, Conflict, NotFound, forbidden
from kdtui.cluster.protocol import Cluster, Query, Right
from kdtui.discovery.connections import Connections
from kdtui.discovery.event_bus import EventBus
from kdtui.model import kinds
from kdtui.model.acting import requests, steps
from kdtui.model.acting.handover import handed_over
from kdtui.model.acting.keepers import who_would_rescale, who_would_undo
from kdtui.model.acting.steps import Step
from kdtui.model.applied import Applied, Outcome
from kdtui.model.changes.history import History, Revision, is_of
from kdtui.model.errors import InputError, KdtuiError
from kdtui.model.events import Acted
from kdtui.model.kinds import Kind
from kdtui.model.objects import ROLLBACK_MANAGER, Document, Ref, Resource
from kdtui.model.pod import Pod
from kdtui.model.relations.edges import label_selector
from kdtui.model.template import template_of

if TYPE_CHECKING:
    from kdtui.discovery.trees.reconciler import Reconciler

_ATTEMPTS = 10  # A controller may write the object's status between the read and the patch.
_SECONDS_TO_BE_OBSERVED = 10


class Proposal(Struct, frozen=True):
    context: str
    ref: Ref
    kind: Kind
    generation: int | None  # As it was when this was worked out.
    step: Step
    warnings: tuple[str, ...]

    @property
    def effect(self) -> str:
        return f"It {self.step.effect}"


class Operator:
    def __init__(self, connections: Connections, events: EventBus) -> None:
        self._connections = connections
        self._events = events

    async def history(self, context: str, ref: Ref) -> History:
        reconciler = await self._connections.open(context)
        return await reconciler.changes.history(ref)

    async def propose(self, context: str, ref: Ref, request: requests.Request) -> Proposal:
        """Changes nothing. Raises `KdtuiError` with the reason if it cannot or may not be done."""
        reconciler = await self.ready_to_act(context)
        cluster = reconciler.runtime.cluster
        kind = await reconciler.catalog.resolve(f"{ref.kind}.{ref.group}")
        if isinstance(request, requests.Rollback):
            history = await reconciler.changes.history(ref)
            live = history.workload
            target = steps.revision_to_restore(history, request.revision)
            step = steps.roll_back(history, request, await _broken_pods(cluster, history, target))
        else:
            live = await _read(cluster, kind, ref)
            step = _step_for(request, ref, live, reconciler)
        await self.check_rights(context, _rights_for(step, kind, ref))
        warnings = [*who_would_undo(live)] if step.patch else []
        if isinstance(request, requests.Scale):
            with suppress(ClusterError):
                warnings += who_would_rescale(
                    ref, await cluster.documents(Query(kinds.AUTOSCALER, ref.namespace, Resource))
                )
        return Proposal(context, ref, kind, live["metadata"].get("generation"), step, (*warnings, *step.cautions))

    async def perform(self, proposal: Proposal) -> list[Applied]:
        """Gives the object as it was left, if it was patched."""
        reconciler = await self.ready_to_act(proposal.context)
        cluster, step = reconciler.runtime.cluster, proposal.step
        written = [await _patch(cluster, proposal)] if step.patch else []
        words = f"{step.verb.lower()}: it {step.effect}"
        if step.job:
            await _read_as_shown(cluster, proposal)
            job = await cluster.create(kinds.JOB, step.job, manager=step.manager)
            words = f"run: it starts Job/{job.document['metadata']['name']}."
        if written:  # Told now, since it is done even if a pod then cannot be deleted.
            self.tell(proposal.context, proposal.ref, words)
        if step.manager == ROLLBACK_MANAGER:
            await _hand_over(cluster, proposal)
        if written and step.pods:
            await _observed(cluster, proposal, written[0])
        for pod in step.pods:
            await _delete(cluster, pod, must_exist=not written)
        if not written:
            self.tell(proposal.context, proposal.ref, words)
        return written

    async def ready_to_act(self, context: str) -> "Reconciler":
        if why := self._connections.why_readonly(context):
            raise InputError(why)
        reconciler = await self._connections.open(context)
        if reconciler.connection and reconciler.connection.problem:
            raise KdtuiError(f"Nothing is done while the screen is stale. {reconciler.connection.problem}")
        return reconciler

    async def check_rights(self, context: str, rights: list[Right]) -> None:
        """If the server will not say, the request itself will."""
        cluster = (await self._connections.open(context)).runtime.cluster
        answers = await asyncio.gather(*map(cluster.allows, rights), return_exceptions=True)
        for right, answer in zip(rights, answers, strict=True):
            if answer is False:
                resource = "/".join(filter(None, [right.kind.plural, right.subresource]))
                raise forbidden(right.verb, resource, right.namespace, context)

    def tell(self, context: str, ref: Ref, words: str) -> None:
        reconciler = self._connections.get(context)
        assert reconciler
        self._events.publish(Acted(reconciler.runtime.clock(), reconciler.subject_of(ref), words))


def _step_for(request: requests.Request, ref: Ref, live: Document, reconciler: "Reconciler") -> Step:
    match request:
        case requests.Restart():
            return steps.restart(ref, live, reconciler.runtime.clock())
        case requests.PauseOrResume():
            return steps.pause_or_resume(ref, live)
        case requests.Scale(replicas):
            return steps.scale(ref, live, replicas)
        case requests.RunNow():
            return steps.run_now(ref, live)
        case _:
            return steps.delete_pod(ref, live)


def _rights_for(step: Step, kind: Kind, ref: Ref) -> list[Right]:
    rights = [Right("delete", kinds.POD, pod.namespace, pod.name) for pod in step.pods[:1]]
    rights += [Right("patch", kind, ref.namespace, ref.name, step.subresource)] if step.patch else []
    return [*rights, Right("create", kinds.JOB, ref.namespace)] if step.job else rights


async def _read(cluster: Cluster, kind: Kind, ref: Ref) -> Document:
    live = await cluster.read(Query(kind, ref.namespace, Resource), ref.name)
    if live["metadata"].get("uid") != ref.uid:
        raise NotFound(f"{ref} has been deleted, and another has its name now. Nothing was done.")
    return live


async def _read_as_shown(cluster: Cluster, proposal: Proposal) -> Document:
    live = await _read(cluster, proposal.kind, proposal.ref)
    if live["metadata"].get("generation") != proposal.generation:
        raise KdtuiError(f"{proposal.ref} has changed since it was shown. Nothing was done, so look again.")
    return live


async def _patch(cluster: Cluster, proposal: Proposal) -> Applied:
    """The patch carries the version that was read, so nothing can come between the check and the change."""
    step = proposal.step
    assert step.patch
    for _ in range(_ATTEMPTS):
        live = await _read_as_shown(cluster, proposal)
        metadata = {**step.patch.get("metadata", {}), "resourceVersion": live["metadata"].get("resourceVersion")}
        change = {**step.patch, "metadata": metadata}
        with suppress(Conflict):
            written = await cluster.patch(
                proposal.kind, proposal.ref, change, dry_run=False, manager=step.manager, subresource=step.subresource
            )
            after = written.document
            generation, template = after["metadata"].get("generation"), template_of(after.get("spec"))
            return Applied(proposal.ref, Outcome.CONFIGURED, generation=generation, template=template)
    raise KdtuiError(f"Another program keeps changing {proposal.ref}. Nothing was done.")


async def _hand_over(cluster: Cluster, proposal: Proposal) -> None:
    """The rollback is done even if this fails. The deploying tool then names the conflict, and how to force it."""
    for _ in range(_ATTEMPTS):
        with suppress(ClusterError):
            live = await _read(cluster, proposal.kind, proposal.ref)
            if entries := handed_over(live):
                metadata = {"managedFields": entries, "resourceVersion": live["metadata"].get("resourceVersion")}
                await cluster.patch(proposal.kind, proposal.ref, {"metadata": metadata}, dry_run=False)
            return


async def _broken_pods(cluster: Cluster, history: History, target: Revision) -> tuple[Ref, ...]:
    if not history.ref.is_a(kinds.STATEFUL_SET):
        return ()
    labels = str(label_selector(history.workload["spec"].get("selector")))
    listed = await cluster.documents(Query(kinds.POD, history.ref.namespace, Pod, labels=labels))
    pods = msgspec.convert(listed, list[Pod])
    own = (pod for pod in pods if any(owner.uid == history.ref.uid for owner in pod.metadata.owner_references))
    return tuple(pod.ref(kinds.POD) for pod in own if not (pod.ready or pod.deleting or is_of(pod, target)))


async def _observed(cluster: Cluster, proposal: Proposal, written: Applied) -> None:
    """A pod that is deleted before its controller has seen the rollback would be made again as it was."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_SECONDS_TO_BE_OBSERVED):
            while True:
                live = await _read(cluster, proposal.kind, proposal.ref)
                if Resource(status=live.get("status")).count("status.observedGeneration") >= (written.generation or 0):
                    return
                await asyncio.sleep(0.2)


async def _delete(cluster: Cluster, pod: Ref, *, must_exist: bool) -> None:
    try:
        await cluster.delete(kinds.POD, pod)
    except (NotFound, Conflict):
        if must_exist:
            raise NotFound(f"{pod} is gone already. Nothing was done.") from None
