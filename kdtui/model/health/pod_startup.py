"""The rules for a pod whose containers have not all begun to run."""

from datetime import timedelta

from kdtui.model.health.commands import kubectl
from kdtui.model.health.containers import ABSENT_CONFIG
from kdtui.model.health.images import cannot_pull, pull_failure
from kdtui.model.health.pod_facts import PodFacts
from kdtui.model.health.rules import A_NEW_NODE, A_RETRY, NO_CURE, SLOW, failing, lasting_from, latest, silent_until
from kdtui.model.kubernetes.pod import Container, Pod
from kdtui.model.verdict import Diagnosis, Verdict

INIT_WAITING = "init-waiting"

# The kubelet mounts volumes, then makes the sandbox, then pulls. So word of a later step ends an earlier step's fault.
_SETUP_FAULTS = ("FailedAttachVolume", "FailedMount", "FailedCreatePodSandBox")
_SETUP_PROGRESS = ("SuccessfulAttachVolume", "Pulling", "Pulled")
_SLOW_INIT = timedelta(seconds=20)
_LONGEST_QUOTE = 300


def pull_has_failed(facts: PodFacts) -> Verdict | None:
    """The warning comes many seconds before the status says so. It is moot once anything has run that image."""
    has_run = {container.spec.image for container in facts.containers if container.status.runs}
    for image in (container.spec.image for container in facts.containers):
        if image not in has_run and pull_failure(image, facts.events):
            return cannot_pull(facts.ref, image, facts.events)
    return None


def setup_fails(facts: PodFacts) -> Verdict | None:
    pod = facts.pod
    is_set_up = pod.condition("PodReadyToStartContainers").status == "True" or any(each.runs for each in pod.statuses)
    word = latest(facts.events, *_SETUP_FAULTS, *_SETUP_PROGRESS)
    if is_set_up or not word or word.reason not in _SETUP_FAULTS:
        return None
    if word.reason == "FailedCreatePodSandBox":
        return failing(Diagnosis("no-sandbox", facts.ref, word.message, patience=A_RETRY))
    if ABSENT_CONFIG.search(word.message):
        return failing(Diagnosis("missing-config", facts.ref, word.message, patience=A_RETRY))
    if "Multi-Attach" in word.message:
        return failing(Diagnosis("volume-in-use", facts.ref, word.message, patience=A_NEW_NODE))
    patience = NO_CURE if "hostPath" in word.message else A_RETRY
    return failing(Diagnosis("cannot-mount", facts.ref, word.message, patience=patience))


def is_pulling(facts: PodFacts) -> Verdict | None:
    word = latest(facts.events, "Pulling", "Pulled")
    if not word or word.reason != "Pulling":
        return None
    not_begun = [container.spec.image for container in facts.containers if not container.status.runs]
    image = next((image for image in not_begun if image in word.message), "")
    if not image:
        return None
    return lasting_from(word.time + SLOW, facts.now, Diagnosis("pulling", facts.ref, f"pulling {image}"))


def running_init_container(pod: Pod) -> Container | None:
    return next((each for each in pod.containers if each.role == "init" and each.status.state.running), None)


def waits_for_an_init_container(facts: PodFacts) -> Verdict | None:
    """A migration may rightly take long, so this is never a failure. The last line often says what it waits for."""
    container = running_init_container(facts.pod)
    if not container:
        return None
    run = container.status.runs[-1]
    lines = tuple(facts.last_lines.get((container.name, run.number), ()))
    message = f"init container {container.name} is still running"
    if lines:
        message += f": {lines[-1][:_LONGEST_QUOTE]}"
    step = f"See what it waits for: {kubectl('logs', facts.ref, '-c', container.name)}"
    started = run.started_at or facts.pod.metadata.created
    return silent_until(started + _SLOW_INIT, facts.now, Diagnosis(INIT_WAITING, facts.ref, message, lines, step))


def has_no_scheduler(facts: PodFacts) -> Verdict | None:
    """A scheduler that has looked at a pod leaves a node or a condition. A batch scheduler may take long to look."""
    pod = facts.pod
    if pod.spec.node_name or pod.statuses:
        return None
    message = f"not scheduled: scheduler {pod.spec.scheduler_name or 'default-scheduler'} has not looked at it"
    return silent_until(pod.metadata.created + SLOW, facts.now, Diagnosis("no-scheduler", facts.ref, message))


def has_no_kubelet(facts: PodFacts) -> Verdict | None:
    """A kubelet reports every container as soon as it takes a pod."""
    if facts.pod.statuses:
        return None
    message = f"it is bound to {facts.node}, but no kubelet has taken it"
    return silent_until(facts.since("PodScheduled") + SLOW, facts.now, Diagnosis("not-started", facts.ref, message))


def is_being_created(facts: PodFacts) -> Verdict | None:
    waiting = next((container for container in facts.containers if not container.status.runs), None)
    if not waiting:
        return None
    if facts.pod.condition("PodReadyToStartContainers").status == "False":
        message = f"waits for {facts.node} to set up its volumes, its network and its first image"
    else:
        message = f"waits for {facts.node} to start container {waiting.name}"
    # Each container that starts or ends, and each pull, is a step forward.
    steps = [facts.since("PodScheduled")]
    steps += filter(None, (run.ended_at or run.started_at for each in facts.pod.statuses for run in each.runs))
    steps += (event.time for event in facts.events if event.reason in _SETUP_PROGRESS)
    return silent_until(max(steps) + SLOW, facts.now, Diagnosis("creating", facts.ref, message))
