"""The rules for a pod, in the order in which they are tried."""

from kdtui.model.health import pod_endings, pod_readiness, pod_startup
from kdtui.model.health.containers import ContainerFacts, judge_container
from kdtui.model.health.next_steps import with_next_step
from kdtui.model.health.pod_facts import PodFacts
from kdtui.model.health.pod_notes import with_note
from kdtui.model.health.rules import failing, first_verdict
from kdtui.model.health.scheduling import judge_scheduling
from kdtui.model.verdict import HEALTHY, PROGRESSING, Diagnosis, Health, Verdict

__all__ = ["PodFacts", "judge_pod"]


def judge_pod(facts: PodFacts) -> Verdict:
    verdict = first_verdict(_RULES, facts) or PROGRESSING
    return with_note(with_next_step(verdict), facts)


def _has_succeeded(facts: PodFacts) -> Verdict | None:
    return HEALTHY if facts.pod.status.phase == "Succeeded" else None


def _has_a_failing_container(facts: PodFacts) -> Verdict | None:
    for container in facts.containers:
        verdict = judge_container(ContainerFacts(facts.ref, container, facts.now, facts.events, facts.last_lines))
        if verdict.health is Health.FAILING:
            return verdict
    return None


def _has_failed(facts: PodFacts) -> Verdict | None:
    return failing(Diagnosis("pod-failed", facts.ref, "the pod failed")) if facts.pod.finished else None


def _has_no_node(facts: PodFacts) -> Verdict | None:
    return judge_scheduling(facts.ref, facts.pod, facts.now, facts.events)


def _is_ready(facts: PodFacts) -> Verdict | None:
    return HEALTHY if facts.pod.ready else None


_RULES = (
    pod_endings.will_not_end,
    pod_endings.is_held,
    _has_succeeded,
    pod_endings.is_shutting_down,
    pod_endings.was_ended_by_its_node,
    pod_endings.was_disrupted,
    _has_a_failing_container,
    _has_failed,
    _has_no_node,
    pod_readiness.is_about_to_be_killed,
    _is_ready,
    pod_readiness.has_lost_its_node,
    pod_readiness.waits_at_a_gate,
    pod_startup.pull_has_failed,
    pod_startup.setup_fails,
    pod_startup.is_pulling,
    pod_startup.waits_for_an_init_container,
    pod_readiness.is_starting,
    pod_readiness.is_not_ready,
    pod_endings.outlives_its_task,
    pod_startup.has_no_scheduler,
    pod_startup.has_no_kubelet,
    pod_startup.is_being_created,
)
