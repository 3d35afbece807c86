"""What a colleague would do next about a fault. It is never to read the events or the lines that a story prints."""

from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from kdtui.model.health.facts import Facts, PodFacts, kubectl
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import Ref, ref_to
from kdtui.model.patterns import lazy_pattern
from kdtui.model.rollouts.revisions import PROVING_TIME, progress_of
from kdtui.model.tree import Entry
from kdtui.model.verdict import Code, Diagnosis, Difference, Health, Hint, Step, Verdict

# These are mended in the pods' spec.
_EDITS = {
    Code.IMAGE_PULL: "Correct the image's name or tag, or the pull secret",
    Code.MISSING_CONFIG: "Correct the name of its ConfigMap or Secret",
    Code.CANNOT_START: "Correct the container's command, variables or security context",
    Code.OOM_KILLED: "Raise its memory limit, or find what uses the memory",
    Code.PROBE_KILL: "Correct the probe, or give it more time",
    Code.NOT_READY: "Check the readiness probe's port and path",
    Code.STARTING: "Wait, or check the startup probe's port and path",
    Code.NO_SCHEDULER: "Start that scheduler, or correct schedulerName",
    Code.EVICTED: "Set its requests to what it uses, or raise its priority",
    Code.TERMINATING: "Wait, or make it end on SIGTERM",
    Code.OUTLIVES_TASK: "If what still runs is a helper, make it an init container with restartPolicy Always",
    Code.CANNOT_MOUNT: "Check the volume and its driver",
    Code.CANNOT_CREATE: "Change the pod template, or the rule that refuses it",
    Code.JOB_FAILED: "Fix the cause",
    Code.POD_FAILED: "Fix the cause",
}
# For these, the object's status has more than a story tells.
_IN_ITS_STATUS = {
    Code.READINESS_GATE: "Check that the controller which sets this condition is running",
    Code.FINALIZER: "Check that the finalizer's controller is running",
    Code.UNAVAILABLE: "Check the Service behind it",
    Code.CLAIM_LOST: "Restore its volume, or create the claim again",
}
_ON_ITS_NODE = {
    Code.NODE_LOST: "Bring the node back, or wait for the pod's eviction",
    Code.NOT_STARTED: "Check that the node exists, and that its kubelet is running",
    Code.STUCK_TERMINATING: "Check its node before you force the deletion",
    Code.DISRUPTED: "See whether its node is being drained",
    Code.CREATING: "Wait, or check its node",
}
_OF_ROOM = (Code.UNSCHEDULABLE, Code.CANNOT_CREATE)
_NOT_OF_THE_TEMPLATE = (Code.NODE_LOST, Code.NO_SANDBOX, Code.VOLUME_IN_USE, Code.STUCK_ON_OLD_POD, Code.FINALIZER)
_FORBIDDEN = lazy_pattern(r'User \\?"system:serviceaccount:[\w-]+:([\w.-]+)\\?" cannot (\w+) resource \\?"([\w./-]+)')
_LONGEST_POD_NAME = 57  # With "-debug", a name that can be a host's.


class Refusal(Struct, frozen=True):
    account: str
    verb: str
    resource: str

    def __str__(self) -> str:
        return f"ServiceAccount {self.account} may not {self.verb} {self.resource}"


def refusal_in(lines: Iterable[str]) -> Refusal | None:
    """Client libraries log the API server's refusal word for word."""
    found = next(filter(None, map(_FORBIDDEN.search, lines)), None)
    return Refusal(*found.groups()) if found else None


def with_next_step(verdict: Verdict, facts: Facts) -> Verdict:
    """A rollback outranks the root's step, which outranks that of the symptom's own rule, and then of its code."""
    diagnosis = verdict.diagnosis
    if not diagnosis or not (verdict.lasts or diagnosis.is_final):
        return verdict
    step = diagnosis.step
    if diagnosis.subject == facts.ref:
        deepest_first = (link.step for link in reversed(diagnosis.chain))
        step = next(filter(None, deepest_first), None) or step or _step_for(diagnosis, facts)
    if verdict.health is Health.FAILING:
        step = _step_after_a_change(diagnosis, verdict.hints, facts) or step
    step = step and replace(step, flags=facts.lookup.kubectl_flags)
    return replace(verdict, diagnosis=replace(diagnosis, step=step))


def way_back(diagnosis: Diagnosis, workload: Entry) -> Step | None:
    """The rollback, if the workload's latest change may have caused its failure.

    It is kdtui's own, since kubectl's leaves a StatefulSet's broken pod, and is in conflict with the next apply.
    """
    change, progress = diagnosis.change, progress_of(workload)
    if not (change and change.can_be_undone and progress):
        return None
    has_long_been_out = progress.is_over and change.age is not None
    was_only_scaled = progress.is_over and diagnosis.code in _OF_ROOM
    if has_long_been_out or was_only_scaled or diagnosis.code in _NOT_OF_THE_TEMPLATE:
        return None
    # Another object's own fault stays after a rollback, and so does the lack of one that both revisions name.
    if cause := diagnosis.because:
        is_newly_named = (cause.subject.kind, cause.subject.name) not in change.needed_before
        if not (cause.code is Code.NOT_FOUND and is_newly_named):
            return None
    advice = f"Roll back to revision {change.since}"
    is_paused, is_aborted = workload.resource.get("spec.paused"), workload.resource.get("status.abort") is True
    # Only a rollback that someone confirms may resume it, take a canary's spec back, or undo a revision that is ready.
    if is_paused:
        advice += " in the dashboard, which also resumes it"
    elif is_aborted:
        advice += " with U in the dashboard, which ends the abort"
    elif diagnosis.code is Code.WORSE:
        advice += " with U in the dashboard"
    else:
        return Step(advice, _rollback_of([workload.ref]), rolls_back=workload.ref)
    return Step(advice, ("kdtui", *_targets([workload.ref])), rolls_back=workload.ref, is_attended=True)


def way_back_from_worse(verdict: Verdict, facts: Facts) -> Step | None:
    """A deployer's own command goes first, since it needs nobody at a dashboard."""
    worse = verdict.in_logs
    assert worse
    step = _step_after_a_change(worse, verdict.hints, facts)
    deployer = worse.change.deployer if worse.change else None
    if step and step.is_attended and deployer and deployer.way_back:
        step = deployer.way_back
    step = step or (worse.because.step if worse.because else None)
    return step and replace(step, flags=facts.lookup.kubectl_flags)


def came_later(suspect: Hint, change: Difference | None) -> bool:
    """The object was written when the revision had been out for a while."""
    made = change.made if change else None
    return made is not None and suspect.changed is not None and suspect.changed > made + PROVING_TIME


def joined_rollbacks(steps: Iterable[Step]) -> list[Step]:
    """Workloads with one root, such as a bad image that they share, go back with one command for each namespace."""
    by_workload = {step.rolls_back: step for step in steps if step.rolls_back}
    by_namespace: dict[str, list[Ref]] = {}
    for workload, step in by_workload.items():
        if not step.is_attended:
            by_namespace.setdefault(workload.namespace, []).append(workload)
    joined = []
    for workloads in by_namespace.values():
        step = by_workload[workloads[0]]
        if len(workloads) > 1:
            step = Step(f"Roll back {len(workloads)} workloads", _rollback_of(workloads), step.flags)
        joined.append(step)
    return [*joined, *(step for step in by_workload.values() if step.is_attended)]


def _rollback_of(workloads: Sequence[Ref]) -> tuple[str, ...]:
    return "kdtui", "wait", *_targets(workloads), "--rollback", "--timeout=0"


def _targets(workloads: Sequence[Ref]) -> tuple[str, ...]:
    return "-n", workloads[0].namespace, *(f"{ref.kind.lower()}/{ref.name}" for ref in workloads)


def _step_after_a_change(diagnosis: Diagnosis, hints: Sequence[Hint], facts: Facts) -> Step | None:
    """A rollback does not undo a change of configuration, and a deployer may revert it. Its own way back does both."""
    change = diagnosis.change
    suspect = next((hint for hint in hints if hint.changed), None)
    deployer = change.deployer if change else None
    rollback = way_back(diagnosis, facts.entry)
    if not (suspect and suspect.suspect and suspect.changed):
        if not (rollback and change and deployer):
            return rollback
        # With the same pod spec, as when a chart's checksum has changed, the cause is in what a rollback leaves.
        return deployer.way_back if deployer.reverts or (change.has_the_same_spec and deployer.way_back) else rollback
    undo = f"Undo the change to {suspect.suspect}"
    release = facts.entry.metadata.annotations.release
    in_helm = f". If Helm made it, roll {release} back with helm, and else edit it" if release else ""
    undoing = Step(f"{undo}{in_helm}", kubectl("edit", suspect.suspect))
    if came_later(suspect, change):
        return replace(undoing, advice=f"{undo}, which came after this revision{in_helm}")
    if not change or change.since is None or change.age:
        return undoing
    if deployer and deployer.way_back_with_configuration:
        return deployer.way_back_with_configuration
    if not rollback or change.has_the_same_spec:
        return undoing
    return replace(rollback, advice=f"{undo} yourself. This then rolls back to revision {change.since}")


def _step_for(diagnosis: Diagnosis, facts: Facts) -> Step:
    code, subject = diagnosis.code, diagnosis.subject
    if isinstance(facts, PodFacts) and (step := _step_for_a_pod(diagnosis, facts)):
        return step
    if code in _EDITS:
        return facts.edit(_EDITS[code])
    if code is Code.PAUSED and subject.is_a(kinds.ROLLOUT):
        promotion = ("kubectl", "argo", "rollouts", "promote", subject.name, "-n", subject.namespace)
        return Step("Abort it with U in the dashboard, or promote it", promotion)
    if code is Code.NOT_FOUND:
        return _find_another(subject)
    if code is Code.UNREADABLE and facts.entry.is_unsaved:
        return Step("It is not in the saved files. Add it to them", kubectl("get", subject, "-o", "yaml"))
    if code is Code.UNREADABLE:
        return Step("Check your permissions", kubectl("auth can-i get", subject))
    if code is Code.UNBOUND_CLAIM and not facts.resource.get("spec.storageClassName"):
        return Step(
            "It has no StorageClass. Create a volume for it, or give it a class",
            kubectl("get", ref_to(kinds.STORAGE_CLASS)),
        )
    if code in (Code.UNBOUND_CLAIM, Code.CANNOT_PROVISION):
        return Step(
            "Check that the provisioner of its StorageClass is running", kubectl("get", ref_to(kinds.STORAGE_CLASS))
        )
    return Step(_IN_ITS_STATUS.get(code, "See its whole status"), kubectl("get", subject, "-o", "yaml"))


def _step_for_a_pod(diagnosis: Diagnosis, facts: PodFacts) -> Step | None:
    code, pod = diagnosis.code, facts.ref
    node = facts.pod.spec.node_name
    if refusal := refusal_in(diagnosis.quoted_lines):
        bindings = kubectl("get", Ref("v1", "RoleBinding", pod.namespace), "-o", "wide")
        return Step(f"Bind a Role with that permission to {refusal.account}", bindings)
    if code is Code.CRASH:  # The profile leaves out the probes, which would kill the shell.
        copy = f"--copy-to={pod.name[:_LONGEST_POD_NAME].rstrip('.-')}-debug"
        shell = kubectl(
            "debug", pod, "-it", "--profile=general", copy, f"--container={diagnosis.container}", "--", "sh"
        )
        return Step(
            "Fix the program or its settings. To try it by hand, in a copy of the pod that you delete afterwards", shell
        )
    if code is Code.INIT_WAITING:
        return Step(
            "Open a shell in it, to try what it waits for",
            kubectl("exec", pod, "-it", "-c", diagnosis.container, "--", "sh"),
        )
    if code is Code.UNBOUND_CLAIM:
        return Step("See which of its claims are not bound", kubectl("get", ref_to(kinds.CLAIM, pod.namespace)))
    if code in (Code.SCALING_UP, Code.PULLING):
        return Step("Wait for it", kubectl("get", pod, "-o", "wide", "--watch"))
    if code is Code.VOLUME_IN_USE:
        attachments = kubectl("get", Ref("v1", "VolumeAttachment"))
        return Step("Stop the pod that holds the volume, or wait for it to be detached", attachments)
    if code in (Code.NO_SANDBOX, Code.NO_DEVICE):
        part = "network plugin runs and has free addresses" if code is Code.NO_SANDBOX else "device driver runs"
        on_the_node = kubectl("get", ref_to(kinds.POD), "-A", f"--field-selector=spec.nodeName={node}")
        return Step(f"Check that the node's {part}", on_the_node)
    if code in _ON_ITS_NODE and node:
        return Step(_ON_ITS_NODE[code], kubectl("describe", ref_to(kinds.NODE, "", node)))
    return None


def _find_another(absent: Ref) -> Step:
    if absent.api_version:
        return Step("Create it, or correct its name", kubectl("get", replace(absent, name="")))
    if absent.is_a(kinds.HELM_RELEASE):
        where = ("-n", absent.namespace) if absent.namespace else ("-A",)
        return Step("Install it, or correct its name", ("helm", "list", *where))
    return Step("Install its CRD, or correct the kind", ("kubectl", "api-resources"))
