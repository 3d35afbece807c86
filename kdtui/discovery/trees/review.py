"""Acts on the specs' verdicts, so that nothing depends on whether anyone reads them.

A review has the lookups fetch what the judges lacked, records how each revision is doing, has a rollout's errors
counted, tells of hints and of what is worse, and finds the orphans. It builds the trees of the specs that have changed,
so reviews come at most a few times a second.
"""

from collections.abc import Callable, Iterable

from kdtui.discovery.runtime import InternalError, contained
from kdtui.discovery.trees.error_counts import ErrorCounts
from kdtui.discovery.trees.lookups import Lookups
from kdtui.discovery.trees.tracker import Tracker
from kdtui.discovery.watches.related_objects import NAMESPACES
from kdtui.model.bounds import keep_newest
from kdtui.model.events import ITSELF, Hinted, Subject, Worsened
from kdtui.model.health.neighbours import orphans_in
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.operations import targets
from kdtui.model.spec import ALL_NAMESPACES
from kdtui.model.time import Timer
from kdtui.model.tree import TreeNode
from kdtui.model.verdict import Hint

_SECONDS_APART = 0.25
_SECONDS_BETWEEN_SLICES = 0.004
_SLICE = 200  # Pods, like the next. It takes a millisecond or two.
_SIZE_OF_A_SPEC = 20
_SECONDS_FOR_ORPHANS = 2  # A deploy makes a Service a moment before its workload. It also bounds the work.
_MOST_REMEMBERED = 5000


class Review:
    def __init__(
        self, lookups: Lookups, error_counts: ErrorCounts, wake: Callable[[], None], found: Callable[[list[Ref]], None]
    ) -> None:
        """`wake` asks for a turn of the reconciler, and `found` is given the orphans."""
        self._lookups = lookups
        self._runtime = lookups.runtime
        self._error_counts = error_counts
        self._wake = wake
        self._found = found
        self._unreviewed: set[Tracker] = set()
        self._round: set[Tracker] = set()
        self._pause: Timer | None = None
        self._hints_told: dict[str, tuple[Hint, ...]] = {}  # By a root's UID.
        self._worse_told: dict[tuple[str, str], Worsened] = {}  # By a workload's UID and its revision.
        self._orphans_namespaces: tuple[str, ...] = ()
        self._orphans_due: Timer | None = None
        self._is_hurried = False
        self.follows_configuration = False

    @property
    def is_up_to_date(self) -> bool:
        return not (self._unreviewed or self._orphans_due)

    def add(self, trackers: Iterable[Tracker]) -> None:
        """A private spec causes no request and no event."""
        self._unreviewed.update(tracker for tracker in trackers if tracker.started_at and not tracker.is_private)

    def discard(self, tracker: Tracker) -> None:
        self._unreviewed.discard(tracker)
        if not tracker.is_private:
            self._lookups.edits.follow(tracker.spec.name, ())

    def hurry(self) -> None:
        """The next review is of all that is due, and waits for no timer."""
        self._is_hurried = True
        self._wake()

    def run(self) -> None:
        """Unless the last review was only a moment ago."""
        if self._is_hurried:
            self._is_hurried = False
            trackers, self._unreviewed = self._unreviewed, set()
            for tracker in trackers:
                self._review(tracker)
            if self._orphans_due:
                self._find_orphans()
        elif self._unreviewed and not self._pause:
            self._review_a_slice()

    def _review_a_slice(self) -> None:
        """A round has the specs that were due when it began. The keyboard gets a turn after each slice of it."""
        self._round = (self._round & self._unreviewed) or set(self._unreviewed)
        size = 0
        while self._round and size < _SLICE:
            tracker = self._round.pop()
            self._unreviewed.discard(tracker)
            self._review(tracker)
            size += _SIZE_OF_A_SPEC + len(tracker.pods)
        pause = _SECONDS_BETWEEN_SLICES if self._round else _SECONDS_APART
        self._pause = self._runtime.timers.call_later(pause, self._resume)

    def look_for_orphans_in(self, namespaces: tuple[str, ...]) -> None:
        if namespaces != self._orphans_namespaces:
            self._orphans_namespaces = namespaces
            self.orphans_may_have_changed()

    def orphans_may_have_changed(self) -> None:
        timers = self._runtime.timers
        self._orphans_due = self._orphans_due or timers.call_later(_SECONDS_FOR_ORPHANS, self._find_orphans)

    def close(self) -> None:
        """A look for orphans may open watches, so none must come after the session's end."""
        self._orphans_namespaces = ()

    def _resume(self) -> None:
        self._pause = None
        if self._unreviewed:
            self._wake()

    def _review(self, tracker: Tracker) -> None:
        roots = tracker.status().roots
        self._lookups.serve(tracker)
        if self.follows_configuration and not tracker.problem:
            self._lookups.edits.follow(tracker.spec.name, roots)
        for workload in targets.topmost(targets.WITH_REVISIONS, roots):
            self._lookups.revisions.record(workload)
            self._error_counts.review(workload)
            if workload.verdict.is_worse:
                self._tell_that_it_is_worse(workload, tracker)
        for top in (top for root in roots for top in root.tops):
            if top.is_broken and top.verdict.hints:
                self._tell_of_hints(top, tracker)

    def _tell_of_hints(self, root: TreeNode, tracker: Tracker) -> None:
        """As an event, what may explain a failure outlives it."""
        hints = root.verdict.hints
        if self._hints_told.get(root.ref.uid) != hints:
            self._hints_told[root.ref.uid] = hints
            keep_newest(self._hints_told, _MOST_REMEMBERED)
            subject = Subject(self._runtime.context.name, root.ref, (tracker.spec.name,))
            self._runtime.events.publish(Hinted(self._runtime.clock(), subject, hints))

    def _tell_that_it_is_worse(self, workload: TreeNode, tracker: Tracker) -> None:
        """The event bears the time at which that was first seen."""
        errors, worse = workload.verdict.errors, workload.verdict.in_logs
        assert errors
        assert worse
        key = (workload.ref.uid, errors.revision)
        told = self._worse_told.get(key)
        if not told or told.words != worse.symptom:
            subject = Subject(self._runtime.context.name, workload.ref, (tracker.spec.name,))
            time = told.time if told else self._runtime.clock()
            self._worse_told[key] = Worsened(time, subject, errors.revision, worse.symptom, worse.evidence)
            self._runtime.events.publish(self._worse_told[key])
            keep_newest(self._worse_told, _MOST_REMEMBERED)

    def _find_orphans(self) -> None:
        if self._orphans_due:
            self._orphans_due.cancel()
            self._orphans_due = None
        is_everywhere = self._orphans_namespaces == (ALL_NAMESPACES,)
        namespaces = sorted(self._lookups.related.namespaces) if is_everywhere else self._orphans_namespaces
        try:
            with contained("looking for objects that belong to no workload"), self._lookups.asked_by(self) as lookup:
                lookup.keys.add(NAMESPACES)
                orphans = [ref for namespace in namespaces for ref in orphans_in(namespace, lookup)]
        except InternalError as error:
            self._runtime.note(ITSELF, str(error), effect="internal error")
        else:
            self._lookups.serve(self)
            self._found(orphans)
