"""What must hold for an apply to do what was meant: of the manifests as a whole, and of each object in the cluster."""

from collections.abc import Hashable, Iterable, Mapping, Sequence

import msgspec

from kdtui.model.documents import intent_of
from kdtui.model.errors import InputError
from kdtui.model.kubernetes.json_values import Document
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.operations.applied import Manifest

_REVISION = "deployment.kubernetes.io/revision"
_MOST_TOLD = 10


def check_namespaces(manifests: Mapping[Ref, Manifest], namespace: str) -> None:
    strays = [
        f"{manifest.origin}: {ref} is in namespace {ref.namespace}, but -n says {namespace}."
        for ref, manifest in manifests.items()
        if ref.namespace not in ("", namespace)
    ]
    if strays:
        raise InputError(_listed(strays, "Nothing was applied. Correct the manifests, or leave -n out."))


def check_definitions(manifests: Iterable[tuple[Hashable, Manifest]]) -> None:
    """Each comes with the identity of its object. The order of a folder's files says nothing about which is meant."""
    first: dict[Hashable, Manifest] = {}
    clashes = []
    for identity, manifest in manifests:
        earlier = first.setdefault((manifest.folder, identity), manifest)
        if manifest.folder and earlier.file != manifest.file and _content(earlier) != _content(manifest):
            name = f"{manifest.document['kind']}/{manifest.document['metadata']['name']}"
            clashes.append(f"{name} is defined in {earlier.origin}, and differently in {manifest.origin}.")
    if clashes:
        raise InputError(_listed(clashes, "Remove one of the two, or name only the files or folders that you mean."))


def why_outdated(manifest: Document, live: Document | None) -> str:
    """A manifest that was exported from a cluster names the object and the version that it came from."""
    wanted, present = manifest["metadata"], live["metadata"] if live else {}
    if wanted.get("uid") and wanted["uid"] != present.get("uid"):
        return "The object that the manifest was exported from is not here. Remove metadata.uid from the manifest."
    if live and wanted.get("resourceVersion") and wanted["resourceVersion"] != present.get("resourceVersion"):
        return "It has changed since the manifest was exported. Remove metadata.resourceVersion from the manifest."
    return ""


def fingerprint(live: Document | None, manifest: Document) -> int:
    """It changes when someone changes the object, but not when its controller or an autoscaler does its work."""
    if live is None:
        return 0
    intent = intent_of(live)
    annotations = {key: value for key, value in intent["metadata"].pop("annotations", {}).items() if key != _REVISION}
    spec, wanted_spec = intent.get("spec"), manifest.get("spec")
    if isinstance(spec, dict) and isinstance(wanted_spec, dict) and "replicas" not in wanted_spec:
        intent["spec"] = {key: value for key, value in spec.items() if key != "replicas"}
    return hash(msgspec.json.encode([live["metadata"].get("uid"), annotations, intent], order="sorted"))


def _content(manifest: Manifest) -> Document:
    """One of the two may spell out the namespace that the other gets anyway."""
    return manifest.document | {"metadata": manifest.document["metadata"] | {"namespace": None}}


def _listed(problems: Sequence[str], advice: str) -> str:
    more = [f"There are {len(problems) - _MOST_TOLD:,} more like these."] if len(problems) > _MOST_TOLD else []
    return "\n".join([*problems[:_MOST_TOLD], *more, advice])
