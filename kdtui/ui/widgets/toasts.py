"""Short messages in the corner of the screen."""

from collections.abc import Iterator
from contextlib import contextmanager

from textual.dom import DOMNode
from textual.notifications import Notification, Notify

from kdtui.model.errors import KdtuiError
from kdtui.model.text import printable

_LEAST_SECONDS = 0.1


class _Notification(Notification):
    """Each new screen shows it again, with a timer for the time left. Textual spins for ever on a negative one."""

    @property
    def time_left(self) -> float:
        return max(super().time_left, _LEAST_SECONDS)

    @property
    def has_expired(self) -> bool:
        return super().time_left <= 0


def tell(node: DOMNode, message: str, *, bad: bool = False) -> None:
    """Its text is never read as markup."""
    text = "\n".join(map(printable, message.splitlines()))
    toast = _Notification(text, markup=False, severity="error" if bad else "information", timeout=10 if bad else 3)
    node.app.post_message(Notify(toast))


@contextmanager
def reporting(node: DOMNode) -> Iterator[None]:
    """An expected failure ends the block with a toast."""
    try:
        yield
    except KdtuiError as error:
        tell(node, str(error), bad=True)
    except OSError as error:  # Such as a working directory that has been deleted.
        tell(node, f"Cannot use {error.filename or 'the working directory'}: {error.strerror}.", bad=True)
