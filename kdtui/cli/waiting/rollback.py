"""`--rollback`: after a wait has failed, brings back what worked, and follows it back to health."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from datetime import timedelta

from msgspec.structs import replace

from kdtui.cli.output.summary import RolledBack
from kdtui.cli.waiting.postmortem import postmortem
from kdtui.cli.waiting.progress import Progress
from kdtui.cli.waiting.report import Report
from kdtui.discovery.engine import Engine
from kdtui.discovery.operations.writer import Unconfirmed
from kdtui.discovery.waiter import Result, Terms, Unready, Waiter
from kdtui.model.errors import KdtuiError
from kdtui.model.health.waiting import Outlook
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

GoOn = Callable[[Callable[[str, TreeNode], bool]], Awaitable[Result]]
"""Goes on with the wait, for the roots that are chosen by their context and node."""


async def roll_back(
    engine: Engine, terms: Terms, result: Result, applied: Sequence[Applied], report: Report, go_on: GoOn
) -> None:
    """What has failed goes back at once. The other workloads are followed until they have failed too, or are ready."""
    applied_by_uid = {each.ref.uid: each for each in applied}
    decided: set[tuple[str, Ref]] = set()
    patched: dict[Spec, Applied] = {}

    def is_followed(context: str, root: TreeNode) -> bool:
        is_open = root.ref.is_a(*REVISED) and (context, root.ref) not in decided and root.entry.object is not None
        return is_open and not _why_it_stays(engine, context, root, applied_by_uid)

    is_the_first = True
    while True:
        is_the_last = result.exit_code != 1 or not terms.timeout
        for workload in _unready_workloads(result):
            context, root = workload.context, workload.root
            why = _why_it_stays(engine, context, root, applied_by_uid)
            if (context, root.ref) in decided or not (why or workload.has_failed or is_the_last):
                continue
            decided.add((context, root.ref))
            if not is_the_first:
                report.failure(
                    printable(
                        f"{'Also failed' if workload.has_failed else 'Not ready either'}: {workload.finding.message}"
                    )
                )
            if why := why or _why_it_is_not_to_blame(workload, result, applied):
                report.notice(f"{_name(engine, root.ref)} is not rolled back: {why}.")
            elif left_as := await _roll_one_back(engine, workload, report, is_own_apply=bool(applied)):
                patched[_spec_of(context, root.ref)] = left_as
        engine.interruption.check()
        if is_the_last or not (is_the_first or any(each.has_failed for each in result.unready)):
            break
        result, is_the_first = await go_on(is_followed), False
    if not decided:
        report.notice("Nothing is rolled back: no Deployment, StatefulSet or DaemonSet that was given has failed.")
    if patched:
        async with engine.interruption.cuts_short():
            await _follow(engine, terms, patched, report)


async def _roll_one_back(engine: Engine, workload: Unready, report: Report, *, is_own_apply: bool) -> Applied | None:
    """Gives the workload as the rollback left it."""
    ref, name = workload.root.ref, _name(engine, workload.root.ref)
    request = Rollback(failed=workload.root.entry.resource, undoes_own_apply=is_own_apply)
    try:
        engine.interruption.check()
        async with engine.interruption.cuts_short():
            proposal = await engine.operator.propose(workload.context, ref, request)
        performed = await engine.operator.perform(proposal)
    except Unconfirmed as error:
        report.unconfirmed_rollbacks.append(ref)
        report.failure(f"{name} may or may not be rolled back. {error}")
        return None
    except KdtuiError as error:
        report.failure(f"{name} is not rolled back: {error}")
        return None
    report.rolled_back.append(RolledBack(ref))
    report.notice("\n".join([f"{name}: {proposal.effect}", *proposal.warnings]))
    if performed.left_undone:
        report.failure(f"{name} is rolled back, but {performed.left_undone}")
    return performed.patched


def _name(engine: Engine, ref: Ref) -> str:
    is_the_only_namespace = {place.namespace for place in engine.places} == {ref.namespace}
    return str(ref) if is_the_only_namespace else f"{ref} in {ref.namespace}"


def _unready_workloads(result: Result) -> list[Unready]:
    workloads = {(each.context, each.root.ref): each for each in result.unready if each.root.ref.is_a(*REVISED)}
    return [workload for workload in workloads.values() if workload.root.entry.object]


def _why_it_is_not_to_blame(workload: Unready, result: Result, applied: Sequence[Applied]) -> str:
    if result.exit_code == 3:
        return "it could not be checked"
    if workload.has_failed or workload.root.verdict.health is Health.FAILING:
        return ""
    if result.exit_code != 124:
        return "it was still on its way when another failed"
    # After an apply, the revision is known to be this deploy's own.
    return "another revision came during the wait, and has not failed" if workload.may_be_a_fix and not applied else ""


def _why_it_stays(engine: Engine, context: str, root: TreeNode, applied: Mapping[str, Applied]) -> str:
    """Only this deploy is undone. A workload that fails for another reason would not be helped."""
    if not applied:
        progress = progress_of(root.entry)
        made = [child.entry.metadata.created for child in root.children if not child.old]
        is_old = bool(made) and engine.clock(context) - max(made) > _ONE_DEPLOY
        return "its revision was rolled out over an hour ago" if progress and progress.is_over and is_old else ""
    own = applied.get(root.ref.uid)
    if own and own.outcome is Outcome.CREATED:
        return "it is new"
    if not (own and own.changes_pods):
        return "this apply did not change its pods"
    template = root.entry.resource.template
    is_replaced = own.template and template and not own.template.is_kept_by(template)
    return "another revision has already taken the place of this one" if is_replaced else ""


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
