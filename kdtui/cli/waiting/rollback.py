"""`--rollback`: after a wait has failed, brings back what worked, with the configuration that the apply changed."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from datetime import timedelta

from kdtui.cli.output.summary import RolledBack
from kdtui.cli.waiting.aftermath import TakenBack, follow, way_to_undo
from kdtui.cli.waiting.report import Report
from kdtui.discovery.engine import Engine
from kdtui.discovery.interruption import Interrupted
from kdtui.discovery.operations.proposal import Proposal
from kdtui.discovery.operations.writer import Unconfirmed
from kdtui.discovery.waiter import Choice, Result, Terms, Unready
from kdtui.model.errors import KdtuiError
from kdtui.model.health.wording import step_words
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.kubernetes.template import Need
from kdtui.model.operations.applied import Applied, Outcome
from kdtui.model.operations.doubts import Doubt, Weight
from kdtui.model.operations.sharing import Group, group_of, is_named_by, with_the_keys_of
from kdtui.model.operations.steps import DeletePod, Rollback
from kdtui.model.rollouts.differences import joined
from kdtui.model.rollouts.revisions import REVISED, progress_of
from kdtui.model.text import printable
from kdtui.model.tree import TreeNode
from kdtui.model.verdict import Code, Health

_ONE_DEPLOY = timedelta(hours=1)


class Rollbacks:
    """What has failed goes back at once. The other workloads are followed until they have failed too, or are ready."""

    def __init__(
        self, engine: Engine, terms: Terms, applied: Sequence[Applied], failing_before: Collection[Ref], report: Report
    ) -> None:
        """`failing_before` are the workloads that were failing already when the apply began."""
        self._engine = engine
        self._terms = terms
        self._applied = {each.ref.uid: each for each in applied}
        self._failing_before = failing_before
        self._report = report
        self._decided: set[tuple[str, Ref]] = set()
        self._restored: dict[Ref, Applied | None] = {}  # None if that has failed.
        self._taken_back: list[TakenBack] = []

    async def after(self, result: Result, go_on: Callable[[Choice], Awaitable[Result]]) -> None:
        """`go_on` takes the failed wait up again, for the workloads that are chosen."""
        beyond_reach = [each for each in result.unready if each.has_failed and _keeps_no_revisions(each.root)]
        goes_on = result.exit_code == 1 and bool(self._terms.timeout)
        await self._decide(self._due(result, is_the_end=not goes_on), result)
        while goes_on:
            result = await go_on(self._may_yet_go_back)
            goes_on = result.exit_code == 1 and any(workload.has_failed for workload in self._undecided(result))
            due = self._due(result, is_the_end=not goes_on)
            for workload in due:
                fate = "Also failed" if workload.has_failed else "Still not ready"
                self._report.failure(printable(f"{fate}: {workload.finding.message}"))
            await self._decide(due, result)
        if not self._decided:
            self._report.notice(
                "Nothing is rolled back, since what failed is not a Deployment, StatefulSet, DaemonSet or Rollout."
            )
        if self._taken_back and (staying := self._new_revisions_that_stay()):
            self._report.notice(f"The rest of the deploy has not failed, and is not rolled back: {joined(staying)}.")
        async with self._engine.interruption.cuts_short():
            for failed in beyond_reach[:1]:
                await self._tell_of_its_way_back(failed)
            if self._taken_back:
                restored = list(filter(None, self._restored.values()))
                await follow(self._engine, self._terms, self._taken_back, restored, self._report)

    async def _tell_of_its_way_back(self, failed: Unready) -> None:
        ref, fault = failed.root.ref, failed.root.verdict.diagnosis
        if ref.is_a(kinds.HELM_RELEASE) and fault and fault.step:
            self._report.notice(f"{ref} has failed, and only Helm can take it back.\n{step_words(fault.step)}")
        else:
            way = await way_to_undo(self._engine, failed.context, ref)
            self._report.notice(f"{self._name(ref)} has failed, and keeps no revision to go back to.\n{way}")

    def _new_revisions_that_stay(self) -> list[str]:
        roots = ((status.context, root) for status in self._engine.statuses() for root in status.roots)
        may_be_of_this_deploy = (root for context, root in roots if self._may_yet_go_back(context, root))
        return [self._name(root.ref) for root in may_be_of_this_deploy if (root.entry.metadata.generation or 1) > 1]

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
            if (context, root.ref) in self._decided:  # It has gone back with one that it shares configuration with.
                continue
            self._decided.add((context, root.ref))
            if why := self._why_it_stays(context, root) or self._why_it_is_not_to_blame(workload, result):
                self._report.notice(
                    await self._with_a_way_back(f"{self._name(root.ref)} is not rolled back: {why}.", workload)
                )
            else:
                await self._roll_back(workload)
        self._engine.interruption.check()

    async def _with_a_way_back(self, message: str, workload: Unready) -> str:
        """If it has failed just after a change to its configuration."""
        suspect = _suspect_of(workload.root)
        with suppress(Interrupted):
            async with self._engine.interruption.cuts_short():
                return (
                    f"{message}\n{await way_to_undo(self._engine, workload.context, suspect)}" if suspect else message
                )
        return message

    async def _roll_back(self, workload: Unready) -> None:
        """The configuration goes first, or the earlier revision's pods would start on the new one."""
        context, root = workload.context, workload.root
        group = self._group_of(root)
        try:
            proposals = [(root, await self._propose(context, root, group))]
        except KdtuiError as error:
            self._report.failure(
                await self._with_a_way_back(f"{self._name(root.ref)} is not rolled back: {error}", workload)
            )
            return
        proposals += await self._proposals_for_sharers(context, root, group)
        going_back = {each.ref.uid for each, _ in proposals} | {each.ref.uid for each in group.sharers if each.undo}
        group = with_the_keys_of([each for each in group.sharers if each.ref.uid not in going_back], group)
        for ref, keys in group.kept_keys.items():
            if keys:
                self._report.notice(
                    f"{self._name(ref)} keeps {joined(keys)}, because a workload that is not rolled back needs that."
                )
        for applied in (*group.configuration, *(sharer for sharer in group.sharers if sharer.undo)):
            await self._restore(context, applied)
        for each, proposal in proposals:
            await self._perform(context, each, proposal, group)

    def _group_of(self, root: TreeNode) -> Group:
        own = self._applied.get(root.ref.uid)
        return group_of(own, list(self._applied.values())) if own else Group()

    async def _propose(self, context: str, root: TreeNode, group: Group) -> Proposal | None:
        """None if only its configuration is to go back."""
        own = self._applied.get(root.ref.uid)
        self._engine.interruption.check()
        if own and not own.changes_pods:
            return None
        restored = {each.ref.identity: each.undo.before for each in group.configuration if each.undo}
        request = Rollback(failed=root.entry.resource, undoes_own_apply=bool(own), restored=restored)
        async with self._engine.interruption.cuts_short():
            return await self._engine.operator.propose(context, root.ref, request)

    async def _proposals_for_sharers(
        self, context: str, failed: TreeNode, group: Group
    ) -> list[tuple[TreeNode, Proposal | None]]:
        roots = {root.ref.uid: root for status in self._engine.statuses() for root in status.roots}
        proposals = []
        for sharer in group.sharers:
            root = roots.get(sharer.ref.uid)
            may_go_back = root is not None and _is_a_workload(root)
            if (
                not root
                or (context, root.ref) in self._decided
                or not (may_go_back or sharer.outcome is Outcome.CREATED)
            ):
                continue
            self._decided.add((context, root.ref))
            stays = (
                f"{self._name(root.ref)} shares the configuration that goes back with {failed.ref}, but stays as it is"
            )
            try:
                if why := self._why_it_stays(context, root):
                    self._report.notice(f"{stays}: {why}.")
                else:
                    proposals.append((root, await self._propose(context, root, group)))
            except KdtuiError as error:
                self._report.failure(f"{stays}: {error}")
        return proposals

    async def _restore(self, context: str, applied: Applied) -> None:
        if applied.ref in self._restored:
            return
        self._restored[applied.ref] = None
        try:
            restored = self._restored[applied.ref] = await self._engine.operator.restore(context, applied)
        except KdtuiError as error:
            self._tell_of_a_failure(applied.ref, error)
            return
        keys = f": {joined(list(restored.edit.keys.values()))}" if restored.edit and restored.edit.keys else ""
        if applied.edit and not keys:  # All of its new keys are kept.
            return
        self._report.restored.append(applied.ref)
        what = "It goes" if applied.edit else "The template of its Jobs goes"
        self._report.notice(
            printable(f"{self._name(applied.ref)}: {what} back to what it was before this apply{keys}.")
        )

    async def _perform(self, context: str, root: TreeNode, proposal: Proposal | None, group: Group) -> None:
        name = self._name(root.ref)
        uses = self._configuration_of(root, proposal, group)
        if not proposal and not any(self._restored.get(applied.ref) for applied, _ in uses):
            return
        time = self._engine.clock(context).replace(microsecond=0)
        patched = None
        try:
            if proposal:
                patched = await self._send(proposal, name)
            else:
                deleted = [pod.name for pod in await self._delete_unready_pods(context, root)]
                afresh = (
                    f" It deletes {joined(deleted)}, so that new pods start with the earlier values." if deleted else ""
                )
                self._report.notice(f"{name}: Its configuration goes back.{afresh}")
        except KdtuiError as error:
            self._tell_of_a_failure(root.ref, error)
            return
        self._report.rolled_back.append(RolledBack(root.ref))
        doubts = list(proposal.doubts if proposal else ())
        for applied, need in uses:
            if not self._restored.get(applied.ref):
                doubts.append(Doubt(f"{applied.ref} has not gone back.", Weight.STAYS, applied.ref))
            elif kept := list(filter(need.reads, group.kept_keys.get(applied.ref, ()))):
                doubts.append(
                    Doubt(f"It reads {joined(kept)} of {applied.ref}, which stays.", Weight.STAYS, applied.ref)
                )
        kept_by_pods = (applied.edit.time for applied, need in uses if applied.edit and need.is_read_at_start)
        undone_since = min(kept_by_pods, default=None)
        self._taken_back.append(TakenBack(context, root, name, time, proposal, patched, tuple(doubts), undone_since))

    def _configuration_of(self, root: TreeNode, proposal: Proposal | None, group: Group) -> list[tuple[Applied, Need]]:
        """What the workload reads of the group's, once it has gone back."""
        template = root.entry.resource.template
        needs = proposal.target.needs if proposal and proposal.target else template.needs if template else ()
        pairs = ((applied, need) for applied in group.configuration for need in needs)
        return [(applied, need) for applied, need in pairs if is_named_by(need, root.ref, applied.ref)]

    async def _send(self, proposal: Proposal, name: str) -> Applied | None:
        performed = await self._engine.operator.perform(proposal)
        self._report.notice("\n".join([f"{name} {proposal.step.effect}", *proposal.step.cautions]))
        if performed.left_undone:
            self._report.failure(f"{name} is rolled back, but {performed.left_undone}")
        return performed.patched

    async def _delete_unready_pods(self, context: str, root: TreeNode) -> tuple[Ref, ...]:
        """Each would keep the values that it has read, or take minutes to try again."""
        deleted = []
        for pod in (node.ref for node in root.walk() if node.pod and node.pod.is_live and not node.pod.ready):
            try:
                await self._engine.operator.perform(await self._engine.operator.propose(context, pod, DeletePod()))
                deleted.append(pod)
            except KdtuiError as error:
                self._report.notice(f"{pod} is not deleted: {error}")
        return tuple(deleted)

    def _tell_of_a_failure(self, ref: Ref, error: KdtuiError) -> None:
        if isinstance(error, Unconfirmed):
            self._report.unconfirmed_rollbacks.append(ref)
            self._report.failure(f"{self._name(ref)} may or may not be rolled back. {error}")
        else:
            self._report.failure(f"{self._name(ref)} is not rolled back: {error}")

    def _why_it_is_not_to_blame(self, workload: Unready, result: Result) -> str:
        if result.exit_code == 3:
            return "it could not be checked"
        if workload.finding.is_unapplied:
            return "the manifests have not been applied to it"
        fault = workload.root.verdict.diagnosis
        if fault and fault.because and fault.because.code is Code.WORSE:
            return f"its errors came with the rollout of {fault.because.subject}"
        if workload.root.verdict.code is Code.PAUSED and workload.root.ref.is_a(kinds.ROLLOUT):
            return "it only waits to be promoted"
        if workload.has_failed or workload.root.verdict.health is Health.FAILING:
            return ""
        if result.exit_code != 124:
            return "it was still rolling out when another workload failed"
        # After an apply, the revision is known to be this deploy's own.
        is_anothers = workload.may_be_a_fix and not self._applied
        return "another revision came during the wait, and has not failed" if is_anothers else ""

    def _why_it_stays(self, context: str, root: TreeNode) -> str:
        """Only this deploy is undone. A workload that fails for another reason would not be helped."""
        if not self._applied:
            return self._why_its_revision_is_not_to_blame(context, root)
        own = self._applied.get(root.ref.uid)
        if own and own.outcome is Outcome.CREATED:
            return "it is new"
        if not own or not (own.changes_pods or self._group_of(root).configuration):
            return "this apply did not change its pods or their configuration"
        if not own.changes_pods and root.ref in self._failing_before:
            return "it was failing before this apply, which changed only its configuration"
        template = root.entry.resource.template
        is_replaced = own.template and template and not own.template.is_kept_by(template)
        return "another revision has already taken the place of this one" if is_replaced else ""

    def _why_its_revision_is_not_to_blame(self, context: str, root: TreeNode) -> str:
        progress = progress_of(root.entry)
        if not (progress and progress.is_over):
            return ""
        if root.change and root.change.outdone_by:
            return f"its latest change is to {root.change.outdone_by}, which the earlier revision would read too"
        made = [child.entry.metadata.created for child in root.children if not child.old]
        is_old = bool(made) and self._engine.clock(context) - max(made) > _ONE_DEPLOY
        return "its revision was rolled out over an hour ago" if is_old else ""

    def _name(self, ref: Ref) -> str:
        is_the_only_namespace = {place.namespace for place in self._engine.places} == {ref.namespace}
        return str(ref) if is_the_only_namespace or not ref.namespace else f"{ref} in {ref.namespace}"


def _is_a_workload(root: TreeNode) -> bool:
    return root.ref.is_a(*REVISED) and root.entry.object is not None


def _suspect_of(root: TreeNode) -> Ref | None:
    """The ConfigMap or Secret that was written just before it failed."""
    return next((hint.suspect for hint in root.verdict.hints if hint.changed), None)


def _keeps_no_revisions(root: TreeNode) -> bool:
    """And has a fault of its own, which a change to it may have caused. A Job or a pod has run, and that stays so."""
    has_run = root.ref.is_a(kinds.JOB, kinds.POD)
    fault = root.own_diagnosis
    return bool(fault and root.entry.object) and not (has_run or _is_a_workload(root))
