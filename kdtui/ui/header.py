"""The first line: where we are, and whether what is on screen is true."""

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.widgets import Static

from kdtui.model.events import ConfigChanged, Connection, Event, LoginPrompt, Moved, RecorderChanged, Synced, Tip
from kdtui.model.health.wording import as_of
from kdtui.model.spec import ALL_NAMESPACES
from kdtui.model.text import printable
from kdtui.model.time import brief
from kdtui.session.options import Mode
from kdtui.session.session import Session
from kdtui.ui.widgets.keys import Keymap
from kdtui.ui.widgets.text import TextLine, joined, plain

_MOST_NAMESPACES = 3


class Header(Vertical):
    def __init__(self, session: Session, keymap: Keymap) -> None:
        super().__init__()
        self._session = session
        self._keymap = keymap
        self._line = TextLine()
        self._tip = TextLine()
        self._banner = Static(classes="banner")
        self._problems: list[str] = []
        self._tip.display = session.tour is not None
        self._banner.display = False

    def compose(self) -> ComposeResult:
        yield from (self._line, self._tip, self._banner)

    def on_mount(self) -> None:
        self._unsubscribe = self._session.events.subscribe(self._heard)
        self._update()

    def on_unmount(self) -> None:
        self._unsubscribe()

    def _heard(self, event: Event) -> None:
        if isinstance(event, Connection | Synced | ConfigChanged | LoginPrompt | Tip | RecorderChanged | Moved):
            self._update()

    def _update(self) -> None:
        contexts = dict.fromkeys(place.context for place in self._session.engine.places)
        recorder = self._session.recorder
        recording = plain(f"● recording {brief(recorder.length)}" if recorder.path else "", "failing")
        self._line.show(joined(plain("kdtui", "key"), recording, *map(self._describe, contexts), gap="   "))
        if tour := self._session.tour:
            self._tip.show(self._keymap.fill_in(tour.tip))
        outages = (connection.problem for connection in self._session.connections)
        on_disk = [*self._session.workspace.problems, *self._session.workspace.store.theme_problems]
        problems = list(filter(None, [*self._session.login_prompts.values(), *outages, *on_disk]))
        if problems != self._problems:
            self._problems = problems
            self._banner.display = bool(problems)
            lines = (line for problem in problems for line in problem.splitlines())
            self._banner.update(Text("\n".join(map(printable, lines))))

    def _describe(self, context: str) -> Text:
        namespaces = [place.namespace for place in self._session.engine.places if place.context == context]
        if len(namespaces) > _MOST_NAMESPACES:
            where = f"{len(namespaces)} namespaces"
        else:
            where = ", ".join("all namespaces" if name == ALL_NAMESPACES else name for name in namespaces)
        # The state comes first, so that a long name cannot push it off the screen.
        is_locked = self._session.mode in (Mode.REAL, Mode.DEMO) and self._session.workspace.why_readonly(context)
        lock = plain("read-only" if is_locked else "", "accent")
        replay = plain("◆ replay" if self._session.mode is Mode.REPLAY else "", "progressing")
        return joined(replay, self._state(context), lock, joined(plain(context, "bold"), where, gap=" · "))

    def _state(self, context: str) -> Text:
        connection = next((each for each in self._session.connections if each.context == context), None)
        mode = self._session.mode
        if connection and connection.problem:
            words = "stale since" if connection.was_live else "no data since"
            return plain(f"✗ {words} {connection.time.astimezone():%H:%M:%S}", "failing")
        if mode is Mode.REPLAY:
            return Text()
        if context in self._session.login_prompts:
            return plain("… logging in", "progressing")
        if not connection:
            return plain("… connecting", "muted")
        if saved_at := self._session.saved_at:
            return plain(f"◆ {mode.value}, {as_of(saved_at)}", "progressing")
        return plain(f"● {mode.value}", "healthy") if mode is Mode.REAL else plain(f"◆ {mode.value}", "progressing")
