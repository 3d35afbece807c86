"""Applies manifests stage by stage, a few at a time. One object's failure is that object's, and nothing is deleted."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from kdtui.cluster.errors import ClusterError, Conflict, Forbidden, NotFound, Rejected, ServerFailure
from kdtui.cluster.protocol import Cluster, Query
from kdtui.discovery.interruption import Interrupted, Interruption
from kdtui.discovery.operations.object_apply import ObjectApply
from kdtui.discovery.operations.retrying import Retrying
from kdtui.discovery.operations.writer import Receipt, Unconfirmed, Writer
from kdtui.model.documents import comparable, intent_of
from kdtui.model.errors import InputError, KdtuiError
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.json_values import Document
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.objects import Object, Ref, Resource
from kdtui.model.kubernetes.template import template_of
from kdtui.model.masking.objects import scrubbed
from kdtui.model.operations import refusals
from kdtui.model.operations.applied import Applied, Manifest, Mode, Outcome, Undo
from kdtui.model.operations.ownership import was_made_by_another
from kdtui.model.operations.preconditions import check_definitions, check_namespaces, fingerprint
from kdtui.model.operations.prediction import what_stays
from kdtui.model.operations.preparing import (
    DEFINITION,
    WORKLOAD_KINDS,
    as_sent,
    prepared,
    stages,
    why_skipped,
    why_unfit,
)
from kdtui.model.operations.rollback import undo_of_a_cron_job
from kdtui.model.rollouts.settings import edit_between, settings_of

_AT_ONCE = 8
_DEFINITION_SECONDS = 30
_ACCOUNT_SECONDS = 5
_POLL_SECONDS = 0.2


class Applier:
    def __init__(self, cluster: Cluster, namespace: str, mode: Mode, interruption: Interruption) -> None:
        """`namespace` is for the objects that name none."""
        self._cluster = cluster
        self._namespace = namespace
        self._mode = mode
        self._interruption = interruption
        self._retrying = Retrying()
        self._writer = Writer(cluster, self._retrying, interruption)
        self._served: Sequence[Kind] = ()
        self._turns = asyncio.Semaphore(_AT_ONCE)
        self._created: list[Ref] = []
        self._defined: set[tuple[str, str]] = set()  # The groups and kinds whose definitions this run has changed.
        self._cluster_scoped: set[tuple[str, str]] = set()  # Of the kinds that these manifests define.

    async def apply(self, manifests: Sequence[Manifest]) -> AsyncIterator[Applied]:
        """Gives one result for each, in the order of their stages. Raises only before anything has been sent."""
        async with self._interruption.cuts_short():
            self._served = await self._retrying.first(self._cluster.kinds)
            wanted = await self._checked([each for each in manifests if not why_skipped(each.document)])
        for manifest in manifests:
            if why := why_skipped(manifest.document):
                yield Applied(self._ref_of(manifest.document), Outcome.SKIPPED, origin=manifest.origin, warnings=(why,))
        for stage in stages(wanted):
            if not self._mode.dry_run:
                with suppress(Interrupted):  # Each object's own result says so.
                    async with self._interruption.cuts_short():
                        await self._wait_for_prerequisites(stage)
            tasks = [asyncio.create_task(self._apply_one(manifest)) for manifest in stage]
            try:
                for manifest, task in zip(stage, tasks, strict=True):
                    applied = await task
                    self._remember(manifest.document, applied)
                    yield replace(applied, origin=manifest.origin)
            finally:
                for task in tasks:
                    task.cancel()

    async def _checked(self, manifests: Sequence[Manifest]) -> list[Manifest]:
        """One for each object. Raises if the apply as a whole would not do what was meant."""
        definitions = (each.document for each in manifests if each.document["kind"] == DEFINITION)
        self._cluster_scoped = {_kind_defined_by(each) for each in definitions if _scope_of(each) == "Cluster"}
        named = [(self._ref_of(manifest.document), manifest) for manifest in manifests]
        check_definitions((ref.identity, manifest) for ref, manifest in named)
        last_of_each = {ref.identity: (ref, manifest) for ref, manifest in named}  # Two -f may have one object.
        latest = dict(last_of_each.values())
        if self._mode.only_in:
            check_namespaces(latest, self._mode.only_in)
        await asyncio.gather(
            *(self._check_as_reviewed(ref, latest[ref]) for ref in latest if ref in self._mode.reviewed)
        )
        return list(latest.values())

    async def _check_as_reviewed(self, ref: Ref, source: Manifest) -> None:
        if kind := self._kind_of(ref):
            write = ObjectApply(kind, ref, prepared(source.document, ref.namespace)[0], self._mode)
            async with self._turns:
                live = await self._writer.read(write)
            try:
                write.check(live)
            except KdtuiError as error:
                raise KdtuiError(f"Nothing was applied. {error}") from None

    def _ref_of(self, document: Document) -> Ref:
        metadata = document["metadata"]
        ref = Ref(document["apiVersion"], document["kind"], name=metadata["name"])
        kind = self._kind_of(ref)
        is_namespaced = kind.namespaced if kind else (ref.group, ref.kind) not in self._cluster_scoped
        return replace(ref, namespace=metadata.get("namespace") or self._namespace) if is_namespaced else ref

    def _kind_of(self, ref: Ref) -> Kind | None:
        return next(
            (kind for kind in self._served if (kind.api_version, kind.name) == (ref.api_version, ref.kind)), None
        )

    def _remember(self, document: Document, applied: Applied) -> None:
        if applied.outcome is Outcome.CREATED:
            self._created.append(applied.ref)
        if applied.ref.kind == DEFINITION and applied.outcome in (Outcome.CREATED, Outcome.CONFIGURED):
            self._defined.add(_kind_defined_by(document))

    async def _wait_for_prerequisites(self, stage: Sequence[Manifest]) -> None:
        """For what the cluster makes a moment after an apply. If it does not come, the object's own result says so."""
        refs = [self._ref_of(manifest.document) for manifest in stage]
        newly_defined = [ref for ref in refs if (ref.group, ref.kind) in self._defined]
        with suppress(TimeoutError, ClusterError):
            async with asyncio.timeout(_DEFINITION_SECONDS):
                while not all(map(self._kind_of, newly_defined)):
                    await asyncio.sleep(_POLL_SECONDS)
                    self._served = await self._retrying.run(self._cluster.kinds)
        new_namespaces = {ref.name for ref in self._created if ref.is_a(kinds.NAMESPACE)}
        with suppress(TimeoutError, ClusterError):
            async with asyncio.timeout(_ACCOUNT_SECONDS):
                for namespace in new_namespaces & {ref.namespace for ref in refs if ref.kind in WORKLOAD_KINDS}:
                    await self._default_account_exists(namespace)

    async def _default_account_exists(self, namespace: str) -> None:
        while True:
            with suppress(NotFound):
                await self._cluster.read(Query(kinds.SERVICE_ACCOUNT, namespace, Object), "default")
                return
            await asyncio.sleep(_POLL_SECONDS)

    async def _apply_one(self, source: Manifest) -> Applied:
        ref = self._ref_of(source.document)
        manifest, warnings = prepared(source.document, ref.namespace)
        kind = self._kind_of(ref)
        try:
            applied = await self._write(kind, ref, manifest)
        except ClusterError as error:
            why = self._why_unchecked(ref, error) if self._mode.dry_run else ""
            applied = (
                await self._unchecked(kind, ref, manifest, why)
                if why
                else self._refusal(ref, error, is_served=kind is not None)
            )
        except KdtuiError as error:
            applied = replace(
                Applied(ref, Outcome.FAILED, error=str(error), exit_code=error.exit_code),
                is_unconfirmed=isinstance(error, Unconfirmed),
                is_error_shared=isinstance(error, Interrupted),
            )
        told = [scrubbed(text, source.document) for text in (applied.error, *warnings, *applied.warnings)]
        return replace(applied, error=told[0], warnings=tuple(told[1:]))

    async def _write(self, kind: Kind | None, ref: Ref, manifest: Document) -> Applied:
        if kind is None:
            self._interruption.check()  # It may not have waited for the kind's definition.
            raise NotFound(f"The cluster has no kind {ref.kind} in {ref.api_version}. Check that, or add its CRD.")
        if mistake := why_unfit(manifest):
            raise InputError(mistake)
        async with self._turns:
            return _result(kind, ref, manifest, await self._writer.write(ObjectApply(kind, ref, manifest, self._mode)))

    async def _unchecked(self, kind: Kind | None, ref: Ref, manifest: Document, why: str) -> Applied:
        live = None
        with suppress(ClusterError):
            live = await self._writer.read(ObjectApply(kind, ref, manifest, self._mode)) if kind else None
        outcome = Outcome.CONFIGURED if live else Outcome.CREATED
        return Applied(
            ref, outcome, *comparable(None, manifest), unchecked=why, fingerprint=fingerprint(live, manifest)
        )

    def _why_unchecked(self, ref: Ref, error: ClusterError) -> str:
        """A dry run has not really made what came earlier, so the server cannot check what needs that."""
        message = str(error)
        if (ref.group, ref.kind) in self._defined and isinstance(error, NotFound | Rejected):
            return "" if isinstance(error, Conflict) else "its CRD is applied in this same run"
        for needed in self._created:
            is_beside_it = needed.namespace in ("", ref.namespace)
            lacks = f'"{needed.name}" not found' in message or f"name {needed.name} was found" in message
            if is_beside_it and lacks and needed.kind.lower() in message.lower():
                return f"{needed} does not exist yet"
        return ""

    def _refusal(self, ref: Ref, error: ClusterError, *, is_served: bool) -> Applied:
        message = str(error)
        failed = Applied(ref, Outcome.FAILED, error=message, exit_code=error.exit_code)
        if isinstance(error, Conflict):
            conflicts = refusals.conflicts_in(message)
            return replace(failed, error=refusals.about_conflicts(conflicts), conflict=True) if conflicts else failed
        if isinstance(error, NotFound):
            has_no_namespace = refusals.lacks_its_namespace(message)
            message = refusals.about_no_namespace(ref.namespace) if has_no_namespace else message
            is_shared = has_no_namespace or not is_served
            return replace(failed, error=message, exit_code=InputError.exit_code, is_error_shared=is_shared)
        if isinstance(error, Rejected):
            return replace(failed, error=refusals.explained(message, ref), exit_code=InputError.exit_code)
        if isinstance(error, ServerFailure) and refusals.is_from_a_webhook(message):
            return replace(failed, error=refusals.explained(message, ref), exit_code=1)
        if isinstance(error, Forbidden):
            return failed
        if error is self._retrying.outage:
            return replace(failed, is_error_shared=True)
        return replace(failed, error=f"{message}\nIt was tried several times. Apply again later.")


def _result(kind: Kind, ref: Ref, manifest: Document, receipt: Receipt) -> Applied:
    before, after = receipt.before, receipt.after.document
    warnings = [*receipt.after.warnings]
    if before:
        outcome = Outcome.UNCHANGED if intent_of(before) == intent_of(after) else Outcome.CONFIGURED
        warnings += what_stays(before, as_sent(manifest, None), after)
    elif was_made_by_another(after):  # An apply cannot be told to only create.
        outcome = Outcome.CONFIGURED
        warnings.append("Someone else created it a moment before, and this apply has overwritten theirs.")
    else:
        outcome = Outcome.CREATED
    template = template_of(after.get("spec"))
    template_before = template_of(before.get("spec")) if before else None
    is_configuration = kind in kinds.CONFIGURATION
    undo = None
    if before and is_configuration and outcome is Outcome.CONFIGURED:
        undo = Undo(before, after)
    elif before and kind == kinds.CRON_JOB and template_before != template:
        undo = undo_of_a_cron_job(before, after)
    return Applied(
        replace(ref, uid=after["metadata"].get("uid", "")),
        outcome,
        *comparable(before, after),
        warnings=tuple(scrubbed(warning, before or {}) for warning in warnings),
        generation=after["metadata"].get("generation"),
        template=template,
        changes_pods=before is not None and template_before != template,
        needed_before=template_before.needs if template_before else (),
        keys=frozenset(settings_of(kind, after)) if is_configuration else None,
        fingerprint=fingerprint(before, manifest),
        edit=edit_between(kind, before, after) if before and is_configuration else None,
        undo=undo,
    )


def _kind_defined_by(definition: Document) -> tuple[str, str]:
    resource = Resource(spec=definition.get("spec"))
    return str(resource.get("spec.group")), str(resource.get("spec.names.kind"))


def _scope_of(definition: Document) -> object:
    return Resource(spec=definition.get("spec")).get("spec.scope")
