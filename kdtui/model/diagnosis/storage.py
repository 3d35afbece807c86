"""The rules for claims."""

from kdtui.model import kinds
from kdtui.model.diagnosis.facts import OwnerFacts
from kdtui.model.diagnosis.rules import A_RETRY, NO_CURE, at_rest, awaiting, failing, latest
from kdtui.model.health import HEALTHY, Diagnosis, Verdict

# A provisioner repeats that it is at work between its failures, so that word ends none of them.
_WORDS_ON_BINDING = ("ProvisioningFailed", "WaitForFirstConsumer", "WaitForPodScheduled", "ProvisioningSucceeded")
_AT_WORK = ("ExternalProvisioning", "Provisioning")


def judge_claim(facts: OwnerFacts) -> Verdict | None:
    if not facts.ref.is_a(kinds.CLAIM):
        return None
    phase = facts.resource.get("status.phase")
    if phase == "Bound":
        return HEALTHY
    if phase == "Lost":
        return failing(Diagnosis("claim-lost", facts.ref, "its volume is gone", patience=NO_CURE))
    word = latest(facts.events, *_WORDS_ON_BINDING)
    if word and word.reason == "ProvisioningFailed":
        patience = NO_CURE if "not found" in word.message else A_RETRY
        return failing(Diagnosis("cannot-provision", facts.ref, word.message, patience=patience))
    word = latest(facts.events, *_WORDS_ON_BINDING, *_AT_WORK, "FailedBinding")
    if word and word.reason == "WaitForFirstConsumer":
        return at_rest("binds at first use")
    return awaiting(Diagnosis("unbound-claim", facts.ref, word.message if word else facts.status.message))
