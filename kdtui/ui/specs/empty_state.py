"""Says why the tree has nothing to show."""

import asyncio
from collections.abc import Callable

from kdtui.model.wording import no_workloads
from kdtui.ui.host import host_of
from kdtui.ui.specs.pane import SpecList
from kdtui.ui.widgets.keys import key_for

_ASK_AGAIN_SECONDS = 5


class EmptyState:
    def __init__(self, specs: SpecList, changed: Callable[[], None]) -> None:
        self._specs, self._changed = specs, changed
        self._place: tuple[str, str] | None = None  # The context and namespace that were last found empty.
        self._why = ""

    def explain(self) -> str:
        specs, host = self._specs, host_of(self._specs)
        if not host.engine.synced.is_set():
            return "Loading…"
        if specs.selected and specs.selected.spec.disabled:
            return f"This spec is disabled. {key_for('spec.disable', host.keymap)} enables it."
        if specs.statuses:
            return "Everything is healthy." if specs.only_unhealthy else "No spec is in view."
        if problem := host.engine.auto_specs_problem:
            return "Pods cannot be listed. kdtui keeps trying." if problem.exit_code else "Loading…"
        if not host.engine.auto_specs:
            return "There are no specs."
        if (place := host.engine.auto_specs_place) != self._place:
            self._place, self._why = place, no_workloads(*place)
            specs.run_worker(self._check_namespace(place), group="emptiness", exclusive=True)
        return f"{self._why} Press {key_for('spec.namespace', host.keymap)} to pick another."

    async def _check_namespace(self, place: tuple[str, str]) -> None:
        """For as long as it does not exist, since a deploy may be about to make it."""
        while True:
            doubt = await host_of(self._specs).engine.doubt_about(*place)
            self._why = doubt or no_workloads(*place)
            self._changed()
            if not doubt:
                return
            await asyncio.sleep(_ASK_AGAIN_SECONDS)
