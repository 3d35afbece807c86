"""Each cause that a real cluster can show. A row's function makes the fault, or its twin, and gives the target."""

import json
from collections.abc import Callable
from typing import NamedTuple

from tests.e2e.cause_scene import IDLE, ago, now
from tests.support.waiting import until

NOTE = ""  # In the place of a code: it is only a hint.
ABSENT_IMAGE = "localhost/absent:1"
SERVER = "exec httpd -f -p 8080"
HTTP = [{"name": "http", "containerPort": 8080}]
MOUNT = [{"name": "v", "mountPath": "/v"}]
PENDING = {"phase": "Pending"}


class Cause(NamedTuple):
    name: str  # Of its objects.
    code: str
    words: str
    make: Callable


CAUSES = {}


def cause(name, code, words):
    def register(make):
        CAUSES[make.__name__] = Cause(name, code, words, make)
        return make

    return register


def waiting(reason):
    return {"ready": False, "state": {"waiting": {"reason": reason}}}


def ready(status, reason, message):
    return {"conditions": [{"type": "Ready", "status": status, "reason": reason, "message": message}]}


def logs_and_exits(scene, line, **fields):
    """A task, since a crash loop for each would load the node."""
    script = scene.pick(f"echo '{line}'; exit 1", "true")
    return scene.pod(script, {"restartPolicy": "Never"}, **fields)


def task(scene, pod=(), **container):
    """For a fault that keeps a pod from starting. Its twin ends at once, and leaves room on the node."""
    return scene.pod("true", {"restartPolicy": "Never", **dict(pod)}, **container)


def job(scene, pod=(), script="true", spec=None, **container):
    return scene.workload(script, {"restartPolicy": "Never", **dict(pod)}, spec, "Job", **container)


def pull_fails(scene, answer):
    warning = ("Failed", f'Failed to pull image "app:1": failed to pull and unpack image "app:1": {answer}')
    return scene.fake_pod(waiting("ImagePullBackOff"), PENDING, warning, image="app:1")


def setup_fails(scene, reason, message):
    return scene.fake_pod(waiting("ContainerCreating"), PENDING, (reason, message))


def admission_match(scene):
    return {
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": scene.kube.namespace}},
        "objectSelector": {"matchLabels": {"app": scene.name}},
    }


NEW_PODS = [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}]

# Admission


@cause("quota", "cannot-create", "exceeded quota")
def the_quota_is_used_up(scene):
    scene.add("ResourceQuota", spec={"hard": {"requests.ephemeral-storage": "1"}})
    return scene.workload(resources={"requests": {"ephemeral-storage": scene.pick("1Mi", "0")}})


@cause("quota-set", "cannot-create", "exceeded quota")
def the_quota_refuses_a_stateful_set(scene):
    return scene.workload(kind="StatefulSet", resources={"requests": {"ephemeral-storage": scene.pick("1Mi", "0")}})


@cause("demands", "cannot-create", "must specify")
def the_quota_demands_requests(scene):
    scene.add("ResourceQuota", spec={"hard": {"requests.cpu": "1"}, "scopes": ["Terminating"]})
    return job(scene, {"activeDeadlineSeconds": 999}, resources=scene.pick({}, {"requests": {"cpu": "1m"}}))


@cause("range", "cannot-create", "maximum memory usage per Container")
def a_limit_range_is_broken(scene):
    limits = {"type": "Container", "max": {"memory": "1Gi"}, "defaultRequest": {"memory": "1Mi"}}
    scene.add("LimitRange", spec={"limits": [limits]})
    return job(scene, resources={"limits": {"memory": scene.pick("2Gi", "64Mi")}})


@cause("security", "cannot-create", "violates PodSecurity")
def pod_security_refuses(scene):
    return job(scene, {"hostPID": scene.is_broken})


@cause("policy", "cannot-create", "denied request: not here")
def a_policy_denies(scene):
    validation = {"expression": scene.pick("false", "true"), "message": "not here"}
    spec = {"matchConstraints": {"resourceRules": NEW_PODS} | admission_match(scene), "validations": [validation]}
    policy = scene.add_cluster_wide("ValidatingAdmissionPolicy", spec=spec)
    scene.add_cluster_wide(
        "ValidatingAdmissionPolicyBinding", spec={"policyName": policy, "validationActions": ["Deny"]}
    )
    scene.expect_refusal()
    return job(scene)


@cause("webhook", "cannot-create", "failed calling webhook")
def a_webhook_is_down(scene):
    webhook = {"name": "down.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "rules": NEW_PODS}
    webhook["clientConfig"] = {"service": {"namespace": scene.kube.namespace, "name": "absent"}}
    webhook |= {"failurePolicy": scene.pick("Fail", "Ignore"), "timeoutSeconds": 1}
    scene.add_cluster_wide("ValidatingWebhookConfiguration", webhooks=[webhook | admission_match(scene)])
    scene.expect_refusal()
    return job(scene)


@cause("account", "cannot-create", 'serviceaccount "absent" not found')
def the_service_account_is_missing(scene):
    return job(scene, {"serviceAccountName": scene.pick("absent", "default")})


@cause("priority", "cannot-create", "no PriorityClass with name absent")
def the_priority_class_is_missing(scene):
    return job(scene, {"priorityClassName": scene.pick("absent", "")})


# Scheduling


@cause("huge", "unschedulable", "Insufficient cpu")
def no_node_has_room(scene):
    return task(scene, resources={"requests": {"cpu": scene.pick("512", "1m")}})


@cause("selector", "unschedulable", "node affinity/selector")
def the_node_selector_fits_no_node(scene):
    return task(scene, {"nodeSelector": {"kubernetes.io/os": scene.pick("plan9", "linux")}})


@cause("taint", "unschedulable", "untolerated taint")
def a_taint_is_not_tolerated(scene):
    node = scene.bare_node(taints=[{"key": "reserved", "effect": "NoSchedule"}])
    return task(scene, {"nodeSelector": scene.pick({"name": node}, {})})


@cause("cordon", "unschedulable", "were unschedulable")
def the_node_is_cordoned(scene):
    return task(scene, {"nodeSelector": scene.pick({"name": scene.bare_node()}, {})})


@cause("affinity", "unschedulable", "pod affinity rules")
def pod_affinity_cannot_be_met(scene):
    partner = {"matchLabels": {"app": scene.pick("nobody", scene.name)}}
    terms = [{"labelSelector": partner, "topologyKey": "kubernetes.io/hostname"}]
    return task(scene, {"affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}})


@cause("spread", "unschedulable", "topology spread constraints")
def topology_spread_cannot_be_met(scene):
    key = scene.pick("example.com/rack", "kubernetes.io/hostname")
    constraint = {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule"}
    return task(scene, {"topologySpreadConstraints": [constraint]})


@cause("host-port", "unschedulable", "free ports")
def the_host_port_is_taken(scene):
    ports = [{"containerPort": 80, "hostPort": scene.pick(31871, 31872)}]
    if scene.is_broken:  # It holds the port without running, since its ConfigMap is missing.
        scene.pod(name="port-holder", ports=ports, envFrom=[{"configMapRef": {"name": "absent"}}])
    return task(scene, ports=scene.pick(ports, []))


@cause("zone", "unschedulable", "node affinity")
def the_volume_is_in_another_zone(scene):
    term = {"key": "kubernetes.io/os", "operator": "In", "values": [scene.pick("plan9", "linux")]}
    scene.bound_claim(nodeAffinity={"required": {"nodeSelectorTerms": [{"matchExpressions": [term]}]}})
    return task(scene, scene.claimed())


@cause("gated", "unschedulable", "scheduling gates")
def a_scheduling_gate_is_closed(scene):
    return task(scene, {"schedulingGates": scene.pick([{"name": "example.com/turn"}], [])})


@cause("scheduler", "no-scheduler", "scheduler absent has not looked at it")
def there_is_no_such_scheduler(scene):
    return task(scene, {"schedulerName": scene.pick("absent", "default-scheduler")})


@cause("no-kubelet", "not-started", "no kubelet has taken it")
def no_kubelet_takes_the_pod(scene):
    return task(scene, scene.pick({"nodeName": scene.bare_node(), "terminationGracePeriodSeconds": 0}, {}))


@cause("rejected", "evicted", "NodeAffinity")
def the_kubelet_rejects_the_pod(scene):
    node = scene.kube.get("nodes", "-l", "kubernetes.io/os=linux")["items"][0]["metadata"]["name"]
    return task(scene, {"nodeName": node, "nodeSelector": {"kubernetes.io/os": scene.pick("plan9", "linux")}})


# Images


@cause("tag", "image-pull", "cannot pull app:1: not found")
def there_is_no_such_tag(scene):
    return pull_fails(scene, 'failed to resolve reference "app:1": app:1: not found')


@cause("login", "image-pull", "the registry refuses the login")
def the_registry_refuses_the_login(scene):
    return pull_fails(scene, "failed to authorize: unexpected status: 401 Unauthorized")


@cause("pull-secret", NOTE, "its pull secret absent is missing")
def the_pull_secret_is_missing(scene):
    scene.add("Secret")
    return scene.workload(pod={"imagePullSecrets": [{"name": scene.pick("absent", scene.name)}]})


@cause("image", "image-pull", f"cannot pull {ABSENT_IMAGE}")
def the_registry_is_unreachable(scene):
    return scene.workload(image=scene.pick(ABSENT_IMAGE, scene.kube.cluster.image))


@cause("rate", "image-pull", "limits the rate of pulls")
def the_registry_limits_its_rate(scene):
    return pull_fails(scene, "429 Too Many Requests - Server message: toomanyrequests: See: https://example.com/limit")


@cause("bad-name", "image-pull", "not a valid image name")
def the_image_name_is_bad(scene):
    return task(scene, image=scene.pick("localhost/UPPER:1", scene.kube.cluster.image))


@cause("never", "image-pull", "imagePullPolicy is Never")
def the_image_may_not_be_pulled(scene):
    return task(scene, image=scene.pick(ABSENT_IMAGE, scene.kube.cluster.image), imagePullPolicy="Never")


@cause("platform", "image-pull", "not built for the node's platform")
def the_image_is_for_another_platform(scene):
    return pull_fails(scene, "no match for platform in manifest: not found")


@cause("slow-pull", "pulling", "pulling app:1")
def the_pull_is_slow(scene):
    warning = ("Pulling", 'Pulling image "app:1"', "Normal")
    return scene.fake_pod(waiting("ContainerCreating"), PENDING, warning, image="app:1")


@cause("creating", "creating", "to start container app")
def the_container_is_stuck_creating(scene):
    return scene.fake_pod(waiting("ContainerCreating"), PENDING)


# Configuration


@cause("config", "missing-config", 'configmap "absent" not found')
def the_config_map_for_its_variables_is_missing(scene):
    scene.add("ConfigMap")
    return task(scene, envFrom=[{"configMapRef": {"name": scene.pick("absent", scene.name)}}])


@cause("key", "cannot-start", "couldn't find key absent in Secret")
def a_key_is_missing(scene):
    scene.add("Secret", stringData={"present": "1"})
    reference = {"name": scene.name, "key": scene.pick("absent", "present")}
    return task(scene, env=[{"name": "A", "valueFrom": {"secretKeyRef": reference}}])


@cause("mount", "missing-config", 'secret "absent" not found')
def the_secret_for_a_volume_is_missing(scene):
    scene.add("Secret")
    volume = {"name": "v", "secret": {"secretName": scene.pick("absent", scene.name)}}
    return task(scene, {"volumes": [volume]}, volumeMounts=MOUNT)


@cause("producer", "missing-config", "ExternalSecret/producer")
def the_producer_of_its_secret_fails(scene):
    status = scene.pick(ready("False", "SecretSyncedError", "no access"), ready("True", "SecretSynced", ""))
    scene.add("ExternalSecret", spec={"target": {"name": scene.name}}, status=status)
    if not scene.is_broken:
        scene.add("Secret")
    return job(scene, envFrom=[{"secretRef": {"name": scene.name}}])


@cause("changed", "crash", "ConfigMap/changed was changed")
def a_changed_value_broke_it(scene):
    scene.add("ConfigMap", data={"MODE": "good"})
    change = json.dumps({"data": {"MODE": scene.pick("bad", "fine")}})
    scene.later(lambda: scene.kube.kubectl("patch", "configmap/changed", "-p", change))
    if not scene.is_broken:  # Or its pod may be older than the value, which is worth a note.
        scene.later(lambda: scene.kube.kubectl("delete", "pods", "-l", "app=changed", "--wait=false"))
    script = scene.pick("sleep 3; exit 1", IDLE)
    return scene.workload(script, envFrom=[{"configMapRef": {"name": scene.name}}])


@cause("root", "cannot-start", "runAsNonRoot")
def it_may_not_run_as_root(scene):
    return task(scene, securityContext={"runAsNonRoot": scene.is_broken})


@cause("command", "cannot-start", "/absent")
def the_command_is_missing(scene):
    return task(scene, command=[scene.pick("/absent", "true")])


@cause("host-path", "cannot-mount", "hostPath type check failed")
def the_host_path_is_bad(scene):
    volume = {"name": "v", "hostPath": {"path": scene.pick("/absent", "/tmp"), "type": "Directory"}}
    return task(scene, {"volumes": [volume]}, volumeMounts=MOUNT)


# Storage


@cause("no-claim", "unschedulable", 'persistentvolumeclaim "no-claim" not found')
def the_claim_is_missing(scene):
    if not scene.is_broken:
        scene.bound_claim()
    return task(scene, scene.claimed())


@cause("class", "unbound-claim", "StorageClass/absent")
def there_is_no_such_storage_class(scene):
    scene.claim("absent") if scene.is_broken else scene.bound_claim()
    return task(scene, scene.claimed())


@cause("provisioner", "unbound-claim", "provisioner example.com/absent, which has not answered")
def the_provisioner_is_absent(scene):
    storage_class = scene.add_cluster_wide("StorageClass", provisioner="example.com/absent")
    scene.claim(storage_class) if scene.is_broken else scene.bound_claim()
    return task(scene, scene.claimed())


@cause("held-volume", "volume-in-use", "Multi-Attach")
def the_volume_is_held_elsewhere(scene):
    return setup_fails(scene, "FailedAttachVolume", 'Multi-Attach error for volume "v"')


@cause("attach", "cannot-mount", "Attach failed")
def the_volume_cannot_be_attached(scene):
    return setup_fails(scene, "FailedAttachVolume", 'AttachVolume.Attach failed for volume "v"')


@cause("resize", NOTE, "cannot be resized: no room")
def the_claim_cannot_be_resized(scene):
    target = scene.bound_claim()
    error = {"type": "ControllerResizeError", "status": "True", "message": "no room"}
    scene.patch_status(target, {"conditions": scene.pick([error], [])})
    return target


@cause("read-only", "crash", "Read-only file system")
def it_has_no_right_to_write(scene):
    mounts = [MOUNT[0] | {"readOnly": scene.is_broken}]
    return task(
        scene, {"volumes": [{"name": "v", "emptyDir": {}}]}, command=["sh", "-c", ": >/v/a"], volumeMounts=mounts
    )


@cause("full", NOTE, "may be full")
def the_volume_is_full(scene):
    scene.bound_claim()
    line = scene.pick("write /v/a: No space left on device", "written")
    return scene.workload(f"echo {line}; {IDLE}", scene.claimed(), volumeMounts=MOUNT)


# Running


@cause("crash", "crash", "app exits 3: FATAL queue")
def the_application_exits_with_an_error(scene):
    return scene.workload(scene.pick("echo FATAL queue; sleep 1; exit 3", IDLE))


@cause("done", "crash", "app exits 0")
def a_server_exits_with_zero(scene):
    return scene.pod("sleep 2", {"restartPolicy": scene.pick("Always", "Never")})


@cause("oom", "oom-killed", "OOMKilled at its memory limit of 64Mi")
def it_runs_out_of_memory(scene):
    killed = {"terminated": {"exitCode": 137, "reason": "OOMKilled", "startedAt": now(), "finishedAt": now()}}
    container = waiting("CrashLoopBackOff") | {"lastState": killed, "restartCount": 1}
    return scene.fake_pod(container, resources={"limits": {"memory": "64Mi"}})


@cause("init-crash", "crash", "migrate exits 1: no table")
def an_init_container_crashes(scene):
    script = scene.pick("echo no table; exit 1", "true")
    return task(scene, {"initContainers": [scene.kube.container(script, "migrate")]})


@cause("init-hang", "init-waiting", "still running: waiting for postgres")
def an_init_container_hangs(scene):
    script = f"echo waiting for postgres; {scene.pick(IDLE, 'true')}"
    return task(scene, {"initContainers": [scene.kube.container(script, "await")]})


@cause("hook", "crash", "its postStart hook failed")
def the_post_start_hook_fails(scene):
    hook = {"postStart": {"exec": {"command": [scene.pick("false", "true")]}}}
    return scene.pod(pod={"restartPolicy": "Never"}, lifecycle=hook)


@cause("liveness", "probe-kill", "Liveness probe failed")
def a_liveness_probe_kills_it(scene):
    probe = {"exec": {"command": [scene.pick("false", "true")]}, "failureThreshold": 1, "timeoutSeconds": 30}
    return scene.pod(pod={"restartPolicy": "Never"}, livenessProbe=probe)


@cause("startup", "starting", "has not passed its startup probe")
def a_startup_probe_takes_long(scene):
    probe = {"tcpSocket": {"port": 8080}, "periodSeconds": 5, "failureThreshold": 100}
    return scene.pod(scene.pick(IDLE, SERVER), startupProbe=probe)


@cause("probe", "not-ready", "Readiness probe failed")
def the_readiness_probe_fails(scene):
    return scene.workload(scene.pick(IDLE, SERVER), readinessProbe={"tcpSocket": {"port": 8080}, "periodSeconds": 5})


@cause("probe-port", "not-ready", "its probe aims at port 9090, but it declares only port 8080 (http)")
def a_probe_aims_at_the_wrong_port(scene):
    probe = {"tcpSocket": {"port": scene.pick(9090, 8080)}, "periodSeconds": 5}
    return scene.workload(SERVER, ports=HTTP, readinessProbe=probe)


@cause("gate", "readiness-gate", "example.com/registered")
def a_readiness_gate_is_unmet(scene):
    gate = "example.com/registered"
    target = scene.pod(pod={"readinessGates": [{"conditionType": gate}]})
    patch = json.dumps({"status": {"conditions": [{"type": gate, "status": scene.pick("False", "True")}]}})
    scene.later(lambda: scene.kube.kubectl("patch", target, "--subresource=status", "-p", patch))
    return target


@cause("orders-db", "crash", "Service/orders-db")
def a_dependency_is_down(scene):
    scene.service()
    if not scene.is_broken:
        scene.pod()
    script = scene.pick("echo dial tcp orders-db:80: connect: connection refused; exit 1", "true")
    return scene.pod(script, {"restartPolicy": "Never"}, name="orders")


@cause("right", "crash", "its ServiceAccount default may not list pods")
def its_service_account_lacks_a_right(scene):
    user = f"system:serviceaccount:{scene.kube.namespace}:default"
    return logs_and_exits(scene, f'pods is forbidden: User "{user}" cannot list resource "pods" in API group ""')


@cause("refused", NOTE, "logs that ServiceAccount default may not list pods")
def it_stays_ready_without_a_right(scene):
    user = f"system:serviceaccount:{scene.kube.namespace}:default"
    line = scene.pick(f'pods is forbidden: User "{user}" cannot list resource "pods"', "listed")
    return scene.pod(f"echo '{line}'; {IDLE}")


@cause("restless", NOTE, "has restarted 6 times")
def it_restarts_every_few_minutes(scene):
    crash = {"exitCode": 2, "startedAt": ago(600), "finishedAt": ago(420)}
    history = {"restartCount": 6, "lastState": {"terminated": crash}, "state": {"running": {"startedAt": ago(420)}}}
    return scene.fake_pod(history, {"conditions": [{"type": "Ready", "status": "True"}]})


@cause("sandbox", "no-sandbox", "no IP addresses")
def it_gets_no_address(scene):
    return setup_fails(scene, "FailedCreatePodSandBox", "Failed to create pod sandbox: no IP addresses available")


# Nodes and endings

EVICTED = {"phase": "Failed", "reason": "Evicted", "message": "The node was low on resource: memory."}


@cause("evicted", "evicted", "low on resource: memory")
def it_is_evicted(scene):
    return scene.fake_pod(status=EVICTED)


@cause("drained", "disrupted", "EvictionByEvictionAPI")
def it_is_drained_away(scene):
    kube = scene.kube
    target = scene.fake_pod(pod={"terminationGracePeriodSeconds": 999})
    kube.callback(kube.kubectl, "delete", target, "--force", check=False)
    eviction = json.dumps({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": scene.name}})
    path = f"/api/v1/namespaces/{kube.namespace}/pods/{scene.name}/eviction"
    if scene.is_broken:
        scene.later(lambda: kube.kubectl("create", "--raw", path, "-f", "-", stdin=eviction))
    return target


@cause("lost", "node-lost", "it is not ready")
def its_node_is_lost(scene):
    return scene.fake_pod(node_condition={"type": "Ready", "status": "Unknown", "reason": "NodeStatusUnknown"})


@cause("pressure", "evicted", "it is under MemoryPressure")
def its_node_is_under_pressure(scene):
    return scene.fake_pod(status=EVICTED, node_condition={"type": "MemoryPressure", "status": "True"})


@cause("held", "finalizer", "held by finalizer example.com/hold")
def a_finalizer_holds_the_deletion(scene):
    kube = scene.kube
    target = scene.add("ConfigMap", {"finalizers": ["example.com/hold"]})
    kube.callback(kube.kubectl, "patch", target, "-p", '{"metadata": {"finalizers": null}}', check=False)
    if scene.is_broken:
        scene.later(lambda: kube.kubectl("delete", target, "--wait=false"))
    return target


@cause("deaf", "terminating", "was told to stop and still runs")
def it_ignores_sigterm(scene):
    kube = scene.kube
    target = scene.pod(pod={"terminationGracePeriodSeconds": scene.pick(999, 1)})
    if scene.is_broken:
        kube.callback(kube.kubectl, "delete", target, "--force", check=False)
        scene.later(lambda: kube.kubectl("wait", target, "--for=condition=Ready", "--timeout=150s"))
        scene.later(lambda: kube.kubectl("delete", target, "--wait=false"))
    return target


# Controllers


@cause("deadline", "unschedulable", "ProgressDeadlineExceeded")
def the_progress_deadline_has_passed(scene):
    pod = {"nodeSelector": {"kubernetes.io/os": scene.pick("plan9", "linux")}}
    return scene.workload(pod=pod, spec={"progressDeadlineSeconds": scene.pick(1, 600)})


@cause("paused", "paused", "it is paused")
def the_rollout_is_paused(scene):
    return scene.workload(spec={"paused": scene.is_broken})


@cause("zero", NOTE, "scaled to zero")
def it_is_scaled_to_zero(scene):
    return scene.workload(spec={"replicas": scene.pick(0, 1)})


@cause("proving", "rolling-out", "minReadySeconds")
def its_pods_must_stay_ready_first(scene):
    return scene.workload(spec={"minReadySeconds": scene.pick(500, 1)})


@cause("old-pod", "stuck-on-old-pod", "the update waits for old-pod-0")
def a_stateful_set_waits_on_a_pod_of_the_bad_revision(scene):
    kube = scene.kube
    target = scene.workload(kind="StatefulSet", image=scene.pick(ABSENT_IMAGE, kube.cluster.image))
    scene.later(lambda: until(lambda: kube.get(target)["status"].get("replicas")))
    scene.later(lambda: kube.kubectl("set", "image", target, f"app={kube.cluster.image}"))
    return target


@cause("failed", "crash", "app exits 3: no luck (BackoffLimitExceeded)")
def a_job_has_failed(scene):
    return job(scene, script=scene.pick("echo no luck; exit 3", "true"), spec={"backoffLimit": 0})


@cause("pair", "outlives-task", "task has ended, but mesh still runs")
def a_helper_keeps_a_task_from_ending(scene):
    containers = [scene.kube.container(scene.pick(IDLE, "true"), "mesh"), scene.kube.container("true", "task")]
    return task(scene, {"containers": containers})


@cause("nightly", NOTE, "suspended")
def a_cron_job_is_suspended(scene):
    template = {"spec": {"template": {"spec": scene.kube.pod_spec("true", restartPolicy="Never")}}}
    return scene.add("CronJob", spec={"schedule": "0 0 29 2 *", "suspend": scene.is_broken, "jobTemplate": template})


@cause("scaler", "cannot-scale", "Deployment/absent, which does not exist")
def an_autoscaler_has_no_target(scene):
    """The cluster has no metrics, so the twin's target is at zero, where an autoscaler asks for none."""
    scene.workload(spec={"replicas": 0})
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": scene.pick("absent", scene.name)}
    return scene.add("HorizontalPodAutoscaler", spec={"scaleTargetRef": target, "maxReplicas": 2})


@cause("maximum", NOTE, "it is at its maximum of 2")
def an_autoscaler_is_at_its_maximum(scene):
    """Its controller leaves this condition alone while the target is at zero."""
    scene.workload(spec={"replicas": 0})
    scaled = {"apiVersion": "apps/v1", "kind": "Deployment", "name": scene.name}
    target = scene.add("HorizontalPodAutoscaler", spec={"scaleTargetRef": scaled, "maxReplicas": 2})
    reason = scene.pick("TooManyReplicas", "DesiredWithinRange")
    limited = {"type": "ScalingLimited", "status": str(scene.is_broken), "reason": reason}
    scene.later(lambda: until(lambda: scene.kube.get(target)["status"].get("conditions")))
    scene.patch_status(target, {"conditions": [limited]})
    return target


@cause("budget", NOTE, "allows no eviction")
def a_budget_blocks_every_eviction(scene):
    selector = {"matchLabels": {"app": scene.name}}
    scene.add("PodDisruptionBudget", spec={"selector": selector, "maxUnavailable": scene.pick(0, 1)})
    return scene.workload()


@cause("gadget", "resource-failed", "no licence")
def an_operators_resource_fails(scene):
    return scene.add("Gadget", status=scene.pick(ready("False", "Failed", "no licence"), ready("True", "Ready", "")))


# Traffic. Nothing routes here, so these pods need not run.


def served(scene, **service):
    node = scene.bare_node()
    target = scene.pod(pod={"nodeName": node, "terminationGracePeriodSeconds": 0}, ports=HTTP)
    scene.patch_status(target, {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]})
    return target, scene.service(**service)


@cause("lonely", "no-pods", "matches no pod")
def the_service_selects_no_pod(scene):
    _, service = served(scene, selector={"app": scene.pick("nobody", scene.name)})
    return service


@cause("port-name", "wrong-port", "no pod has a port named web")
def the_target_port_has_a_wrong_name(scene):
    pod, _ = served(scene, target_port=scene.pick("web", "http"))
    return pod


@cause("port-number", NOTE, "it leads to port 9090")
def the_target_port_has_a_wrong_number(scene):
    pod, _ = served(scene, target_port=scene.pick(9090, 8080))
    return pod


@cause("balancer", "no-address", "has no address")
def the_load_balancer_has_no_address(scene):
    _, service = served(scene, type="LoadBalancer")
    scene.patch_status(service, {"loadBalancer": {"ingress": scene.pick([], [{"ip": "192.0.2.1"}])}})
    return service


@cause("ingress", "no-backend", "Service/absent, which does not exist")
def an_ingress_leads_to_no_service(scene):
    served(scene)
    backend = {"service": {"name": scene.pick("absent", scene.name), "port": {"number": 80}}}
    target = scene.add("Ingress", spec={"defaultBackend": backend})
    scene.patch_status(target, {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}})
    return target


@cause("route", "resource-failed", "no listener allows it")
def a_route_is_refused(scene):
    pod, _ = served(scene)
    refused = {"status": "False", "reason": "NotAllowedByListeners", "message": "no listener allows it"}
    accepted = {"type": "Accepted"} | scene.pick(refused, {"status": "True", "reason": "Accepted"})
    rules = [{"backendRefs": [{"name": scene.name, "port": 80}]}]
    scene.add("HTTPRoute", spec={"rules": rules}, status={"parents": [{"conditions": [accepted]}]})
    return pod


@cause("closed", NOTE, "NetworkPolicy/closed")
def a_network_policy_blocks_it(scene):
    pod, _ = served(scene)
    spec = {"podSelector": {"matchLabels": {"app": scene.name}}, "ingress": scene.pick([], [{}])}
    scene.add("NetworkPolicy", spec=spec)
    return pod
