"""The viewer that tells why something is failing. It follows the cluster while it is open."""

from collections.abc import Callable, Iterable, Sequence

from rich.text import Text

from kdtui.discovery.explain import explain
from kdtui.discovery.recall import Audience
from kdtui.model.health.explanation import Explanation
from kdtui.model.health.telling import Part, Section, as_lines, as_markdown
from kdtui.model.health.wording import command_of
from kdtui.model.log_errors import LATELY
from kdtui.model.masking.text import masked_text
from kdtui.model.timeline.entries import timeline_of
from kdtui.model.timeline.wording import Gaps, recent_changes
from kdtui.model.tree import SpecStatus
from kdtui.model.verdict import Health
from kdtui.session.session import Session
from kdtui.ui.status_styles import health_style
from kdtui.ui.viewer import Viewer
from kdtui.ui.widgets.export import copy
from kdtui.ui.widgets.keys import Keymap, bindings
from kdtui.ui.widgets.text import plain
from kdtui.ui.widgets.toasts import tell

_STYLES: dict[Part | Health, str] = {
    **{health: health_style(health) for health in Health},
    Part.PLAIN: "",
    Part.CAUSE: "progressing",
    Part.ASIDE: "muted",
    Part.STEP: "accent",
}


class WhyViewer(Viewer):
    BINDINGS = bindings("why")
    PLACE = "why"

    def __init__(
        self, session: Session, keymap: Keymap, name: str, specs: Sequence[str], in_view: Callable[[], list[SpecStatus]]
    ) -> None:
        """`in_view` gives the statuses as they are now, with only the trees that are asked about."""
        super().__init__(session, keymap, f"Why · {name}", self._tell, specs=specs, period=2)
        self._in_view = in_view
        self._explanation: Explanation | None = None
        self._sections: list[Section] = []

    def on_mount(self) -> None:
        self.run_worker(self._session.engine.inspector.keep_counting_errors(self._in_view), group="errors")

    def action_markdown(self) -> None:
        if self._explanation:
            copy(self, masked_text(as_markdown(self._explanation, self._sections)), "it as Markdown")
        else:
            tell(self, "The explanation is still loading.")

    def action_next(self) -> None:
        stories = self._explanation.stories if self._explanation else ()
        if command := next((command_of(step) for story in stories for step in story.steps), ""):
            copy(self, command, command)
        else:
            tell(self, "There is no command to copy.")

    async def _tell(self) -> Iterable[Text]:
        self._explanation = await explain(self._session.engine.inspector, self._in_view())
        is_all_clear = not any(story.is_failure for story in self._explanation.stories)
        self._sections = [self._recent_changes()] if is_all_clear else []
        lines = as_lines(self._explanation, self._sections, steps_first=True)
        return (plain(line.text, _STYLES[line.part]) for line in lines)

    def _recent_changes(self) -> Section:
        session, now = self._session, self._session.engine.clock()
        audience = Audience(self._in_view(), takes_all=False)
        recent = [
            each for each in session.event_history if now - each.latest <= LATELY and audience.claim(each.subject)
        ]
        if not (session.player or session.recaller.is_done.is_set()):
            return Section("The changes of the last hour are still being read", ())
        unknowns = {unknown for gaps in session.recaller.gaps.values() for unknown in gaps.unknowns}
        return recent_changes(timeline_of(recent), Gaps(unknowns), now)
