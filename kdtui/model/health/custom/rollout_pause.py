"""An Argo Rollout says Paused alike when a timer, a person or nothing at all is awaited. Its spec tells them apart."""

from kdtui.model.health.custom.signs import name_in
from kdtui.model.health.custom.words import Meaning
from kdtui.model.kubernetes.objects import Resource, mapping, mappings


def meaning_of_pause(rollout: Resource) -> Meaning:
    """BUSY if the pause ends by itself, HELD if it keeps an update back, RESTING if none is under way."""
    reasons = [name_in(pause.get("reason")) for pause in mappings(rollout.get("status.pauseConditions"))]
    if rollout.get("spec.paused") is True:
        return Meaning.HELD if reasons or _is_mid_update(rollout) else Meaning.RESTING
    if not reasons:
        return Meaning.NOTHING
    return Meaning.BUSY if all(_is_timed(rollout, reason) for reason in reasons) else Meaning.HELD


def _is_mid_update(rollout: Resource) -> bool:
    current = name_in(rollout.get("status.currentPodHash"))
    return not current or current != name_in(rollout.get("status.stableRS"))


def _is_timed(rollout: Resource, reason: str) -> bool:
    if reason == "BlueGreenPause":
        return rollout.get("spec.strategy.blueGreen.autoPromotionEnabled") is not False
    if reason != "CanaryPauseStep":
        return False
    steps = rollout.get("spec.strategy.canary.steps")
    index = rollout.count("status.currentStepIndex")
    if not isinstance(steps, list) or not 0 <= index < len(steps):
        return False
    return mapping(mapping(steps[index]).get("pause")).get("duration") is not None
