"""The rules for one container: its image cannot be pulled, it cannot start, or it has crashed."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta

from kdtui.model.health.facts import A_RETRY, A_SLOW_RETRY, FAIR_START, NO_CURE, PodFacts, kubectl
from kdtui.model.health.probes import QUIET_SPELL
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import ClusterEvent, ref_to
from kdtui.model.kubernetes.pod import Container, Exit, Run, Waiting
from kdtui.model.logs.crashes import begins_inside_trace, cause_of_crash, crash_words
from kdtui.model.logs.lines import LATE
from kdtui.model.patterns import lazy_pattern
from kdtui.model.rollouts.revisions import PROVING_TIME
from kdtui.model.verdict import Code, Health, Step, Verdict

_PULL_ERRORS = (
    "ErrImagePull",
    "ImagePullBackOff",
    "ErrImageNeverPull",
    "ImageInspectError",
    "InvalidImageName",
    "RegistryUnavailable",
    "SignatureValidationFailed",
)
_REFUSALS_OF_THE_KUBELET = {
    "InvalidImageName": "that is not a valid image name",
    "ErrImageNeverPull": "it is not on the node, and imagePullPolicy is Never",
    "SignatureValidationFailed": "its signature is not valid",
}
# The last clause of these answers misleads: it is "not found", or the address of a web page.
_MEANINGS = {
    r"no match for platform|no matching manifest|no image found in (manifest|image)": (
        "it is not built for the node's platform"
    ),
    r"short[- ]name": "the node wants a name that begins with its registry, such as docker.io/",
    r"toomanyrequests|too many requests": "the registry limits the rate of pulls",
    r"repository does not exist or may require": "the registry wants a login, or has no such repository",
    r"unauthorized|403 forbidden|access denied|(?<!permission )denied: |authentication required|no basic auth": (
        "the registry refuses the login"
    ),
    r"x509: ": "the node does not trust the registry's certificate",
    r"no space left on device": "the node has no space left",
    r"failed to extract layer": "the node cannot unpack it",
    r"\bEOF\b": "the download was cut",
}
_BUSY_REGISTRY = lazy_pattern(
    r"toomanyrequests|too many requests|qps exceeded|handshake timeout|deadline exceeded|\bEOF\b"
    r"|connection reset|bad gateway|service unavailable|gateway time-?out|internal server error|i/o timeout"
    r"|RegistryUnavailable|registry is unavailable",
    re.IGNORECASE,
)
# The kubelet joins one error for each login that it has tried, and CRI-O adds that of its try as an OCI artifact.
_NEXT_LOGIN = lazy_pattern(r", (?=rpc error: |failed to pull |unable to pull |initializing source )")
_FALLBACK = lazy_pattern(r"; artifact err: .*", re.DOTALL)
_NO_SUCH_IMAGE = lazy_pattern(r"code = NotFound|: not found|manifest unknown")
_OF_THE_NODE = lazy_pattern(r"no space left on device|failed to extract layer|system load|name is reserved|x509: ")

# CRI-O and containerd go on making a container after the kubelet has given up on it, and refuse its next tries.
BUSY_RUNTIME = lazy_pattern(r"system load|name is reserved|is reserved for|context deadline exceeded")
_RUNTIME_ASIDES = lazy_pattern(r"^.*?unable to start container process: (error during container init: )?|: unknown$")
_ABSENT_CONFIG = lazy_pattern(r'(secret|configmap) "[^"]+" not found|failed to sync (secret|configmap) cache')
_NEVER_RAN = ("StartError", "ContainerCannotRun")
_SIGKILL = 137
_KILLED = (_SIGKILL, 143, 0)  # By SIGKILL or SIGTERM, to which a server may answer by ending in good order.
_FATAL_PROBES = ("Liveness probe failed", "Startup probe failed")
_FATAL_HOOKS = ("PostStartHook failed",)
# The kubelet reports a repeating event only so often, after the first few.
_QUIET_REPEATS = 6
# Without a probe, a crash loop looks ready between crashes. It is over once a run has lasted this long, and twice as
# long as the one that crashed. A run that lasted longer than the second figure was no part of a loop.
_SHORTEST_RECOVERY = timedelta(seconds=30)
LONGEST_RUN_OF_A_LOOP = timedelta(minutes=30)
A_WHILE = timedelta(seconds=30)  # A run that has lasted this long was past its start.
_LONGEST_QUOTE = 300


def fault_of(container: Container, facts: PodFacts) -> Verdict | None:
    waiting = container.status.state.waiting or Waiting()
    if waiting.reason in _PULL_ERRORS:
        # A container also waits for the images of its volumes.
        image = next((each for each in facts.pod.volume_images if f'"{each}"' in waiting.message), container.spec.image)
        return cannot_pull(image, facts, waiting)
    if _is_refused(waiting):
        return _cannot_start(container, facts, waiting.message or waiting.reason)
    if _is_down(container):
        return _how_it_ended(container, facts)
    recovery = _recovers_at(container, facts.events_of(container) if facts.events else ())
    return _how_it_ended(container, facts) if recovery and not facts.lookup.has_passed(recovery) else None


def health_of(container: Container, pod: Verdict) -> Health:
    """For the container's own row. Its pod's verdict says whether a crash still counts."""
    status = container.status
    waiting = status.state.waiting or Waiting()
    is_at_fault = pod.diagnosis is not None and pod.diagnosis.container == container.name
    if is_at_fault and (container.crash or pod.health is Health.FAILING):
        return pod.health
    if waiting.reason in _PULL_ERRORS or _is_refused(waiting) or _is_down(container):
        return Health.FAILING
    is_up = status.state.running and (status.ready or container.role == "ephemeral")
    return Health.HEALTHY if is_up or status.state.terminated else Health.PROGRESSING


def lacks_its_config(message: str) -> bool:
    return _ABSENT_CONFIG.search(message) is not None


def last_words_of(ended: Exit, logged: Sequence[str]) -> str:
    """The termination message is preferred, unless it is only the log's end, as FallbackToLogsOnError makes it."""
    termination_message = _RUNTIME_ASIDES.sub("", ended.message).splitlines()
    if not termination_message:
        return crash_words(logged)
    is_end_of_log = termination_message[-1] in logged[-1:] or begins_inside_trace(termination_message)
    if is_end_of_log and cause_of_crash(logged):
        return crash_words(logged)
    return crash_words(termination_message)


def _is_refused(waiting: Waiting) -> bool:
    """The kubelet names each step that fails alike, as in CreateContainerError and PostStartHookError."""
    return waiting.reason.endswith("Error")


def _is_down(container: Container) -> bool:
    state = container.status.state
    if state.running:
        return False
    is_backing_off = state.waiting is not None and state.waiting.reason == "CrashLoopBackOff"
    last = container.status.last_ended
    is_a_bystander = last is not None and container.was_stopped(last)
    return container.crash is not None or (is_backing_off and not is_a_bystander)


def _recovers_at(container: Container, events: Sequence[ClusterEvent]) -> datetime | None:
    """When a container that runs again will have left its crash behind. None if that was a stumble at its start."""
    running = container.status.state.running
    run = container.crash if running and container.status.restart_count else None
    if not (run and run.exit and running and running.started_at):
        return None
    lasted = run.exit.lasted
    is_the_first = container.status.restart_count == 1
    if (is_the_first and lasted < PROVING_TIME) or run.exit.reason in _NEVER_RAN:
        return None
    if may_have_been_resized(container, run.exit) and not _fatal_warning(events, run, _FATAL_PROBES):
        return None
    may_be_a_loop = lasted <= (FAIR_START if is_the_first else LONGEST_RUN_OF_A_LOOP)
    return running.started_at + (max(_SHORTEST_RECOVERY, 2 * lasted) if may_be_a_loop else _SHORTEST_RECOVERY)


def may_have_been_resized(container: Container, ended: Exit) -> bool:
    """The kubelet stops such a container to resize it. A short run, or a kill beside a probe, was likelier a fault."""
    was_killed = ended.exit_code == _SIGKILL
    if was_killed and (ended.reason == "OOMKilled" or container.spec.liveness_probe):
        return False
    return container.spec.restarts_to_resize and ended.exit_code in _KILLED and ended.lasted > _SHORTEST_RECOVERY


def _cannot_start(container: Container, facts: PodFacts, message: str) -> Verdict:
    why = _RUNTIME_ASIDES.sub("", message)
    symptom = f"{container.name} cannot start: {why}"
    if lacks_its_config(why):
        return facts.failing(Code.MISSING_CONFIG, symptom, container=container.name, patience=A_RETRY)
    patience = A_SLOW_RETRY if BUSY_RUNTIME.search(why) else NO_CURE
    step = _step_at_the_node(why, facts)
    return facts.failing(Code.CANNOT_START, symptom, container=container.name, patience=patience, step=step)


def _how_it_ended(container: Container, facts: PodFacts) -> Verdict:
    name = container.name
    run = container.status.last_ended
    if not (run and run.exit):
        return facts.failing(Code.CRASH, f"{name} keeps crashing", container=name)
    ended = run.exit
    if ended.reason in _NEVER_RAN:
        return _cannot_start(container, facts, ended.message or ended.reason)
    logged = facts.lookup.last_lines(facts.entry, name, run)
    if ended.reason == "OOMKilled":
        symptom = f"{name} was OOMKilled{_at_its_limit(container, facts)}"
        return facts.failing(Code.OOM_KILLED, symptom, container=name, evidence=logged)
    if ended.restarted_all_containers:  # The kubelet has put its own record in the place of the real one.
        symptom = f"{name} has exited, which restarts all of the pod's containers"
        return facts.failing(Code.CRASH, symptom, container=name, evidence=logged)
    last_words = last_words_of(ended, logged)[:_LONGEST_QUOTE]
    symptom = f"{name} exits {ended.exit_code}" + (f": {last_words}" if last_words else "")
    events = facts.events_of(container) if ended.exit_code in _KILLED else []
    if probe := _fatal_warning(events, run, _FATAL_PROBES):
        return facts.failing(Code.PROBE_KILL, f"{probe}, so {symptom}", container=name, evidence=logged)
    if _fatal_warning(events, run, _FATAL_HOOKS):
        symptom = f"its postStart hook failed, so {symptom}"
        step = facts.edit("Correct lifecycle.postStart")
        return facts.failing(Code.CRASH, symptom, container=name, evidence=logged, step=step)
    return facts.failing(Code.CRASH, symptom, container=name, evidence=logged)


def _at_its_limit(container: Container, facts: PodFacts) -> str:
    if limit := container.spec.resources.limits.memory:
        return f" at its memory limit of {limit}"
    limit = facts.pod.spec.resources.limits.memory
    return f" at its pod's memory limit of {limit}" if limit else ""


def _fatal_warning(events: Sequence[ClusterEvent], run: Run, beginnings: tuple[str, ...]) -> str:
    """A probe or a hook that failed only before this run began did not kill it."""
    for event in events:
        leeway = QUIET_SPELL if event.repeats >= _QUIET_REPEATS else LATE
        is_earlier = run.started_at is not None and event.time < run.started_at - leeway
        if event.message.startswith(beginnings) and not is_earlier:
            return event.message.strip(": \n")
    return ""


def cannot_pull(image: str, facts: PodFacts, waiting: Waiting) -> Verdict:
    warning = pull_failure(image, facts.events)
    answer = _telling_error(warning.message if warning else f"{waiting.reason}: {waiting.message}")
    why = _REFUSALS_OF_THE_KUBELET.get(waiting.reason) or _meaning_of(answer.replace(image, ""))
    # Older kubelets say no more in a back-off's message than that it is one.
    has_an_answer = warning or ": " in waiting.message or (waiting.message and waiting.reason != "ImagePullBackOff")
    if not why and has_an_answer:
        why = answer.removesuffix(": unknown").rpartition(": ")[2]
    symptom = f"cannot pull {image}: {why}" if why else f"cannot pull {image}"
    if lack := facts.latest("FailedToRetrieveImagePullSecret"):
        symptom += f"; {names_pull_secret(lack)}"
    if _BUSY_REGISTRY.search(answer):
        step = facts.edit("Wait for the next try, or pull from a mirror or with a login")
        return facts.failing(Code.IMAGE_PULL, symptom, patience=A_SLOW_RETRY, step=step, shared_by=image)
    patience = A_SLOW_RETRY if BUSY_RUNTIME.search(answer) else NO_CURE
    at_the_node = _step_at_the_node(answer, facts)
    return facts.failing(Code.IMAGE_PULL, symptom, patience=patience, step=at_the_node, shared_by=image)


def _step_at_the_node(message: str, facts: PodFacts) -> Step | None:
    """For an error that no change to the pod would mend."""
    node = facts.pod.spec.node_name
    if not (node and _OF_THE_NODE.search(message)):
        return None
    return Step("Check the node's disk and load, and its runtime", kubectl("describe", ref_to(kinds.NODE, "", node)))


def pull_failure(image: str, events: Sequence[ClusterEvent]) -> ClusterEvent | None:
    """The registry's answer is only in a warning. It lapses once that image has been pulled."""
    for event in events:
        if event.reason == "Pulled" and f'"{image}"' in event.message:
            return None
        if event.message.startswith(f'Failed to pull image "{image}": '):
            return event
    return None


def names_pull_secret(warning: ClusterEvent) -> str:
    names = re.search(r"\((.+?)\)", warning.message)
    return f"its pull secret {names[1]} is missing" if names else "a pull secret is missing"


def _telling_error(answer: str) -> str:
    """The first error outranks its fallback's. But a registry that says "not found" has accepted that login."""
    errors = [_FALLBACK.sub("", error).removesuffix("]") for error in _NEXT_LOGIN.split(answer)]
    return next((error for error in errors if _NO_SUCH_IMAGE.search(error)), errors[0])


def _meaning_of(answer: str) -> str:
    return next((meaning for words, meaning in _MEANINGS.items() if re.search(words, answer, re.IGNORECASE)), "")
