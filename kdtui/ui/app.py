"""The app. It runs one session as a worker, and composes the rest."""

import asyncio
import os
import threading
from contextlib import suppress

from msgspec.structs import replace
from textual import events
from textual.app import App, ScreenStackError
from textual.binding import Binding
from textual.errors import NoWidget
from textual.widget import AwaitMount
from textual.worker import Worker, WorkerError, WorkerFailed

from kdtui.model.errors import KdtuiError
from kdtui.model.events import ConfigChanged, Event
from kdtui.model.log_errors import Following
from kdtui.model.logs.lines import LogOptions
from kdtui.model.time import LONG_AGO
from kdtui.session.options import FromKubeconfig, Mode, SessionOptions
from kdtui.session.session import Session
from kdtui.ui.acting.confirmation import Confirmation
from kdtui.ui.dashboard import Dashboard
from kdtui.ui.theming import Theming
from kdtui.ui.widgets.driver import SleepingDriver
from kdtui.ui.widgets.export import copy_locally, selected_text
from kdtui.ui.widgets.keys import Keymap
from kdtui.ui.widgets.prompt import LineInput
from kdtui.ui.widgets.terminal import Terminal
from kdtui.ui.widgets.text import plain

_LOGS = LogOptions(tail=500)
_CLOSING_SECONDS = 2
_LONGEST_SEEK_SECONDS = 5
_SECONDS_FOR_THE_FIRST_PODS = 3  # One cluster that is slow must not hold up what is watched in the others.
_WIDTHS = [(0, "-narrow"), (130, "-wide")]
_HEIGHTS = [(0, "-short"), (30, "-tall")]


class KdtuiApp(App[None], inherit_bindings=False):
    CSS_PATH = "app.tcss"
    TITLE = "kdtui"
    ENABLE_COMMAND_PALETTE = False  # Ours is a picker like the others.
    BINDINGS = [Binding("ctrl+c,ctrl+q", "interrupt", priority=True)]
    HORIZONTAL_BREAKPOINTS = _WIDTHS
    VERTICAL_BREAKPOINTS = _HEIGHTS

    def __init__(self, options: SessionOptions) -> None:
        """Raises `InputError` for bad options or files."""
        super().__init__(SleepingDriver, ansi_color=True if "NO_COLOR" in os.environ else None)
        self.animation_level = "none"
        self._terminal = Terminal(self)
        addresses = options.forward_addresses or ()
        options = replace(options, is_dashboard=True, logs=_LOGS, forward_addresses=addresses)
        self._clock = options.clock
        self._last_key = LONG_AGO
        self.session = Session(options, self._terminal.lend, last_key=lambda: self._last_key)
        self._has_a_network = isinstance(options.source, FromKubeconfig)
        self._user_keys = Keymap(lambda: self.session.workspace.store.settings.keys)
        self._theming = Theming(self, self.session.workspace)
        self.stylesheet.set_variables(self.get_css_variables())
        self._theme_in_css = self.theme
        self._session_worker: Worker[None] | None = None

    def get_default_screen(self) -> Dashboard:
        """Textual sets the classes for the terminal's size after the first frame, so the panes would jump."""
        self._dashboard = Dashboard(self.session, self._user_keys, self._theming, self._terminal)
        width, height = self.size
        return self._dashboard.add_class(_class_for(width, _WIDTHS), _class_for(height, _HEIGHTS))

    def refresh_css(self, animate: bool = True) -> None:
        """The first frame already has the theme, for which Textual would parse, lay out and paint all over again."""
        if self.theme != self._theme_in_css:
            self._theme_in_css = self.theme
            super().refresh_css(animate)

    def on_load(self) -> None:
        """From Python 3.12, Textual makes tasks start at once. The engine relies on each starting in a later turn."""
        asyncio.get_running_loop().set_task_factory(None)

    def on_mount(self) -> None:
        self.set_keymap(self._user_keys.rebound())
        self.session.events.subscribe(self._heard)
        if not self.is_headless:
            self._terminal.end_with_it()

    def on_ready(self) -> None:
        """The session starts only now: connecting imports the HTTP libraries, which would hold up the first frame."""
        self._session_worker = self.run_worker(self._run_session(), name="session")

    async def on_unmount(self) -> None:
        """Textual cancels workers without waiting for them, which would leave connections half closed."""
        if self._session_worker:
            self._session_worker.cancel()
            with suppress(WorkerError, TimeoutError):
                async with asyncio.timeout(_CLOSING_SECONDS):
                    await self._session_worker.wait()

    async def on_event(self, event: events.Event) -> None:
        """Each key has its whole effect before the next one is routed, however fast they come."""
        if isinstance(event, events.MouseEvent) and self._is_over_a_removed_widget(event):
            return
        if not isinstance(event, events.Key | events.Paste) or event.is_forwarded or not self.screen_stack:
            await super().on_event(event)
            return
        self._last_key = self._clock()
        await self._ready_for_keys()
        await self._finish_a_seek(event)
        typed = _typed_text(event)
        if isinstance(self.screen, Confirmation):
            self.screen.answer(event)
        elif typed and isinstance(self.focused, LineInput):
            self.focused.type_text(typed)
        else:
            if self.session.tour and (action := self._action_of(event)):
                self.session.tour.did(action)
            await super().on_event(event)

    def copy_to_clipboard(self, text: str) -> None:
        super().copy_to_clipboard(text)
        if not self.is_headless:
            threading.Thread(target=copy_locally, args=[text], daemon=True).start()

    def action_interrupt(self) -> None:
        if text := selected_text(self.screen):
            self.copy_to_clipboard(text)
            self.screen.clear_selection()
        else:
            self.exit()

    async def _run_session(self) -> None:
        try:
            async with self.session.running():
                if self._has_a_network:
                    await self._show_the_first_pods()
                self._look_further()
                await asyncio.Event().wait()
        except KdtuiError as error:
            self.exit(return_code=error.exit_code, message=plain(f"kdtui: {error}"))

    async def _show_the_first_pods(self) -> None:
        """All else that is watched takes a dozen more TLS handshakes, which would hold up this frame."""
        is_painted = asyncio.Event()
        with suppress(TimeoutError):
            async with asyncio.timeout(_SECONDS_FOR_THE_FIRST_PODS):
                await self.session.engine.synced.wait()
                self._dashboard.updater.show_now()
                self._dashboard.call_after_refresh(is_painted.set)
                await is_painted.wait()

    def _look_further(self) -> None:
        session = self.session
        session.engine.show_neighbours()
        session.engine.follow_configuration()
        if session.mode in (Mode.REAL, Mode.DEMO):
            session.engine.follow_errors(Following())
        if session.mode is not Mode.REPLAY:  # A recording has its own.
            session.recaller.begin(with_logs=session.has_logs)

    async def _ready_for_keys(self) -> None:
        """A screen that has just been opened has no focus yet. A click beside every widget takes it away."""
        if not self.screen.is_mounted:
            await AwaitMount(self.screen, [self.screen])
        if self.focused is None and self.app_focus:
            self.screen.focus_next(self.screen.AUTO_FOCUS or "*")

    async def _finish_a_seek(self, event: events.Key | events.Paste) -> None:
        """A key that follows a seek means the moment sought. Only one that seeks further, or quits, goes ahead."""
        player = self.session.player
        if not (player and self._session_worker) or player.is_steady.is_set():
            return
        if not self._action_of(event).startswith(("replay.", "app.quit")):
            with suppress(TimeoutError):
                async with asyncio.timeout(_LONGEST_SEEK_SECONDS):
                    await player.is_steady.wait()
                self._dashboard.updater.show_now()

    def _is_over_a_removed_widget(self, event: events.MouseEvent) -> bool:
        """Until the next layout, Textual still finds a toast that has gone, and crashes on selecting in it."""
        with suppress(NoWidget, ScreenStackError):
            return not event.is_forwarded and not self.screen.get_widget_at(event.x, event.y)[0].is_attached
        return False

    def _action_of(self, event: events.Key | events.Paste) -> str:
        active = self.active_bindings.get(event.key) if isinstance(event, events.Key) else None
        return (active.binding.id or "") if active else ""

    def _heard(self, event: Event) -> None:
        if isinstance(event, ConfigChanged):
            self.set_keymap(self._user_keys.rebound())
            self._theming.apply()

    def _fatal_error(self) -> None:
        """Textual's own report prints local variables, and one may be a token.

        This and `_exception` are private, so pyproject.toml allows only the Textual that the tests have run on.
        """
        from rich.traceback import Traceback  # It would slow every launch.

        error = self._exception.error if isinstance(self._exception, WorkerFailed) else self._exception
        assert error
        self.panic(Traceback.from_exception(type(error), error, error.__traceback__, show_locals=False))


def _class_for(cells: int, breakpoints: list[tuple[int, str]]) -> str:
    return next(name for least, name in reversed(breakpoints) if cells >= least)


def _typed_text(event: events.Key | events.Paste) -> str:
    if isinstance(event, events.Paste):
        return next(iter(event.text.splitlines()), "")
    return event.character if event.character and event.is_printable else ""
