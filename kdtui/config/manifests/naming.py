"""Finds a name for piped manifests, which have no file to be named after."""

from collections.abc import Sequence

from kdtui.model.kubernetes.kinds import WORKLOADS
from kdtui.model.kubernetes.objects import Document
from kdtui.model.text import has_controls

_NAMING_LABELS = ("app.kubernetes.io/instance", "app.kubernetes.io/part-of", "app.kubernetes.io/name", "app")
_HELMS_PLACEHOLDER = "release-name"


def name_for(documents: Sequence[Document]) -> str:
    """The application that their labels agree on, else their first workload or object."""
    labelled = [labels for document in documents if isinstance(labels := document["metadata"].get("labels"), dict)]
    for key in _NAMING_LABELS:
        values = {str(labels[key]) for labels in labelled if labels.get(key)} - {_HELMS_PLACEHOLDER}
        if len(values) == 1 and not has_controls(name := values.pop()):
            return name
    workloads = [document for document in documents if document["kind"] in {kind.name for kind in WORKLOADS}]
    first, *others = dict.fromkeys(document["metadata"]["name"] for document in workloads or documents)
    return f"{first} +{len(others)}" if others else str(first)
