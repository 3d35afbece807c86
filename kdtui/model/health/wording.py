"""Makes the sentences and glyphs that the dashboard and the commands share. No judge reads them."""

import re
import shlex
from collections.abc import Iterable
from datetime import datetime

from kdtui.model.health.lookup import Obstacle, Unknown
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.pod import Pod, Restart
from kdtui.model.log_errors import Basis, LogError, LogErrors, Trend
from kdtui.model.rollouts.revisions import replica_counts
from kdtui.model.spec import ALL_NAMESPACES
from kdtui.model.text import counted, percent
from kdtui.model.time import brief
from kdtui.model.tree import Presence, SpecState, SpecStatus, TreeNode
from kdtui.model.verdict import Difference, Health, Hint, Rest, Step, Unjudged, Verdict

GLYPHS = {Health.HEALTHY: "✓", Health.PROGRESSING: "◐", Health.FAILING: "✗", Health.UNKNOWN: "?"}
WORSE = "!"
_TEMPLATE_HASH = re.compile(r"-(?:[bcdfghj-np-tv-xz24-9]{4,10}|\d{5,})(?=-[bcdfghj-np-tv-xz24-9]{5}$)")
_FLAGS_OF_HELM = {"--context": "--kube-context", "--as": "--kube-as-user", "--as-group": "--kube-as-group"}
_ABSENCES = {
    Presence.DELETED: "deleted",
    Presence.MISSING: "NotFound",
    Presence.UNREADABLE: "unreadable",
    Presence.PENDING: "loading",
}


NOT_JUDGED = "not judged"
_RESTS = {
    Rest.SCALED_TO_ZERO: "scaled to zero",
    Rest.NO_NODE: "no node is meant to run it",
    Rest.PAUSED: "paused",
    Rest.SUSPENDED: "suspended",
    Rest.ON_DELETE: "updated only when a pod is deleted (OnDelete)",
    Rest.PARTITIONED: "updated only in the pods from its partition up",
    Rest.IDLE_WORKLOAD: "{} is meant to have no pods now",
    Rest.UNUSED_CLAIM: "binds at first use",
    Rest.NO_ADDRESS: "it has no address",
    Rest.HOOK_OF_ANOTHER_OCCASION: "a {} hook, which does not run in a deploy",
    Rest.HOOK_THAT_IS_GONE: "a {} hook, which is not there now",
    Rest.JOB_THAT_IS_GONE: "it has been removed, and its events say that it had completed",
    Rest.STANDBY: "its pods set their own labels, and none has {} now",
}
_UNJUDGED = {Unjudged.NO_STATUS: "it has no status", Unjudged.NO_SIGN: "its status says nothing about its health"}
_UNCOMPARED = {
    Basis.NO_BASELINE: "no log of an earlier revision could be read",
    Basis.NO_TRAFFIC_BEFORE: "the log from before shows no traffic, or logged no requests",
    Basis.NO_TRAFFIC: "its log shows no traffic",
    Basis.TOO_EARLY: "its pods have only just started",
}


def glyph_of(verdict: Verdict) -> str:
    return WORSE if verdict.is_worse else GLYPHS[verdict.health]


def worse_words(verdict: Verdict) -> str:
    """Empty unless it is ready, but worse."""
    return cause_of(Verdict(verdict.health, verdict.in_logs)) if verdict.is_worse else ""


def worst_error_of(verdict: Verdict) -> str:
    """For a narrow place, where the mark has said that it is worse."""
    regressions = verdict.errors.regressions if verdict.errors else []
    in_words = next((error for error in regressions if not error.shares), None)
    return f"{in_words.trend}: {in_words.message}" if in_words else worse_words(verdict)


def why_uncompared(errors: LogErrors) -> str:
    """Empty if it is compared with a time before."""
    if errors.basis is Basis.UNREAD:
        return f"its logs cannot be read, since {Obstacle.__members__.get(errors.obstacle, Obstacle.LATE)}"
    if errors.basis is Basis.TOO_EARLY and errors.callees:
        return f"{', '.join(map(str, errors.callees))} has only just rolled out"
    return _UNCOMPARED.get(errors.basis, "")


def basis_words(errors: LogErrors) -> str:
    """What was read, and what it is compared with."""
    if errors.basis is Basis.UNREAD:
        return why_uncompared(errors)
    read = f"in {counted(errors.lines, 'line')} of {counted(errors.pods, 'pod')}"
    if reason := why_uncompared(errors):
        return f"{read}; not compared, since {reason}"
    earlier = f"of revision {errors.since}" if errors.since else "of the revision before"
    if errors.basis is Basis.CALLEES:
        earlier = f"from before {', '.join(map(str, errors.callees))} rolled out"
    return f"{read}, compared with {errors.lines_before:,} {earlier}"


def trend_word(error: LogError) -> str:
    """Empty with no baseline. A pattern that was not there before is never called usual."""
    if error.trend is Trend.USUAL and not error.before:
        return "too few"
    return "" if error.trend is Trend.UNKNOWN else error.trend


def error_words(error: LogError) -> str:
    shares = error.shares
    if not shares:
        return error.message
    if shares.now is None:
        return "5xx answers"
    before = "" if shares.before is None else f", and {percent(shares.before)} before"
    return f"5xx answers to {percent(shares.now)} of requests{before}"


def cause_of(verdict: Verdict) -> str:
    """Its symptom, and after an arrow its root."""
    diagnosis = verdict.diagnosis
    if not diagnosis:
        return ""
    if not diagnosis.because or diagnosis.names_its_cause:
        return diagnosis.symptom
    return f"{diagnosis.symptom} ← {diagnosis.root.subject}: {diagnosis.root.symptom}"


def own_cause(node: TreeNode) -> str:
    """Empty if it comes from a child, whose own row says it."""
    if node.is_an_echo:
        return f"a workload behind it is {node.verdict.health}"
    return cause_of(node.verdict) if node.own_diagnosis else ""


def rest_of(verdict: Verdict) -> str:
    return _RESTS[verdict.rest].format(verdict.rest_subject) if verdict.rest else ""


def hint_words(hint: Hint) -> str:
    return f"{hint.pod}: {hint.text}" if hint.pod else hint.text


def note_of(verdict: Verdict) -> str:
    """That it is at rest or is not judged, and its hints."""
    unjudged = f"{NOT_JUDGED}: {_UNJUDGED[verdict.unjudged]}" if verdict.unjudged else ""
    return "; ".join(filter(None, [rest_of(verdict), unjudged, *map(hint_words, verdict.hints)]))


def remark_of(node: TreeNode) -> str:
    """For an object that has one line, as a neighbour has."""
    if node.is_an_echo:
        return note_of(node.verdict)
    return cause_of(node.verdict) or note_of(node.verdict)


def command_of(step: Step) -> str:
    """Each word is quoted for a shell. What follows `--` is another program's, so the flags stand before that."""
    words = step.command
    end = words.index("--") if "--" in words else len(words)
    flags = step.flags if words[0] in ("kubectl", "kdtui", "flux") else ()
    if words[0] == "helm":
        flags = tuple(_FLAGS_OF_HELM.get(word, word) for word in step.flags)
    return shlex.join([*words[:end], *flags, *words[end:]])


def step_words(step: Step) -> str:
    return f"{step.advice}: {command_of(step)}"


def change_words(change: Difference) -> str:
    age = f", {brief(change.age)} ago" if change.age else ""
    return change.words if change.since is None else f"since revision {change.since}{age}: {change.words}"


def unknown_words(unknowns: Iterable[Unknown]) -> list[str]:
    """A line for each obstacle."""
    by_obstacle: dict[Obstacle, list[str]] = {}
    for unknown in sorted(unknowns):
        by_obstacle.setdefault(unknown.obstacle, []).append(unknown.what)
    return [f"unknown, since {why}: {', '.join(dict.fromkeys(what))}" for why, what in by_obstacle.items()]


def place(namespace: str) -> str:
    return "all namespaces" if namespace == ALL_NAMESPACES else f"namespace {namespace}"


def as_of(saved_at: datetime) -> str:
    return f"as of its latest timestamp, {saved_at.astimezone():%Y-%m-%d %H:%M:%S}"


def short_name(pod: str) -> str:
    """`web-76c9758457-26zkg` is `web-26zkg`."""
    return _TEMPLATE_HASH.sub("", pod)


def absence(node: TreeNode) -> str:
    return _ABSENCES.get(node.entry.presence, "")


def age(node: TreeNode, now: datetime) -> str:
    created = node.entry.metadata.creation_timestamp
    return brief(now - created) if created else ""


def is_spent(node: TreeNode) -> bool:
    """An old revision with no pods left."""
    return node.old and not node.children and not node.pod


def restarts_of(node: TreeNode, now: datetime) -> str:
    """A pod's, as in `↻6 (88s ago)`."""
    if not (node.pod and node.columns and node.columns.restarts):
        return ""
    last = last_restart(node.pod)
    return restart_count(node.columns.restarts) + (f" ({brief(now - last)} ago)" if last else "")


def last_restart(pod: Pod) -> datetime | None:
    ends = (status.last_state.terminated for status in pod.statuses if status.restart_count)
    return max((end.finished_at for end in ends if end and end.finished_at), default=None)


def restart_summary(restart: Restart) -> str:
    how = str(restart.ended.exit) if restart.ended else "exit unknown"
    first = restart.count - restart.increase + 1
    return f"{how}, restarts {first} to {restart.count}" if restart.increase > 1 else f"{how}, restart {restart.count}"


def no_workloads(context: str, namespace: str) -> str:
    return f"There are no workloads in {place(namespace)} of context {context}."


def guides(*, last: bool) -> tuple[str, str]:
    """What stands before a child in a tree, and before that child's own children."""
    return ("└ ", "  ") if last else ("├ ", "│ ")


def ready_count(node: TreeNode) -> str:
    """Ready containers for a pod, and ready pods for a workload. As in its spec's count, a surge pod is among them."""
    if node.columns:
        return f"{node.columns.ready}/{node.columns.total}"
    if counts := replica_counts(node.entry):
        ready, wanted = counts
        live = (each for each in node.walk() if each.pod and each.pod.is_live and not each.entry.deleted)
        return f"{ready}/{wanted if node.ref.is_a(kinds.JOB) else max(wanted, len(list(live)))}"
    return ""


def images_of(node: TreeNode) -> list[str]:
    if node.pod:
        return list(dict.fromkeys(container.spec.image for container in node.pod.containers))
    template = node.entry.resource.template
    return list(dict.fromkeys(image for _, image in template.images)) if template else []


def restart_count(count: int) -> str:
    return f"↻{count}" if count else ""


def not_applied(status: SpecStatus) -> str:
    first, *others = status.unapplied
    return (
        f"{first.ref} and {len(others):,} more are not applied yet." if others else f"{first.ref} is not applied yet."
    )


def nothing_found(status: SpecStatus) -> tuple[str, int] | None:
    """Why a spec has nothing to show, and the exit code for that."""
    if status.problem:
        return status.problem.message, status.problem.exit_code
    has_found_something = status.pods or any(root.entry.object for root in status.roots)
    if has_found_something or status.state is SpecState.DISABLED:
        return None
    if word := status.spec.word:
        return f'No saved spec, workload or pod in {place(status.namespace)} has "{word}" in its name.', 1
    if not status.roots:
        return f"No pod matches {status.name} in {place(status.namespace)}. Check it, and the namespace.", 0
    first = status.roots[0].entry
    if first.presence is Presence.UNREADABLE:
        return first.note, 3
    note = first.note or f"There is no {first.ref}."
    advice = "" if first.suggests_a_name else " Check the name and the namespace."
    return f"{note}{advice}", 1
