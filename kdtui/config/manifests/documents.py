"""Finds the Kubernetes objects in a YAML document, and checks that each can be named."""

from collections.abc import Iterator

from kdtui.config.parsing.fields import Field
from kdtui.config.parsing.yaml_reader import UNRENDERED
from kdtui.model.spec import check_namespace

_NOT_TEXT = "It must be text. Put it in quotes."


def is_meant_for_kubernetes(document: Field) -> bool:
    """False for other YAML, such as a chart's values."""
    return bool(document["apiVersion"] or (document["kind"] and document["metadata"]))


def objects_in(document: Field) -> Iterator[Field]:
    """The document itself, or the items of a list. One with a mistake is complained about and left out."""
    for item in _flattened(document):
        earlier_mistakes = len(item.mistakes.found)
        _check_object(item)
        if len(item.mistakes.found) == earlier_mistakes:
            yield item


def listed_kind(document: Field) -> str | None:
    """`Pod` for a PodList, and empty for a List. None if it is no list."""
    kind = document["kind"].value
    # A custom kind may end in List too, and then its object has a name.
    is_list = isinstance(kind, str) and kind.endswith("List") and not document["metadata"]["name"]
    return str(kind).removesuffix("List") if is_list else None


def _flattened(document: Field) -> Iterator[Field]:
    item_kind = listed_kind(document)
    if item_kind is None:
        yield document
        return
    for item in document["items"].items():
        if item_kind and isinstance(item.value, dict):  # The server leaves these out of a PodList's items.
            item.value.setdefault("apiVersion", document["apiVersion"].value)
            item.value.setdefault("kind", item_kind)
        yield from _flattened(item)


def _check_object(item: Field) -> None:
    if not isinstance(item.value, dict):
        item.complain("This is not a Kubernetes object, which is a mapping with apiVersion, kind and metadata.")
        return
    metadata = item["metadata"]
    _check_text(item["apiVersion"])
    _check_text(item["kind"])
    why = " An object with only generateName cannot be followed or applied." if metadata["generateName"] else ""
    _check_text(metadata["name"], why_needed=why)
    _check_namespace(metadata["namespace"])


def _check_text(field: Field, why_needed: str = "") -> None:
    # An unquoted `no` is read as False. It is there, and only lacks its quotes.
    is_missing = not field.value and field.value is not False
    if is_missing:
        field.complain(f"It is missing.{why_needed}")
    elif not isinstance(field.value, str):
        field.complain(_NOT_TEXT)
    elif "{{" in field.value:
        field.complain(UNRENDERED)


def _check_namespace(field: Field) -> None:
    if field.value in (None, ""):
        return
    if isinstance(field.value, str):
        field.parsed(check_namespace)
    else:
        field.complain(_NOT_TEXT)
