"""What each action sends, worked out from the object as it is. Each leaves it as kubectl would."""

from collections.abc import Mapping
from datetime import datetime

import msgspec
from msgspec import Struct

from kdtui.model.errors import InputError
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.json_values import Document, mapping
from kdtui.model.kubernetes.objects import ACTION_MANAGER, Identity, Ref, Resource
from kdtui.model.rollouts.differences import RESTARTED_AT
from kdtui.model.text import counted
from kdtui.model.time import rfc3339

_LONGEST_JOB_PREFIX = 42


# What a user can ask to have done to one object.


class Rollback(Struct, frozen=True):
    revision: int | None = None  # None: the last one that worked.
    # Set when nobody is asked first: the workload as it was when it failed. Then only what is safe is done.
    failed: Resource | None = None
    undoes_own_apply: bool = False
    restored: Mapping[Identity, Document] = {}  # The configuration that goes back with it, as that will then be.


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


def restart(ref: Ref, live: Document, now: datetime) -> Step:
    refuse_if_paused(ref, live)
    time = rfc3339(now.replace(microsecond=0))
    if ref.is_a(kinds.ROLLOUT):  # A change to its template would go through all the steps of a canary.
        return Step(verb="Restart", effect="replaces its pods, a few at a time.", patch={"spec": {"restartAt": time}})
    annotations = {RESTARTED_AT: time}
    is_recreated = mapping(live["spec"].get("strategy")).get("type") == "Recreate"
    return Step(
        verb="Restart",
        effect="stops all its pods, and then starts new ones."
        if is_recreated
        else "replaces its pods, a few at a time.",
        cautions=pods_that_stay(live),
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
        cautions=() if replicas else ("With no pods, it will serve nothing.",),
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
        return Step(verb="Delete", effect="is deleted.", cautions=("Nothing will create it again.",), pods=(ref,))
    return Step(verb="Delete", effect=f"is deleted, and its {owner['kind']} may create another.", pods=(ref,))


def refuse_if_paused(ref: Ref, live: Document) -> None:
    if live["spec"].get("paused"):
        raise InputError(f"{ref} is paused. Resume it first.")


def pods_that_stay(live: Document) -> tuple[str, ...]:
    strategy = mapping(live["spec"].get("updateStrategy"))
    if partition := mapping(strategy.get("rollingUpdate")).get("partition"):
        return (f"Its partition is {partition}, so the pods below that number stay as they are.",)
    is_on_delete = strategy.get("type") == "OnDelete"
    return ("Its strategy is OnDelete, so a pod is replaced only when you delete it.",) if is_on_delete else ()
