"""The rules for claims."""

import re

from kdtui.model.health.facts import OwnerFacts
from kdtui.model.health.rules import A_RETRY, NO_CURE, SLOW, at_rest, failing, lasting_from, latest, says
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kstatus import conditions_of
from kdtui.model.verdict import HEALTHY, Diagnosis, Verdict

# A provisioner repeats that it is at work between its failures, so that word ends none of them.
_WORDS_ON_BINDING = ("ProvisioningFailed", "WaitForFirstConsumer", "WaitForPodScheduled", "ProvisioningSucceeded")
_AT_WORK = ("ExternalProvisioning", "Provisioning")
_RESIZE_ERRORS = ("ControllerResizeError", "NodeResizeError")
_PROVISIONER = re.compile(r"""external provisioner ['"]([^'"]+)""")


def judge_claim(facts: OwnerFacts) -> Verdict | None:
    if not facts.ref.is_a(kinds.CLAIM):
        return None
    phase = facts.resource.get("status.phase")
    if phase == "Bound":
        return _cannot_be_resized(facts) or HEALTHY
    if phase == "Lost":
        return failing(Diagnosis("claim-lost", facts.ref, "its volume is gone", patience=NO_CURE))
    word = latest(facts.events, *_WORDS_ON_BINDING)
    if word and word.reason == "ProvisioningFailed":
        patience = NO_CURE if "not found" in word.message else A_RETRY
        return failing(Diagnosis("cannot-provision", facts.ref, word.message, patience=patience))
    word = latest(facts.events, *_WORDS_ON_BINDING, *_AT_WORK, "FailedBinding")
    if word and word.reason == "WaitForFirstConsumer":
        return at_rest("binds at first use")
    message = _silent_provisioner(facts) or (word.message if word else facts.status.message)
    return lasting_from(facts.entry.metadata.created + SLOW, facts.now, Diagnosis("unbound-claim", facts.ref, message))


def _cannot_be_resized(facts: OwnerFacts) -> Verdict | None:
    """Only a note, since the volume still works at its old size."""
    for condition in conditions_of(facts.resource):
        if condition.type in _RESIZE_ERRORS and condition.status == "True":
            return at_rest(f"it cannot be resized: {says(condition) or condition.type}")
    return None


def _silent_provisioner(facts: OwnerFacts) -> str:
    """The volume controller asks with ExternalProvisioning, and a provisioner answers with Provisioning."""
    request = latest(facts.events, "ExternalProvisioning")
    named = _PROVISIONER.search(request.message) if request else None
    if not named or latest(facts.events, "Provisioning"):
        return ""
    return f"waits for provisioner {named[1]}, which has not answered"
