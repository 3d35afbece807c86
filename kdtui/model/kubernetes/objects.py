"""Kubernetes objects in the API's own shape, with only the fields in use.

`resourceVersion` is left out on purpose: two sightings are equal unless something that matters changed.
"""

from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any

from msgspec import Struct, field
from msgspec.structs import force_setattr

from kdtui.model.kubernetes.json_values import Document, mapping, mappings
from kdtui.model.kubernetes.kinds import Kind, group_of
from kdtui.model.kubernetes.template import Template, template_of
from kdtui.model.masking.text import masked_text
from kdtui.model.time import LONG_AGO, parse_time

Identity = tuple[str, str, str, str]
"""What stays the same when an object is made again: its group, kind, namespace and name."""


# kdtui's names in `managedFields`. An apply takes over what a rollback wrote, and leaves what the other actions did.
MANAGER = "kdtui"
ROLLBACK_MANAGER = "kdtui-rollback"
ACTION_MANAGER = "kdtui-action"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
ENDPOINT_SLICE = Kind("discovery.k8s.io", "EndpointSlice", "v1", "endpointslices")
EVENTS_LAST = timedelta(hours=1)  # After their latest repeat, unless the API server is set otherwise.
SERVICE_LABEL = "kubernetes.io/service-name"
_CONTENT = frozenset({"f:data", "f:binaryData", "f:stringData", "f:spec"})


def writers_of_content(managed_fields: object) -> list[Document]:
    """A manager that owns only labels, annotations, a status or a debug container changes nothing that runs."""
    writers = []
    for manager in mappings(managed_fields):
        owned = mapping(manager.get("fieldsV1"))  # A recording leaves them out.
        if (not owned or not _CONTENT.isdisjoint(owned)) and manager.get("subresource", "") in ("", "resize"):
            writers.append(manager)
    return writers


def writers_of_a_template(managed_fields: object) -> list[Document]:
    writers = ((each, mapping(each.get("fieldsV1"))) for each in writers_of_content(managed_fields))
    return [each for each, owned in writers if not owned or "f:template" in mapping(owned.get("f:spec"))]


def last_write(managed_fields: object, created: datetime) -> datetime | None:
    """None unless its content is known to have been written since its creation."""
    times = (parse_time(manager.get("time")) for manager in writers_of_content(managed_fields))
    return max((time for time in times if time and time > created), default=None)


class Place(Struct, frozen=True):
    """Where a spec looks."""

    context: str
    namespace: str  # Or ALL_NAMESPACES.


class Wire(Struct, frozen=True, rename="camel", gc=False):
    """The API omits empty fields, so every field needs a default."""


class Ref(Wire, frozen=True):
    """Names one object. The namespace is empty for a cluster-scoped one."""

    api_version: str = ""
    kind: str = ""
    namespace: str = ""
    name: str = ""
    uid: str = ""

    @property
    def group(self) -> str:
        return group_of(self.api_version)

    @property
    def identity(self) -> Identity:
        return self.group, self.kind, self.namespace, self.name

    def is_a(self, *kinds: Kind) -> bool:
        for kind in kinds:  # noqa: SIM110 - It is asked all the time, and `any` takes three times as long.
            if self.kind == kind.name and self.group == kind.group:
                return True
        return False

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}"


def ref_to(kind: Kind, namespace: str = "", name: str = "") -> Ref:
    """With no name, it stands for all objects of the kind."""
    return Ref(kind.api_version, kind.name, kind.scope(namespace), name)


class OwnerRef(Ref, frozen=True):
    controller: bool = False


class Annotations(Wire, frozen=True):
    revision: str = field(default="", name="deployment.kubernetes.io/revision")
    rollout_revision: str = field(default="", name="rollout.argoproj.io/revision")
    template_generation: str = field(default="", name="deprecated.daemonset.template.generation")
    selected_node: str = field(default="", name="volume.kubernetes.io/selected-node")
    release: str = field(default="", name="meta.helm.sh/release-name")
    release_namespace: str = field(default="", name="meta.helm.sh/release-namespace")
    hook: str = field(default="", name="helm.sh/hook")


class Metadata(Wire, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    generation: int | None = None
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    labels: dict[str, str] = {}
    annotations: Annotations = Annotations()
    owner_references: tuple[OwnerRef, ...] = ()
    finalizers: tuple[str, ...] = ()

    @property
    def created(self) -> datetime:
        return self.creation_timestamp or LONG_AGO

    @property
    def revision(self) -> int:
        """That of a Deployment, an Argo Rollout or a ReplicaSet; 0 for other kinds."""
        return _number(self.annotations.rollout_revision or self.annotations.revision)

    @property
    def template_generation(self) -> int:
        """A DaemonSet's count of its templates; 0 for other kinds."""
        return _number(self.annotations.template_generation)


def _number(text: str) -> int:
    return int(text) if text.isdecimal() and len(text) < 19 else 0


class Condition(Wire, frozen=True):
    type: str = ""
    status: str = ""
    reason: str | None = None
    message: str | None = None

    @property
    def says(self) -> str:
        return ": ".join(filter(None, [self.reason, self.message]))


class Object(Wire, frozen=True):
    """Any object, as a metadata-only watch sees it."""

    metadata: Metadata = Metadata()

    def ref(self, kind: Kind) -> Ref:
        return Ref(kind.api_version, kind.name, self.metadata.namespace, self.metadata.name, self.metadata.uid)


class Undecodable(Object, frozen=True):
    """Stands in for an object that lacks the shape of its kind, so that the rest of a list is not lost with it."""

    problem: str = ""


class Whole(Object, frozen=True):
    """An object that is asked for whole, but of which only the metadata is decoded at once."""


class ConfigurationMetadata(Metadata, frozen=True):
    resource_version: str = ""  # Nothing else shows each write of its data.
    managed_fields: Any = None

    def __post_init__(self) -> None:
        """Cuts `managedFields` down to the time of the last write, and keeps that in their place."""
        if isinstance(self.managed_fields, list):
            force_setattr(self, "managed_fields", last_write(self.managed_fields, self.created))

    @property
    def changed(self) -> datetime | None:
        return self.managed_fields if isinstance(self.managed_fields, datetime) else None


class Configuration(Object, frozen=True):
    """A ConfigMap or a Secret, as a metadata-only watch sees it."""

    metadata: ConfigurationMetadata = ConfigurationMetadata()


class Resource(Object, frozen=True):
    """Any object with its spec and status, which a custom kind may shape as it likes."""

    spec: Any = None
    status: Any = None

    def __post_init__(self) -> None:
        """Cuts the pod template down, and keeps that in its place."""
        if isinstance(self.spec, dict) and not isinstance(self.spec.get("template"), Template):
            template = template_of(self.spec)
            self.spec.pop("template", None)
            self.spec.pop("jobTemplate", None)
            if template:
                self.spec["template"] = template

    @property
    def template(self) -> Template | None:
        template = self.get("spec.template")
        return template if isinstance(template, Template) else None

    def get(self, path: str, default: Any = None) -> Any:
        """The value at a dotted path in its spec or its status, such as `spec.replicas`."""
        part, keys = _steps_of(path)
        value = self.spec if part == "spec" else self.status
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return default if value is None else value

    def count(self, path: str, default: int = 0) -> int:
        value = self.get(path)
        return value if isinstance(value, int) else default


@lru_cache(maxsize=1000)
def _steps_of(path: str) -> tuple[str, tuple[str, ...]]:
    part, *keys = path.split(".")
    return part, tuple(keys)


class Series(Wire, frozen=True):
    count: int = 1
    last_observed_time: datetime | None = None


class Involved(Ref, frozen=True):
    field_path: str = ""  # As in `spec.initContainers{istio-proxy}`.


class ClusterEvent(Object, frozen=True):
    """A Kubernetes Event. Old and new reporters keep the count and time in different fields."""

    involved_object: Involved = Involved()
    type: str = ""
    reason: str = ""
    message: str = ""
    count: int = 1
    first_timestamp: datetime | None = None
    last_timestamp: datetime | None = None
    event_time: datetime | None = None
    series: Series | None = None
    is_combined: bool = False  # No field of the API. Its count and its first time are of other messages too.

    def __post_init__(self) -> None:
        # A reporter puts this before the latest message once it has sent ten different ones for one reason.
        message = self.message.removeprefix("(combined from similar events): ")
        if message != self.message:
            force_setattr(self, "is_combined", True)
        if message.rstrip().endswith("probe failed:"):  # The kubelet appends the output of the probe's command.
            message = f"{message.rstrip()} its command exited with an error, and printed nothing"
        force_setattr(self, "message", masked_text(message))

    @property
    def container(self) -> str:
        """Empty if it is about the whole pod."""
        return self.involved_object.field_path.partition("{")[2].removesuffix("}")

    @property
    def is_warning(self) -> bool:
        return self.type == "Warning"

    @property
    def repeats(self) -> int:
        return self.series.count if self.series else self.count

    @property
    def headline(self) -> str:
        return f"{self.reason} ×{self.repeats}" if self.repeats > 1 else self.reason

    @property
    def time(self) -> datetime:
        observed = self.series.last_observed_time if self.series else None
        return observed or self.last_timestamp or self.event_time or self.metadata.created

    @property
    def first_time(self) -> datetime:
        """An event that comes again after it has expired is made anew, but keeps the first time of long ago."""
        created = self.metadata.creation_timestamp
        stated = self.first_timestamp or self.event_time
        is_made_anew = stated and created and stated < created - EVENTS_LAST
        return min(self.time, (created if is_made_anew else stated or created) or self.time)


# Where a Service's traffic goes, as the cluster has worked it out.


class EndpointConditions(Wire, frozen=True):
    ready: bool | None = None  # The API says to take an absent one as ready.
    terminating: bool | None = None


class Endpoint(Wire, frozen=True):
    addresses: tuple[str, ...] = ()
    conditions: EndpointConditions = EndpointConditions()
    target_ref: Ref = Ref()


class EndpointPort(Wire, frozen=True):
    port: int | None = None


class EndpointSlice(Object, frozen=True):
    """The server writes an empty list of either kind as null."""

    endpoints: tuple[Endpoint, ...] | None = None
    ports: tuple[EndpointPort, ...] | None = None
