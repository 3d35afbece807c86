"""A target that is asked for in several namespaces counts in those that have it, and is missing only if none does."""

from collections.abc import Sequence

from kdtui.model.tree import Presence, SpecState, SpecStatus


class NamespaceCopies:
    def __init__(self) -> None:
        # By name. A copy goes on counting after its target is deleted, since that is news.
        self._have_found: set[str] = set()

    def that_count(self, statuses: Sequence[SpecStatus]) -> list[SpecStatus]:
        """All but the copies that have never found what another copy has."""
        copies = [status for status in statuses if status.spec.copy_of]
        finders = [status for status in copies if status.name in self._have_found or _has_found(status)]
        self._have_found = {status.name for status in finders}
        found = {status.spec.copy_of for status in finders}
        needless = {status.name for status in copies if status.spec.copy_of in found and _is_surely_absent(status)}
        needless -= self._have_found
        return [status for status in statuses if status.name not in needless]


def _has_found(status: SpecStatus) -> bool:
    """An object with no namespace is the same for every copy, so it counts as found in each."""
    return bool(status.pods) or any(root.entry.object for root in status.roots)


def _is_surely_absent(status: SpecStatus) -> bool:
    """Where kdtui may not look, the target may well be."""
    is_unknown = any(root.entry.presence in (Presence.UNREADABLE, Presence.PENDING) for root in status.roots)
    return status.state is SpecState.RUNNING and not is_unknown
