"""Tells when objects were saved, from the objects alone, since a file's own time changes when it is copied."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from kdtui.model.kubernetes.objects import Document
from kdtui.model.time import parse_time

# These tell of what has happened. Others, such as deletionTimestamp or a certificate's notAfter, may lie ahead.
_PAST = frozenset(
    {
        "completionTime",
        "creationTimestamp",
        "eventTime",
        "finishedAt",
        "lastHeartbeatTime",
        "lastObservedTime",
        "lastProbeTime",
        "lastScheduleTime",
        "lastTimestamp",
        "lastTransitionTime",
        "lastUpdateTime",
        "startedAt",
        "startTime",
    }
)
_WRITTEN_BY_USERS = frozenset({"annotations", "data", "labels", "spec", "stringData"})


def latest_time(documents: Iterable[Document]) -> datetime | None:
    """They were saved then or later. None for plain manifests, which have no times."""
    return max((time for document in documents for time in _times(document)), default=None)


def _times(value: object) -> Iterator[datetime]:
    if isinstance(value, list):
        for item in value:
            yield from _times(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key in _PAST and (time := parse_time(item)):
                yield time
            elif key not in _WRITTEN_BY_USERS and isinstance(item, list | dict):
                yield from _times(item)
