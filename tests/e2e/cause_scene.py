"""Gathers the objects of many causes, and applies them to one namespace in an order that admission accepts."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

from kdtui.model.time import rfc3339
from tests.support.waiting import until

IDLE = "exec sleep 999"
_CONTROLLERS = ("Deployment", "StatefulSet", "Job", "CronJob")
_VERSIONS = {
    "CronJob": "batch/v1",
    "CustomResourceDefinition": "apiextensions.k8s.io/v1",
    "ExternalSecret": "external-secrets.io/v1",
    "Gadget": "causes.example.com/v1",
    "HorizontalPodAutoscaler": "autoscaling/v2",
    "HTTPRoute": "gateway.networking.k8s.io/v1",
    "Ingress": "networking.k8s.io/v1",
    "NetworkPolicy": "networking.k8s.io/v1",
    "PodDisruptionBudget": "policy/v1",
    "StorageClass": "storage.k8s.io/v1",
    "ValidatingAdmissionPolicy": "admissionregistration.k8s.io/v1",
    "ValidatingAdmissionPolicyBinding": "admissionregistration.k8s.io/v1",
    "ValidatingWebhookConfiguration": "admissionregistration.k8s.io/v1",
}
_CUSTOM_KINDS = ("ExternalSecret", "Gadget", "HTTPRoute")


def thing(kind, name, metadata=(), **fields):
    version = _VERSIONS.get(kind, "v1")
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, **dict(metadata)}, **fields}


def as_list(documents):
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": documents})


def now():
    return ago(0)


def ago(seconds):
    return rfc3339(datetime.now(UTC).replace(microsecond=0) - timedelta(seconds=seconds))


def define_custom_kinds(kube):
    definitions = [_definition(kind) for kind in _CUSTOM_KINDS]
    kube.apply(*definitions)
    kube.callback(kube.kubectl, "delete", "--wait=false", "-f", "-", stdin=as_list(definitions))
    kube.kubectl("wait", "--for=condition=Established", "-f", "-", stdin=as_list(definitions))


def _take_steps(steps):
    for step in steps:
        step()


def _definition(kind):
    group, _, version = _VERSIONS[kind].partition("/")
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": version, "served": True, "storage": True, "schema": schema}]
    spec = {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": versions}
    approval = {"annotations": {"api-approved.kubernetes.io": "unapproved, for a test"}}
    return thing("CustomResourceDefinition", f"{plural}.{group}", approval, spec=spec)


class Scene:
    """One namespace: that of the faults, or that of their twins. A method that makes a target gives its name."""

    def __init__(self, kube, *, is_broken):
        self.kube = kube
        self.is_broken = is_broken
        self.name = ""  # Of the row that is being added.
        self._documents = []
        self._cluster_wide = []
        self._refused_labels = []
        self._later = {}  # The steps of each row, by its name.

    def pick(self, broken, well):
        return broken if self.is_broken else well

    @property
    def global_name(self):
        return f"{self.kube.namespace}-{self.name}"

    def add(self, kind, metadata=(), **fields):
        self._documents.append(thing(kind, self.name, metadata, **fields))
        return f"{kind.lower()}/{self.name}"

    def add_cluster_wide(self, kind, metadata=(), **fields):
        self._cluster_wide.append(thing(kind, self.global_name, metadata, **fields))
        return self.global_name

    def later(self, step):
        """Runs once all the objects are there."""
        self._later.setdefault(self.name, []).append(step)

    def patch_status(self, target, status):
        patch = json.dumps({"status": status})
        self.later(lambda: self.kube.kubectl("patch", target, "--subresource=status", "--type=merge", "-p", patch))

    def expect_refusal(self):
        """A new policy or webhook takes a moment to come into force."""
        if self.is_broken:
            self._refused_labels.append({"app": self.name})

    def pod(self, script=IDLE, pod=(), name="", **container):
        name = name or self.name
        fields = {"containers": [self.kube.container(script) | container], **dict(pod)}
        self._documents.append(self.kube.pod(name, fields.pop("containers"), **fields))
        return f"pod/{name}"

    def workload(self, script=IDLE, pod=(), spec=None, kind="Deployment", **container):
        containers = [self.kube.container(script) | container]
        self._documents.append(self.kube.workload(kind, self.name, containers, spec, **dict(pod)))
        return f"{kind.lower()}/{self.name}"

    def service(self, target_port=8080, **spec):
        ports = [{"port": 80, "targetPort": target_port}]
        return self.add("Service", spec={"selector": {"app": self.name}, "ports": ports} | spec)

    def claim(self, storage_class="", **spec):
        size = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
        return self.add("PersistentVolumeClaim", spec=size | {"storageClassName": storage_class} | spec)

    def bound_claim(self, **volume):
        size = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Mi"}, "hostPath": {"path": "/tmp"}}
        owner = {"claimRef": {"namespace": self.kube.namespace, "name": self.name}}
        return self.claim(volumeName=self.add_cluster_wide("PersistentVolume", spec=size | owner | volume))

    def claimed(self):
        return {"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": self.name}}]}

    def bare_node(self, *conditions, **spec):
        """No kubelet runs its pods, so they keep any status."""
        labels = {"labels": {"name": self.global_name}}
        status = {"conditions": list(conditions)}
        return self.add_cluster_wide("Node", labels, spec=spec or {"unschedulable": True}, status=status)

    def fake_pod(self, container=(), status=(), warning=None, node_condition=None, pod=(), **fields):
        """Its twin, like the statuses' defaults, is running and ready."""
        node = self.bare_node(*filter(None, [self.pick(node_condition, None)]))
        target = self.pod(pod={"nodeName": node, "terminationGracePeriodSeconds": 0, **dict(pod)}, **fields)
        running = {"name": "app", "image": "x", "imageID": "", "restartCount": 0, "ready": True}
        running["state"] = {"running": {"startedAt": now()}}
        whole = {"phase": "Running", "conditions": [{"type": "Ready", "status": str(not self.is_broken)}]}
        whole["containerStatuses"] = [running | dict(self.pick(container, ()))]
        self.patch_status(target, whole | dict(self.pick(status, ())))
        if warning and self.is_broken:
            self.event(target, *warning)
        return target

    def event(self, target, reason, message, event_type="Warning"):
        def create():
            about = self.kube.get(target)
            involved = {key: about["metadata"][key] for key in ("name", "namespace", "uid")}
            involved |= {"apiVersion": about["apiVersion"], "kind": about["kind"]}
            fields = {"type": event_type, "reason": reason, "message": message, "lastTimestamp": now()}
            self.kube.create(thing("Event", f"{involved['name']}.1", involvedObject=involved, **fields))

        self.later(create)

    def apply(self):
        kube = self.kube
        pods = [each for each in self._documents if each["kind"] == "Pod"]
        controllers = [each for each in self._documents if each["kind"] in _CONTROLLERS]
        groundwork = [each for each in self._documents if each not in pods + controllers]
        kube.callback(kube.kubectl, "delete", "--wait=false", "-f", "-", stdin=as_list(self._cluster_wide), check=False)
        kube.create(*self._cluster_wide, *groundwork)
        until(lambda: all(quota["status"].get("used") for quota in kube.get("quota")["items"]))
        # Before Kubernetes 1.35 the scheduler can miss a binding, and then leaves the claim's pod for five minutes.
        until(self._has_bound_its_claims)
        kube.create(*pods)
        # Only now, since some of those pods have a hostPath or a hostPort.
        kube.kubectl("label", "namespace", kube.namespace, "pod-security.kubernetes.io/enforce=baseline")
        for labels in self._refused_labels:
            until(lambda labels=labels: not self._admits(labels))
        kube.create(*controllers)

    def finish(self):
        """A row's steps are taken in order, and hold up no other row."""
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(_take_steps, self._later.values()))

    def _has_bound_its_claims(self):
        claims = self.kube.get("persistentvolumeclaims")["items"]
        return all(claim["status"]["phase"] == "Bound" for claim in claims if claim["spec"].get("volumeName"))

    def _admits(self, labels):
        pod = json.dumps(self.kube.pod("trial", IDLE, labels))
        return bool(self.kube.kubectl("create", "--dry-run=server", "-f", "-", stdin=pod, check=False))
