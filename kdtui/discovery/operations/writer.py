"""The one place that changes a cluster: for an apply, a rollback and the keys alike.

A write is sent for the very version of the object that was checked, so nothing can come between the two. If its
answer is lost, the object is read back before anything is sent again. So a caller learns what the cluster holds: the
write is in it, or is not, or `Unconfirmed` says that this cannot be known.
"""

from abc import ABC, abstractmethod
from enum import Enum, auto

from msgspec import Struct

from kdtui.cluster.errors import ClusterError, Conflict, NotFound, Unreachable
from kdtui.cluster.protocol import Cluster, Query, Written
from kdtui.discovery.interruption import Interrupted, Interruption
from kdtui.discovery.operations.retrying import Attempts, Retrying
from kdtui.model.errors import KdtuiError
from kdtui.model.kubernetes.json_values import Document
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.objects import Ref, Resource
from kdtui.model.operations.refusals import conflicts_in

_MOST_RACES = 30  # A controller may write the object's status between the read and the write.
_SECONDS_TO_FINISH = 3  # After an interruption. CI kills a cancelled job some ten seconds later.


class Unconfirmed(KdtuiError):
    """The write was sent, and may or may not have been made."""

    exit_code = 3


class Fate(Enum):
    """What has become of a write whose answer was lost."""

    MADE = auto()
    NOT_MADE = auto()
    UNKNOWN = auto()  # Someone else has changed the object, before the write or after it.


class Write(ABC):
    """One change to one object. Wherever the object is passed, None means that it does not exist."""

    needs_the_object = True  # False if the request has a precondition of its own, such as a UID.
    is_a_dry_run = False

    def __init__(self, kind: Kind, ref: Ref) -> None:
        self.kind = kind
        self.ref = ref

    async def read(self, cluster: Cluster) -> Document:
        return await cluster.read(Query(self.kind, self.ref.namespace, Resource), self.ref.name)

    @abstractmethod
    async def send(self, cluster: Cluster, live: Document | None) -> Written:
        """Raises `KdtuiError` if the write no longer fits `live`, and `Conflict` if `live` is out of date."""

    @abstractmethod
    async def fate(self, cluster: Cluster, before: Document | None, now: Document | None) -> Fate:
        """`before` is the object for which the write was sent."""


class Receipt(Struct, frozen=True):
    before: Document | None
    after: Written


class _Progress(Struct):
    """Of one write, over all its attempts."""

    attempts: Attempts
    races: int = 0
    is_on_its_way: bool = False
    is_in_doubt: bool = False  # A request has failed in such a way that the server may have carried it out.
    sent_for: Document | None = None  # The object for which that request was sent.


class Writer:
    def __init__(self, cluster: Cluster, retrying: Retrying, interruption: Interruption) -> None:
        self._cluster = cluster
        self._retrying = retrying
        self._interruption = interruption

    async def read(self, write: Write) -> Document | None:
        try:
            return await self._retrying.run(lambda: write.read(self._cluster))
        except NotFound:
            return None

    async def write(self, write: Write) -> Receipt:
        """Any error but `Unconfirmed` means that the write has not been made."""
        self._interruption.check()
        progress = _Progress(self._retrying.begin())
        try:
            async with self._interruption.cuts_short(_SECONDS_TO_FINISH):
                return await self._until_settled(write, progress)
        except Interrupted:
            if (progress.is_on_its_way or progress.is_in_doubt) and not write.is_a_dry_run:
                raise Unconfirmed("kdtui was cancelled before the server had answered.") from None
            raise

    async def _until_settled(self, write: Write, progress: _Progress) -> Receipt:
        live = await self.read(write) if write.needs_the_object else None
        while True:
            try:
                return Receipt(live, await self._send(write, live, progress))
            except ClusterError as error:
                final_error = await self._unless_worth_repeating(error, progress)
            if final_error and not progress.is_in_doubt:
                raise self._retrying.give_up(final_error)
            live, is_made = await self._read_back(write, progress)
            if is_made:
                return Receipt(progress.sent_for, Written(live or {}))
            if final_error:
                raise self._retrying.give_up(final_error)

    async def _unless_worth_repeating(self, error: ClusterError, progress: _Progress) -> ClusterError | None:
        """Gives the error to end with, or else waits until the next attempt is due."""
        was_outdated = isinstance(error, Conflict) and not conflicts_in(str(error))
        if not was_outdated:
            return None if await self._retrying.pause_after(error, progress.attempts) else error
        progress.races += 1
        return Conflict(f"Another program keeps changing it: {error}") if progress.races > _MOST_RACES else None

    async def _send(self, write: Write, live: Document | None, progress: _Progress) -> Written:
        self._interruption.check()
        if self._retrying.outage:
            raise self._retrying.outage
        progress.is_on_its_way = True
        try:
            return await write.send(self._cluster, live)
        except ClusterError as error:
            progress.is_on_its_way = False
            if isinstance(error, Unreachable) and not write.is_a_dry_run:
                progress.is_in_doubt = True
                progress.sent_for = live
            raise

    async def _read_back(self, write: Write, progress: _Progress) -> tuple[Document | None, bool]:
        """The object, and whether an unanswered request has made the write. Such a request may also arrive late."""
        if not progress.is_in_doubt:
            return await self.read(write), False
        try:
            live = await self.read(write)
            fate = await self._retrying.run(lambda: write.fate(self._cluster, progress.sent_for, live))
        except ClusterError as error:
            raise Unconfirmed(f"The server's answer was lost, and it cannot be read back. {error}") from None
        if fate is Fate.UNKNOWN:
            raise Unconfirmed(
                "The server's answer was lost, and someone else has changed it since. Their change stays."
            )
        return live, fate is Fate.MADE
