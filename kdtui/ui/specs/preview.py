"""The pods that an unsaved spec matches. It has an engine of its own, so a draft disturbs no stream or forward."""

from collections.abc import Callable

from msgspec.structs import replace

from kdtui.discovery.engine import Engine
from kdtui.model.events import Changed
from kdtui.model.pod import Pod
from kdtui.model.selector import Selector
from kdtui.model.spec import Spec
from kdtui.model.text import counted
from kdtui.ui.host import host_of
from kdtui.ui.tree.pane import TreePane
from kdtui.ui.widgets.throttle import Throttle

_DRAFT, _NEARBY = "this spec", "nearby"


class Preview(TreePane, can_focus=False):
    def __init__(self, changed: Callable[[], None]) -> None:
        super().__init__("Preview")
        self._changed, self._due = changed, Throttle(self._show)
        self.empty_text = "Name a workload, a selector or manifests, and its pods appear here."

    def on_mount(self) -> None:
        main = host_of(self).engine
        self._engine = Engine(main.contexts, main.clock)
        self._engine.subscribe(lambda event: self._due.wake() if isinstance(event, Changed) else None)
        self.run_worker(self._engine.run())
        self.run_worker(self._due.run())

    def watch_spec(self, spec: Spec) -> None:
        nearby = Spec(name=_NEARBY, context=spec.context, namespace=spec.namespace, selectors=(Selector(),))
        has_content = spec.targets or spec.selectors or spec.patterns or spec.manifests
        self._engine.set_specs([nearby, replace(spec, name=_DRAFT)] if has_content else [nearby])

    def pods(self, *, matched: bool) -> list[Pod]:
        """Those that the draft matches, or all of its namespace."""
        status = self._engine.status(_DRAFT if matched else _NEARBY)
        return [listed.node.pod for listed in status.pods if listed.node.pod] if status else []

    def heading(self) -> str:
        return f"Preview · {counted(len(self.pods(matched=True)), 'pod')}"

    def activate(self) -> None:
        pass

    async def _show(self) -> None:
        self.show([status] if (status := self._engine.status(_DRAFT)) else [])
        self._changed()
