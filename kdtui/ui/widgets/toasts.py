"""Short messages in the corner of the screen."""

from collections.abc import Iterator
from contextlib import contextmanager

from textual.dom import DOMNode

from kdtui.model.errors import KdtuiError
from kdtui.model.text import printable


def tell(node: DOMNode, message: str, *, bad: bool = False) -> None:
    """Its text is never read as markup."""
    text = "\n".join(map(printable, message.splitlines()))
    node.app.notify(text, markup=False, severity="error" if bad else "information", timeout=10 if bad else 3)


@contextmanager
def reporting(node: DOMNode) -> Iterator[None]:
    """An expected failure ends the block with a toast."""
    try:
        yield
    except KdtuiError as error:
        tell(node, str(error), bad=True)
    except OSError as error:  # Such as a working directory that has been deleted.
        tell(node, f"Cannot use {error.filename or 'the working directory'}: {error.strerror}.", bad=True)
