"""The first line: where we are, and whether what is on screen is true."""

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.widgets import Static

from kdtui.discovery.engine import Engine
from kdtui.model.events import Connection, Event, Synced
from kdtui.model.spec import ALL_NAMESPACES
from kdtui.model.text import printable
from kdtui.ui.host import Mode, host_of
from kdtui.ui.widgets.keys import with_keys
from kdtui.ui.widgets.styles import joined, plain
from kdtui.ui.widgets.text_line import TextLine

_MOST_NAMESPACES = 3


class Header(Vertical):
    def __init__(self) -> None:
        super().__init__()
        self._line, self._tip, self._banner = TextLine(), TextLine(), Static(classes="banner")
        self._tip.display = self._banner.display = False
        self._problems: list[str] = []

    def compose(self) -> ComposeResult:
        yield from (self._line, self._tip, self._banner)

    def on_mount(self) -> None:
        self._unsubscribe = host_of(self).engine.subscribe(self._heard)
        self.update()

    def on_unmount(self) -> None:
        self._unsubscribe()

    def update(self) -> None:
        host = host_of(self)
        places = host.engine.places
        contexts = [self._describe(host.engine, name, namespaces) for name, namespaces in places.items()]
        self._line.show(joined(plain("kdtui", "key"), *contexts, gap="   "))
        self._tip.show(with_keys(host.tip, host.keymap))
        self._tip.display = bool(host.tip)
        stale = (host.engine.connections.get(name) for name in places)
        problems = [
            *([host.login] if host.login else []),
            *(it.problem for it in stale if it and it.problem),
            *host.workspace.problems,
            *host.workspace.store.theme_problems,
        ]
        if problems != self._problems:
            self._problems = problems
            self._banner.display = bool(problems)
            self._banner.update(Text("\n".join(printable(line) for it in problems for line in it.splitlines())))

    def _heard(self, event: Event) -> None:
        if isinstance(event, Connection | Synced):
            self.update()

    def _describe(self, engine: Engine, name: str, namespaces: list[str]) -> Text:
        where = ", ".join("all namespaces" if it == ALL_NAMESPACES else it for it in namespaces)
        where = f"{len(namespaces)} namespaces" if len(namespaces) > _MOST_NAMESPACES else where
        connection = engine.connections.get(name)
        if not connection:
            state = plain("… connecting", "muted")
        elif connection.problem:
            word = "stale since" if connection.was_live else "no data since"
            state = plain(f"✗ {word} {connection.time.astimezone():%H:%M:%S}", "failing")
        elif (mode := host_of(self).mode) is Mode.REAL:
            state = plain(f"● {mode.value}", "healthy")
        else:
            state = plain(f"◆ {mode.value}", "progressing")
        # The state comes first, so that a long name cannot push it off the screen.
        return joined(state, joined(plain(name, "bold"), where, gap=" · "))
