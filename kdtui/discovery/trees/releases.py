"""Finds the objects of Helm releases by the annotation that Helm gives each. Its own records are Secrets, left unread.

The kinds that every application has are watched. A scan of all others finds those that are worth watching too.
"""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress

from msgspec import Struct

from kdtui.cluster.errors import ClusterError, Forbidden, NotFound, Rejected
from kdtui.cluster.protocol import Query
from kdtui.discovery.backoff import Retry, despite_throttling
from kdtui.discovery.runtime import ClusterRuntime
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.objects import Object

ALWAYS_WATCHED = (kinds.DEPLOYMENT, kinds.STATEFUL_SET, kinds.DAEMON_SET, kinds.CRON_JOB, kinds.JOB, kinds.SERVICE)

_NEVER_SCANNED = (kinds.SECRET, kinds.EVENT, kinds.REPLICA_SET, *ALWAYS_WATCHED)
_NO_OBJECTS_OF_A_CHART = ("events.k8s.io", "metrics.k8s.io", "discovery.k8s.io")
_HELMS_LABEL = "app.kubernetes.io/managed-by=Helm"
_AT_ONCE = 8
_SECONDS_PER_KIND = 10
_SECONDS_BETWEEN_SCANS = 2
_SECONDS_WHILE_EMPTY = 10


def is_member(subject: Object, release: str) -> bool:
    """A controller may copy its object's annotations to the children, as a Deployment's does."""
    metadata = subject.metadata
    return metadata.annotations.release == release and not any(each.controller for each in metadata.owner_references)


class _Scan(Struct):
    kinds: tuple[Kind, ...] | None = None  # None until the first one has ended.
    members: frozenset[tuple[str, int | None]] | None = None  # As they were at its start.
    task: asyncio.Task[None] | None = None


class Releases:
    def __init__(self, runtime: ClusterRuntime, changed: Callable[[], None]) -> None:
        self._runtime = runtime
        self._changed = changed
        self._scans: dict[tuple[str, str], _Scan] = {}

    def further_kinds(self, release: str, namespace: str) -> tuple[Kind, ...] | None:
        """None until they are known."""
        return self._scans.setdefault((release, namespace), _Scan()).kinds

    def follow(self, release: str, namespace: str, members: Iterable[Object]) -> None:
        """Scans again if the members have changed, since an upgrade may bring a new kind."""
        scan = self._scans.setdefault((release, namespace), _Scan())
        now = frozenset((member.metadata.uid, member.metadata.generation) for member in members)
        if not scan.task and (now != scan.members or not now):
            pause = 0 if scan.kinds is None else _SECONDS_BETWEEN_SCANS if now else _SECONDS_WHILE_EMPTY
            scan.members = now
            scan.task = self._runtime.tasks.require(self._scan(scan, release, namespace, pause))

    async def _scan(self, scan: _Scan, release: str, namespace: str, pause: float) -> None:
        await asyncio.sleep(pause)
        retry = Retry()
        while True:
            try:
                scan.kinds = await self._kinds_with_members(release, namespace)
                break
            except ClusterError as error:
                await retry.wait(error)
        scan.task = None
        self._changed()

    async def _kinds_with_members(self, release: str, namespace: str) -> tuple[Kind, ...]:
        cluster = self._runtime.cluster
        served = [kind for kind in dict.fromkeys(await despite_throttling(cluster.kinds)) if kind.namespaced]
        scanned = [kind for kind in served if kind not in _NEVER_SCANNED and kind.group not in _NO_OBJECTS_OF_A_CHART]
        turns = asyncio.Semaphore(_AT_ONCE)

        async def has_members(kind: Kind) -> bool:
            async with turns:
                return await self._has_members(Query(kind, namespace, Object, labels=_HELMS_LABEL), release)

        found = await asyncio.gather(*map(has_members, scanned))
        return tuple(kind for kind, is_found in zip(scanned, found, strict=True) if is_found)

    async def _has_members(self, query: Query, release: str) -> bool:
        """A kind that cannot be listed for now may have some, so it gets a watch, which goes on trying."""
        token = ""
        with suppress(ClusterError, TimeoutError):
            try:
                async with asyncio.timeout(_SECONDS_PER_KIND):
                    while True:
                        page = await despite_throttling(self._runtime.cluster.page, query, token)
                        is_found = any(is_member(subject, release) for subject in page.items)
                        if is_found or not (token := page.more):
                            return is_found
            except (Forbidden, NotFound, Rejected):
                return False
        return True
