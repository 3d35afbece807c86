"""Judges what a ready workload logs: is it worse than before, and do its errors lead to another object?

A worse workload keeps its health. Only a soak takes it for a failure.
"""

from collections.abc import Sequence
from datetime import timedelta

from msgspec.structs import replace

from kdtui.model.health import hosts
from kdtui.model.health.callers import name_one_of, services_of
from kdtui.model.health.changes import with_what_made_it_worse
from kdtui.model.health.facts import Facts, PodFacts, worst_child
from kdtui.model.health.lookup import Lookup, Obstacle, Unknown
from kdtui.model.health.next_steps import way_back_from_worse
from kdtui.model.health.parts import worse_among
from kdtui.model.health.roots import has_a_dependency_down, is_owed_to_a_dependency, root_of_errors
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.log_errors import Basis, LogError, LogErrors, Trend
from kdtui.model.logs.answers import status_in
from kdtui.model.rollouts.revisions import present_revision
from kdtui.model.text import percent
from kdtui.model.tree import Entry, SpecStatus, TreeNode
from kdtui.model.verdict import Code, Diagnosis, Health, Verdict, worst

_MOST_TOLD = 2  # In a symptom.
_MOST_FOLLOWED = 5  # Patterns, to a root.
_LONGEST_QUOTE = 200
_OF_AN_UPSTREAM = frozenset([502, 503, 504])
_AT_THE_SAME_TIME = timedelta(seconds=5)


def with_its_errors(verdict: Verdict, facts: Facts) -> Verdict:
    errors = facts.lookup.log_errors(facts.ref)
    if not errors or errors.revision != present_revision(facts.entry, facts.children):
        return verdict
    verdict = replace(verdict, errors=errors)
    if verdict.health not in (Health.HEALTHY, Health.PROGRESSING):
        return verdict
    worse = _worse(facts.ref, errors, facts.lookup)
    if not worse:
        return replace(verdict, in_logs=_erring(facts.ref, errors, facts.lookup))
    if worse.because and worse.because.code is Code.WORSE:
        return replace(verdict, in_logs=worse)
    verdict = with_what_made_it_worse(verdict, worse, facts)
    assert verdict.in_logs
    return replace(verdict, in_logs=replace(verdict.in_logs, step=way_back_from_worse(verdict, facts)))


def _worse(ref: Ref, errors: LogErrors, lookup: Lookup) -> Diagnosis | None:
    """Its own errors, and those of the callers that blame it."""
    own = _regressions(errors, lookup)
    culprit = _callee_to_blame(errors, own, lookup) if own else None
    if culprit:
        because = Diagnosis(Code.WORSE, culprit, "it has rolled out")
        symptom = f"since {culprit} rolled out: {_words_of(own)}"
        return Diagnosis(Code.WORSE, ref, symptom, evidence=own[0].example, because=because, names_its_cause=True)
    if errors.basis is Basis.CALLEES:
        own = []
    at_callers = {caller: found for caller in errors.callers if (found := _at_caller(caller, ref, lookup))}
    names = ", ".join(caller.name for caller in at_callers)
    if own:
        since = f"revision {errors.since}" if errors.since else "the revision before"
        symptom = f"{own[0].trend} since {since}: {_words_of(own)}" + (f", also at {names}" if names else "")
        if uncleared := _uncleared_callees(errors, own, lookup):
            symptom += f"; {', '.join(map(str, uncleared))} rolled out with it, and may be the cause"
        return Diagnosis(Code.WORSE, ref, symptom, evidence=own[0].example, because=_root(own, errors, lookup))
    for found in at_callers.values():
        return Diagnosis(
            Code.WORSE,
            ref,
            f"since it rolled out, its callers ({names}) log: {_words_of(found)}",
            evidence=found[0].example,
        )
    return None


def _regressions(errors: LogErrors, lookup: Lookup) -> list[LogError]:
    """Without those that a Service's outage explains. The 5xx answers go with the errors that they come from."""
    regressions = errors.regressions
    pod = _a_pod(errors, lookup) if regressions else None
    if not pod:
        return regressions
    textual = [error for error in regressions if not error.shares]
    services = lookup.all(kinds.SERVICE, pod.ref.namespace) if any(map(_is_of_a_call, regressions)) else ()
    if isinstance(services, Unknown) and services.obstacle is Obstacle.LATE:
        return []
    # An error may be too rare to be a regression itself, and still name the Service that the 5xx answers are owed to.
    of_the_network = [error for error in errors.harmful[:_MOST_FOLLOWED] if hosts.speaks_of_the_network(error.message)]
    kept = [error for error in textual if not is_owed_to_a_dependency(_as_a_fault([error], pod), error.last_seen, pod)]
    answers = [error for error in regressions if error.shares]
    if kept or not answers:
        return [*kept, *answers]
    if textual:
        return []
    is_owed = has_a_dependency_down(_as_a_fault(answers, pod), pod)
    if of_the_network and not is_owed:
        is_owed = is_owed_to_a_dependency(_as_a_fault(of_the_network, pod), answers[0].last_seen, pod)
    return [] if is_owed else answers


def _callee_to_blame(errors: LogErrors, own: Sequence[LogError], lookup: Lookup) -> Ref | None:
    """If several have rolled out together, the one that the errors name, or else the one that has new errors itself."""
    are_of_calls = all(map(_is_of_a_call, own))
    if errors.basis is not Basis.CALLEES and not are_of_calls:
        return None
    lines = [error.message for error in own if not error.shares]
    named = [callee for callee in errors.callees if _is_named(callee, lines, lookup)]
    commonest = max(own, key=lambda error: error.count)
    erring = [callee for callee in errors.callees if _has_as_many_new_errors(callee, commonest, lookup)]
    if errors.basis is not Basis.CALLEES:  # Its own revision is as new, and may have the wrong address.
        return erring[0] if erring else None
    names_another_host = not named and hosts.names_a_host(list(filter(hosts.speaks_of_the_network, lines)))
    suspects = named or erring or (() if names_another_host else errors.callees)
    return suspects[0] if len(suspects) == 1 else None


def _uncleared_callees(errors: LogErrors, own: Sequence[LogError], lookup: Lookup) -> list[Ref]:
    """Those that rolled out with it, and log no answers that would show them to work."""
    if errors.basis is Basis.CALLEES or not all(map(_is_of_a_call, own)):
        return []
    reports = {callee: lookup.log_errors(callee) for callee in errors.callees}
    return [callee for callee, report in reports.items() if not (report and report.requests)]


def _at_caller(caller: Ref, callee: Ref, lookup: Lookup) -> list[LogError]:
    """A proxy's 502 is its own fault or its upstream's. If nothing tells which, both are taken for worse."""
    errors = lookup.log_errors(caller)
    own = _regressions(errors, lookup) if errors else []
    if not (errors and own):
        return []
    if culprit := _callee_to_blame(errors, own, lookup):
        return own if culprit == callee else []
    statuses = (status_in(line) for error in own if error.shares for line in error.example[:1])
    is_of_an_upstream = not _OF_AN_UPSTREAM.isdisjoint(statuses)
    return own if is_of_an_upstream and _uncleared_callees(errors, own, lookup) == [callee] else []


def _is_of_a_call(error: LogError) -> bool:
    return bool(error.shares) or hosts.speaks_of_a_call(error.message)


def _is_named(callee: Ref, lines: Sequence[str], lookup: Lookup) -> bool:
    entry = lookup.known(callee)
    return entry is not None and name_one_of(lines, services_of(entry, lookup))


def _has_as_many_new_errors(callee: Ref, of_the_caller: LogError, lookup: Lookup) -> bool:
    """Its own test may be a moment behind that of its caller. Noise that stopped with its start explains nothing."""
    errors = lookup.log_errors(callee)
    if not errors or errors.basis not in (Basis.REVISION, Basis.TOO_EARLY):
        return False
    ongoing = (error for error in errors.harmful if of_the_caller.last_seen - error.last_seen < _AT_THE_SAME_TIME)
    as_many = (error for error in ongoing if not error.before and 2 * error.count >= of_the_caller.count)
    return bool(errors.regressions) or any(as_many)


def _erring(ref: Ref, errors: LogErrors, lookup: Lookup) -> Diagnosis | None:
    harmful = errors.harmful
    if not harmful:
        return None
    because = _root(harmful, errors, lookup)
    deepest_first = reversed((because, *because.chain)) if because else ()
    step = next(filter(None, (link.step for link in deepest_first)), None)
    step = step and replace(step, flags=lookup.kubectl_flags)
    return Diagnosis(Code.LOGS_ERRORS, ref, f"it logs {_quoted(harmful[0])}", because=because, step=step)


def _root(found: Sequence[LogError], errors: LogErrors, lookup: Lookup) -> Diagnosis | None:
    of_calls = [error for error in found[:_MOST_FOLLOWED] if not error.shares]
    pod = _a_pod(errors, lookup) if of_calls else None
    if not pod:
        return None
    return next(filter(None, (root_of_errors(_as_a_fault([error], pod), pod) for error in of_calls)), None)


def _a_pod(errors: LogErrors, lookup: Lookup) -> PodFacts | None:
    entry: Entry | None = lookup.known(errors.pod) if errors.pod else None
    return PodFacts.of(entry, entry.object, lookup) if entry and isinstance(entry.object, Pod) else None


def _as_a_fault(found: Sequence[LogError], pod: PodFacts) -> Diagnosis:
    """So that it is followed to its root as a crash's last lines are."""
    quoted = [line for error in found for line in (error.message, *error.example[:1], *error.example[-1:])]
    return Diagnosis(Code.LOGS_ERRORS, pod.ref, found[0].message, found[0].container, evidence=tuple(quoted))


def _words_of(regressions: Sequence[LogError]) -> str:
    textual = [error for error in regressions if not error.shares]
    more = [f"{len(textual) - _MOST_TOLD} more"] if len(textual) > _MOST_TOLD else []
    answers = (error for error in regressions if error.shares)
    return "; ".join([*map(_quoted, textual[:_MOST_TOLD]), *more, *map(_quoted, answers)])


def _quoted(error: LogError) -> str:
    if (shares := error.shares) and shares.now is not None:
        has_changed = shares.before is not None and error.trend in (Trend.NEW, Trend.RISEN)
        return (
            f"5xx {percent(shares.before or 0)} → {percent(shares.now)}"
            if has_changed
            else f"5xx {percent(shares.now)}"
        )
    message = error.message if len(error.message) <= _LONGEST_QUOTE else f"{error.message[:_LONGEST_QUOTE]}…"
    return f"{message} ×{error.count:,}"


def as_a_soak_sees_it(status: SpecStatus) -> SpecStatus:
    """Each worse workload is failing, for good."""
    if not status.verdict.is_worse:
        return status
    roots = tuple(map(_failing_if_worse, status.roots))
    verdict = worst([*(root.verdict for root in roots if root.is_broken), status.verdict])
    return replace(status, roots=roots, verdict=verdict)


def _failing_if_worse(node: TreeNode) -> TreeNode:
    verdict = node.verdict
    if verdict.is_worse and verdict.in_logs:
        diagnosis = replace(verdict.in_logs, is_final=True)
        return replace(node, verdict=replace(verdict, health=Health.FAILING, diagnosis=diagnosis))
    if not worse_among(node.children):
        return node
    children = tuple(map(_failing_if_worse, node.children))
    return replace(node, children=children, verdict=worst([verdict, worst_child(children)]))
