"""The viewer of one object's details. It follows the cluster, and leads on to the object's neighbours."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partialmethod
from typing import Any

import msgspec
from msgspec.structs import replace
from rich.text import Text
from textual import work

from kdtui.config.settings.actions import NUMBERED_NEIGHBOURS
from kdtui.discovery.inspector import Inspector
from kdtui.discovery.runtime import contained
from kdtui.model.errors import KdtuiError
from kdtui.model.health.wording import cause_of, own_cause, remark_of
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.json_values import Document
from kdtui.model.kubernetes.objects import Ref, Resource
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.tree import Presence, Relation, SpecStatus, TreeNode
from kdtui.session.session import Session
from kdtui.ui.status_styles import glyph, health_style
from kdtui.ui.tree.details.description import describe
from kdtui.ui.tree.details.subject import Answers, Sighting, Subject, muted, section, table
from kdtui.ui.viewer import Viewer, Viewers
from kdtui.ui.widgets.keys import Keymap, bindings
from kdtui.ui.widgets.picker import Picker
from kdtui.ui.widgets.text import joined, plain
from kdtui.ui.widgets.toasts import tell

# The pause between rounds of reading bounds the requests of a rollout, and lets events and endpoints catch up.
_PAUSE_SECONDS = 2
_ABSENT = (Presence.DELETED, Presence.MISSING)
_USAGE_SECONDS = 5


class Reader:
    """Reads what no watch keeps of one object, and reads it again only when it may have changed."""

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
        # An object that was only named has no UID but the one in its document.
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


def _completed(node: TreeNode, document: Document | None) -> TreeNode:
    """Where no watch has an object's spec and status, the document gives them."""
    entry = node.entry
    if not document or isinstance(entry.object, Resource | Pod):
        return node
    # A Resource cuts its spec down in place, so it is made from a copy.
    resource = msgspec.json.decode(msgspec.json.encode(document), type=Resource)
    presence = Presence.FETCHED if entry.presence is Presence.PENDING else entry.presence
    return replace(node, entry=replace(entry, presence=presence, object=resource))


def _is_the_same(found: Ref, wanted: Ref) -> bool:
    """An object that was only named has no UID until it is read."""
    return found == wanted or (not wanted.uid and replace(found, uid="") == wanted)


def _neighbours_of(node: TreeNode, root: TreeNode) -> tuple[TreeNode, ...]:
    """What is below a workload shares its neighbours, but for the nodes on which it has no pod."""
    used = {below.pod.spec.node_name for below in node.walk() if below.pod}
    return tuple(each for each in root.related if each.relation is not Relation.NODE or each.ref.name in used)


def _neighbour_lines(related: Sequence[TreeNode], keys: Sequence[str]) -> Iterator[Text]:
    """The list of an object's neighbours. `keys` open the first ones, and stand beside them."""
    rows = [_row(each, key) for each, key in zip(related, keys, strict=False)]
    rest = related[len(keys) :]
    rows += [_row(each, "") for each in rest if each.relation is not Relation.NODE]
    lines = table(rows)
    # A large workload has hundreds of nodes, so those with no key share a line.
    if nodes := [each.ref.name for each in rest if each.relation is Relation.NODE]:
        lines.append(joined(muted("More nodes:"), ", ".join(nodes), gap=" "))
    return section("Related objects", lines)


def _row(related: TreeNode, key: str) -> tuple[Text, Text, Text]:
    verdict = related.verdict
    presence = related.entry.presence
    # One that was never read has no verdict.
    mark = plain(" ") if presence is Presence.PENDING else glyph(verdict.health)
    name = joined(plain(key or " ", "key"), mark, str(related.ref), gap=" ")
    remark = own_cause(related) if related.is_an_echo else remark_of(related)
    if not remark and presence is Presence.MISSING:
        remark = "it does not exist"
    return name, muted(related.relation or ""), plain(remark, health_style(verdict.health) if cause_of(verdict) else "")


class DetailsViewer(Viewer):
    BINDINGS = bindings("details")
    PLACE = "details"

    def __init__(
        self, session: Session, keymap: Keymap, status: SpecStatus, node: TreeNode, *, is_neighbour: bool = False
    ) -> None:
        super().__init__(session, keymap, f"{node.ref} · details", self._describe, specs=[status.name])
        self._engine = session.engine
        self._status = status
        self._is_neighbour = is_neighbour
        self._reader = Reader(self._engine.inspector, status.context, self.reload)
        # It is known before the first frame, so that a key typed ahead finds its neighbour.
        self._sighting = self._look_for(node.ref) or Sighting(node)

    def on_mount(self) -> None:
        self._read()
        if self._sighting.node.ref.uid in self._engine.metrics.trends:
            self.set_interval(_USAGE_SECONDS, self.reload)

    def action_yaml(self) -> None:
        Viewers(self.app, self._session, self._keymap).yaml(self._status.context, self._sighting.node.ref)

    def action_neighbours(self) -> None:
        related = {str(index): each for index, each in enumerate(self._sighting.neighbours)}
        if not related:
            tell(self, "No related object is listed here.")
            return
        labels = {value: f"{each.ref}  {each.relation}" for value, each in related.items()}
        self.app.push_screen(Picker("Related objects", labels, lambda value: self._open(related[value])))

    def _open_number(self, number: int) -> None:
        related = self._sighting.neighbours
        if number <= len(related):
            self._open(related[number - 1])
        else:
            tell(self, f"There is no related object {number} here.")

    action_neighbour_1 = partialmethod(_open_number, 1)
    action_neighbour_2 = partialmethod(_open_number, 2)
    action_neighbour_3 = partialmethod(_open_number, 3)
    action_neighbour_4 = partialmethod(_open_number, 4)
    action_neighbour_5 = partialmethod(_open_number, 5)
    action_neighbour_6 = partialmethod(_open_number, 6)
    action_neighbour_7 = partialmethod(_open_number, 7)
    action_neighbour_8 = partialmethod(_open_number, 8)
    action_neighbour_9 = partialmethod(_open_number, 9)

    @work(group="reader")
    async def _read(self) -> None:
        await self._reader.run()

    def _open(self, related: TreeNode) -> None:
        self.app.push_screen(DetailsViewer(self._session, self._keymap, self._status, related, is_neighbour=True))

    def _look_for(self, ref: Ref) -> Sighting | None:
        """Finds the object among the spec's trees, or among their neighbours, as they are now."""
        status = self._engine.status(self._status.name)
        if not status:
            return None
        pods = tuple(listed.node for listed in status.pods)
        for root in status.roots:
            for node in root.related if self._is_neighbour else root.walk():
                if _is_the_same(node.ref, ref):
                    return Sighting(node, () if self._is_neighbour else _neighbours_of(node, root), pods)
        return None

    async def _describe(self) -> Iterable[Text]:
        """It waits for nothing: each of the reader's answers brings a reload."""
        latest = self._look_for(self._sighting.node.ref)
        self._sighting = latest or self._sighting
        self._reader.notice(self._sighting)
        answers = self._reader.answers
        node = _completed(self._sighting.node, answers.document)
        inspector = self._engine.inspector
        warnings = [warning for below in node.walk() for warning in inspector.warnings(self._status.context, below.ref)]
        samples = self._engine.metrics.trends.get(node.ref.uid, ())
        subject = Subject(node, self._sighting.pods, warnings, answers, self._engine.clock(), samples)
        keys = [self._keymap.key_for(action.id) for action in NUMBERED_NEIGHBOURS]
        lines = describe(subject, _neighbour_lines(self._sighting.neighbours, keys))
        if latest:
            return lines
        fate = "It is gone, or is no longer related to the workload." if self._is_neighbour else "It is gone."
        return [plain(f"{fate} This is how it was last seen.", "progressing"), Text(), *lines]
