"""Gives the fields that a rollback wrote to the tool that deploys the workload.

Else that tool's next server-side apply would be in conflict with the rollback, and could not remove what it restored.
"""

from kdtui.model.kubernetes.objects import ROLLBACK_MANAGER, Document
from kdtui.model.operations.field_sets import as_tree, fields_of, path_to
from kdtui.model.rollouts.differences import RESTARTED_AT

_CONTAINERS = path_to("spec", "template", "spec", "containers")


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
