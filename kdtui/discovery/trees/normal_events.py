"""Watches Normal events, but only where something is pending, and only those that can say what it waits for.

They are most of a busy namespace's events. So the server filters them, and a namespace at rest asks for none.
"""

import asyncio
from collections.abc import Callable

from msgspec.structs import replace

from kdtui.cluster.protocol import Query
from kdtui.discovery.trees.graph import unindex
from kdtui.discovery.watches.informers import Informers, Need, query_for
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.tree import Entry

LINGER_SECONDS = 60  # A rollout's next pod is soon pending too.
_CHATTER = ",".join(f"reason!={reason}" for reason in ("Scheduled", "Created", "Started", "Killing", "BackOff"))


class NormalEvents:
    def __init__(self, informers: Informers, released: Callable[[], None]) -> None:
        self._informers = informers
        self._released = released
        self._query_of: dict[str, Query] = {}  # By the UID of each pending object.
        self._pending: dict[Query, set[str]] = {}
        self._lingering: dict[Query, asyncio.TimerHandle] = {}

    def reconcile(self, entry: Entry, need: Need | None) -> None:
        """`need` is None if no spec shows the object."""
        uid = entry.ref.uid
        if need is not None and _is_pending(entry):
            query = self._query_of.setdefault(uid, self._query(entry))
            self._pending.setdefault(query, set()).add(uid)
            self._informers.hold(query, {query: need})
            if timer := self._lingering.pop(query, None):
                timer.cancel()
        elif uid in self._query_of:
            query = self._query_of.pop(uid)
            unindex(self._pending, query, uid)
            if query not in self._pending:
                self._lingering[query] = asyncio.get_running_loop().call_later(LINGER_SECONDS, self._release, query)

    def _query(self, entry: Entry) -> Query:
        is_cluster_wide = self._informers.get(kinds.POD, "") is not None
        events = query_for(kinds.EVENT, "" if is_cluster_wide else entry.ref.namespace)
        return replace(events, fields=f"type=Normal,involvedObject.kind={entry.ref.kind},{_CHATTER}")

    def _release(self, query: Query) -> None:
        del self._lingering[query]
        self._informers.hold(query, {})
        self._released()


def _is_pending(entry: Entry) -> bool:
    if entry.deleted:
        return False
    if isinstance(entry.object, Pod):
        return entry.object.status.phase == "Pending"
    if entry.ref.is_a(kinds.CRON_JOB):  # Only a Normal event says that a run was skipped for one that is active.
        return entry.resource.get("spec.concurrencyPolicy") == "Forbid" and bool(entry.resource.get("status.active"))
    return entry.ref.is_a(kinds.CLAIM) and entry.resource.get("status.phase") == "Pending"
