"""What the kubelet keeps of a container's output."""

import asyncio
from collections.abc import Sequence

from msgspec import Struct, field


class RunLog(Struct):
    """The log file of one run of a container."""

    lines: list[bytes] = field(default_factory=list)
    rotated: int = 0  # How many earlier lines are gone.
    ended: bool = False
    grown: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def written(self) -> int:
        """How many lines there have ever been."""
        return self.rotated + len(self.lines)

    def lines_after(self, count: int) -> list[bytes]:
        """Those after the first `count` that were written, as far as they are still there."""
        return self.lines[max(0, count - self.rotated) :]

    def write(self, lines: Sequence[bytes], *, end: bool = False) -> None:
        self.lines += lines
        self.ended |= end
        self.grown.set()
        self.grown = asyncio.Event()

    def rotate(self, keep: int) -> None:
        gone = max(0, len(self.lines) - keep)
        del self.lines[:gone]
        self.rotated += gone
