"""A limited number of slots, which go to the most urgent of the pods that ask."""

from collections.abc import Callable, Iterator
from enum import Enum, IntEnum, auto
from itertools import chain

from kdtui.discovery.logs.pod_log import PodLog


class Standing(Enum):
    STREAMING = auto()
    WAITING = auto()
    OUT = auto()


class _Priority(IntEnum):
    """The most urgent first."""

    FAILING = 0  # And in focus.
    IN_FOCUS = 1
    ELSEWHERE = 2


class _Ranked:
    """Streams by priority, then by arrival, so that no decision takes a scan. Each has a size."""

    def __init__(self) -> None:
        self._tiers: list[dict[PodLog, int]] = [{} for _ in _Priority]
        self._sizes = [0 for _ in _Priority]

    def __len__(self) -> int:
        return sum(map(len, self._tiers))

    def __iter__(self) -> Iterator[tuple[PodLog, int]]:
        return chain.from_iterable(tier.items() for tier in self._tiers)

    def held_by(self, stream: PodLog) -> int | None:
        return next((tier[stream] for tier in self._tiers if stream in tier), None)

    @property
    def in_focus(self) -> int:
        return len(self) - len(self._tiers[_Priority.ELSEWHERE])

    @property
    def size(self) -> int:
        return sum(self._sizes)

    def size_of(self, priority: _Priority) -> int:
        return self._sizes[priority]

    def most_urgent(self) -> tuple[PodLog, _Priority]:
        return next((stream, priority) for priority in _Priority for stream in self._tiers[priority])

    def less_urgent_than(self, priority: _Priority) -> Iterator[PodLog]:
        """The least urgent first."""
        return chain.from_iterable(reversed(self._tiers[priority + 1 :]))

    def add(self, stream: PodLog, priority: _Priority, size: int) -> None:
        self._tiers[priority][stream] = size
        self._sizes[priority] += size

    def discard(self, stream: PodLog) -> None:
        for priority, tier in enumerate(self._tiers):
            self._sizes[priority] -= tier.pop(stream, 0)


class StreamSlots:
    def __init__(
        self,
        most: int,
        size_of: Callable[[PodLog], int],
        is_in_focus: Callable[[PodLog], bool],
        moved: Callable[[PodLog, Standing], None],
    ) -> None:
        """`size_of` gives the slots that a pod takes. `moved` is told of each decision, even one that is as before."""
        self._most = most
        self._size_of = size_of
        self._is_in_focus = is_in_focus
        self._moved = moved
        self._ranks_are_outdated = False
        self.streaming = _Ranked()
        self.waiting = _Ranked()

    def ask(self, stream: PodLog) -> None:
        """Again after each change to the pod."""
        held = self.streaming.held_by(stream)
        self.streaming.discard(stream)
        if stream.gone or not self._size_of(stream):
            # It cannot wait, or need not. If part of it was read, a reader must drain it or say that it is lost.
            gets_a_slot = bool(stream.bookmarks) or self._has_room_for(stream)
            self._move(stream, Standing.STREAMING if gets_a_slot else Standing.OUT)
        else:
            keeps_its_slot = held is not None and (self._size_of(stream) <= held or self._has_room_for(stream))
            self._move(stream, Standing.STREAMING if keeps_its_slot else Standing.WAITING)
        self._fill()

    def leave(self, stream: PodLog) -> None:
        self._move(stream, Standing.OUT)
        self._fill()

    def focus_changed(self) -> None:
        """Ranks decide nothing until a pod waits, so they are worked out only then."""
        self._ranks_are_outdated = True
        self._fill()

    def rank_again(self) -> None:
        self._ranks_are_outdated = False
        streaming, waiting = self.streaming, self.waiting
        self.streaming = _Ranked()
        self.waiting = _Ranked()
        for before, after in ((streaming, self.streaming), (waiting, self.waiting)):
            for stream, size in before:
                after.add(stream, self._priority(stream), size)
        self._fill()

    def _has_room_for(self, stream: PodLog) -> bool:
        """A pod that is larger than all the slots may have them alone."""
        size = self._size_of(stream)
        return not size or not self.streaming.size or self.streaming.size + size <= self._most

    def _fill(self) -> None:
        if self.waiting and self._ranks_are_outdated:
            self.rank_again()
        while self.waiting:
            stream, priority = self.waiting.most_urgent()
            if self._has_room_for(stream):
                self._move(stream, Standing.STREAMING)
            elif not self._make_room(priority):
                break

    def _make_room(self, priority: _Priority) -> bool:
        """A less urgent stream gives way, unless its pod is gone and it could not resume."""
        for stream in self.streaming.less_urgent_than(priority):
            if not stream.gone and self._size_of(stream):
                self._move(stream, Standing.WAITING)
                return True
        return False

    def _move(self, stream: PodLog, standing: Standing) -> None:
        self.streaming.discard(stream)
        self.waiting.discard(stream)
        if standing is not Standing.OUT:
            ranked = self.streaming if standing is Standing.STREAMING else self.waiting
            ranked.add(stream, self._priority(stream), self._size_of(stream))
        self._moved(stream, standing)

    def _priority(self, stream: PodLog) -> _Priority:
        if not self._is_in_focus(stream):
            return _Priority.ELSEWHERE
        if not stream.failing:
            return _Priority.IN_FOCUS
        # Pods in a crash loop are silent most of the time, so they get no more than half of the slots this way.
        preferred = self.streaming.size_of(_Priority.FAILING) + self.waiting.size_of(_Priority.FAILING)
        return _Priority.FAILING if preferred < self._most // 2 else _Priority.IN_FOCUS
