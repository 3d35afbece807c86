"""The line of a replay: where it is, what happened when, and the keys that move it."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING

from rich.style import Style
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical

from kdtui.discovery.runtime import EventBus
from kdtui.model.events import Event, Moved
from kdtui.model.time import spelled_out
from kdtui.ui.widgets.keys import Keymap
from kdtui.ui.widgets.text import TextLine, joined, plain

if TYPE_CHECKING:
    from kdtui.session.recording.player import Mark, Player

_SIGNS = {"action": ("●", "key"), "rollout": ("»", "accent"), "crash": ("↻", "failing"), "failure": ("✗", "failing")}
_KEYS = (
    "{replay.play} play  {replay.back} {replay.ahead} seek  "
    "{replay.previous-mark} {replay.next-mark} marks  {replay.slower} {replay.faster} speed"
)
_STEPS_IN_ALL = 100
_SHORTEST_STEP = 1


class ReplayBar(Vertical):
    def __init__(self, player: "Player", bus: EventBus, keymap: Keymap) -> None:
        super().__init__()
        self._player = player
        self._keymap = keymap
        self._bar = TextLine()
        self._caption = TextLine()
        self._marked: dict[int, tuple[float, str]] = {}  # By cell: the time and kind of its mark.
        self._cells = 0
        bus.subscribe(self._heard)

    def compose(self) -> ComposeResult:
        yield from (self._bar, self._caption)

    def do(self, verb: str) -> None:
        """`verb` is the end of an action's id."""
        player = self._player
        step = max(_SHORTEST_STEP, round(player.index.ends / _STEPS_IN_ALL))
        moves: dict[str, Callable[[], None]] = {
            "play": player.play_or_pause,
            "back": lambda: player.seek(player.target - step),
            "ahead": lambda: player.seek(player.target + step),
            "previous-mark": lambda: player.jump(-1),
            "next-mark": lambda: player.jump(1),
            "start": lambda: player.seek(0),
            "end": lambda: player.seek(player.index.ends),
            "slower": lambda: player.change_speed(-1),
            "faster": lambda: player.change_speed(1),
        }
        moves[verb]()

    def on_resize(self) -> None:
        self._update()

    def on_click(self, event: events.Click) -> None:
        meta = event.style.meta
        if "seek" in meta:
            self._player.seek(meta["seek"])
        elif "do" in meta:
            self.do(meta["do"])

    def on_mouse_scroll_up(self) -> None:
        self.do("back")

    def on_mouse_scroll_down(self) -> None:
        self.do("ahead")

    def _heard(self, event: Event) -> None:
        if isinstance(event, Moved):
            self._update()

    def _update(self) -> None:
        player = self._player
        controls = joined(
            _button("◂", "previous-mark"),
            _button("pause" if player.is_playing else "play ", "play"),
            _button("▸", "next-mark"),
            joined(_button("−", "slower"), plain(f"{player.speed:g}×".center(4)), _button("+", "faster"), gap=""),
            gap=" ",
        )
        clock = plain(f"{player.time.astimezone():%Y-%m-%d %H:%M:%S}", "bold")
        room = self.size.width - controls.cell_len - clock.cell_len - 6
        self._bar.show(joined(controls, self._track(max(2, room)), clock))
        self._caption.show(self._captioned())

    def _track(self, cells: int) -> Text:
        player, index = self._player, self._player.index
        seconds_per_cell = (index.ends or 1) / (cells - 1)
        if cells != self._cells:
            self._cells = cells
            self._marked = _placed(index.marks, seconds_per_cell)
        here = round(player.target / seconds_per_cell)
        track = Text(end="")
        for cell in range(cells):
            seconds, what = self._marked.get(cell, (cell * seconds_per_cell, ""))
            sign, style = _SIGNS.get(what) or (("━", "accent") if cell < here else ("─", "muted"))
            piece = plain("┃", "bold") if cell == here else plain(sign, style)
            piece.stylize(Style(meta={"seek": seconds}))
            track.append_text(piece)
        return track

    def _captioned(self) -> Text:
        keys = self._keymap.fill_in(_KEYS)
        keys.style = "muted"
        if not (mark := self._player.last_mark):
            return keys
        ago = spelled_out(timedelta(seconds=round(self._player.target - mark.time)))
        return joined(keys, joined(plain(*_SIGNS[mark.what]), plain(f"{ago} ago", "muted"), mark.words, gap=" "))


def _placed(marks: Sequence["Mark"], seconds_per_cell: float) -> dict[int, tuple[float, str]]:
    """A mark whose cell has one of another kind takes the next. Crashes are the most, so they go last."""
    placed: dict[int, tuple[float, str]] = {}
    for mark in sorted(marks, key=lambda mark: mark.what == "crash"):
        own = round(mark.time / seconds_per_cell)
        cell = own + 1 if own in placed and placed[own][1] != mark.what else own
        placed.setdefault(cell, (mark.time, mark.what))
    return placed


def _button(label: str, verb: str) -> Text:
    button = plain(label, "key")
    button.stylize(Style(meta={"do": verb}))
    return button
