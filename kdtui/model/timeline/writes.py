"""Who has written an object, and when. The cluster keeps the time of each manager's last write, and no old value."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from kdtui.model.events import Happening, Sort, Subject
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.json_values import Document, mapping
from kdtui.model.kubernetes.objects import writers_of_content
from kdtui.model.rollouts.settings import created_at
from kdtui.model.time import parse_time
from kdtui.model.timeline.happenings import of_a_revision, of_a_write

POLICIES = (kinds.NETWORK_POLICY, kinds.DISRUPTION_BUDGET, kinds.QUOTA)
WRITTEN_KINDS = (kinds.SERVICE, kinds.INGRESS, *kinds.ROUTES, *POLICIES, kinds.AUTOSCALER, kinds.CRON_JOB)
"""Beside configuration, the kinds whose writes are told."""

_MOST_FIELDS = 3  # To name more would say little of which one has changed.
_TIME_TO_ARRIVE = timedelta(minutes=2)  # In a mounted ConfigMap.
_SILENCE = timedelta(seconds=30)
_IN_EVERY_NAMESPACE = "kube-root-ca.crt"


def writes_since(since: datetime, subject: Subject, document: Document) -> Iterator[Happening]:
    if subject.ref.name == _IN_EVERY_NAMESPACE:
        return
    sort = Sort.CONFIG if subject.ref.is_a(*kinds.CONFIGURATION) else Sort.WRITE
    created = created_at(document)
    managers = writers_of_content(document["metadata"].get("managedFields"))
    writes = [(time, each) for each in managers if (time := parse_time(each.get("time")))]
    if created >= since:
        creator = next((str(each.get("manager", "")) for time, each in writes if time <= created), "")
        yield replace(of_a_write(created, subject, sort, "created"), writer=creator, is_creation=True)
    for time, manager in writes:
        if time > created and time >= since:
            happening = of_a_write(time, subject, sort, _words_of(manager))
            yield replace(happening, writer=str(manager.get("manager", "")), is_vague=True)


def overwritten_writes(happenings: Sequence[Happening], now: datetime) -> Iterator[Happening]:
    """A mend erases the record of the write that it has undone, and trouble then seems to have come from nowhere.

    So where trouble began with no change before it, and stopped after a write to one object, that object is named.
    """
    changes = [each for each in happenings if each.is_a_change and not each.is_creation]
    troubles = [each for each in happenings if each.sort in (Sort.CRASH, Sort.ERROR) and each.count > 1]
    ended = [each for each in troubles if now - each.latest > _SILENCE]
    for write in (each for each in changes if each.sort is not Sort.REVISION and each.writer) if ended else ():
        stopped = (each for each in ended if -_SILENCE <= each.latest - write.time <= _TIME_TO_ARRIVE)
        began = min((each.time for each in stopped if each.time < write.time), default=None)
        if not began:
            continue
        has_another_cause = any(timedelta() <= began - each.time <= _TIME_TO_ARRIVE for each in changes)
        has_another_mend = any(each is not write and abs(each.time - write.time) <= _SILENCE for each in changes)
        if not (has_another_cause or has_another_mend):
            words = "may have been changed at this time: the trouble that began here stopped after its last write"
            yield Happening(began, write.subject, write.sort, f"before {write.key}", detail=words, is_dated=False)


def of_a_release(subject: Subject, record: Document) -> Happening:
    """`record` is one of Helm's Secrets."""
    labels = record["metadata"]["labels"]
    number = int(labels["version"])
    status = str(labels.get("status")).replace("superseded", "deployed")  # As it was at its own time.
    happening = of_a_revision(created_at(record), subject, number, status)
    is_vague = status.startswith("pending")
    return replace(happening, key=record["metadata"]["uid"], writer="helm", is_creation=number == 1, is_vague=is_vague)


def release_of(secret: Document) -> str:
    """Empty unless it is Helm's record of a release."""
    labels = mapping(secret["metadata"].get("labels"))
    is_a_record = labels.get("owner") == "helm" and str(labels.get("version")).isdecimal()
    return str(labels.get("name", "")) if is_a_record else ""


def _words_of(manager: Document) -> str:
    """It owns what it has written at any time. Its last write changed some of that, or removed another field."""
    owned = mapping(manager.get("fieldsV1"))
    parts = (mapping(owned.get(f"f:{part}")) for part in ("data", "binaryData", "spec"))
    fields = list(dict.fromkeys(path for part in parts for path in _paths_in(part)))
    return f"written (likely {' or '.join(fields)})" if 0 < len(fields) <= _MOST_FIELDS else "written"


def _paths_in(owned: Document, above: str = "") -> Iterator[str]:
    """As in `ports.targetPort`. The keys of list items are left out."""
    for key, below in owned.items():
        path = f"{above}.{key[2:]}".lstrip(".") if key.startswith("f:") else above
        if mapping(below):
            yield from _paths_in(below, path)
        elif key != ".":
            yield path
