"""What every pane may ask of the app, without importing it."""

from collections.abc import Mapping, Sequence
from typing import Protocol, cast

from textual.dom import DOMNode

from kdtui.discovery.engine import Engine
from kdtui.model.text import printable


class Host(Protocol):
    engine: Engine
    keymap: Mapping[str, str]
    problems: Sequence[str]  # With the config; they stay on screen until mended.
    made_up: str


def host_of(node: DOMNode) -> Host:
    return cast(Host, node.app)


def tell(node: DOMNode, message: str, *, bad: bool = False) -> None:
    """A toast. Its text is never read as markup."""
    text = "\n".join(map(printable, message.splitlines()))
    node.app.notify(text, markup=False, severity="error" if bad else "information", timeout=10 if bad else 3)
