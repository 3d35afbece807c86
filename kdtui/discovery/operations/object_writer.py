"""Applies one object on the server's side, so that what its manifest no longer says leaves it."""

from contextlib import suppress

from msgspec.structs import replace

from kdtui.cluster.errors import ClusterError, Conflict, Forbidden, NotFound, Rejected
from kdtui.cluster.protocol import Cluster, Query, Written
from kdtui.discovery.operations.retrying import Retrying
from kdtui.model.applied import Applied, Outcome
from kdtui.model.applying.field_sets import spelled
from kdtui.model.applying.ownership import Takeover, is_managed, lingering, plan_takeover
from kdtui.model.applying.prediction import merge_patch, predicted
from kdtui.model.applying.preparing import as_sent
from kdtui.model.applying.refusals import conflicts_in, only_conflicts
from kdtui.model.kinds import Kind
from kdtui.model.objects import Document, Ref, Resource
from kdtui.model.redaction import comparable, scrubbed
from kdtui.model.template import template_of

_TAKEOVER_ATTEMPTS = 10  # A controller may write the object's status between the read and the patch.


class ObjectWriter:
    def __init__(self, cluster: Cluster, retrying: Retrying, *, dry_run: bool, force: bool) -> None:
        self._cluster = cluster
        self._retrying = retrying
        self._dry_run = dry_run
        self._force = force

    async def write(self, ref: Ref, kind: Kind, manifest: Document) -> Applied:
        outcome = Outcome.CONFIGURED
        live = None
        warnings = []
        try:
            live = await self._read(ref, kind)
        except NotFound:
            outcome = Outcome.CREATED
        except Forbidden:
            # A role may write Secrets without being allowed to read them.
            warnings.append("It may not be read, so what this changes in it is unknown.")
        if live and is_managed(live):
            written = await self._update(ref, kind, manifest, live)
        elif outcome is Outcome.CREATED:
            written = await self._apply(kind, as_sent(manifest, None))
        else:
            written = await self._update_unseen(ref, kind, manifest)
        after = written.document
        warnings += [*written.warnings, *(lingering(live, as_sent(manifest, None), after) if live else ())]
        old, new = comparable(live, after)
        return Applied(
            replace(ref, uid=after["metadata"].get("uid", "")),
            Outcome.UNCHANGED if old == new else outcome,
            old,
            new,
            warnings=tuple(scrubbed(warning, live or {}) for warning in warnings),
            generation=after["metadata"].get("generation"),
            template=template_of(after.get("spec")),
        )

    async def exists(self, ref: Ref, kind: Kind | None) -> bool:
        with suppress(ClusterError):
            return kind is not None and bool(await self._read(ref, kind))
        return False

    async def _update(self, ref: Ref, kind: Kind, manifest: Document, live: Document) -> Written:
        sent = as_sent(manifest, live)
        takeover = plan_takeover(live, sent)
        if takeover.is_needed and self._dry_run:
            return await self._predict(ref, kind, sent, live, takeover)
        await self._take_over(ref, kind, sent, live)
        return await self._apply(kind, sent)

    async def _update_unseen(self, ref: Ref, kind: Kind, manifest: Document) -> Written:
        """Its managers are known only from the answer to an apply, so the takeover comes after that."""
        sent = as_sent(manifest, None)
        written = await self._apply(kind, sent)
        if not plan_takeover(written.document, sent).is_needed:
            return written
        return await self._update(ref, kind, manifest, written.document)

    async def _take_over(self, ref: Ref, kind: Kind, manifest: Document, live: Document) -> None:
        for attempts_left in reversed(range(_TAKEOVER_ATTEMPTS)):
            takeover = plan_takeover(live, manifest)
            if not takeover.is_needed:
                return
            version = live["metadata"].get("resourceVersion")
            change = {"metadata": {"managedFields": takeover.managed_fields, "resourceVersion": version}}
            try:
                await self._patch(ref, kind, change)
            except Conflict:
                if not attempts_left:
                    raise Rejected("Another program keeps changing it.") from None
                live = await self._read(ref, kind)
            else:
                return

    async def _predict(self, ref: Ref, kind: Kind, manifest: Document, live: Document, takeover: Takeover) -> Written:
        """The apply finds the conflicts. The server then checks the predicted object, and fills in its defaults."""
        try:
            await self._apply(kind, manifest)
        except Conflict as error:
            kept = {manager: set(map(spelled, fields)) for manager, fields in takeover.theirs.items()}
            if not conflicts_in(str(error)):
                raise
            if real := only_conflicts(str(error), kept):
                raise Conflict(real) from None
        except Rejected as error:
            # An invalid object may be so only for a field that the takeover removes.
            if "is invalid" not in str(error):
                raise
        return await self._patch(ref, kind, merge_patch(live, predicted(live, manifest, takeover)))

    async def _read(self, ref: Ref, kind: Kind) -> Document:
        return await self._retrying.run(lambda: self._cluster.read(Query(kind, ref.namespace, Resource), ref.name))

    async def _apply(self, kind: Kind, manifest: Document) -> Written:
        dry_run, force = self._dry_run, self._force
        return await self._retrying.run(lambda: self._cluster.apply(kind, manifest, dry_run=dry_run, force=force))

    async def _patch(self, ref: Ref, kind: Kind, change: Document) -> Written:
        return await self._retrying.run(lambda: self._cluster.patch(kind, ref, change, dry_run=self._dry_run))
