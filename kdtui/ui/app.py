"""The app. It hosts the engine as one worker, and composes the rest."""

import asyncio
import os
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from rich.traceback import Traceback
from textual.app import App
from textual.binding import Binding
from textual.worker import Worker, WorkerError, WorkerFailed

from kdtui.config.themes import Theme
from kdtui.discovery.engine import Engine
from kdtui.ui.dashboard import Dashboard
from kdtui.ui.look import named_styles, textual_theme
from kdtui.ui.palette import Commands


class KdtuiApp(App[None], inherit_bindings=False):
    CSS_PATH = "app.tcss"
    TITLE = "kdtui"
    COMMANDS = {Commands}
    BINDINGS = [Binding("ctrl+c,ctrl+q", "interrupt", priority=True)]
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (130, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-short"), (30, "-tall")]

    def __init__(
        self,
        engine: Engine,
        serve: Callable[[], Coroutine[Any, Any, None]],
        themes: Mapping[str, Theme],
        *,
        made_up: str = "",
    ) -> None:
        """`serve` runs the engine. `made_up` stands in the header when the cluster is not a live one."""
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        self.engine, self._serve, self.made_up = engine, serve, made_up
        self.keymap: Mapping[str, str] = {}
        self.problems: Sequence[str] = ()
        self._serving: Worker[None] | None = None
        self.animation_level = "none"
        self.console.push_theme(named_styles(themes["dark"]))
        self.wear(themes["terminal" if self.no_color else "dark"])

    def wear(self, theme: Theme) -> None:
        self.console.pop_theme()
        self.console.push_theme(named_styles(theme))
        self.register_theme(colours := textual_theme(theme))
        self.theme = colours.name

    def get_default_screen(self) -> Dashboard:
        return Dashboard()

    def on_ready(self) -> None:
        self._serving = self.run_worker(self._serve(), name="engine")

    async def on_unmount(self) -> None:
        """Textual cancels workers without waiting for them, which would leave connections half closed."""
        with suppress(WorkerError, TimeoutError):
            if self._serving:
                self._serving.cancel()
                await asyncio.wait_for(self._serving.wait(), timeout=2)

    def action_interrupt(self) -> None:
        if text := self.screen.get_selected_text():
            self.copy_to_clipboard(text)
            self.screen.clear_selection()
        else:
            self.exit()

    @contextmanager
    def lend_terminal(self) -> Iterator[None]:
        """For an editor or a login. The event loop, and so the watches, go on."""
        failure: BaseException | None = None
        # Without the batch, repaints would fill the stopped writer's queue and hang the app.
        with self.batch_update(), self.suspend():
            try:
                yield
            except BaseException as error:  # One that left the block would skip the terminal's restoration.
                failure = error
        if failure:
            raise failure

    def _fatal_error(self) -> None:
        """Textual's own report prints local variables, and one may be a token."""
        error = self._exception.error if isinstance(self._exception, WorkerFailed) else self._exception
        assert error
        self.panic(Traceback.from_exception(type(error), error, error.__traceback__, show_locals=False))
