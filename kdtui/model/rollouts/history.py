"""The revisions of a Deployment, StatefulSet or DaemonSet, and which of them worked."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from datetime import datetime, timedelta

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from kdtui.model.kubernetes.json_values import Document, mapping
from kdtui.model.kubernetes.objects import Metadata, Object, Ref
from kdtui.model.kubernetes.pod import Container, Pod
from kdtui.model.kubernetes.template import Template, images_of, template_of
from kdtui.model.masking.objects import masked_part, with_changes_marked
from kdtui.model.masking.text import masked_text
from kdtui.model.rollouts.differences import Change, changes_between, in_words
from kdtui.model.verdict import Difference

_SHORT_RUN = timedelta(seconds=10)
_LONG_RUN = timedelta(minutes=10)  # After such a run, the kubelet too forgets the crashes before it.
_WORTH_AN_AGE = timedelta(hours=1)
_CHANGE_CAUSE = "kubernetes.io/change-cause"
_EARLIER_NUMBERS = "deployment.kubernetes.io/revision-history"


class Revision(Struct, frozen=True):
    number: int
    name: str  # Of its ReplicaSet or ControllerRevision.
    created: datetime
    template: Document
    annotations: Mapping[str, str]
    has_worked: bool | None = None  # None: that cannot be known.

    @property
    def numbers(self) -> list[int]:
        """All that it has had. A rollback gives an old revision the next one, and only a ReplicaSet says so."""
        earlier = self.annotations.get(_EARLIER_NUMBERS, "").split(",")
        return [*(int(number) for number in earlier if number.isdecimal() and len(number) < 20), self.number]

    @property
    def images(self) -> list[str]:
        return list(dict.fromkeys(image for _, image in images_of(self.template.get("spec"))))

    @property
    def change_cause(self) -> str:
        return masked_text(self.annotations.get(_CHANGE_CAUSE, ""))  # It is often a whole command line.

    def masked_beside(self, earlier: "Revision") -> tuple[Document, Document]:
        """The earlier template and this one, in which a hidden value that has changed says so."""
        before, after = masked_part("template", earlier.template), masked_part("template", self.template)
        return before, with_changes_marked(after, before, self.template, earlier.template)

    def changes_since(self, earlier: "Revision") -> list[Change]:
        return changes_between(earlier.template, self.template, self.masked_beside(earlier))

    def words_since(self, earlier: "Revision") -> str:
        has_several = len(mapping(self.template.get("spec")).get("containers") or ()) > 1
        return in_words(self.changes_since(earlier), names_containers=has_several)


class History(Struct, frozen=True):
    ref: Ref
    workload: Document  # As it was read.
    revisions: list[Revision]  # Newest first.
    current: Revision | None  # None until the controller has made one of the present template.
    is_failing: bool = False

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

    def replaced_at(self, revision: Revision) -> datetime | None:
        """None if its successor is an old revision used again, whose age says nothing of that."""
        later = [each for each in self.revisions if each.number > revision.number]
        return later[-1].created if later and later[-1].created >= revision.created else None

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
        is_safe = earlier.has_worked or (earlier.has_worked is None and not self.is_rolled_back)
        return Difference(
            since=earlier.number,
            words=current.words_since(earlier),
            made=self.rolled_out_at,
            age=age if age > _WORTH_AN_AGE else None,
            can_be_undone=is_safe and not is_only_a_restart,
            needed_before=frozenset((need.kind.name, need.name) for need in (before.needs if before else ())),
        )

    @property
    def way_back(self) -> Revision | None:
        """The newest that is known to have worked. Else the newest not known to have failed. Else the newest."""
        earlier = [revision for revision in self.revisions if revision is not self.current]
        return min(earlier, key=lambda revision: (True, None, False).index(revision.has_worked), default=None)


def identity_of(template: Template) -> Hashable:
    """The same for a workload and for its revision, which has a label more."""
    return template.digest, tuple(sorted((key, str(value)) for key, value in template.annotations.items()))


def history_of(
    ref: Ref,
    workload: Document,
    stored: Sequence[Document],
    pods: Sequence[Pod],
    now: datetime,
    seen: Mapping[Hashable, bool | None],
) -> History:
    """`stored` are ReplicaSets or ControllerRevisions. `seen` says which templates kdtui has seen working."""
    own = [each for each in stored if any(owner.uid == ref.uid for owner in _metadata(each).owner_references)]
    plain = sorted(map(_revision, own), key=lambda revision: revision.number, reverse=True)
    revisions = [
        replace(each, has_worked=_has_worked(each, pods, now, seen, _was_undone(each, plain))) for each in plain
    ]
    present = without_hash(mapping(mapping(workload.get("spec")).get("template")))
    return History(ref, workload, revisions, next((each for each in revisions if each.template == present), None))


def without_hash(template: Document) -> Document:
    """Also without what only says how a revision is stored."""
    metadata = {key: value for key, value in mapping(template.get("metadata")).items() if value is not None}
    if "labels" in metadata:
        metadata["labels"] = {key: value for key, value in metadata["labels"].items() if key != "pod-template-hash"}
    return {"metadata": metadata, "spec": template.get("spec")}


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


def _revision(stored: Document) -> Revision:
    metadata = _metadata(stored)
    spec = mapping(mapping(stored.get("data")).get("spec") or stored.get("spec"))
    return Revision(
        number=stored.get("revision") or metadata.revision,
        name=metadata.name,
        created=metadata.created,
        template=without_hash(mapping(spec.get("template"))),
        annotations=mapping(stored["metadata"].get("annotations")),
    )


def _has_worked(
    revision: Revision, pods: Sequence[Pod], now: datetime, seen: Mapping[Hashable, bool | None], was_undone: bool
) -> bool | None:
    own = [pod for pod in pods if is_of(pod, revision) and not (pod.deleting or pod.finished)]
    if (told := what_pods_show([pod for pod in own if pod.ready], now)) is not None:
        return told
    if any(pod.ready for pod in own):
        return None
    if any(container.crash for pod in own for container in pod.containers):
        return False
    template = template_of({"template": revision.template})
    if template and identity_of(template) in seen:
        return seen[identity_of(template)]
    return False if own or was_undone else None


def is_of(pod: Pod, revision: Revision) -> bool:
    """A StatefulSet's pods bear their revision's name, and the others only its hash."""
    labels = pod.metadata.labels
    label = labels.get("controller-revision-hash") or labels.get("pod-template-hash")
    return label in (revision.name, revision.name.rpartition("-")[2])


def what_pods_show(ready_pods: Iterable[Pod], now: datetime) -> bool | None:
    """Whether their revision works. With no probe a pod is ready between its crashes, but one crash is no loop."""
    restarts = []
    for pod in ready_pods:
        shaky = [container for container in pod.containers if _may_crash_again(container, now)]
        if not shaky:
            return True
        restarts += [container.status.restart_count for container in shaky]
    return False if any(count > 1 for count in restarts) else None


def _may_crash_again(container: Container, now: datetime) -> bool:
    """It has crashed soon after a start, and has not yet run for much longer than it did then."""
    crash = container.crash
    if not (crash and crash.ended_at):
        return False
    lasted = crash.exit.lasted if crash.exit else timedelta()
    running = container.status.state.running
    since = running.started_at if running and running.started_at else now
    return lasted < _LONG_RUN and now - since < min(max(3 * lasted, _SHORT_RUN), _LONG_RUN)
