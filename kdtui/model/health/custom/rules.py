"""Weighs the signs of one status against each other. The first rule that has an answer decides."""

from collections.abc import Callable

from msgspec import Struct

from kdtui.model.health.custom import meanings, rollout_pause, signs, words
from kdtui.model.health.custom.meanings import Clue
from kdtui.model.health.custom.signs import Sign
from kdtui.model.health.custom.words import Meaning
from kdtui.model.kubernetes.objects import Ref, Resource, mapping


class Evidence(Struct, frozen=True):
    resource: Resource
    clues: list[Clue]  # Only those about the present generation.
    is_behind: bool  # The controller has yet to report on the present generation.
    is_rollout: bool

    def signs_of(self, *wanted: Meaning) -> list[Sign]:
        return [clue.sign for clue in self.clues if clue.meaning in wanted]


class Finding(Struct, frozen=True):
    meaning: Meaning
    message: str = ""


class Rest(Struct, frozen=True):
    note: str
    is_work_left: bool


def examine(ref: Ref, resource: Resource) -> Evidence:
    clues = meanings.interpret(ref, signs.gather(resource))
    current = [clue for clue in clues if not clue.sign.is_stale]
    stale = [clue for clue in clues if clue.sign.is_stale]
    has_only_old_news = bool(stale) and all(clue.meaning is Meaning.NOTHING for clue in current)
    status = mapping(resource.status)
    is_status_behind = signs.is_behind(status, resource.metadata.generation, default=has_only_old_news)
    is_behind = is_status_behind or any(clue.is_summary for clue in stale)
    return Evidence(resource, current, is_behind, is_rollout=(ref.group, ref.kind) == ("argoproj.io", "Rollout"))


def judge(evidence: Evidence) -> Finding:
    for rule in _RULES:
        if finding := rule(evidence):
            return finding
    return Finding(Meaning.NOTHING)


def find_rest(evidence: Evidence) -> Rest | None:
    """Whether the object is at rest on purpose."""
    if evidence.is_rollout:
        return _rest_of_rollout(evidence)
    note = _rest_in_spec(evidence.resource) or _rest_in_status(evidence)
    if not note:
        return None
    unfinished = evidence.signs_of(Meaning.HELD, Meaning.BUSY, Meaning.BAD, Meaning.FINAL)
    # To suspend an object is itself a change, on which its controller may never report.
    generation = evidence.resource.metadata.generation or 1
    unreported = generation - max(0, evidence.resource.count("status.observedGeneration"))
    return Rest(note, is_work_left=(evidence.is_behind and unreported > 1) or bool(unfinished))


def _rest_of_rollout(evidence: Evidence) -> Rest | None:
    # The controller reports on a paused Rollout too, so one that is behind is about to hear from it.
    if evidence.is_behind or not evidence.clues:
        return None
    pause = rollout_pause.meaning_of_pause(evidence.resource)
    if pause in (Meaning.RESTING, Meaning.HELD):
        return Rest("paused", is_work_left=pause is Meaning.HELD)
    return None


def _rest_in_spec(resource: Resource) -> str:
    if resource.get("spec.suspend") is True or resource.get("spec.suspended") is True:
        return "suspended"
    if resource.get("spec.paused") is True or resource.get("spec.pause") is True:
        return "paused"
    return ""


def _rest_in_status(evidence: Evidence) -> str:
    resting = evidence.signs_of(Meaning.RESTING, Meaning.HELD)
    if not resting:
        return ""
    sign = resting[0]
    return "suspended" if "suspended" in f"{sign.name} {sign.value} {sign.reason}".lower() else "paused"


def _given_up(evidence: Evidence) -> Finding | None:
    return _quote(Meaning.FINAL, evidence.signs_of(Meaning.FINAL))


def _aborted_rollout(evidence: Evidence) -> Finding | None:
    if evidence.is_rollout and not evidence.is_behind and evidence.resource.get("status.abort") is True:
        return _quote(Meaning.FINAL, evidence.signs_of(Meaning.BAD)) or Finding(Meaning.FINAL, "aborted")
    return None


def _failing(evidence: Evidence) -> Finding | None:
    return _quote(Meaning.BAD, evidence.signs_of(Meaning.BAD))


def _at_work(evidence: Evidence) -> Finding | None:
    return _quote(Meaning.BUSY, evidence.signs_of(Meaning.BUSY) or evidence.signs_of(Meaning.UNREADY))


def _behind(evidence: Evidence) -> Finding | None:
    if evidence.is_behind:
        generation = evidence.resource.metadata.generation
        return Finding(Meaning.BUSY, f"its controller has not reported on generation {generation}")
    return None


def _in_timed_pause(evidence: Evidence) -> Finding | None:
    if evidence.is_rollout and rollout_pause.meaning_of_pause(evidence.resource) is Meaning.BUSY:
        return Finding(Meaning.BUSY, "in a timed pause")
    return None


def _short_of_replicas(evidence: Evidence) -> Finding | None:
    wanted = evidence.resource.count("spec.replicas")
    for state in ("updated", "ready"):
        # Many kinds keep no such count, so one that is absent says nothing.
        count = evidence.resource.count(f"status.{state}Replicas", default=wanted)
        if 0 <= count < wanted < 2**31:
            return Finding(Meaning.BUSY, f"{count}/{wanted} replicas {state}")
    if 0 < (unavailable := evidence.resource.count("status.unavailableReplicas")) < 2**31:
        return Finding(Meaning.BUSY, f"{unavailable} replicas unavailable")
    return None


def _good(evidence: Evidence) -> Finding | None:
    return Finding(Meaning.GOOD) if evidence.signs_of(Meaning.GOOD) else None


def _quote(meaning: Meaning, candidates: list[Sign]) -> Finding | None:
    """Quotes the first sign that explains most: one with a message, and among those one that names a failure."""
    if not candidates:
        return None
    best = max(candidates, key=lambda sign: (bool(sign.message), words.meaning_of(sign.reason) is Meaning.BAD))
    return Finding(meaning, best.quotation)


# A failure comes before work, because a controller that retries a failure reports both.
_RULES: tuple[Callable[[Evidence], Finding | None], ...] = (
    _given_up,
    _aborted_rollout,
    _failing,
    _at_work,
    _behind,
    _in_timed_pause,
    _short_of_replicas,
    _good,
)
