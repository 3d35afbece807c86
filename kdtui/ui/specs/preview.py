"""The pods that an unsaved spec matches. It is a private spec, so a draft disturbs no stream, event or forward."""

from collections.abc import Callable

from msgspec.structs import replace
from textual.timer import Timer

from kdtui.discovery.engine import Engine
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.spec import ALL_NAMESPACES, Spec
from kdtui.model.text import counted
from kdtui.ui.tree.tree_list import TreeList
from kdtui.ui.widgets.throttle import Throttle

_TYPING_SECONDS = 0.4  # Each namespace costs lists and watches, so one that is half typed is not asked for.


class Preview(TreeList, can_focus=False):
    def __init__(self, engine: Engine, changed: Callable[[], None]) -> None:
        super().__init__("Preview", engine.clock, trends={})
        self._changed = changed
        self.throttle = Throttle(self._fetch)
        self._private = engine.private_spec(self.throttle.wake)
        self._previewed: Spec | None = None
        self._typing: Timer | None = None
        self.empty_text = "Name a workload, a selector or manifests, and its pods appear here."

    def on_mount(self) -> None:
        self.run_worker(self.throttle.run())

    def on_unmount(self) -> None:
        self._private.set(None)

    def set_draft(self, draft: Spec) -> None:
        if self._typing:
            self._typing.stop()
        before = self._previewed
        if before and (before.context, before.namespace) != (draft.context, draft.namespace):
            self._typing = self.set_timer(_TYPING_SECONDS, lambda: self._preview(draft))
        else:
            self._preview(draft)

    @property
    def pods(self) -> list[Pod]:
        status = self._private.status()
        return [listed.node.pod for listed in status.pods if listed.node.pod] if status else []

    def heading(self) -> str:
        return f"Preview · {counted(len(self.pods), 'pod')}"

    def activate(self) -> None:
        pass

    def _preview(self, draft: Spec) -> None:
        self._previewed = draft
        self.shows_namespaces = draft.namespace == ALL_NAMESPACES
        has_content = draft.targets or draft.selectors or draft.patterns or draft.manifests or draft.release
        self._private.set(replace(draft, name="this spec", forwards=()) if has_content else None)

    async def _fetch(self) -> None:
        status = self._private.status()
        self.show([status] if status else [])
        self._changed()
