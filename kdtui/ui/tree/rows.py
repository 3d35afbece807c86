"""Flattens a spec's trees into rows."""

from collections.abc import Callable, Container, Iterator, Sequence
from enum import Enum, auto

from msgspec import Struct

from kdtui.model.events import Scope
from kdtui.model.health.parts import worse_among
from kdtui.model.health.wording import guides, is_spent, nothing_found
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes import pod as pods
from kdtui.model.tree import SpecStatus, TreeNode
from kdtui.model.verdict import Health

Key = tuple[str, ...]
Wanted = Callable[[TreeNode], bool]

_FEWEST_FOLDED = 2
_QUIET_OBJECTS = "quiet objects"  # The last step of that row's key.


class View(Enum):
    COMPACT = auto()
    FULL = auto()
    TABLE = auto()


class TreeRow(Struct, frozen=True, gc=False):
    key: Key  # The spec's name, then each step down. It is the same in every view, whichever owners have rows.
    status: SpecStatus
    node: TreeNode | None = None  # None: the row is for `folded`, or says why part of the spec has no tree.
    guide: str = ""
    container: pods.Container | None = None
    is_open: bool = False
    related: TreeNode | None = None  # A neighbour of `node`.
    owner: TreeNode | None = None  # The workload for which this one pod stands.
    folded: tuple[TreeNode, ...] = ()

    @property
    def scope(self) -> Scope:
        uid = self.node.ref.uid if self.node else ""
        container = self.container.name if self.container else ""
        return Scope(self.status.name, uid, container)


class Branch(Struct, frozen=True, gc=False):
    """Rows that stay together: a root and all below it."""

    key: Key
    rows: list[TreeRow]
    failures: tuple[Key, ...] = ()  # The rows that name one.
    dense: list[TreeRow] | None = None  # What a crowded pane shows in place of `rows`.


def flatten(status: SpecStatus, view: View, toggled: Container[Key], wanted: Wanted | None) -> list[Branch]:
    """Owners start open and pods closed; `toggled` are the other way. `wanted` keeps nodes and their parents."""
    flattener = _Flattener(status, view, toggled, wanted)
    unapplied = {root.ref for root in status.unapplied}
    has_remark = bool(unapplied) or (not status.roots and nothing_found(status))
    remark = [Branch((status.name,), [TreeRow((status.name,), status)])] if has_remark else []
    roots = flattener.kept([root for root in status.roots if root.ref not in unapplied])
    if status.spec.is_an_application:
        roots.sort(key=lambda root: (root.ref.name, root.ref.kind))
    if view is View.TABLE:
        return [*remark, *map(flattener.pods_of, roots)]
    quiet = [root for root in roots if _is_quiet(root)]
    if view is View.FULL or wanted or not _FEWEST_FOLDED <= len(quiet) < len(roots):
        return [*remark, *map(flattener.branch, roots)]
    return [*remark, *(flattener.branch(root) for root in roots if not _is_quiet(root)), flattener.fold(quiet)]


def _is_quiet(root: TreeNode) -> bool:
    """It runs nothing and has nothing to say, as most Services and ConfigMaps. A rollout behind it changes no row."""
    only_follows_a_rollout = root.is_an_echo and root.verdict.health is Health.PROGRESSING and not root.verdict.hints
    runs_nothing = not (root.children or root.pod or root.ref.is_a(*kinds.WORKLOADS, kinds.ROLLOUT, kinds.HELM_RELEASE))
    return runs_nothing and (_is_unremarkable(root) or only_follows_a_rollout)


def _is_unremarkable(node: TreeNode) -> bool:
    return node.verdict.is_well and not node.verdict.has_a_note and not node.telling_neighbours


def _step(node: TreeNode) -> str:
    return node.ref.uid or str(node.ref)


class _Flattener:
    def __init__(self, status: SpecStatus, view: View, toggled: Container[Key], wanted: Wanted | None) -> None:
        self._status = status
        self._view = view
        self._toggled = toggled
        self._wanted = wanted
        self._own_roots = {root.ref for root in status.roots}

    def kept(self, nodes: Sequence[TreeNode]) -> list[TreeNode]:
        wanted = self._wanted
        return [node for node in nodes if not is_spent(node) and (not wanted or any(map(wanted, node.walk())))]

    def branch(self, root: TreeNode) -> Branch:
        rows = list(self._rows(root, (self._status.name,), "", ""))
        key = rows[0].key
        needs_a_look = root.verdict.needs_a_look or bool(worse_among([root]))
        own = [key] if needs_a_look and not root.is_an_echo else []
        broken = [(*key, str(each.ref)) for each in self._neighbours(root) if each.is_broken and rows[0].is_open]
        return Branch(key, rows, (*own, *broken), self._dense(root, rows[0]))

    def fold(self, quiet: Sequence[TreeNode]) -> Branch:
        key = (self._status.name, _QUIET_OBJECTS)
        is_open = key in self._toggled
        rows = [TreeRow(key, self._status, is_open=is_open, folded=tuple(quiet))]
        if is_open:
            rows += (row for root in quiet for row in self._rows(root, (self._status.name,), "", ""))
        return Branch(key, rows)

    def pods_of(self, root: TreeNode) -> Branch:
        rows = list(self._pod_rows(root, (self._status.name,)))
        failures = tuple(row.key for row in rows if row.node and row.node.verdict.needs_a_look)
        return Branch((self._status.name, _step(root)), rows, failures)

    def _pod_rows(self, node: TreeNode, above: Key) -> Iterator[TreeRow]:
        key = (*above, _step(node))
        if node.columns:
            yield TreeRow(key, self._status, node)
        for child in self.kept(node.children):
            yield from self._pod_rows(child, key)

    def _rows(
        self, node: TreeNode, above: Key, guide: str, indent: str, owner: TreeNode | None = None
    ) -> Iterator[TreeRow]:
        key = (*above, _step(node))
        starts_open = bool(node.children or not node.columns)
        is_open = starts_open != (key in self._toggled)
        yield TreeRow(key, self._status, node, guide, is_open=is_open, owner=owner)
        if not is_open:
            return
        for related in self._neighbours(node):
            yield TreeRow((*key, str(related.ref)), self._status, node, indent + "· ", related=related)
        parent, children = self._children(node, key)
        below: list[TreeNode | pods.Container] = [*(node.pod.containers if node.pod else ()), *children]
        for child in below:
            branch, trunk = guides(last=child is below[-1])
            if isinstance(child, TreeNode):
                yield from self._rows(child, parent, indent + branch, indent + trunk)
            else:
                yield TreeRow((*key, child.name), self._status, node, indent + branch, child)

    def _neighbours(self, node: TreeNode) -> list[TreeNode]:
        return [related for related in node.telling_neighbours if related.ref not in self._own_roots]

    def _children(self, node: TreeNode, key: Key) -> tuple[Key, list[TreeNode]]:
        """With their parent's key. The ReplicaSet of a workload's only revision would repeat it, so it has no row."""
        children = self.kept(node.children)
        has_one_revision = len(children) == 1 and children[0].ref.is_a(kinds.REPLICA_SET) and not children[0].old
        if has_one_revision and self._view is View.COMPACT:
            return (*key, _step(children[0])), self.kept(children[0].children)
        return key, children

    def _dense(self, root: TreeNode, own_row: TreeRow) -> list[TreeRow] | None:
        is_plain = own_row.is_open and root.ref.is_a(*kinds.WORKLOADS, kinds.ROLLOUT) and _is_unremarkable(root)
        if self._view is not View.COMPACT or not is_plain:
            return None
        if root.ref.is_a(kinds.CRON_JOB):
            return self._latest_run(root, own_row)
        return self._lone_pod(root, own_row.key)

    def _latest_run(self, cron_job: TreeNode, own_row: TreeRow) -> list[TreeRow] | None:
        runs = self.kept(cron_job.children)
        pods_of_latest = self.kept(runs[0].children) if runs else []
        if len(pods_of_latest) != 1:
            return None
        return [own_row, *self._rows(pods_of_latest[0], (*own_row.key, _step(runs[0])), *guides(last=True))]

    def _lone_pod(self, root: TreeNode, key: Key) -> list[TreeRow] | None:
        """A workload that is well and has one pod says nothing that the pod's row cannot."""
        parent, children = self._children(root, key)
        if len(children) != 1 or not (children[0].columns and _is_unremarkable(children[0])):
            return None
        return list(self._rows(children[0], parent, "", "", owner=root))
