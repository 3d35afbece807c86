"""Applies one object on the server's side, so that what its manifest no longer says leaves it."""

from contextlib import suppress

from kdtui.cluster.errors import ClusterError, Conflict, Rejected
from kdtui.cluster.protocol import Cluster, Written
from kdtui.discovery.operations.writer import Fate, Write
from kdtui.discovery.operations.writes import at_version_of, read_as_a_writer
from kdtui.model.errors import InputError, KdtuiError
from kdtui.model.kubernetes.json_values import Document
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.operations.applied import Mode
from kdtui.model.operations.ownership import Takeover, is_managed, plan_takeover, spelled
from kdtui.model.operations.preconditions import fingerprint, why_outdated
from kdtui.model.operations.prediction import merge_patch, predicted
from kdtui.model.operations.preparing import as_sent
from kdtui.model.operations.refusals import conflicts_in, only_conflicts

# A slow admission webhook and a busy controller can make each version outdated before it is written.
_ATTEMPTS_AT_A_VERSION = 5


class ObjectApply(Write):
    def __init__(self, kind: Kind, ref: Ref, manifest: Document, mode: Mode) -> None:
        super().__init__(kind, ref)
        self.is_a_dry_run = mode.dry_run
        self._manifest = manifest
        self._mode = mode
        self._attempts = 0

    async def read(self, cluster: Cluster) -> Document:
        return await read_as_a_writer(cluster, self)

    def check(self, live: Document | None) -> None:
        if why := why_outdated(self._manifest, live):
            raise InputError(why)
        reviewed = self._mode.reviewed.get(self.ref)
        if reviewed is not None and reviewed != fingerprint(live, self._manifest):
            raise KdtuiError(f"{self.ref} has changed since its diff was shown, so look again.")

    async def send(self, cluster: Cluster, live: Document | None) -> Written:
        self.check(live)
        self._attempts += 1
        if live and is_managed(live):
            return await self._update(cluster, live)
        # Its managers are known only from the answer to an apply, so any takeover comes after that.
        written = await self._apply(cluster, as_sent(self._manifest, None), live)
        if plan_takeover(written.document, as_sent(self._manifest, None)).is_needed:
            with suppress(ClusterError):  # The apply has been made, and the next one takes over what is left.
                return await self._update(cluster, written.document)
        return written

    async def fate(self, cluster: Cluster, before: Document | None, now: Document | None) -> Fate:
        if fingerprint(before, self._manifest) == fingerprint(now, self._manifest):
            return Fate.NOT_MADE
        if now is None:
            return Fate.UNKNOWN
        # It has been made if to make it again would change nothing.
        sent = _without_preconditions(as_sent(self._manifest, now))
        try:
            again = await cluster.apply(self.kind, sent, dry_run=True, force=True)
        except Rejected:
            return Fate.UNKNOWN
        unchanged = fingerprint(again.document, self._manifest) == fingerprint(now, self._manifest)
        return Fate.MADE if unchanged else Fate.UNKNOWN

    async def _update(self, cluster: Cluster, live: Document) -> Written:
        sent = as_sent(self._manifest, live)
        takeover = plan_takeover(live, sent)
        if takeover.is_needed and self.is_a_dry_run:
            return await self._predict(cluster, sent, live, takeover)
        if takeover.is_needed:
            change = at_version_of(live, {"metadata": {"managedFields": takeover.managed_fields}})
            live = (await cluster.patch(self.kind, self.ref, change, dry_run=False)).document
        return await self._apply(cluster, sent, live)

    async def _predict(self, cluster: Cluster, sent: Document, live: Document, takeover: Takeover) -> Written:
        """The apply finds the conflicts. The server then checks the predicted object, and fills in its defaults."""
        try:
            await self._apply(cluster, sent, live)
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
        change = merge_patch(live, predicted(live, _without_preconditions(sent), takeover))
        return await cluster.patch(self.kind, self.ref, change, dry_run=True)

    async def _apply(self, cluster: Cluster, sent: Document, live: Document | None) -> Written:
        sent = _without_preconditions(sent)
        if live and "uid" in live["metadata"]:  # With a UID, an object that has just been deleted is not made again.
            sent["metadata"]["uid"] = live["metadata"]["uid"]
        if live and self._attempts <= _ATTEMPTS_AT_A_VERSION:
            sent = at_version_of(live, sent)
        return await cluster.apply(self.kind, sent, dry_run=self.is_a_dry_run, force=self._mode.force)


def _without_preconditions(manifest: Document) -> Document:
    """An exported manifest has its own, which `check` has compared."""
    metadata = {key: value for key, value in manifest["metadata"].items() if key not in ("uid", "resourceVersion")}
    return manifest | {"metadata": metadata}
