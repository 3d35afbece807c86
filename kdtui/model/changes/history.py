"""The revisions of a Deployment, StatefulSet or DaemonSet, and which of them worked."""

from collections.abc import Hashable, Mapping, Sequence
from datetime import datetime, timedelta

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from kdtui.model import kinds
from kdtui.model.changes.differences import Change, changes_between, in_words
from kdtui.model.masking import masked_literal, masked_template
from kdtui.model.objects import Document, Metadata, Object, Ref
from kdtui.model.pod import Pod
from kdtui.model.relations.edges import mapping
from kdtui.model.template import Template, images_of, template_of

REVISED = (kinds.DEPLOYMENT, kinds.STATEFUL_SET, kinds.DAEMON_SET)

_RECENTLY = timedelta(minutes=10)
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
        return masked_literal("", self.annotations.get(_CHANGE_CAUSE, ""))  # It is often a whole command line.

    def changes_since(self, earlier: "Revision") -> list[Change]:
        shown = masked_template(earlier.template), masked_template(self.template)
        return changes_between(earlier.template, self.template, shown)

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
    seen: Mapping[Hashable, bool],
) -> History:
    """`stored` are ReplicaSets or ControllerRevisions. `seen` says which templates kdtui has seen working."""
    own = [each for each in stored if any(owner.uid == ref.uid for owner in _metadata(each).owner_references)]
    plain = sorted(map(_revision, own), key=lambda revision: revision.number, reverse=True)
    undone = {number - 1 for revision in plain for number in _numbers_of_rollbacks(revision, plain)}
    revisions = [replace(each, has_worked=_has_worked(each, pods, now, seen, each.number in undone)) for each in plain]
    present = without_hash(mapping(mapping(workload.get("spec")).get("template")))
    return History(ref, workload, revisions, next((each for each in revisions if each.template == present), None))


def without_hash(template: Document) -> Document:
    """Also without what only says how a revision is stored."""
    metadata = {key: value for key, value in mapping(template.get("metadata")).items() if value is not None}
    if "labels" in metadata:
        metadata["labels"] = {key: value for key, value in metadata["labels"].items() if key != "pod-template-hash"}
    return {"metadata": metadata, "spec": template.get("spec")}


def _numbers_of_rollbacks(revision: Revision, all_revisions: Sequence[Revision]) -> list[int]:
    """Those that it got by being used again."""
    predecessors = (each for each in all_revisions if each.number == revision.number - 1)
    follows_a_younger_one = any(each.created > revision.created for each in predecessors)
    return revision.numbers[1:] or ([revision.number] if follows_a_younger_one else [])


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
    revision: Revision, pods: Sequence[Pod], now: datetime, seen: Mapping[Hashable, bool], was_undone: bool
) -> bool | None:
    own = [pod for pod in pods if is_of(pod, revision) and not (pod.deleting or pod.finished)]
    if any(pod.ready and not has_just_crashed(pod, now) for pod in own):
        return True
    if any(has_just_crashed(pod, now) for pod in own):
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


def has_just_crashed(pod: Pod, now: datetime) -> bool:
    """With no probe, a pod is ready between its crashes."""
    ends = (container.crash.ended_at for container in pod.containers if container.crash)
    return any(end and now - end < _RECENTLY for end in ends)
