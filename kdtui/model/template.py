"""A workload's pod template, cut down to what rules compare. Whole ones would be most of a cluster's bytes."""

from typing import Any

import msgspec
from msgspec import Struct

Images = tuple[tuple[str, str], ...]
"""Each container's name, with its image."""

# Stakater's Reloader restarts a workload by adding such a variable, often just after a deploy. That is no new intent.
_RESTART_VARIABLE = "STAKATER_"
# kubectl and Reloader set these anew at each restart.
_RESTART_ANNOTATIONS = ("kubectl.kubernetes.io/restartedAt", "reloader.stakater.com/last-reloaded-from")


class Template(Struct, frozen=True, gc=False):
    labels: dict[str, Any]
    annotations: dict[str, Any]
    images: Images
    digest: int  # Of the pod's spec. It means nothing outside this process.

    def is_kept_by(self, later: "Template") -> bool:
        """A restart only adds an annotation, or renews that of an earlier restart, so it keeps a template."""
        intended = {key: value for key, value in self.annotations.items() if key not in _RESTART_ANNOTATIONS}
        has_annotations = intended.items() <= later.annotations.items()
        has_labels = self.labels.items() <= later.labels.items()
        return has_annotations and has_labels and later.digest == self.digest


def template_of(spec: object) -> Template | None:
    """From a workload's `spec`, which a custom kind may shape as it likes. A CronJob's is that of its Jobs."""
    template = _at(spec, "jobTemplate", "spec", "template") or _at(spec, "template")
    pod_spec = _at(template, "spec")
    if not _containers(pod_spec):
        return None
    encoded = msgspec.json.encode(pod_spec, order="sorted")
    if _RESTART_VARIABLE.encode() in encoded:
        encoded = msgspec.json.encode(_without_restart_variables(pod_spec), order="sorted")
    labels = _at(template, "metadata", "labels")
    return Template(labels, _at(template, "metadata", "annotations"), images_of(pod_spec), hash(encoded))


def images_of(pod_spec: object) -> Images:
    return tuple((str(each.get("name")), str(each["image"])) for each in _containers(pod_spec) if "image" in each)


def _at(value: object, *keys: str) -> dict[str, Any]:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def _containers(pod_spec: object) -> list[dict[str, Any]]:
    lists = (_at(pod_spec).get(key) for key in ("initContainers", "containers"))
    return [container for listed in lists if isinstance(listed, list) for container in listed if _at(container)]


def _without_restart_variables(pod_spec: dict[str, Any]) -> dict[str, Any]:
    copy = msgspec.json.decode(msgspec.json.encode(pod_spec), type=dict[str, Any])
    for container in _containers(copy):
        variables = container.pop("env", None)
        if not isinstance(variables, list):
            continue
        if kept := [each for each in variables if not str(_at(each).get("name")).startswith(_RESTART_VARIABLE)]:
            container["env"] = kept
    return copy
