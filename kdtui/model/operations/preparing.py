"""Makes manifests fit to send, and puts them into stages."""

import base64
from collections.abc import Sequence
from typing import Any

import msgspec

from kdtui.model.kubernetes.json_values import Document
from kdtui.model.kubernetes.kinds import group_of
from kdtui.model.kubernetes.objects import LAST_APPLIED
from kdtui.model.operations.applied import Manifest
from kdtui.model.operations.ownership import last_applied
from kdtui.model.spec import Target, hooks_of, is_no_part_of_a_deploy

DEFINITION = "CustomResourceDefinition"

_STAGES = (
    ("Namespace",),
    (DEFINITION, "PriorityClass", "StorageClass", "IngressClass", "RuntimeClass"),
    ("ResourceQuota", "LimitRange", "NetworkPolicy", "ServiceAccount", "Role", "ClusterRole", "PersistentVolume"),
    # Pods get a variable for each Service that is there when they start.
    ("RoleBinding", "ClusterRoleBinding", "ConfigMap", "Secret", "PersistentVolumeClaim", "Service"),
    (),
    ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Job", "CronJob", "Pod"),
    (),
    (),
    # These refuse requests until the pods behind them are ready.
    ("APIService", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"),
)
_STAGE_OF = {kind: number for number, kinds in enumerate(_STAGES) for kind in kinds}
_CUSTOM_CONFIGURATION, _OTHER_BUILT_IN, _OTHER_CUSTOM = (number for number, kinds in enumerate(_STAGES) if not kinds)
WORKLOAD_KINDS = _STAGES[_STAGE_OF["Pod"]]

# Words in the names of custom kinds that make what pods mount, or decide how pods are made.
_CONFIGURING = ("Secret", "Certificate", "Issuer", "Policy", "NetworkAttachment", "Instrumentation", "Claim")
_LARGEST_ANNOTATIONS = 256 * 2**10
# The server merges these lists by a key, and refuses an apply that has one key twice. In others, such as a command's
# arguments, a repeat has a meaning.
_KEYED_LISTS = (
    *("imagePullSecrets", "secrets", "env", "ports", "volumes", "volumeMounts", "volumeDevices", "hostAliases"),
    *("topologySpreadConstraints", "schedulingGates", "resourceClaims", "claims", "finalizers", "ownerReferences"),
    *("containers", "initContainers"),
)


def stages(manifests: Sequence[Manifest]) -> list[list[Manifest]]:
    """Puts manifests into stages. Each object may need those of earlier stages, and none of its own.

    How custom kinds depend on each other is unknown, so they go one kind at a time, as they first appear.
    """
    by_stage: dict[tuple[int, str], list[Manifest]] = {}
    for manifest in manifests:
        by_stage.setdefault(_stage_of(manifest), []).append(manifest)
    return [by_stage[stage] for stage in sorted(by_stage, key=lambda stage: stage[0])]


def _stage_of(manifest: Manifest) -> tuple[int, str]:
    kind, group = manifest.document["kind"], group_of(manifest.document["apiVersion"])
    if "." not in group or group.endswith(".k8s.io"):
        return _STAGE_OF.get(kind, _OTHER_BUILT_IN), ""
    return _CUSTOM_CONFIGURATION if any(word in kind for word in _CONFIGURING) else _OTHER_CUSTOM, kind


def prepared(document: Document, namespace: str) -> tuple[Document, list[str]]:
    """With warnings. An empty `namespace` is that of a cluster-scoped object, which must name none."""
    # Aliases share their values, and this copy shares none.
    manifest = msgspec.json.decode(msgspec.json.encode(document), type=Document)
    metadata = manifest["metadata"]
    # An exported object has these.
    metadata.pop("managedFields", None)
    if isinstance(metadata.get("annotations"), dict):
        metadata["annotations"].pop(LAST_APPLIED, None)
    metadata.pop("namespace", None)
    if namespace:
        metadata["namespace"] = namespace
    _drop_what_kubectl_would(manifest)
    warnings = [f"{name} has the same item twice, so it is sent once." for name in _drop_exact_repeats(manifest)]
    repeated = _drop_repeated_variables(manifest.get("spec"))
    warnings += [f"The variable {name} is set more than once, and the last one counts." for name in repeated]
    return manifest, list(dict.fromkeys(warnings))


def why_skipped(document: Document) -> str:
    """`helm template` prints every hook, even one that wipes the data when the release is deleted."""
    hooks = hooks_of(document)
    if not is_no_part_of_a_deploy(Target(hooks=hooks)):
        return ""
    return f"It is a {', '.join(hooks)} hook, which an install or an upgrade does not run."


def as_sent(manifest: Document, live: Document | None) -> Document:
    """kubectl goes by its annotation to see what has left a manifest. So one that is there is kept true."""
    sent = _with_string_data_folded(manifest) if _is_secret(manifest) else manifest
    annotations = manifest["metadata"].get("annotations") or {}
    if live is None or last_applied(live) is None or not isinstance(annotations, dict):
        return sent
    annotations = annotations | {LAST_APPLIED: msgspec.json.encode(manifest, order="sorted").decode() + "\n"}
    if len(msgspec.json.encode(live["metadata"]["annotations"] | annotations)) > _LARGEST_ANNOTATIONS:
        return sent
    return sent | {"metadata": sent["metadata"] | {"annotations": annotations}}


def why_unfit(manifest: Document) -> str:
    """For a mistake that the server reports as a failure of its own."""
    data = manifest.get("data") if _is_secret(manifest) else None
    for key, value in data.items() if isinstance(data, dict) else ():
        try:
            base64.b64decode(str(value).replace("\n", "").replace("\r", ""), validate=True)
        except ValueError:
            return f"data.{key} is not base64. Encode it, or put it under stringData."
    return ""


def _is_secret(manifest: Document) -> bool:
    return (manifest["apiVersion"], manifest["kind"]) == ("v1", "Secret")


def _with_string_data_folded(secret: Document) -> Document:
    """A key that leaves `stringData` would stay in `data`. What is not text is left for the server to refuse."""
    texts, data = secret.get("stringData"), secret.get("data") or {}
    is_text = isinstance(texts, dict) and all(isinstance(text, str) for text in texts.values())
    if not (is_text and isinstance(data, dict)):
        return secret
    encoded = {key: base64.b64encode(text.encode()).decode() for key, text in secret["stringData"].items()}
    return {key: value for key, value in secret.items() if key != "stringData"} | {"data": data | encoded}


def _drop_what_kubectl_would(manifest: Document) -> None:
    """A key with no value would become an empty text. An aggregated role's empty rules would be a conflict."""
    content = ("data", "stringData") if manifest["apiVersion"] == "v1" else ()
    for holder, keys in ((manifest["metadata"], ("labels", "annotations")), (manifest, content)):
        for key in keys:
            if isinstance(holder.get(key), dict):
                holder[key] = {name: value for name, value in holder[key].items() if value is not None}
    if manifest["kind"] == "ClusterRole" and manifest.get("aggregationRule") and not manifest.get("rules"):
        manifest.pop("rules", None)
    if isinstance(manifest.get("spec"), dict) and manifest["spec"].get("replicas", 0) is None:
        del manifest["spec"]["replicas"]  # A chart renders it so where an autoscaler is meant to decide.


def _drop_exact_repeats(value: Any) -> list[str]:
    """Gives the names of their lists. A chart may add one item from its global values and again from its own."""
    if isinstance(value, list):
        return [name for item in value for name in _drop_exact_repeats(item)]
    if not isinstance(value, dict):
        return []
    names = []
    for name in _KEYED_LISTS:
        items = value.get(name)
        if isinstance(items, list) and len(distinct := _without_repeats(items, are_variables=name == "env")) < len(
            items
        ):
            value[name] = distinct
            names.append(name)
    return names + _drop_exact_repeats(list(value.values()))


def _without_repeats(items: list[Any], *, are_variables: bool) -> list[Any]:
    """In variables A=1, A=2, A=1 the last counts, so only a repeat with no other value between the two goes."""
    distinct: list[Any] = []
    for item in items:
        namesakes = [
            each for each in distinct if _is_variable(each) and _is_variable(item) and each["name"] == item["name"]
        ]
        if item not in (namesakes[-1:] if are_variables else distinct):
            distinct.append(item)
    return distinct


def _drop_repeated_variables(value: Any) -> list[str]:
    """Gives their names. Charts often repeat one, which the server takes from kubectl but not from an apply."""
    if isinstance(value, list):
        return [name for item in value for name in _drop_repeated_variables(item)]
    if not isinstance(value, dict):
        return []
    variables = value.get("env")
    is_container = "name" in value and isinstance(variables, list) and all(map(_is_variable, variables))
    if not (is_container and variables):
        return _drop_repeated_variables(list(value.values()))
    last = {variable["name"]: variable for variable in variables}
    values = " ".join(str(variable.get("value")) for variable in variables)
    # An earlier value matters if another one is made from it.
    moot = [each for each in variables if each is not last[each["name"]] and f"$({each['name']})" not in values]
    value["env"] = [variable for variable in variables if not any(variable is each for each in moot)]
    return list(dict.fromkeys(variable["name"] for variable in moot))


def _is_variable(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("name"), str)
