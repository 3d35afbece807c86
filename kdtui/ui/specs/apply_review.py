"""Shows what an apply would change, and applies it on a yes."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from difflib import unified_diff

from rich.text import Text
from textual.widget import Widget

from kdtui.model.applied import Applied, Outcome
from kdtui.model.errors import InputError
from kdtui.model.objects import Document
from kdtui.model.tree import SpecStatus
from kdtui.ui.host import host_of, reporting, tell
from kdtui.ui.tree.details import yaml_lines
from kdtui.ui.viewer import Viewer
from kdtui.ui.widgets.keys import bindings, with_keys
from kdtui.ui.widgets.styles import joined, plain

_OUTCOME_STYLES = {
    Outcome.CREATED: "healthy",
    Outcome.CONFIGURED: "progressing",
    Outcome.UNCHANGED: "muted",
    Outcome.FAILED: "failing",
}
_DIFF_STYLES = {"+": "healthy", "-": "failing", "@": "muted"}


def review_apply(asker: Widget, in_view: Sequence[SpecStatus]) -> None:
    workspace = host_of(asker).workspace
    candidates = [status for status in in_view if status.spec.manifests] or in_view
    with reporting(asker):
        if workspace.readonly:
            raise InputError(workspace.why_readonly)
        if len(candidates) != 1:
            raise InputError("Select a spec that has manifests, or start kdtui with -f.")
        if (status := candidates[0]).spec.disabled:
            raise InputError(f"{status.name} is disabled.")
        asker.app.push_screen(ApplyReview(status, workspace.documents(status.name)))


class ApplyReview(Viewer):
    """It holds the documents that it showed, so a file that changes meanwhile is not applied unseen."""

    BINDINGS = bindings("apply")
    PLACE = "apply"

    def __init__(self, status: SpecStatus, documents: Sequence[Document]) -> None:
        super().__init__(f"Apply {status.name}?", self._dry_run)
        self._status, self._documents = status, documents
        self._force = self._reviewed = False

    def action_force(self) -> None:
        self._force, self._reviewed = not self._force, False
        self.reload()

    def action_confirm(self) -> None:
        if not self._reviewed:
            tell(self, "Nothing is applied until the dry run is on screen and has no failure.", bad=True)
            return
        self._reviewed = False
        self.app.run_worker(self._apply(self.app.screen_stack[0]))  # It must outlive this screen.
        self.dismiss()

    async def _dry_run(self) -> Iterable[Text]:
        run = host_of(self).engine.apply(self._status.spec, self._documents, dry_run=True, force=self._force)
        results = [applied async for applied in run]
        lines = await asyncio.to_thread(list, _report(results))
        self._reviewed = all(applied.outcome is not Outcome.FAILED for applied in results)
        namespaces = ", ".join(sorted({applied.ref.namespace for applied in results} - {""})) or "none"
        context = joined(plain("Context", "muted"), plain(self._status.context, "key"), gap=" ")
        where = joined(context, joined(plain("Namespace", "muted"), plain(namespaces, "key"), gap=" "))
        forcing = plain("Fields in conflict will be taken over." if self._force else "", "progressing")
        if any(applied.conflict for applied in results):
            forcing = with_keys("{apply.force} takes over the fields in conflict.", host_of(self).keymap)
        return [where, joined(f"The server's dry run: {_tally(results)}.", forcing), Text(), *lines]

    async def _apply(self, dashboard: Widget) -> None:
        host = host_of(dashboard)
        with reporting(dashboard):
            if host.workspace.readonly:
                raise InputError(host.workspace.why_readonly)
            run = host.engine.apply(self._status.spec, self._documents, dry_run=False, force=self._force)
            results = [applied async for applied in run]
            if failed := [applied for applied in results if applied.outcome is Outcome.FAILED]:
                dashboard.app.push_screen(Viewer.of(f"Applied in part: {_tally(results)}", _report(failed)))
            else:
                host.workspace.record_applied(self._status.name, [applied.ref for applied in results])
                tell(dashboard, f"Applied {self._status.name}: {_tally(results)}.")


def _tally(results: Sequence[Applied]) -> str:
    counts = Counter(applied.outcome for applied in results)
    return ", ".join(f"{counts[outcome]:,} {outcome}" for outcome in Outcome if counts[outcome])


def _as_lines(document: Document | None) -> list[str]:
    return [line.plain for line in yaml_lines(document)] if document else []


def _report(results: Sequence[Applied]) -> Iterator[Text]:
    """Failures first, and what stays the same last."""
    for applied in sorted(results, key=lambda it: (it.outcome is not Outcome.FAILED, it.outcome is Outcome.UNCHANGED)):
        yield joined(plain(str(applied.ref), "bold"), plain(applied.outcome, _OUTCOME_STYLES[applied.outcome]))
        yield from (plain(f"  {line}", "failing") for line in applied.error.splitlines())
        if applied.outcome in (Outcome.CREATED, Outcome.CONFIGURED):
            changes = list(unified_diff(_as_lines(applied.before), _as_lines(applied.after), lineterm=""))[3:]
            yield from (plain("  ⋯" if line[0] == "@" else line, _DIFF_STYLES.get(line[0], "")) for line in changes)
            yield Text()
