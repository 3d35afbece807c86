"""The viewers for one object: its details, its YAML, and the log of a container's previous run."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace
from rich.text import Text

from kdtui.discovery.engine import Engine
from kdtui.model.health.explanation import with_change_of
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.logs.crashes import headline_of_crash
from kdtui.model.logs.lines import message_of
from kdtui.model.tree import SpecStatus, TreeNode
from kdtui.ui.logs.painting import as_written
from kdtui.ui.tree.containers import PodContainer, most_restarted
from kdtui.ui.tree.yaml_viewer import open_yaml
from kdtui.ui.viewer import Viewers
from kdtui.ui.widgets.text import plain
from kdtui.ui.widgets.toasts import tell

_PREVIOUS_LINES = 10_000


def _headline_among(lines: Sequence[Text]) -> int:
    """The last line says how the run ended, and is kdtui's own."""
    headline = headline_of_crash([line.plain for line in lines[:-1]])
    return headline.index if headline else len(lines) - 1


def _trees_of(ref: Ref, status: SpecStatus) -> tuple[TreeNode, ...]:
    return tuple(with_change_of(root, node) for root in status.roots for node in root.walk() if node.ref == ref)


class ObjectViewers(Struct, frozen=True):
    _viewers: Viewers
    _engine: Engine

    def details(self, status: SpecStatus, node: TreeNode) -> None:
        from kdtui.ui.tree.details.viewer import DetailsViewer  # It would slow every launch.

        self._viewers.open(lambda session, keymap: DetailsViewer(session, keymap, status, node))

    def neighbour(self, status: SpecStatus, related: TreeNode) -> None:
        from kdtui.ui.tree.details.viewer import DetailsViewer  # It would slow every launch.

        self._viewers.open(lambda session, keymap: DetailsViewer(session, keymap, status, related, is_neighbour=True))

    def why(self, name: str, statuses: Sequence[SpecStatus], only: Ref | None = None) -> None:
        from kdtui.ui.tree.why import WhyViewer  # It would slow every launch.

        names = [status.name for status in statuses]
        if len(statuses) == 1:
            only = only or statuses[0].only

        def in_view() -> list[SpecStatus]:
            now = filter(None, map(self._engine.status, names))
            return [replace(status, roots=_trees_of(only, status)) if only else status for status in now]

        self._viewers.open(lambda session, keymap: WhyViewer(session, keymap, name, names, in_view))

    def yaml(self, context: str, ref: Ref) -> None:
        open_yaml(self._viewers, self._engine, context, ref)

    def previous_run(self, candidates: Sequence[PodContainer]) -> None:
        chosen = most_restarted(candidates)
        if chosen is None:
            tell(self._viewers.app, "Nothing here has restarted, so there is no previous run.")
            return
        title = f"{chosen.pod.ref.name}/{chosen.container.name} · previous run"
        self._viewers.load(title, lambda: self._previous_lines(chosen), start=_headline_among)

    async def _previous_lines(self, chosen: PodContainer) -> list[Text]:
        pod, run = chosen.pod.pod, chosen.container.status.last_ended
        assert pod
        assert run
        lines = await self._engine.inspector.log_of_run(
            chosen.context, pod, chosen.container.name, run, tail=_PREVIOUS_LINES
        )
        is_cut = len(lines) >= _PREVIOUS_LINES
        head = [plain(f"──── only the last {len(lines):,} lines ────", "muted")] if is_cut else []
        return [*head, *(as_written(message_of(line)) for line in lines), plain(f"──── {run.exit} ────", "failing")]
