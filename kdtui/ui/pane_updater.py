"""Keeps the panes in step with the session, within the scope that the cursor sets.

A key moves the cursor, and the other panes follow at once, from the statuses that they already have. A change in the
cluster only wakes a throttle, which later fetches the statuses: at most twenty times a second, and ten for logs.
"""

import asyncio
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from kdtui.model.events import LOGS, Changed, ConfigChanged, Connection, Event, Forwarded, Moved, Scope, Settled
from kdtui.model.health.wording import cause_of, no_workloads
from kdtui.model.kubernetes.objects import Place
from kdtui.model.spec import ALL_NAMESPACES
from kdtui.session.session import Session
from kdtui.session.whereabouts import left_behind
from kdtui.ui.events import EventsPane
from kdtui.ui.forwards import ForwardsPane
from kdtui.ui.logs.pane import LogPane
from kdtui.ui.notifier import Notifier
from kdtui.ui.specs.pane import SpecList
from kdtui.ui.tree.pane import TreePane
from kdtui.ui.widgets.keys import Keymap
from kdtui.ui.widgets.throttle import Throttle

_ASK_AGAIN_SECONDS = 5


class Panes(Struct, frozen=True, kw_only=True):
    specs: SpecList
    forwards: ForwardsPane
    tree: TreePane
    events: EventsPane
    logs: LogPane


class PaneUpdater:
    def __init__(
        self, session: Session, keymap: Keymap, panes: Panes, notifier: Notifier, followed: Callable[[], None]
    ) -> None:
        """`followed` is called when the panes have moved."""
        self._keymap = keymap
        self._notifier = notifier
        self._followed = followed
        self._session = session
        self._engine = session.engine
        self._panes = panes
        self._empty_place: Place | None = None  # The last place that was found to have no workloads.
        self._no_namespace = ""  # A sentence, if the namespace of that place does not exist.
        self._selected_row: tuple[str, ...] = ()
        self._history_version = 0
        self._scope = Scope()
        self._scope_of_streams = Scope()
        self._is_worth_showing = session.player.is_worth_showing if session.player else None
        self.trees = Throttle(self._fetch_trees, period=0.05, may_work=self._is_worth_showing)
        self.logs = Throttle(self._fetch_logs, period=0.1, may_work=self._is_worth_showing)
        session.events.subscribe(self._heard)

    async def run(self) -> None:
        await asyncio.gather(self.trees.run(), self.logs.run(), self._engine.metrics.run(self._panes.tree.refresh_rows))

    def show_now(self) -> None:
        self._panes.specs.show(self._engine.statuses())
        self.follow_cursor()
        self._followed()

    def cursor_moved(self) -> None:
        """The footer and the polling of metrics follow after the key's frame."""
        self.follow_cursor()
        self.trees.wake_after_frame()

    def show_time_passing(self) -> None:
        """For what changes with no event: ages, and logs that resume while another watch is still broken."""
        self._panes.tree.show_time_passing()
        self._panes.logs.retitle()
        self._notifier.look_at(self._panes.specs.statuses)
        self._measure_what_is_in_view()

    def follow_cursor(self) -> None:
        self._show_tree()
        scope = self._scope_at_cursor()
        if scope == self._scope:
            self.logs.wake()
        else:
            self._scope = scope
            self._show_logs()
            self.trees.wake_after_frame()
            self.logs.wake_after_frame()
        self._panes.events.show(scope, self._panes.specs.statuses)

    @property
    def _is_winding(self) -> bool:
        """A replay is on its way to another moment, and what the engine has is not worth showing."""
        return self._is_worth_showing is not None and not self._is_worth_showing.is_set()

    @property
    def _has_new_events(self) -> bool:
        before, self._history_version = self._history_version, self._session.event_history.version
        return before != self._history_version

    def _heard(self, event: Event) -> None:
        if isinstance(event, Moved) and not self._is_winding:
            self._panes.tree.refresh_rows()
            self.show_time_passing()
        if isinstance(event, Settled):
            self.trees.wake_at_once()
        elif isinstance(event, Changed | Connection | Forwarded | ConfigChanged | Moved) or self._has_new_events:
            self.trees.wake()

    async def _fetch_trees(self) -> None:
        statuses = []
        for status in filter(None, map(self._engine.status, self._engine.names())):
            statuses.append(status)
            if self._panes.tree.prepare(status):  # Building many at once would hold up a key.
                await self.trees.let_keys_through()
        if self._is_winding:  # It has set off meanwhile.
            return
        self._panes.specs.show(self._engine.copies.that_count(statuses))
        self._notifier.look_at(self._panes.specs.statuses)
        await self.trees.let_keys_through()
        self.follow_cursor()
        await self.trees.let_keys_through()
        self._followed()
        self._measure_what_is_in_view()
        self._panes.forwards.show(self._engine.forwards.statuses, left_behind(self._engine))
        if self._scope_of_streams != self._scope:
            await self.trees.let_keys_through()
            self._scope_of_streams = self._scope
            self._engine.set_focus(replace(self._scope, places=None))

    async def _fetch_logs(self) -> None:
        self._show_logs()

    def _measure_what_is_in_view(self) -> None:
        running = {}
        for row in self._panes.tree.visible_rows:
            if row.node and row.node.pod and row.node.pod.status.phase == "Running" and not row.node.entry.deleted:
                running[row.node.ref.uid] = Place(row.status.context, row.node.ref.namespace), row.node.entry.metadata
        self._engine.metrics.set_view(running)

    def _show_tree(self) -> None:
        specs, tree = self._panes.specs, self._panes.tree
        selected = specs.current.key if specs.current else ()
        if selected != self._selected_row:
            self._selected_row = selected
            tree.disengage()
            tree.forget_order()
            self._panes.events.disengage()
        namespaces = {place.namespace for place in self._places()}
        tree.shows_namespaces = len(namespaces) > 1 or ALL_NAMESPACES in namespaces
        tree.empty_text = self._why_no_trees()
        may_apply = not any(self._session.workspace.why_readonly(place.context) for place in self._engine.places)
        apply_key = self._keymap.key_for("spec.apply")
        tree.offer_to_apply = f"Press {apply_key} in Specs to review and apply." if may_apply else ""
        tree.latest_changes = self._session.event_history.latest_changes
        tree.show(specs.in_view, keep=specs.statuses)

    def _scope_at_cursor(self) -> Scope:
        scope = self._panes.tree.scope
        row = self._panes.specs.current
        shown = row.shown if row else None
        if scope is None and shown:
            roots = frozenset(listed.ancestor_uid or listed.node.ref.uid for listed in shown.pods)
            scope = Scope(shown.name, shown.only.uid) if shown.only else Scope(shown.name, roots=roots)
        return replace(scope or Scope(), places=self._places())

    def _places(self) -> frozenset[Place]:
        """Those that were asked for, and the other namespaces in which a release has turned out to have objects."""
        releases = (status for status in self._panes.specs.in_view if status.spec.release)
        found = (Place(status.context, root.ref.namespace) for status in releases for root in status.roots)
        return frozenset([*self._engine.places, *(place for place in found if place.namespace)])

    def _show_logs(self) -> None:
        tree, specs = self._panes.tree, self._panes.specs
        node = tree.current.node if tree.engaged and tree.current else None
        if node:
            name = "/".join(filter(None, (node.ref.name, self._scope.container)))
            cause = cause_of(node.verdict)
        else:
            name = specs.current.name if specs.current else "All"
            cause = cause_of(specs.current.shown.verdict) if specs.current and specs.current.shown else ""
        self._panes.logs.empty_text = self._why_no_lines(cause)
        self._panes.logs.show(self._scope, name, specs.in_view)

    def _why_no_lines(self, cause: str) -> str:
        if not self._session.has_logs:
            return "This saved cluster has no logs. One from kubectl cluster-info dump has."
        if problems := [note.message for note in self._session.events.notes if note.feature == LOGS]:
            return problems[-1]
        return f"No lines yet: {cause}" if cause else "No lines yet."

    def _why_no_trees(self) -> str:
        specs = self._panes.specs
        is_behind_the_engine = not specs.statuses and bool(self._engine.names())
        if is_behind_the_engine or not self._engine.synced.is_set():
            return "Loading…"
        if specs.selected and specs.selected.spec.disabled:
            return f"This spec is disabled. {self._keymap.key_for('spec.disable')} enables it."
        if specs.statuses:
            return "Everything is healthy." if specs.only_unhealthy else "No spec is in view."
        if problem := self._engine.auto_specs_problem:
            return "Pods cannot be listed. kdtui keeps trying." if problem.exit_code else "Loading…"
        place = self._engine.auto_specs_place
        if not place:
            return "There are no specs."
        if place != self._empty_place:
            self._empty_place = place
            self._no_namespace = ""
            specs.run_worker(self._check_namespace(place), group="empty state", exclusive=True)
        why = self._no_namespace or no_workloads(place.context, place.namespace)
        return f"{why} Press {self._keymap.key_for('spec.namespace')} to pick another."

    async def _check_namespace(self, place: Place) -> None:
        """Keeps asking while the namespace does not exist, since a deploy may be about to make it."""
        while True:
            self._no_namespace = await self._engine.inspector.why_no_namespace(place)
            self.trees.wake()
            if not self._no_namespace:
                return
            await asyncio.sleep(_ASK_AGAIN_SECONDS)
