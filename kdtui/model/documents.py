"""Whole objects as they are shown: as lines of YAML, and as the difference between two."""

from difflib import unified_diff

import yaml

from kdtui.model.kubernetes.json_values import Document
from kdtui.model.kubernetes.objects import LAST_APPLIED
from kdtui.model.masking.objects import masked_object, with_changes_marked, without_secret_values

_DIFF_HEADER_LINES = 2
_CONTEXT_LINES = 3
_BOOKKEEPING = ("managedFields", "resourceVersion", "generation", "uid", "creationTimestamp")


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.Node:
        return self.represent_scalar("tag:yaml.org,2002:str", text, style="|" if "\n" in text else None)

    def ignore_aliases(self, data: object) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_multi_representer(dict, _Dumper.represent_dict)  # What is read from a manifest is of a subclass.
_Dumper.add_multi_representer(list, _Dumper.represent_list)


def as_yaml(document: object) -> list[str]:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**20).splitlines()


def diff_lines(before: Document | None, after: Document | None, *, whole: bool = False) -> list[str]:
    """A unified diff, from its first `@@` line. With `whole`, no unchanged line is left out."""
    old, new = (as_yaml(document) if document else [] for document in (before, after))
    return list(unified_diff(old, new, lineterm="", n=len(old) if whole else _CONTEXT_LINES))[_DIFF_HEADER_LINES:]


def for_display(document: Document) -> Document:
    """With a Secret's values hidden, and without `managedFields`, which kubectl hides too."""
    return without_secret_values(_without_metadata(document, "managedFields"))


def intent_of(document: Document) -> Document:
    """What someone has asked for: the object without its status, and without what the server keeps for itself."""
    intent = _without_metadata(document, *_BOOKKEEPING)
    annotations = intent["metadata"].pop("annotations", None)
    if isinstance(annotations, dict):  # kubectl's copy of the manifest would repeat each change, on one long line.
        annotations = {key: value for key, value in annotations.items() if key != LAST_APPLIED}
    if annotations:
        intent["metadata"]["annotations"] = annotations
    intent.pop("status", None)
    return intent


def comparable(before: Document | None, after: Document) -> tuple[Document | None, Document]:
    """Both sides of a diff, masked. A hidden value that has changed says so."""
    new = intent_of(after)
    if not before:
        return None, masked_object(new)
    old = intent_of(before)
    shown_before = masked_object(old)
    return shown_before, with_changes_marked(masked_object(new), shown_before, new, old)


def _without_metadata(document: Document, *unwanted: str) -> Document:
    """A copy that starts with `apiVersion` and `kind`, and has a `metadata` of its own."""
    metadata = {key: value for key, value in document.get("metadata", {}).items() if key not in unwanted}
    return {"apiVersion": document.get("apiVersion"), "kind": document.get("kind"), **document, "metadata": metadata}
