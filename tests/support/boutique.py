"""An application of twelve services, each with one pod."""

from pathlib import Path

import yaml

from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.pod import Amounts
from kdtui.model.kubernetes.usage import ContainerMetrics, PodMetrics
from kdtui.model.spec import Spec
from tests.support.screen import Scene
from tests.support.world import REVISION

NAMES = [
    *("accounts", "ads", "cart", "checkout", "currency", "email", "frontend", "payment", "productcatalogservice"),
    *("recommendationservice", "redis", "shipping"),
]
LAPTOP = (120, 35)
RESOURCES = {"requests": {"cpu": "100m", "memory": "64Mi"}, "limits": {"memory": "128Mi"}}
_DONE = {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"}
_AVAILABLE = {"type": "Available", "status": "True"}


class Boutique(Scene):
    def __init__(self, *, manifests=False, **options):
        declared = [_declared(kind, name) for name in NAMES for kind in (kinds.DEPLOYMENT, kinds.SERVICE)]
        Path("boutique.yaml").write_text(yaml.safe_dump_all(declared))
        super().__init__(*[Spec(name="boutique", manifests=("boutique.yaml",))] * manifests, demo=False, **options)
        self.deployments, self.pods = {}, {}
        for name in NAMES:
            self.deployments[name] = self.shop.create(kinds.DEPLOYMENT, name, spec={"replicas": 1})
            self.finish(name, self.ship(name, 1))
            self.shop.create(kinds.SERVICE, name, spec={"selector": {"app": name}, "ports": [{"port": 80}]})

    def ship(self, name, revision):
        """Gives the new revision's pod, which has not started."""
        container = {"name": "server", "image": f"example.com/{name}:{revision}", "resources": RESOURCES}
        template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}}
        metadata = {"annotations": {REVISION: str(revision)}, "generation": revision}
        status = {"observedGeneration": revision, "updatedReplicas": 1, "conditions": [_AVAILABLE]}
        deployment = self.deployments[name]
        self.shop.update(deployment, metadata=metadata, spec={"template": template}, status=status)
        stem = f"{name}-7f9c8d6b5{revision + 3}"
        fields = {"metadata": metadata, "spec": {"replicas": 1, "template": template}}
        replica_set = self.shop.create(kinds.REPLICA_SET, stem, deployment, **fields)
        pod = self.shop.pod(f"{stem}-x2k4q", replica_set, containers=[container], labels={"app": name})
        self.shop.update(pod, status={"podIP": f"10.244.0.{NAMES.index(name) + 10}"})
        return replica_set, pod

    def finish(self, name, shipped):
        replica_set, pod = shipped
        self.shop.start(pod)
        self.shop.log(pod, f"{name} is listening")
        if name in self.pods:
            self.shop.delete(self.pods[name])
        self.pods[name] = pod
        counts = dict.fromkeys(("replicas", "readyReplicas", "availableReplicas", "fullyLabeledReplicas"), 1)
        self.shop.update(replica_set, status=counts)
        self.shop.update(self.deployments[name], status=counts | {"conditions": [_AVAILABLE, _DONE]})

    def ship_a_bad_image(self, name, revision=2):
        _, pod = self.ship(name, revision)
        image = f"example.com/{name}:{revision}"
        self.shop.wait(pod, "ImagePullBackOff", message=f'Back-off pulling image "{image}"')
        for message in (f'Failed to pull image "{image}": not found', "Error: ErrImagePull", "Error: ImagePullBackOff"):
            self.shop.warn(pod, "Failed", message)
        return pod

    def measure(self, **memory):
        self.cluster.samples = {}
        for name, pod in self.pods.items():
            server = ContainerMetrics("server", Amounts("40000000n", memory.get(name, "51200Ki")))
            self.cluster.samples["shop", pod["metadata"]["name"]] = PodMetrics(timestamp=self.now, containers=(server,))

    @property
    def pod_names(self):
        return [pod["metadata"]["name"] for pod in self.pods.values()]


def _declared(kind, name):
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name}}
