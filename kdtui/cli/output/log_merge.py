"""Merges containers' output by time. Any container may have the oldest line, so all are set aside first."""

import heapq
from bisect import bisect_right
from collections import deque
from collections.abc import Hashable, Iterator, Sequence
from itertools import accumulate

import msgspec
from msgspec import Struct, field

from kdtui.cli.output.spool import ScratchFile

Row = bytes | str  # A line of output, or a notice.

_PAGE_ROWS = 128  # While merging, one page of each container is in memory.
_MOST_IN_MEMORY = 8 * 2**20
_MOST_ON_DISK = 4 * 2**30
_LEAST_PAGE_ON_DISK = 4096  # So that the bound on the disk also bounds the list of pages.


class _OnDisk(Struct, frozen=True, gc=False):
    offset: int
    size: int


class _Track(Struct):
    """One container's rows. A row's time is the highest stamp up to it, so sorting keeps the container's order."""

    highest: bytes = b""
    pages: deque[bytes | _OnDisk] = field(default_factory=deque)
    times: list[bytes] = field(default_factory=list)  # Of what is left of the page that is being merged.
    rows: list[Row] = field(default_factory=list)


class Merge:
    def __init__(self, most_in_memory: int = _MOST_IN_MEMORY, most_on_disk: int = _MOST_ON_DISK) -> None:
        self._memory_left = most_in_memory
        self._most_on_disk = most_on_disk
        self._tracks: dict[Hashable, _Track] = {}
        self._file = ScratchFile()
        self._on_disk = 0
        self.is_full = False  # It still keeps what it is given, but in memory.

    def add(self, source: Hashable, stamps: list[bytes], rows: Sequence[Row]) -> None:
        """A row with an empty stamp stays right after its container's row before."""
        track = self._tracks.setdefault(source, _Track())
        times = [track.highest, *stamps]
        if times != sorted(times):
            times = list(accumulate(times, max))
        track.highest = times[-1]
        del times[0]
        for start in range(0, len(rows), _PAGE_ROWS):
            end = start + _PAGE_ROWS
            track.pages.append(self._store(msgspec.msgpack.encode((times[start:end], rows[start:end]))))

    def drain(self) -> Iterator[list[Row]]:
        """All rows by time, some at a time."""
        tracks = [track for track in self._tracks.values() if self._turn_page(track)]
        queue = [(track.times[0], number) for number, track in enumerate(tracks)]
        heapq.heapify(queue)
        try:
            while queue:
                # No page that is still set aside has a row before the horizon.
                due = [heapq.heappop(queue)[1]]
                horizon = tracks[due[0]].times[-1]
                while queue and queue[0][0] <= horizon:
                    due.append(heapq.heappop(queue)[1])
                    horizon = min(horizon, tracks[due[-1]].times[-1])
                yield _take_until(horizon, [tracks[number] for number in due])
                for number in due:
                    if tracks[number].rows or self._turn_page(tracks[number]):
                        heapq.heappush(queue, (tracks[number].times[0], number))
        finally:
            self._file.discard()

    def _store(self, page: bytes) -> bytes | _OnDisk:
        if self._memory_left > 0:
            self._memory_left -= len(page)
            return page
        place = _OnDisk(self._on_disk, len(page))
        try:
            self._file.write(place.offset, page)
        except OSError:
            self.is_full = True
            return page
        self._on_disk += max(place.size, _LEAST_PAGE_ON_DISK)
        if self._on_disk >= self._most_on_disk:
            self.is_full = True
        return place

    def _turn_page(self, track: _Track) -> bool:
        """False at the track's end."""
        if not track.pages:
            return False
        page = track.pages.popleft()
        data = self._file.read(page.offset, page.size) if isinstance(page, _OnDisk) else page
        track.times, track.rows = msgspec.msgpack.decode(data)
        return True


def _take_until(horizon: bytes, tracks: list[_Track]) -> list[Row]:
    times: list[bytes] = []
    rows: list[Row] = []
    for track in tracks:
        count = bisect_right(track.times, horizon)
        times += track.times[:count]
        rows += track.rows[:count]
        del track.times[:count]
        del track.rows[:count]
    if len(tracks) == 1:
        return rows
    return [rows[index] for index in sorted(range(len(rows)), key=times.__getitem__)]
