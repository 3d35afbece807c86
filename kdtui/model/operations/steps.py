"""What each action sends, worked out from the object as it is. Each leaves it as kubectl would."""

from datetime import datetime

import msgspec
from msgspec import Struct

from kdtui.model.errors import InputError
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.json_values import Document, mapping
from kdtui.model.kubernetes.objects import ACTION_MANAGER, LAST_APPLIED, ROLLBACK_MANAGER, Ref, Resource
from kdtui.model.operations.prediction import merge_patch
from kdtui.model.rollouts.differences import RESTARTED_AT
from kdtui.model.rollouts.history import History, Revision
from kdtui.model.rollouts.revisions import adapter_of
from kdtui.model.text import counted
from kdtui.model.time import rfc3339

# A Deployment keeps its own values of these through a rollback. Its other annotations become the revision's.
_KEPT_ANNOTATIONS = (
    LAST_APPLIED,
    "deprecated.deployment.rollback.to",
    *(
        f"deployment.kubernetes.io/{key}"
        for key in ("revision", "revision-history", "desired-replicas", "max-replicas")
    ),
)
_LONGEST_JOB_PREFIX = 42
_MOST_PODS_NAMED = 3


# What a user can ask to have done to one object.


class Rollback(Struct, frozen=True):
    revision: int | None = None  # None: the last one that worked.
    # Set when nobody is asked first: the workload as it was when it failed. Then only what is safe is done.
    failed: Resource | None = None
    undoes_own_apply: bool = False


class Restart(Struct, frozen=True):
    pass


class PauseOrResume(Struct, frozen=True):
    pass


class Scale(Struct, frozen=True):
    replicas: int


class RunNow(Struct, frozen=True):
    pass


class DeletePod(Struct, frozen=True):
    pass


Request = Rollback | Restart | PauseOrResume | Scale | RunNow | DeletePod


class Step(Struct, frozen=True, kw_only=True):
    verb: str  # As in "Roll back".
    effect: str
    cautions: tuple[str, ...] = ()
    patch: Document | None = None
    subresource: str = ""
    manager: str = ACTION_MANAGER
    job: Document | None = None  # To be created.
    pods: tuple[Ref, ...] = ()  # To be deleted, after the patch.


def resource_of(live: Document) -> Resource:
    return msgspec.json.decode(msgspec.json.encode(live), type=Resource)  # A copy, since decoding cuts the spec down.


def is_as_it_was(then: Resource, now: Resource, *, may_be_scaled: bool = True) -> bool:
    """It is the same generation. An autoscaler makes new ones too, which nobody meant as a change."""
    if then.metadata.generation == now.metadata.generation:
        return True
    was_scaled = then.get("spec.replicas") != now.get("spec.replicas")
    return may_be_scaled and was_scaled and mapping(then.spec) | {"replicas": 0} == mapping(now.spec) | {"replicas": 0}


def roll_back(history: History, request: Rollback, broken_pods: tuple[Ref, ...]) -> Step:
    """`broken_pods` are those that are not ready, and not of the revision to go back to."""
    ref, live = history.ref, history.workload
    target = revision_to_restore(history, request.revision)
    if request.failed:
        _refuse_if_paused(ref, live)
        _refuse_if_unsafe(history, target, request)
    patch: Document = {"spec": {"template": merge_patch(live["spec"]["template"], target.template)}}
    resuming = ""
    if live["spec"].get("paused"):  # In the same change, since to resume it first would roll the bad revision out.
        patch["spec"]["paused"] = None
        resuming = " It is paused, and is resumed for that."
    if adapter_of(ref).restores_annotations:
        annotations = mapping(live["metadata"].get("annotations"))
        restored = {key: value for key, value in target.annotations.items() if key not in _KEPT_ANNOTATIONS}
        kept = {key: value for key, value in annotations.items() if key in _KEPT_ANNOTATIONS}
        patch["metadata"] = {"annotations": merge_patch(annotations, restored | kept)}
    present = Revision(0, "", target.created, live["spec"]["template"], {}) if not history.current else history.current
    stuck = () if adapter_of(ref).replaces_unready_pods else broken_pods
    names = counted(len(stuck), "pod") if len(stuck) > _MOST_PODS_NAMED else ", ".join(pod.name for pod in stuck)
    deleting = f" It deletes {names}, which would stay broken." if stuck else ""
    return Step(
        verb="Roll back",
        effect=f"goes back to revision {target.number}: {target.words_since(present)}.{deleting}{resuming}",
        cautions=(
            *_doubt_about(target),
            *_pods_that_stay(live),
            "Only the pods' template goes back, and no ConfigMap or Secret.",
        ),
        patch=patch,
        manager=ROLLBACK_MANAGER,
        pods=stuck,
    )


def revision_to_restore(history: History, number: int | None) -> Revision:
    target = (
        history.way_back
        if number is None
        else next((each for each in history.revisions if each.number == number), None)
    )
    if target is None:
        raise InputError(f"{history.ref} has no {'earlier revision' if number is None else f'revision {number}'}.")
    if target is history.current:
        raise InputError(f"{history.ref} is at revision {target.number} already.")
    return target


def restart(ref: Ref, live: Document, now: datetime) -> Step:
    _refuse_if_paused(ref, live)
    annotations = {RESTARTED_AT: rfc3339(now.replace(microsecond=0))}
    is_recreated = mapping(live["spec"].get("strategy")).get("type") == "Recreate"
    return Step(
        verb="Restart",
        effect="stops all its pods, and then starts new ones."
        if is_recreated
        else "replaces its pods, a few at a time.",
        cautions=_pods_that_stay(live),
        patch={"spec": {"template": {"metadata": {"annotations": annotations}}}},
    )


def pause_or_resume(ref: Ref, live: Document) -> Step:
    if ref.is_a(kinds.CRON_JOB):
        if live["spec"].get("suspend"):
            return Step(verb="Resume", effect="runs on its schedule again.", patch={"spec": {"suspend": False}})
        return Step(verb="Pause", effect="starts no Job until it is resumed.", patch={"spec": {"suspend": True}})
    if live["spec"].get("paused"):
        return Step(verb="Resume", effect="rolls out any change that is waiting.", patch={"spec": {"paused": None}})
    return Step(verb="Pause", effect="rolls out no change until it is resumed.", patch={"spec": {"paused": True}})


def scale(ref: Ref, live: Document, replicas: int) -> Step:
    present = mapping(live.get("spec")).get("replicas", 1)
    if present == replicas:
        raise InputError(f"{ref} has {counted(replicas, 'replica')} already.")
    return Step(
        verb="Scale",
        effect=f"goes from {present} to {counted(replicas, 'replica')}.",
        cautions=() if replicas else ("With no pod, it serves nothing.",),
        patch={"spec": {"replicas": replicas}},
        subresource="scale",
    )


def run_now(ref: Ref, live: Document, suffix: str) -> Step:
    """`suffix` makes the Job's name unique."""
    template = mapping(live["spec"].get("jobTemplate"))
    inherited = mapping(template.get("metadata"))
    # Without blockOwnerDeletion, which would need a right on the CronJob's finalizers.
    owner = {"apiVersion": ref.api_version, "kind": ref.kind, "name": ref.name, "uid": ref.uid, "controller": True}
    metadata = {
        "name": f"{ref.name[:_LONGEST_JOB_PREFIX].rstrip('.')}-manual-{suffix}",
        "namespace": ref.namespace,
        "labels": mapping(inherited.get("labels")),
        "annotations": {"cronjob.kubernetes.io/instantiate": "manual", **mapping(inherited.get("annotations"))},
        "ownerReferences": [owner],
    }
    cautions = {
        "It is suspended, but this runs all the same.": live["spec"].get("suspend"),
        "A Job of it is running now, and this one runs beside it.": mapping(live.get("status")).get("active"),
        "Its concurrencyPolicy does not hold for this Job.": live["spec"].get("concurrencyPolicy", "Allow") != "Allow",
    }
    return Step(
        verb="Run",
        effect="starts a Job now.",
        cautions=tuple(caution for caution, applies in cautions.items() if applies),
        job={
            "apiVersion": kinds.JOB.api_version,
            "kind": kinds.JOB.name,
            "metadata": metadata,
            "spec": template.get("spec"),
        },
    )


def delete_pod(ref: Ref, live: Document) -> Step:
    owner = next((each for each in live["metadata"].get("ownerReferences") or () if each.get("controller")), None)
    if not owner:
        return Step(verb="Delete", effect="is deleted.", cautions=("Nothing will make it again.",), pods=(ref,))
    return Step(verb="Delete", effect=f"is deleted, and its {owner['kind']} may make another.", pods=(ref,))


def _refuse_if_paused(ref: Ref, live: Document) -> None:
    if live["spec"].get("paused"):
        raise InputError(f"{ref} is paused. Resume it first.")


def _refuse_if_unsafe(history: History, target: Revision, request: Rollback) -> None:
    if target.has_worked is False:
        raise InputError(f"Every earlier revision is known to have failed, the newest being {target.number}.")
    # Else two pipelines could go on rolling a workload back, each time further into its past.
    if target.has_worked is None and history.is_rolled_back and not request.undoes_own_apply:
        raise InputError("It has been rolled back already, and no other revision is known to have worked.")


def _doubt_about(revision: Revision) -> tuple[str, ...]:
    if revision.has_worked is None:
        return (f"It cannot be known whether revision {revision.number} worked, since its pods are gone.",)
    return () if revision.has_worked else (f"Revision {revision.number} did not work when it last ran.",)


def _pods_that_stay(live: Document) -> tuple[str, ...]:
    strategy = mapping(live["spec"].get("updateStrategy"))
    if partition := mapping(strategy.get("rollingUpdate")).get("partition"):
        return (f"Its partition is {partition}, so the pods below that number stay as they are.",)
    is_on_delete = strategy.get("type") == "OnDelete"
    return ("Its strategy is OnDelete, so a pod is replaced only when you delete it.",) if is_on_delete else ()
