"""What an apply would leave after a takeover. A dry run cannot show that, since it keeps no takeover to build on.

The server's schema is not at hand, but the managers' paths show which lists merge by key.
"""

from typing import Any

from kdtui.model.kubernetes.objects import Document
from kdtui.model.operations.field_sets import ABSENT, as_tree, is_item
from kdtui.model.operations.ownership import Takeover


def predicted(live: Document, manifest: Document, takeover: Takeover) -> Document:
    """Without the defaults, which only the server can fill in."""
    theirs = as_tree(path for fields in takeover.theirs.values() for path in fields)
    merged: Document = _merged(live, manifest, as_tree(takeover.mine), theirs)
    return merged


def merge_patch(before: Any, after: Any) -> Any:
    """RFC 7386."""
    if not (isinstance(before, dict) and isinstance(after, dict)):
        return after
    changed = {key: merge_patch(before.get(key), value) for key, value in after.items() if before.get(key) != value}
    return dict.fromkeys(before.keys() - after.keys()) | changed


def has_patch(value: Any, patch: Any) -> bool:
    """That merge patch would change nothing."""
    if not isinstance(patch, dict):
        return bool(value == patch)
    present = value if isinstance(value, dict) else {}
    return all(has_patch(present.get(key), part) for key, part in patch.items())


def _merged(live: Any, wanted: Any, mine: Document | None, theirs: Document | None) -> Any:
    """`mine` and `theirs` are the trees of owned fields at this place, or None if nothing here is owned."""
    steps = (mine or {}) | (theirs or {})
    is_dropped = wanted is ABSENT or wanted is None
    if is_dropped and (mine is None or (theirs is not None and not steps)):
        return live
    is_atomic = not steps and (mine is not None or theirs is not None)
    is_all_mine = is_dropped and theirs is None
    if is_atomic or is_all_mine or live is ABSENT:
        return ABSENT if is_dropped else wanted
    if isinstance(live, dict) and (is_dropped or isinstance(wanted, dict)):
        return _merged_mapping(live, {} if is_dropped else wanted, mine or {}, theirs or {})
    if isinstance(live, list) and steps and (is_dropped or isinstance(wanted, list)):
        return _merged_list(live, [] if is_dropped else wanted, mine or {}, theirs or {})
    return ABSENT if is_dropped else wanted


def _merged_mapping(live: Document, wanted: Document, mine: Document, theirs: Document) -> Document:
    values = {
        key: _merged(live.get(key, ABSENT), wanted.get(key, ABSENT), mine.get(f"f:{key}"), theirs.get(f"f:{key}"))
        for key in live | wanted
    }
    return {key: value for key, value in values.items() if value is not ABSENT}


def _merged_list(live: list[Any], wanted: list[Any], mine: Document, theirs: Document) -> list[Any]:
    """The manifest's items in its order, then the others."""
    step_of = [next((step for step in mine | theirs if is_item(step, item)), "") for item in live]
    left = list(zip(step_of, live, strict=True))
    merged = []
    for item in wanted:
        step, stored = next((pair for pair in left if is_item(pair[0], item)), ("", ABSENT))
        left = [pair for pair in left if not step or pair[0] != step]
        merged.append(_merged(stored, item, mine.get(step), theirs.get(step)))
    merged += [_merged(stored, ABSENT, mine.get(step), theirs.get(step)) for step, stored in left]
    return [item for item in merged if item is not ABSENT]
