"""The main screen: it makes and arranges the panes, and has the keys that work in all of them."""

from textual import events
from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.screen import Screen

from kdtui.model.errors import InputError
from kdtui.model.events import ConfigChanged, Event, Happening
from kdtui.model.operations import targets
from kdtui.session.options import Mode
from kdtui.session.session import Session
from kdtui.ui.acting.commands import ActCommands, Selection
from kdtui.ui.events import EventsPane
from kdtui.ui.forwards import ForwardsPane, pick_forward
from kdtui.ui.header import Header
from kdtui.ui.logs.pane import LogPane
from kdtui.ui.notifier import Notifier
from kdtui.ui.pane_updater import Panes, PaneUpdater
from kdtui.ui.replay_bar import ReplayBar
from kdtui.ui.shell.commands import ShellCommands
from kdtui.ui.specs.pane import SpecList
from kdtui.ui.theming import Theming
from kdtui.ui.tree.object_viewers import ObjectViewers
from kdtui.ui.tree.pane import TreePane
from kdtui.ui.tree.rows import View
from kdtui.ui.widgets.canvas import Canvas
from kdtui.ui.widgets.export import unused_path
from kdtui.ui.widgets.hints import Hints, pick_action
from kdtui.ui.widgets.keys import Keymap, bindings, bindings_through
from kdtui.ui.widgets.terminal import Terminal
from kdtui.ui.widgets.toasts import reporting, tell

_AGE_SECONDS = 3


class Layout(Container):
    """Arranges the panes, and knows which one is in front."""

    def __init__(self, hints: Hints, specs: Canvas, forwards: Canvas, *others: Canvas) -> None:
        self._hints = hints
        self._side = Vertical(specs, forwards, id="side")
        super().__init__(self._side, *others, id="panes")
        self._order = [specs, *others]
        self.front = specs
        self._came_from: Canvas | None = None

    def bring(self, pane: Canvas) -> None:
        self._mark_front(pane)
        self.screen.set_focus(pane)

    def step(self, step: int) -> None:
        self.bring(self._order[(self._order.index(self.front) + step) % len(self._order)])

    def visit(self, pane: Canvas, *, full_screen: bool = False) -> None:
        """Brings a pane to the front until `leave` is called."""
        origin = self._came_from if pane is self.front else self.front
        if full_screen:
            self.screen.add_class("-zoomed")
        self.bring(pane)
        self._came_from = origin

    def leave(self) -> bool:
        """Ends a visit and the full screen. False if there was neither."""
        if not (self.screen.has_class("-zoomed") or self._came_from):
            return False
        self.screen.remove_class("-zoomed")
        self.bring(self._came_from or self.front)
        return True

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if isinstance(event.widget, Canvas) and event.widget.has_focus:
            self._mark_front(event.widget)

    def _mark_front(self, pane: Canvas) -> None:
        if pane is not self.front:
            self.front.remove_class("-front")
            self._came_from = None
        self.front = pane.add_class("-front")
        self._side.set_class(pane is self._order[0], "-front")
        self._hints.show_place(pane.PLACE)


def _offers(session: Session, selection: Selection, *, has_failure_ahead: bool) -> dict[str, bool]:
    """Whether each action is of use for what is selected, by its verb and with the most pressing first.

    The footer leads with the actions that are, and leaves out the others.
    """
    statuses, node = selection.statuses, selection.node
    is_live = session.mode in (Mode.REAL, Mode.DEMO)
    contexts = {status.context for status in statuses}
    may_change = is_live and not all(map(session.workspace.why_readonly, contexts))
    roots = [root for status in statuses for root in status.roots]
    if node:
        revised = targets.nearest(targets.WITH_REVISIONS, roots, node)
        is_troubled = not node.verdict.is_well or any(each.is_broken for each in node.related)
        has_restarted = any(each.columns and each.columns.restarts for each in node.walk())
    else:
        revised = list(targets.topmost(targets.WITH_REVISIONS, roots))
        is_troubled = any(status.roots and not status.verdict.is_well for status in statuses)
        has_restarted = any(status.restarts for status in statuses)
    has_pods = any(status.live for status in statuses)
    return {
        "why": is_troubled,
        "apply": may_change and sum(bool(status.spec.manifests) for status in statuses) == 1,
        "errors": any(workload.verdict.is_worse for workload in revised),
        "rollback": may_change and any(workload.change and workload.change.since for workload in revised),
        "previous-run": has_restarted,
        "history": bool(revised),
        "next-failure": has_failure_ahead,
        "logs": True,
        "details": True,
        "shell": may_change and has_pods and len(statuses) == 1,
        "forward": is_live and has_pods,
    }


class Dashboard(Screen[None]):
    BINDINGS = [*bindings("app"), *bindings_through("view"), *bindings_through("act"), *bindings_through("replay")]
    AUTO_FOCUS = "Canvas.-front"

    def __init__(self, session: Session, keymap: Keymap, theming: Theming, terminal: Terminal) -> None:
        super().__init__()
        self._session = session
        self._keymap = keymap
        self._theming = theming
        self._viewers = ObjectViewers(self.app, session, keymap)
        shells = ShellCommands(self.app, session, keymap, terminal)
        panes = Panes(
            specs=SpecList(session, keymap, terminal, self._viewers, shells, moved=self._cursor_moved),
            forwards=ForwardsPane(),
            tree=TreePane(session, self._viewers, shells, moved=self._cursor_moved),
            events=EventsPane(session.event_history, session.engine.clock, self._viewers, jump=self._show_in_log),
            logs=LogPane(session, self._viewers, keymap, wake=self._wake_logs),
        )
        self._panes = panes
        self._notifier = Notifier(session, terminal)
        self.updater = PaneUpdater(session, keymap, panes, self._notifier, self._offer_keys)
        self._acts = ActCommands(self.app, session, keymap)
        self._replay_bar = ReplayBar(session.player, session.events, keymap) if session.player else None
        self._hints = Hints(keymap, "specs")
        self._pane_layout = Layout(self._hints, panes.specs, panes.forwards, panes.tree, panes.events, panes.logs)

    def compose(self) -> ComposeResult:
        yield from (Header(self._session, self._keymap), self._pane_layout, self._hints)
        if self._replay_bar:
            yield self._replay_bar

    def on_mount(self) -> None:
        self._pane_layout.bring(self._panes.specs)
        self._session.events.subscribe(self._heard)
        for notice in self._session.notices:
            tell(self, notice)
        self.set_interval(_AGE_SECONDS, self.updater.show_time_passing)
        self.updater.show_now()
        self.run_worker(self.updater.run())
        self.run_worker(self._notifier.run())

    def on_descendant_focus(self) -> None:
        self._offer_keys()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("act", "view"):
            return self.focused in (self._panes.specs, self._panes.tree)
        return isinstance(self.focused, Canvas)  # A prompt has its own use for these keys.

    def action_act(self, verb: str) -> None:
        with reporting(self):
            self._acts.run(verb, self._selection)

    def action_view(self, verb: str) -> None:
        tree = self._panes.tree
        if verb == "full-tree":
            tree.switch_view(View.FULL)
        elif verb == "table":
            self._toggle_table()
        elif not self._list_of_failures.go_to_failure(1 if verb == "next-failure" else -1):
            tell(self, "Nothing is failing here.")

    def action_replay(self, verb: str) -> None:
        if self._replay_bar:
            self._replay_bar.do(verb)
        else:
            tell(self, "That key is for a replay, which kdtui --replay FILE opens.")

    def action_record(self) -> None:
        with reporting(self):
            recorder = self._session.recorder
            if self._session.player:
                raise InputError("A replay cannot be recorded. Copy its file instead.")
            if path := recorder.path:
                recorder.stop()
                tell(self, f"Recorded. To open it: kdtui --replay {path}")
            else:
                recorder.start(unused_path(".jsonl.gz"))
                tell(self, f"Recording to {recorder.path}. Logs are kept as they are written.")

    def action_next_pane(self) -> None:
        self._pane_layout.step(1)

    def action_previous_pane(self) -> None:
        self._pane_layout.step(-1)

    def action_logs(self) -> None:
        if self._pane_layout.front is self._panes.tree:
            self._panes.tree.move(0)  # The row under the cursor becomes the scope.
        self._pane_layout.visit(self._panes.logs, full_screen=True)

    def action_forward(self) -> None:
        if self._session.player:
            tell(self, "A replay has no running pods to forward to.")
            return
        tree = self._panes.tree
        row = tree.current if self._pane_layout.front is tree or tree.engaged else None
        pick_forward(self.app, self._session.engine, [row.status] if row else self._panes.specs.in_view, row)

    def action_theme(self) -> None:
        self._theming.pick()

    def action_full_screen(self) -> None:
        self.toggle_class("-zoomed")

    def action_unhealthy(self) -> None:
        specs, tree = self._panes.specs, self._panes.tree
        only_unhealthy = not specs.only_unhealthy
        specs.only_unhealthy = only_unhealthy
        tree.only_unhealthy = only_unhealthy
        specs.rebuild()
        self._cursor_moved()
        tree.rebuild()

    def action_back(self) -> None:
        """Undoes one step at a time, until all specs are in view."""
        specs, tree = self._panes.specs, self._panes.tree
        if self._pane_layout.front.clear_filter():
            return
        if tree.view is View.TABLE and self._pane_layout.front is tree:
            self._toggle_table()
            return
        if self._pane_layout.leave():
            return
        if self._pane_layout.front is not specs or tree.engaged:
            tree.disengage()
            self._pane_layout.bring(specs)
        elif specs.only_unhealthy and not specs.selected:
            self.action_unhealthy()
        else:
            specs.go_to(0)
        self._cursor_moved()

    def action_palette(self) -> None:
        pick_action(self._pane_layout.front, self._keymap, is_replay=self._replay_bar is not None)

    def action_help(self) -> None:
        self._viewers.show("Keys", self._keymap.help_lines(self._pane_layout.front.PLACE))

    def action_quit(self) -> None:
        self.app.exit()

    @property
    def _selection(self) -> Selection:
        tree = self._panes.tree
        row = tree.current if self.focused is tree or tree.engaged else None
        return Selection([row.status], row.node) if row else Selection(self._panes.specs.in_view)

    @property
    def _list_of_failures(self) -> SpecList | TreePane:
        """From a tree in which all is well, the way to a failure is through the specs."""
        tree = self._panes.tree
        return tree if self.focused is tree and tree.has_failures else self._panes.specs

    def _offer_keys(self) -> None:
        has_failure_ahead = self._list_of_failures.has_a_failure_elsewhere
        self._hints.offer(_offers(self._session, self._selection, has_failure_ahead=has_failure_ahead))

    def _toggle_table(self) -> None:
        """The table needs the whole width, so it goes full screen."""
        tree = self._panes.tree
        tree.switch_view(View.TABLE)
        if tree.view is View.TABLE:
            self._pane_layout.visit(tree, full_screen=True)
        else:
            self._pane_layout.leave()

    def _heard(self, event: Event) -> None:
        if isinstance(event, ConfigChanged):
            self._hints.update()

    def _show_in_log(self, event: Happening) -> bool:
        is_there = self._panes.logs.show_event(event)
        if is_there:
            self._pane_layout.visit(self._panes.logs)
        return is_there

    def _cursor_moved(self) -> None:
        self.updater.cursor_moved()

    def _wake_logs(self) -> None:
        self.updater.logs.wake()
