"""Every action has two halves. `propose` says what it would do, and `perform` does exactly that, or nothing."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING
from uuid import uuid4

from msgspec import Struct
from msgspec.structs import replace

from kdtui.cluster.errors import ClusterError, NotFound, forbidden
from kdtui.cluster.protocol import Cluster, Query, Right
from kdtui.discovery.connections import Connections
from kdtui.discovery.interruption import Interruption
from kdtui.discovery.operations import writes
from kdtui.discovery.operations.proposal import Proposal
from kdtui.discovery.operations.retrying import UNATTENDED, USUAL, Retrying
from kdtui.discovery.operations.way_back import propose_a_rollback
from kdtui.discovery.operations.writer import Unconfirmed, Writer
from kdtui.discovery.runtime import EventBus
from kdtui.model import verdict
from kdtui.model.errors import InputError, KdtuiError
from kdtui.model.events import Acted
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.json_values import Document, mapping
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.objects import ROLLBACK_MANAGER, Object, Ref, Resource
from kdtui.model.kubernetes.template import template_of
from kdtui.model.masking.objects import scrubbed
from kdtui.model.operations import steps
from kdtui.model.operations.applied import Applied, Outcome
from kdtui.model.operations.other_writers import handed_back, handed_over, who_would_rescale, who_would_undo
from kdtui.model.operations.steps import Step
from kdtui.model.rollouts.history import History
from kdtui.model.rollouts.releases import ReleaseRevision
from kdtui.model.rollouts.settings import edit_between
from kdtui.model.text import counted
from kdtui.model.verdict import Deployer

if TYPE_CHECKING:
    from kdtui.discovery.trees.reconciler import Reconciler

_SECONDS_TO_BE_OBSERVED = 10


class Performed(Struct, frozen=True):
    patched: Applied | None = None  # The object as the patch left it.
    left_undone: str = ""  # What could not be done after the patch had been made.


class Operator:
    def __init__(self, connections: Connections, events: EventBus, interruption: Interruption) -> None:
        self._connections = connections
        self._events = events
        self._interruption = interruption

    async def history(self, context: str, ref: Ref) -> History:
        reconciler = await self._connections.open(context)
        return await reconciler.revisions.history(ref)

    async def release_history(self, context: str, release: Ref) -> list[ReleaseRevision]:
        reconciler = await self._connections.open(context)
        return await reconciler.deployers.release(release.name, release.namespace)

    async def deployer(self, context: str, history: History) -> Deployer | None:
        reconciler = await self._connections.open(context)
        return await reconciler.deployers.of(history.ref, history.workload)

    async def way_to_undo(self, context: str, ref: Ref) -> verdict.Step | None:
        """The way back that the deployer of an object has, for its last write."""
        reconciler = await self._connections.open(context)
        with suppress(ClusterError):
            kind = await reconciler.catalog.resolve(f"{ref.kind}.{ref.group}")
            live = await reconciler.runtime.cluster.read(Query(kind, ref.namespace, Object), ref.name)
            deployer = await reconciler.deployers.undoing_its_write(ref, live)
            return deployer.way_back if deployer else None
        return None

    async def restore(self, context: str, applied: Applied) -> Applied:
        """Takes back what an apply did to one object, with nobody to ask. It raises as `perform` does."""
        assert applied.undo
        reconciler = await self._writable(context)
        ref = applied.ref
        kind = await reconciler.catalog.resolve(f"{ref.kind}.{ref.group}")
        writer = self.writer(reconciler.runtime.cluster, is_unattended=True)
        try:
            after = (await writer.write(writes.Restore(kind, ref, applied.undo))).after.document
        except ClusterError as error:
            raise KdtuiError(scrubbed(str(error), applied.undo.before)) from None
        with suppress(KdtuiError):  # An apply of kdtui's own takes them over anyway.
            await writer.write(writes.HandOver(kind, ref, partial(handed_back, applied.undo.before)))
        edit = edit_between(kind, applied.undo.after, after) if applied.edit else None
        restored = Applied(ref, Outcome.CONFIGURED, edit=edit)
        reconciler.take_note_of([restored])
        self.tell(context, ref, "roll back: it is as it was before the apply.")
        return restored

    async def propose(self, context: str, ref: Ref, request: steps.Request) -> Proposal:
        """Changes nothing. Raises `KdtuiError` with the reason if it cannot or may not be done."""
        if isinstance(request, steps.Rollback) and request.failed:
            reconciler = await self._writable(context)  # A stale watch is no obstacle, since all is read afresh.
            return await Retrying(UNATTENDED).run(partial(self._work_out, reconciler, ref, request))
        return await self._work_out(await self.ready_to_act(context), ref, request)

    async def perform(self, proposal: Proposal) -> Performed:
        """Raises `Unconfirmed` if it may have been done, and any other `KdtuiError` only if nothing was."""
        context, step = proposal.context, proposal.step
        reconciler = await (self._writable(context) if proposal.is_unattended else self.ready_to_act(context))
        cluster = reconciler.runtime.cluster
        writer = self.writer(cluster, is_unattended=proposal.is_unattended)
        patch = writes.Patch(proposal.kind, proposal.ref, step, proposal.check)
        words = f"{step.verb.lower()}: it {step.effect}"
        try:
            if step.patch:
                after = (await writer.write(patch)).after.document
            elif step.job:
                proposal.check(await writer.read(patch))
                await writer.write(writes.CreateJob(step.job))
                words = f"run: it starts Job/{step.job['metadata']['name']}."
            else:
                await _delete(writer, proposal.ref)
        except Unconfirmed as error:
            self.tell(context, proposal.ref, f"{step.verb.lower()}: sent, but not confirmed. {error}", failed=True)
            raise Unconfirmed(f"The change to {proposal.ref} was sent, but is not confirmed. {error}") from None
        self.tell(context, proposal.ref, words)
        if not step.patch:
            return Performed()
        generation, template = after["metadata"].get("generation"), template_of(after.get("spec"))
        patched = Applied(proposal.ref, Outcome.CONFIGURED, generation=generation, template=template)
        if left_undone := await self._follow_up(cluster, writer, proposal, patched):
            self.tell(context, proposal.ref, left_undone, failed=True)
        return Performed(patched, left_undone)

    def writer(self, cluster: Cluster, *, is_unattended: bool = False) -> Writer:
        return Writer(cluster, Retrying(UNATTENDED if is_unattended else USUAL), self._interruption)

    async def ready_to_act(self, context: str) -> "Reconciler":
        reconciler = await self._writable(context)
        if reconciler.connection and reconciler.connection.problem:
            raise KdtuiError(f"Nothing can be changed while the screen is out of date. {reconciler.connection.problem}")
        return reconciler

    async def check_rights(self, context: str, rights: list[Right]) -> None:
        """If the server will not say, the request itself will."""
        cluster = (await self._connections.open(context)).runtime.cluster
        answers = await asyncio.gather(*map(cluster.allows, rights), return_exceptions=True)
        for right, answer in zip(rights, answers, strict=True):
            if answer is False:
                resource = "/".join(filter(None, [right.kind.plural, right.subresource]))
                raise forbidden(right.verb, resource, right.namespace, context)

    def tell(self, context: str, ref: Ref, words: str, *, failed: bool = False) -> None:
        reconciler = self._connections.get(context)
        assert reconciler
        self._events.publish(Acted(reconciler.runtime.clock(), reconciler.subject_of(ref), words, failed))

    async def _writable(self, context: str) -> "Reconciler":
        if why := self._connections.why_readonly(context):
            raise InputError(why)
        return await self._connections.open(context)

    async def _work_out(self, reconciler: "Reconciler", ref: Ref, request: steps.Request) -> Proposal:
        if isinstance(request, steps.Rollback):
            proposal = await propose_a_rollback(reconciler, ref, request)
        else:
            proposal = await _propose(reconciler, ref, request)
        await self.check_rights(proposal.context, _rights_for(proposal.step, proposal.kind, proposal.ref))
        return proposal

    async def _follow_up(self, cluster: Cluster, writer: Writer, proposal: Proposal, patched: Applied) -> str:
        """The action is done by now, so no failure here is raised. Gives what is left undone."""
        step = proposal.step
        if step.manager == ROLLBACK_MANAGER:
            with suppress(KdtuiError):  # The deploying tool then names the conflict, and how to force it.
                await writer.write(writes.HandOver(proposal.kind, proposal.ref, handed_over))
        if step.pods:
            with suppress(KdtuiError, TimeoutError):
                async with self._interruption.cuts_short(), asyncio.timeout(_SECONDS_TO_BE_OBSERVED):
                    await _observed(cluster, proposal, patched)
        failures = {}
        for pod in step.pods:
            try:
                with suppress(NotFound):
                    await writer.write(writes.DeletePod(pod))
            except KdtuiError as error:
                failures[pod] = error
        if not failures:
            return ""
        first, why = next(iter(failures.items()))
        which = f"{first} and {counted(len(failures) - 1, 'more pod')}" if len(failures) > 1 else str(first)
        return f"{which} may not have been deleted, and would then stay broken: {why}"


async def _propose(reconciler: "Reconciler", ref: Ref, request: steps.Request) -> Proposal:
    cluster = reconciler.runtime.cluster
    kind = await reconciler.catalog.resolve(f"{ref.kind}.{ref.group}")
    live = await _read(cluster, kind, ref)
    step = _step_for(request, ref, live, reconciler)
    cautions = [*who_would_undo(live)] if step.patch else []
    if isinstance(request, steps.Scale):
        with suppress(ClusterError):
            autoscalers = await cluster.documents(Query(kinds.AUTOSCALER, ref.namespace, Resource))
            cautions += who_would_rescale(ref, autoscalers)
    deployer = await reconciler.deployers.of(ref, live) if step.patch else None
    if deployer:  # It takes back only the fields that its manifests set.
        deployer = replace(deployer, about_a_change="It may undo this.")
    step = replace(step, cautions=(*cautions, *step.cautions))
    return Proposal(reconciler.runtime.context.name, ref, kind, steps.resource_of(live), step, deployer)


def _step_for(request: steps.Request, ref: Ref, live: Document, reconciler: "Reconciler") -> Step:
    match request:
        case steps.Restart():
            return steps.restart(ref, live, reconciler.runtime.clock())
        case steps.PauseOrResume():
            return steps.pause_or_resume(ref, live)
        case steps.Scale(replicas):
            return steps.scale(ref, live, replicas)
        case steps.RunNow():
            return steps.run_now(ref, live, uuid4().hex[:5])
        case _:
            return steps.delete_pod(ref, live)


def _rights_for(step: Step, kind: Kind, ref: Ref) -> list[Right]:
    rights = [Right("delete", kinds.POD, pod.namespace, pod.name) for pod in step.pods[:1]]
    rights += [Right("patch", kind, ref.namespace, ref.name, step.subresource)] if step.patch else []
    return [*rights, Right("create", kinds.JOB, ref.namespace)] if step.job else rights


async def _read(cluster: Cluster, kind: Kind, ref: Ref) -> Document:
    return writes.the_same_object(ref, await cluster.read(Query(kind, ref.namespace, Resource), ref.name))


async def _observed(cluster: Cluster, proposal: Proposal, patched: Applied) -> None:
    """A pod that is deleted before its controller has seen the rollback would be made again as it was."""
    while True:
        with suppress(ClusterError):
            live = await _read(cluster, proposal.kind, proposal.ref)
            observed = str(mapping(live.get("status")).get("observedGeneration"))  # An Argo Rollout's is text.
            if observed.isdecimal() and int(observed) >= (patched.generation or 0):
                return
        await asyncio.sleep(0.2)


async def _delete(writer: Writer, pod: Ref) -> None:
    try:
        await writer.write(writes.DeletePod(pod))
    except NotFound:
        raise NotFound(f"{pod} is gone already. Nothing was done.") from None
