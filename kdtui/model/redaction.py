"""Prepares whole objects for the screen, on which a Secret's values never appear."""

import base64
import json
from contextlib import suppress
from typing import Any

from kdtui.model.masking import HIDDEN
from kdtui.model.objects import LAST_APPLIED, Document

_CHANGED = "<hidden, changed>"
_BOOKKEEPING = ("resourceVersion", "generation", "uid", "creationTimestamp")
_SHORTEST_SCRUBBED = 3  # Anything shorter is in most sentences by chance, and hiding it would garble them.


def for_display(document: Document) -> Document:
    """With a Secret's values hidden, and without `managedFields`, which kubectl hides too."""
    shown = _without_metadata(document, "managedFields")
    for key, part in _secret_parts(shown).items():
        _holder_of(shown, key)[key] = dict.fromkeys(part, HIDDEN) if isinstance(part, dict) else HIDDEN
    return shown


def comparable(before: Document | None, after: Document) -> tuple[Document | None, Document]:
    """Both sides of a diff, without what the server keeps for itself. A changed Secret value shows as changed."""
    shown_after = _for_diff(after)
    if not before:
        return None, shown_after
    old_parts = _secret_parts(before)
    shown_parts = _secret_parts(shown_after)
    for key, new_part in _secret_parts(after).items():
        for name in set(_changed_names(old_parts.get(key), new_part)) - {LAST_APPLIED}:
            shown_parts[key][name] = _CHANGED
    return _for_diff(before), shown_after


def scrubbed(message: str, document: Document) -> str:
    """A server's complaint about a Secret may quote its values, whole or by the line."""
    pieces: set[str] = set()
    for value in _secret_values(document):
        quoted = json.dumps(value, ensure_ascii=False)[1:-1]  # Go quotes text in much the same way.
        pieces.update([quoted] if len(quoted) >= _SHORTEST_SCRUBBED else [])
        pieces.update(line for line in value.splitlines() if len(line) >= _SHORTEST_SCRUBBED)
    # The longest goes first, because hiding a piece of it would leave the rest of it in view.
    for piece in sorted(pieces, key=len, reverse=True):
        message = message.replace(piece, HIDDEN)
    return message


def _for_diff(document: Document) -> Document:
    shown = for_display(_without_metadata(document, *_BOOKKEEPING))
    annotations = shown["metadata"].pop("annotations", None)
    if isinstance(annotations, dict):  # kubectl's copy of the manifest would repeat each change, on one long line.
        annotations = {key: value for key, value in annotations.items() if key != LAST_APPLIED}
    if annotations:
        shown["metadata"]["annotations"] = annotations
    shown.pop("status", None)
    return shown


def _changed_names(old_part: Any, new_part: Any) -> list[str]:
    """The names that both parts have, with different values."""
    if not (isinstance(old_part, dict) and isinstance(new_part, dict)):
        return []
    return [name for name, value in new_part.items() if name in old_part and old_part[name] != value]


def _secret_values(document: Document) -> list[str]:
    """Each value as it is written, and decoded too if it is base64."""
    written: list[str] = []
    for part in _secret_parts(document).values():
        written += map(str, part.values()) if isinstance(part, dict) else [str(part)]
    decoded = []
    for value in written:
        with suppress(ValueError):
            decoded.append(base64.b64decode(value, validate=True).decode())
    return written + decoded


def _without_metadata(document: Document, *unwanted: str) -> Document:
    """A copy that starts with `apiVersion` and `kind`, and has a `metadata` of its own."""
    metadata = {key: value for key, value in document.get("metadata", {}).items() if key not in unwanted}
    return {"apiVersion": document.get("apiVersion"), "kind": document.get("kind"), **document, "metadata": metadata}


def _secret_parts(document: Document) -> dict[str, Any]:
    """By key, the parts of a Secret that may hold its values. Any other object has none."""
    is_secret = document.get("apiVersion") == "v1" and document.get("kind") == "Secret"
    if not is_secret:
        return {}
    parts: dict[str, Any] = {}
    # Deploy tools copy the whole Secret into an annotation, each under a name of its own.
    for key in ("data", "stringData", "annotations"):
        holder = _holder_of(document, key)
        if key in holder:
            parts[key] = holder[key]
    return parts


def _holder_of(document: Document, key: str) -> Document:
    metadata: Document = document.get("metadata", {})
    return metadata if key == "annotations" else document
