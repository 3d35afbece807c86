"""The test cluster has no cgroups to measure, so a custom resource of the same path and shape stands in."""

from kdtui.model.time import rfc3339, system_clock

NAME = "pods.metrics.k8s.io"
ANY_FIELDS = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
STAND_IN = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": NAME, "annotations": {"api-approved.kubernetes.io": "unapproved, a stand-in"}},
    "spec": {
        "group": "metrics.k8s.io",
        "scope": "Namespaced",
        "names": {"plural": "pods", "kind": "PodMetrics"},
        "versions": [{"name": "v1beta1", "served": True, "storage": True, "schema": ANY_FIELDS}],
    },
}


def sample(name, memory):
    return {
        "apiVersion": "metrics.k8s.io/v1beta1",
        "kind": "PodMetrics",
        "metadata": {"name": name},
        "timestamp": rfc3339(system_clock()),
        "window": "15.02s",
        "containers": [{"name": "app", "usage": {"cpu": "25000000n", "memory": memory}}],
    }


def test_usage_stands_beside_each_pod_that_has_been_measured(kube):
    kube.cluster.need_local()
    kube.apply(STAND_IN)
    kube.callback(kube.kubectl, "delete", "crd", NAME)
    resources = {"requests": {"cpu": "50m"}, "limits": {"memory": "100Mi"}}
    names = ("calm", "full", "new")
    kube.apply(*(kube.pod(name, [kube.container("sleep 600", resources=resources)]) for name in names))
    for name in names:
        kube.await_pod(name)
    kube.kubectl("wait", "--for=condition=Established", f"crd/{NAME}")
    kube.create(sample("calm", "20480Ki"), sample("full", "97280Ki"))
    terminal = kube.dashboard()
    terminal.shows("25m  50%", "20Mi  20%", "app uses 95% of its memory limit, 100Mi")
    assert terminal.text.count("25m") == 2
