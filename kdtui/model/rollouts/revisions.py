"""What differs between the kinds of workload that have revisions, in one adapter for each.

Health, waits, forwards, logs, histories and rollbacks all go by these.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.kstatus import conditions_of
from kdtui.model.kubernetes.objects import Ref, Resource
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.kubernetes.template import Template
from kdtui.model.time import LONG_AGO
from kdtui.model.tree import Entry, Role, SpecStatus, TreeNode
from kdtui.model.verdict import Health

# A pod with no probe is ready until it crashes. So a wait, the bell and the events all believe a state after this long.
PROVING_TIME = timedelta(seconds=5)
ROLLOUT_HASH = "rollouts-pod-template-hash"
_REVISION_HASH = "controller-revision-hash"

_IsOld = Callable[[TreeNode], bool]


class Progress(Struct, frozen=True):
    """Where a rollout stands. Pods that flap between ready and not do not move it."""

    revision: str  # Tells one rollout from the next.
    number: int  # 0 if the workload does not say it.
    updated: int
    wanted: int
    is_over: bool

    @property
    def step(self) -> tuple[object, ...]:
        """It changes only when there is something to tell. A rollout that is over stays so when it is scaled."""
        return (self.revision,) if self.is_over else (self.revision, self.updated, self.wanted)


class RevisionPod(Struct, frozen=True, gc=False):
    pod: Pod
    revision: str  # Its hash.
    number: int  # 0 unless a ReplicaSet says it.
    is_old: bool


class Adapter:
    stored_as: Kind = kinds.CONTROLLER_REVISION
    names_pods_after_revisions = False
    restores_annotations = False  # A rollback brings back those that the revision had.
    replaces_unready_pods = True

    def number(self, workload: Resource) -> int:
        """Of its present revision, as `kubectl rollout history` counts. 0 if only the stored revisions say it."""
        return 0

    def progress(self, workload: Resource) -> Progress | None:
        raise NotImplementedError

    def test_for_old(self, workload: Resource, children: Sequence[TreeNode]) -> _IsOld:
        """`children` are in the order of `ranked`, and there is at least one."""
        raise NotImplementedError

    def current_hash(self, workload: Resource) -> str:
        """Set where the status names the present revision, and the templates cannot be compared."""
        return ""

    def stable_hash(self, workload: Resource) -> str:
        """Set where the status names the last revision that was rolled out in full."""
        return ""

    def role_of(self, workload: Resource, child: TreeNode) -> Role | None:
        return None


class _Deployments(Adapter):
    stored_as = kinds.REPLICA_SET
    names_pods_after_revisions = True
    restores_annotations = True

    def number(self, workload: Resource) -> int:
        return 0 if self._awaits_its_revision(workload) else workload.metadata.revision

    def progress(self, workload: Resource) -> Progress | None:
        if self._awaits_its_revision(workload):
            return None
        number = workload.metadata.revision
        updated = workload.count("status.updatedReplicas")
        # When an old ReplicaSet is used again, the condition is for a moment still that of the rollout before.
        is_over = self._says_it_is_over(workload) and updated >= workload.count("status.replicas")
        return Progress(str(number), number, updated, workload.count("spec.replicas", 1), is_over)

    def test_for_old(self, workload: Resource, children: Sequence[TreeNode]) -> _IsOld:
        # ReplicaSets come by a watch of their own, so the newest that is known may not be the Deployment's yet.
        newest = children[0]
        is_behind = 0 < newest.entry.metadata.revision < workload.metadata.revision
        return lambda child: is_behind or child is not newest

    def _awaits_its_revision(self, workload: Resource) -> bool:
        """Recreate first stops the old pods. Until they are gone, it keeps the old revision's number and condition."""
        if workload.get("spec.strategy.type") != "Recreate":
            return False
        has_no_new_pod = workload.count("status.updatedReplicas") == 0 < workload.count("spec.replicas", 1)
        return has_no_new_pod and self._says_it_is_over(workload)

    def _says_it_is_over(self, workload: Resource) -> bool:
        return any(condition.reason == "NewReplicaSetAvailable" for condition in conditions_of(workload))


class _StatefulSets(Adapter):
    replaces_unready_pods = False

    def progress(self, workload: Resource) -> Progress:
        revision = str(workload.get("status.updateRevision", ""))
        is_over = workload.get("status.currentRevision", "") == revision
        return Progress(
            revision, 0, workload.count("status.updatedReplicas"), workload.count("spec.replicas", 1), is_over
        )

    def test_for_old(self, workload: Resource, children: Sequence[TreeNode]) -> _IsOld:
        return _label_differs(_REVISION_HASH, workload.get("status.updateRevision"))


class _DaemonSets(Adapter):
    def number(self, workload: Resource) -> int:
        return workload.metadata.template_generation

    def progress(self, workload: Resource) -> Progress:
        number = self.number(workload)
        updated = workload.count("status.updatedNumberScheduled")
        wanted = workload.count("status.desiredNumberScheduled")
        return Progress(str(number or workload.metadata.generation), number, updated, wanted, updated >= wanted)

    def test_for_old(self, workload: Resource, children: Sequence[TreeNode]) -> _IsOld:
        """After a rollback, the pods that the undone revision never reached have an old generation, and are current."""
        of_another_generation = _label_differs("pod-template-generation", str(self.number(workload) or ""))
        pods = [child for child in children if child.pod]
        hashes = {_hash_of(pod) for pod in pods if not of_another_generation(pod)}
        if not hashes and is_observed(workload):  # The status counts the current pods, but does not name their hash.
            updated = workload.count("status.updatedNumberScheduled")
            counts = Counter(_hash_of(pod) for pod in pods if pod.is_live)
            hashes = {revision_hash for revision_hash, count in counts.items() if count == updated}
        current = hashes.pop() if len(hashes) == 1 else ""
        return lambda child: of_another_generation(child) and not (current and _hash_of(child) == current)


class _ArgoRollouts(Adapter):
    """The server fills no defaults into a Rollout's template, which may also be in another object. So hashes decide."""

    stored_as = kinds.REPLICA_SET
    names_pods_after_revisions = True

    def number(self, workload: Resource) -> int:
        return workload.metadata.revision

    def progress(self, workload: Resource) -> Progress | None:
        current = self.current_hash(workload)
        updated, wanted = workload.count("status.updatedReplicas"), workload.count("spec.replicas", 1)
        is_over = current == self.stable_hash(workload)
        return Progress(current, self.number(workload), updated, wanted, is_over) if current else None

    def test_for_old(self, workload: Resource, children: Sequence[TreeNode]) -> _IsOld:
        """After an abort, the stable revision is the one that is meant to run. Analyses and experiments get old too."""
        is_aborted = workload.get("status.abort") is True
        meant = (is_aborted and self.stable_hash(workload)) or self.current_hash(workload)
        return lambda child: bool(meant) and child.entry.metadata.labels.get(ROLLOUT_HASH, meant) != meant

    def current_hash(self, workload: Resource) -> str:
        return str(workload.get("status.currentPodHash", ""))

    def stable_hash(self, workload: Resource) -> str:
        return str(workload.get("status.stableRS", ""))

    def role_of(self, workload: Resource, child: TreeNode) -> Role | None:
        """Only in mid-rollout."""
        stable, current = self.stable_hash(workload), self.current_hash(workload)
        if not (child.ref.is_a(kinds.REPLICA_SET) and stable and current) or stable == current:
            return None
        newcomer = Role.CANARY if workload.get("spec.strategy.blueGreen") is None else Role.PREVIEW
        return {stable: Role.STABLE, current: newcomer}.get(child.entry.metadata.labels.get(ROLLOUT_HASH, ""))


_ADAPTERS = {
    kinds.DEPLOYMENT: _Deployments(),
    kinds.STATEFUL_SET: _StatefulSets(),
    kinds.DAEMON_SET: _DaemonSets(),
    kinds.ROLLOUT: _ArgoRollouts(),
}
_BY_NAME = {(kind.group, kind.name): adapter for kind, adapter in _ADAPTERS.items()}
REVISED = tuple(_ADAPTERS)


def adapter_of(ref: Ref) -> Adapter:
    """For a kind among `REVISED`."""
    return _BY_NAME[ref.group, ref.kind]


def progress_of(entry: Entry) -> Progress | None:
    """None for a kind with no revisions, and while the status is still that of an earlier spec."""
    workload = entry.object
    if not (entry.ref.is_a(*REVISED) and isinstance(workload, Resource)) or entry.deleted:
        return None
    has_been_seen = workload.metadata.generation is None or workload.get("status.observedGeneration") is not None
    is_current = has_been_seen and is_observed(workload)
    return adapter_of(entry.ref).progress(workload) if is_current else None


def number_of(entry: Entry) -> int:
    """Of a workload's present revision, or of a ReplicaSet. 0 if the object does not say it."""
    return adapter_of(entry.ref).number(entry.resource) if entry.ref.is_a(*REVISED) else entry.metadata.revision


def ranked(parent: Entry, children: Sequence[TreeNode]) -> tuple[TreeNode, ...]:
    """With the outdated ones marked `old`. Revisions and runs go newest first, and the rest by name."""
    if not children:
        return ()
    if parent.ref.is_a(*kinds.CHILD_KIND):
        ordered = sorted(children, key=_recency, reverse=True)
    else:
        ordered = sorted(children, key=lambda node: (node.ref.kind, len(node.ref.name), node.ref.name))
    if parent.ref.is_a(*REVISED):
        adapter = adapter_of(parent.ref)
        is_old = adapter.test_for_old(parent.resource, ordered)
        roles = (adapter.role_of(parent.resource, node) for node in ordered)
        ordered = [replace(node, role=role) if role else node for node, role in zip(ordered, roles, strict=True)]
    elif parent.ref.is_a(kinds.CRON_JOB):
        is_old = _test_for_old_runs(parent.resource, ordered[0])
    else:
        return tuple(ordered)
    return tuple(replace(node, old=True) if is_old(node) else node for node in ordered)


def present_template(workload: Entry, children: Sequence[TreeNode]) -> Template | None:
    """A Rollout with a `workloadRef` has none of its own, so its ReplicaSet's stands for it."""
    if workload.resource.template or not workload.ref.is_a(kinds.ROLLOUT):
        return workload.resource.template
    return next(filter(None, (child.entry.resource.template for child in children if not child.old)), None)


def revision_of(pod: Pod) -> str:
    """The hash by which its controller tells revisions apart. Empty if it has none."""
    labels = pod.metadata.labels
    return labels.get("pod-template-hash") or labels.get(ROLLOUT_HASH) or labels.get(_REVISION_HASH, "")


def pods_by_revision(workload: TreeNode) -> list[RevisionPod]:
    """Those that are there now, with the present revision's first. For other kinds, all are of one revision."""
    if not workload.ref.is_a(*REVISED):
        return [RevisionPod(pod, "", 0, is_old=False) for pod in _pods_in(workload)]
    pods = (
        RevisionPod(pod, revision_of(pod), child.entry.metadata.revision, child.old)
        for child in workload.children
        for pod in _pods_in(child)
    )
    return sorted(pods, key=lambda each: (each.is_old, each.pod.deleting))


def present_revision(workload: Entry, children: Sequence[TreeNode]) -> str | None:
    """Its hash, as its pods have it. None while it has no pod."""
    if not workload.ref.is_a(*REVISED):
        return ""
    return next((revision_of(pod) for child in children if not child.old for pod in _pods_in(child)), None)


def _pods_in(tree: TreeNode) -> Iterator[Pod]:
    return (node.pod for node in tree.walk() if node.pod and not node.entry.deleted)


def replica_counts(entry: Entry) -> tuple[int, int] | None:
    """How many pods are ready (for a Job, done), and how many are wanted."""
    workload = entry.object
    if not isinstance(workload, Resource) or entry.deleted:
        return None
    if entry.ref.is_a(kinds.DEPLOYMENT, kinds.REPLICA_SET, kinds.STATEFUL_SET, kinds.ROLLOUT):
        return workload.count("status.readyReplicas"), workload.count("spec.replicas", 1)
    if entry.ref.is_a(kinds.DAEMON_SET):
        return workload.count("status.numberReady"), workload.count("status.desiredNumberScheduled")
    if entry.ref.is_a(kinds.JOB):
        return workload.count("status.succeeded"), workload.count("spec.completions", 1)
    return None


def is_observed(workload: Resource) -> bool:
    """Its status is about its present spec, as far as it says."""
    generation, observed = workload.metadata.generation, workload.get("status.observedGeneration")
    if isinstance(observed, str):  # An Argo Rollout's is text, and was once a hash.
        return not (observed.isdecimal() and len(observed) < 19 and int(observed) < (generation or 0))
    return generation is None or observed is None or observed == generation


def has_proved_itself(entry: Entry, pods: Iterable[TreeNode], now: datetime) -> bool:
    """A controller calls a rollout over as soon as its pods are ready."""
    ready, wanted = replica_counts(entry) or (0, 0)
    return ready >= wanted and not any(_may_yet_fail(node, now) for node in pods if node.is_live)


def newest_revisions(statuses: Sequence[SpecStatus]) -> frozenset[str]:
    """The UIDs of current pods, and of current ReplicaSets and Jobs, which stand for their dead pods too."""
    return frozenset(uid for status in statuses for root in status.roots for uid in _current_uids(root))


def latest_deploy(roots: Sequence[TreeNode]) -> datetime:
    """When the newest of their present revisions was made, as far as their children show."""
    workloads = (root for root in roots if root.ref.is_a(*REVISED))
    made = ([child.entry.metadata.created for child in root.children if not child.old] for root in workloads)
    return max((min(times) for times in made if times), default=LONG_AGO)


def _may_yet_fail(node: TreeNode, now: datetime) -> bool:
    starts = (
        status.state.running.started_at for status in (node.pod.statuses if node.pod else ()) if status.state.running
    )
    # A container's start is cut to the second, so it may have been up to one later.
    has_just_started = any(start and now - start < PROVING_TIME + timedelta(seconds=1) for start in starts)
    return has_just_started or node.verdict.health is not Health.HEALTHY


def _current_uids(node: TreeNode) -> Iterator[str]:
    if node.pod or node.ref.is_a(kinds.REPLICA_SET, kinds.JOB):
        yield node.ref.uid
    for child in node.children:
        if not child.old:
            yield from _current_uids(child)


def _recency(node: TreeNode) -> tuple[object, ...]:
    """By revision before age, because a rollback reuses an old ReplicaSet."""
    return node.entry.metadata.revision, node.entry.metadata.created, node.ref.name


def _hash_of(pod: TreeNode) -> str:
    return pod.entry.metadata.labels.get(_REVISION_HASH, "")


def _label_differs(label: str, wanted: object) -> _IsOld:
    """For the kinds that own the pods of all their revisions directly."""
    return lambda node: bool(wanted and node.pod) and node.entry.metadata.labels.get(label, wanted) != wanted


def _test_for_old_runs(cron_job: Resource, latest: TreeNode) -> _IsOld:
    """Even the latest run is old once the CronJob's template has changed."""
    was_ever_edited = (cron_job.metadata.generation or 1) > 1
    ran, wanted = latest.entry.resource.template, cron_job.template
    is_outdated = was_ever_edited and ran is not None and wanted is not None and ran.digest != wanted.digest
    return lambda run: is_outdated or run is not latest
