"""Which objects of an apply must go back together: a workload, its configuration, and all else that uses that."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from kdtui.model.kubernetes.json_values import mapping
from kdtui.model.kubernetes.objects import Identity, ref_to
from kdtui.model.operations.applied import Applied, Outcome, Undo


class Group(Struct, frozen=True):
    configuration: Sequence[Applied] = ()  # The ConfigMaps and Secrets whose content the apply has changed.
    sharers: Sequence[Applied] = ()  # The other workloads that use one of them.


def group_of(workload: Applied, results: Sequence[Applied]) -> Group:
    """A sharer that goes back takes its own configuration along, and so perhaps further sharers."""
    changed = {each.ref.identity: each for each in results if each.undo and each.edit and each.edit.keys}
    uses = {
        each.ref: [changed[name] for name in _named_by(each) if name in changed] for each in results if each.template
    }
    members, configuration = {workload.ref: workload}, {}
    waiting = [workload]
    while waiting:
        for used in uses.get(waiting.pop().ref, ()):
            if used.ref in configuration:
                continue
            configuration[used.ref] = used
            users = (each for each in results if any(other is used for other in uses.get(each.ref, ())))
            sharers = [each for each in users if each.ref not in members]
            members |= {each.ref: each for each in sharers}
            waiting += (each for each in sharers if each.changes_pods and each.outcome is not Outcome.CREATED)
    new = [each for each in members.values() if each.outcome is Outcome.CREATED]
    return Group([_with_the_keys_of(new, each) for each in configuration.values()], list(members.values())[1:])


def _with_the_keys_of(new_workloads: Sequence[Applied], configuration: Applied) -> Applied:
    """A workload that the apply has made stays, and so does a new key that it cannot start without."""
    assert configuration.undo
    before, after = configuration.undo.before, configuration.undo.after
    needs = ((each.ref, need) for each in new_workloads if each.template for need in each.template.needs)
    own = (
        need
        for ref, need in needs
        if ref_to(need.kind, ref.namespace, need.name).identity == configuration.ref.identity
    )
    required = {key for need in own for key in need.required_keys}
    for part in ("data", "binaryData"):
        if kept := {key: value for key, value in mapping(after.get(part)).items() if key in required}:
            before = before | {part: kept | mapping(before.get(part))}
    return replace(configuration, undo=Undo(before, after))


def _named_by(workload: Applied) -> list[Identity]:
    needs = (*(workload.template.needs if workload.template else ()), *workload.needed_before)
    return list(dict.fromkeys(ref_to(need.kind, workload.ref.namespace, need.name).identity for need in needs))
