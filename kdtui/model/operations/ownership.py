"""Who owns which field. The server removes a field that leaves a manifest only if kdtui alone owned it.

So before an apply, kdtui takes over what kubectl applied, and the other fields that would outlive their lines.
"""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Struct

from kdtui.model.kubernetes.json_values import Document
from kdtui.model.kubernetes.objects import ACTION_MANAGER, LAST_APPLIED, MANAGER, ROLLBACK_MANAGER
from kdtui.model.rollouts.differences import RESTARTED_AT

Path = tuple[str, ...]
Fields = frozenset[Path]

ABSENT = object()
_ITSELF = "."


# The sets of fields in `managedFields`, as flat sets of paths.
#
# A step is `f:NAME` for a key of a mapping, `k:{…}` for the item of a list that has these values, or `v:VALUE` for an
# item of a list of scalars.


def path_to(*keys: str) -> Path:
    return tuple(f"f:{key}" for key in keys)


def ancestors(path: Path) -> Iterator[Path]:
    return (path[:length] for length in range(1, len(path)))


def fields_of(manager: Document) -> Fields:
    return frozenset(_paths(manager.get("fieldsV1") or {}, ()))


def as_tree(fields: Iterable[Path]) -> Document:
    """The form of `fieldsV1`."""
    tree: Document = {}
    for path in sorted(fields, key=len, reverse=True):
        node = tree
        for step in path:
            node = node.setdefault(step, {})
        if node:
            node[_ITSELF] = {}
    return tree


def value_at(document: Any, path: Path) -> Any:
    """`ABSENT` if there is none."""
    value = document
    for step in path:
        if step.startswith("f:"):
            value = value.get(step[2:], ABSENT) if isinstance(value, dict) else ABSENT
        else:
            items = value if isinstance(value, list) else []
            value = next((item for item in items if is_item(step, item)), ABSENT)
    return value


def is_item(step: str, item: Any) -> bool:
    """A manifest may leave out the part of a key that has a default, as with a port's protocol."""
    if not step.startswith(("k:", "v:")):
        return False
    wanted = json.loads(step[2:])
    if step.startswith("v:"):
        return bool(item == wanted)
    if not isinstance(item, dict):
        return False
    given = {"protocol": "TCP"} | item
    return any(key in item for key in wanted) and all(given.get(key, value) == value for key, value in wanted.items())


def spelled(path: Path) -> str:
    """As in `.spec.containers[name=web].image`."""
    return "".join(map(_spelled_step, path))


def _spelled_step(step: str) -> str:
    if step.startswith("f:"):
        return f".{step[2:]}"
    if step.startswith("k:"):
        return f"[{','.join(f'{key}={value}' for key, value in json.loads(step[2:]).items())}]"
    return f"[={json.loads(step[2:])}]" if step.startswith("v:") else f"[{step[2:]}]"


def _paths(tree: Document, above: Path) -> Iterator[Path]:
    for step, below in tree.items():
        if step == _ITSELF:
            yield above
        elif below:
            yield from _paths(below, (*above, step))
        else:
            yield (*above, step)


REPLICAS = path_to("spec", "replicas")
_LAST_APPLIED_PATH = path_to("metadata", "annotations", LAST_APPLIED)
_APPLIERS = {
    ("kubectl-client-side-apply", "Update"),
    ("kubectl", "Apply"),
    ("kubectl-last-applied", "Apply"),
    (ROLLBACK_MANAGER, "Update"),
}
_CREATORS = ("kubectl-create", "kubectl-replace", "before-first-apply")
_NO_DEFAULTS = path_to(
    *(
        "command",
        "args",
        "envFrom",
        "limits",
        "requests",
        "lifecycle",
        "livenessProbe",
        "readinessProbe",
        "startupProbe",
    ),
    *("nodeSelector", "affinity", "tolerations"),
)
_SHARED_MAPPINGS = ("f:metadata", "f:labels", "f:annotations", "f:finalizers")
_POD_SPECS = (("spec", "template", "spec"), ("spec", "jobTemplate", "spec", "template", "spec"))


class Takeover(Struct, frozen=True):
    managed_fields: list[Document]  # All the object's entries, as they should be.
    mine: Fields
    theirs: dict[str, Fields]  # What each other manager keeps.
    is_needed: bool


def plan_takeover(live: Document, manifest: Document) -> Takeover:
    entries = _entries(live)
    own = [entry for entry in entries if _is_own(entry)]
    inherited = own + [entry for entry in entries if _is_predecessor(entry)]
    earlier = earlier_manifest(live)
    declared = (path for entry in inherited for path in _declared_by(entry, earlier, manifest))
    mine = frozenset(map(_as_stored, declared)) | frozenset(_defaults_in_the_way(live, manifest))
    others = []
    for entry in entries:
        if entry in inherited:
            continue
        fields = fields_of(entry)
        yielded = _declared_among(fields, mine, earlier, manifest) if _is_by_hand(entry) else frozenset()
        if entry.get("manager") in _CREATORS:  # What it set came from a manifest too, or is a default.
            yielded |= {path for path in fields if _has(manifest, path)}
        mine |= yielded
        if not yielded:
            others.append(entry)
        elif fields - yielded:
            others.append({**entry, "fieldsV1": as_tree(fields - yielded)})
    if not _has(manifest, REPLICAS):  # If nobody owns them they stay. Else they would fall back to one.
        mine -= {REPLICAS}
    is_needed = mine != _union(own) or others != [entry for entry in entries if not _is_own(entry)]
    # An entry's paths are those of the API version in which it was written.
    version = inherited[0].get("apiVersion") if inherited else manifest["apiVersion"]
    head = {"manager": MANAGER, "operation": "Apply", "apiVersion": version, "fieldsType": "FieldsV1"}
    return Takeover([head | {"fieldsV1": as_tree(mine)}, *others], mine, _by_manager(others), is_needed)


def left_to_others(live: Document, manifest: Document) -> dict[str, Fields]:
    """By manager, the fields that may outlive the apply though the manifest does not have them."""
    takeover = plan_takeover(live, manifest)
    holders = {above for path in _union(takeover.managed_fields) for above in ancestors(path)}  # Of other fields.
    left: dict[str, Fields] = {}
    for entry in takeover.managed_fields:
        # The replicas that an autoscaler has taken, through its subresource, are meant to stay.
        if _is_own(entry) or entry.get("subresource"):
            continue
        fields = fields_of(entry)
        suspects = _declared_among(fields, takeover.mine, earlier_manifest(live), manifest) - {REPLICAS}
        suspects |= set(filter(_is_content, fields)) if _is_by_hand(entry) else set()
        suspects |= {path for path in fields if is_of_the_pods(path) and (path not in holders or _is_content(path))}
        manager = str(entry.get("manager"))
        left[manager] = left.get(manager, frozenset()) | {path for path in suspects if not _has(manifest, path)}
    return left


def lets_go_of_replicas(live: Document, manifest: Document) -> bool:
    """An earlier manifest set them, and this one does not."""
    appliers = [entry for entry in _entries(live) if _has_applied(entry)]
    was_declared = any(REPLICAS in _declared_by(entry, earlier_manifest(live), manifest) for entry in appliers)
    return was_declared and not _has(manifest, REPLICAS)


def was_made_by_another(created: Document) -> bool:
    """For the answer to an apply that expected to make the object."""
    has_other_managers = any(not (_is_own(entry) or entry.get("subresource")) for entry in _entries(created))
    return has_other_managers or (created["metadata"].get("generation") or 1) > 1


def is_managed(live: Document) -> bool:
    """An object from before Kubernetes 1.18 gets its first entries from its first server-side apply."""
    return bool(_entries(live))


def last_applied(live: Document) -> str | None:
    text = value_at(live, _LAST_APPLIED_PATH)
    return text if isinstance(text, str) else None


def _entries(document: Document) -> list[Document]:
    return document["metadata"].get("managedFields") or []


def _union(entries: list[Document]) -> Fields:
    return frozenset[Path]().union(*map(fields_of, entries))


def _by_manager(entries: list[Document]) -> dict[str, Fields]:
    names = dict.fromkeys(entry.get("manager", "") for entry in entries)
    return {name: _union([entry for entry in entries if entry.get("manager", "") == name]) for name in names}


def _is_own(entry: Document) -> bool:
    return (entry.get("manager"), entry.get("operation")) == (MANAGER, "Apply") and not entry.get("subresource")


def _is_predecessor(entry: Document) -> bool:
    """It applied the whole manifest. A client-side apply has had several names, but always writes its annotation."""
    if entry.get("subresource"):
        return False
    is_client_side = entry.get("operation") == "Update" and _LAST_APPLIED_PATH in fields_of(entry)
    return is_client_side or (entry.get("manager"), entry.get("operation")) in _APPLIERS


def _is_by_hand(entry: Document) -> bool:
    """Such as `kubectl create` or `kubectl edit`, which will never come back to let go of a field."""
    name = str(entry.get("manager"))
    is_one_off = name.startswith("kubectl") or name in ("before-first-apply", ACTION_MANAGER)
    return is_one_off and entry.get("operation") == "Update" and not entry.get("subresource")


def _has(document: Document, path: Path) -> bool:
    return value_at(document, path) is not ABSENT


def is_of_the_pods(path: Path) -> bool:
    return path[:2] in (path_to("spec", "template"), path_to("spec", "jobTemplate"))


def _is_content(path: Path) -> bool:
    """An item of a list, such as a variable or a volume, or a key of data. The server makes none of those up."""
    is_an_item = path[-1].startswith("k:") and path[0] == "f:spec"
    return is_an_item or (len(path) == 2 and path[0] == "f:data")


def earlier_manifest(live: Document) -> Document:
    """As far as the object remembers it."""
    try:
        earlier = json.loads(last_applied(live) or "{}")
    except (ValueError, RecursionError):
        return {}
    if not isinstance(earlier, dict):
        return {}
    texts, data = earlier.get("stringData"), earlier.get("data") or {}
    return earlier | {"data": data | texts} if isinstance(texts, dict) and isinstance(data, dict) else earlier


def _declared_by(entry: Document, earlier: Document, manifest: Document) -> Iterator[Path]:
    """A client-side apply also owns the defaults that the server filled in. Those become nobody's."""
    for path in fields_of(entry):
        is_written = path == _LAST_APPLIED_PATH or _has(earlier, path) or _has(manifest, path)
        is_restored = entry.get("manager") == ROLLBACK_MANAGER and path[-1] != f"f:{RESTARTED_AT}"
        if is_written or is_restored or entry.get("operation") == "Apply":
            yield path


def _declared_among(fields: Fields, mine: Fields, earlier: Document, manifest: Document) -> Fields:
    """Those that an earlier manifest set too."""
    dropped = {path for path in fields if _has(earlier, path) and not _has(manifest, path)}
    # What the manifest no longer has at all goes whole, with the defaults inside it. Labels and annotations are shared.
    named = {above for path in mine | dropped for above in (*ancestors(path), path)}
    gone = {path for path in named if path[-1] not in _SHARED_MAPPINGS and not _has(manifest, path)}
    dropped |= {path for path in fields if not gone.isdisjoint(ancestors(path))}
    # A mapping that others have added to is not the manifest's alone.
    mappings = {above for path in fields - mine - dropped for above in ancestors(path)}
    return ((fields & (mine | gone)) | dropped) - mappings


def _as_stored(path: Path) -> Path:
    """The server folds a Secret's `stringData` into `data`, and then finds nothing to remove under the old path."""
    return ("f:data", *path[1:]) if path[0] == "f:stringData" else path


def _defaults_in_the_way(live: Document, manifest: Document) -> Iterator[Path]:
    """Fields that the server filled in from another one, and keeps when that one changes."""
    for strategy in ("strategy", "updateStrategy"):
        rolling = path_to("spec", strategy, "rollingUpdate")
        stops_rolling = value_at(manifest, path_to("spec", strategy, "type")) in ("Recreate", "OnDelete")
        settings = value_at(live, rolling)
        if stops_rolling and isinstance(settings, dict) and value_at(manifest, rolling) in (ABSENT, None):
            yield from (rolling, *(rolling + path_to(key) for key in settings))
    for keys in _POD_SPECS:
        # The account is copied to its deprecated name, from which it would come back.
        names = [path_to(*keys, key) for key in ("serviceAccount", "serviceAccountName")]
        had_an_account = any(names[1] in fields_of(entry) for entry in _entries(live) if _has_applied(entry))
        if had_an_account and all(value_at(manifest, name) is ABSENT for name in names):
            yield names[0]


def _has_applied(entry: Document) -> bool:
    return _is_own(entry) or _is_predecessor(entry)


def last_declared(live: Document, manifest: Document) -> Fields:
    """What the tool that deploys the object has set on purpose. That tool owns most of what the manifest has."""
    entries = [entry for entry in _entries(live) if not entry.get("subresource")]
    deployer = max(entries, key=lambda entry: sum(_has(manifest, path) for path in fields_of(entry)), default=None)
    if deployer is None:
        return frozenset()
    declared = frozenset(map(_as_stored, _declared_by(deployer, earlier_manifest(live), manifest)))
    if _is_by_hand(deployer) and deployer.get("manager") not in (*_CREATORS, "kubectl-client-side-apply"):
        return declared
    # A tool that does not apply on the server's side owns the defaults too. These are never one.
    return declared | {
        path for path in fields_of(deployer) if _is_content(path) or (is_of_the_pods(path) and path[-1] in _NO_DEFAULTS)
    }
