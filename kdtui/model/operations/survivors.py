"""Tells what an object keeps after an apply though its manifest does not say so."""

from typing import Any

from kdtui.model.kubernetes.objects import Document
from kdtui.model.kubernetes.template import RESTART_ANNOTATIONS, RESTART_VARIABLE
from kdtui.model.operations.field_sets import ABSENT, Path, ancestors, spelled, value_at
from kdtui.model.operations.ownership import REPLICAS, is_managed, left_to_others, lets_go_of_replicas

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


def what_stays(live: Document, manifest: Document, after: Document) -> list[str]:
    """A sentence for the replicas, and one for each manager whose claim keeps a field."""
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
