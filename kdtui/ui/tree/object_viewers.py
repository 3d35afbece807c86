"""Opens the viewers for one object, and finds the container that a key means."""

from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace
from rich.text import Text

from kdtui.model.health.explanation import with_change_of
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.kubernetes.pod import Container
from kdtui.model.logs.crashes import headline_of_crash
from kdtui.model.logs.lines import message_of
from kdtui.model.tree import SpecStatus, TreeNode
from kdtui.model.verdict import Health
from kdtui.ui.logs.painting import as_written
from kdtui.ui.tree.rows import TreeRow
from kdtui.ui.viewer import Viewers
from kdtui.ui.widgets.text import plain
from kdtui.ui.widgets.toasts import tell

_PREVIOUS_LINES = 10_000


class PodContainer(Struct, frozen=True):
    context: str
    pod: TreeNode
    container: Container


def containers_of_specs(statuses: Sequence[SpecStatus]) -> list[PodContainer]:
    return [found for status in statuses for found in _of_pods(status.context, (listed.node for listed in status.pods))]


def containers_of_row(row: TreeRow | None) -> list[PodContainer]:
    if not (row and row.node):
        return []
    if row.container:
        return [PodContainer(row.status.context, row.node, row.container)]
    return _of_pods(row.status.context, row.node.walk())


def _has_previous_run(candidate: PodContainer) -> bool:
    status = candidate.container.status
    return bool(status.last_ended and (status.restart_count or status.state.waiting))


def _of_pods(context: str, nodes: Iterable[TreeNode]) -> list[PodContainer]:
    return [
        PodContainer(context, node, container)
        for node in nodes
        if node.pod and not node.entry.deleted
        for container in node.pod.containers
    ]


def _headline_among(lines: Sequence[Text]) -> int:
    """The last line says how the run ended, and is kdtui's own."""
    headline = headline_of_crash([line.plain for line in lines[:-1]])
    return headline.index if headline else len(lines) - 1


def _trees_of(ref: Ref, status: SpecStatus) -> tuple[TreeNode, ...]:
    return tuple(with_change_of(root, node) for root in status.roots for node in root.walk() if node.ref == ref)


class ObjectViewers(Viewers, frozen=True):
    def details(self, status: SpecStatus, node: TreeNode, *, is_neighbour: bool = False) -> None:
        from kdtui.ui.tree.details.viewer import DetailsViewer  # It would slow every launch.

        self.app.push_screen(DetailsViewer(self.session, self.keymap, status, node, is_neighbour=is_neighbour))

    def why(self, name: str, statuses: Sequence[SpecStatus], only: Ref | None = None) -> None:
        from kdtui.ui.tree.why import WhyViewer  # It would slow every launch.

        names = [status.name for status in statuses]
        self.app.push_screen(WhyViewer(self.session, self.keymap, name, names, self._in_view(statuses, only)))

    def errors(self, name: str, statuses: Sequence[SpecStatus], only: Ref | None = None) -> None:
        from kdtui.ui.tree.errors import ErrorsScreen  # It would slow every launch.

        names = [status.name for status in statuses]
        self.app.push_screen(ErrorsScreen(self.session, self.keymap, name, names, self._in_view(statuses, only)))

    def _in_view(self, statuses: Sequence[SpecStatus], only: Ref | None) -> Callable[[], list[SpecStatus]]:
        """Gives these specs' statuses as they are then, with only the trees that are asked about."""
        names = [status.name for status in statuses]
        if len(statuses) == 1:
            only = only or statuses[0].only

        def in_view() -> list[SpecStatus]:
            now = filter(None, map(self.session.engine.status, names))
            return [replace(status, roots=_trees_of(only, status)) if only else status for status in now]

        return in_view

    def previous_run(self, candidates: Sequence[PodContainer]) -> None:
        """Shows the log of the container that has restarted most, in a failing pod if there is one."""

        def urgency(candidate: PodContainer) -> tuple[bool, int]:
            return candidate.pod.verdict.health is Health.FAILING, candidate.container.status.restart_count

        chosen = max(filter(_has_previous_run, candidates), key=urgency, default=None)
        if chosen is None:
            tell(self.app, "Nothing here has restarted, so there is no previous run.")
            return
        title = f"{chosen.pod.ref.name}/{chosen.container.name} · previous run"
        self.load(title, lambda: self._previous_lines(chosen), start=_headline_among)

    async def _previous_lines(self, chosen: PodContainer) -> list[Text]:
        pod, run = chosen.pod.pod, chosen.container.status.last_ended
        assert pod
        assert run
        inspector = self.session.engine.inspector
        lines = await inspector.log_of_run(chosen.context, pod, chosen.container.name, run, tail=_PREVIOUS_LINES)
        is_cut = len(lines) >= _PREVIOUS_LINES
        head = [plain(f"──── only the last {len(lines):,} lines ────", "muted")] if is_cut else []
        return [*head, *(as_written(message_of(line)) for line in lines), plain(f"──── {run.exit} ────", "failing")]
