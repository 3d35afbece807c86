"""Arranges the panes, and knows which one is in front."""

from textual import events
from textual.containers import Container, Vertical

from kdtui.ui.widgets.canvas import Canvas
from kdtui.ui.widgets.hints import Hints


class Layout(Container):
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
        """Brings it forward until `leave`."""
        origin = self._came_from if pane is self.front else self.front
        if full_screen:
            self.screen.add_class("-zoomed")
        self.bring(pane)
        self._came_from = origin

    def toggle_full_screen(self) -> None:
        self.screen.toggle_class("-zoomed")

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
