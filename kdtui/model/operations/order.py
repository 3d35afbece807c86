"""Puts manifests into stages. Each object may need those of earlier stages, and none of its own."""

from collections.abc import Sequence

from kdtui.model.kubernetes.kinds import group_of
from kdtui.model.operations.applied import Manifest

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


def stages(manifests: Sequence[Manifest]) -> list[list[Manifest]]:
    """How custom kinds depend on each other is unknown, so they go one kind at a time, as they first appear."""
    by_stage: dict[tuple[int, str], list[Manifest]] = {}
    for manifest in manifests:
        by_stage.setdefault(_stage_of(manifest), []).append(manifest)
    return [by_stage[stage] for stage in sorted(by_stage, key=lambda stage: stage[0])]


def _stage_of(manifest: Manifest) -> tuple[int, str]:
    kind, group = manifest.document["kind"], group_of(manifest.document["apiVersion"])
    if "." not in group or group.endswith(".k8s.io"):
        return _STAGE_OF.get(kind, _OTHER_BUILT_IN), ""
    return _CUSTOM_CONFIGURATION if any(word in kind for word in _CONFIGURING) else _OTHER_CUSTOM, kind
