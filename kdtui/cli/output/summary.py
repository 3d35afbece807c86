"""The Markdown report of `--summary`."""

import signal
from collections.abc import Iterator, Sequence

from msgspec import Struct

from kdtui.model.documents import diff_lines
from kdtui.model.health.wording import cause_of, glyph_of, note_of, place, ready_count, worse_words
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.operations.applied import Applied, Outcome, tally
from kdtui.model.text import code, code_block
from kdtui.model.tree import SpecStatus, TreeNode
from kdtui.model.verdict import Health

_LARGEST = 900_000  # Bytes. GitHub drops a step's whole summary past 1 MiB.
_HEADLINES = {"met": "✓ kdtui {} succeeded", "failed": "✗ kdtui {} failed", "timeout": "✗ kdtui {} timed out"}
_CANCELLED = (128 + signal.SIGINT, 128 + signal.SIGTERM)


class RolledBack(Struct, frozen=True):
    ref: Ref
    is_ready: bool = False  # It has been seen to be, and nothing is known against its next pod.
    doubts: tuple[str, ...] = ()


class Ending(Struct, frozen=True):
    """All that a run of `apply` or `wait` has to tell."""

    command: str
    exit_code: int
    applied: Sequence[Applied]
    statuses: Sequence[SpecStatus]
    failures: Sequence[str]
    notices: Sequence[str]
    rolled_back: Sequence[RolledBack]
    unconfirmed_rollbacks: Sequence[Ref]
    restored: Sequence[Ref] = ()

    @property
    def is_cancelled(self) -> bool:
        return self.exit_code in _CANCELLED

    @property
    def outcome(self) -> str:
        return {0: "met", 124: "timeout"}.get(self.exit_code, "failed")


def summary_of(ending: Ending, *, with_diff: bool) -> str:
    """It starts on a paragraph of its own, whatever the file has so far. What matters most comes first."""
    kept = []
    room = _LARGEST
    for block in _blocks(ending, with_diff):
        size = len(block.encode())
        if size > room:
            kept.append("The rest is too long for a summary.")
            break
        kept.append(block)
        room -= size
    return "\n\n" + "\n\n".join(kept) + "\n"


def _blocks(ending: Ending, with_diff: bool) -> Iterator[str]:
    headline = "✗ kdtui {} was cancelled" if ending.is_cancelled else _HEADLINES[ending.outcome]
    if not ending.exit_code and any(status.verdict.is_worse for status in ending.statuses):
        headline = "! kdtui {} succeeded, but a revision is worse than the one before"
    yield f"### {headline.format(ending.command)}"
    yield from (code_block(failure.splitlines()) for failure in ending.failures)
    for each in ending.rolled_back:
        state = "was not seen to be ready" if not each.is_ready else "is ready" if each.doubts else "is ready again"
        yield f"{_placed(each.ref)} was rolled back, and {state}."
        if each.doubts:
            yield code_block(each.doubts)
    yield from (f"{_placed(ref)} was put back as it was before the apply." for ref in ending.restored)
    if ending.rolled_back:
        yield "What follows is from before the rollback."
    for status in ending.statuses:
        yield f"{code(status.name)} in {code(f'{status.context}, {place(status.namespace)}')}:"
        # An object with no pods, and nothing to say, is in the list of what was applied or needs no mention.
        telling = [root for root in status.roots if _has_something_to_tell(root)]
        others = len(status.roots) - len(telling)
        yield "\n".join(
            [*(_item_of_root(root, status) for root in telling), *([f"- ✓ {others:,} more"] if others else [])]
        )
    if ending.notices:
        yield "Notices:"
        yield code_block(line for notice in ending.notices for line in notice.splitlines())
    if ending.applied:
        yield f"Applied: {tally(ending.applied)}."
        changed = [applied for applied in ending.applied if applied.outcome is not Outcome.UNCHANGED]
        yield "\n".join(map(_item_of_applied, changed))
        for applied in changed if with_diff else ():
            if applied.outcome is not Outcome.FAILED:
                yield code_block([f"+++ {applied.ref}", *diff_lines(applied.before, applied.after)], "diff")


def _has_something_to_tell(root: TreeNode) -> bool:
    return bool(root.children or root.pod or root.verdict.has_a_note) or root.verdict.health is not Health.HEALTHY


def _item_of_applied(applied: Applied) -> str:
    return f"- {_placed(applied.ref)} {applied.failure if applied.is_unconfirmed else applied.outcome}"


def _placed(ref: Ref) -> str:
    return f"{code(str(ref))} in {code(ref.namespace)}" if ref.namespace else code(str(ref))


def _item_of_root(root: TreeNode, status: SpecStatus) -> str:
    remark = worse_words(root.verdict) or cause_of(root.verdict) or note_of(root.verdict)
    name = code(str(root.ref)) if root.ref.namespace == status.namespace else _placed(root.ref)
    parts = [glyph_of(root.verdict), name, ready_count(root), remark and code(remark)]
    return f"- {' '.join(filter(None, parts))}"
