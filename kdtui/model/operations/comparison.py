"""Whether an object is as its manifest says, without the server's help: a pipeline that only waits may not dry-run.

The object is laid under the manifest. What then differs from the object is what an apply would change.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from msgspec import Struct

from kdtui.model.errors import InputError
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.json_values import Document, mapping, mappings
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.objects import ACTION_MANAGER
from kdtui.model.kubernetes.usage import parse_quantity
from kdtui.model.masking.objects import is_custom_api, masked_object, with_changes_marked
from kdtui.model.operations.ownership import REPLICAS, fields_of
from kdtui.model.operations.prediction import without_what_has_left
from kdtui.model.operations.preparing import as_sent, prepared
from kdtui.model.patterns import lazy_pattern
from kdtui.model.rollouts.differences import Change, changes_between, joined, name_of_item, phrases_of
from kdtui.model.rollouts.revisions import ROLLOUT_HASH
from kdtui.model.rollouts.settings import changed_keys, settings_of
from kdtui.model.time import parse_duration

_NOT_COMPARED = ("apiVersion", "kind", "metadata", "status")
# Helm and Argo CD overwrite the first two, and a controller counts the others.
_SET_BY_OTHERS = (
    *("app.kubernetes.io/managed-by", "app.kubernetes.io/instance", "deployment.kubernetes.io/revision"),
    *("rollout.argoproj.io/revision", "deprecated.daemonset.template.generation"),
)
_INJECTED = ("caBundle", "creationTimestamp")
# Under these, text means only itself. Elsewhere the server may spell a quantity or a duration in its own way.
_LITERAL = frozenset({"data", "binaryData", "labels", "annotations", "env", "args", "command", "matchLabels"})
# The server takes a zero for "not set" here, and fills in its default.
_ZERO_IS_UNSET = frozenset(
    {"nodePort", "targetPort", "healthCheckNodePort", "timeoutSeconds", "periodSeconds"}
    | {"successThreshold", "failureThreshold"}
)
_ZERO = lazy_pattern(r"[0.]+(?:[numkMGTPE]i?|Ki)?")
# What a rule leaves out widens it, and nothing but a manifest sets these. The server keeps each as one value.
_EXACT = (
    *(("NetworkPolicy", "spec"), ("Ingress", "spec", "rules"), ("Ingress", "spec", "tls")),
    *(("Service", "spec", "selector"), ("Role", "rules"), ("ClusterRole", "rules")),
    *(("RoleBinding", "subjects"), ("ClusterRoleBinding", "subjects")),
)
_DEFAULTED = ("protocol", "apiGroup", "policyTypes", ROLLOUT_HASH)  # Within those, or added by a controller.
_ADDED_TO = ("ports", "secrets", "imagePullSecrets", "webhooks")  # Beside the lists of a pod.
_OF_A_POD = frozenset({"template", "containers", "initContainers", "volumes", "tolerations"})
_CUSTOM = "custom"  # For any kind that a CRD defines. The server fills in only the fields that are absent there.
_CONTENT = ("data", "binaryData")


class Comparison(Struct, frozen=True):
    """Of one object with its manifest."""

    differences: str = ""  # What an apply would change.
    generation: int = 0  # Of the object that was compared.
    keys: frozenset[str] | None = None  # Those that a ConfigMap or a Secret has.
    obstacle: str = ""  # Why it has not been compared.
    is_final: bool = False  # The obstacle is.


def compare(kind: Kind, source: Document, live: Document, *, is_autoscaled: bool) -> Comparison:
    manifest = as_sent(prepared(source, "")[0], None)
    if kind in kinds.CONFIGURATION:
        manifest |= _content_as_stored(kind, source, manifest, live)
    if is_autoscaled or _is_scaled_by_a_controller(live):
        manifest["spec"] = {key: value for key, value in mapping(manifest.get("spec")).items() if key != "replicas"}
    if manifest.get("aggregationRule"):
        manifest["rules"] = live.get("rules")
    present = _compared(live, live)
    base = _compared(without_what_has_left(live, manifest), live)
    wanted = _overlaid(base, _compared(manifest, live), (_CUSTOM if is_custom_api(kind.api_version) else kind.name,))
    is_configuration = kind in kinds.CONFIGURATION
    return Comparison(
        differences=joined(_phrases(kind, present, wanted)) if wanted != present else "",
        generation=live["metadata"].get("generation") or 0,
        keys=frozenset(settings_of(kind, live)) if is_configuration else None,
    )


def sets_other_replicas(manifest: Document, live: Document) -> bool:
    wanted, present = (mapping(each.get("spec")).get("replicas") for each in (manifest, live))
    return wanted not in (None, present)


def _content_as_stored(kind: Kind, source: Document, manifest: Document, live: Document) -> Document:
    """Base64 may be cut into lines. A key with no value is dropped by some tools, and stored empty by others."""
    content = {}
    for part in (part for part in _CONTENT if mapping(manifest.get(part)) or mapping(source.get(part))):
        is_base64 = kind == kinds.SECRET or part == "binaryData"
        values = {
            key: "".join(str(value).split()) if is_base64 else value
            for key, value in mapping(manifest.get(part)).items()
        }
        given = mapping(source.get(part)) | mapping(source.get("stringData"))
        empty = {key: "" for key, value in given.items() if value is None and mapping(live.get(part)).get(key) == ""}
        content[part] = values | empty
    return content


def _is_scaled_by_a_controller(live: Document) -> bool:
    """By the subresource, and not by hand."""
    scalers = (each for each in mappings(live["metadata"].get("managedFields")) if each.get("subresource") == "scale")
    by_others = (each for each in scalers if not str(each.get("manager")).startswith(("kubectl", ACTION_MANAGER)))
    return any(REPLICAS in fields_of(each) for each in by_others)


def _compared(document: Document, live: Document) -> Document:
    metadata = {
        part: {
            key: value for key, value in mapping(document["metadata"].get(part)).items() if key not in _SET_BY_OTHERS
        }
        for part in ("labels", "annotations")
    }
    content = {key: value for key, value in document.items() if key not in _NOT_COMPARED}
    return {"apiVersion": live["apiVersion"], "kind": live["kind"], "metadata": metadata, **content}


def _overlaid(present: Any, wanted: Any, path: tuple[str, ...]) -> Any:
    """What is `present`, with what is `wanted` in its place wherever that means something else.

    `path` is the name of the kind, and then the keys that lead here.
    """
    if wanted is None or path[-1] in _INJECTED:
        return present
    is_exact = any(path[: len(start)] == start for start in _EXACT)
    if isinstance(wanted, dict) and isinstance(present, dict | None):
        if is_exact and present is None and path[-1] in ("podSelector", "namespaceSelector"):
            return wanted  # An empty one selects all.
        kept = mapping(present)
        if is_exact:
            kept = {key: part for key, part in kept.items() if wanted.get(key) is not None or key in _DEFAULTED}
        parts = {key: _overlaid(kept.get(key), part, (*path, key)) for key, part in wanted.items()}
        overlaid = kept | {key: part for key, part in parts.items() if part is not None}
        return present if overlaid == mapping(present) else overlaid
    if isinstance(wanted, list) and isinstance(present, list | None):
        may_be_filled_in = path[-1] in _DEFAULTED or not (
            is_exact or path[0] == _CUSTOM or path[-1] in ("args", "command")
        )
        if not wanted and (may_be_filled_in or not present):
            return present
        return _overlaid_list(present or [], wanted, path)
    return present if _means_the_same(present, wanted, path) else wanted


def _overlaid_list(present: list[Any], wanted: list[Any], path: tuple[str, ...]) -> list[Any]:
    """Admission adds containers, variables, volumes and tolerations. Any other list must have the same items."""
    is_of_objects = wanted == mappings(wanted) and present == mappings(present)
    may_have_more = is_of_objects and (not _OF_A_POD.isdisjoint(path) or path[-1] in _ADDED_TO)
    if not may_have_more:
        if len(present) != len(wanted):
            return [next((old for old in present if _overlaid(old, new, path) == old), new) for new in wanted]
        return [_overlaid(old, new, path) for old, new in zip(present, wanted, strict=True)]
    items = list(present)
    unmatched = [item for item in wanted if all(_overlaid(old, item, path) != old for old in present)]
    for item in unmatched:
        name = name_of_item(item)
        place = next((place for place, old in enumerate(present) if name and name_of_item(old) == name), None)
        if place is None:
            items.append(item)
        else:
            items[place] = _overlaid(present[place], item, path)
    has_an_order = path[-1] in ("initContainers", "envFrom") or (path[-1] == "env" and "$(" in str(wanted))
    if not has_an_order:
        return items
    names = list(map(name_of_item, wanted))
    in_order = iter(
        sorted(
            (item for item in items if name_of_item(item) in names), key=lambda item: names.index(name_of_item(item))
        )
    )
    return [next(in_order) if name_of_item(item) in names else item for item in items]


def _means_the_same(present: Any, wanted: Any, path: Sequence[str]) -> bool:
    if present is None:  # The server leaves out a field that has its type's zero.
        is_a_key = len(path) > 1 and path[-2] in (*_CONTENT, "labels", "annotations")
        return not wanted and not is_a_key
    if present == wanted or (not _LITERAL.isdisjoint(path) and "resourceFieldRef" not in path):
        return bool(present == wanted)
    if path[0] != _CUSTOM and (wanted == "" or (wanted == 0 and path[-1] in _ZERO_IS_UNSET)):
        return True
    if isinstance(present, dict | list | bool) or isinstance(wanted, dict | list | bool):
        return False
    if path[-1] == "image":
        return _is_the_same_image(str(wanted), str(present))
    return str(present) == str(wanted) or _is_the_same_amount(str(present), str(wanted), path)


def _is_the_same_amount(present: str, wanted: str, path: Sequence[str]) -> bool:
    """A version such as 1.10 is no quantity, and 5m of CPU is no duration."""
    with suppress(InputError):
        if "resources" not in path and parse_duration(present) == parse_duration(wanted):
            return True
    has_a_unit = present[-1:].isalpha() or wanted[-1:].isalpha()
    if not (has_a_unit or "resources" in path or "hard" in path):
        return False
    if present == "1m" and 0 < parse_quantity(wanted) < parse_quantity(present):  # The server rounds up.
        return True
    if present == "0":
        return bool(_ZERO.fullmatch(wanted))
    return parse_quantity(present) != 0 and math.isclose(parse_quantity(present), parse_quantity(wanted), rel_tol=1e-12)


def _is_the_same_image(declared: str, running: str) -> bool:
    """Admission may add a registry in front, or a digest behind."""
    name = declared.removeprefix("docker.io/").removeprefix("library/")
    without_digest = running if "@" in declared else running.partition("@")[0]
    return any(f"/{without_digest}".endswith(f"/{each}") for each in (name, f"{name}:latest"))


def _phrases(kind: Kind, present: Document, wanted: Document) -> list[str]:
    phrases: list[str] = []
    if kind in kinds.CONFIGURATION:
        phrases += changed_keys(settings_of(kind, present), settings_of(kind, wanted)).values()
        present, wanted = (
            {key: part for key, part in each.items() if key not in _CONTENT} for each in (present, wanted)
        )
    shown = masked_object(present)
    changes = changes_between(
        present, wanted, (shown, with_changes_marked(masked_object(wanted), shown, wanted, present))
    )
    # An image is spelt in full, so that it can be found in the manifest.
    images = [change for change in changes if change.steps[-1] == "image" and isinstance(change.after, str)]
    phrases += (f"image {change.before or 'none'} → {change.after}" for change in images)
    others = [_within_its_template(change) for change in changes if change not in images]
    return [*phrases, *phrases_of(others, names_containers=False)]


def _within_its_template(change: Change) -> Change:
    """A pod's fields have words of their own."""
    steps = change.steps
    for holder in (("spec", "jobTemplate", "spec", "template"), ("spec", "template")):
        if steps[: len(holder)] == holder and len(steps) > len(holder):
            return Change(steps[len(holder) :], change.before, change.after)
    return change
