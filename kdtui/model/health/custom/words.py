"""What the names that controllers choose, such as `InstallFailed` or `NotReady`, say in English."""

import re
from enum import Enum, auto
from functools import lru_cache


class Meaning(Enum):
    NOTHING = auto()
    GOOD = auto()
    UNREADY = auto()  # Not good, with no word of a failure or of work under way.
    BUSY = auto()
    BAD = auto()
    FINAL = auto()  # Bad, and the controller has given up.
    RESTING = auto()
    HELD = auto()  # Resting in the middle of its work.


_BAD_STEMS = (
    "fail", "err", "invalid", "degrad", "unhealthy", "reject", "denied", "abort", "stalled", "crash", "terminal",
    "exceeded", "timeout", "lost", "backoff", "broken", "cannot", "conflict", "exception", "expired", "fatal",
    "forbidden", "misconfig", "notfound", "refused", "unable", "unauthorized", "unrecoverable", "unsupported",
    "unreachable", "oom", "critical",
)  # fmt: skip
_BUSY_STEMS = (
    "pending", "progress", "creating", "updating", "upgrading", "provisioning", "initializing", "initialising",
    "starting", "waiting", "reconciling", "deploying", "installing", "scaling", "issuing", "deleting", "terminating",
    "restarting", "applying", "building", "configuring", "migrating", "preparing", "processing", "queued",
    "restoring", "retry", "stopping", "syncing",
)  # fmt: skip
_GOOD_WORDS = frozenset({
    "ready", "running", "healthy", "succeeded", "success", "successful", "complete", "completed", "active",
    "available", "bound", "deployed", "provisioned", "established", "accepted", "synced", "synchronized", "valid",
    "ok", "green", "created", "exists", "installed", "online", "connected", "reconciled",
})  # fmt: skip
_ABSENT_WORDS = frozenset({"down", "offline"})  # Only standing alone, since ScaledDown is no fault.
_SETTING_WORDS = frozenset({"enabled", "disabled", "allowed", "configured"})
_RESTING_WORDS = frozenset({"paused", "suspended"})
_NEGATIONS = frozenset({"no", "not", "non", "never", "without"})
_NEGATING_PREFIXES = ("un", "in", "dis")
# Each pair is one idea, which its words alone would misstate.
_COMPOUNDS = {
    "back off": "backoff",
    "fail over": "switchover",
    "failing over": "switchover",
    "failover": "switchover",
    "not found": "notfound",
    "out of sync": "unsynced",
    "timed out": "timeout",
}
_COMPOUND = re.compile(rf"\b(?:{'|'.join(_COMPOUNDS)})\b")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# A word that touches a hyphen, a slash or a quote is part of a name, such as "error-pages".
_FAILURE_IN_PROSE = re.compile(
    r"(?P<negation>\b(?:no|not|without|0) (?:\w+ )?)?(?<![\w./\"'-])(?:fail(?:s|ed|ing|ures?)?|err(?:ors?)?|invalid)"
    r"(?![\w/\"'-]|: 0\b)",
    re.IGNORECASE,
)


@lru_cache(maxsize=1024)
def split(name: str) -> tuple[str, ...]:
    """The words of a name in lower case, parted at capitals and punctuation."""
    spaced = " ".join(_WORD.findall(name)).lower()
    return tuple(_COMPOUND.sub(lambda match: _COMPOUNDS[match[0]], spaced).split())


@lru_cache(maxsize=1024)
def meaning_of(name: str) -> Meaning:
    """What a phase, a reason or the type of a condition claims."""
    words = split(name)
    affirmed = _before_negation(words)
    if any(word.startswith(_BAD_STEMS) for word in affirmed):
        return Meaning.BAD
    if _RESTING_WORDS.intersection(affirmed):
        return Meaning.RESTING
    if words in (("cancelled",), ("canceled",)):
        return Meaning.BAD
    if len(words) == 1 and words[0] in _ABSENT_WORDS:
        return Meaning.UNREADY
    if any(word.startswith(_BUSY_STEMS) for word in affirmed) and not _tells_of_finished_work(words):
        return Meaning.BUSY
    if not words or denies_failure(name):
        return Meaning.NOTHING
    if words[-1] in _GOOD_WORDS:
        return Meaning.GOOD if affirmed == words else Meaning.UNREADY
    return Meaning.UNREADY if _is_opposite_of_good(words[-1]) else Meaning.NOTHING


def denies_failure(name: str) -> bool:
    """Whether it is a name like `NoErrors` or `NotDegraded`."""
    words = split(name)
    denied = words[len(_before_negation(words)) :]
    return any(word.startswith(_BAD_STEMS) for word in denied)


def tells_of_failure(message: str) -> bool:
    """Prose mentions timeouts and the like in passing, so only the plainest words count in it."""
    return any(not match["negation"] for match in _FAILURE_IN_PROSE.finditer(message))


def _before_negation(words: tuple[str, ...]) -> tuple[str, ...]:
    for place, word in enumerate(words):
        if word in _NEGATIONS:
            return words[:place]
    return words


def _tells_of_finished_work(words: tuple[str, ...]) -> bool:
    """`ProvisioningSucceeded` and `ScalingEnabled` are no work. `WaitingForReady` and `PendingAvailable` are."""
    return words[-1] in _GOOD_WORDS | _SETTING_WORDS and not {"waiting", "pending"}.intersection(words)


def _is_opposite_of_good(word: str) -> bool:
    return any(word.startswith(prefix) and word.removeprefix(prefix) in _GOOD_WORDS for prefix in _NEGATING_PREFIXES)
