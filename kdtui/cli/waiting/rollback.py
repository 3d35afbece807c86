"""`--rollback`: after a wait has failed, brings back what worked, and follows it back to health."""

from collections.abc import Awaitable, Callable, Sequence
from datetime import timedelta

from msgspec.structs import replace

from kdtui.cli.output.summary import RolledBack
from kdtui.cli.waiting.postmortem import postmortem
from kdtui.cli.waiting.progress import Progress
from kdtui.cli.waiting.report import Report
from kdtui.discovery.engine import Engine
from kdtui.discovery.operations.writer import Unconfirmed
from kdtui.discovery.waiter import Choice, Result, Terms, Unready, Waiter
from kdtui.model.errors import KdtuiError
from kdtui.model.health.waiting.findings import Outlook
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.operations.applied import Applied, Outcome
from kdtui.model.operations.steps import Rollback
from kdtui.model.rollouts.revisions import REVISED, progress_of
from kdtui.model.spec import Spec, Target
from kdtui.model.text import printable
from kdtui.model.tree import TreeNode
from kdtui.model.verdict import Health

_ONE_DEPLOY = timedelta(hours=1)
_LEAST_TIMEOUT = 60


class Rollbacks:
    """What has failed goes back at once. The other workloads are followed until they have failed too, or are ready."""

    def __init__(self, engine: Engine, terms: Terms, applied: Sequence[Applied], report: Report) -> None:
        self._engine = engine
        self._terms = terms
        self._applied = {each.ref.uid: each for each in applied}
        self._report = report
        self._decided: set[tuple[str, Ref]] = set()
        self._patched: dict[Spec, Applied] = {}

    async def after(self, result: Result, go_on: Callable[[Choice], Awaitable[Result]]) -> None:
        """`go_on` takes the failed wait up again, for the workloads that are chosen."""
        goes_on = result.exit_code == 1 and bool(self._terms.timeout)
        await self._decide(self._due(result, is_the_end=not goes_on), result)
        while goes_on:
            result = await go_on(self._may_yet_go_back)
            goes_on = result.exit_code == 1 and any(workload.has_failed for workload in self._undecided(result))
            due = self._due(result, is_the_end=not goes_on)
            for workload in due:
                fate = "Also failed" if workload.has_failed else "Not ready in the end"
                self._report.failure(printable(f"{fate}: {workload.finding.message}"))
            await self._decide(due, result)
        if not self._decided:
            none_failed = "no Deployment, StatefulSet or DaemonSet that was given has failed"
            self._report.notice(f"Nothing is rolled back: {none_failed}.")
        if self._patched:
            async with self._engine.interruption.cuts_short():
                await _follow(self._engine, self._terms, self._patched, self._report)

    def _undecided(self, result: Result) -> list[Unready]:
        workloads = {(each.context, each.root.ref): each for each in result.unready if _is_a_workload(each.root)}
        return [workload for key, workload in workloads.items() if key not in self._decided]

    def _due(self, result: Result, *, is_the_end: bool) -> list[Unready]:
        undecided = self._undecided(result)
        return [
            each for each in undecided if is_the_end or each.has_failed or self._why_it_stays(each.context, each.root)
        ]

    def _may_yet_go_back(self, context: str, root: TreeNode) -> bool:
        is_undecided = _is_a_workload(root) and (context, root.ref) not in self._decided
        return is_undecided and not self._why_it_stays(context, root)

    async def _decide(self, workloads: Sequence[Unready], result: Result) -> None:
        for workload in workloads:
            context, root = workload.context, workload.root
            self._decided.add((context, root.ref))
            if why := self._why_it_stays(context, root) or self._why_it_is_not_to_blame(workload, result):
                self._report.notice(f"{_name(self._engine, root.ref)} is not rolled back: {why}.")
            else:
                await self._roll_back(workload)
        self._engine.interruption.check()

    async def _roll_back(self, workload: Unready) -> None:
        engine, report = self._engine, self._report
        ref, name = workload.root.ref, _name(engine, workload.root.ref)
        request = Rollback(failed=workload.root.entry.resource, undoes_own_apply=bool(self._applied))
        try:
            engine.interruption.check()
            async with engine.interruption.cuts_short():
                proposal = await engine.operator.propose(workload.context, ref, request)
            performed = await engine.operator.perform(proposal)
        except Unconfirmed as error:
            report.unconfirmed_rollbacks.append(ref)
            report.failure(f"{name} may or may not be rolled back. {error}")
            return
        except KdtuiError as error:
            report.failure(f"{name} is not rolled back: {error}")
            return
        report.rolled_back.append(RolledBack(ref))
        report.notice("\n".join([f"{name}: {proposal.effect}", *proposal.warnings]))
        if performed.left_undone:
            report.failure(f"{name} is rolled back, but {performed.left_undone}")
        if performed.patched:
            self._patched[_spec_of(workload.context, ref)] = performed.patched

    def _why_it_is_not_to_blame(self, workload: Unready, result: Result) -> str:
        if result.exit_code == 3:
            return "it could not be checked"
        if workload.has_failed or workload.root.verdict.health is Health.FAILING:
            return ""
        if result.exit_code != 124:
            return "it was still on its way when another failed"
        # After an apply, the revision is known to be this deploy's own.
        is_anothers = workload.may_be_a_fix and not self._applied
        return "another revision came during the wait, and has not failed" if is_anothers else ""

    def _why_it_stays(self, context: str, root: TreeNode) -> str:
        """Only this deploy is undone. A workload that fails for another reason would not be helped."""
        if not self._applied:
            progress = progress_of(root.entry)
            made = [child.entry.metadata.created for child in root.children if not child.old]
            is_old = bool(made) and self._engine.clock(context) - max(made) > _ONE_DEPLOY
            return "its revision was rolled out over an hour ago" if progress and progress.is_over and is_old else ""
        own = self._applied.get(root.ref.uid)
        if own and own.outcome is Outcome.CREATED:
            return "it is new"
        if not (own and own.changes_pods):
            return "this apply did not change its pods"
        template = root.entry.resource.template
        is_replaced = own.template and template and not own.template.is_kept_by(template)
        return "another revision has already taken the place of this one" if is_replaced else ""


def _is_a_workload(root: TreeNode) -> bool:
    return root.ref.is_a(*REVISED) and root.entry.object is not None


def _name(engine: Engine, ref: Ref) -> str:
    is_the_only_namespace = {place.namespace for place in engine.places} == {ref.namespace}
    return str(ref) if is_the_only_namespace else f"{ref} in {ref.namespace}"


def _spec_of(context: str, ref: Ref) -> Spec:
    target = Target(api_version=ref.api_version, kind=ref.kind, name=ref.name)
    return Spec(
        name=f"rollback of {ref} in {ref.namespace}", context=context, namespace=ref.namespace, targets=(target,)
    )


async def _follow(engine: Engine, terms: Terms, patched: dict[Spec, Applied], report: Report) -> None:
    """The wait goes by what was patched, so it does not judge a workload before its watch has shown the rollback."""
    engine.set_specs(list(patched))
    terms = replace(terms, goal="ready", skip=(), timeout=max(terms.timeout, _LEAST_TIMEOUT))
    progress = Progress(terms)
    try:
        result = await Waiter(engine, terms, progress.show).run(list(patched.values()))
    finally:
        progress.erase()
    for spec, workload in patched.items():
        finding = result.findings.get(spec.name)
        if finding is not None and finding.outlook is Outlook.MET and result.exit_code in (0, 1):
            report.rolled_back[report.rolled_back.index(RolledBack(workload.ref))] = RolledBack(workload.ref, True)
            report.notice(f"{_name(engine, workload.ref)} is ready again.")
    for message in await postmortem(engine, terms, result) if result.exit_code else ():
        report.failure(message)
