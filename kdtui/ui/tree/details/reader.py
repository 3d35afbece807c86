"""Reads what no watch keeps of one object, and reads it again only when it may have changed."""

import asyncio
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from kdtui.discovery.inspector import Inspector
from kdtui.discovery.runtime import contained
from kdtui.model.errors import KdtuiError
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.tree import Presence, TreeNode
from kdtui.ui.tree.details.subject import Answers, Sighting

# Between rounds. It bounds the requests of a rollout, and lets events and endpoints catch up with a change.
_PAUSE_SECONDS = 2
_ABSENT = (Presence.DELETED, Presence.MISSING)


class Reader:
    def __init__(self, inspector: Inspector, context: str, answered: Callable[[], None]) -> None:
        self.answers = Answers()
        self._inspector = inspector
        self._context = context
        self._answered = answered
        self._sighting: Sighting | None = None
        self._changed = asyncio.Event()
        self._spec_as_read: object = None

    def notice(self, sighting: Sighting) -> None:
        if not self._sighting or _signs_of_life(sighting) != _signs_of_life(self._sighting):
            self._changed.set()
        self._sighting = sighting

    async def run(self) -> None:
        await self._changed.wait()
        while True:
            self._changed.clear()
            assert self._sighting
            await self._round(self._sighting.node)
            await self._changed.wait()
            await asyncio.sleep(_PAUSE_SECONDS)

    async def _round(self, node: TreeNode) -> None:
        if node.entry.presence in _ABSENT:
            return
        if _spec_of(node) != self._spec_as_read:
            await self._read_document(node)
        # One that was only named has no UID but that in its document.
        uid = node.ref.uid or (self.answers.document or {}).get("metadata", {}).get("uid")
        if uid:
            await self._list_events(replace(node.ref, uid=uid))
        if node.ref.is_a(kinds.SERVICE):
            await self._list_slices(node.ref)

    async def _read_document(self, node: TreeNode) -> None:
        try:
            with contained("reading an object"):
                document = await self._inspector.document(self._context, node.ref)
        except KdtuiError as error:
            self._answer(document=None, document_problem=str(error))
            return
        if node.ref.uid and document["metadata"].get("uid") != node.ref.uid:
            self._answer(document_problem="Another object has taken its name.")
            return
        self._spec_as_read = _spec_of(node)
        self._answer(document=document, document_problem="")

    async def _list_events(self, ref: Ref) -> None:
        try:
            with contained("listing events"):
                self._answer(events=await self._inspector.events(self._context, ref), events_problem="")
        except KdtuiError as error:
            self._answer(events_problem=str(error))

    async def _list_slices(self, service: Ref) -> None:
        try:
            with contained("listing endpoints"):
                self._answer(slices=await self._inspector.endpoint_slices(self._context, service))
        except KdtuiError:
            self._answer(slices=())  # The pods that it selects are shown instead.

    def _answer(self, **changes: Any) -> None:
        self.answers = replace(self.answers, **changes)
        self._answered()


def _spec_of(node: TreeNode) -> object:
    """It differs whenever the object's spec does. Not every kind counts its generations."""
    spec = node.pod.spec if node.pod else node.entry.resource.spec
    return node.ref.uid, node.entry.metadata.generation, spec


def _signs_of_life(sighting: Sighting) -> object:
    """A change in these may come with new events or endpoints."""
    node = sighting.node
    pods = sighting.pods if node.ref.is_a(kinds.SERVICE) else ()
    return [each.entry for each in (node, *node.children, *pods)]
