"""The app. It hosts the engine as one worker, and composes the rest."""

import asyncio
import os
import signal
from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from textual import events
from textual.app import App
from textual.binding import Binding
from textual.widget import AwaitMount
from textual.worker import Worker, WorkerError, WorkerFailed

from kdtui.config.workspace import Workspace
from kdtui.discovery.engine import Engine
from kdtui.ui.dashboard import Dashboard
from kdtui.ui.header import Header
from kdtui.ui.host import Mode
from kdtui.ui.widgets.styles import named_styles, textual_theme


class KdtuiApp(App[None], inherit_bindings=False):
    CSS_PATH = "app.tcss"
    TITLE = "kdtui"
    ENABLE_COMMAND_PALETTE = False  # Ours is a picker like the others.
    BINDINGS = [Binding("ctrl+c,ctrl+q", "interrupt", priority=True)]
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (130, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-short"), (30, "-tall")]

    def __init__(
        self,
        engine: Engine,
        workspace: Workspace,
        serve: Callable[[], Coroutine[Any, Any, None]],
        mode: Mode = Mode.REAL,
    ) -> None:
        """`serve` runs the engine."""
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        self.engine, self.workspace, self._serve, self.mode = engine, workspace, serve, mode
        self.login = self.tip = ""
        self._serving: Worker[None] | None = None
        self.animation_level = "none"
        self.console.push_theme(named_styles(workspace.store.themes["dark"]))
        self.apply_theme()

    @property
    def keymap(self) -> Mapping[str, str]:
        return self.workspace.store.settings.keys

    def apply_theme(self, theme: str = "") -> None:
        store = self.workspace.store
        name = "terminal" if self.no_color else theme or store.settings.theme
        chosen = store.themes.get(name) or store.themes["dark"]
        self.console.pop_theme()
        self.console.push_theme(named_styles(chosen))
        self.register_theme(colours := textual_theme(chosen))
        self.theme = colours.name

    def on_mount(self) -> None:
        self.workspace.subscribe(self._obey_config)
        self.set_keymap(self.keymap)
        if not self.is_headless:  # Or the terminal would be left in its alternate screen.
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self.exit)

    def _obey_config(self) -> None:
        self.set_keymap(self.keymap)
        self.apply_theme()

    def get_default_screen(self) -> Dashboard:
        return Dashboard()

    async def on_event(self, event: events.Event) -> None:
        """After a key that opens a screen, the next key waits until that screen can take it."""
        before = self.screen_stack
        await super().on_event(event)
        if isinstance(event, events.Key) and self.screen_stack and self.screen not in before:
            await AwaitMount(self.screen, [self.screen])

    def show_login(self, text: str) -> None:
        self.login = text
        self._update_headers()

    def show_tip(self, text: str) -> None:
        self.tip = text
        self._update_headers()

    def _update_headers(self) -> None:
        for screen in self.screen_stack:
            for header in screen.query(Header):
                header.update()

    def on_ready(self) -> None:
        self._serving = self.run_worker(self._serve(), name="engine")

    async def on_unmount(self) -> None:
        """Textual cancels workers without waiting for them, which would leave connections half closed."""
        with suppress(WorkerError, TimeoutError):
            if self._serving:
                self._serving.cancel()
                async with asyncio.timeout(2):
                    await self._serving.wait()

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
        from rich.traceback import Traceback  # It would slow every launch.

        error = self._exception.error if isinstance(self._exception, WorkerFailed) else self._exception
        assert error
        self.panic(Traceback.from_exception(type(error), error, error.__traceback__, show_locals=False))
