"""The command palette lists what the keys can do here."""

from collections.abc import Iterator
from functools import partial

from textual.command import DiscoveryHit, Hit, Hits, Provider

from kdtui.ui.canvas import Canvas
from kdtui.ui.host import host_of
from kdtui.ui.keys import actions_at, keys_of, spelled


class Commands(Provider):
    async def discover(self) -> Hits:
        for text, key in self._entries():
            yield DiscoveryHit(text, partial(self.app.simulate_key, key))

    async def search(self, query: str) -> Hits:
        matcher = self.matcher(query)
        for text, key in self._entries():
            if score := matcher.match(text):
                yield Hit(score, matcher.highlight(text), partial(self.app.simulate_key, key))

    def _entries(self) -> Iterator[tuple[str, str]]:
        for action in actions_at(self.focused.PLACE) if isinstance(self.focused, Canvas) else ():
            if action.group != "move" and action.id != "app.palette":
                key = keys_of(action, host_of(self.screen).keymap)[0]
                yield f"{action.description}  ({key if '[' in spelled(key) else spelled(key)})", key
