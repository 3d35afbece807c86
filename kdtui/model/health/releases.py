"""Judges a Helm release by Helm's own record. An upgrade that has stopped at a hook leaves all its objects well."""

from kdtui.model.health.facts import LONGEST_WAY, Facts
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kstatus import State, Status
from kdtui.model.kubernetes.objects import Resource
from kdtui.model.tree import Entry, Presence
from kdtui.model.verdict import HEALTHY, Code, Step, Verdict


def status_of(record: Resource) -> Status:
    word = str(record.get("status.status"))
    is_under_way = word.startswith("pending") or word == "uninstalling"
    state = State.FAILED if word == "failed" else State.IN_PROGRESS if is_under_way else State.CURRENT
    return Status(state, f"Helm has recorded its revision {record.get('status.revision')} as {word}")


def judge_release(facts: Facts) -> Verdict:
    facts.lookup.rely_on(Entry(facts.resource.ref(kinds.SECRET), Presence.WATCHED))
    name, where = facts.ref.name, ("-n", facts.ref.namespace)
    history = ("helm", "history", name, *where)
    if facts.status.state is State.IN_PROGRESS:
        step = Step("Wait for Helm. If it has been stopped, roll back to the revision that is deployed", history)
        due = facts.entry.metadata.created + LONGEST_WAY
        return facts.lasting_from(due, Code.RECONCILING, facts.status.message, step=step)
    if facts.status.state is not State.FAILED:
        return HEALTHY
    # Helm calls a revision deployed whether or not its pods have worked, so a rollback is only the second choice.
    step = Step("See what Helm said, fix that, and upgrade again", history)
    if deployed := facts.resource.get("status.deployed"):
        advice = "Fix the cause and upgrade again, or return to the last revision that Helm deployed"
        step = Step(advice, ("helm", "rollback", name, str(deployed), *where))
    return facts.failing(Code.RELEASE_FAILED, facts.status.message, is_final=True, step=step)
