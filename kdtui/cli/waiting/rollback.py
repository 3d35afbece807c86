"""`--rollback`: after a wait has failed, brings back what worked, and follows it back to health."""

from collections.abc import Sequence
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
from kdtui.model.tree import TreeNode
from kdtui.model.verdict import Health

_ONE_DEPLOY = timedelta(hours=1)
_LEAST_TIMEOUT = 60


async def roll_back(engine: Engine, terms: Terms, result: Result, applied: Sequence[Applied], report: Report) -> None:
    workloads = _unready_workloads(result)
    if not workloads:
        report.notice("Nothing is rolled back: no Deployment, StatefulSet or DaemonSet that was given has failed.")
    patched: dict[Spec, Applied] = {}
    for workload in workloads:
        context, root = workload.context, workload.root
        if why := _why_it_stays(engine, context, root, applied) or _why_it_is_not_to_blame(workload, result, applied):
            report.notice(f"{_name(engine, root.ref)} is not rolled back: {why}.")
        elif left_as := await _roll_one_back(engine, workload, report, is_own_apply=bool(applied)):
            patched[_spec_of(context, root.ref)] = left_as
    engine.interruption.check()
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
    root = workload.root
    faults = (finding for finding in result.findings.values() if finding.outlook is not Outlook.OPEN)
    blockers = {finding.blocker.ref for finding in faults if finding.blocker}
    if root.verdict.health is Health.FAILING or any(node.ref in blockers for node in root.walk()):
        return ""
    if result.exit_code != 124:
        return "it was still on its way when another failed"
    # After an apply, the revision is known to be this deploy's own.
    return "another revision came during the wait, and has not failed" if workload.may_be_a_fix and not applied else ""


def _why_it_stays(engine: Engine, context: str, root: TreeNode, applied: Sequence[Applied]) -> str:
    """Only this deploy is undone. A workload that fails for another reason would not be helped."""
    if not applied:
        progress = progress_of(root.entry)
        made = [child.entry.metadata.created for child in root.children if not child.old]
        is_old = bool(made) and engine.clock(context) - max(made) > _ONE_DEPLOY
        return "its revision was rolled out over an hour ago" if progress and progress.is_over and is_old else ""
    own = next((each for each in applied if each.ref.uid == root.ref.uid), None)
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
