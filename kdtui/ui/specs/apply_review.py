"""Shows what an apply would change, and applies it on a yes."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rich.text import Text
from textual.app import App

from kdtui.discovery.runtime import contained
from kdtui.model.documents import diff_lines
from kdtui.model.operations.applied import Applied, Manifest, Mode, Outcome, by_shared_error, reviewed, some_of, tally
from kdtui.model.tree import SpecStatus
from kdtui.session.session import Session
from kdtui.ui.status_styles import diff_line
from kdtui.ui.viewer import Viewer, Viewers
from kdtui.ui.widgets.keys import Keymap, bindings
from kdtui.ui.widgets.text import joined, plain
from kdtui.ui.widgets.toasts import reporting, tell

_OUTCOME_STYLES = {
    Outcome.CREATED: "healthy",
    Outcome.CONFIGURED: "progressing",
    Outcome.UNCHANGED: "muted",
    Outcome.FAILED: "failing",
    Outcome.SKIPPED: "muted",
}


class ApplyReview(Viewer):
    """It applies the manifests that it showed, to the objects as it showed them, or nothing."""

    BINDINGS = bindings("apply")
    PLACE = "apply"

    def __init__(self, session: Session, keymap: Keymap, status: SpecStatus, manifests: Sequence[Manifest]) -> None:
        super().__init__(session, keymap, f"Apply {status.name}?", self._dry_run)
        self._status = status
        self._manifests = manifests
        self._force = False
        self._shown: Sequence[Applied] = ()
        self._may_apply = False

    def action_force(self) -> None:
        self._force = not self._force
        self._may_apply = False
        self.reload()

    def action_confirm(self) -> None:
        if not self._may_apply:
            tell(self, "Nothing is applied until the dry run is on screen and has no failure.", bad=True)
            return
        self._may_apply = False
        self.app.run_worker(self._apply(self.app))  # It must outlive this screen.
        self.app.pop_screen()

    async def _send(self, mode: Mode) -> list[Applied]:
        return [applied async for applied in self._session.engine.apply(self._status.spec, self._manifests, mode)]

    async def _dry_run(self) -> Iterable[Text]:
        results = await self._send(Mode(dry_run=True, force=self._force))
        self._shown = results
        lines = await asyncio.to_thread(list, _report(results))
        self._may_apply = all(applied.outcome is not Outcome.FAILED for applied in results)
        namespaces = ", ".join(sorted({applied.ref.namespace for applied in results} - {""})) or "none"
        where = joined(_labelled("Context", self._status.context), _labelled("Namespace", namespaces))
        if any(applied.conflict for applied in results):
            forcing = self._keymap.fill_in("{apply.force} takes over the fields in conflict.")
        else:
            forcing = plain("Fields in conflict will be taken over." if self._force else "", "progressing")
        return [where, joined(f"The server's dry run: {tally(results)}.", forcing), Text(), *lines]

    async def _apply(self, app: App[Any]) -> None:
        workspace = self._session.workspace
        with reporting(app), contained("applying"):
            workspace.check_writable(self._status.context)
            results = await self._send(Mode(force=self._force, reviewed=reviewed(self._shown)))
            if failed := [applied for applied in results if applied.outcome is Outcome.FAILED]:
                Viewers(app, self._session, self._keymap).show(f"Applied in part: {tally(results)}", _report(failed))
            else:
                refs = [applied.ref for applied in results if applied.went_through]
                workspace.record_applied(self._status.name, refs)
                tell(app, f"Applied {self._status.name}: {tally(results)}.")


def _labelled(label: str, value: str) -> Text:
    return joined(plain(label, "muted"), plain(value, "key"), gap=" ")


def _report(results: Sequence[Applied]) -> Iterator[Text]:
    """The objects that fail or change, then their diffs, and last those that stay the same."""
    same = [applied for applied in results if applied.outcome is Outcome.UNCHANGED and not applied.warnings]
    notable = [applied for applied in results if applied.outcome is not Outcome.UNCHANGED or applied.warnings]
    notable.sort(key=lambda applied: applied.outcome is not Outcome.FAILED)
    for error, failed in by_shared_error(results).items():
        yield plain(f"{some_of(failed)} refused: {error}", "failing")
    yield from _listed(notable)
    for applied in notable:
        if changes := diff_lines(applied.before, applied.after)[1:]:
            yield Text()
            yield plain(str(applied.ref), "bold")
            yield from map(diff_line, changes)
    if notable and same:
        yield Text()
    yield from _listed(same)


def _listed(results: Sequence[Applied]) -> Iterator[Text]:
    for applied in results:
        outcome = plain(f"{applied.outcome:<10}", _OUTCOME_STYLES[applied.outcome])
        yield joined(outcome, plain(str(applied.ref), "bold"), plain(applied.origin, "muted"))
        own_error = "" if applied.is_error_shared else applied.error
        yield from (plain(f"  {line}", "failing") for line in own_error.splitlines())
        remarks = [applied.unchecked and f"Not checked, because {applied.unchecked}.", *applied.warnings]
        yield from (plain(f"  {remark}", "progressing") for remark in remarks if remark)
