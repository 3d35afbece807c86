"""What an object is like after an apply, where its manifest or a dry run does not show that."""

from collections.abc import Callable
from functools import partial
from typing import Any

from kdtui.model.kubernetes.json_values import Document
from kdtui.model.kubernetes.template import RESTART_ANNOTATIONS, RESTART_VARIABLE
from kdtui.model.operations.ownership import (
    ABSENT,
    REPLICAS,
    Path,
    Takeover,
    ancestors,
    as_tree,
    earlier_manifest,
    is_item,
    is_managed,
    is_of_the_pods,
    last_declared,
    left_to_others,
    lets_go_of_replicas,
    spelled,
    value_at,
)

# What the server fills into a pod template. Whoever creates an object owns these too, without having set them.
_DEFAULTS: dict[str, Any] = {
    "apiVersion": "v1",
    "defaultMode": 0o644,
    "divisor": "0",
    "dnsPolicy": "ClusterFirst",
    "expirationSeconds": 3600,
    "failureThreshold": 3,
    "path": "/",
    "periodSeconds": 10,
    "protocol": "TCP",
    "restartPolicy": "Always",
    "schedulerName": "default-scheduler",
    "scheme": "HTTP",
    "successThreshold": 1,
    "terminationGracePeriodSeconds": 30,
    "terminationMessagePath": "/dev/termination-log",
    "terminationMessagePolicy": "File",
    "timeoutSeconds": 1,
    "volumeMode": "Filesystem",
}


def predicted(live: Document, manifest: Document, takeover: Takeover) -> Document:
    """Without the defaults, which only the server can fill in."""
    theirs = as_tree(path for fields in takeover.theirs.values() for path in fields)
    merged: Document = _merged(live, manifest, as_tree(takeover.mine), theirs)
    return merged


def without_what_has_left(live: Document, manifest: Document) -> Document:
    """Without the fields that an earlier manifest set, and this one does not. Deployers add to an object's metadata."""
    declared = (path for path in last_declared(live, manifest) - {REPLICAS} if path[0] != "f:metadata")
    earlier = earlier_manifest(live)
    gone = {path for path in declared if _has_left(path, manifest, earlier, live) and _is_worth_naming(live, path)}
    pruned: Document = _without(live, gone)
    return pruned


def _has_left(path: Path, manifest: Document, earlier: Document, live: Document) -> bool:
    """A list with no keys counts as a whole, if it has only what kubectl applied and the manifest has fewer items."""
    wanted, present, applied = (value_at(document, path) for document in (manifest, live, earlier))
    if path[-1] in ("f:tolerations", "f:envFrom") and all(
        isinstance(each, list) for each in (wanted, present, applied)
    ):
        return len(wanted) < len(present) == len(applied)
    return wanted is ABSENT or (wanted in (None, "") and is_of_the_pods(path) and not isinstance(present, dict | list))


def _without(value: Any, paths: set[Path]) -> Any:
    def below(is_its_step: Callable[[str], bool]) -> set[Path]:
        return {path[1:] for path in paths if is_its_step(path[0])}

    if paths and isinstance(value, dict):
        inner = {key: below(f"f:{key}".__eq__) for key in value}
        return {key: _without(part, inner[key]) for key, part in value.items() if () not in inner[key]}
    if paths and isinstance(value, list):
        of_items = [below(partial(is_item, item=item)) for item in value]
        return [_without(item, own) for item, own in zip(value, of_items, strict=True) if () not in own]
    return value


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


def what_stays(live: Document, manifest: Document, after: Document) -> list[str]:
    """Tells what an object keeps after an apply though its manifest does not say so.

    A sentence for the replicas, and one for each manager whose claim keeps a field.
    """
    if not is_managed(live):
        return []
    sentences = []
    if lets_go_of_replicas(live, manifest) and (replicas := value_at(after, REPLICAS)) is not ABSENT:
        sentences.append(f"The manifest no longer sets replicas, so they stay at {replicas} until something scales it.")
    for manager, fields in left_to_others(live, manifest).items():
        kept = {path for path in fields if _is_worth_naming(after, path)}
        if outermost := sorted(spelled(path) for path in kept if kept.isdisjoint(ancestors(path))):
            sentences.append(
                f"The manifest does not have {', '.join(outermost)}, which stays in the object because "
                f'"{manager}" has set it. To remove it, use kubectl edit.'
            )
    return sentences


def _is_worth_naming(document: Document, path: Path) -> bool:
    value, name = value_at(document, path), path[-1].removeprefix("f:")
    if value is ABSENT or name in RESTART_ANNOTATIONS or any(RESTART_VARIABLE in step for step in path):
        return False
    if path[0] != "f:spec":
        return True
    if name == "imagePullPolicy":
        return bool(value != _default_pull_policy(str(value_at(document, (*path[:-1], "f:image")))))
    is_an_alias = name == "serviceAccount"  # The server keeps it equal to serviceAccountName.
    return not is_an_alias and value not in (None, "", {}, _DEFAULTS.get(name))


def _default_pull_policy(image: str) -> str:
    name, _, digest = image.rpartition("/")[2].partition("@")
    is_latest = name.endswith(":latest") or not (":" in name or digest)
    return "Always" if is_latest else "IfNotPresent"
