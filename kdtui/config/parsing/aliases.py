"""Bounds what YAML aliases add.

An alias costs nothing while it is read, because it shares its anchor's value. Whatever copies, sends or
prints the document then pays for each alias in full, so a small file could fill the memory.
"""

from typing import Any

from msgspec import Struct

MOST_VALUES = 1_000_000
MOST_BYTES = 64 * 2**20


class Size(Struct, frozen=True):
    """Of a value with every alias inside it written out. Keys count as values, and as text."""

    values: int
    text_bytes: int
    levels: int  # Of lists and mappings, so 0 for a scalar.


class AliasBudget(Struct):
    """What aliases have added so far. Files that are read together share one budget."""

    values: int = 0
    text_bytes: int = 0

    def spend(self, size: Size) -> None:
        self.values += size.values
        self.text_bytes += size.text_bytes

    @property
    def is_exceeded(self) -> bool:
        return self.values > MOST_VALUES or self.text_bytes > MOST_BYTES


def size_of(value: Any) -> Size:
    """The walk is bounded, since each alias inside `value` has already been paid for."""
    values = 0
    text_bytes = 0
    levels = 0
    pending = [([value], 0)]  # Groups of siblings, each with the number of levels above it.
    while pending:
        siblings, depth = pending.pop()
        values += len(siblings)
        if depth > levels:
            levels = depth
        for sibling in siblings:
            if isinstance(sibling, str):
                text_bytes += len(sibling.encode(errors="replace"))
            elif isinstance(sibling, dict):
                pending.append(([*sibling, *sibling.values()], depth + 1))
            elif isinstance(sibling, list):
                pending.append((sibling, depth + 1))
    return Size(values, text_bytes, levels)
