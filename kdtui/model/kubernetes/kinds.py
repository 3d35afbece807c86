"""Kinds of object, and the names by which kubectl knows them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache


@dataclass(frozen=True, slots=True)
class Kind:
    """Versions of one kind are equal: they show the same objects."""

    group: str
    name: str
    version: str = field(compare=False)
    plural: str = field(compare=False)
    short_names: tuple[str, ...] = field(default=(), compare=False)
    namespaced: bool = field(default=True, compare=False)

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @property
    def aliases(self) -> tuple[str, ...]:
        return (self.name.lower(), self.plural, *self.short_names)

    def scope(self, namespace: str) -> str:
        """The namespace, if this kind has them."""
        return namespace if self.namespaced else ""

    def answers_to(self, word: str) -> bool:
        """Accept `deploy`, `Deployment`, `deployments.apps`, `deployments.v1.apps` or `Pod.v1.`."""
        alias, dot, qualifier = word.lower().partition(".")
        if alias not in self.aliases:
            return False
        return not dot or qualifier in (self.group, f"{self.version}.{self.group}")


def find_kind(word: str, kinds: Iterable[Kind]) -> Kind | None:
    return next((kind for kind in kinds if kind.answers_to(word)), None)


@lru_cache
def group_of(api_version: str) -> str:
    return api_version.rpartition("/")[0]


POD = Kind("", "Pod", "v1", "pods", ("po",))
EVENT = Kind("", "Event", "v1", "events", ("ev",))
SERVICE = Kind("", "Service", "v1", "services", ("svc",))
SECRET = Kind("", "Secret", "v1", "secrets")
CLAIM = Kind("", "PersistentVolumeClaim", "v1", "persistentvolumeclaims", ("pvc",))
SERVICE_ACCOUNT = Kind("", "ServiceAccount", "v1", "serviceaccounts", ("sa",))
NAMESPACE = Kind("", "Namespace", "v1", "namespaces", ("ns",), namespaced=False)
DEPLOYMENT = Kind("apps", "Deployment", "v1", "deployments", ("deploy",))
REPLICA_SET = Kind("apps", "ReplicaSet", "v1", "replicasets", ("rs",))
STATEFUL_SET = Kind("apps", "StatefulSet", "v1", "statefulsets", ("sts",))
DAEMON_SET = Kind("apps", "DaemonSet", "v1", "daemonsets", ("ds",))
JOB = Kind("batch", "Job", "v1", "jobs")
CRON_JOB = Kind("batch", "CronJob", "v1", "cronjobs", ("cj",))

CONTROLLER_REVISION = Kind("apps", "ControllerRevision", "v1", "controllerrevisions")
CONFIG_MAP = Kind("", "ConfigMap", "v1", "configmaps", ("cm",))
QUOTA = Kind("", "ResourceQuota", "v1", "resourcequotas", ("quota",))
NODE = Kind("", "Node", "v1", "nodes", ("no",), namespaced=False)
INGRESS = Kind("networking.k8s.io", "Ingress", "v1", "ingresses", ("ing",))
INGRESS_CLASS = Kind("networking.k8s.io", "IngressClass", "v1", "ingressclasses", namespaced=False)
NETWORK_POLICY = Kind("networking.k8s.io", "NetworkPolicy", "v1", "networkpolicies", ("netpol",))
AUTOSCALER = Kind("autoscaling", "HorizontalPodAutoscaler", "v2", "horizontalpodautoscalers", ("hpa",))
DISRUPTION_BUDGET = Kind("policy", "PodDisruptionBudget", "v1", "poddisruptionbudgets", ("pdb",))
STORAGE_CLASS = Kind("storage.k8s.io", "StorageClass", "v1", "storageclasses", ("sc",), namespaced=False)
REPLICATION_CONTROLLER = Kind("", "ReplicationController", "v1", "replicationcontrollers", ("rc",))
API_SERVICE = Kind("apiregistration.k8s.io", "APIService", "v1", "apiservices", namespaced=False)
PRIORITY_CLASS = Kind("scheduling.k8s.io", "PriorityClass", "v1", "priorityclasses", ("pc",), namespaced=False)
RUNTIME_CLASS = Kind("node.k8s.io", "RuntimeClass", "v1", "runtimeclasses", namespaced=False)
HELM_RELEASE = Kind("", "Release", "", "releases")  # No kind of the API. It stands for Helm's record of a release.

# Only some clusters serve these, each at a version of its own.
GATEWAY = Kind("gateway.networking.k8s.io", "Gateway", "", "gateways")
HTTP_ROUTE = Kind("gateway.networking.k8s.io", "HTTPRoute", "", "httproutes")
GRPC_ROUTE = Kind("gateway.networking.k8s.io", "GRPCRoute", "", "grpcroutes")
ROUTES = (HTTP_ROUTE, GRPC_ROUTE)
PRODUCERS = (  # Of Secrets.
    Kind("external-secrets.io", "ExternalSecret", "", "externalsecrets"),
    Kind("bitnami.com", "SealedSecret", "", "sealedsecrets"),
    Kind("cert-manager.io", "Certificate", "", "certificates"),
)
ROLLOUT = Kind("argoproj.io", "Rollout", "v1alpha1", "rollouts", ("ro",))

CONFIGURATION = (CONFIG_MAP, SECRET)
WORKLOADS = (DEPLOYMENT, REPLICA_SET, STATEFUL_SET, DAEMON_SET, JOB, CRON_JOB)
CHILD_KIND = {DEPLOYMENT: REPLICA_SET, ROLLOUT: REPLICA_SET, CRON_JOB: JOB}

# Every cluster has these, so naming one costs no round trip.
BUILT_IN = (POD, EVENT, SERVICE, SECRET, NAMESPACE, *WORKLOADS, CONFIG_MAP, NODE, CLAIM)
