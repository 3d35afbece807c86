"""The main screen: it feeds the panes from the engine, within the scope that the cursor sets."""

from msgspec.structs import replace
from textual.app import ComposeResult
from textual.screen import Screen

from kdtui.config.settings.actions import PLACES
from kdtui.model.events import Changed, Connection, Event, Forwarded, Note, RolledOn, Scope, Settled, Warned
from kdtui.model.logs import LogOptions
from kdtui.ui.events.pane import EventsPane, Noteworthy, container_of
from kdtui.ui.forwards.pane import ForwardsPane
from kdtui.ui.forwards.picker import pick_forward
from kdtui.ui.header import Header
from kdtui.ui.host import Mode, host_of, tell
from kdtui.ui.layout import Layout
from kdtui.ui.logs.pane import LogPane
from kdtui.ui.specs.empty_state import EmptyState
from kdtui.ui.specs.pane import SpecList
from kdtui.ui.specs.place_pickers import pick_theme
from kdtui.ui.tree.pane import TreePane
from kdtui.ui.viewer import Viewer
from kdtui.ui.widgets.canvas import Canvas
from kdtui.ui.widgets.footer import Hints
from kdtui.ui.widgets.keys import bindings, help_lines
from kdtui.ui.widgets.palette import pick_action
from kdtui.ui.widgets.throttle import Throttle

_HISTORY = 500
_AGE_SECONDS = 3


class Dashboard(Screen[None]):
    BINDINGS = bindings("app")

    def __init__(self) -> None:
        super().__init__()
        self._trees_due, self._logs_due = Throttle(self._fetch), Throttle(self._catch_up_logs, period=0.1)
        self._header, self._hints = Header(), Hints("specs")
        self._specs, self._forwards, self._tree, self._events = SpecList(), ForwardsPane(), TreePane(), EventsPane()
        self._logs = LogPane(self._logs_due.wake)
        self._pane_layout = Layout(self._specs, self._forwards, self._tree, self._events, self._logs)
        self._scope = self._focused_on = Scope()
        self._spec: str | None = None
        self._log_problem = ""
        self._empty_state = EmptyState(self._specs, self._trees_due.wake)

    def compose(self) -> ComposeResult:
        yield from (self._header, self._pane_layout, self._hints)

    def on_mount(self) -> None:
        self._engine = host_of(self).engine
        self._engine.subscribe(self._heard)
        self._specs.moved = self._tree.moved = self._show_trees
        self._pane_layout.bring(self._specs)
        if host_of(self).mode is Mode.SAVED:
            self._log_problem = "A saved cluster has no logs."
        else:
            self._engine.stream_logs(self._logs.receive, LogOptions(tail=_HISTORY))
        host_of(self).workspace.subscribe(self._config_changed)
        for notice in host_of(self).workspace.notices:
            tell(self, notice)
        self.set_interval(_AGE_SECONDS, self._age)
        self._specs.show(self._engine.statuses())
        self._show_trees()
        for throttle in (self._trees_due, self._logs_due):
            self.run_worker(throttle.run())

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return isinstance(self.focused, Canvas)  # A prompt has its own use for these keys.

    def on_events_pane_chosen(self, message: EventsPane.Chosen) -> None:
        if self._logs.show_event(message.event, container_of(message.event)):
            self._pane_layout.visit(self._logs)
        else:
            self._events.action_details()

    def action_next_pane(self) -> None:
        self._pane_layout.step(1)

    def action_previous_pane(self) -> None:
        self._pane_layout.step(-1)

    def action_logs(self) -> None:
        if self._pane_layout.front is self._tree:
            self._tree.move(0)
        self._pane_layout.visit(self._logs, full_screen=True)

    def action_forward(self) -> None:
        row = self._tree.current if self._pane_layout.front is self._tree or self._tree.engaged else None
        pick_forward(self, [row.status] if row else self._specs.in_view, row)

    def action_theme(self) -> None:
        pick_theme(self)

    def action_full_screen(self) -> None:
        self._pane_layout.toggle_full_screen()

    def action_unhealthy(self) -> None:
        self._specs.only_unhealthy = self._tree.only_unhealthy = not self._tree.only_unhealthy
        self._specs.rebuild()
        self._show_trees()
        self._tree.rebuild()

    def action_back(self) -> None:
        """Undoes one step at a time, until all specs are in view."""
        if self._pane_layout.front.clear_filter() or self._pane_layout.leave():
            return
        if self._pane_layout.front is not self._specs or self._tree.engaged:
            self._tree.disengage()
            self._pane_layout.bring(self._specs)
        elif self._tree.only_unhealthy and not self._specs.index:
            self.action_unhealthy()
        else:
            self._specs.go_to(0)
        self._show_trees()

    def action_palette(self) -> None:
        pick_action(self._pane_layout.front)

    def action_help(self) -> None:
        self.app.push_screen(Viewer.of("Keys", help_lines(PLACES[self._pane_layout.front.PLACE], host_of(self).keymap)))

    def action_quit(self) -> None:
        self.app.exit()

    def _age(self) -> None:
        """For what changes with no event: ages, and logs that resume while another watch is still broken."""
        self._tree.refresh_rows()
        self._logs.retitle()

    def _config_changed(self) -> None:
        self._hints.show_place()
        self._trees_due.wake()

    def _heard(self, event: Event) -> None:
        if isinstance(event, Noteworthy):
            self._events.add(event)
        if isinstance(event, Warned | RolledOn):
            self._logs.feed.annotate(event)
        if isinstance(event, Note) and event.feature == "logs":
            self._log_problem = event.message
        if isinstance(event, Changed | Settled | Connection | Forwarded | Noteworthy):
            self._trees_due.wake()

    async def _fetch(self) -> None:
        statuses = []
        for status in filter(None, map(self._engine.status, self._engine.names())):
            statuses.append(status)
            if self._tree.prepare(status):  # Building many at once would hold up a key.
                await self._trees_due.let_keys_through()
        self._specs.show(statuses)
        await self._trees_due.let_keys_through()
        self._show_trees()
        self._forwards.show(self._engine.forwards)
        self._header.update()
        if self._focused_on != self._scope:
            await self._trees_due.let_keys_through()
            self._focused_on = self._scope
            self._engine.set_focus(replace(self._scope, places=None))

    async def _catch_up_logs(self) -> None:
        self._show_logs()

    def _show_trees(self) -> None:
        spec = self._specs.selected.name if self._specs.selected else None
        if spec != self._spec:
            self._spec = spec
            self._tree.disengage()
            self._events.disengage()
        self._tree.empty_text = self._empty_state.explain()
        self._tree.show(self._specs.in_view, keep=self._specs.statuses)
        listed = self._specs.selected.pods if self._specs.selected else ()
        roots = frozenset(each.ancestor_uid or each.node.ref.uid for each in listed)
        places = frozenset((context, it) for context, namespaces in self._engine.places.items() for it in namespaces)
        if (scope := replace(self._tree.scope or Scope(spec, roots=roots), places=places)) != self._scope:
            self._scope = scope
            self._show_logs()
            for throttle in (self._trees_due, self._logs_due):
                throttle.give_way()
                throttle.wake()
        else:
            self._logs_due.wake()
        self._events.show(scope)

    def _show_logs(self) -> None:
        row = self._tree.current if self._tree.engaged else None
        path = (row.node.ref.name, self._scope.container) if row and row.node else (self._scope.spec or "All",)
        subject = row.node if row and row.node else self._specs.selected
        cause = subject.verdict.cause if subject else ""
        self._logs.empty_text = self._log_problem or (f"No lines yet: {cause}" if cause else "No lines yet.")
        self._logs.show(self._scope, "/".join(filter(None, path)), self._specs.in_view)
