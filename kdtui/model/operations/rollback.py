"""What a rollback sends: an earlier template, the abort of an Argo Rollout, or an object as it was before an apply."""

from typing import Any

import msgspec

from kdtui.model.documents import intent_of
from kdtui.model.errors import InputError
from kdtui.model.kubernetes.json_values import Document, mapping, mappings
from kdtui.model.kubernetes.objects import LAST_APPLIED, ROLLBACK_MANAGER, Ref
from kdtui.model.kubernetes.template import RESTART_ANNOTATIONS
from kdtui.model.operations.applied import Undo
from kdtui.model.operations.ownership import earlier_manifest, last_applied
from kdtui.model.operations.prediction import merge_patch
from kdtui.model.operations.steps import Rollback, Step, pods_that_stay, refuse_if_paused
from kdtui.model.rollouts.differences import name_of_item
from kdtui.model.rollouts.history import History, Revision
from kdtui.model.rollouts.revisions import adapter_of
from kdtui.model.text import counted

ABORT = {"status": {"abort": True}}
# A Deployment keeps its own values of these through a rollback. Its other annotations become the revision's.
_KEPT_ANNOTATIONS = (
    LAST_APPLIED,
    "deprecated.deployment.rollback.to",
    *(
        f"deployment.kubernetes.io/{key}"
        for key in ("revision", "revision-history", "desired-replicas", "max-replicas")
    ),
)
_MOST_PODS_NAMED = 3


def revision_to_restore(history: History, request: Rollback) -> Revision:
    """Raises `InputError` if there is none, or if nobody is asked and to go there is not known to be safe."""
    number = request.revision
    if number is not None:
        target = next((each for each in history.revisions if each.number == number), None)
    else:
        target = history.stable if _is_in_mid_rollout(history) else history.way_back
    if target is None:
        raise InputError(f"{history.ref} has no {'earlier revision' if number is None else f'revision {number}'}.")
    if target is history.current:
        raise InputError(f"{history.ref} is at revision {target.number} already.")
    if request.failed:
        refuse_if_paused(history.ref, history.workload)
        _refuse_if_unsafe(history, target, request)
    return target


def is_an_abort(history: History, target: Revision, request: Rollback) -> bool:
    """Once it is aborted, only a user takes its spec back: under GitOps that could start the bad canary again."""
    is_aborted = mapping(history.workload.get("status")).get("abort") is True
    return _is_in_mid_rollout(history) and target is history.stable and (bool(request.failed) or not is_aborted)


def abort(history: History, target: Revision) -> Step:
    undone = f": {target.words_since(history.current)}" if history.current else ""
    return Step(
        verb="Abort",
        effect=f"is aborted, and its stable revision {target.number} takes all the traffic again{undone}.",
        cautions=(*_doubt_about(target), "Its spec stays as it is, so it is Degraded until that goes back too."),
        patch=ABORT,
        subresource="status",
    )


def roll_back(history: History, target: Revision, holder: Document, broken_pods: tuple[Ref, ...]) -> Step:
    """`holder` has the template: the workload, or what a Rollout refers to. `broken_pods` are to be deleted."""
    template = holder["spec"]["template"]
    patch: Document = {"spec": {"template": merge_patch(template, target.template)}}
    resuming = ""
    if holder is history.workload and holder["spec"].get("paused"):
        patch["spec"]["paused"] = None  # In the same change, since to resume it first would roll the bad revision out.
        resuming = " It is paused, so this also resumes it."
    annotations = restored = mapping(holder["metadata"].get("annotations"))
    if adapter_of(history.ref).restores_annotations:
        restored = {key: value for key, value in target.annotations.items() if key not in _KEPT_ANNOTATIONS}
        restored |= {key: value for key, value in annotations.items() if key in _KEPT_ANNOTATIONS}
    if changed := merge_patch(annotations, restored | _told_to_kubectl(holder, target.template)):
        patch["metadata"] = {"annotations": changed}
    words = target.words_since(history.current or Revision(0, "", target.created, template, {}))
    undone = ", which differs only by a restart" if words == "restarted" else f": {words}"
    return Step(
        verb="Roll back",
        effect=f"goes back to revision {target.number}{undone}.{_deleting(broken_pods)}{resuming}",
        cautions=(*_doubt_about(target), *pods_that_stay(history.workload)),
        patch=patch,
        manager=ROLLBACK_MANAGER,
        pods=broken_pods,
    )


def _deleting(pods: tuple[Ref, ...]) -> str:
    names = counted(len(pods), "pod") if len(pods) > _MOST_PODS_NAMED else ", ".join(pod.name for pod in pods)
    return f" It deletes {names}, since a StatefulSet never replaces a broken pod." if pods else ""


def undo_of_a_cron_job(before: Document, after: Document) -> Undo:
    """Only the template of its Jobs goes back. Its schedule and whether it is suspended stay, as replicas do."""
    template = {"jobTemplate": before["spec"]["jobTemplate"]}
    metadata = {key: value for key, value in after["metadata"].items() if key != "managedFields"}
    if last_applied(after) is not None:
        manifest, earlier = earlier_manifest(after), mapping(earlier_manifest(before).get("spec"))
        told = manifest | {"spec": mapping(manifest.get("spec")) | {"jobTemplate": earlier.get("jobTemplate")}}
        metadata["annotations"] = metadata["annotations"] | _as_kubectl_keeps_it(told)
    return Undo(after | {"metadata": metadata, "spec": after["spec"] | template}, after)


def restoring(undo: Undo) -> Document:
    """The merge patch that takes an apply's change back, and kubectl's copy of the manifest with it."""
    patch: Document = merge_patch(_as_declared(undo.after), _as_declared(undo.before))
    return patch


def is_as_applied(undo: Undo, live: Document) -> bool:
    """Its labels and annotations may have changed."""
    return intent_of(live) | {"metadata": {}} == intent_of(undo.after) | {"metadata": {}}


def _as_declared(document: Document) -> Document:
    return intent_of(document) | {
        "metadata": {key: mapping(document["metadata"].get(key)) for key in ("labels", "annotations")}
    }


def _told_to_kubectl(live: Document, template: Document) -> dict[str, str]:
    """A client-side apply removes only what its annotation has, so that must have all that the rollback brings back."""
    manifest = earlier_manifest(live)
    spec = mapping(manifest.get("spec"))
    if last_applied(live) is None or "template" not in spec:
        return {}
    told = manifest | {"spec": spec | {"template": _declared(template, live["spec"]["template"], spec["template"])}}
    return _as_kubectl_keeps_it(told)


def _as_kubectl_keeps_it(manifest: Document) -> dict[str, str]:
    return {LAST_APPLIED: msgspec.json.encode(manifest, order="sorted").decode() + "\n"}


def _declared(restored: Any, present: Any, applied: Any) -> Any:
    """Of what is `restored`, the part that kubectl had applied or that differs. The rest is defaults, or another's."""
    if isinstance(restored, dict):
        present, applied = mapping(present), mapping(applied)
        kept = (key for key, value in restored.items() if key in applied or value != present.get(key))
        own = (key for key in kept if key in applied or key not in RESTART_ANNOTATIONS)
        return {key: _declared(restored[key], present.get(key), applied.get(key)) for key in own}
    if not (isinstance(restored, list) and restored == mappings(restored) and all(map(name_of_item, restored))):
        return restored
    present_items, applied_items = (
        {name_of_item(item): item for item in mappings(each)} for each in (present, applied)
    )
    items = []
    for item in restored:
        name = name_of_item(item)
        if name in applied_items:
            items.append(_declared(item, present_items.get(name), applied_items[name]))
        elif item != present_items.get(name):
            items.append(item)
    return items


def _is_in_mid_rollout(history: History) -> bool:
    return history.stable is not None and history.stable is not history.current


def _refuse_if_unsafe(history: History, target: Revision, request: Rollback) -> None:
    if target.is_ruled_out:
        which = f"Its stable revision {target.number} is failing too."
        every = f"Every earlier revision is known to have failed or was rolled back, the newest being {target.number}."
        raise InputError(which if _is_in_mid_rollout(history) else every)
    # Else two pipelines could go on rolling a workload back, each time further into its past.
    if target.has_worked is None and history.is_rolled_back and not request.undoes_own_apply:
        raise InputError("It has been rolled back already, and no other revision is known to have worked.")


def _doubt_about(revision: Revision) -> tuple[str, ...]:
    if revision.has_worked is None and revision.was_rolled_back:
        return (f"Revision {revision.number} was rolled back, so it may not have worked.",)
    if revision.has_worked is None:
        return (f"kdtui cannot tell whether revision {revision.number} worked, since its pods are gone.",)
    return () if revision.has_worked else (f"Revision {revision.number} did not work when it last ran.",)
