"""Follows what `--rollback` took back to health, and says whether it is as well as it was."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from kdtui.cli.output.summary import RolledBack
from kdtui.cli.waiting.postmortem import postmortem
from kdtui.cli.waiting.progress import Progress
from kdtui.cli.waiting.report import Report
from kdtui.discovery.engine import Engine
from kdtui.discovery.operations.proposal import Proposal
from kdtui.discovery.waiter import Terms, Waiter
from kdtui.model.errors import KdtuiError
from kdtui.model.health.facts import kubectl
from kdtui.model.health.waiting.findings import Outlook
from kdtui.model.health.wording import step_words
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import Place, Ref, ref_to
from kdtui.model.operations.applied import Applied
from kdtui.model.operations.doubts import Doubt, Weight, overdrawn
from kdtui.model.operations.rollback import ABORT
from kdtui.model.spec import Spec, Target
from kdtui.model.tree import TreeNode
from kdtui.model.verdict import Code, Step

_LEAST_TIMEOUT = 60


class TakenBack(Struct, frozen=True):
    context: str
    failed: TreeNode  # The workload, as it was before.
    name: str
    time: datetime
    proposal: Proposal | None = None  # None if only its configuration has gone back.
    patched: Applied | None = None
    doubts: tuple[Doubt, ...] = ()
    undone_since: datetime | None = None  # When configuration was applied that pods keep, and that has gone back.

    @property
    def is_aborted(self) -> bool:
        return self.proposal is not None and self.proposal.step.patch == ABORT

    @property
    def spec(self) -> Spec:
        """An aborted Rollout stays Degraded, so its stable revision is what is followed."""
        ref = followed = self.failed.ref
        if self.is_aborted and self.proposal and self.proposal.target:
            followed = ref_to(kinds.REPLICA_SET, ref.namespace, self.proposal.target.name)
        target = Target(api_version=followed.api_version, kind=followed.kind, name=followed.name)
        name = f"rollback of {ref} in {ref.namespace}"
        return Spec(name=name, context=self.context, namespace=ref.namespace, targets=(target,))


async def follow(
    engine: Engine, terms: Terms, workloads: Sequence[TakenBack], restored: Sequence[Applied], report: Report
) -> None:
    """The wait goes by what was patched, so it does not judge a workload before its watch has shown the rollback."""
    engine.set_specs([workload.spec for workload in workloads])
    terms = replace(terms, goal="ready", skip=(), soak=0, timeout=max(terms.timeout, _LEAST_TIMEOUT))
    progress = Progress(terms)
    try:
        patched = filter(None, (workload.patched for workload in workloads))
        result = await Waiter(engine, terms, progress.show).run([*patched, *restored])
    finally:
        progress.erase()
    for message in await postmortem(engine, terms, result) if result.exit_code else ():
        report.failure(message)
    told: set[str] = set()
    for workload in workloads:
        finding, status = result.findings.get(workload.spec.name), engine.status(workload.spec.name)
        is_ready = finding is not None and finding.outlook is Outlook.MET and result.exit_code in (0, 1)
        root = status.roots[0] if status and status.roots and is_ready else None
        await _tell(engine, workload, root, report, told)


async def way_to_undo(engine: Engine, context: str, ref: Ref) -> str:
    """For an object whose change kdtui cannot take back."""
    by_hand = Step(f"Apply the earlier manifests, or put {ref} back by hand", kubectl("edit", ref))
    return await _with_its_flags(engine, context, await engine.operator.way_to_undo(context, ref) or by_hand)


async def _with_its_flags(engine: Engine, context: str, step: Step) -> str:
    return step_words(replace(step, flags=await engine.inspector.kubectl_flags(context)))


async def _tell(engine: Engine, workload: TakenBack, root: TreeNode | None, report: Report, told: set[str]) -> None:
    """`root` is None unless it is ready. What has been `told` of another workload is not said again."""
    starts = _starts_of_ready_pods(root) if root else []
    has_a_new_pod = any(start >= workload.time for start in starts)
    doubts = [*workload.doubts, *(await _of_its_cause(engine, workload) if root and not has_a_new_pod else ())]
    doubts = [doubt for doubt in doubts if doubt.weight is Weight.STAYS or (root and not has_a_new_pod)]
    since = workload.undone_since
    if since and any(since < start < workload.time for start in starts):
        step = Step("Restart it", kubectl("rollout restart", workload.failed.ref))
        restart = await _with_its_flags(engine, workload.context, step)
        doubts.append(
            Doubt(f"A pod has started with the values that were taken back, and keeps them. {restart}", Weight.STAYS)
        )
    deployer = workload.proposal.deployer if workload.proposal else None
    will_be_reverted = deployer is not None and deployer.reverts
    is_unproven = not has_a_new_pod and any(doubt.weight is not Weight.UNCHECKED for doubt in doubts)
    texts = tuple(doubt.text for doubt in doubts)
    place = report.rolled_back.index(RolledBack(workload.failed.ref))
    is_ready = root is not None and not (is_unproven or will_be_reverted)
    report.rolled_back[place] = RolledBack(workload.failed.ref, is_ready, texts)

    advice = list(workload.proposal.about_its_deployer) if workload.proposal else []
    if not (deployer and deployer.way_back):
        advice += [await way_to_undo(engine, workload.context, doubt.written) for doubt in doubts if doubt.written]
    lines = [*texts, *(line for line in dict.fromkeys(advice) if line not in told)]
    told.update(advice)
    if root is None:
        headline = "is rolled back, but is not ready."
    elif will_be_reverted:
        headline = "is rolled back, but that will not last."
    elif is_unproven:
        headline = "is ready, but only its old pods are running, and a new one may fail."
    elif any(doubt.weight is Weight.STAYS for doubt in doubts):
        headline = "is ready, but not all of the deploy is undone."
    elif doubts:
        headline = "is ready, with its old pods. kdtui cannot tell whether a new pod would start."
    else:
        headline = "serves its stable revision again." if workload.is_aborted else "is ready again."
    if root or lines:
        say = report.failure if is_unproven or will_be_reverted else report.notice
        say("\n".join([f"{workload.name} {headline}", *lines]))


def _starts_of_ready_pods(root: TreeNode) -> list[datetime]:
    """A pod of the failed revision stays ready while it ends, and says nothing about the rollback."""
    pods = (node.pod for node in root.walk() if node.pod and node.pod.is_live and node.pod.ready)
    return [start for pod in pods if (start := pod.running_since)]


async def _of_its_cause(engine: Engine, workload: TakenBack) -> list[Doubt]:
    """What made the new pods fail may be no part of the workload, and would then be in any new pod's way."""
    fault = workload.failed.verdict.diagnosis
    with suppress(KdtuiError):
        if fault and fault.code is Code.CANNOT_CREATE:
            place = Place(workload.context, workload.failed.ref.namespace)
            return list(overdrawn(await engine.inspector.documents(place, kinds.QUOTA)))
        if (
            fault
            and (cause := fault.because)
            and cause.subject.is_a(kinds.SERVICE)
            and cause.code is not Code.NOT_FOUND
        ):
            slices = await engine.inspector.endpoint_slices(workload.context, cause.subject)
            endpoints = (endpoint for each in slices if each.ports for endpoint in each.endpoints or ())
            if all(endpoint.conditions.ready is False for endpoint in endpoints):
                return [Doubt(f"Its new pods failed for {cause.subject}, which is still down.", Weight.OF_A_NEW_POD)]
    return []
