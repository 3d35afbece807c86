"""Shows what would be done, and where. Only a key that was pressed after that could be read says yes."""

import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from msgspec import Struct
from rich.text import Text
from textual import events
from textual.app import App, ComposeResult
from textual.screen import ModalScreen
from textual.timer import Timer
from textual.widgets import Static

from kdtui.discovery.runtime import contained
from kdtui.model.errors import KdtuiError
from kdtui.model.kubernetes.objects import Ref
from kdtui.ui.widgets.keys import Keymap
from kdtui.ui.widgets.text import joined, plain
from kdtui.ui.widgets.toasts import reporting, tell

_SECONDS_TO_READ = 0.3


class Question(Struct, frozen=True, kw_only=True):
    verb: str  # As in "Roll back".
    context: str
    ref: Ref
    effect: str
    warnings: Sequence[str]
    confirmed: Callable[[], Awaitable[None]]


class Confirmation(ModalScreen[None]):
    """It is on screen before the question is, so that keys typed meanwhile reach nothing else."""

    def __init__(self, keymap: Keymap, ask: Callable[[], Awaitable[Question]]) -> None:
        """What `ask` or the question's `confirmed` refuses is shown as a toast."""
        super().__init__()
        self._keymap = keymap
        self._ask = ask
        self._question: Question | None = None
        self._box = Static(plain("Asking the cluster…"))
        self._reading: Timer | None = None
        self._read_at: float | None = None

    def compose(self) -> ComposeResult:
        yield self._box

    def on_mount(self) -> None:
        self._box.border_subtitle = "esc leaves"
        self.run_worker(self._show_question())

    def answer(self, event: events.Key | events.Paste) -> None:
        if isinstance(event, events.Paste) or not self._keymap.is_for("confirm.yes", event.key):
            self._leave()
        elif self._question and self._read_at is not None and event.time >= self._read_at:
            self.app.run_worker(_perform(self.app, self._question))  # It must outlive this screen.
            self._leave()
        elif self._question:
            self._give_time_to_read()  # Or else a key that is held down would say yes.

    async def _show_question(self) -> None:
        try:
            with contained("preparing an action"):
                question = await self._ask()
        except KdtuiError as error:
            tell(self, str(error), bad=True)
            self._leave()
            return
        self._question = question
        self._box.border_title = plain(f"{question.verb} {question.ref}?")
        text = Text("\n").join(_lines(question))
        # A `Static` does not know the theme's names for styles.
        text.spans = [span._replace(style=self.app.console.get_style(span.style)) for span in text.spans]
        self._box.update(text)
        self.call_after_refresh(self._give_time_to_read)

    def _give_time_to_read(self) -> None:
        if self._reading:
            self._reading.stop()
        self._reading = self.set_timer(_SECONDS_TO_READ, self._offer_yes)

    def _offer_yes(self) -> None:
        assert self._question
        self._read_at = time.monotonic()
        yes = self._keymap.key_for("confirm.yes")
        self._box.border_subtitle = plain(f"{yes} to {self._question.verb.lower()}, any other key cancels")

    def _leave(self) -> None:
        if self.is_active:
            self.app.pop_screen()


def _lines(question: Question) -> list[Text]:
    where = {"Context": question.context, "Namespace": question.ref.namespace, "Object": str(question.ref)}
    facts = [joined(plain(f"{label:<9}", "muted"), plain(value, "key")) for label, value in where.items()]
    warnings = [plain(f"⚠ {warning}", "progressing") for warning in question.warnings]
    return [*facts, Text(), plain(question.effect), *([Text(), *warnings] if warnings else [])]


async def _perform(app: App[Any], question: Question) -> None:
    with reporting(app), contained("acting"):
        await question.confirmed()
