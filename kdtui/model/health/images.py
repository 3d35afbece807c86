"""Why an image cannot be pulled, in words that say what to do about it."""

import re
from collections.abc import Sequence

from kdtui.model.health.rules import A_SLOW_RETRY, NO_CURE, failing, latest
from kdtui.model.kubernetes.objects import ClusterEvent, Ref
from kdtui.model.kubernetes.pod import Waiting
from kdtui.model.verdict import Diagnosis, Verdict

PULL_ERRORS = (
    "ErrImagePull",
    "ImagePullBackOff",
    "ErrImageNeverPull",
    "InvalidImageName",
    "RegistryUnavailable",
    "SignatureValidationFailed",
)
_BUSY_REGISTRY = re.compile(
    r"toomanyrequests|too many requests|qps exceeded|handshake timeout|deadline exceeded|unexpected eof"
    r"|connection reset|bad gateway|service unavailable|gateway time-?out|internal server error|i/o timeout"
    r"|RegistryUnavailable|registry is unavailable",
    re.IGNORECASE,
)
_REFUSALS_OF_THE_KUBELET = {
    "InvalidImageName": "that is no valid name for an image",
    "ErrImageNeverPull": "it is not on the node, and imagePullPolicy is Never",
    "SignatureValidationFailed": "its signature is not valid",
}
# The last clause of these answers misleads: it is "not found", or the address of a web page.
_MEANINGS = {
    r"no match for platform|no matching manifest|no image found in (manifest|image)": (
        "it is not built for the node's platform"
    ),
    r"toomanyrequests|too many requests": "the registry limits the rate of pulls",
    r"repository does not exist or may require": "the registry wants a login, or has no such repository",
    r"unauthorized|403 forbidden|access denied|denied: |authentication required|no basic auth credentials": (
        "the registry refuses the login"
    ),
    r"x509: ": "the node does not trust the registry's certificate",
}
_NAMES_IN_BRACKETS = re.compile(r"\((.+?)\)")


def cannot_pull(pod: Ref, image: str, events: Sequence[ClusterEvent], waiting: Waiting | None = None) -> Verdict:
    waiting = waiting or Waiting()
    report = pull_failure(image, events)
    answer = report.message if report else f"{waiting.reason}: {waiting.message}"
    why = _REFUSALS_OF_THE_KUBELET.get(waiting.reason) or _meaning_of(answer.replace(image, ""))
    if report and not why:
        why = answer.rpartition(": ")[2]
    message = f"cannot pull {image}: {why}" if why else f"cannot pull {image}"
    if warning := lack_of_pull_secret(events):
        message += f"; {names_pull_secret(warning)}"
    patience = A_SLOW_RETRY if _BUSY_REGISTRY.search(answer) else NO_CURE
    return failing(Diagnosis("image-pull", pod, message, patience=patience))


def pull_failure(image: str, events: Sequence[ClusterEvent]) -> ClusterEvent | None:
    """The registry's answer is only in a warning. It lapses once that image has been pulled."""
    for event in events:
        if event.reason == "Pulled" and f'"{image}"' in event.message:
            return None
        if event.message.startswith(f'Failed to pull image "{image}": '):
            return event
    return None


def lack_of_pull_secret(events: Sequence[ClusterEvent]) -> ClusterEvent | None:
    return latest(events, "FailedToRetrieveImagePullSecret")


def names_pull_secret(warning: ClusterEvent) -> str:
    names = _NAMES_IN_BRACKETS.search(warning.message)
    return f"its pull secret {names[1]} is missing" if names else "a pull secret is missing"


def _meaning_of(answer: str) -> str:
    return next((meaning for words, meaning in _MEANINGS.items() if re.search(words, answer, re.IGNORECASE)), "")
