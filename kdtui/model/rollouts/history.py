"""The revisions of a workload, and which of them worked."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from enum import IntEnum, auto

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.json_values import Document, mapping
from kdtui.model.kubernetes.objects import Metadata, Object, Ref, Resource
from kdtui.model.kubernetes.pod import Container, Pod
from kdtui.model.kubernetes.template import Need, Template, images_of, needs_of, template_of, with_needs_renamed
from kdtui.model.masking.objects import masked_part, with_changes_marked
from kdtui.model.masking.text import masked_text
from kdtui.model.rollouts.differences import Change, changes_between, joined, phrases_of
from kdtui.model.rollouts.revisions import ROLLOUT_HASH, adapter_of
from kdtui.model.rollouts.settings import Settings, changed_keys, renamed_needs
from kdtui.model.verdict import Difference

_SHORT_RUN = timedelta(seconds=10)
_LONG_RUN = timedelta(minutes=10)  # After such a run, the kubelet too forgets the crashes before it.
# A run is held against the one that ended in the last crash. Between these multiples of it, nothing is known.
_OUT_OF_A_LOOP = 1.5
_PROVEN = 3
_WORTH_AN_AGE = timedelta(hours=1)
_CHANGE_CAUSE = "kubernetes.io/change-cause"
_EARLIER_NUMBERS = ("deployment.kubernetes.io/revision-history", "rollout.argoproj.io/revision-history")
_HASHES = ("pod-template-hash", ROLLOUT_HASH)
_OF_ITS_ROLE = "rollout.argoproj.io/ephemeral-metadata"  # The labels and annotations that a canary has for the time.


class Sighting(Struct, frozen=True):
    """How a template did when kdtui last saw its pods."""

    has_worked: bool | None
    last_start: datetime | None = None  # Of those that were ready.


class Revision(Struct, frozen=True):
    number: int
    name: str  # Of its ReplicaSet or ControllerRevision.
    created: datetime
    template: Document
    annotations: Mapping[str, str]
    has_worked: bool | None = None  # None: that cannot be known.
    was_rolled_back: bool = False  # Set only if no pod and no sighting tells how it did.
    was_last_heard_unready: bool = False  # And then its events fell silent, whether or not it became ready.
    last_start: datetime | None = None  # Of its pods that are ready, or that kdtui has seen so.
    pods_made: tuple[datetime, ...] = ()  # Oldest first. For a template that is used again, they date its return.
    settings: Mapping[str, Settings] = {}  # Of the ConfigMaps that have another name in another revision.

    @property
    def numbers(self) -> list[int]:
        """All that it has had. A rollback gives an old revision the next one, and only a ReplicaSet says so."""
        earlier = ",".join(self.annotations.get(key, "") for key in _EARLIER_NUMBERS).split(",")
        return [*(int(number) for number in earlier if number.isdecimal() and len(number) < 20), self.number]

    @property
    def is_ruled_out(self) -> bool:
        """As a way back. One that was rolled back need not have failed: Helm takes a whole release back."""
        return self.has_worked is False or self.was_rolled_back

    @property
    def images(self) -> list[str]:
        return list(dict.fromkeys(image for _, image in images_of(self.template.get("spec"))))

    @property
    def needs(self) -> tuple[Need, ...]:
        return needs_of(mapping(self.template.get("spec")))

    @property
    def change_cause(self) -> str:
        return masked_text(self.annotations.get(_CHANGE_CAUSE, ""))  # It is often a whole command line.

    def has_the_spec_of(self, other: "Revision") -> bool:
        ours, theirs = (template_of({"template": each.template}) for each in (self, other))
        return ours is not None and theirs is not None and ours.digest == theirs.digest

    def masked_beside(self, earlier: "Revision") -> tuple[Document, Document]:
        """The earlier template and this one, in which a hidden value that has changed says so."""
        before, after = masked_part("template", earlier.template), masked_part("template", self.template)
        return before, with_changes_marked(after, before, self.template, earlier.template)

    def changes_since(self, earlier: "Revision") -> list[Change]:
        return changes_between(earlier.template, self.template, self.masked_beside(earlier))

    def words_since(self, earlier: "Revision") -> str:
        """A ConfigMap that has only got a new name with its new content is told by that content."""
        renamed = renamed_needs(earlier.needs, self.needs)
        new_names = {(old.kind, old.name): new.name for old, new in renamed}
        changes = self.changes_since(replace(earlier, template=with_needs_renamed(earlier.template, new_names)))
        has_several = len(mapping(self.template.get("spec")).get("containers") or ()) > 1
        of_settings = [self._words_of_a_renaming(earlier, old, new) for old, new in renamed]
        return joined([*of_settings, *phrases_of(changes, names_containers=has_several)])

    def _words_of_a_renaming(self, earlier: "Revision", old: Need, new: Need) -> str:
        before, after = earlier.settings.get(old.name), self.settings.get(new.name)
        is_known = new.kind == kinds.CONFIG_MAP and before is not None and after is not None
        keys = changed_keys(before or {}, after or {}) if is_known else {}
        if not (phrases := [words for key, words in keys.items() if new.reads(key)]):
            return f"{new.kind.name} {old.name} → {new.name}"
        return f"ConfigMap/{new.name} {joined(phrases)}"


class History(Struct, frozen=True):
    ref: Ref
    workload: Document  # As it was read.
    revisions: list[Revision]  # Newest first.
    current: Revision | None  # None until the controller has made one of the present template.
    is_failing: bool = False
    stable: Revision | None = None  # Of an Argo Rollout: the last that it rolled out in full.

    def before(self, revision: Revision) -> Revision | None:
        """The one that it replaced. Where a rollback has erased that one's number, it goes by their creation."""
        others = [each for each in self.revisions if each is not revision]
        lower = {number: each for each in others for number in each.numbers if number < revision.number}
        older = (each for each in others if each.created < revision.created)
        return lower[max(lower)] if lower else max(older, key=lambda each: each.created, default=None)

    def changes_in(self, revision: Revision) -> list[Change]:
        earlier = self.before(revision)
        return revision.changes_since(earlier) if earlier else []

    def words_of(self, revision: Revision) -> str:
        earlier = self.before(revision)
        return revision.words_since(earlier) if earlier else ""

    def words_when_made(self, revision: Revision) -> str:
        """One that a rollback has brought back first came after another revision than it follows now."""
        older = [each for each in self.revisions if each.created < revision.created]
        if len(revision.numbers) == 1 or not older:
            return self.words_of(revision) if older else ""
        replaced = next((each for each in older if revision.numbers[0] - 1 in each.numbers), None)
        return revision.words_since(replaced or max(older, key=lambda each: each.created))

    def replaced_at(self, revision: Revision, number: int | None = None) -> datetime | None:
        """When its turn with that number ended, which is by default its last.

        None if its successor is an old revision used again, whose age says nothing of that.
        """
        number = revision.number if number is None else number
        turns = ((turn, each) for each in self.revisions for turn in each.numbers if turn > number)
        turn, successor = min(turns, key=lambda pair: pair[0], default=(0, None))
        is_new = successor is not None and turn == successor.numbers[0] and successor.created >= revision.created
        return successor.created if successor and is_new else None

    @property
    def returned_at(self) -> datetime | None:
        """When the present revision came, if it is an old one used again and its pods tell that."""
        current = self.current
        if not (current and current.pods_made) or self.rolled_out_at:
            return None
        # In a rollout that got stuck and was undone, the pods ran on from its turn before.
        oldest = current.pods_made[0]
        is_of_this_turn = all(each.created < oldest for each in self.revisions if each is not current)
        return oldest if is_of_this_turn else None

    def undone_by(self, revision: Revision) -> datetime | None:
        """A time by which a rollback to the present revision had replaced it: that of the first pod made since.

        None unless the present revision works, since the pods that failed in between could else be its own.
        """
        current = self.current
        is_the_latest_made = all(each.created <= revision.created for each in self.revisions)
        if not (current and current.has_worked and is_the_latest_made and self.before(current) is revision):
            return None
        return next((made for made in current.pods_made if made > revision.created), None)

    @property
    def is_rolled_back(self) -> bool:
        replaced = self.current and self.before(self.current)
        return bool(replaced and _was_undone(replaced, self.revisions))

    @property
    def rolled_out_at(self) -> datetime | None:
        """When the present revision came. None if it is an old one used again, whose age says nothing of that."""
        current = self.current
        if not current or len(current.numbers) > 1 or any(each.created > current.created for each in self.revisions):
            return None
        return current.created

    def latest_change(self, now: datetime) -> Difference | None:
        """From the way back to the present revision."""
        current, earlier = self.current, self.way_back
        if not (current and earlier):
            return None
        age = now - (self.rolled_out_at or now)
        before, after = (template_of({"template": revision.template}) for revision in (earlier, current))
        is_only_a_restart = before is not None and after is not None and before.is_kept_by(after)
        is_safe = earlier.has_worked or not (earlier.is_ruled_out or self.is_rolled_back)
        return Difference(
            since=earlier.number,
            words=current.words_since(earlier),
            made=self.rolled_out_at,
            age=age if age > _WORTH_AN_AGE else None,
            can_be_undone=is_safe and not is_only_a_restart,
            has_the_same_spec=current.has_the_spec_of(earlier),
            needed_before=frozenset((need.kind.name, need.name) for need in (before.needs if before else ())),
            last_good_start=None if earlier.is_ruled_out else earlier.last_start or earlier.created,
        )

    @property
    def way_back(self) -> Revision | None:
        """The newest that is known to have worked. Else the newest that is not ruled out. Else the newest."""
        if self.stable and self.stable is not self.current and not self.stable.is_ruled_out:
            return self.stable
        earlier = [revision for revision in self.revisions if revision is not self.current]
        return min(earlier, key=_risk_of, default=None)

    @property
    def renamed_config_maps(self) -> set[str]:
        """Those whose content tells what a revision changed."""
        pairs = [(self.way_back, self.current), *((self.before(each), each) for each in self.revisions)]
        renamed = (pair for old, new in pairs if old and new for pair in renamed_needs(old.needs, new.needs))
        return {need.name for pair in renamed for need in pair if need.kind == kinds.CONFIG_MAP}

    def with_revisions(self, revisions: list[Revision]) -> "History":
        """The same ones, of which more is known."""
        by_name = {revision.name: revision for revision in revisions}
        current, stable = (each and by_name[each.name] for each in (self.current, self.stable))
        return replace(self, revisions=revisions, current=current, stable=stable)


def identity_of(template: Template) -> Hashable:
    """The same for a workload and for its revision, which has a label more."""
    return template.digest, tuple(sorted((key, str(value)) for key, value in template.annotations.items()))


def history_of(
    ref: Ref,
    workload: Document,
    stored: Sequence[Document],
    pods: Sequence[Pod],
    now: datetime,
    seen: Mapping[Hashable, Sighting],
) -> History:
    """`stored` are ReplicaSets or ControllerRevisions. `seen` is by the identity of a template."""
    own = [each for each in stored if any(owner.uid == ref.uid for owner in _metadata(each).owner_references)]
    plain = sorted(map(revision_from, own), key=lambda revision: revision.number, reverse=True)
    adapter, status = adapter_of(ref), Resource(status=workload.get("status"))
    stable = _with_hash(adapter.stable_hash(status), plain)
    if current_hash := adapter.current_hash(status):
        current = _with_hash(current_hash, plain)
    else:
        present = without_hash(mapping(mapping(workload.get("spec")).get("template")))
        current = next((each for each in plain if each.template == present), None)
    revisions = []
    for revision in plain:
        own_pods = [pod for pod in pods if is_of(pod, revision) and pod.is_live]
        template = template_of({"template": revision.template})
        sighting = seen.get(identity_of(template)) if template else None
        has_worked = _has_worked(own_pods, now, sighting)
        was_rolled_back = not (own_pods or sighting) and _was_undone(revision, plain)
        is_promoted = revision is stable and has_worked is None and not was_rolled_back
        known = replace(
            revision,
            has_worked=is_promoted or has_worked,
            was_rolled_back=was_rolled_back,
            last_start=last_start_of(own_pods) or (sighting.last_start if sighting else None),
            pods_made=tuple(sorted(pod.metadata.created for pod in own_pods)),
        )
        revisions.append(known)
    return History(ref, workload, plain, current, stable=stable).with_revisions(revisions)


def without_hash(template: Document) -> Document:
    """Also without what only says how a revision is stored."""
    metadata = {key: value for key, value in mapping(template.get("metadata")).items() if value is not None}
    if "labels" in metadata:
        metadata["labels"] = {key: value for key, value in metadata["labels"].items() if key not in _HASHES}
    return {"metadata": metadata, "spec": template.get("spec")}


def last_start_of(pods: Iterable[Pod]) -> datetime | None:
    """Of those that are ready."""
    return max(filter(None, (pod.running_since for pod in pods if pod.ready)), default=None)


class _Risk(IntEnum):
    """Of going back to a revision, from the least to the greatest."""

    WORKED = auto()
    UNKNOWN = auto()
    LAST_HEARD_UNREADY = auto()
    RULED_OUT = auto()


def _risk_of(revision: Revision) -> _Risk:
    if revision.is_ruled_out:
        return _Risk.RULED_OUT
    if revision.has_worked:
        return _Risk.WORKED
    return _Risk.LAST_HEARD_UNREADY if revision.was_last_heard_unready else _Risk.UNKNOWN


def _with_hash(revision_hash: str, revisions: Sequence[Revision]) -> Revision | None:
    return next((each for each in revisions if revision_hash and each.name.endswith(f"-{revision_hash}")), None)


def _was_undone(revision: Revision, all_revisions: Sequence[Revision]) -> bool:
    """An older revision took its place, and that was not the retry of one that had itself been undone."""
    older = _older_successors(revision, revision.number, all_revisions)
    return any(not _is_a_retry(each, revision.number + 1, all_revisions) for each in older)


def _is_a_retry(revision: Revision, number: int, all_revisions: Sequence[Revision]) -> bool:
    """It got that number after it had been undone."""
    earlier = [each for each in revision.numbers if each < number]
    return bool(earlier and _older_successors(revision, earlier[-1], all_revisions))


def _older_successors(revision: Revision, number: int, all_revisions: Sequence[Revision]) -> list[Revision]:
    """Those that took its place when it had that number."""
    successors = (each for each in all_revisions if number + 1 in each.numbers)
    return [each for each in successors if (each.created, each.numbers[0]) < (revision.created, revision.numbers[0])]


def _metadata(document: Document) -> Metadata:
    return msgspec.convert(document, Object).metadata


def revision_from(stored: Document) -> Revision:
    metadata = _metadata(stored)
    spec = mapping(mapping(stored.get("data")).get("spec") or stored.get("spec"))
    annotations = mapping(stored["metadata"].get("annotations"))
    return Revision(
        number=stored.get("revision") or metadata.revision,
        name=metadata.name,
        created=metadata.created,
        template=_without_its_role(without_hash(mapping(spec.get("template"))), annotations.get(_OF_ITS_ROLE)),
        annotations=annotations,
    )


def _without_its_role(template: Document, of_its_role: str | None) -> Document:
    metadata = dict(template["metadata"])
    with suppress(msgspec.DecodeError):
        for part, added in msgspec.json.decode(of_its_role or "{}", type=dict[str, Document | None]).items():
            own = {key: value for key, value in mapping(metadata.pop(part, None)).items() if key not in (added or ())}
            metadata |= {part: own} if own else {}
    return template | {"metadata": metadata}


def _has_worked(pods: Sequence[Pod], now: datetime, seen: Sighting | None) -> bool | None:
    if (told := what_pods_show([pod for pod in pods if pod.ready], now)) is not None:
        return told
    if any(pod.ready for pod in pods):
        return None
    if any(container.crash for pod in pods for container in pod.containers):
        return False
    if seen:
        return seen.has_worked
    return False if pods else None


def is_of(pod: Pod, revision: Revision) -> bool:
    """A StatefulSet's pods bear their revision's name, and the others only its hash."""
    labels = pod.metadata.labels
    label = next(filter(None, map(labels.get, ("controller-revision-hash", *_HASHES))), None)
    return label in (revision.name, revision.name.rpartition("-")[2])


def what_pods_show(ready_pods: Iterable[Pod], now: datetime) -> bool | None:
    """Whether their revision works. With no probe a pod is ready between its crashes, but one crash is no loop."""
    containers: list[Container] = []
    for pod in ready_pods:
        if not any(_may_crash_again(container, now, _PROVEN) for container in pod.containers):
            return True
        containers += pod.containers
    restarted = (container for container in containers if container.status.restart_count > 1)
    return False if any(_may_crash_again(container, now, _OUT_OF_A_LOOP) for container in restarted) else None


def _may_crash_again(container: Container, now: datetime, margin: float) -> bool:
    """It has crashed soon after a start, and has not yet run `margin` times as long as it did then."""
    crash = container.crash
    if not (crash and crash.ended_at):
        return False
    lasted = crash.exit.lasted if crash.exit else timedelta()
    running = container.status.state.running
    since = running.started_at if running and running.started_at else now
    return lasted < _LONG_RUN and now - since < min(max(margin * lasted, _SHORT_RUN), _LONG_RUN)
