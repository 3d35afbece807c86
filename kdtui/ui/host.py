"""What every pane may ask of the app, without importing it."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from enum import Enum
from typing import Protocol, cast

from textual.dom import DOMNode

from kdtui.config.workspace import Workspace
from kdtui.discovery.engine import Engine
from kdtui.model.errors import KdtuiError
from kdtui.model.text import printable


class Mode(Enum):
    """What kind of cluster is on screen, as the header says it."""

    REAL = "live"
    DEMO = "demo, nothing is real"
    SAVED = "saved cluster"


class Host(Protocol):
    engine: Engine
    workspace: Workspace
    login: str  # What a credential plugin says while it waits for the user.
    tip: str  # Of the demo's tour.
    mode: Mode

    @property
    def keymap(self) -> Mapping[str, str]: ...

    def apply_theme(self, theme: str = "") -> None:
        """With no name, the config's."""

    def lend_terminal(self) -> AbstractContextManager[None]: ...


def host_of(node: DOMNode) -> Host:
    return cast(Host, node.app)


def tell(node: DOMNode, message: str, *, bad: bool = False) -> None:
    """A toast. Its text is never read as markup."""
    text = "\n".join(map(printable, message.splitlines()))
    node.app.notify(text, markup=False, severity="error" if bad else "information", timeout=10 if bad else 3)


@contextmanager
def reporting(node: DOMNode) -> Iterator[None]:
    """An expected failure ends the block with a toast."""
    try:
        yield
    except KdtuiError as error:
        tell(node, str(error), bad=True)
