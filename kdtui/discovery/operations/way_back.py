"""Works a rollback out: where it leads, whether all that this names is still there, and what it leaves undone."""

import asyncio
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from kdtui.cluster.errors import Forbidden, NotFound, Rejected
from kdtui.cluster.protocol import Cluster, Query
from kdtui.discovery.backoff import despite_throttling
from kdtui.discovery.operations.proposal import Proposal, has_changed
from kdtui.model.errors import InputError
from kdtui.model.health.lookup import Written
from kdtui.model.health.wording import step_words
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.json_values import Document, mapping
from kdtui.model.kubernetes.kinds import Kind, group_of
from kdtui.model.kubernetes.objects import Object, Ref, Resource, ref_to
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.kubernetes.selector import label_selector
from kdtui.model.kubernetes.template import Need
from kdtui.model.operations import doubts, rollback, steps
from kdtui.model.operations.doubts import Found
from kdtui.model.operations.other_writers import who_would_undo
from kdtui.model.rollouts.history import History, Revision, is_of
from kdtui.model.rollouts.releases import written_by_helm_at
from kdtui.model.rollouts.revisions import adapter_of
from kdtui.model.rollouts.settings import Edit, created_at, settings_of, written_at

if TYPE_CHECKING:
    from kdtui.discovery.trees.reconciler import Reconciler


async def propose_a_rollback(reconciler: "Reconciler", ref: Ref, request: steps.Rollback) -> Proposal:
    history = await reconciler.revisions.history(ref)
    if request.failed and not steps.is_as_it_was(request.failed, steps.resource_of(history.workload)):
        raise has_changed(ref, is_unattended=True)
    target = rollback.revision_to_restore(history, request)
    named = await asyncio.gather(*(_find(reconciler, need, ref, request) for need in doubts.all_that_is_named(target)))
    left = doubts.doubts_about(history, target, named, restores=bool(request.restored))
    staying = {doubt.written for doubt in left if doubt.written}
    configured = min(filter(None, (each.written_by_helm for each in named if each.ref in staying)), default=None)
    others = await reconciler.revisions.others_of_its_release(history)
    deployer = await reconciler.deployers.undoing(
        history, target, others, doubts_configuration=bool(staying), configured=configured
    )
    lacks = doubts.lacks(target, named)
    if lacks and request.failed:
        way_back = step_words(deployer.way_back) if deployer and deployer.way_back else "Apply the earlier manifests."
        raise InputError("\n".join([*lacks, way_back]))
    if rollback.is_an_abort(history, target, request):
        kind, live, step = await _kind_of(reconciler, ref), history.workload, rollback.abort(history, target)
        # The spec stays as its deployer has it, so that has nothing to revert.
        deployer = deployer and replace(deployer, about_a_change="It will not undo an abort.", reverts=False)
    else:
        kind, live = await _holder_of_the_template(reconciler, history)
        broken_pods = await _broken_pods(reconciler.runtime.cluster, history, target, request)
        step = rollback.roll_back(history, target, live, broken_pods)
    cautions = (*lacks, *doubts.unseen(history, target, named), *who_would_undo(live), *step.cautions)
    shown = steps.resource_of(live)
    return Proposal(
        context=reconciler.runtime.context.name,
        ref=shown.ref(kind),
        kind=kind,
        shown=shown,
        step=replace(step, cautions=cautions),
        deployer=deployer,
        is_unattended=bool(request.failed),
        target=target,
        doubts=tuple(left),
    )


async def _find(reconciler: "Reconciler", need: Need, workload: Ref, request: steps.Rollback) -> Found:
    ref = ref_to(need.kind, workload.namespace, need.name)
    document = request.restored.get(ref.identity)
    has_content = document is not None or need.kind == kinds.CONFIG_MAP or bool(need.required_keys)
    edits = () if document else reconciler.edits_of(need.kind, ref)
    try:
        query = Query(need.kind, ref.namespace, Resource if has_content else Object)
        document = document or await despite_throttling(reconciler.runtime.cluster.read, query, need.name)
    except NotFound:
        return Found(need, ref, exists=False)
    except (Forbidden, Rejected):
        return Found(need, ref, exists=None)
    created, written = created_at(document), written_at(document)
    changes = Written(created, written if written > created else None, edits=edits).changes_to(need)
    by_helm = written_by_helm_at(document)
    return Found(
        need,
        ref,
        exists=True,
        keys=frozenset(settings_of(need.kind, document)) if has_content else None,
        written_by_helm=by_helm if by_helm and by_helm >= written else None,
        is_restored=ref.identity in request.restored,
        changes=changes or [Edit(created)],
    )


async def _kind_of(reconciler: "Reconciler", ref: Ref) -> Kind:
    return await reconciler.catalog.resolve(f"{ref.kind}.{ref.group}")


async def _holder_of_the_template(reconciler: "Reconciler", history: History) -> tuple[Kind, Document]:
    """An Argo Rollout may take its template from another workload."""
    reference = mapping(history.workload["spec"].get("workloadRef"))
    if not reference:
        return await _kind_of(reconciler, history.ref), history.workload
    kind = await reconciler.catalog.resolve(f"{reference.get('kind')}.{group_of(str(reference.get('apiVersion')))}")
    if kind not in kinds.WORKLOADS:
        raise InputError(f"Its template is that of a {kind.name}, which keeps none that can be put back.")
    query = Query(kind, history.ref.namespace, Resource)
    return kind, await reconciler.runtime.cluster.read(query, str(reference.get("name")))


async def _broken_pods(
    cluster: Cluster, history: History, target: Revision, request: steps.Rollback
) -> tuple[Ref, ...]:
    """The pods that are not ready, and that the controller would leave so."""
    keeps_unready_pods = not adapter_of(history.ref).replaces_unready_pods
    if not (keeps_unready_pods or request.restored):
        return ()
    labels = str(label_selector(history.workload["spec"].get("selector")))
    listed = await cluster.documents(Query(kinds.POD, history.ref.namespace, Pod, labels=labels))
    broken = []
    for pod in msgspec.convert(listed, list[Pod]):
        is_own = any(
            owner.uid == history.ref.uid or owner.name == target.name for owner in pod.metadata.owner_references
        )
        # One of the earlier revision may have started on the configuration that goes back.
        would_stay = bool(request.restored) if is_of(pod, target) else keeps_unready_pods
        if is_own and would_stay and pod.is_live and not pod.ready:
            broken.append(pod.ref(kinds.POD))
    return tuple(broken)
