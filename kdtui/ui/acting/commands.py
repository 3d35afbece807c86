"""What the keys that act do: they find their object, and put the question."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct
from textual.app import App

from kdtui.model.errors import InputError
from kdtui.model.health.wording import glyph_of
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.operations import steps, targets
from kdtui.model.tree import SpecStatus, TreeNode
from kdtui.model.verdict import Health
from kdtui.session.session import Session
from kdtui.ui.acting.confirmation import Confirmation, Question
from kdtui.ui.widgets.keys import Keymap
from kdtui.ui.widgets.picker import Picker
from kdtui.ui.widgets.toasts import tell

_MOST_REPLICAS = 10_000
_MOST_OFFERED = 500
_PLAIN_ACTIONS: dict[str, tuple[str, targets.Fit, steps.Request]] = {
    "restart": ("Restart", targets.WITH_REVISIONS, steps.Restart()),
    "pause": ("Pause or resume", targets.PAUSABLE, steps.PauseOrResume()),
    "run-now": ("Run", targets.CRON_JOBS, steps.RunNow()),
    "delete-pod": ("Delete", targets.PODS, steps.DeletePod()),
}


class Selection(Struct, frozen=True):
    statuses: Sequence[SpecStatus]
    node: TreeNode | None = None  # The object under the tree's cursor. If it is set, there is only one status.


class _Candidate(Struct, frozen=True):
    status: SpecStatus
    node: TreeNode

    @property
    def is_failing(self) -> bool:
        return self.node.verdict.health is Health.FAILING or self.node.verdict.is_worse


class ActCommands:
    def __init__(self, app: App[Any], session: Session, keymap: Keymap) -> None:
        self._app = app
        self._session = session
        self._keymap = keymap

    def run(self, verb: str, selection: Selection) -> None:
        """`verb` is the end of an action's id. Raises `KdtuiError` for what cannot be done."""
        if not (selection.statuses or self._session.engine.synced.is_set()):
            raise InputError("Nothing has been loaded yet.")
        if verb == "history":
            self._choose("History of", _likeliest(_candidates(targets.WITH_REVISIONS, selection)), self._show_history)
            return
        reasons = [self._session.workspace.why_readonly(status.context) for status in selection.statuses]
        if reasons and all(reasons):  # This only spares the user a choice that would then be refused.
            raise InputError(reasons[0])
        if verb == "rollback":
            candidates = _likeliest(_candidates(targets.WITH_REVISIONS, selection))
            self._choose("Roll back", candidates, lambda chosen: self._propose(chosen, steps.Rollback()))
        elif verb == "scale":
            self._choose("Scale", _candidates(targets.SCALABLE, selection), self._ask_for_replicas)
        else:
            title, fit, request = _PLAIN_ACTIONS[verb]
            self._choose(title, _candidates(fit, selection), lambda chosen: self._propose(chosen, request))

    def _choose(self, title: str, candidates: list[_Candidate], chosen: Callable[[_Candidate], None]) -> None:
        if len(candidates) == 1:
            chosen(candidates[0])
            return
        # Failing objects come first, and then those that have just changed.
        offered = sorted(candidates, key=lambda each: (not each.is_failing, each.node.change is None))[:_MOST_OFFERED]
        has_several_places = len({(each.status.context, each.node.ref.namespace) for each in offered}) > 1
        labels = {f"#{index}": _label(each, with_place=has_several_places) for index, each in enumerate(offered)}
        self._app.push_screen(Picker(f"{title} which?", labels, lambda key: chosen(offered[int(key[1:])])))

    def _show_history(self, chosen: _Candidate) -> None:
        from kdtui.ui.acting.history import HistoryScreen  # It would slow every launch.

        def roll_back_to(revision: int) -> None:
            self._propose(chosen, steps.Rollback(revision))

        self._app.push_screen(HistoryScreen(self._session, self._keymap, chosen.status, chosen.node.ref, roll_back_to))

    def _ask_for_replicas(self, chosen: _Candidate) -> None:
        def typed(replicas: str) -> None:
            if not (replicas.isdecimal() and len(replicas) < 10 and int(replicas) <= _MOST_REPLICAS):
                raise InputError(f"Replicas are a whole number from 0 to {_MOST_REPLICAS:,}.")
            self._propose(chosen, steps.Scale(int(replicas)))

        title = f"Scale {chosen.node.ref} from {chosen.node.entry.resource.get('spec.replicas')}"
        self._app.push_screen(Picker(title, {}, typed, free="To", placeholder="Type how many replicas"))

    def _propose(self, chosen: _Candidate, request: steps.Request) -> None:
        context, ref = chosen.status.context, chosen.node.ref
        self._app.push_screen(Confirmation(self._keymap, lambda: self._question(context, ref, request)))

    async def _question(self, context: str, ref: Ref, request: steps.Request) -> Question:
        operator = self._session.engine.operator
        proposal = await operator.propose(context, ref, request)
        verb = proposal.step.verb

        async def perform() -> None:
            left_undone = (await operator.perform(proposal)).left_undone
            tell(self._app, f"{verb} {ref}: done. {left_undone}".strip(), bad=bool(left_undone))

        effect, warnings = proposal.effect, proposal.warnings
        return Question(verb=verb, context=context, ref=ref, effect=effect, warnings=warnings, confirmed=perform)


def _candidates(fit: targets.Fit, selection: Selection) -> list[_Candidate]:
    """An object that several specs show is one candidate."""
    found = {}
    for status in selection.statuses:
        node = selection.node
        for each in targets.nearest(fit, status.roots, node) if node else targets.within(fit, status.roots):
            found[status.context, each.ref] = _Candidate(status, each)
    if not found:
        raise InputError(f"There is no {fit.name} here.")
    return list(found.values())


def _likeliest(candidates: list[_Candidate]) -> list[_Candidate]:
    failing = [candidate for candidate in candidates if candidate.is_failing]
    return failing if len(failing) == 1 else candidates


def _label(candidate: _Candidate, *, with_place: bool) -> str:
    node = candidate.node
    place = f"{candidate.status.context} · {node.ref.namespace}" if with_place else ""
    change = candidate.node.change
    return "  ".join(filter(None, [f"{glyph_of(node.verdict)} {node.ref}", place, change.words if change else ""]))
