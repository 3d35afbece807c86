"""A workload's pod template, cut down to what rules compare. Whole ones would be most of a cluster's bytes."""

import re
from collections.abc import Container, Iterator, Mapping
from typing import Any

import msgspec
from msgspec import Struct

from kdtui.model.kubernetes.json_values import Document, mappings
from kdtui.model.kubernetes.kinds import CLAIM, CONFIG_MAP, SECRET, Kind
from kdtui.model.masking.literals import credentials_of, named_arguments

Images = tuple[tuple[str, str], ...]
"""Each container's name, with its image."""

# Stakater's Reloader restarts a workload by adding such a variable, often just after a deploy. That is no new intent.
RESTART_VARIABLE = "STAKATER_"
# kubectl and Reloader set these anew at each restart.
RESTART_ANNOTATIONS = ("kubectl.kubernetes.io/restartedAt", "reloader.stakater.com/last-reloaded-from")


# Wherever a pod's spec names a ConfigMap or a Secret: the key of the reference, its kind, and the key of the name.
_REFERENCES = {
    "configMap": (CONFIG_MAP, "name"),
    "configMapRef": (CONFIG_MAP, "name"),
    "configMapKeyRef": (CONFIG_MAP, "name"),
    "secret": (SECRET, "secretName"),
    "secretRef": (SECRET, "name"),
    "secretKeyRef": (SECRET, "name"),
    "persistentVolumeClaim": (CLAIM, "claimName"),
}
# A name before a port or a domain, or a whole value. What stands before an @ is a user or a password.
_HOST = re.compile(r"(?:^|//|[@=,\s])([a-z][a-z0-9-]{0,62})(?=[.:][\w.:-]{1,200}(?:[/,?\s]|$)|/|$)")
_OF_A_MEMBER = re.compile(r"-\d{1,4}\.([a-z][a-z0-9-]{0,62})")  # A StatefulSet's pod is `db-0.db`.
_LONGEST_VALUE = 1000  # Of a variable, as far as it is searched.


class Need(Struct, frozen=True, gc=False):
    """An object that a pod's spec names."""

    kind: Kind
    name: str
    is_optional: bool = False
    keys: frozenset[str] | None = None  # Those that it reads. None: all.
    required_keys: tuple[str, ...] = ()  # Without one of these, a pod does not start.
    is_read_at_start: bool = False  # A variable, or a file mounted by subPath, keeps its value until a restart.

    def reads(self, key: str) -> bool:
        return self.keys is None or key in self.keys

    def keys_missing_in(self, keys: Container[str]) -> list[str]:
        return [key for key in self.required_keys if key not in keys]


class _Reference(Struct, frozen=True):
    """One place in a pod's spec that names an object."""

    kind: Kind
    fields: Document
    name_key: str
    is_read_at_start: bool

    @property
    def name(self) -> str:
        return str(self.fields[self.name_key])

    @property
    def is_optional(self) -> bool:
        return self.fields.get("optional") is True

    @property
    def keys(self) -> list[str]:
        """Empty if it takes them all."""
        return [str(each["key"]) for each in (self.fields, *mappings(self.fields.get("items"))) if "key" in each]


class Template(Struct, frozen=True, gc=False):
    labels: dict[str, Any]
    annotations: dict[str, Any]
    images: Images
    digest: int  # Of the pod's spec. It means nothing outside this process.
    main_image: str = ""  # That of its first regular container.
    needs: tuple[Need, ...] = ()
    hosts: frozenset[str] = frozenset()  # The words in its variables and flags that could name a Service.
    credentials: tuple[str, ...] = ()  # Those that its variables and flags spell out.

    def is_kept_by(self, later: "Template") -> bool:
        """A restart only adds an annotation, or renews that of an earlier restart, so it keeps a template."""
        intended = {key: value for key, value in self.annotations.items() if key not in RESTART_ANNOTATIONS}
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
    if RESTART_VARIABLE.encode() in encoded:
        encoded = msgspec.json.encode(_without_restart_variables(pod_spec), order="sorted")
    labels = _at(template, "metadata", "labels")
    annotations = _at(template, "metadata", "annotations")
    main_image = next((str(each.get("image", "")) for each in mappings(pod_spec.get("containers"))), "")
    literals = _literal_variables(pod_spec)
    command_lines = (container.get(key) for container in _containers(pod_spec) for key in ("command", "args"))
    flags = [pair for words in command_lines for pair in named_arguments(words)]
    return Template(
        labels=labels,
        annotations=annotations,
        images=images_of(pod_spec),
        digest=hash(encoded),
        main_image=main_image,
        needs=needs_of(pod_spec),
        hosts=frozenset(host for _, value in (*literals, *flags) for host in _hosts_in(value)),
        credentials=tuple(found for name, value in (*literals, *flags) for found in credentials_of(name, value)),
    )


def runs_pods(manifest: Document) -> bool:
    spec = manifest.get("spec")
    return bool(template_of(spec) or images_of(spec))


def images_of(pod_spec: object) -> Images:
    return tuple((str(each.get("name")), str(each["image"])) for each in _containers(pod_spec) if "image" in each)


def _hosts_in(value: str) -> list[str]:
    return [host for pattern in (_HOST, _OF_A_MEMBER) for host in pattern.findall(value[:_LONGEST_VALUE])]


def needs_of(pod_spec: Document) -> tuple[Need, ...]:
    by_object: dict[tuple[Kind, str], list[_Reference]] = {}
    for reference in _references(pod_spec):
        by_object.setdefault((reference.kind, reference.name), []).append(reference)
    needs = [_need(kind, name, references) for (kind, name), references in by_object.items()]
    pull_secrets = dict.fromkeys(str(each.get("name")) for each in mappings(pod_spec.get("imagePullSecrets")))
    return *needs, *(Need(SECRET, name, is_optional=True) for name in pull_secrets if (SECRET, name) not in by_object)


def with_needs_renamed(template: Document, names: Mapping[tuple[Kind, str], str]) -> Document:
    copy = msgspec.json.decode(msgspec.json.encode(template), type=Document)
    for reference in _references(_at(copy, "spec")):
        reference.fields[reference.name_key] = names.get((reference.kind, reference.name), reference.name)
    return copy


def _need(kind: Kind, name: str, references: list[_Reference]) -> Need:
    keys = [reference.keys for reference in references]
    required = (key for reference in references if not reference.is_optional for key in reference.keys)
    return Need(
        kind,
        name,
        is_optional=all(reference.is_optional for reference in references),
        keys=frozenset[str]().union(*keys) if all(keys) else None,
        required_keys=tuple(dict.fromkeys(required)),
        is_read_at_start=any(reference.is_read_at_start for reference in references),
    )


def _references(pod_spec: Document) -> Iterator[_Reference]:
    containers = _containers(pod_spec)
    mounts = (mount for container in containers for mount in mappings(container.get("volumeMounts")))
    mounted_by_sub_path = [mount.get("name") for mount in mounts if mount.get("subPath") or mount.get("subPathExpr")]
    for volume in mappings(pod_spec.get("volumes")):
        for holder in (volume, *mappings(_at(volume, "projected").get("sources"))):
            yield from _references_in(holder, is_read_at_start=volume.get("name") in mounted_by_sub_path)
    for container in containers:
        variables = (_at(variable, "valueFrom") for variable in mappings(container.get("env")))
        for holder in (*mappings(container.get("envFrom")), *variables):
            yield from _references_in(holder, is_read_at_start=True)


def _references_in(holder: Document, *, is_read_at_start: bool) -> Iterator[_Reference]:
    for key in holder.keys() & _REFERENCES.keys():
        kind, usual_key = _REFERENCES[key]
        fields = _at(holder, key)
        name_key = usual_key if usual_key in fields else "name"  # A projected Secret has no secretName.
        if fields.get(name_key):
            yield _Reference(kind, fields, name_key, is_read_at_start)


def _literal_variables(pod_spec: dict[str, Any]) -> list[tuple[str, str]]:
    variables = (variable for container in _containers(pod_spec) for variable in mappings(container.get("env")))
    literals = (variable for variable in variables if isinstance(variable.get("value"), str))
    return [(str(variable.get("name")), variable["value"][:_LONGEST_VALUE]) for variable in literals]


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
        if kept := [each for each in variables if not str(_at(each).get("name")).startswith(RESTART_VARIABLE)]:
            container["env"] = kept
    return copy
