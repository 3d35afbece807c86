"""Applies manifests stage by stage, a few at a time. One object's failure is that object's, and nothing is deleted."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from kdtui.cluster.errors import ClusterError, Conflict, Forbidden, NotFound, Rejected, ServerFailure
from kdtui.cluster.protocol import Cluster, Query
from kdtui.discovery.operations.object_writer import ObjectWriter
from kdtui.discovery.operations.retrying import Retrying
from kdtui.model import kinds
from kdtui.model.applied import Applied, Manifest, Outcome
from kdtui.model.applying import refusals
from kdtui.model.applying.order import DEFINITION, WORKLOAD_KINDS, stages
from kdtui.model.applying.preparing import prepared, why_unfit
from kdtui.model.errors import InputError
from kdtui.model.kinds import Kind
from kdtui.model.objects import Document, Object, Ref, Resource
from kdtui.model.redaction import comparable, scrubbed

_AT_ONCE = 8
_DEFINITION_SECONDS = 30
_ACCOUNT_SECONDS = 5
_POLL_SECONDS = 0.2


class Applier:
    def __init__(self, cluster: Cluster, namespace: str, *, dry_run: bool, force: bool) -> None:
        """`namespace` is for the objects that name none."""
        self._cluster = cluster
        self._namespace = namespace
        self._dry_run = dry_run
        self._retrying = Retrying()
        self._writer = ObjectWriter(cluster, self._retrying, dry_run=dry_run, force=force)
        self._served: Sequence[Kind] = ()
        self._turns = asyncio.Semaphore(_AT_ONCE)
        self._created: list[Ref] = []
        self._defined: set[tuple[str, str]] = set()  # The groups and kinds whose definitions this run has changed.

    async def apply(self, manifests: Sequence[Manifest]) -> AsyncIterator[Applied]:
        """Gives one result for each, in the order of their stages. Raises only before anything has been sent."""
        self._served = await self._retrying.first(self._cluster.kinds)
        latest = {self._ref_of(manifest.document): manifest for manifest in manifests}  # Two -f may have one object.
        for stage in stages(list(latest.values())):
            if not self._dry_run:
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

    def _ref_of(self, document: Document) -> Ref:
        metadata = document["metadata"]
        ref = Ref(document["apiVersion"], document["kind"], name=metadata["name"])
        namespace = metadata.get("namespace") or self._namespace
        kind = self._kind_of(ref)
        return replace(ref, namespace=kind.scope(namespace) if kind else namespace)

    def _kind_of(self, ref: Ref) -> Kind | None:
        return next(
            (kind for kind in self._served if (kind.api_version, kind.name) == (ref.api_version, ref.kind)), None
        )

    def _remember(self, document: Document, applied: Applied) -> None:
        if applied.outcome is Outcome.CREATED:
            self._created.append(applied.ref)
        if applied.ref.kind == DEFINITION and applied.outcome in (Outcome.CREATED, Outcome.CONFIGURED):
            definition = Resource(spec=document.get("spec"))
            self._defined.add((str(definition.get("spec.group")), str(definition.get("spec.names.kind"))))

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
        try:
            kind = self._kind_of(ref)
            if kind is None:
                raise NotFound(f"The cluster has no kind {ref.kind} in {ref.api_version}. Check that, or add its CRD.")
            if mistake := why_unfit(manifest):
                return Applied(ref, Outcome.FAILED, error=mistake, exit_code=InputError.exit_code)
            async with self._turns:
                applied = await self._writer.write(ref, kind, manifest)
        except ClusterError as error:
            if self._dry_run and (why := self._why_unchecked(ref, error)):
                exists = (ref.group, ref.kind) in self._defined and isinstance(error, Rejected)
                outcome = Outcome.CONFIGURED if exists and await self._writer.exists(ref, kind) else Outcome.CREATED
                applied = Applied(ref, outcome, *comparable(None, manifest), unchecked=why)
            else:
                applied = self._failure(ref, error, is_served=kind is not None)
        told = [scrubbed(text, source.document) for text in (applied.error, *warnings, *applied.warnings)]
        return replace(applied, error=told[0], warnings=tuple(told[1:]))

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

    def _failure(self, ref: Ref, error: ClusterError, *, is_served: bool) -> Applied:
        message = str(error)
        failed = Applied(ref, Outcome.FAILED, error=message, exit_code=error.exit_code)
        if isinstance(error, Conflict) and (conflicts := refusals.conflicts_in(message)):
            return replace(failed, error=refusals.about_conflicts(conflicts), conflict=True)
        if isinstance(error, NotFound):
            has_no_namespace = refusals.lacks_its_namespace(message)
            message = refusals.about_no_namespace(ref.namespace) if has_no_namespace else message
            is_shared = has_no_namespace or not is_served
            return replace(failed, error=message, exit_code=InputError.exit_code, is_error_shared=is_shared)
        if isinstance(error, Rejected):
            code = error.exit_code if isinstance(error, Conflict) else InputError.exit_code
            return replace(failed, error=refusals.explained(message, ref), exit_code=code)
        if isinstance(error, ServerFailure) and refusals.is_from_a_webhook(message):
            return replace(failed, error=refusals.explained(message, ref), exit_code=1)
        if isinstance(error, Forbidden):
            return failed
        if error is self._retrying.outage:
            return replace(failed, is_error_shared=True)
        return replace(failed, error=f"{message}\nIt was tried several times. Apply again later.")
