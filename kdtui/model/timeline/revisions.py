"""When a workload had each of its revisions, and when it was scaled to zero and back.

A stored revision is dated by its creation. A rollback makes none: it gives an old one a new number. The time of that
is in the controller's events for an hour, and afterwards only the latest one can be told, from `managedFields`.
"""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from kdtui.model.events import Happening, Subject
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.json_values import Document, mapping, mappings
from kdtui.model.kubernetes.objects import ClusterEvent, last_write, writers_of_a_template
from kdtui.model.patterns import lazy_pattern
from kdtui.model.rollouts.history import History, Revision, revision_from, without_hash
from kdtui.model.rollouts.revisions import adapter_of
from kdtui.model.time import LONG_AGO, parse_time
from kdtui.model.timeline.happenings import of_a_revision, of_a_scaling

SCALING = "ScalingReplicaSet"  # The reason of a Deployment's events, and of an Argo Rollout's.

# Kubernetes has written "to 2", "to 2 from 1" and "from 1 to 2". Argo Rollouts adds the revision.
_SCALED = lazy_pattern(
    r"(?i)Scaled (up|down) replica ?set (\S+)(?: \(revision \d+\))?(?: from (\d+))? to (\d+)(?: from (\d+))?"
)
_A_MOMENT = timedelta(seconds=3)  # For a controller to act on a write.
_TIME_TO_STOP = timedelta(seconds=30)  # That a pod may take beyond its grace period.


class _Scaling(Struct, frozen=True):
    """A ReplicaSet has gone to zero replicas, or has left zero."""

    time: datetime
    name: str
    is_up: bool
    hides_later_ones: bool = False  # Its event has come several times since, and keeps only the last of those.


class _Use(Struct, frozen=True):
    """One turn of a stored revision as the present one."""

    revision: Revision
    number: int  # 0 if it is no longer known.
    time: datetime
    is_dated: bool = True
    is_reuse: bool = False


def revisions_since(
    since: datetime,
    now: datetime,
    subject: Subject,
    workload: Document,
    stored: Sequence[Document],
    events: Iterable[ClusterEvent],
) -> Iterator[Happening]:
    """`stored` are its ReplicaSets or ControllerRevisions, and `events` those that tell of their scaling."""
    scalings = sorted(_scalings_in(events), key=lambda scaling: (scaling.time, scaling.is_up))
    if adapter_of(subject.ref).stored_as == kinds.REPLICA_SET:
        uses = _uses_of_replica_sets(workload, [revision_from(each) for each in stored], scalings, now)
    else:
        uses = _uses_of_controller_revisions(stored, now)
    for index, use in enumerate(uses):
        if use.time >= since:
            before = uses[index - 1] if index else None
            happening = of_a_revision(use.time, subject, use.number, _words_of(use, before))
            writer = _writer_of(use, uses, workload)
            is_creation = not before and use.number <= 1
            is_vague = not before or _follows_a_gap(use, before)
            yield replace(happening, is_dated=use.is_dated, is_vague=is_vague, is_creation=is_creation, writer=writer)
    if uses:
        own = [each for each in scalings if each.name == uses[-1].revision.name]
        if own and not own[-1].is_up and _is_being_recreated(workload, uses[-1].revision):
            own.pop()
        yield from (each for each in _pauses(subject, workload, uses[-1], own, now) if each.time >= since)


def news_of(history: History) -> str:
    """Of its present revision."""
    assert history.current
    current = history.current
    is_reuse = len(current.numbers) > 1 or any(each.created > current.created for each in history.revisions)
    return (_return_to(current, current.number) if is_reuse else "") + history.words_of(current)


def beginning_of(seen: datetime, workload: Document) -> datetime:
    """Of the revision that was seen then. With Recreate that is its write, which may have come a while before."""
    writes = (time for time, _ in _writers_of_the_template(workload)[:1])
    return next((time for time in writes if seen - _time_to_recreate(workload) <= time < seen), seen)


def writer_at(time: datetime, workload: Document) -> str:
    """Of its template. Empty if that manager has written again since, or another has taken its fields."""
    return next((name for written, name in _writers_of_the_template(workload) if abs(written - time) <= _A_MOMENT), "")


def last_touched(workload: Document) -> datetime | None:
    """Its controller writes its status in each rollout. None if its `managedFields` are gone."""
    times = (parse_time(manager.get("time")) for manager in mappings(workload["metadata"].get("managedFields")))
    return max(filter(None, times), default=None)


def _writer_of(use: _Use, uses: Sequence[_Use], workload: Document) -> str:
    """Of revisions that came seconds apart, a write made the first after it. One second has no order in it."""
    neighbours = [each.time for each in uses if each is not use]
    previous = max((time for time in neighbours if time < use.time), default=LONG_AGO)
    has_a_close_successor = any(use.time < time <= use.time + 2 * _A_MOMENT for time in neighbours)
    latest = use.time if has_a_close_successor else use.time + _A_MOMENT  # A controller's clock may lag.
    latest = max(
        latest, use.revision.created
    )  # With Recreate, it also has what was written while the old pods stopped.
    writes = _writers_of_the_template(workload)
    names = {name for time, name in writes if time > previous and use.time - _A_MOMENT <= time <= latest}
    return names.pop() if len(names) == 1 and use.is_dated and use.time not in neighbours else ""


def _words_of(use: _Use, before: _Use | None) -> str:
    if not before or before.revision is use.revision:
        return "created" if use.number <= 1 else "the revision before it is no longer kept"
    words = use.revision.words_since(before.revision)
    if _follows_a_gap(use, before) and not use.is_reuse:
        words = f"revision {use.number - 1} is no longer on record; since revision {before.number}: {words}"
    return (_return_to(use.revision, use.number) if use.is_reuse else "") + words


def _follows_a_gap(use: _Use, before: _Use) -> bool:
    return bool(before.number) and use.number > before.number + 1


def _return_to(revision: Revision, number: int) -> str:
    earlier = [each for each in revision.numbers if each < number]
    return f"back to revision {earlier[-1]}: " if earlier else "back to an earlier revision: "


def _uses_of_controller_revisions(stored: Sequence[Document], now: datetime) -> list[_Use]:
    """A rollback overwrites the number, and that is the only write that such an object gets."""
    revisions = [revision_from(each) for each in stored]
    uses = []
    for document, revision in zip(stored, revisions, strict=True):
        renumbered = last_write(document["metadata"].get("managedFields"), revision.created + _A_MOMENT)
        is_out_of_order = any(each.number < revision.number and each.created > revision.created for each in revisions)
        if renumbered or is_out_of_order:
            replaced = min((each.created for each in revisions if each.number > revision.number), default=now)
            uses.append(_Use(revision, 0, revision.created))
            uses.append(_Use(revision, revision.number, renumbered or replaced, bool(renumbered), is_reuse=True))
        else:
            uses.append(_Use(revision, revision.number, revision.created))
    return sorted(uses, key=lambda use: (use.time, use.number))


def _uses_of_replica_sets(
    workload: Document, revisions: Sequence[Revision], scalings: Sequence[_Scaling], now: datetime
) -> list[_Use]:
    """They are dated from the latest back, since each came before the next."""
    turns = sorted(((number, each) for each in revisions for number in each.numbers), key=lambda turn: turn[0])
    uses: list[_Use] = []
    while turns:
        number, revision = turns.pop()
        replaced = turns[-1][1].name if turns else ""
        earliest = max((each.created for _, each in turns), default=LONG_AGO)
        if number == revision.numbers[0]:
            use = _Use(revision, number, revision.created)
        else:
            # A write from before the replaced pods last started is the one that brought them, and no rollback.
            began = max([earliest, *(each.time for each in scalings if each.is_up and each.name == replaced)])
            written = max((time for time, _ in _writers_of_the_template(workload) if time > began), default=None)
            if uses:
                latest = until = uses[-1].time
            elif written:  # A later start is that of an autoscaler that has woken it.
                latest, until = written, written + _time_to_recreate(workload) + _A_MOMENT
            else:
                latest = max(earliest, _time_of_the_last_progress(workload) or now)
                until = latest + _A_MOMENT
            between = [each for each in scalings if earliest <= each.time < until]
            bound = _Use(revision, number, latest, is_dated=bool(written) and not uses, is_reuse=True)
            use = _dated(bound, replaced, between, workload)
        if turns and use.is_dated and _time_to_recreate(workload):
            soonest = max(earliest, use.time - _time_to_recreate(workload))
            writes = [] if uses else [time for time, _ in _writers_of_the_template(workload)[:1] if time > earliest]
            use = _from_the_stop(use, turns[-1], scalings, soonest, writes)
        uses.append(use)
    return uses[::-1]


def _from_the_stop(
    use: _Use, replaced: tuple[int, Revision], scalings: Sequence[_Scaling], soonest: datetime, writes: list[datetime]
) -> _Use:
    """Recreate stops the old pods first, and that is when the others begin to miss them."""
    number, revision = replaced
    last = next((each for each in reversed(scalings) if each.name == revision.name and each.time <= use.time), None)
    is_of_an_earlier_turn = last and last.hides_later_ones and number != revision.numbers[0] and last.time < use.time
    stops = [last.time] if last and not (last.is_up or is_of_an_earlier_turn) else []
    time = next((time for time in (*stops, *writes) if soonest <= time <= use.time), None)
    return replace(use, time=time) if time else replace(use, is_dated=False)


def _dated(rollback: _Use, replaced: str, scalings: Sequence[_Scaling], workload: Document) -> _Use:
    """Its sign is the start of the old pods. In a stuck rollout they run on, and an undo only stops the new ones."""
    revision = rollback.revision
    is_its_first_return = rollback.number == revision.numbers[1]
    own = [each for each in scalings if each.name == revision.name and each.time > revision.created + _A_MOMENT]
    usable = [each for each in scalings if is_its_first_return or not each.hides_later_ones]
    if starts := [each.time for each in usable if each.is_up and each in own]:
        return replace(rollback, time=max(starts), is_dated=True)
    if stops := [each.time for each in usable if not each.is_up and each.name == replaced]:
        # If the old pods had to start again, a rolling update stopped the new ones only afterwards.
        is_its_beginning = not own or bool(_time_to_recreate(workload))
        return replace(rollback, time=max(stops), is_dated=rollback.is_dated or is_its_beginning)
    return rollback


def _time_of_the_last_progress(workload: Document) -> datetime | None:
    conditions = mappings(mapping(workload.get("status")).get("conditions"))
    times = (parse_time(each.get("lastUpdateTime")) for each in conditions if each.get("type") == "Progressing")
    return next(filter(None, times), None)


def _time_to_recreate(workload: Document) -> timedelta:
    spec = mapping(workload.get("spec"))
    if mapping(spec.get("strategy")).get("type") != "Recreate":
        return timedelta()
    grace_period = mapping(mapping(spec.get("template")).get("spec")).get("terminationGracePeriodSeconds", 30)
    return timedelta(seconds=grace_period) + _TIME_TO_STOP


def _is_being_recreated(workload: Document, latest: Revision) -> bool:
    """Its next revision is made only once the old pods are gone."""
    spec = mapping(workload.get("spec"))
    has_a_new_template = without_hash(mapping(spec.get("template"))) != latest.template
    return bool(_time_to_recreate(workload) and has_a_new_template and spec.get("replicas", 1))


def _pauses(
    subject: Subject, workload: Document, present: _Use, scalings: Sequence[_Scaling], now: datetime
) -> Iterator[Happening]:
    """When the present revision was scaled to zero and back. For an earlier one, that may have been a rollout."""
    is_at_zero = False
    for scaling in scalings:
        is_its_start = (
            scaling.is_up and not is_at_zero and scaling.time <= present.time + _time_to_recreate(workload) + _A_MOMENT
        )
        if scaling.time > present.time and not is_its_start:
            is_at_zero = not scaling.is_up
            yield of_a_scaling(scaling.time, subject, to_zero=is_at_zero)
    if is_at_zero and mapping(workload.get("spec")).get("replicas", 1):  # A controller holds back events that repeat.
        yield replace(of_a_scaling(last_touched(workload) or now, subject, to_zero=False), is_dated=False)


def _scalings_in(events: Iterable[ClusterEvent]) -> Iterator[_Scaling]:
    """Of an event that has come several times, only the first and the last time are kept."""
    for event in events:
        if found := _SCALED.search(event.message):
            direction, name, was, now, was_too = found.groups()
            is_up = direction.lower() == "up"
            if (was or was_too or "0") == "0" if is_up else now == "0":
                yield _Scaling(event.time, name, is_up)
                if event.first_time < event.time and not event.is_combined:
                    yield _Scaling(event.first_time, name, is_up, hides_later_ones=event.repeats > 2)


def _writers_of_the_template(workload: Document) -> list[tuple[datetime, str]]:
    """Each manager with the time of its last write, latest first."""
    owners = writers_of_a_template(workload["metadata"].get("managedFields"))
    dated = ((parse_time(each.get("time")), str(each.get("manager", ""))) for each in owners)
    return sorted(((time, name) for time, name in dated if time), reverse=True)
