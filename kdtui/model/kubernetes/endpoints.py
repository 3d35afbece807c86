"""Where a Service's traffic goes, as the cluster has worked it out."""

from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.objects import Object, Ref, Wire

ENDPOINT_SLICE = Kind("discovery.k8s.io", "EndpointSlice", "v1", "endpointslices")
SERVICE_LABEL = "kubernetes.io/service-name"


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
