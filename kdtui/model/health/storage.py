"""Judges claims."""

from collections.abc import Sequence
from datetime import timedelta

from kdtui.model.health.facts import A_RETRY, NO_CURE, SLOW, Facts, kubectl, well_but
from kdtui.model.health.lookup import ABSENT, Unknown
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import ClusterEvent, ref_to
from kdtui.model.patterns import lazy_pattern
from kdtui.model.verdict import Code, Diagnosis, Health, Rest, Step, Verdict

# A provisioner repeats that it is at work between its failures, so that word ends none of them.
_WORDS_ON_BINDING = ("ProvisioningFailed", "WaitForFirstConsumer", "WaitForPodScheduled", "ProvisioningSucceeded")
_AT_WORK = ("ExternalProvisioning", "Provisioning")
_RESIZE_ERRORS = ("ControllerResizeError", "NodeResizeError")
_PROVISIONER = lazy_pattern(r"""external provisioner ['"]([^'"]+)""")
_TIME_FOR_A_VOLUME = timedelta(seconds=10)  # A volume that was made by hand may bear a class that has no object.


def judge_claim(facts: Facts) -> Verdict:
    phase = facts.resource.get("status.phase")
    if phase == "Bound":  # A volume that cannot be resized still works at its old size.
        errors = (condition for condition in map(facts.condition, _RESIZE_ERRORS) if condition.status == "True")
        return well_but(*(f"it cannot be resized: {error.says or error.type}" for error in errors))
    if phase == "Lost":
        return facts.failing(Code.CLAIM_LOST, "its volume is gone", patience=NO_CURE)
    word = facts.latest(*_WORDS_ON_BINDING)
    refusal = word if word and word.reason == "ProvisioningFailed" else None
    word = facts.latest(*_WORDS_ON_BINDING, *_AT_WORK, "FailedBinding")
    if word and word.reason == "WaitForFirstConsumer":
        return Verdict(Health.HEALTHY, rest=Rest.UNUSED_CLAIM)
    if verdict := _has_no_class(facts, refusal):
        return verdict
    if refusal:
        patience = NO_CURE if "not found" in refusal.message else A_RETRY
        return facts.failing(Code.CANNOT_PROVISION, refusal.message, patience=patience)
    symptom = _silent_provisioner(facts) or (word.message if word else facts.status.message)
    return facts.lasting_from(facts.entry.metadata.created + SLOW, Code.UNBOUND_CLAIM, symptom)


def is_being_provisioned(events: Sequence[ClusterEvent]) -> bool:
    """A provisioner has answered the request for a claim's volume."""
    return any(event.reason in ("Provisioning", "ProvisioningSucceeded") for event in events)


def _has_no_class(facts: Facts, refusal: ClusterEvent | None) -> Verdict | None:
    name = facts.resource.get("spec.storageClassName")
    if not (name and isinstance(name, str)):
        return None
    if not facts.lookup.has_passed(facts.entry.metadata.created + _TIME_FOR_A_VOLUME):
        return None
    storage_class = facts.lookup.get(kinds.STORAGE_CLASS, "", name)
    # Without the right to read classes, the volume controller's warning tells the same.
    is_said_to_be_absent = refusal is not None and f'"{name}" not found' in refusal.message
    if not (storage_class is ABSENT or (isinstance(storage_class, Unknown) and is_said_to_be_absent)):
        return None
    step = Step("Create the claim again, with a StorageClass that exists", kubectl("get", ref_to(kinds.STORAGE_CLASS)))
    absence = Diagnosis(Code.NOT_FOUND, ref_to(kinds.STORAGE_CLASS, "", name), "it does not exist", step=step)
    symptom = f"its StorageClass {name} does not exist"
    return facts.failing(Code.CANNOT_PROVISION, symptom, patience=NO_CURE, because=absence, names_its_cause=True)


def _silent_provisioner(facts: Facts) -> str:
    """The volume controller asks with ExternalProvisioning, and a provisioner answers with Provisioning."""
    request = facts.latest("ExternalProvisioning")
    named = _PROVISIONER.search(request.message) if request else None
    if not named or facts.latest("Provisioning"):
        return ""
    return f"waits for provisioner {named[1]}, which has not answered"
