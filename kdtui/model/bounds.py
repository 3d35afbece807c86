"""Keeps a collection that grows for ever within a size."""

from typing import Any


def keep_newest(items: dict[Any, Any], most: int) -> None:
    """Drops what was put in first."""
    while len(items) > most:
        del items[next(iter(items))]
