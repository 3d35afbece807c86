"""Tells of each write to the ConfigMaps and Secrets that the specs use, and remembers which keys it changed.

The cluster keeps no old value, and the watches see only metadata. So a ConfigMap that is in use is read once, and again
after each write, within a fixed amount of memory. Of a Secret, only an apply of kdtui's own knows the keys.
"""

import asyncio
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime

from msgspec import Struct, field
from msgspec.structs import replace

from kdtui.cluster.errors import ClusterError
from kdtui.cluster.protocol import Query
from kdtui.discovery.runtime import ClusterRuntime
from kdtui.discovery.watches.reads import OnDemandReads, Question
from kdtui.discovery.watches.related_objects import RelatedObjects
from kdtui.model.bounds import keep_newest
from kdtui.model.events import Reconfigured, Subject
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import Configuration, Ref, Resource
from kdtui.model.rollouts.revisions import present_template
from kdtui.model.rollouts.settings import Edit, Settings, changed_keys, digests_of, settings_of, written_at
from kdtui.model.tree import Entry, Presence, TreeNode

_MOST_CONFIG_MAPS = 200
_MOST_CHARACTERS = 2**20  # Of all their values.
_MOST_EDITED = 500
_MOST_EDITS = 5  # Of one object.
_SECONDS_BETWEEN_READS = 0.5  # A program may write its own ConfigMap all the time.


class _Followed(Struct, gc=False):
    users: dict[str, frozenset[str]] = field(default_factory=dict)  # The UIDs of its workloads, by their spec's name.
    seen: Entry | None = None  # As it was last worked through. It stays so after a deletion.
    settings: Settings | None = None
    is_due: bool = False
    task: asyncio.Task[None] | None = None


class Edits:
    def __init__(
        self,
        runtime: ClusterRuntime,
        related: RelatedObjects,
        reads: OnDemandReads,
        changed: Callable[[Iterable[Hashable]], None],
    ) -> None:
        """`changed` is given the questions whose answers no longer hold."""
        self._runtime = runtime
        self._related = related
        self._reads = reads
        self._changed = changed
        self._used: dict[str, set[Question]] = {}  # By the name of a spec.
        self._followed: dict[Question, _Followed] = {}
        self._sizes: dict[Question, int] = {}  # Of those whose values are kept.
        self._edits: dict[Question, tuple[Edit, ...]] = {}

    def of(self, question: Question) -> tuple[Edit, ...]:
        """Oldest first."""
        return self._edits.get(question, ())

    def follow(self, spec: str, roots: Sequence[TreeNode]) -> None:
        """What these trees use takes the place of what the spec used before."""
        users: dict[Question, set[str]] = {}
        for question, uid in _uses(roots):
            users.setdefault(question, set()).add(uid)
        for question in self._used.pop(spec, set()) - users.keys():
            del self._followed[question].users[spec]
            if not self._followed[question].users:
                del self._followed[question]
                self._sizes.pop(question, None)
        for question, uids in users.items():
            is_new = question not in self._followed
            self._followed.setdefault(question, _Followed()).users[spec] = frozenset(uids)
            if is_new:
                self.written(question)
        if users:
            self._used[spec] = set(users)
            self._related.want({(question.kind, question.namespace) for question in users})

    def written(self, question: Question) -> None:
        """A watch has shown the object for the first time, anew, or gone."""
        if followed := self._followed.get(question):
            followed.is_due = True
            followed.task = followed.task or self._runtime.tasks.spawn(
                self._catch_up(question, followed), "reading a ConfigMap"
            )

    def record(self, ref: Ref, edit: Edit) -> None:
        """A watch and an apply may both tell of one write, and times have only whole seconds."""
        question = Question(kinds.SECRET if ref.is_a(kinds.SECRET) else kinds.CONFIG_MAP, ref.namespace, ref.name)
        edits = self._edits.pop(question, ())
        if edits and edits[-1].time >= edit.time:
            *rest, twin = edits
            keys = twin.keys if edit.keys is None else {**(twin.keys or {}), **edit.keys}
            is_news = keys != twin.keys
            digests = (twin.digests[0], edit.digests[1]) if twin.digests and edit.digests else None
            edits, edit = tuple(rest), replace(twin, keys=keys, digests=digests)
        else:
            is_news = edit.keys != {}
        self._edits[question] = (*edits, edit)[-_MOST_EDITS:]
        keep_newest(self._edits, _MOST_EDITED)
        self._changed([question])
        if is_news:
            self._tell(question, ref, edit.time, edit)

    def _tell(self, question: Question, ref: Ref, time: datetime, edit: Edit | None) -> None:
        if followed := self._followed.get(question):
            above = frozenset[str]().union(*followed.users.values())
            subject = Subject(self._runtime.context.name, ref, tuple(sorted(followed.users)), above)
            self._runtime.events.publish(Reconfigured(time, subject, edit))

    async def _catch_up(self, question: Question, followed: _Followed) -> None:
        while followed.is_due and self._followed.get(question) is followed:
            followed.is_due = False
            entry = self._related.get(question.kind, question.namespace, question.name)
            if entry and entry != followed.seen:
                await self._compare(question, followed, entry)
            elif followed.seen and not (
                entry or followed.seen.deleted or self._related.unknown(question.kind, question.namespace)
            ):
                self._tell(question, followed.seen.ref, self._runtime.clock(), None)
                followed.seen = replace(followed.seen, presence=Presence.DELETED)
            if followed.is_due:
                await asyncio.sleep(_SECONDS_BETWEEN_READS)
        followed.task = None

    async def _compare(self, question: Question, followed: _Followed, entry: Entry) -> None:
        seen, before = followed.seen, followed.settings
        followed.seen = entry
        followed.settings, time = await self._read(question) or (None, _time_of(entry))
        if not seen:
            return
        is_the_same_object = seen.ref.uid == entry.ref.uid
        earlier = _time_of(seen) if is_the_same_object and _time_of(seen) > seen.metadata.created else None
        edit = Edit(time, earlier=earlier)
        if before is not None and (after := followed.settings) is not None:
            edit = replace(edit, keys=changed_keys(before, after), digests=digests_of(before, after))
        if time > _time_of(seen) or not is_the_same_object:
            self.record(entry.ref, edit)
        elif edit.keys:  # To remove a key leaves no time in `managedFields`.
            self.record(entry.ref, replace(edit, time=self._runtime.clock().replace(microsecond=0)))

    async def _read(self, question: Question) -> tuple[Settings, datetime] | None:
        """Its values, and when they were written. None if they cannot be had, or there is no room for them."""
        self._sizes.pop(question, None)
        if question.kind != kinds.CONFIG_MAP or len(self._sizes) >= _MOST_CONFIG_MAPS:
            return None
        self._sizes[question] = 0
        document = None
        with suppress(ClusterError):
            document = await self._reads.read(Query(question.kind, question.namespace, Resource), question.name)
        if not (document and question in self._sizes):
            return None
        settings = settings_of(question.kind, document)
        if _size_of(settings) > _MOST_CHARACTERS - sum(self._sizes.values()):
            settings = {key: hash(value) if isinstance(value, str) else value for key, value in settings.items()}
        self._sizes[question] = _size_of(settings)
        return settings, written_at(document)


def _uses(roots: Sequence[TreeNode]) -> Iterator[tuple[Question, str]]:
    """Each ConfigMap and Secret with the UID of a root that names it, or is it."""
    for top in (top for root in roots for top in root.tops):
        ref, template = top.ref, present_template(top.entry, top.children)
        named = [(need.kind, need.name) for need in template.needs] if template else []
        named += [(kind, ref.name) for kind in kinds.CONFIGURATION if ref.is_a(kind)]
        yield from ((Question(kind, ref.namespace, name), ref.uid) for kind, name in named if kind != kinds.CLAIM)


def _time_of(entry: Entry) -> datetime:
    changed = entry.object.metadata.changed if isinstance(entry.object, Configuration) else None
    return changed or entry.metadata.created


def _size_of(settings: Settings) -> int:
    return sum(len(key) + len(str(value)) for key, value in settings.items())
