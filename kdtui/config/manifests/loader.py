"""Reads manifests from files, folders and standard input. Everything is parsed before anything is used."""

import os
import shlex
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from kdtui.config.manifests.kustomize import Kustomization
from kdtui.config.parsing.encoding import decode, read_file
from kdtui.config.parsing.fields import Field, Mistakes
from kdtui.config.parsing.yaml_reader import UNRENDERED, AliasBudget, as_kubectl, read_documents
from kdtui.config.spec_fields import read_log_rules, read_selector, read_target
from kdtui.model.errors import InputError
from kdtui.model.forward import Forward
from kdtui.model.kubernetes.json_values import Document
from kdtui.model.kubernetes.template import runs_pods
from kdtui.model.operations.applied import Manifest
from kdtui.model.operations.preconditions import check_definitions
from kdtui.model.patterns import lazy_pattern
from kdtui.model.spec import Spec, Target, check_namespace, hooks_of

_TILT_DISCOVERY = ("tilt.dev/v1alpha1", "KubernetesDiscovery")
LARGEST = 128 * 2**20
STDIN = "standard input"
_HELMS_SOURCE = "# Source: "
_MOST_FILES = 20_000
_MOST_ENTRIES = 500_000  # Of any kind, so that a path such as `/` does not walk a whole disk.
_MOST_PROBLEMS_SHOWN = 50
_SUFFIXES = (".yaml", ".yml", ".json")
_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
# By the name of the file that marks such a folder: what the folder is, and the command that renders it.
_RENDERERS = {
    **dict.fromkeys(_KUSTOMIZATIONS, ("a kustomization", "use -k {} in place of -f")),
    "Chart.yaml": ("a Helm chart", "helm template {} | kdtui -f -"),
}
_NOT_TEXT = "It must be text. Put it in quotes."
# These tools borrow the form of a manifest for their own config, which no cluster serves.
_CONFIG_OF_A_TOOL = lazy_pattern(
    r"(?:kind\.x-k8s\.io|kind\.sigs\.k8s\.io|k3d\.io|ctlptl\.dev|eksctl\.io|kubeadm\.k8s\.io|kpt\.dev|skaffold"
    r"|backstage\.io|audit\.k8s\.io|(?:[\w.-]+\.)?config\.k8s\.io)/.*"
)
_FROM_A_REGISTRY = lazy_pattern(r"(?:(?:Pulled|Digest): \S+\r?\n)+")
_BEFORE_A_TEMPLATE = lazy_pattern(r"(?:(?!---)[^\n]*\n){1,1000}(?=---\r?\n# Source: )")
_TOP_LEVEL_KEY = lazy_pattern(r"(?m)^\W*(?:apiVersion|kind)\W?:")

Input = Path | bytes | Kustomization
"""Bytes stand for standard input."""


def _read_tilt_discovery(document: Field) -> Spec:
    """Reads one of Tilt's KubernetesDiscovery objects as a spec."""
    body = document["spec"]
    body.keys(("watches", "extraSelectors", "portForwardTemplateSpec", "podLogStreamTemplateSpec", "cluster"))
    targets = body["watches"].read_items(read_target)
    selectors = body["extraSelectors"].read_items(read_selector)
    if not (targets or selectors):
        body.complain("A KubernetesDiscovery needs a watch or an extra selector.")
    cluster = body["cluster"].text()
    return Spec(
        name=document["metadata"]["name"].text(),
        context=None if cluster in ("", "default") else cluster,
        namespace=targets[0].namespace if targets else None,
        targets=targets,
        selectors=selectors,
        logs=read_log_rules(body["podLogStreamTemplateSpec"], "sinceTime"),
        forwards=body["portForwardTemplateSpec"]["forwards"].read_items(_forward),
    )


def _forward(field: Field) -> Forward | None:
    field.keys(("localPort", "containerPort", "host", "name", "path"))
    local = field["localPort"].parsed(_number) or 0
    remote = field["containerPort"].parsed(_number) or 0
    forward = field.checked(lambda: Forward(local=local, remote=remote, address=field["host"].text()))
    # A manifest may not open a port to other machines, so such a host is dropped.
    # `localhost` is dropped too: it is the default, and --address must be able to replace it.
    if forward and (forward.is_exposed or forward.address == "localhost"):
        return replace(forward, address="")
    return forward


def _number(text: str) -> int:
    if not text.isdecimal() or len(text) > 5:
        raise InputError(f'"{text}" is not a port.')
    return int(text)


class Manifests(Struct):
    objects: list[Manifest] = field(default_factory=list)
    discoveries: list[Spec] = field(default_factory=list)  # Tilt's objects.
    notices: list[str] = field(default_factory=list)
    listed: Counter[tuple[str, str]] = field(default_factory=Counter)  # Typed lists, by apiVersion and kind.

    def add(self, more: "Manifests") -> None:
        self.objects += more.objects
        self.discoveries += more.discoveries
        self.notices += more.notices
        self.listed += more.listed

    @property
    def documents(self) -> list[Document]:
        return [manifest.document for manifest in self.objects]

    @property
    def count(self) -> int:
        return len(self.objects) + len(self.discoveries)

    @property
    def targets(self) -> tuple[Target, ...]:
        return tuple(map(_declared, self.documents))


def _declared(document: Document) -> Target:
    """The object as a target, with what its manifest says about how to judge it."""
    return replace(_target(document), hooks=hooks_of(document), runs_pods=runs_pods(document))


def _target(document: Document) -> Target:
    metadata = document["metadata"]
    namespace = metadata.get("namespace") or None
    return Target(api_version=document["apiVersion"], kind=document["kind"], name=metadata["name"], namespace=namespace)


def files_at(path: Path, also: str = "", unreadable: Callable[[OSError], None] | None = None) -> list[Path]:
    """A folder is read at any depth, in order of name, without its hidden entries. `also` is a further file name."""
    if not path.is_dir():
        return [path]
    found = []
    entries = 0
    manifest_files = 0
    for folder, folders, names in os.walk(path, onerror=unreadable):
        entries += len(folders) + len(names)
        if entries > _MOST_ENTRIES:
            advice = "Name the folder that has the manifests."
            raise InputError(f"{path} holds more than the limit of {_MOST_ENTRIES:,} files and folders. {advice}")
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        found += [Path(folder, name) for name in sorted(names) if _is_manifest(name) or name == also]
        manifest_files += sum(map(_is_manifest, names))
        if manifest_files > _MOST_FILES:
            raise InputError(f"{path} holds more than the limit of {_MOST_FILES:,} manifest files.")
    return found


def _is_manifest(name: str) -> bool:
    if name.startswith("."):
        return False
    return name.lower().endswith(_SUFFIXES) or name in _RENDERERS


def load_manifests(sources: Sequence[Input]) -> Manifests:
    manifests = Manifests()
    budget = AliasBudget()
    problems = []
    for source in sources:
        count_before = manifests.count
        source_problems = _load(source, manifests, budget)
        problems += source_problems
        if not source_problems and manifests.count == count_before:
            problems.append(nothing_in(source))
        if budget.is_exceeded:
            break
    if problems:
        raise InputError("\n".join(problems[:_MOST_PROBLEMS_SHOWN]))
    check_definitions((_target(manifest.document), manifest) for manifest in manifests.objects)
    drop_repeats(manifests)
    return manifests


def drop_repeats(manifests: Manifests) -> None:
    """An object that is defined more than once keeps its first place and its last definition."""
    latest = {_target(manifest.document): manifest for manifest in manifests.objects}
    if len(latest) == len(manifests.objects):
        return
    replaced = [old.document for old in manifests.objects if latest[_target(old.document)] is not old]
    for target in dict.fromkeys(map(_target, replaced)):
        manifests.notices.append(f"{target} is defined more than once, and the last one counts.")
    manifests.objects = list(latest.values())


def nothing_in(source: Input) -> str:
    if isinstance(source, bytes):
        return f"There are no Kubernetes objects in {STDIN}. Check the command that feeds it."
    return f"There are no Kubernetes objects in {source}. Point -f at your manifests, or pipe them to -f -."


def why_unrendered(files: Sequence[Input]) -> str:
    """Empty unless one of the files marks a chart or a kustomization."""
    for file in files:
        if isinstance(file, Path) and file.name in _RENDERERS:
            what, command = _RENDERERS[file.name]
            return f"{file.parent} is {what}. Render it first: {command.format(shlex.quote(str(file.parent)))}"
    return ""


def _load(source: Input, into: Manifests, budget: AliasBudget) -> list[str]:
    """Returns the problems: one for each file that has any."""
    files: Sequence[Input] = files_at(source) if isinstance(source, Path) else [source]
    if problem := why_unrendered(files):
        return [problem]
    problems = []
    count_before = len(into.objects)
    for file in files:
        budget_was_used = budget.values > 0
        try:
            parse(file, content_of(file), into, budget, is_in_folder=file is not source)
        except InputError as error:
            is_shared_blame = budget.is_exceeded and budget_was_used
            problems.append(f"{error} Those of the files before it count too." if is_shared_blame else str(error))
        if budget.is_exceeded:  # Any later file with an alias would be blamed for it.
            break
    if files != [source]:
        into.objects[count_before:] = [replace(found, folder=str(source)) for found in into.objects[count_before:]]
    return problems


def _helm_templates(text: str) -> list[tuple[int, str]]:
    """Each line at which Helm says which template it has rendered."""
    lines = enumerate(text.split("\n"), start=1) if _HELMS_SOURCE in text else ()
    return [(number, line[len(_HELMS_SOURCE) :].strip()) for number, line in lines if line.startswith(_HELMS_SOURCE)]


def _origin(file: Input, line: int, templates: list[tuple[int, str]]) -> str:
    if isinstance(file, Kustomization):  # Its rendering is in no file that could be opened at a line.
        return str(file.folder)
    place = f"{name_of(file)}:{line}"
    before = bisect_right(templates, (line, ""))
    return f"{place} ({templates[before - 1][1]})" if before else place


def content_of(file: Input) -> bytes:
    if isinstance(file, Kustomization):
        return file.render(LARGEST)
    return file if isinstance(file, bytes) else read_file(file, LARGEST)


def name_of(file: Input) -> str:
    return STDIN if isinstance(file, bytes) else str(file)


def parse(file: Input, content: bytes, into: Manifests, budget: AliasBudget, *, is_in_folder: bool) -> None:
    """A folder may hold YAML that is not meant for Kubernetes, so there it is skipped and is no mistake."""
    name = name_of(file)
    mistakes = Mistakes(name)
    text, had_a_preamble = _without_helms_preamble(decode(content, name)[0])
    if had_a_preamble:
        into.notices.append(f"Skipped what Helm printed before the first document in {name}.")
    templates = _helm_templates(text)
    try:
        values = read_documents(text, name, as_kubectl, budget, into.notices)
    except InputError:
        # A helmfile, or JSON with comments, is not valid YAML. A broken manifest must still be reported.
        is_for_another_tool = Path(name).name.startswith("helmfile") or not _TOP_LEVEL_KEY.search(text)
        if not (is_in_folder and is_for_another_tool) or budget.is_exceeded:
            raise
        values = [(1, None)]  # One document, with nothing for Kubernetes.
    documents = [Field(value, mistakes, f"document {number}", getattr(value, "line", 1)) for number, value in values]
    wanted = [document for document in documents if not is_in_folder or _is_meant_for_kubernetes(document)]
    for document in wanted:
        if kind := _listed_kind(document):
            into.listed[str(document["apiVersion"].value), kind] += 1
        for item in _objects_in(document):
            if (item["apiVersion"].value, item["kind"].value) == _TILT_DISCOVERY:
                into.discoveries.append(_read_tilt_discovery(item))
            else:
                into.objects.append(Manifest(item.value, _origin(file, item.value.line, templates), name))
    mistakes.check()
    if len(wanted) < len(documents):
        into.notices.append(f"Skipped what is not a Kubernetes object in {name}.")


def _without_helms_preamble(text: str) -> tuple[str, bool]:
    """Helm tells on stdout where it pulled a chart from, and what it updated. The lines keep their numbers."""
    found = _BEFORE_A_TEMPLATE.match(text) or _FROM_A_REGISTRY.match(text)
    said = [line for line in found[0].splitlines() if line.strip() and not line.startswith("#")] if found else []
    if not (found and said) or _TOP_LEVEL_KEY.search(found[0]):
        return text, False
    return "\n" * found[0].count("\n") + text[found.end() :], True


def _is_meant_for_kubernetes(document: Field) -> bool:
    """False for other YAML, such as a chart's values, a kubeconfig or the config of kind."""
    version, kind = str(document["apiVersion"].value), document["kind"].value
    if _CONFIG_OF_A_TOOL.fullmatch(version) or (version, kind) == ("v1", "Config"):
        return False
    return bool(document["apiVersion"] or (document["kind"] and document["metadata"]))


def _objects_in(document: Field) -> Iterator[Field]:
    """The document itself, or the items of a list. One with a mistake is complained about and left out."""
    item_kind = _listed_kind(document)
    if item_kind is None:
        earlier_mistakes = len(document.mistakes.found)
        _check_object(document)
        if len(document.mistakes.found) == earlier_mistakes:
            yield document
        return
    for item in document["items"].items():
        if item_kind and isinstance(item.value, dict):  # The server leaves these out of a PodList's items.
            item.value.setdefault("apiVersion", document["apiVersion"].value)
            item.value.setdefault("kind", item_kind)
        yield from _objects_in(item)


def _listed_kind(document: Field) -> str | None:
    """`Pod` for a PodList, and empty for a List. None if it is no list."""
    kind = document["kind"].value
    # A custom kind may end in List too, and then its object has a name.
    is_list = isinstance(kind, str) and kind.endswith("List") and not document["metadata"]["name"]
    return str(kind).removesuffix("List") if is_list else None


def _check_object(item: Field) -> None:
    if not isinstance(item.value, dict):
        item.complain("This is not a Kubernetes object, which is a mapping with apiVersion, kind and metadata.")
        return
    metadata = item["metadata"]
    _check_text(item["apiVersion"])
    _check_text(item["kind"])
    why = " An object with only generateName cannot be followed or applied." if metadata["generateName"] else ""
    _check_text(metadata["name"], why_needed=why)
    namespace = metadata["namespace"]
    if namespace and not isinstance(namespace.value, str):
        namespace.complain(_NOT_TEXT)
    elif namespace.value:
        namespace.parsed(check_namespace)


def _check_text(field: Field, why_needed: str = "") -> None:
    # An unquoted `no` is read as False. It is there, and only lacks its quotes.
    is_missing = not field.value and field.value is not False
    if is_missing:
        field.complain(f"It is missing.{why_needed}")
    elif not isinstance(field.value, str):
        field.complain(_NOT_TEXT)
    elif "{{" in field.value:
        field.complain(UNRENDERED)
