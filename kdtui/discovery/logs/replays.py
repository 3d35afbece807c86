"""Finds where a followed response starts to repeat itself.

The kubelet opens a log's current file once for each rotation. If a reader lags through two of them, the kubelet
skips the file between and sends the current one twice. Stamps also step back between stdout and stderr, and when a
node's clock is set. So a replay is a step back to a line that has come before, with the same stamp and bytes.
"""

from array import array
from collections import deque
from datetime import timedelta

from msgspec import Struct, field

from kdtui.model.logs.lines import STAMP, stamp_of, time_of

_BLOCK_LINES = 1024
_MOST_BLOCKS = 256  # 2 MiB, for more lines than a log file of the usual 10 MiB can hold.
_LONGEST_MEMORY = timedelta(minutes=5)


class _Block(Struct):
    """Consecutive lines, as their hashes."""

    highest: bytes = b""  # Of the stamps in this block and before it.
    hashes: "array[int]" = field(default_factory=lambda: array("q"))


class Replays:
    """It is given the new lines of one response, in their order."""

    def __init__(self) -> None:
        self._blocks = deque([_Block()], maxlen=_MOST_BLOCKS)
        self._last_stamp = b""

    def split(self, lines: list[bytes]) -> tuple[list[bytes], list[bytes]]:
        """The lines before a replay begins, and those from there on."""
        start = 0
        for index in self._steps_back(lines):
            self._remember(lines[start:index])
            start = index
            if self._has_come(lines[index]):
                return lines[:index], lines[index:]
        self._remember(lines[start:])
        return lines, []

    def _steps_back(self, lines: list[bytes]) -> list[int]:
        stamps = [self._last_stamp, *[line[:STAMP] for line in lines]]
        if stamps == sorted(stamps):
            return []
        return [index for index in range(len(lines)) if stamps[index + 1] < stamps[index]]

    def _remember(self, lines: list[bytes]) -> None:
        """The stamps of `lines` do not step back."""
        if not lines:
            return
        if len(self._blocks[-1].hashes) >= _BLOCK_LINES:
            self._begin_block()
        self._last_stamp = lines[-1][:STAMP]
        block = self._blocks[-1]
        block.highest = max(block.highest, self._last_stamp)
        block.hashes.extend(map(hash, lines))

    def _begin_block(self) -> None:
        highest = self._blocks[-1].highest
        self._blocks.append(_Block(highest))
        oldest_kept = stamp_of(time_of(highest) - _LONGEST_MEMORY)
        while self._blocks[0].highest < oldest_kept:
            self._blocks.popleft()

    def _has_come(self, line: bytes) -> bool:
        for block in reversed(self._blocks):
            if block.highest < line[:STAMP]:
                return False
            if hash(line) in block.hashes:
                return True
        return False
