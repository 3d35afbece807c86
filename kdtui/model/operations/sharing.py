"""Which objects of an apply must go back together: a workload, its configuration, and all else that uses that."""

from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from kdtui.model.kubernetes.json_values import mapping
from kdtui.model.kubernetes.objects import Identity, Ref, ref_to
from kdtui.model.kubernetes.template import Need
from kdtui.model.operations.applied import Applied, Outcome, Undo


class Group(Struct, frozen=True):
    configuration: Sequence[Applied] = ()  # The ConfigMaps and Secrets whose content the apply has changed.
    sharers: Sequence[Applied] = ()  # The other workloads that use one of them.
    kept_keys: Mapping[Ref, Sequence[str]] = {}  # Those that do not go back with their object.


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
    return Group(list(configuration.values()), list(members.values())[1:])


def with_the_keys_of(staying: Sequence[Applied], group: Group) -> Group:
    """A sharer that stays as it is keeps each new key that it cannot start without."""
    configuration, kept_keys = [], {}
    for applied in group.configuration:
        assert applied.undo
        before, after = applied.undo.before, applied.undo.after
        needs = (_need_of(each, applied.ref) for each in staying)
        required = {key for need in needs if need for key in need.required_keys}
        new_keys = sorted(
            required.intersection(applied.keys or ())
            - {*mapping(before.get("data")), *mapping(before.get("binaryData"))}
        )
        for part in ("data", "binaryData"):
            if kept := {key: value for key, value in mapping(after.get(part)).items() if key in new_keys}:
                before = before | {part: mapping(before.get(part)) | kept}
        configuration.append(replace(applied, undo=Undo(before, after)))
        kept_keys[applied.ref] = new_keys
    return Group(configuration, group.sharers, kept_keys)


def _need_of(workload: Applied, configuration: Ref) -> Need | None:
    """How its template, as the apply left it, uses that object."""
    needs = workload.template.needs if workload.template else ()
    return next((need for need in needs if is_named_by(need, workload.ref, configuration)), None)


def is_named_by(need: Need, workload: Ref, configuration: Ref) -> bool:
    return ref_to(need.kind, workload.namespace, need.name).identity == configuration.identity


def _named_by(workload: Applied) -> list[Identity]:
    needs = (*(workload.template.needs if workload.template else ()), *workload.needed_before)
    return list(dict.fromkeys(ref_to(need.kind, workload.ref.namespace, need.name).identity for need in needs))
