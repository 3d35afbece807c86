"""Prepares whole objects for the screen, on which a Secret's values never appear."""

import base64
from contextlib import suppress

from kdtui.model.objects import Document

HIDDEN = "<hidden>"
_BOOKKEEPING = ("resourceVersion", "generation", "uid", "creationTimestamp")


def for_display(document: Document) -> Document:
    """Without `managedFields`, which kubectl hides too."""
    shown = _trimmed(document, "managedFields")
    for parent, key in _secret_parts(shown):
        parent[key] = dict.fromkeys(parent[key], HIDDEN) if isinstance(parent[key], dict) else HIDDEN
    return shown


def comparable(before: Document | None, after: Document) -> tuple[Document | None, Document]:
    """Both sides of a diff, without what the server keeps for itself. A changed Secret value shows as changed."""
    old, new = (_trimmed(side, *_BOOKKEEPING) for side in (before or {}, after))
    shown_old, shown_new = for_display(old), for_display(new)
    earlier = {key: parent[key] for parent, key in _secret_parts(old)}
    for (parent, key), (masked, _) in zip(_secret_parts(new), _secret_parts(shown_new), strict=True):
        if isinstance(parent[key], dict) and isinstance(known := earlier.get(key), dict):
            masked[key] |= {name: "<hidden, changed>" for name, it in parent[key].items() if known.get(name, it) != it}
    for side in (shown_old, shown_new):
        side.pop("status", None)
    return (shown_old if before else None), shown_new


def scrubbed(message: str, document: Document) -> str:
    """A server's complaint about a Secret may quote its values."""
    parts = [parent[key] for parent, key in _secret_parts(document)]
    values = {str(it) for part in parts for it in (part.values() if isinstance(part, dict) else [part])}
    for value in list(values):
        with suppress(ValueError):
            values.add(base64.b64decode(value, validate=True).decode())
    pieces = {line for value in values for line in value.splitlines() if len(line) > 2}
    for piece in sorted(pieces, key=len, reverse=True):
        message = message.replace(piece, HIDDEN)
    return message


def _trimmed(document: Document, *unwanted: str) -> Document:
    metadata = {key: value for key, value in document.get("metadata", {}).items() if key not in unwanted}
    return {"apiVersion": document.get("apiVersion"), "kind": document.get("kind"), **document, "metadata": metadata}


def _secret_parts(document: Document) -> list[tuple[Document, str]]:
    if (document.get("apiVersion"), document.get("kind")) != ("v1", "Secret"):
        return []
    # Deploy tools copy the whole Secret into an annotation, each under a name of its own.
    places = ((document, "data"), (document, "stringData"), (document["metadata"], "annotations"))
    return [(parent, key) for parent, key in places if key in parent]
