"""All that a judge knows about one object, and the verdicts that it can give."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from difflib import get_close_matches
from typing import Self, TypedDict, TypeVar, Unpack

from msgspec import Struct
from msgspec.structs import replace

from kdtui.model.health.lookup import Lookup, Obstacle, Unknown, Written, those_known
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.kstatus import NOT_FOUND, Status, conditions_of, kstatus
from kdtui.model.kubernetes.objects import ClusterEvent, Condition, Ref, Resource, ref_to
from kdtui.model.kubernetes.pod import Container, Pod
from kdtui.model.kubernetes.template import Need, Template
from kdtui.model.rollouts.revisions import REVISED, present_template
from kdtui.model.tree import Entry, TreeNode
from kdtui.model.verdict import PROGRESSING, Code, Diagnosis, Health, Hint, Step, Verdict, worst

# For how many seconds a wait bears a fault, by what it takes to heal.
NO_CURE = 15  # Only someone who fixes it. This covers watches that lag, and objects that are applied out of order.
A_RETRY = 50  # The next try of a controller or the kubelet, or an object that another controller makes.
A_SLOW_RETRY = 150  # A registry that limits its rate, or a volume that is being made.
A_NEW_NODE = 600  # An autoscaler, or a volume that must be detached from a lost node.

SLOW = timedelta(seconds=30)  # What takes less is a step of every rollout.
FAIR_START = timedelta(seconds=60)  # For an application to start, beyond what its probes allow for.
# What has been on its way for longer than Kubernetes' default deadline for progress is no longer waited for.
LONGEST_WAY = timedelta(minutes=10)
_MOST_CONFIGURATION = 10  # Objects whose last change is asked for.
_WITH_AN_EDITABLE_TEMPLATE = (*REVISED, kinds.CRON_JOB)
_MOST_NAMES_COMPARED = 1000
_F = TypeVar("_F")


class Details(TypedDict, total=False):
    """The fields of a `Diagnosis` that a rule may set."""

    container: str
    evidence: tuple[str, ...]
    step: Step | None
    patience: float | None
    is_final: bool
    because: Diagnosis | None
    names_its_cause: bool
    shared_by: str


class Facts(Struct, frozen=True, gc=False):
    entry: Entry
    status: Status
    lookup: Lookup
    events: Sequence[ClusterEvent]  # Newest first.
    children: Sequence[TreeNode]  # Already judged, and with those of old revisions marked.

    @property
    def ref(self) -> Ref:
        return self.entry.ref

    @property
    def resource(self) -> Resource:
        return self.entry.resource

    def condition(self, name: str) -> Condition:
        return next((each for each in conditions_of(self.resource) if each.type == name), Condition(name))

    def latest(self, *reasons: str) -> ClusterEvent | None:
        """The newest event with one of these reasons. A later word on a subject outdates the earlier ones."""
        return next((event for event in self.events if event.reason in reasons), None)

    def failing(self, code: Code, symptom: str, **details: Unpack[Details]) -> Verdict:
        return Verdict(Health.FAILING, Diagnosis(code, self.ref, symptom, **details))

    def awaiting(self, code: Code, symptom: str, *, is_lasting: bool = False, **details: Unpack[Details]) -> Verdict:
        return Verdict(Health.PROGRESSING, Diagnosis(code, self.ref, symptom, is_lasting=is_lasting, **details))

    def lasting_from(self, due: datetime, code: Code, symptom: str, **details: Unpack[Details]) -> Verdict:
        """For a step that is told at once, and gets a row of its own once it has lasted."""
        return self.awaiting(code, symptom, is_lasting=self.lookup.has_passed(due), **details)

    def silent_until(self, due: datetime, code: Code, symptom: str, **details: Unpack[Details]) -> Verdict:
        """For an ordinary step, which is worth telling only once it has lasted."""
        return self.awaiting(code, symptom, is_lasting=True, **details) if self.lookup.has_passed(due) else PROGRESSING

    def unchecked(self, unknown: Unknown) -> Verdict:
        """Its health depends on a lookup that has no answer."""
        symptom = f"it cannot be checked without {unknown.what}: {unknown.obstacle}"
        if unknown.obstacle is Obstacle.LATE:
            symptom = f"waits for kdtui to list {unknown.what}"
        is_final = not unknown.obstacle.may_pass
        diagnosis = Diagnosis(Code.UNCHECKED, self.ref, symptom, step=self.step_to_learn(unknown), is_final=is_final)
        return Verdict(Health.UNKNOWN, diagnosis)

    @property
    def needs(self) -> Sequence[Need]:
        """What its pods' spec names."""
        template = present_template(self.entry, self.children)
        return template.needs if template else ()

    def configuration(self) -> Iterator[tuple[Ref, Need, Written]]:
        """The ConfigMaps and Secrets that its pods read."""
        namespace = self.ref.namespace
        for need in [need for need in self.needs if need.kind != kinds.CLAIM][:_MOST_CONFIGURATION]:
            yield ref_to(need.kind, namespace, need.name), need, self.lookup.written(need.kind, namespace, need.name)

    def step_to_learn(self, unknown: Unknown) -> Step:
        where = ("-n", self.ref.namespace, unknown.what)
        if unknown.obstacle is Obstacle.DENIED:
            return Step("Ask for a role that may list and watch them", ("kubectl", "auth", "can-i", "watch", *where))
        advice = "Add them to the saved files" if unknown.obstacle is Obstacle.NOT_SAVED else "Try to list them"
        return Step(advice, ("kubectl", "get", *where))

    def absence_of(self, kind: Kind, name: str, suggestion: str = "") -> Diagnosis:
        """The root of a fault that names an object which does not exist."""
        ref = ref_to(kind, self.ref.namespace, name)
        step = Step("Create it, or correct its name", kubectl("get", ref_to(kind, self.ref.namespace)))
        return Diagnosis(Code.NOT_FOUND, ref, f"it does not exist{suggestion}", step=step)

    def did_you_mean(self, kind: Kind, name: str) -> str:
        """The end of a symptom, or nothing if no object of the kind has nearly that name."""
        others = those_known(self.lookup.all(kind, self.ref.namespace))[:_MOST_NAMES_COMPARED]
        by_name = {other.ref.name: other for other in others if other.ref.name != name}
        for meant in get_close_matches(name, by_name, n=1):
            self.lookup.rely_on(by_name[meant])
            return f". Did you mean {meant}?"
        return ""

    def edit(self, advice: str) -> Step:
        """A step that changes the pods' spec. A workload keeps that; a bare pod or a Job must be made again."""
        lineage = [self.ref, *(owner.ref for owner in self.lookup.owners(self.entry))]
        if workload := next((ref for ref in lineage if ref.is_a(*_WITH_AN_EDITABLE_TEMPLATE)), None):
            return Step(advice, kubectl("edit", workload))
        made_again = next((ref for ref in lineage if ref.is_a(kinds.JOB)), self.ref)
        return Step(f"{advice}, and create it again", kubectl("get", made_again, "-o", "yaml"))


class PodFacts(Facts, frozen=True, gc=False):
    pod: Pod
    containers: Sequence[Container]  # Without debug containers, whose fate is not the pod's.

    @classmethod
    def of(cls, entry: Entry, pod: Pod, lookup: Lookup) -> Self:
        status = NOT_FOUND if entry.deleted else kstatus(entry.ref, pod, lookup.now)
        containers = [container for container in pod.containers if container.role != "ephemeral"]
        return cls(entry, status, lookup, lookup.events(entry.ref), (), pod, containers)

    @property
    def node(self) -> str:
        name = self.pod.spec.node_name
        return f"node {name}" if name else "its node"

    @property
    def template(self) -> Template | None:
        """That of its nearest owner that has one."""
        return next(filter(None, (owner.resource.template for owner in self.lookup.owners(self.entry))), None)

    @property
    def needs(self) -> Sequence[Need]:
        template = self.template
        return template.needs if template else self.written.needs

    @property
    def written(self) -> Written:
        return self.lookup.written(kinds.POD, self.ref.namespace, self.ref.name)

    def container(self, name: str) -> Container | None:
        return next((container for container in self.containers if container.name == name), None)

    def since(self, condition: str) -> datetime:
        """When that condition last changed, or else when the pod was made."""
        return self.pod.condition(condition).last_transition_time or self.pod.metadata.created

    def events_of(self, container: Container) -> list[ClusterEvent]:
        """Without those that name another container."""
        return [event for event in self.events if event.container in ("", container.name)]


def first_verdict(rules: Iterable[Callable[[_F], Verdict | None]], facts: _F) -> Verdict | None:
    """A rule gives a verdict, or passes."""
    for rule in rules:
        if verdict := rule(facts):
            return verdict
    return None


def held_up(fault: Diagnosis, awaited: str, step: Step | None = None) -> Verdict:
    """The obstacle is itself on its way, so the fault is no failure yet, and a wait's clock does not run."""
    symptom = f"waits for {awaited}; {fault.symptom}"
    return Verdict(Health.PROGRESSING, replace(fault, symptom=symptom, step=step or fault.step, is_lasting=True))


def retrying(fault: Diagnosis, news: str, state: str = "it waits for the next retry") -> Verdict:
    """The fault is from before the `news`, and the kubelet or a controller has yet to try again."""
    symptom = f"{news}, and {state}; before that, {fault.symptom}"
    step = Step("Wait for the retry, which may take minutes", kubectl("get", fault.subject, "--watch"))
    outdated = Diagnosis(Code.RETRYING, fault.subject, symptom, fault.container, step=step, is_lasting=True)
    return Verdict(Health.PROGRESSING, replace(outdated, shared_by=fault.shared_by))


def well_but(*hints: str) -> Verdict:
    return Verdict(Health.HEALTHY, hints=tuple(Hint(text) for text in hints if text))


def worst_child(children: Iterable[TreeNode]) -> Verdict:
    """Unknown if no child has a verdict. Only its health and its diagnosis pass to the owner."""
    verdicts = [child.verdict for child in children if child.verdict.health is not Health.UNKNOWN]
    verdict = worst(verdicts)
    if verdict.health is Health.PROGRESSING:
        verdict = max((each for each in verdicts if each.health is Health.PROGRESSING), key=_how_much_it_tells)
    return Verdict(verdict.health, verdict.diagnosis)


def _how_much_it_tells(verdict: Verdict) -> tuple[bool, bool, bool]:
    diagnosis = verdict.diagnosis
    return diagnosis is not None, verdict.lasts, bool(diagnosis and diagnosis.evidence)


def kubectl(verb: str, ref: Ref, *more: str) -> tuple[str, ...]:
    """As in `kubectl rollout undo -n shop deployment/web`. A reference with no name stands for its whole kind."""
    where = ("-n", ref.namespace) if ref.namespace else ()
    kind = f"{ref.kind.lower()}.{ref.group}" if "." in ref.group else ref.kind.lower()
    return "kubectl", *verb.split(), *where, f"{kind}/{ref.name}" if ref.name else kind, *more
