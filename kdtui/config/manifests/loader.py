"""Reads manifests from files, folders and standard input. Everything is parsed before anything is used."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct, field

from kdtui.config.manifests import tilt
from kdtui.config.parsing.encoding import decode, read_file
from kdtui.config.parsing.fields import Field
from kdtui.config.parsing.mistakes import Mistakes
from kdtui.config.parsing.yaml_reader import UNRENDERED, as_kubectl, read_documents
from kdtui.model.errors import InputError
from kdtui.model.objects import Document
from kdtui.model.spec import Spec, Target, check_namespace

LARGEST = 128 * 2**20
STDIN = "standard input"
_MOST_FILES = 20_000
_SUFFIXES = (".yaml", ".yml", ".json")
_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_RENDERERS = {
    **dict.fromkeys(_KUSTOMIZATIONS, ("a kustomization", "kubectl kustomize")),
    "Chart.yaml": ("a Helm chart", "helm template"),
}


class Manifests(Struct):
    documents: list[Document] = field(default_factory=list)
    discoveries: list[Spec] = field(default_factory=list)  # Tilt's objects.
    notices: list[str] = field(default_factory=list)

    @property
    def targets(self) -> tuple[Target, ...]:
        return tuple(map(_target, self.documents))


def _target(document: Document) -> Target:
    name, namespace = document["metadata"]["name"], document["metadata"].get("namespace") or None
    return Target(api_version=document["apiVersion"], kind=document["kind"], name=name, namespace=namespace)


def files_at(path: Path) -> list[Path]:
    """A folder is read at any depth, in order of name, without its hidden entries."""
    if not path.is_dir():
        return [path]
    found = []
    for folder, folders, names in os.walk(path):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        found += [Path(folder, name) for name in sorted(names) if _is_manifest(name)]
        if len(found) > _MOST_FILES:
            raise InputError(f"{path} holds more than the limit of {_MOST_FILES:,} manifest files.")
    return found


def _is_manifest(name: str) -> bool:
    return not name.startswith(".") and (name.lower().endswith(_SUFFIXES) or name in _RENDERERS)


def load_manifests(sources: Sequence[Path | bytes]) -> Manifests:
    """Bytes stand for standard input."""
    manifests, problems = Manifests(), []
    for source in sources:
        before = len(manifests.documents) + len(manifests.discoveries)
        problems += (found := list(_load(source, manifests)))
        if not found and before == len(manifests.documents) + len(manifests.discoveries):
            problems.append(_nothing_in(source))
    if problems:
        raise InputError("\n".join(problems[:50]))
    latest = {_target(document): document for document in manifests.documents}
    if len(latest) < len(manifests.documents):
        repeated = dict.fromkeys(_target(it) for it in manifests.documents if latest[_target(it)] is not it)
        manifests.notices += [f"{target} is defined more than once, and the last one counts." for target in repeated]
        manifests.documents = list(latest.values())
    return manifests


def _nothing_in(source: Path | bytes) -> str:
    if isinstance(source, bytes):
        return f"There are no Kubernetes objects in {STDIN}. Check the command that feeds it."
    return f"There are no Kubernetes objects in {source}. Point -f at your manifests, or pipe them to -f -."


def _load(source: Path | bytes, into: Manifests) -> Iterator[str]:
    files = [source] if isinstance(source, bytes) else files_at(source)
    for file in files:
        if isinstance(file, Path) and (renderer := _RENDERERS.get(file.name)):
            yield f"{file.parent} is {renderer[0]}. Render it first: {renderer[1]} {file.parent} | kdtui -f -"
            return
    for file in files:
        try:
            name, data = (STDIN, file) if isinstance(file, bytes) else (str(file), read_file(file, LARGEST))
            _parse(decode(data, name)[0], name, into, lenient=file is not source)
        except InputError as error:
            yield str(error)


def _parse(text: str, source: str, into: Manifests, *, lenient: bool) -> None:
    """`lenient` skips YAML that is not meant for Kubernetes, as a folder may hold."""
    mistakes, skipped = Mistakes(source), False
    for number, value in read_documents(text, source, as_kubectl):
        root = Field(value, mistakes, f"document {number}", getattr(value, "line", 1))
        if lenient and not (root["apiVersion"] or (root["kind"] and root["metadata"])):
            skipped = True
            continue
        for item in filter(_is_object, _flattened(root)):
            if (item["apiVersion"].value, item["kind"].value) == tilt.KIND:
                into.discoveries.append(tilt.read_discovery(item))
            else:
                into.documents.append(item.value)
    mistakes.check()
    if skipped:
        into.notices.append(f"Skipped what is not a Kubernetes object in {source}.")


def _flattened(root: Field) -> Iterator[Field]:
    kind = root["kind"].value
    if not (isinstance(kind, str) and kind.endswith("List") and not root["metadata"]["name"]):
        yield root
        return
    for item in root["items"].items():
        if isinstance(item.value, dict) and kind != "List":  # The server leaves these out of a PodList's items.
            item.value.setdefault("apiVersion", root["apiVersion"].value)
            item.value.setdefault("kind", kind.removesuffix("List"))
        yield from _flattened(item)


def _is_object(item: Field) -> bool:
    if not isinstance(item.value, dict):
        item.complain("This is not a Kubernetes object, which is a mapping with apiVersion, kind and metadata.")
        return False
    known, metadata = len(item.mistakes.found), item["metadata"]
    for part in (item["apiVersion"], item["kind"], metadata["name"]):
        if not part.value and part.value is not False:
            generated = part.path.endswith("name") and metadata["generateName"]
            why = " An object with only generateName cannot be followed or applied." if generated else ""
            part.complain(f"It is missing.{why}")
        elif not isinstance(part.value, str):
            part.complain("It must be text. Put it in quotes.")
        elif "{{" in part.value:
            part.complain(UNRENDERED)
    if (namespace := metadata["namespace"]).value and isinstance(namespace.value, str):
        namespace.parsed(check_namespace)
    elif namespace.value not in (None, ""):
        namespace.complain("It must be text. Put it in quotes.")
    return len(item.mistakes.found) == known
