"""Every action has two halves. `propose` says what it would do, and `perform` does exactly that, or nothing."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING
from uuid import uuid4

import msgspec
from msgspec import Struct

from kdtui.cluster.errors import ClusterError, NotFound, forbidden
from kdtui.cluster.protocol import Cluster, Query, Right
from kdtui.discovery.connections import Connections
from kdtui.discovery.interruption import Interruption
from kdtui.discovery.operations import writes
from kdtui.discovery.operations.retrying import UNATTENDED, USUAL, Retrying
from kdtui.discovery.operations.writer import Unconfirmed, Writer
from kdtui.discovery.runtime import EventBus
from kdtui.model.errors import InputError, KdtuiError
from kdtui.model.events import Acted
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.json_values import Document
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.objects import ROLLBACK_MANAGER, Ref, Resource
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.kubernetes.selector import label_selector
from kdtui.model.kubernetes.template import template_of
from kdtui.model.operations import steps
from kdtui.model.operations.applied import Applied, Outcome
from kdtui.model.operations.deployers import who_would_rescale, who_would_undo
from kdtui.model.operations.steps import Step
from kdtui.model.rollouts.history import History, Revision, is_of
from kdtui.model.text import counted

if TYPE_CHECKING:
    from kdtui.discovery.trees.reconciler import Reconciler

_SECONDS_TO_BE_OBSERVED = 10


class Proposal(Struct, frozen=True):
    context: str
    ref: Ref
    kind: Kind
    shown: Resource  # The object as it was when this was worked out.
    step: Step
    warnings: tuple[str, ...]
    is_unattended: bool = False

    @property
    def effect(self) -> str:
        return f"It {self.step.effect}"

    def check(self, live: Document | None) -> Document:
        """Raises unless the object is as it was shown."""
        live = writes.the_same_object(self.ref, live)
        if not steps.is_as_it_was(self.shown, steps.resource_of(live), may_be_scaled=self.step.subresource != "scale"):
            raise _changed(self.ref, is_unattended=self.is_unattended)
        return live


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

    def tell(self, context: str, ref: Ref, words: str, *, failed: bool = False) -> None:
        reconciler = self._connections.get(context)
        assert reconciler
        self._events.publish(Acted(reconciler.runtime.clock(), reconciler.subject_of(ref), words, failed))

    async def _writable(self, context: str) -> "Reconciler":
        if why := self._connections.why_readonly(context):
            raise InputError(why)
        return await self._connections.open(context)

    async def _work_out(self, reconciler: "Reconciler", ref: Ref, request: steps.Request) -> Proposal:
        cluster, context = reconciler.runtime.cluster, reconciler.runtime.context.name
        kind = await reconciler.catalog.resolve(f"{ref.kind}.{ref.group}")
        failed = request.failed if isinstance(request, steps.Rollback) else None
        if isinstance(request, steps.Rollback):
            history = await reconciler.revisions.history(ref)
            live = history.workload
            if failed and not steps.is_as_it_was(failed, steps.resource_of(live)):
                raise _changed(ref, is_unattended=True)
            target = steps.revision_to_restore(history, request.revision)
            step = steps.roll_back(history, request, await _broken_pods(cluster, history, target))
        else:
            live = await _read(cluster, kind, ref)
            step = _step_for(request, ref, live, reconciler)
        await self.check_rights(context, _rights_for(step, kind, ref))
        warnings = [*who_would_undo(live)] if step.patch else []
        if isinstance(request, steps.Scale):
            with suppress(ClusterError):
                autoscalers = await cluster.documents(Query(kinds.AUTOSCALER, ref.namespace, Resource))
                warnings += who_would_rescale(ref, autoscalers)
        return Proposal(context, ref, kind, steps.resource_of(live), step, (*warnings, *step.cautions), bool(failed))

    async def _follow_up(self, cluster: Cluster, writer: Writer, proposal: Proposal, patched: Applied) -> str:
        """The action is done by now, so no failure here is raised. Gives what is left undone."""
        step = proposal.step
        if step.manager == ROLLBACK_MANAGER:
            with suppress(KdtuiError):  # The deploying tool then names the conflict, and how to force it.
                await writer.write(writes.HandOver(proposal.kind, proposal.ref))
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


def _changed(ref: Ref, *, is_unattended: bool) -> KdtuiError:
    if is_unattended:
        return KdtuiError("Someone has changed it since it failed, and their change stays.")
    return KdtuiError(f"{ref} has changed since it was shown. Nothing was done, so look again.")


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


async def _broken_pods(cluster: Cluster, history: History, target: Revision) -> tuple[Ref, ...]:
    if not history.ref.is_a(kinds.STATEFUL_SET):
        return ()
    labels = str(label_selector(history.workload["spec"].get("selector")))
    listed = await cluster.documents(Query(kinds.POD, history.ref.namespace, Pod, labels=labels))
    pods = msgspec.convert(listed, list[Pod])
    own = (pod for pod in pods if any(owner.uid == history.ref.uid for owner in pod.metadata.owner_references))
    return tuple(pod.ref(kinds.POD) for pod in own if not (pod.ready or pod.deleting or is_of(pod, target)))


async def _observed(cluster: Cluster, proposal: Proposal, patched: Applied) -> None:
    """A pod that is deleted before its controller has seen the rollback would be made again as it was."""
    while True:
        with suppress(ClusterError):
            live = await _read(cluster, proposal.kind, proposal.ref)
            if Resource(status=live.get("status")).count("status.observedGeneration") >= (patched.generation or 0):
                return
        await asyncio.sleep(0.2)


async def _delete(writer: Writer, pod: Ref) -> None:
    try:
        await writer.write(writes.DeletePod(pod))
    except NotFound:
        raise NotFound(f"{pod} is gone already. Nothing was done.") from None
