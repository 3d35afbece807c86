"""A pod, its containers and their runs, and what happened to those between two sightings."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import force_setattr

from kdtui.model.kubernetes.objects import Condition, Object, Wire
from kdtui.model.masking.text import masked_text
from kdtui.model.time import brief

Role = Literal["init", "sidecar", "regular", "ephemeral"]
Quantity = str | int | float

_LONGEST_NAME_PREFIX = 58  # The server cuts a generated name's prefix to this.


class Port(Wire, frozen=True):
    container_port: int = 0
    name: str = ""
    protocol: str = "TCP"
    host_port: int = 0


class Amounts(Wire, frozen=True):
    cpu: Quantity = ""
    memory: Quantity = ""


class Resources(Wire, frozen=True):
    requests: Amounts = Amounts()
    limits: Amounts = Amounts()


class Probe(Wire, frozen=True):
    initial_delay_seconds: int = 0
    period_seconds: int = 10
    timeout_seconds: int = 1
    failure_threshold: int = 3

    @property
    def seconds_to_give_up(self) -> int:
        return self.initial_delay_seconds + self.period_seconds * self.failure_threshold


class ResizePolicy(Wire, frozen=True):
    restart_policy: str = ""


class RestartRule(Wire, frozen=True):
    action: str = ""


class ContainerSpec(Wire, frozen=True):
    name: str = ""
    image: str = ""
    ports: tuple[Port, ...] = ()
    restart_policy: str = ""
    resources: Resources = Resources()
    startup_probe: Probe | None = None
    readiness_probe: Probe | None = None
    liveness_probe: Probe | None = None
    resize_policy: tuple[ResizePolicy, ...] = ()
    restart_policy_rules: tuple[RestartRule, ...] = ()

    @property
    def restarts_to_resize(self) -> bool:
        return any(policy.restart_policy == "RestartContainer" for policy in self.resize_policy)


class Waiting(Wire, frozen=True):
    reason: str = ""
    message: str = ""

    def __post_init__(self) -> None:
        if self.message:
            force_setattr(self, "message", masked_text(self.message))


class Running(Wire, frozen=True):
    started_at: datetime | None = None


class Exit(Wire, frozen=True):
    exit_code: int = 0
    signal: int = 0
    reason: str = ""
    message: str = ""
    started_at: datetime | None = None
    finished_at: datetime | None = None
    container_id: str = field(default="", name="containerID")

    def __post_init__(self) -> None:
        if self.message:  # It is often the end of the log.
            force_setattr(self, "message", masked_text(self.message))

    @property
    def began_at(self) -> datetime | None:
        """The runtime notes a start after it has happened, so a very short run may start later than it finishes."""
        return min(self.started_at, self.finished_at) if self.started_at and self.finished_at else self.started_at

    @property
    def lasted(self) -> timedelta:
        """Nothing if that is not known. A container that could not start reports 1970 as its start."""
        if self.started_at and self.finished_at and self.started_at.year > 1970:
            return max(self.finished_at - self.started_at, timedelta())
        return timedelta()

    @property
    def restarted_all_containers(self) -> bool:
        """The kubelet gives each container this record when one's exit has matched a RestartAllContainers rule."""
        return self.reason == "RestartingAllContainers"

    def __str__(self) -> str:
        text = f"exit {self.exit_code}"
        if self.reason:
            text += f" ({self.reason})"
        if self.started_at and self.finished_at and self.started_at.year > 1970:
            text += f" after {brief(self.lasted)}"
        return text


class State(Wire, frozen=True):
    waiting: Waiting | None = None
    running: Running | None = None
    terminated: Exit | None = None

    @property
    def name(self) -> str:
        if self.running:
            return "running"
        return "terminated" if self.terminated else "waiting"


class Run(Struct, frozen=True):
    """One life of a container. Its number is the restart count while it ran."""

    number: int
    container_id: str
    started_at: datetime | None
    exit: Exit | None = None

    @property
    def ended_at(self) -> datetime | None:
        return self.exit.finished_at if self.exit else None


class ContainerStatus(Wire, frozen=True):
    name: str = ""
    ready: bool = False
    started: bool = False
    restart_count: int = 0
    state: State = State()
    last_state: State = State()
    container_id: str = field(default="", name="containerID")

    @property
    def runs(self) -> list[Run]:
        """The runs that the kubelet still reports, oldest first: two at most."""
        runs = []
        if self.state.running:
            runs.append(Run(self.restart_count, self.container_id, self.state.running.started_at))
        elif ended := self.state.terminated:
            runs.append(Run(self.restart_count, self.container_id, ended.began_at, ended))
        if last := self.last_state.terminated:
            # While the container waits, the count is still that of the run that ended.
            number = self.restart_count - 1 if runs else self.restart_count
            if number >= 0:
                runs.insert(0, Run(number, last.container_id, last.began_at, last))
        return runs

    @property
    def last_ended(self) -> Run | None:
        for run in reversed(self.runs):
            if run.exit:
                return run
        return None

    def run_of_log(self, *, previous: bool) -> Run | None:
        """The one whose log the kubelet serves. While a container waits, its last run is also the previous one."""
        runs = self.runs
        if previous:
            return runs[0] if runs and self.last_state.terminated else None
        return runs[-1] if runs else None

    def has_left(self, run: Run) -> bool:
        """A later run has begun, so the kubelet calls this one's log the previous one."""
        return run.number < self.restart_count


class Container(Struct, frozen=True):
    role: Role
    spec: ContainerSpec
    status: ContainerStatus
    perpetual: bool  # It is meant to run for ever, so even an exit with 0 is a crash.
    is_dismissed: bool = False  # It is a sidecar whose pod has done its work, so the kubelet stops it.

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def crash(self) -> Run | None:
        """The run that ended last, if it should not have."""
        run = self.status.last_ended
        return run if run and self.is_a_crash(run) else None

    def is_a_crash(self, run: Run) -> bool:
        return run.exit is not None and (self.perpetual or run.exit.exit_code != 0) and not self.was_stopped(run)

    def was_stopped(self, run: Run) -> bool:
        """The kubelet ended the run for another container's sake."""
        if run.exit and run.exit.restarted_all_containers:
            return not any(rule.action == "RestartAllContainers" for rule in self.spec.restart_policy_rules)
        return self.is_dismissed


class Claim(Wire, frozen=True):
    claim_name: str = ""


class ImageVolume(Wire, frozen=True):
    reference: str = ""


class Volume(Wire, frozen=True):
    name: str = ""
    persistent_volume_claim: Claim | None = None
    ephemeral: Wire | None = None
    image: ImageVolume | None = None


class NodeRequirement(Wire, frozen=True):
    key: str = ""
    operator: str = ""
    values: tuple[str, ...] = ()

    def __str__(self) -> str:
        if self.operator == "In":
            return f"{self.key}={'|'.join(self.values)}"
        return " ".join(filter(None, [self.key, self.operator, "|".join(self.values)]))


class NodeTerm(Wire, frozen=True):
    match_expressions: tuple[NodeRequirement, ...] = ()

    def __str__(self) -> str:
        return ", ".join(map(str, self.match_expressions))


class NodeTerms(Wire, frozen=True):
    node_selector_terms: tuple[NodeTerm, ...] = ()


class NodeAffinity(Wire, frozen=True):
    required: NodeTerms = field(default=NodeTerms(), name="requiredDuringSchedulingIgnoredDuringExecution")


class Affinity(Wire, frozen=True):
    node_affinity: NodeAffinity = NodeAffinity()


class ReadinessGate(Wire, frozen=True):
    condition_type: str = ""


class PodSpec(Wire, frozen=True):
    readiness_gates: tuple[ReadinessGate, ...] = ()
    scheduler_name: str = ""
    volumes: tuple[Volume, ...] = ()
    node_name: str = ""
    restart_policy: str = ""
    termination_grace_period_seconds: int = 30
    init_containers: tuple[ContainerSpec, ...] = ()
    containers: tuple[ContainerSpec, ...] = ()
    ephemeral_containers: tuple[ContainerSpec, ...] = ()
    resources: Resources = Resources()  # Of all its containers together.
    node_selector: dict[str, str] | None = None
    affinity: Affinity = Affinity()


class PodCondition(Condition, frozen=True):
    last_transition_time: datetime | None = None


class PodStatus(Wire, frozen=True):
    phase: str = ""
    reason: str = ""
    message: str = ""
    pod_ip: str = field(default="", name="podIP")
    nominated_node_name: str = ""
    observed_generation: int | None = None
    conditions: tuple[PodCondition, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    ephemeral_container_statuses: tuple[ContainerStatus, ...] = ()


class Pod(Object, frozen=True):
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    @property
    def finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def deleting(self) -> bool:
        return self.metadata.deletion_timestamp is not None

    @property
    def is_live(self) -> bool:
        return not (self.finished or self.deleting)

    @property
    def ready(self) -> bool:
        return self.condition("Ready").status == "True"

    @property
    def ready_since(self) -> datetime:
        """Of a pod that is ready."""
        return self.condition("Ready").last_transition_time or self.metadata.created

    @property
    def running_since(self) -> datetime | None:
        """When the first of its containers that run now read its variables."""
        runs = (status.state.running for status in self.status.container_statuses)
        return min((run.started_at for run in runs if run and run.started_at), default=None)

    @property
    def is_probed(self) -> bool:
        """Else it is ready as soon as its containers run."""
        return any(spec.readiness_probe or spec.startup_probe for spec in self.spec.containers)

    @property
    def statuses(self) -> tuple[ContainerStatus, ...]:
        status = self.status
        return status.init_container_statuses + status.container_statuses + status.ephemeral_container_statuses

    @property
    def containers(self) -> list[Container]:
        """In the order in which they start. One that the kubelet has not reported yet is waiting."""
        reported = {status.name: status for status in self.statuses}
        containers = []
        for role, spec in self._roles():
            status = reported.get(spec.name) or ContainerStatus(spec.name)
            restarts_always = (spec.restart_policy or self.spec.restart_policy) == "Always"
            perpetual = role in ("sidecar", "regular") and restarts_always and not self.finished
            containers.append(Container(role, spec, status, perpetual, role == "sidecar" and self._has_done_its_work))
        return containers

    @property
    def ports(self) -> dict[int | str, str]:
        """Those that its containers declare, by number and by name. Each is written as in `8000 (http)`."""
        declared = [port for spec in (*self.spec.containers, *self.spec.init_containers) for port in spec.ports]
        ports: dict[int | str, str] = {port.container_port: str(port.container_port) for port in declared}
        for port in (port for port in declared if port.name):
            ports |= dict.fromkeys((port.container_port, port.name), f"{port.container_port} ({port.name})")
        return ports

    @property
    def claims(self) -> list[str]:
        """The claim of an ephemeral volume is named after its pod and the volume."""
        names = []
        for volume in self.spec.volumes:
            if volume.persistent_volume_claim:
                names.append(volume.persistent_volume_claim.claim_name)
            elif volume.ephemeral:
                names.append(f"{self.metadata.name}-{volume.name}")
        return names

    @property
    def volume_images(self) -> list[str]:
        return [volume.image.reference for volume in self.spec.volumes if volume.image]

    def condition(self, name: str) -> PodCondition:
        for condition in self.status.conditions:
            if condition.type == name:
                return condition
        return PodCondition(name)

    @property
    def _has_done_its_work(self) -> bool:
        """The pod's phase says so only once its sidecars have been stopped."""
        tasks = self.status.container_statuses
        tasks_have_ended = bool(tasks) and all(task.state.terminated for task in tasks)
        return self.finished or (self.spec.restart_policy in ("Never", "OnFailure") and tasks_have_ended)

    def _roles(self) -> Iterator[tuple[Role, ContainerSpec]]:
        for spec in self.spec.init_containers:
            role: Role = "sidecar" if spec.restart_policy == "Always" else "init"
            yield role, spec
        for spec in self.spec.containers:
            yield "regular", spec
        for spec in self.spec.ephemeral_containers:
            yield "ephemeral", spec


def prefix_of_pods(owner: str) -> str:
    """The names that the server makes for an owner's pods are this, and five more characters."""
    return f"{owner}-"[:_LONGEST_NAME_PREFIX]


class Restart(Struct, frozen=True):
    container: str
    count: int  # The container's restartCount.
    increase: int  # Above 1 when restarts happened unseen, such as during an outage.
    ended: Run | None  # None when the kubelet no longer reports how the run ended.


class Termination(Struct, frozen=True):
    container: str
    run: Run | None  # None when the pod vanished before the kubelet reported.

    @property
    def exit(self) -> Exit | None:
        return self.run.exit if self.run else None


def transitions(before: Pod | None, after: Pod) -> Iterator[Restart | Termination]:
    """Containers pair by name. A first sighting is a baseline for restarts, but tells what has ended."""
    if before is None:
        yield from _already_ended(after)
        return
    earlier = {status.name: status for status in before.statuses}
    for status in after.statuses:
        yield from _between(earlier.get(status.name, ContainerStatus()), status)


def cut_short(pod: Pod) -> Iterator[Termination]:
    """The containers that had not ended when their pod was deleted."""
    for container in pod.containers:
        if container.status.state.running or not container.status.runs:
            yield Termination(container.name, None)


def _already_ended(pod: Pod) -> Iterator[Termination]:
    for status in pod.statuses:
        if not status.state.running and (run := status.last_ended):
            yield Termination(status.name, run)


def _between(before: ContainerStatus, after: ContainerStatus) -> Iterator[Restart | Termination]:
    """In the order in which they happened: an earlier run's end, the restart, then the latest run's end."""
    count = after.restart_count
    last_told = before.last_ended
    last_told_number = last_told.number if last_told else -1
    newly_ended = [run for run in after.runs if run.exit and run.number > last_told_number]
    for run in newly_ended:
        if run.number < count:
            yield Termination(after.name, run)
    if count > before.restart_count:
        ended_by_number = {run.number: run for run in (*before.runs, *after.runs) if run.exit}
        # If the run before the restart was never seen to end, the run after it is the best evidence.
        cause = ended_by_number.get(count - 1) or ended_by_number.get(count)
        yield Restart(after.name, count, count - before.restart_count, cause)
    for run in newly_ended:
        if run.number == count:
            yield Termination(after.name, run)


def ports_words(ports: Mapping[int | str, str]) -> str:
    """Of what `Pod.ports` gives, as in `port 8000 (http)`."""
    distinct = sorted(set(ports.values()))
    return f"{'port' if len(distinct) == 1 else 'ports'} {', '.join(distinct)}" if distinct else "no port"
