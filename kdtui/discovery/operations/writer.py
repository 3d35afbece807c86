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
from kdtui.model.applying.refusals import conflicts_in
from kdtui.model.errors import KdtuiError
from kdtui.model.kinds import Kind
from kdtui.model.objects import Document, Ref, Resource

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
    sent_for: Document | None = None
    is_on_its_way: bool = False
    silence: ClusterError | None = None  # The failure of a request that the server may have carried out all the same.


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
            if (progress.is_on_its_way or progress.silence) and not write.is_a_dry_run:
                raise Unconfirmed("kdtui was cancelled before the server had answered.") from None
            raise

    async def _until_settled(self, write: Write, progress: _Progress) -> Receipt:
        last_failure: ClusterError | None = None
        races = 0
        must_read = write.needs_the_object
        while True:
            live, made = await self._read_back(write, progress) if must_read else (None, False)
            if made:
                return Receipt(progress.sent_for, Written(live or {}))
            if last_failure:
                raise self._retrying.give_up(last_failure)
            try:
                return Receipt(live, await self._send(write, live, progress))
            except ClusterError as error:
                must_read = True
                if isinstance(error, Conflict) and not conflicts_in(str(error)):
                    races += 1
                    last_failure = (
                        Conflict(f"Another program keeps changing it: {error}") if races > _MOST_RACES else None
                    )
                elif not await self._retrying.pause_after(error, progress.attempts):
                    last_failure = error
                if last_failure and not progress.silence:
                    raise self._retrying.give_up(last_failure) from None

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
                progress.silence = error
                progress.sent_for = live
            raise

    async def _read_back(self, write: Write, progress: _Progress) -> tuple[Document | None, bool]:
        """The object, and whether an unanswered request has made the write. Such a request may also arrive late."""
        if not progress.silence:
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
