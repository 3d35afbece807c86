"""A queue of keys, not of events: repeats collapse."""

import asyncio
from collections import OrderedDict
from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

from kdtui.model.time import Timer, Timers

_K = TypeVar("_K", bound=Hashable)


class KeyQueue(Generic[_K]):
    def __init__(self, timers: Timers) -> None:
        self._call_later = timers.call_later
        self._keys: OrderedDict[_K, None] = OrderedDict()
        self._timers: dict[_K, Timer] = {}
        self._awake = asyncio.Event()

    def __bool__(self) -> bool:
        return bool(self._keys)

    @property
    def is_woken(self) -> bool:
        """Its reader is about to take a turn."""
        return self._awake.is_set()

    def add(self, keys: Iterable[_K] = ()) -> None:
        """Wakes the reader even with no keys."""
        for key in keys:
            self._keys[key] = None
        self._awake.set()

    def add_later(self, key: _K, seconds: float) -> None:
        """The timer lasts until the key is next taken, for whatever reason."""
        self._timers[key] = self._call_later(seconds, lambda: self.add([key]))

    def take(self) -> _K:
        key, _ = self._keys.popitem(last=False)
        if timer := self._timers.pop(key, None):
            timer.cancel()
        return key

    async def wait(self) -> None:
        """With keys left over, it only gives other tasks a turn."""
        if self._keys:
            await asyncio.sleep(0)
        else:
            await self._awake.wait()
        self._awake.clear()
