"""Finds the Kubernetes objects in a YAML document, and checks that each can be named."""

from collections.abc import Iterator

from kdtui.config.parsing.fields import Field
from kdtui.config.parsing.yaml_reader import UNRENDERED
from kdtui.model.patterns import lazy_pattern
from kdtui.model.spec import check_namespace

_NOT_TEXT = "It must be text. Put it in quotes."
# These tools borrow the form of a manifest for their own config, which no cluster serves.
_CONFIG_OF_A_TOOL = lazy_pattern(
    r"(?:kind\.x-k8s\.io|kind\.sigs\.k8s\.io|k3d\.io|ctlptl\.dev|eksctl\.io|kubeadm\.k8s\.io|kpt\.dev|skaffold"
    r"|backstage\.io|audit\.k8s\.io|(?:[\w.-]+\.)?config\.k8s\.io)/.*"
)
_FROM_A_REGISTRY = lazy_pattern(r"(?:(?:Pulled|Digest): \S+\r?\n)+")
_BEFORE_A_TEMPLATE = lazy_pattern(r"(?:(?!---)[^\n]*\n){1,1000}(?=---\r?\n# Source: )")
_TOP_LEVEL_KEY = lazy_pattern(r"(?m)^\W*(?:apiVersion|kind)\W?:")


def without_helms_preamble(text: str) -> tuple[str, bool]:
    """Helm tells on stdout where it pulled a chart from, and what it updated. The lines keep their numbers."""
    found = _BEFORE_A_TEMPLATE.match(text) or _FROM_A_REGISTRY.match(text)
    said = [line for line in found[0].splitlines() if line.strip() and not line.startswith("#")] if found else []
    if not (found and said) or _TOP_LEVEL_KEY.search(found[0]):
        return text, False
    return "\n" * found[0].count("\n") + text[found.end() :], True


def is_another_tool_s(file_name: str, text: str) -> bool:
    """For a file that is not valid YAML, such as a helmfile or JSON with comments. A broken manifest must be told."""
    return file_name.startswith("helmfile") or not _TOP_LEVEL_KEY.search(text)


def is_meant_for_kubernetes(document: Field) -> bool:
    """False for other YAML, such as a chart's values, a kubeconfig or the config of kind."""
    version, kind = str(document["apiVersion"].value), document["kind"].value
    if _CONFIG_OF_A_TOOL.fullmatch(version) or (version, kind) == ("v1", "Config"):
        return False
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
