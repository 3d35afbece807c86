"""Objects as their controllers leave them."""

from datetime import timedelta

from kdtui.config.manifests.loader import Manifests
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.operations.applied import Manifest
from kdtui.model.spec import Spec
from kdtui.model.time import rfc3339
from tests.support.world import REVISION, virtual_clock

WIDGET = Kind("example.com", "Widget", "v1", "widgets")
AUTOSCALER = Kind("autoscaling", "HorizontalPodAutoscaler", "v2", "horizontalpodautoscalers")
LABELS = {"app": "web"}
FIRST_GENERATION = {"generation": 1}


def ago(seconds):
    return rfc3339(virtual_clock().replace(microsecond=0) - timedelta(seconds=seconds))


def condition(name, status="True", reason="", message=""):
    return {"type": name, "status": status, "reason": reason, "message": message}


def conditions(*listed):
    return {"conditions": list(listed)}


def manifests(*documents):
    return Spec(name="spec", objects=Manifests([Manifest(document, "") for document in documents]).targets)


def template(image="app:1", annotations=None, **container):
    metadata = {"labels": LABELS, "annotations": annotations or {}}
    return {"metadata": metadata, "spec": {"containers": [{"name": "app", "image": image, **container}]}}


def counts(replicas, ready=None, **more):
    ready = replicas if ready is None else ready
    made = dict.fromkeys(("replicas", "updatedReplicas", "fullyLabeledReplicas"), replicas)
    return {"observedGeneration": 1, "readyReplicas": ready, "availableReplicas": ready} | made | more


def deployment(shop, replicas=1, ready=None, name="web", **spec):
    """With its ReplicaSet, and no pod yet."""
    status = counts(replicas, ready)
    made = shop.create(
        kinds.DEPLOYMENT,
        name,
        metadata=FIRST_GENERATION | {"annotations": {REVISION: "1"}},
        spec={"replicas": replicas, "template": template(), **spec},
        status=status | conditions(condition("Available")),
    )
    replica_set = shop.revision(made, 1)
    shop.update(replica_set, spec={"replicas": replicas}, status=status)
    return made, replica_set


def ready_deployment(shop, name="web", **spec):
    made, replica_set = deployment(shop, name=name, **spec)
    return made, replica_set, shop.running(f"{name}-a", replica_set, labels=LABELS)


def roll_out(shop, made, number, *, replacing=None, is_working=True, **container):
    """Gives a Deployment a revision, whose one pod it returns."""
    name = made["metadata"]["name"]
    spec = {"replicas": 1, "template": template(f"app:{number}", **container)}
    status = counts(1, int(is_working), observedGeneration=number)
    metadata = {"generation": number, "annotations": {REVISION: str(number)}}
    shop.update(made, metadata=metadata, spec=spec, status=status | conditions(condition("Available")))
    shop.update(replica_set := shop.revision(made, number), spec=spec, status=status | {"observedGeneration": 1})
    pod = shop.running(f"{name}-{number}-a", replica_set, labels=LABELS | {"pod-template-hash": str(number)})
    if replacing:
        shop.delete(replacing)
    return pod if is_working else crash_loop(shop, pod)


def stateful_set(shop, replicas=1, ready=None, updated=0, **spec):
    """On its way from the revision `old` to `new`."""
    status = counts(replicas, ready, updatedReplicas=updated, currentRevision="old", updateRevision="new")
    spec = {"replicas": replicas, "template": template(), "updateStrategy": partition(0), **spec}
    return shop.create(kinds.STATEFUL_SET, "db", metadata=FIRST_GENERATION, spec=spec, status=status)


def partition(first):
    return {"type": "RollingUpdate", "rollingUpdate": {"partition": first}}


def member(shop, owner, ordinal, revision):
    return shop.running(f"db-{ordinal}", owner, labels={"controller-revision-hash": revision})


def daemon_set(shop, nodes=1, ready=1, updated=1, **spec):
    """At its second template."""
    status = {"observedGeneration": 1, "desiredNumberScheduled": nodes, "currentNumberScheduled": nodes}
    status |= {"numberReady": ready, "numberAvailable": ready, "updatedNumberScheduled": updated}
    metadata = FIRST_GENERATION | {"annotations": {"deprecated.daemonset.template.generation": "2"}}
    return shop.create(kinds.DAEMON_SET, "agent", metadata=metadata, spec=spec, status=status)


def daemon(shop, owner, generation):
    return shop.running(f"agent-{generation}", owner, labels={"pod-template-generation": str(generation)})


def job(shop, name="job", owner=None, labels=None, **spec):
    spec = {"template": template(), **spec}
    return shop.create(kinds.JOB, name, owner, metadata={"labels": labels or {}}, spec=spec, status={"startTime": "x"})


def end_job(shop, ended, code, *last_lines):
    """Gives its pod."""
    pod = shop.running(f"{ended['metadata']['name']}-a", ended)
    shop.log(pod, *last_lines)
    shop.exit(pod, code, final=True)
    shop.update(ended, status=conditions(condition("Failed", reason="Why") if code else condition("Complete")))
    return pod


def waiting_pod(shop, reason, message=""):
    pod = shop.pod("pod")
    shop.wait(pod, reason, message=message)
    return pod


def warned_pod(shop, reason, message):
    pod = shop.pod("pod")
    shop.warn(pod, reason, message)
    return pod


def unpullable_pod(shop, answer):
    pod = waiting_pod(shop, "ImagePullBackOff")
    shop.warn(pod, "Failed", f'Failed to pull image "app:1": {answer}')
    return pod


def unscheduled_pod(shop, message="0/3 nodes are available: 3 Insufficient cpu.", reason="Unschedulable", age=0):
    pod = shop.pod("pod")
    status = conditions(condition("PodScheduled", "False", reason, message))
    shop.update(pod, metadata={"creationTimestamp": ago(age)}, status=status)
    return pod


def unready_pod(shop, **probes):
    pod = shop.pod("pod", containers=[{"name": "app", "image": "app:1", "readinessProbe": {}, **probes}])
    shop.start(pod, ready=False)
    return pod


def crash_loop(shop, pod, crashes=3, last_line="boom"):
    for _ in range(crashes - 1):
        shop.crash(pod, last_line)
        shop.start(pod)
    shop.crash(pod, last_line)
    return pod


def restarted_pod(shop, restarts, up_for, crashed_after):
    """It runs and is ready, as the first list shows it."""
    pod = shop.running("pod")
    crash = {"exitCode": 2, "startedAt": ago(up_for + crashed_after), "finishedAt": ago(up_for)}
    history = {"state": {"running": {"startedAt": ago(up_for)}}, "lastState": {"terminated": crash}}
    pod["status"]["containerStatuses"][0] |= history | {"restartCount": restarts}
    shop.update(pod)
    return pod


def evict(shop, pod):
    shop.update(pod, status={"phase": "Failed", "reason": "Evicted", "message": "low on memory", "conditions": []})
    return pod


def claim(shop, phase="Pending"):
    return shop.create(kinds.CLAIM, "data", status={"phase": phase})
