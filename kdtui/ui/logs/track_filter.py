"""Which containers' lines the user wants to see."""

from msgspec import Struct, field

from kdtui.model.events import Scope
from kdtui.model.kubernetes.kinds import POD
from kdtui.session.history.log_buffer import Track


class TrackFilter(Struct, frozen=True):
    scope: Scope = field(default_factory=Scope)
    newest: frozenset[str] | None = None  # If set, only pods that are, or are under, one of these UIDs.

    def __call__(self, track: Track) -> bool:
        subject = track.subject
        if self.newest is not None and subject.ref.is_a(POD):
            is_newest = subject.ref.uid in self.newest or not self.newest.isdisjoint(subject.above)
            if not is_newest:
                return False
        return self.scope.covers(subject, track.container)
