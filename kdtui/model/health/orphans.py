"""Finds the broken neighbours that belong to no workload, and so would show nowhere."""

from collections.abc import Iterator, Sequence

from kdtui.model.health import edges
from kdtui.model.health.edges import Key, selector_of
from kdtui.model.health.lookup import Lookup
from kdtui.model.health.neighbours import judge_leader
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.tree import Entry
from kdtui.model.verdict import Health


def orphans_in(namespace: str, around: Lookup) -> Iterator[Ref]:
    """All of the namespace's workloads must be watched."""
    workloads = around.workloads(namespace)
    served = _services_of(workloads, around)
    for service in around.all(kinds.SERVICE.name, namespace):
        selector = selector_of(service)
        if service.ref.name in served or not selector:
            continue
        if around.pods(namespace, selector):
            served.add(service.ref.name)
        # An operator's Service may be empty on purpose, as that of a database's replicas is while it has none.
        elif not service.metadata.owner_references:
            yield service.ref
    homes = {Key(kinds.SERVICE.name, namespace, name) for name in served}
    homes |= {Key(workload.ref.kind, namespace, workload.ref.name) for workload in workloads}
    for kind in (kinds.INGRESS.name, kinds.AUTOSCALER.name, *kinds.ROUTES):
        for entry in around.all(kind, namespace):
            verdict = judge_leader(entry, around) if homes.isdisjoint(edges.targets_of(entry)) else None
            if verdict and verdict.health is Health.FAILING:
                yield entry.ref


def _services_of(workloads: Sequence[Entry], around: Lookup) -> set[str]:
    """The names of those that select a workload's pods, whether or not it has any now."""
    names = set()
    for workload in workloads:
        labels = template.labels if (template := workload.resource.template) else {}
        for key in edges.label_keys(workload.ref.namespace, labels):
            services = (entry for entry in around.pointing_at(key) if entry.ref.is_a(kinds.SERVICE))
            names |= {
                each.ref.name for each in services if (selector := selector_of(each)) and selector.matches(labels)
            }
    return names
