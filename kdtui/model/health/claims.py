"""The rules for a claim as a neighbour, which add its class to what its own events say."""

from datetime import timedelta

from kdtui.model.health.commands import kubectl
from kdtui.model.health.facts import OwnerFacts
from kdtui.model.health.lookup import Lookup
from kdtui.model.health.owners import judge_owner, status_of
from kdtui.model.health.rules import NO_CURE, failing
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.tree import Entry
from kdtui.model.verdict import Diagnosis, Health, Link, Verdict

_TIME_FOR_A_VOLUME = timedelta(seconds=10)  # A volume that was made by hand may bear a class that has no object.


def judge_claim(claim: Entry, around: Lookup) -> Verdict:
    facts = OwnerFacts(
        entry=claim, status=status_of(claim, around.now), now=around.now, events=around.events(claim.ref)
    )
    verdict = judge_owner(facts)
    name = claim.resource.get("spec.storageClassName")
    is_unbound = claim.resource.get("status.phase") == "Pending" and verdict.health is not Health.HEALTHY
    if not (is_unbound and name and isinstance(name, str)):
        return verdict
    due = claim.metadata.created + _TIME_FOR_A_VOLUME
    if around.now < due:
        around.look_again(due)
        return verdict
    answer = around.ask(kinds.STORAGE_CLASS, "", name)
    # Without the right to read classes, the volume controller's warning tells the same.
    is_absent = answer.entry is None if answer else f'"{name}" not found' in verdict.cause
    if not is_absent:
        return verdict
    classes = Ref(kinds.STORAGE_CLASS.api_version, kinds.STORAGE_CLASS.name)
    return failing(
        Diagnosis(
            "cannot-provision",
            claim.ref,
            f"its StorageClass {name} does not exist",
            next=f"Make the claim again, with one of these: {kubectl('get', classes)}",
            patience=NO_CURE,
            chain=(Link(Ref(classes.api_version, classes.kind, name=name), "it does not exist"),),
        )
    )
