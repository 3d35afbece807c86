"""What a pod's own status and events say of it. The order of the rules is at the end."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import chain

from msgspec.structs import replace

from kdtui.model.health.containers import BUSY_RUNTIME, cannot_pull, fault_of, lacks_its_config, pull_failure
from kdtui.model.health.facts import A_NEW_NODE, A_RETRY, A_SLOW_RETRY, FAIR_START, NO_CURE, SLOW, PodFacts, kubectl
from kdtui.model.health.lookup import Unknown
from kdtui.model.health.probes import liveness_failure, next_news_of
from kdtui.model.health.room import once_a_node_has_room, promise_of_room
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kstatus import SCHEDULING_GRACE
from kdtui.model.kubernetes.objects import ref_to
from kdtui.model.kubernetes.pod import Container, Pod, Probe, Waiting
from kdtui.model.patterns import lazy_pattern
from kdtui.model.tree import Entry
from kdtui.model.verdict import HEALTHY, PROGRESSING, Code, Diagnosis, Health, Step, Verdict

# Of "0/3 nodes are available: 3 Insufficient cpu. preemption: …", what is left is "3 Insufficient cpu".
_SCHEDULER_ASIDES = lazy_pattern(r"^0/\d+ nodes are available: |\.? (no new claims to deallocate|preemption:).*")
_SOLE_COUNT = lazy_pattern(r"^\d+ (?=Insufficient [^,]*$)")
_LACKS_A_VOLUME = "pod has unbound"
_AFTER_THE_GRACE = 10  # Seconds. With the grace, an autoscaler has had two of its rounds to speak up.

# The kubelet waits for its network, mounts volumes, prepares devices, makes the sandbox, and then pulls. So word of a
# later step ends an earlier step's fault.
_SETUP_FAULTS = {
    "NetworkNotReady": Code.NO_SANDBOX,
    "FailedAttachVolume": Code.CANNOT_MOUNT,
    "FailedMount": Code.CANNOT_MOUNT,
    "FailedPrepareDynamicResources": Code.NO_DEVICE,
    "FailedCreatePodSandBox": Code.NO_SANDBOX,
}
_SETUP_PROGRESS = ("SuccessfulAttachVolume", "Pulling", "Pulled")
_SLOW_INIT = timedelta(seconds=20)
_LONGEST_QUOTE = 300

_NOT_READY_PATIENCE = 60
_LONGEST_GRACE = 10**9  # Seconds. The API takes numbers that no date can hold.
_REASONS_OF_THE_KUBELET = ("ContainersNotReady", "ReadinessGatesNotReady")


def symptoms_of(facts: PodFacts) -> Iterator[Verdict]:
    """The verdict of each rule that has one. The first is the pod's, unless it turns out to be outdated."""
    verdicts = chain(
        (rule(facts) for rule in _RULES_OF_AN_END),
        (fault_of(container, facts) for container in sorted(facts.containers, key=_was_restarted_with_all)),
        (rule(facts) for rule in _RULES),
        [PROGRESSING],
    )
    return (_shared_with_its_siblings(verdict, facts) for verdict in verdicts if verdict)


def _shared_with_its_siblings(verdict: Verdict, facts: PodFacts) -> Verdict:
    diagnosis = verdict.diagnosis
    if not diagnosis or diagnosis.shared_by:
        return verdict
    owner = next((owner.uid for owner in facts.pod.metadata.owner_references), "")
    return replace(verdict, diagnosis=replace(diagnosis, shared_by=owner))


# A pod that is ending, or has ended.


def _outstays_its_deletion(facts: PodFacts) -> Verdict | None:
    """The kubelet kills a pod at its deletion's time. One that is there well after that is beyond the kubelet."""
    pod = facts.pod
    due = pod.metadata.deletion_timestamp
    if not (due and facts.lookup.has_passed(due)):
        return None
    if not pod.finished and pod.spec.node_name and facts.lookup.has_passed(due + SLOW):
        symptom = f"its grace period is over, and {facts.node} has not ended it"
        if warning := facts.latest("FailedKillPod"):
            symptom += f": {warning.message}"
        return facts.awaiting(Code.STUCK_TERMINATING, symptom, is_lasting=True)
    if finalizers := ", ".join(pod.metadata.finalizers):
        return facts.lasting_from(due + SLOW, Code.FINALIZER, f"deletion is held by finalizer {finalizers}")
    return None


def _has_succeeded(facts: PodFacts) -> Verdict | None:
    return HEALTHY if facts.pod.status.phase == "Succeeded" else None


def _is_shutting_down(facts: PodFacts) -> Verdict | None:
    """The exit code of a server that was told to stop is only that of its shutdown."""
    pod = facts.pod
    due = pod.metadata.deletion_timestamp
    if not due or (pod.finished and pod.spec.restart_policy != "Always"):
        return None
    disruption = pod.condition("DisruptionTarget")
    if disruption.status == "True":
        return facts.awaiting(Code.DISRUPTED, f"it is being stopped: {disruption.says}", is_lasting=True)
    grace = pod.spec.termination_grace_period_seconds
    running = [container.name for container in facts.containers if container.status.state.running]
    if not running or grace <= SLOW.total_seconds():
        return PROGRESSING
    told_to_stop = due - timedelta(seconds=min(grace, _LONGEST_GRACE))
    symptom = f"{', '.join(running)} was told to stop and still runs; its grace period is {grace}s"
    return facts.silent_until(told_to_stop + SLOW, Code.TERMINATING, symptom)


def _was_evicted(facts: PodFacts) -> Verdict | None:
    """The exit code of a task that was evicted, preempted or drained away says nothing of the task."""
    status = facts.pod.status
    if status.phase != "Failed":
        return None
    if status.reason:
        return facts.failing(Code.EVICTED, f"{status.reason}: {status.message}", patience=NO_CURE)
    disruption = facts.pod.condition("DisruptionTarget")
    if disruption.status == "True":
        return facts.failing(Code.EVICTED, disruption.says or "it was disrupted", patience=NO_CURE)
    return None


def _has_failed(facts: PodFacts) -> Verdict | None:
    return facts.failing(Code.POD_FAILED, "the pod failed") if facts.pod.finished else None


def _was_restarted_with_all(container: Container) -> bool:
    """When all containers have been restarted, the one whose own exit is on record is the one that caused it."""
    status = container.status
    ended = status.state.terminated or status.last_state.terminated
    return ended is not None and ended.restarted_all_containers


# A pod that has no node.


def _binding_was_missed(facts: PodFacts) -> Verdict | None:
    """Before Kubernetes 1.35 the scheduler can miss that a claim has been bound. It tries again within five minutes."""
    refusal = facts.pod.condition("PodScheduled").message
    if not (refusal and _LACKS_A_VOLUME in refusal):
        return None
    claims = [facts.lookup.get(kinds.CLAIM, facts.ref.namespace, name) for name in facts.pod.claims]
    phases = {claim.resource.get("status.phase") if isinstance(claim, Entry) else None for claim in claims}
    if phases != {"Bound"}:
        return None
    symptom = "its claims are bound by now; waits for the scheduler to try again"
    step = Step("Wait, which may take five minutes", kubectl("get", facts.ref, "--watch"))
    return facts.lasting_from(facts.since("PodScheduled") + SLOW, Code.UNSCHEDULABLE, symptom, step=step)


def _is_unschedulable(facts: PodFacts) -> Verdict | None:
    pod = facts.pod
    condition = pod.condition("PodScheduled")
    if condition.status != "False":
        return None
    why = _SOLE_COUNT.sub("", _SCHEDULER_ASIDES.sub("", condition.message or condition.reason or ""))
    if _LACKS_A_VOLUME in why:  # The scheduler does not say which claim.
        code, symptom, patience, step = Code.UNBOUND_CLAIM, _waits_for(pod.claims), A_RETRY, None
    else:
        wish = _wanted_labels(pod) if "affinity/selector" in why else ""
        symptom = f"not scheduled: {why}; it asks for {wish}" if wish else f"not scheduled: {why}"
        code, patience, step = Code.UNSCHEDULABLE, _AFTER_THE_GRACE, _look_at_the_nodes(why)
    if condition.reason != "Unschedulable":  # Such as a scheduling gate, which its owner will lift.
        return facts.awaiting(code, symptom)
    is_overdue = facts.lookup.has_passed(pod.metadata.created + SCHEDULING_GRACE)
    if promise := promise_of_room(facts):
        time_for_a_node = A_NEW_NODE if is_overdue else None
        return facts.awaiting(Code.SCALING_UP, promise, is_lasting=True, evidence=(symptom,), patience=time_for_a_node)
    if not is_overdue:
        return once_a_node_has_room(Diagnosis(code, facts.ref, symptom), facts) or facts.awaiting(code, symptom)
    if broken_promise := facts.latest("FailedScaleUp"):
        symptom += f"; the autoscaler has failed to add a node: {broken_promise.message}"
    fault = Diagnosis(code, facts.ref, symptom, patience=patience, step=step)
    return once_a_node_has_room(fault, facts) or Verdict(Health.FAILING, fault)


def _waits_for(claims: list[str]) -> str:
    return f"not scheduled: waits for claim {', '.join(claims)} to be bound"


def _wanted_labels(pod: Pod) -> str:
    """The scheduler does not say which label the nodes lack."""
    wishes = [f"{key}={value}" for key, value in (pod.spec.node_selector or {}).items()]
    terms = pod.spec.affinity.node_affinity.required.node_selector_terms
    if alternatives := " or ".join(filter(None, map(str, terms))):
        wishes.append(alternatives)
    return ", ".join(wishes)


def _look_at_the_nodes(why: str) -> Step:
    """Other nodes' taints and labels are named too when the nodes that would fit are full, so room goes first."""
    nodes = ref_to(kinds.NODE)
    if "Insufficient" in why or "Too many pods" in why:
        return Step("Lower its requests, or add a node. To see what each node has left", kubectl("describe", nodes))
    if "affinity" in why or "topology spread" in why:
        return Step("Compare what it asks for with the nodes' labels", kubectl("get", nodes, "--show-labels"))
    if "taint" in why:
        taints = "custom-columns=NAME:.metadata.name,TAINTS:.spec.taints[*].key"
        return Step("Tolerate a taint, or remove it", kubectl("get", nodes, "-o", taints))
    return Step("See which nodes there are, and which take pods", kubectl("get", nodes))


def _is_not_bound(facts: PodFacts) -> Verdict | None:
    """A scheduler that has chosen a node says nothing until the pod's volumes and devices are there.

    Since Kubernetes 1.35 it names that node meanwhile. A batch scheduler may take long to look at a pod at all.
    """
    pod = facts.pod
    if pod.spec.node_name or pod.statuses:
        return None
    due = pod.metadata.created + SLOW
    if unbound := [name for name in pod.claims if _may_be_unbound(facts, name)]:
        return facts.silent_until(due, Code.UNBOUND_CLAIM, _waits_for(unbound))
    if node := pod.status.nominated_node_name:
        return facts.silent_until(due, Code.CREATING, f"not scheduled yet: waits to be bound to node {node}")
    symptom = f"not scheduled: scheduler {pod.spec.scheduler_name or 'default-scheduler'} has not looked at it"
    return facts.silent_until(due, Code.NO_SCHEDULER, symptom)


def _may_be_unbound(facts: PodFacts, name: str) -> bool:
    claim = facts.lookup.get(kinds.CLAIM, facts.ref.namespace, name)
    if isinstance(claim, Entry):
        return claim.resource.get("status.phase") == "Pending" and bool(claim.metadata.annotations.selected_node)
    return isinstance(claim, Unknown)


# A pod whose containers have not all begun to run.


def _pull_has_failed(facts: PodFacts) -> Verdict | None:
    """The warning comes many seconds before the status says so. It is moot once anything has run that image."""
    has_run = {container.spec.image for container in facts.containers if container.status.runs}
    not_begun = [container.spec.image for container in facts.containers if container.spec.image not in has_run]
    for image in (*not_begun, *(() if has_run else facts.pod.volume_images)):
        if pull_failure(image, facts.events):
            return cannot_pull(image, facts, Waiting())
    return None


def _setup_fails(facts: PodFacts) -> Verdict | None:
    pod = facts.pod
    is_set_up = pod.condition("PodReadyToStartContainers").status == "True" or any(each.runs for each in pod.statuses)
    word = facts.latest(*_SETUP_FAULTS, *_SETUP_PROGRESS)
    if is_set_up or not word or word.reason not in _SETUP_FAULTS:
        return None
    if word.reason == "NetworkNotReady":  # A node that has just joined starts its network plugin beside its pods.
        return facts.lasting_from(
            facts.since("PodScheduled") + SLOW, Code.NO_SANDBOX, word.message, patience=A_NEW_NODE
        )
    if lacks_its_config(word.message):
        return facts.failing(Code.MISSING_CONFIG, word.message, patience=A_RETRY)
    if "Multi-Attach" in word.message:
        return facts.failing(Code.VOLUME_IN_USE, word.message, patience=A_NEW_NODE)
    if word.reason == "FailedCreatePodSandBox" and BUSY_RUNTIME.search(word.message):
        return facts.failing(Code.NO_SANDBOX, word.message, patience=A_SLOW_RETRY)
    patience = NO_CURE if "hostPath" in word.message else A_RETRY
    return facts.failing(_SETUP_FAULTS[word.reason], word.message, patience=patience)


def _is_pulling(facts: PodFacts) -> Verdict | None:
    word = facts.latest("Pulling", "Pulled")
    if not word or word.reason != "Pulling":
        return None
    not_begun = [container.spec.image for container in facts.containers if not container.status.runs]
    image = next((image for image in (*not_begun, *facts.pod.volume_images) if image in word.message), "")
    return facts.lasting_from(word.time + SLOW, Code.PULLING, f"pulling {image}") if image and not_begun else None


def _waits_for_an_init_container(facts: PodFacts) -> Verdict | None:
    """A migration may rightly take long, so this is never a failure. The last line often says what it waits for."""
    container = next((each for each in facts.containers if each.role == "init" and each.status.state.running), None)
    if not container:
        return None
    run = container.status.runs[-1]
    if not facts.lookup.has_passed((run.started_at or facts.pod.metadata.created) + _SLOW_INIT):
        return PROGRESSING
    lines = facts.lookup.last_lines(facts.entry, container.name, run)
    symptom = f"init container {container.name} is still running"
    if lines:
        symptom += f": {lines[-1][:_LONGEST_QUOTE]}"
    return facts.awaiting(Code.INIT_WAITING, symptom, is_lasting=True, container=container.name, evidence=lines)


def _is_being_created(facts: PodFacts) -> Verdict | None:
    pod = facts.pod
    if not pod.statuses:  # A kubelet reports every container as soon as it takes a pod.
        symptom = f"it is bound to {facts.node}, but no kubelet has taken it"
        return facts.silent_until(facts.since("PodScheduled") + SLOW, Code.NOT_STARTED, symptom)
    waiting = next((container for container in facts.containers if not container.status.runs), None)
    if not waiting:
        return None
    if pod.condition("PodReadyToStartContainers").status == "False":
        symptom = f"waits for {facts.node} to set up its volumes, its network and its first image"
    else:
        symptom = f"waits for {facts.node} to start container {waiting.name}"
    # Each container that starts or ends, and each pull, is a step forward.
    steps = [facts.since("PodScheduled")]
    steps += filter(None, (run.ended_at or run.started_at for each in pod.statuses for run in each.runs))
    steps += (event.time for event in facts.events if event.reason in _SETUP_PROGRESS)
    return facts.silent_until(max(steps) + SLOW, Code.CREATING, symptom)


# A pod that runs.


def _is_ready(facts: PodFacts) -> Verdict | None:
    """A pod is Ready until its liveness probe has failed often enough, and then until its grace period is over."""
    if not facts.pod.ready:
        return None
    for container in facts.containers if facts.events else ():
        probe = container.spec.liveness_probe
        failure = liveness_failure(facts.events_of(container))
        if probe and failure and not facts.lookup.has_passed(next_news_of(failure, probe, facts.pod)):
            return facts.awaiting(Code.PROBE_KILL, failure.message.strip(": \n"), container=container.name)
    return HEALTHY


def _only_its_containers_are_ready(facts: PodFacts) -> Verdict | None:
    pod = facts.pod
    serving = [container.status for container in facts.containers if container.role != "init"]
    if not (serving and all(status.ready and status.state.running for status in serving)):
        return None
    gates = [gate.condition_type for gate in pod.spec.readiness_gates]
    # A load balancer may take minutes to admit a pod, so a gate is never a failure.
    if unmet := [gate for gate in gates if pod.condition(gate).status != "True"]:
        symptom = f"waits for readiness gate {', '.join(unmet)}"
        if why := pod.condition(unmet[0]).says:
            symptom += f": {why}"
        return facts.lasting_from(facts.since("ContainersReady") + SLOW, Code.READINESS_GATE, symptom)
    # When a node falls silent, the node controller takes Ready from its pods and leaves the rest as it was. Their
    # controllers replace them once they are evicted, which takes five minutes by default.
    ready = pod.condition("Ready")
    if ready.status in ("False", "Unknown") and ready.reason not in _REASONS_OF_THE_KUBELET:
        return facts.failing(Code.NODE_LOST, f"{facts.node} has stopped reporting", patience=A_NEW_NODE)
    return None


def _is_starting(facts: PodFacts) -> Verdict | None:
    """A startup probe is meant to fail for a while, and kills what takes too long."""
    for container in facts.containers:
        running = container.status.state.running
        probe = container.spec.startup_probe
        if not (running and probe) or container.status.started:
            continue
        started = running.started_at or facts.pod.metadata.created
        symptom = f"{container.name} has not passed its startup probe, which allows {probe.seconds_to_give_up}s"
        failures = (each for each in facts.events_of(container) if each.message.startswith("Startup probe"))
        if failure := next((each for each in failures if each.time >= started), None):
            symptom += f": {failure.message.removeprefix('Startup probe failed').strip(': ')}".rstrip(": \n")
        return facts.silent_until(started + SLOW, Code.STARTING, symptom, container=container.name)
    return None


def _is_not_ready(facts: PodFacts) -> Verdict | None:
    """Failing once a probe's own thresholds, and a fair start, have passed."""
    for container in facts.containers:
        running = container.status.state.running
        if not running or container.role == "init" or container.status.ready:
            continue
        name = container.name
        started = running.started_at or facts.lookup.now
        failures = (each for each in facts.events_of(container) if each.reason == "Unhealthy" and each.time >= started)
        probe_says = next((failure.message for failure in failures), "")
        deadline = _ready_by(container, started, facts.pod)
        if deadline and facts.lookup.has_passed(deadline):
            symptom = probe_says or f"{name} does not pass its readiness probe"
            return facts.failing(Code.NOT_READY, symptom, container=name, patience=_NOT_READY_PATIENCE)
        if probe_says:
            return facts.lasting_from(started + SLOW, Code.NOT_READY, probe_says, container=name)
        symptom = f"{name} has not passed its readiness probe yet"
        return facts.silent_until(started + SLOW, Code.NOT_READY, symptom, container=name)
    return None


def _ready_by(container: Container, started: datetime, pod: Pod) -> datetime | None:
    """None for a container with no readiness probe."""
    spec = container.spec
    if not spec.readiness_probe:
        return None
    # The delays of the other probes show how long a start is expected to take.
    expected = [
        spec.startup_probe.seconds_to_give_up if spec.startup_probe else 0,
        (spec.liveness_probe or Probe()).initial_delay_seconds,
    ]
    since_start = started + timedelta(seconds=max(expected) + spec.readiness_probe.seconds_to_give_up)
    unready_since = pod.condition("Ready").last_transition_time or started
    return max(since_start, unready_since) + FAIR_START


def _outlives_its_task(facts: PodFacts) -> Verdict | None:
    """A pod ends only with its last container, so a proxy that is no proper sidecar keeps it going for ever."""
    regular = [container for container in facts.containers if container.role == "regular"]
    exits = {each.name: ended for each in regular if (ended := each.status.state.terminated)}
    running = [each.name for each in regular if each.status.state.running]
    if not (exits and running):
        return None
    due = max(ended.finished_at or facts.pod.metadata.created for ended in exits.values()) + SLOW
    if facts.pod.spec.restart_policy == "Always":
        symptom = f"{', '.join(exits)} has ended as it was meant to, and a pod is ready only while all containers run"
        return facts.silent_until(due, Code.OUTLIVES_TASK, symptom, step=facts.edit("Make it an init container"))
    symptom = f"{', '.join(exits)} has ended, but {', '.join(running)} still runs"
    return facts.silent_until(due, Code.OUTLIVES_TASK, symptom)


_RULES_OF_AN_END = (_outstays_its_deletion, _has_succeeded, _is_shutting_down, _was_evicted)
_RULES = (
    _has_failed,
    _binding_was_missed,
    _is_unschedulable,
    _is_ready,
    _only_its_containers_are_ready,
    _pull_has_failed,
    _setup_fails,
    _is_pulling,
    _waits_for_an_init_container,
    _is_starting,
    _is_not_ready,
    _outlives_its_task,
    _is_not_bound,
    _is_being_created,
)
