"""The others that write to a workload: which would undo a change, and how a rollback's fields are given to them."""

from collections.abc import Iterator, Sequence

from kdtui.model.documents import intent_of
from kdtui.model.kubernetes.json_values import Document, mapping, mappings
from kdtui.model.kubernetes.objects import ROLLBACK_MANAGER, Ref
from kdtui.model.operations.ownership import as_tree, fields_of, path_to
from kdtui.model.rollouts.differences import RESTARTED_AT

_CONTAINERS = path_to("spec", "template", "spec", "containers")


def who_would_undo(live: Document) -> Iterator[str]:
    for owner in mappings(live["metadata"].get("ownerReferences")):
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


def handed_back(before: Document, live: Document) -> list[Document] | None:
    """For an object that is as it was `before`. The times go back too, since they say how old its content is."""
    entries = before["metadata"].get("managedFields")
    is_due = intent_of(live) == intent_of(before) and live["metadata"].get("managedFields") != entries
    return entries if is_due else None


def _has_containers(entry: Document) -> bool:
    return any(path[: len(_CONTAINERS)] == _CONTAINERS for path in fields_of(entry))
