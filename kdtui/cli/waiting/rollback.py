"""`--rollback`: after a wait has failed, brings back what worked, and follows it back to health."""

from collections.abc import Sequence
from datetime import timedelta

from msgspec.structs import replace

from kdtui.cli.output.report import Report
from kdtui.cli.output.summary import RolledBack
from kdtui.cli.waiting.postmortem import explain
from kdtui.cli.waiting.progress import Progress
from kdtui.discovery.engine import Engine
from kdtui.discovery.waiting.waiter import Result, Terms, Waiter
from kdtui.model.acting.requests import Rollback
from kdtui.model.applied import Applied, Outcome
from kdtui.model.changes.history import REVISED
from kdtui.model.diagnosis.findings import Outlook
from kdtui.model.errors import KdtuiError
from kdtui.model.health import Health
from kdtui.model.objects import Document, Ref
from kdtui.model.spec import Spec, Target
from kdtui.model.tree import TreeNode
from kdtui.model.workload import rollout_step

_ONE_DEPLOY = timedelta(hours=1)
_LEAST_TIMEOUT = 60


async def roll_back(engine: Engine, terms: Terms, result: Result, applied: Sequence[Applied], report: Report) -> None:
    specs = []
    written: list[Applied] = []
    workloads = _unready_workloads(result)
    if not workloads:
        report.notice("Nothing is rolled back: no Deployment, StatefulSet or DaemonSet that was given has failed.")
    for context, root in workloads:
        try:
            if why := _why_it_is_not_to_blame(root, result) or _why_it_stays(engine, context, root, applied):
                report.notice(f"{root.ref} is not rolled back: {why}.")
                continue
            proposal = await engine.operator.propose(context, root.ref, Rollback(may_resume=False))
            written += await engine.operator.perform(proposal)
        except KdtuiError as error:
            report.failure(f"{root.ref} is not rolled back: {error}")
        else:
            report.notice("\n".join([f"{root.ref}: {proposal.effect}", *proposal.warnings]))
            specs.append((root.ref, _spec_of(context, root.ref)))
    if specs:
        await _follow(engine, terms, specs, written, report)


def _unready_workloads(result: Result) -> list[tuple[str, TreeNode]]:
    workloads = {(context, root.ref): root for context, root in result.unready if root.ref.is_a(*REVISED)}
    return [(context, root) for (context, _), root in workloads.items() if root.entry.object]


def _why_it_is_not_to_blame(root: TreeNode, result: Result) -> str:
    faults = (finding for finding in result.findings.values() if finding.outlook is not Outlook.OPEN)
    blockers = {finding.blocker.ref for finding in faults if finding.blocker}
    has_failed = root.verdict.health is Health.FAILING or any(node.ref in blockers for node in root.walk())
    return "" if has_failed or result.exit_code == 124 else "it was still on its way when another failed"


def _why_it_stays(engine: Engine, context: str, root: TreeNode, applied: Sequence[Applied]) -> str:
    """Only this deploy is undone. A workload that fails for another reason would not be helped."""
    if not applied:
        _, is_over = rollout_step(root.entry) or ("", False)
        made = [child.entry.metadata.created for child in root.children if not child.old]
        is_old = bool(made) and engine.clock(context) - max(made) > _ONE_DEPLOY
        return "its revision was rolled out over an hour ago" if is_over and is_old else ""
    own = next((each for each in applied if each.ref.uid == root.ref.uid), None)
    if own and own.outcome is Outcome.CREATED:
        return "it is new"
    if not own or _template(own.before) == _template(own.after):
        return "this apply did not change its pods"
    template = root.entry.resource.template
    is_replaced = own.template and template and not own.template.is_kept_by(template)
    return "another revision has already taken the place of this one" if is_replaced else ""


def _template(document: Document | None) -> object:
    return (document or {}).get("spec", {}).get("template")


def _spec_of(context: str, ref: Ref) -> Spec:
    target = Target(api_version=ref.api_version, kind=ref.kind, name=ref.name)
    return Spec(
        name=f"rollback of {ref} in {ref.namespace}", context=context, namespace=ref.namespace, targets=(target,)
    )


async def _follow(
    engine: Engine, terms: Terms, specs: list[tuple[Ref, Spec]], written: list[Applied], report: Report
) -> None:
    """`written` keeps the wait from judging a workload before its watch has shown the rollback."""
    engine.set_specs([spec for _, spec in specs])
    terms = replace(terms, goal="ready", skip=(), timeout=max(terms.timeout, _LEAST_TIMEOUT))
    progress = Progress(terms)
    try:
        result = await Waiter(engine, terms, progress.show).run(written)
    finally:
        progress.erase()
    for ref, spec in specs:
        finding = result.findings.get(spec.name)
        is_ready = finding is not None and finding.outlook is Outlook.MET and result.exit_code in (0, 1)
        report.rolled_back.append(RolledBack(ref, is_ready))
        if is_ready:
            report.notice(f"{ref} is ready again.")
    for message in await explain(engine, result) if result.exit_code else ():
        report.failure(message)
