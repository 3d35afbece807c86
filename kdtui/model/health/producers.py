"""A custom resource as a neighbour, by its own word."""

from kdtui.model.health.commands import kubectl
from kdtui.model.health.custom.reading import read_status
from kdtui.model.tree import Entry
from kdtui.model.verdict import Diagnosis, Health, Verdict


def judge_custom(entry: Entry) -> Verdict:
    reading = read_status(entry.ref, entry.resource)
    if not reading.message:
        return Verdict(reading.health, note=reading.note)
    code = "resource-failed" if reading.health is Health.FAILING else "reconciling"
    return Verdict(reading.health, Diagnosis(code, entry.ref, reading.message, next=kubectl("describe", entry.ref)))
