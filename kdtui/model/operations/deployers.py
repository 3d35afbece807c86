"""The other tools that deploy a workload: which would undo a change, and how a rollback's fields are given to them."""

from collections.abc import Iterator, Sequence

from kdtui.model.kubernetes.json_values import Document, mapping, mappings
from kdtui.model.kubernetes.objects import ROLLBACK_MANAGER, Ref
from kdtui.model.operations.ownership import as_tree, fields_of, path_to
from kdtui.model.rollouts.differences import RESTARTED_AT

_CONTAINERS = path_to("spec", "template", "spec", "containers")


def who_would_undo(live: Document) -> Iterator[str]:
    """For a change to the object's spec. Each of these tools marks what it deploys."""
    metadata = live["metadata"]
    marks = mapping(metadata.get("labels")) | mapping(metadata.get("annotations"))
    managers = {manager.get("manager") for manager in mappings(metadata.get("managedFields"))}
    application = str(marks.get("argocd.argoproj.io/tracking-id") or marks.get("argocd.argoproj.io/instance") or "")
    flux = marks.get("kustomize.toolkit.fluxcd.io/name") or marks.get("helm.toolkit.fluxcd.io/name")
    if application or managers & {"argocd-controller", "argocd-application-controller"}:
        yield "Argo CD manages it, and may undo this at its next sync."
    if flux:
        yield f"Flux manages it through {flux}, and may undo this when it next reconciles."
    elif release := marks.get("meta.helm.sh/release-name"):
        yield f"It belongs to Helm release {release}, whose next upgrade may undo this."
    for owner in mappings(metadata.get("ownerReferences")):
        if owner.get("controller"):
            yield f"{owner.get('kind')}/{owner.get('name')} owns it, and may undo this."


def who_would_rescale(ref: Ref, autoscalers: Sequence[Document]) -> Iterator[str]:
    for autoscaler in autoscalers:
        spec = mapping(autoscaler.get("spec"))
        target = mapping(spec.get("scaleTargetRef"))
        if (target.get("kind"), target.get("name")) == (ref.kind, ref.name):
            bounds = f"between {spec.get('minReplicas', 1)} and {spec.get('maxReplicas')}"
            name = autoscaler["metadata"]["name"]
            yield f"HorizontalPodAutoscaler/{name} sets its replicas, {bounds}, and will undo this."


# Gives the fields that a rollback wrote to the tool that deploys the workload.
#
# Else that tool's next server-side apply would be in conflict with the rollback, and could not remove what it restored.


def handed_over(live: Document) -> list[Document] | None:
    """Its `managedFields` as they should be. None unless one tool alone applies its containers server-side."""
    entries = live["metadata"].get("managedFields") or []
    rollbacks = [entry for entry in entries if entry.get("manager") == ROLLBACK_MANAGER]
    appliers = [entry for entry in entries if entry.get("operation") == "Apply" and _has_containers(entry)]
    if not rollbacks or len(appliers) != 1:
        return None
    [applier] = appliers
    restored = {path for entry in rollbacks for path in fields_of(entry) if path[-1] != f"f:{RESTARTED_AT}"}
    heir = applier | {"fieldsV1": as_tree(fields_of(applier) | restored)}
    return [heir if entry is applier else entry for entry in entries if entry not in rollbacks]


def _has_containers(entry: Document) -> bool:
    return any(path[: len(_CONTAINERS)] == _CONTAINERS for path in fields_of(entry))
