"""Has the terminal notify, and rings its bell for bad news, so that nobody has to keep watching."""

import asyncio
from collections.abc import Sequence
from datetime import datetime, timedelta

from kdtui.model.events import Event, Settled
from kdtui.model.health.alerts import Alerts, summary
from kdtui.model.tree import SpecStatus, TreeNode
from kdtui.session.options import Mode
from kdtui.session.session import Session
from kdtui.ui.widgets.terminal import Terminal

_LOADING = timedelta(seconds=3)  # After a launch or a switch. What comes into sight then was already so.
_APART_SECONDS = 2


class Notifier:
    def __init__(self, session: Session, terminal: Terminal) -> None:
        self._session = session
        self._terminal = terminal
        self._alerts = Alerts()
        self._places = list(session.engine.places)
        self._loaded_at: datetime | None = None
        self._untold: list[TreeNode] = []
        self._has_news = asyncio.Event()
        session.events.subscribe(self._heard)

    def look_at(self, statuses: Sequence[SpecStatus]) -> None:
        if self._session.mode not in (Mode.REAL, Mode.DEMO):
            return
        engine = self._session.engine
        now = engine.clock()
        is_loaded = self._places == engine.places and self._loaded_at is not None and now >= self._loaded_at
        alerts = self._alerts.look(statuses, now, is_loading=not is_loaded)
        if alerts and self._session.workspace.store.settings.notify:
            self._untold += alerts
            self._has_news.set()

    async def run(self) -> None:
        while True:
            await self._has_news.wait()
            await self._terminal.free()
            self._has_news.clear()
            is_bad_news = any(node.is_broken or node.verdict.is_worse for node in self._untold)
            rings = is_bad_news or self._session.workspace.store.settings.rings_for_good_news
            self._terminal.notify(f"kdtui: {summary(self._untold)}", rings=rings)
            self._untold = []
            await asyncio.sleep(_APART_SECONDS)

    def _heard(self, event: Event) -> None:
        engine = self._session.engine
        if isinstance(event, Settled) and (self._loaded_at is None or self._places != engine.places):
            self._places = list(engine.places)
            self._loaded_at = engine.clock() + _LOADING
