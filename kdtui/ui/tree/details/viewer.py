"""The viewer of one object's details. It follows the cluster, and leads on to the object's neighbours."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partialmethod

import msgspec
from msgspec.structs import replace
from rich.text import Text
from textual import work

from kdtui.config.settings.actions import NUMBERED_NEIGHBOURS
from kdtui.model.health.wording import cause_of, own_cause, remark_of
from kdtui.model.kubernetes.json_values import Document
from kdtui.model.kubernetes.objects import Ref, Resource
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.time import Clock
from kdtui.model.tree import Presence, Relation, SpecStatus, TreeNode
from kdtui.session.session import Session
from kdtui.ui.status_styles import glyph, health_style
from kdtui.ui.tree.details.description import describe
from kdtui.ui.tree.details.reader import Reader
from kdtui.ui.tree.details.subject import Sighting, Subject, muted, section, table
from kdtui.ui.tree.yaml_viewer import open_yaml
from kdtui.ui.viewer import Viewer, Viewers
from kdtui.ui.widgets.keys import Keymap, bindings
from kdtui.ui.widgets.picker import Picker
from kdtui.ui.widgets.text import joined, plain
from kdtui.ui.widgets.toasts import tell

_USAGE_SECONDS = 5


# Finds the object in view among a spec's trees, as they are now.


def _in_a_tree(status: SpecStatus, ref: Ref) -> Sighting | None:
    for root in status.roots:
        for node in root.walk():
            if _is_the_same(node.ref, ref):
                return Sighting(node, _neighbours_of(node, root), _pods(status))
    return None


def _as_a_neighbour(status: SpecStatus, ref: Ref, clock: Clock) -> Sighting | None:
    for root in status.roots:
        for related in root.related:
            if _is_the_same(related.ref, ref):
                return Sighting(related, pods=_pods(status))
    return None


def completed(node: TreeNode, document: Document | None) -> TreeNode:
    """Where no watch has an object's spec and status, the document gives them."""
    entry = node.entry
    if not document or isinstance(entry.object, Resource | Pod):
        return node
    # A Resource cuts its spec down in place, so it is made from a copy.
    resource = msgspec.json.decode(msgspec.json.encode(document), type=Resource)
    presence = Presence.FETCHED if entry.presence is Presence.PENDING else entry.presence
    return replace(node, entry=replace(entry, presence=presence, object=resource))


def _is_the_same(found: Ref, wanted: Ref) -> bool:
    """One that was only named has no UID until it is read."""
    return found == wanted or (not wanted.uid and replace(found, uid="") == wanted)


def _neighbours_of(node: TreeNode, root: TreeNode) -> tuple[TreeNode, ...]:
    """What is below a workload shares its neighbours, but for the nodes on which it has no pod."""
    used = {below.pod.spec.node_name for below in node.walk() if below.pod}
    return tuple(each for each in root.related if each.relation is not Relation.NODE or each.ref.name in used)


def _pods(status: SpecStatus) -> tuple[TreeNode, ...]:
    return tuple(listed.node for listed in status.pods)


def neighbours(related: Sequence[TreeNode], keys: Sequence[str]) -> Iterator[Text]:
    """The list of an object's neighbours, with the key that opens each.

    `keys` open the first ones.
    """
    rows = [_row(each, key) for each, key in zip(related, keys, strict=False)]
    rest = related[len(keys) :]
    rows += [_row(each, "") for each in rest if each.relation is not Relation.NODE]
    lines = table(rows)
    # A large workload has hundreds of nodes, so those with no key share a line.
    if nodes := [each.ref.name for each in rest if each.relation is Relation.NODE]:
        lines.append(joined(muted("More nodes:"), ", ".join(nodes), gap=" "))
    return section("Neighbours", lines)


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
        viewers = Viewers(self.app, self._session, self._keymap)
        open_yaml(viewers, self._engine, self._status.context, self._sighting.node.ref)

    def action_neighbours(self) -> None:
        related = {str(index): each for index, each in enumerate(self._sighting.neighbours)}
        if not related:
            tell(self, "No neighbour is listed here.")
            return
        labels = {value: f"{each.ref}  {each.relation}" for value, each in related.items()}
        self.app.push_screen(Picker("Neighbours", labels, lambda value: self._open(related[value])))

    def _open_number(self, number: int) -> None:
        related = self._sighting.neighbours
        if number <= len(related):
            self._open(related[number - 1])
        else:
            tell(self, f"There is no neighbour {number} here.")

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
        node = related
        self.app.push_screen(DetailsViewer(self._session, self._keymap, self._status, node, is_neighbour=True))

    def _look_for(self, ref: Ref) -> Sighting | None:
        status = self._engine.status(self._status.name)
        if not status:
            return None
        return _as_a_neighbour(status, ref, self._engine.clock) if self._is_neighbour else _in_a_tree(status, ref)

    async def _describe(self) -> Iterable[Text]:
        """It waits for nothing: each of the reader's answers brings a reload."""
        latest = self._look_for(self._sighting.node.ref)
        self._sighting = latest or self._sighting
        self._reader.notice(self._sighting)
        answers = self._reader.answers
        node = completed(self._sighting.node, answers.document)
        inspector = self._engine.inspector
        warnings = [warning for below in node.walk() for warning in inspector.warnings(self._status.context, below.ref)]
        samples = self._engine.metrics.trends.get(node.ref.uid, ())
        subject = Subject(node, self._sighting.pods, warnings, answers, self._engine.clock(), samples)
        keys = [self._keymap.key_for(action.id) for action in NUMBERED_NEIGHBOURS]
        lines = describe(subject, neighbours(self._sighting.neighbours, keys))
        if latest:
            return lines
        fate = "It is gone, or is no longer a neighbour." if self._is_neighbour else "It is gone."
        return [plain(f"{fate} This is how it was last seen.", "progressing"), Text(), *lines]
