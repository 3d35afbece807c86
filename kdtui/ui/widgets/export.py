"""Takes text out of the dashboard: to the clipboard, or to a file."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import Any

from textual.screen import Screen
from textual.widget import Widget

from kdtui.ui.widgets.toasts import tell

_LARGEST_COPY = 2**20  # Terminals drop a longer OSC 52 sequence without a word.
_OWNER_ONLY = 0o600


def copy(pane: Widget, text: str, what: str) -> None:
    if len(text) > _LARGEST_COPY:
        tell(pane, "That is more than a terminal's clipboard takes. Save it instead.", bad=True)
    else:
        pane.app.copy_to_clipboard(text)
        tell(pane, f"Copied {what}.")


def selected_text(screen: Screen[Any]) -> str:
    """In place of Textual's own, which raises if a drag has ended past the last line of a widget such as a toast."""
    parts: list[str] = []
    for widget, selection in screen.selections.items():
        with suppress(IndexError):
            parts += (widget.is_attached and widget.get_selection(selection)) or []
    return "".join(parts).rstrip("\n")


def copy_locally(text: str) -> None:
    """For terminals that ignore OSC 52, such as macOS's. Over SSH there is no clipboard here. It blocks."""
    import pyperclip  # It would slow every launch.

    with suppress(pyperclip.PyperclipException, OSError):
        pyperclip.copy(text)


def unused_path(suffix: str) -> Path:
    """In the working directory."""
    stem = time.strftime("kdtui-%Y%m%d-%H%M%S")
    names = chain([stem], (f"{stem}-{number}" for number in count(1)))
    return next(path for name in names if not (path := Path(name + suffix)).exists())


def save(pane: Widget, lines: Iterable[bytes], what: str) -> None:
    path = unused_path(".txt")
    try:
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, _OWNER_ONLY), "wb") as file:
            file.writelines(lines)
    except OSError as error:
        tell(pane, f"Cannot save {path}: {error.strerror}.", bad=True)
    else:
        tell(pane, f"Saved {what} to {path}.")
