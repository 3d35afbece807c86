"""The viewer that tells why something is failing. It follows the cluster while it is open."""

from collections.abc import Callable, Iterable, Sequence

from rich.text import Text

from kdtui.discovery.explain import explain
from kdtui.model.health.explanation import Explanation
from kdtui.model.health.telling import as_markdown, as_text
from kdtui.model.health.wording import GLYPHS
from kdtui.model.masking.text import masked_text
from kdtui.model.tree import TreeNode
from kdtui.model.verdict import Health
from kdtui.session.session import Session
from kdtui.ui.status_styles import health_style
from kdtui.ui.viewer import Viewer
from kdtui.ui.widgets.export import copy
from kdtui.ui.widgets.keys import Keymap, bindings
from kdtui.ui.widgets.text import plain
from kdtui.ui.widgets.toasts import tell

Trees = Callable[[], Sequence[tuple[str, TreeNode]]]
"""Gives them as they are now, each with its context."""

_STYLE_OF_A_START = {
    **{GLYPHS[health]: health_style(health) for health in Health},
    "  because ": "progressing",
    "  next: ": "accent",
    "  warning ": "muted",
    "    ": "muted",
    "note: ": "muted",
}


class WhyViewer(Viewer):
    BINDINGS = bindings("why")
    PLACE = "why"

    def __init__(self, session: Session, keymap: Keymap, name: str, specs: Sequence[str], trees: Trees) -> None:
        super().__init__(session, keymap, f"Why · {name}", self._tell, specs=specs, period=2)
        self._trees = trees
        self._account: Explanation | None = None

    def action_markdown(self) -> None:
        if self._account:
            copy(self, masked_text(as_markdown(self._account)), "it as Markdown")
        else:
            tell(self, "It is still being put together.")

    def action_next(self) -> None:
        steps = (story.faults[0].diagnosis.next for story in (self._account.stories if self._account else ()))
        if command := next((step[step.index("kubectl ") :] for step in steps if "kubectl " in step), ""):
            copy(self, command, command)
        else:
            tell(self, "There is no command to copy.")

    async def _tell(self) -> Iterable[Text]:
        self._account = await explain(self._session.engine.inspector, self._trees())
        return map(_styled, as_text(self._account))


def _styled(line: str) -> Text:
    return plain(line, next((style for start, style in _STYLE_OF_A_START.items() if line.startswith(start)), ""))
