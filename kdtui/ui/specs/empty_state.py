"""Says why the tree has nothing to show."""

import asyncio
from collections.abc import Callable

from kdtui.discovery.engine import Engine
from kdtui.model.health.wording import no_workloads
from kdtui.model.kubernetes.objects import Place
from kdtui.ui.specs.pane import SpecList
from kdtui.ui.widgets.keys import Keymap

_ASK_AGAIN_SECONDS = 5


class EmptyState:
    def __init__(self, engine: Engine, keymap: Keymap, specs: SpecList, changed: Callable[[], None]) -> None:
        self._engine = engine
        self._keymap = keymap
        self._specs = specs
        self._changed = changed
        self._empty_place: Place | None = None
        self._no_namespace = ""

    def explain(self) -> str:
        specs = self._specs
        if not self._engine.synced.is_set():
            return "Loading…"
        if specs.selected and specs.selected.spec.disabled:
            return f"This spec is disabled. {self._keymap.key_for('spec.disable')} enables it."
        if specs.statuses:
            return "Everything is healthy." if specs.only_unhealthy else "No spec is in view."
        if problem := self._engine.auto_specs_problem:
            return "Pods cannot be listed. kdtui keeps trying." if problem.exit_code else "Loading…"
        if place := self._engine.auto_specs_place:
            return self._explain_empty(place)
        return "There are no specs."

    def offer_to_apply(self, *, may_apply: bool) -> str:
        return f"Press {self._keymap.key_for('spec.apply')} in Specs to review and apply." if may_apply else ""

    def _explain_empty(self, place: Place) -> str:
        if place != self._empty_place:
            self._empty_place = place
            self._no_namespace = ""
            self._specs.run_worker(self._check_namespace(place), group="empty state", exclusive=True)
        why = self._no_namespace or no_workloads(place.context, place.namespace)
        return f"{why} Press {self._keymap.key_for('spec.namespace')} to pick another."

    async def _check_namespace(self, place: Place) -> None:
        """For as long as it does not exist, since a deploy may be about to make it."""
        while True:
            self._no_namespace = await self._engine.inspector.why_no_namespace(place)
            self._changed()
            if not self._no_namespace:
                return
            await asyncio.sleep(_ASK_AGAIN_SECONDS)
