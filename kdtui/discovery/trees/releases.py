"""Finds the objects of Helm releases by the annotation that Helm gives each, and their hooks, and Helm's own record.

The kinds that every application has are watched in the release's namespace. A scan of all kinds, in all namespaces,
finds what else is worth watching. Helm's records are Secrets, of which only the metadata is asked for.
"""

import asyncio
from collections.abc import Callable, Hashable, Iterable, Sequence

from msgspec import Struct

from kdtui.cluster.errors import ClusterError, Forbidden, NotFound, NotSaved, Rejected
from kdtui.cluster.protocol import Query
from kdtui.discovery.backoff import Retry, despite_throttling
from kdtui.discovery.runtime import ClusterRuntime
from kdtui.discovery.watches.informers import Informer, Informers, Need, query_for
from kdtui.model.health.wording import place
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.objects import Metadata, Object, Ref, Resource
from kdtui.model.rollouts.releases import ReleaseRevision, hooks_among, is_member, records_of, release_revisions
from kdtui.model.spec import ALL_NAMESPACES
from kdtui.model.tree import Entry, Presence

_ALWAYS_WATCHED = (kinds.DEPLOYMENT, kinds.STATEFUL_SET, kinds.DAEMON_SET, kinds.CRON_JOB, kinds.JOB, kinds.SERVICE)
_OF_HOOKS = (kinds.JOB, kinds.POD)
_NEVER_SCANNED = (kinds.SECRET, kinds.EVENT, kinds.REPLICA_SET, kinds.CONTROLLER_REVISION, kinds.NODE)
_NO_OBJECTS_OF_A_CHART = ("events.k8s.io", "metrics.k8s.io", "discovery.k8s.io")
_HELMS_LABEL = "app.kubernetes.io/managed-by=Helm"
_AT_ONCE = 8
_SECONDS_PER_KIND = 10
_SECONDS_BETWEEN_SCANS = 2
_SECONDS_WHILE_EMPTY = 10


class Release(Struct, frozen=True):
    """As far as it is known now."""

    members: Sequence[tuple[Kind, Ref]] = ()
    required: Sequence[Query] = ()
    records: Query | None = None
    itself: Sequence[Entry] = ()  # Helm's record of it, or a placeholder for what keeps its members from being known.


class _Scan(Struct):
    queries: tuple[Query, ...] | None = None  # Those that have members. None until the first scan has ended.
    members: Hashable = None  # As they were at its start, like the next.
    revisions: Hashable = None
    is_behind: bool = True  # Helm has written since the start of the last one that ended.
    task: asyncio.Task[None] | None = None


class Releases:
    def __init__(self, runtime: ClusterRuntime, informers: Informers, changed: Callable[[], None]) -> None:
        self._runtime = runtime
        self._informers = informers
        self._changed = changed
        self._scans: dict[tuple[str, str], _Scan] = {}

    def find(self, name: str, home: str) -> Release:
        """`home` is empty for a release in any namespace."""
        scan = self._scans.setdefault((name, home), _Scan())
        queries = list(dict.fromkeys([*(query_for(kind, home) for kind in _ALWAYS_WATCHED), *(scan.queries or ())]))
        informers = [self._informers.open(query, Need.PRIVATE) for query in queries]
        of_hooks = [self._informers.open(query_for(kind, home), Need.PRIVATE) for kind in _OF_HOOKS]
        records = self._informers.open(Query(kinds.SECRET, home, Object, labels=records_of(name)), Need.LOOKUP)
        records.listener = lambda subject, *, deleted: self._changed()
        latest = _latest_revisions(records)
        members = [
            (informer.query.kind, subject)
            for informer in informers
            for subject in sorted(informer.store.values(), key=lambda subject: subject.metadata.name)
            if is_member(subject.metadata, name, home)
        ]
        has_listed = all(informer.settled.is_set() for informer in (*informers, *of_hooks, records))
        if has_listed and any(informer.listed for informer in informers):
            self._follow(scan, name, home, [subject.metadata for _, subject in members], latest.values())
        is_installed = has_listed and bool(members or latest)  # An uninstall leaves the hooks behind.
        hooks = [hook for informer in of_hooks for hook in _hooks(informer, name, latest)] if is_installed else []
        found = [*((kind, subject.ref(kind)) for kind, subject in members), *hooks]
        itself = Ref(kind=kinds.HELM_RELEASE.name, namespace=home, name=name)
        deployments = informers[_ALWAYS_WATCHED.index(kinds.DEPLOYMENT)]
        entries = [_entry_of(name, revision, records) for revision in latest.values()]
        if deployments.error and not deployments.listed:  # The rest of a release says little without them.
            entries = [Entry(itself, Presence.UNREADABLE, note=str(deployments.error))]
        elif scan.is_behind or not has_listed:
            entries = [Entry(itself, Presence.PENDING)]
        elif not (found or entries):
            note = f"There is no object of Helm release {name} in {place(home or ALL_NAMESPACES)}."
            entries = [Entry(itself, Presence.MISSING, note=note)]
        elif records.error and not records.listed:
            self._tell_of_a_gap(
                f"The status of Helm release {name} is unknown, since it is kept in Secrets", records.error
            )
        return Release(found, [*queries, *(informer.query for informer in of_hooks)], records.query, entries)

    def _tell_of_a_gap(self, what: str, error: ClusterError) -> None:
        if not isinstance(error, NotSaved):  # A recording has told of its own gaps.
            self._runtime.note("release", f"{what}. {error}", effect="not all of it is seen")

    def _follow(
        self, scan: _Scan, name: str, home: str, members: Sequence[Metadata], latest: Iterable[ReleaseRevision]
    ) -> None:
        """Scans again if the members or Helm's record have changed, since an upgrade may bring a new kind."""
        now = frozenset((member.uid, member.generation) for member in members)
        revisions = frozenset((revision.record.uid, revision.status) for revision in latest)
        scan.is_behind |= revisions != scan.revisions
        if not scan.task and (scan.is_behind or now != scan.members or not now):
            pause = 0 if scan.is_behind else _SECONDS_BETWEEN_SCANS if now else _SECONDS_WHILE_EMPTY
            scan.members = now
            scan.revisions = revisions
            scan.task = self._runtime.tasks.require(self._scan(scan, name, home, pause))

    async def _scan(self, scan: _Scan, name: str, home: str, pause: float) -> None:
        await asyncio.sleep(pause)
        retry = Retry()
        while True:
            try:
                scan.queries = await self._queries_with_members(name, home)
                break
            except ClusterError as error:
                await retry.wait(error)
        scan.task = None
        scan.is_behind = False
        self._changed()

    async def _queries_with_members(self, name: str, home: str) -> tuple[Query, ...]:
        served = dict.fromkeys(await despite_throttling(self._runtime.cluster.kinds))
        scanned = [kind for kind in served if kind not in _NEVER_SCANNED and kind.group not in _NO_OBJECTS_OF_A_CHART]
        looks_everywhere = await self._may_look_everywhere(name) if home else True
        turns = asyncio.Semaphore(_AT_ONCE)

        async def queries_of(kind: Kind) -> list[Query]:
            # Nearly every pod of a cluster has Helm's label, and hardly any is a release's own object.
            scopes = ["", home] if looks_everywhere and kind != kinds.POD else [home]
            async with turns:
                for scope in dict.fromkeys(scopes) if kind.namespaced else [""] if looks_everywhere else []:
                    if (namespaces := await self._namespaces_with_members(kind, scope, name, home)) is not None:
                        return [query_for(kind, namespace if home else "") for namespace in sorted(namespaces)]
            return []

        wanted = (kind for kind in scanned if looks_everywhere or kind not in _ALWAYS_WATCHED)
        return tuple(query for queries in await asyncio.gather(*map(queries_of, wanted)) for query in queries)

    async def _may_look_everywhere(self, name: str) -> bool:
        """One request answers for all kinds, since each denial is a line in an audit log."""
        query = Query(kinds.DEPLOYMENT, "", Object, fields=f"metadata.name={name}")
        try:
            await despite_throttling(self._runtime.cluster.page, query)
        except Forbidden as denial:
            self._tell_of_a_gap(f"Other namespaces were not searched for objects of Helm release {name}", denial)
            return False
        return True

    async def _namespaces_with_members(self, kind: Kind, scope: str, name: str, home: str) -> set[str] | None:
        """None if the list is refused. A kind that cannot be listed for now gets a watch, which goes on trying."""
        query, token = Query(kind, scope, Object, labels=_HELMS_LABEL), ""
        namespaces: set[str] = set()
        try:
            async with asyncio.timeout(_SECONDS_PER_KIND):
                while True:
                    page = await despite_throttling(self._runtime.cluster.page, query, token)
                    namespaces |= {
                        each.metadata.namespace for each in page.items if is_member(each.metadata, name, home)
                    }
                    if not (token := page.more):
                        return namespaces
        except (Forbidden, NotFound, Rejected):
            return None
        except (ClusterError, TimeoutError):
            return namespaces | {kind.scope(home)}


def _latest_revisions(records: Informer) -> dict[str, ReleaseRevision]:
    """By namespace. Helm may keep the record of a release that has been uninstalled."""
    latest = {}
    for namespace in sorted({record.metadata.namespace for record in records.store.values()}):
        own = [record.metadata for record in records.store.values() if record.metadata.namespace == namespace]
        for revision in release_revisions(own)[:1]:
            if revision.status != "uninstalled":
                latest[namespace] = revision
    return latest


def _hooks(informer: Informer, name: str, latest: dict[str, ReleaseRevision]) -> Iterable[tuple[Kind, Ref]]:
    kind = informer.query.kind
    candidates = [subject.metadata for subject in informer.store.values() if subject.metadata.annotations.hook]
    for namespace in sorted({candidate.namespace for candidate in candidates}):
        hooks = hooks_among((each for each in candidates if each.namespace == namespace), name, latest.get(namespace))
        yield from ((kind, Object(hook).ref(kind)) for hook in hooks)


def _entry_of(name: str, latest: ReleaseRevision, records: Informer) -> Entry:
    namespace = latest.record.namespace
    own = (record.metadata for record in records.store.values() if record.metadata.namespace == namespace)
    deployed = next((each.number for each in release_revisions(own) if each.status == "deployed"), None)
    status = {"revision": latest.number, "status": latest.status, "deployed": deployed}
    ref = Ref(kind=kinds.HELM_RELEASE.name, namespace=namespace, name=name)
    return Entry(ref, Presence.WATCHED, Resource(latest.record, status=status))
