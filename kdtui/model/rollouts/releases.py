"""A Helm release: its objects, its hooks, and its revisions as the metadata of Helm's own Secrets has them."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta

from msgspec import Struct

from kdtui.model.kubernetes.json_values import Document, mapping
from kdtui.model.kubernetes.objects import Metadata, Ref, writers_of_content
from kdtui.model.rollouts.history import History, Revision
from kdtui.model.spec import Target, is_no_part_of_a_deploy
from kdtui.model.time import parse_time, rfc3339

_HELM = "helm"  # Its name in `managedFields`.
_HAVE_BEEN_DEPLOYED = ("deployed", "superseded")
_ONE_UPGRADE = timedelta(seconds=20)
_A_MOMENT = timedelta(seconds=3)  # From Helm's write to the new ReplicaSet and its pod.
_LABELS_OF_A_RELEASE = ("app.kubernetes.io/instance", "release")


class ReleaseRevision(Struct, frozen=True):
    number: int
    record: Metadata  # Of its Secret.
    replaced: datetime | None  # When the next one was made.

    @property
    def status(self) -> str:
        """Helm's word, such as "deployed", "failed" or "pending-upgrade"."""
        return self.record.labels.get("status", "unknown")

    @property
    def created(self) -> datetime:
        return self.record.created

    def covers(self, time: datetime) -> bool:
        return self.created <= time and (self.replaced is None or time < self.replaced)


class Undone(Struct, frozen=True):
    """What a rollback of the release is to take back."""

    first_write: datetime
    history: History | None = None  # Of a workload, which is to have the template of `target` again.
    target: Revision | None = None
    proven_until: datetime | None = None  # Set if configuration is in doubt: when a pod that worked last started.
    others: Sequence[History] = ()  # Of the release's other workloads, which a rollback of it takes along.

    def is_as_deployed_by(self, revision: ReleaseRevision, *, is_the_last: bool) -> bool:
        """Helm says "superseded" of a bad revision as of a good one, so it takes evidence that this one worked."""
        history, target = self.history, self.target
        if not (history and target):
            return True
        if any(_may_have_failed_under(revision, other) for other in self.others):
            return False
        if revision.covers(target.created):  # Unless the first that was made then is another, Helm made it.
            return made_during(revision, [history])[0][1].has_the_spec_of(target)
        # Helm has applied that revision, so if the template was the same before and after, the revision has it.
        end = revision.replaced or self.first_write
        if end - revision.created < _ONE_UPGRADE:  # A change at its very end may be its own, and not the next one's.
            end += _A_MOMENT
        has_kept_it = any(began < revision.created and end <= ended for began, ended in _turns_of(target, history))
        has_worked = revision.covers(self.proven_until) if self.proven_until else is_the_last
        return has_kept_it and has_worked


def _may_have_failed_under(revision: ReleaseRevision, history: History) -> bool:
    """The revision made a template that failed, or left one in place."""
    failed = (each for each in history.revisions if each.is_ruled_out or each.was_last_heard_unready)
    return any(revision.covers(each.created) or _outlasted(each, revision, history) for each in failed)


def _outlasted(template: Revision, revision: ReleaseRevision, history: History) -> bool:
    """If no time of its end is on record, it may have lasted until Helm's last write.

    The present one does not count, since its pods may be unready only because another workload is down.
    """
    if template is history.current or template.created > revision.created or not revision.replaced:
        return False
    if len(template.numbers) > 1:
        return any(began < revision.replaced <= ended for began, ended in _turns_of(template, history))
    ended = _end_of_its_last_turn(template, history) or written_by_helm_at(history.workload)
    return ended is not None and ended >= revision.replaced


def _turns_of(target: Revision, history: History) -> Iterator[tuple[datetime, datetime]]:
    """Times between which it surely was the template. A return to an old template leaves no time on record."""
    first, last = target.numbers[0], target.number
    ended = _end_of_its_last_turn(target, history)
    first_ended = ended if first == last else history.replaced_at(target, first)
    # A ControllerRevision keeps only its last number, so one that was made meanwhile is the sign of a return.
    if first_ended and not any(target.created < each.created < first_ended for each in history.revisions):
        yield target.created, first_ended
    # Its pods show its return, if they started after the template that it then replaced was made.
    replaced = next((each for each in history.revisions if each.numbers[0] == last - 1), None)
    if ended and first != last and replaced and target.last_start and target.last_start > replaced.created:
        yield target.last_start, ended


def _end_of_its_last_turn(target: Revision, history: History) -> datetime | None:
    is_the_last_but_one = history.current is not None and history.current.number == target.number + 1
    return history.replaced_at(target) or (history.returned_at if is_the_last_but_one else None)


def records_of(release: str) -> str:
    """The label selector of its Secrets."""
    return f"owner=helm,name={release}"


def release_revisions(records: Iterable[Metadata]) -> list[ReleaseRevision]:
    """Newest first."""
    versions = ((record.labels.get("version", ""), record) for record in records)
    numbered = {int(version): record for version, record in versions if version.isdecimal() and len(version) < 19}
    revisions: list[ReleaseRevision] = []
    for number, record in sorted(numbered.items(), reverse=True):
        replaced = revisions[-1].created if revisions else None
        revisions.append(ReleaseRevision(number, record, replaced))
    return revisions


def as_a_document(release: Ref, revisions: Sequence[ReleaseRevision]) -> Document:
    """For the viewers of an object."""
    history = [{"revision": each.number, "status": each.status, "created": rfc3339(each.created)} for each in revisions]
    return {
        "kind": release.kind,
        "metadata": {"name": release.name, "namespace": release.namespace},
        "history": history,
    }


def is_member(metadata: Metadata, release: str, home: str) -> bool:
    """`home` is empty for a release in any namespace. A Deployment copies its annotations to its ReplicaSets."""
    marks = metadata.annotations
    is_at_home = home in ("", metadata.namespace, marks.release_namespace)
    return marks.release == release and is_at_home and not any(each.controller for each in metadata.owner_references)


def hooks_among(candidates: Iterable[Metadata], release: str, latest: ReleaseRevision | None) -> list[Metadata]:
    """Those of its latest install or upgrade. Helm does not mark them, and leaves earlier ones where they are."""
    hooks = sorted((each for each in candidates if _is_a_hook_of(each, release)), key=lambda hook: hook.created)
    if latest:
        return [hook for hook in hooks if hook.created >= latest.created]
    # A chart that keeps the hooks of each upgrade ends their names with a number or a hash.
    newest = {hook.name.rpartition("-")[0] if _is_numbered(hook) else hook.name: hook for hook in hooks}
    return list(newest.values())


def made_during(revision: ReleaseRevision, histories: Sequence[History]) -> list[tuple[History, Revision]]:
    """The workloads' revisions. One that is used again keeps its first age, and so is not among them."""
    made = [(history, each) for history in histories for each in history.revisions if revision.covers(each.created)]
    return sorted(made, key=lambda pair: (pair[1].created, pair[1].numbers[0]))


def revision_to_go_back_to(
    undone: Undone, revisions: Sequence[ReleaseRevision], bad: ReleaseRevision
) -> ReleaseRevision | None:
    earlier = [each for each in revisions if each.number < bad.number and each.status in _HAVE_BEEN_DEPLOYED]
    return next((each for each in earlier if undone.is_as_deployed_by(each, is_the_last=each is earlier[0])), None)


def replaced_by_helm_at(target: Revision, history: History) -> datetime | None:
    """When Helm put another template in the place of `target`. None if someone else did."""
    by_helm = written_by_helm_at(history.workload)
    replaced = history.replaced_at(target) or min(
        filter(None, [by_helm, by_helm and history.returned_at]), default=None
    )
    if not (by_helm and replaced) or replaced <= by_helm:
        return replaced
    others = (each for each in _writers(history.workload) if each.get("manager") != _HELM and _has_a_template(each))
    return None if any((parse_time(each.get("time")) or by_helm) >= by_helm for each in others) else replaced


def written_by_helm_at(document: Document) -> datetime | None:
    times = (parse_time(each.get("time")) for each in _writers(document) if each.get("manager") == _HELM)
    return max(filter(None, times), default=None)


def _writers(document: Document) -> list[Document]:
    return writers_of_content(document["metadata"].get("managedFields"))


def _has_a_template(manager: Document) -> bool:
    return "f:template" in mapping(mapping(manager.get("fieldsV1")).get("f:spec"))


def _is_a_hook_of(metadata: Metadata, release: str) -> bool:
    moments = tuple(metadata.annotations.hook.replace(",", " ").split())
    if not moments or is_no_part_of_a_deploy(Target(hooks=moments)) or metadata.owner_references:
        return False
    named = next(filter(None, map(metadata.labels.get, _LABELS_OF_A_RELEASE)), None)
    return named == release if named else metadata.name.startswith(f"{release}-")


def _is_numbered(hook: Metadata) -> bool:
    return any(map(str.isdecimal, hook.name.rpartition("-")[2]))
