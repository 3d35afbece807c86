"""A container's mounts, and what backs each."""

from rich.text import Text

from kdtui.model.health.edges import mapping, mappings
from kdtui.model.kubernetes.objects import Document
from kdtui.ui.tree.details.layout import muted, text_of
from kdtui.ui.widgets.styles import joined

# By the key of a volume's source: what stands before its name, and the key of that name.
_NAMED = {
    "configMap": ("ConfigMap/", "name"),
    "secret": ("Secret/", "secretName"),
    "persistentVolumeClaim": ("PersistentVolumeClaim/", "claimName"),
    "hostPath": ("the node's ", "path"),
    "csi": ("CSI driver ", "driver"),
    "image": ("image ", "reference"),
}
_WORDS = {"serviceAccountToken": "a service account token", "downwardAPI": "the pod's fields"}


def mounts_of(container: Document, pod_spec: Document) -> list[Text]:
    backing = {text_of(volume.get("name")): _backing(volume) for volume in mappings(pod_spec.get("volumes"))}
    for template in mappings(pod_spec.get("volumeClaimTemplates")):
        name = text_of(mapping(template.get("metadata")).get("name"))
        backing[name] = f"each pod's own claim, of template {name}"
    mounts = [*mappings(container.get("volumeMounts")), *mappings(container.get("volumeDevices"))]
    return [_mount(mount, backing) for mount in mounts]


def _mount(mount: Document, backing: dict[str, str]) -> Text:
    name = text_of(mount.get("name"))
    parts = [f"from {backing.get(name) or f'volume {name}'}"]
    if sub_path := mount.get("subPath") or mount.get("subPathExpr"):
        parts.append(f"subPath {sub_path}")
    if mount.get("readOnly"):
        parts.append("read-only")
    return joined(text_of(mount.get("mountPath") or mount.get("devicePath")), muted(", ".join(parts)), gap=" ")


def _backing(volume: Document) -> str:
    """A volume has a name and one source. So has each part of a projected one, but for the name."""
    key = next((key for key in volume if key != "name"), "emptyDir")
    source = mapping(volume.get(key))
    if key in _NAMED:
        lead, name_key = _NAMED[key]
        return f"{lead}{source.get(name_key) or source.get('name')}"
    if key == "projected":
        return " + ".join(map(_backing, mappings(source.get("sources"))))
    if key == "nfs":
        return f"NFS {source.get('server')}:{source.get('path')}"
    if key == "emptyDir":
        medium = " in memory" if source.get("medium") == "Memory" else ""
        limit = f" of at most {source['sizeLimit']}" if source.get("sizeLimit") else ""
        return f"emptyDir{medium}{limit}"
    return _WORDS.get(key, key)
