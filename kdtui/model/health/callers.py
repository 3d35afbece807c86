"""Which workloads call one that rolls out, and from when to when that rollout may disturb them."""

import math
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from kdtui.model.health.edges import label_keys, selector_of
from kdtui.model.health.hosts import names_as_a_host
from kdtui.model.health.lookup import Lookup, those_known
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.kubernetes.selector import label_selector
from kdtui.model.log_errors import LATELY
from kdtui.model.logs.ledger import Rollout
from kdtui.model.logs.tally import START_UP
from kdtui.model.rollouts.revisions import RevisionPod, latest_deploy, number_of, pods_by_revision, revision_of
from kdtui.model.tree import Entry, TreeNode

_ONE_ROLLOUT = timedelta(minutes=10)  # A pod that is made later than this after the first is taken for a scale-up.
_MAY_CALL = (kinds.DEPLOYMENT, kinds.STATEFUL_SET, kinds.DAEMON_SET)


def has_rolled_out_lately(workload: TreeNode, now: datetime) -> bool:
    """Without old pods, only a ReplicaSet tells a rollout from a pod that was made again."""
    if any(child.old and (child.pod or child.children) for child in workload.children):
        return True
    has_replica_sets = workload.ref.is_a(kinds.DEPLOYMENT, kinds.ROLLOUT)
    return has_replica_sets and number_of(workload.entry) > 1 and now - latest_deploy([workload]) < LATELY


def rollout_of(workload: TreeNode, known: Rollout | None, now: datetime) -> Rollout | None:
    """`known` is how it stood at the last look. None until it has had a new pod."""
    pods = pods_by_revision(workload)
    new = [each.pod for each in pods if not each.is_old]
    old = [each.pod for each in pods if each.is_old]
    if not new:
        return known and Rollout(known.workloads, known.began)
    first_made = min(pod.metadata.created for pod in new)
    readied = [
        pod.ready_since for pod in new if pod.ready and (old or pod.metadata.created - first_made < _ONE_ROLLOUT)
    ]
    leaving = [min(now, due) for pod in old if (due := pod.metadata.deletion_timestamp)]
    settled = (max(readied + leaving) + START_UP).timestamp() if readied else math.inf
    if not known:
        return Rollout((workload.ref,), first_made.timestamp(), settled)
    # A busy kubelet reports readiness long after the time that it gives. Only then does the Service lead to the pod.
    earliest = (now + START_UP).timestamp() if known.settled == math.inf else known.settled
    return Rollout(known.workloads, known.began, max(earliest, settled))


def services_of(workload: Entry, lookup: Lookup) -> list[Entry]:
    template = workload.resource.template
    if not template:
        return []
    candidates = those_known(lookup.pointing_at(kinds.SERVICE, label_keys(workload.ref.namespace, template.labels)))
    return [each for each in candidates if (selector := selector_of(each)) and selector.matches(template.labels)]


def others_beside(workload: Entry, lookup: Lookup) -> list[Entry]:
    """The workloads of its namespace, any of which may call it."""
    found = (entry for kind in _MAY_CALL for entry in those_known(lookup.all(kind, workload.ref.namespace)))
    return [entry for entry in found if entry.ref.uid != workload.ref.uid and entry.resource.template]


def has_in_its_variables(workload: Entry, services: Sequence[Entry]) -> bool:
    template = workload.resource.template
    return template is not None and any(service.ref.name in template.hosts for service in services)


def name_one_of(texts: Iterable[str], services: Sequence[Entry]) -> bool:
    return any(names_as_a_host(text, service) for text in texts for service in services)


def pods_with_its_labels(workload: Entry, lookup: Lookup) -> list[RevisionPod]:
    """For a caller that no spec shows. Its newest pod is taken to be of its present revision."""
    template = workload.resource.template
    selector = label_selector({"matchLabels": template.labels}) if template and template.labels else None
    found = those_known(lookup.pods(workload.ref.namespace, selector)) if selector else ()
    pods = sorted((each.object for each in found if isinstance(each.object, Pod)), key=lambda pod: pod.metadata.created)
    return [RevisionPod(pod, revision_of(pod), 0, revision_of(pod) != revision_of(pods[-1])) for pod in pods]
