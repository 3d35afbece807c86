"""Prepares a whole object for the screen."""

from typing import Any

HIDDEN = "<hidden>"


def for_display(document: dict[str, Any]) -> dict[str, Any]:
    """Without the bookkeeping that kubectl hides too, and without a Secret's values."""
    metadata = {key: value for key, value in document.get("metadata", {}).items() if key != "managedFields"}
    shown = {"apiVersion": document.get("apiVersion"), "kind": document.get("kind"), **document, "metadata": metadata}
    if (shown["apiVersion"], shown["kind"]) == ("v1", "Secret"):
        # Deploy tools copy the whole Secret into an annotation, each under its own name.
        for parent, key in ((shown, "data"), (shown, "stringData"), (metadata, "annotations")):
            if key in parent:
                parent[key] = dict.fromkeys(parent[key], HIDDEN) if isinstance(parent[key], dict) else HIDDEN
    return shown
