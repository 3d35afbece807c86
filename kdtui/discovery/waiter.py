"""Looks at the specs again and again, and ends the wait once a finding has lasted for its time."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from kdtui.discovery.backoff import happens_within
from kdtui.discovery.comparisons import Comparisons
from kdtui.discovery.engine import Engine
from kdtui.discovery.operations.retrying import UNATTENDED
from kdtui.discovery.wait_history import WaitHistory
from kdtui.model.errors import InputError, KdtuiError
from kdtui.model.health.custom.judge import is_custom
from kdtui.model.health.erring import as_a_soak_sees_it
from kdtui.model.health.probes import first_probes
from kdtui.model.health.waiting import crashes, ending
from kdtui.model.health.waiting.findings import (
    Finding,
    Outlook,
    Skip,
    WaitFacts,
    given_pods,
    given_roots,
    nothing_matches,
    skips_of,
    worst_finding,
)
from kdtui.model.health.waiting.readiness import readiness, untested, yet_to_come
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import Identity, Ref, Undecodable
from kdtui.model.kubernetes.template import Template
from kdtui.model.log_errors import LATELY, Following
from kdtui.model.operations.applied import Applied, Manifest, Outcome
from kdtui.model.rollouts.revisions import PROVING_TIME, latest_deploy
from kdtui.model.rollouts.settings import Edit
from kdtui.model.spec import Declared, Target
from kdtui.model.time import spelled_out
from kdtui.model.tree import Presence, SpecState, SpecStatus, TreeNode

_LOOK_SECONDS = 0.1
# A look costs as much as there are roots, so a large wait rests for longer, and far longer while nothing happens.
_SECONDS_FOR_EACH_ROOT = 0.001
_IDLE_SECONDS_FOR_EACH_ROOT = 0.02
_MOST_IDLE_SECONDS = 6
_CONFIRM_SECONDS = 1  # Objects and their pods come by separate watches, so a fault may be only a lag.
_SECONDS_FOR_AN_ANSWER = 10  # A crash's last lines, or when its configuration was written, may yet excuse it.
_SECONDS_TO_COUNT = 10
_A_DAY = 86_400
_SECONDS_TO_SPARE = 2  # Of the timeout, after a test that the wait has chosen to see.


Choice = Callable[[str, TreeNode], bool]
"""Of roots, by their context and their node."""


class Terms(Struct, frozen=True, kw_only=True):
    goal: str = "ready"
    container: str = ""
    timeout: float = 300  # Seconds, like the next two. 0 looks once.
    settle: float | None = None  # None: for a few seconds, and until the liveness probes have run.
    patience: float | None = None  # None: each fault gets its own.
    crashes: int | None = None  # None: three at a start, or one of a container that had been well.
    skip: tuple[Target, ...] = ()
    rolls_back: bool = False
    soak: float = 0  # For so many seconds after all is ready, a crash or a worse revision still fails the wait.

    @property
    def following(self) -> Following | None:
        """A few seconds of settling are too short for a caller's errors to tell."""
        if self.goal not in ("ready", "applied") or not self.timeout:
            return None
        period = max(LATELY, timedelta(seconds=self.timeout + self.soak))
        return Following(period, with_callers=bool(self.soak or self.settle))

    @property
    def seconds_to_settle(self) -> float:
        if self.goal not in ("ready", "applied") or not self.timeout:
            return 0
        return PROVING_TIME.total_seconds() if self.settle is None else self.settle


class Unready(Struct, frozen=True):
    """A root that had not met the goal when the wait ended."""

    context: str
    root: TreeNode
    finding: Finding
    may_be_a_fix: bool  # Its template came during the wait, in place of one that was not ready either.
    has_failed: bool = False  # Its finding has lasted for its time.


class Result(Struct, frozen=True):
    exit_code: int
    findings: dict[str, Finding]  # The one that matters most for each spec.
    notices: tuple[str, ...] = ()
    unready: tuple[Unready, ...] = ()
    statuses: tuple[SpecStatus, ...] = ()  # As they were when all was met.
    given: tuple[TreeNode, ...] = ()  # Their roots, without those that were skipped.


class Waiter:
    def __init__(self, engine: Engine, terms: Terms, progress: Callable[[dict[str, list[Finding]]], None]) -> None:
        """From now on it misses nothing, so an apply can come between this and `run`."""
        self._engine = engine
        self._terms = terms
        self._progress = progress
        self._history = WaitHistory(engine, keeps_pods=terms.goal == "terminated")
        self._created = asyncio.get_running_loop().time()
        self._deadline = self._created
        self._changed: float | None = None
        self._soak_began: float | None = None
        self._has_read_baselines = False
        self._is_followed: Choice | None = None  # Set once the wait has failed and goes on.
        self._excused: dict[tuple[str, str], int] = {}
        self._lasted: list[Finding] = []
        self._pins: dict[Identity, Applied] = {}
        self._ready_since: dict[Identity, float] = {}  # Of the pinned objects that are ready now.
        self._applied_uids: set[str] = set()
        self._has_changed_a_custom_resource = False
        self._skips: dict[Skip, Target] = {}
        self._pods: dict[str, dict[str, TreeNode]] = defaultdict(dict)  # All that each spec has listed, as last seen.
        self._since: dict[tuple[str, ...], float] = {}  # When each present finding was first made.
        self._next_conclusion = math.inf  # When the first of them will have lasted for its time.
        self._has_news = asyncio.Event()
        self._findings: dict[str, Finding] = {}
        self._notices: list[str] = []
        self._unready: list[Unready] = []
        self._first_unready: dict[str, Template | None] = {}  # By UID: its template when it was first not ready.
        self._refused: set[Skip] = set()
        self._comparisons = Comparisons(engine.inspector, {})
        self._edits: dict[Identity, Edit] = {}
        self._applied_keys: dict[Identity, frozenset[str]] = {}
        self.namespaces_seen: set[str] = set()  # Those in which there has been an object.
        engine.events.subscribe(lambda _: self._has_news.set())
        if terms.following:
            engine.follow_errors(terms.following)

    def statuses(self) -> list[SpecStatus]:
        """As this wait takes them."""
        statuses = self._engine.statuses()
        return list(map(as_a_soak_sees_it, statuses)) if self._terms.soak else statuses

    async def read_baselines(self) -> None:
        """For a soak, before a rollout takes the old pods away. A pod that is replaced first may go at once."""
        if self._terms.soak and not self._has_read_baselines:
            self._has_read_baselines = True
            await self._engine.settled()
            await self._engine.inspector.count_errors(self._engine.statuses(), _SECONDS_TO_COUNT, with_callers=False)

    async def run(self, applied: Sequence[Applied] = (), manifests: Mapping[str, Sequence[Manifest]] = {}) -> Result:
        """What was `applied` must become ready as it is, and not be replaced first. What was refused is left out.

        The objects are compared with `manifests`, which are by the name of their spec.
        """
        self._comparisons = Comparisons(self._engine.inspector, manifests)
        self._edits = {each.ref.identity: each.edit for each in applied if each.edit}
        self._applied_keys = {each.ref.identity: each.keys for each in applied if each.keys is not None}
        self._refused = {skips_of(each.ref)[0] for each in applied if not each.went_through}
        applied = [each for each in applied if each.went_through]
        self._pins = {each.ref.identity: each for each in applied}
        self._applied_uids = {each.ref.uid for each in applied}
        changed = (each.ref for each in applied if each.outcome is Outcome.CONFIGURED)
        self._has_changed_a_custom_resource = any(map(is_custom, changed))
        now = asyncio.get_running_loop().time()
        self._changed = now if any(each.outcome is not Outcome.UNCHANGED for each in applied) else None
        self._deadline = now + self._terms.timeout
        code = await self._wait()
        return self._result(await self._soak() if self._terms.soak and not code else code)

    async def _soak(self) -> int:
        """Its end is judged as the first wait's was, in the time that this had left, and on the very latest counts."""
        self._soak_began = asyncio.get_running_loop().time()
        self._deadline += self._terms.soak + _SECONDS_TO_COUNT
        if code := await self._wait():
            return code
        await self._engine.inspector.count_errors(self._engine.statuses(), _SECONDS_TO_COUNT)
        await self._engine.settled()
        return await self._wait()

    @property
    def _soak_left(self) -> float:
        """Once the wait has failed, the rest is followed only until it is ready."""
        if self._soak_began is None or self._is_followed:
            return 0
        return max(0, self._soak_began + self._terms.soak - asyncio.get_running_loop().time())

    async def go_on(self, is_followed: Choice) -> Result:
        """After a failure, waits out the time that is left for the roots that are chosen."""
        self._is_followed = is_followed
        return self._result(await self._wait())

    def _result(self, code: int) -> Result:
        failed = set(map(id, self._lasted))  # Findings in two clusters may be equal.
        unready = tuple(replace(each, has_failed=id(each.finding) in failed) for each in self._unready)
        statuses = tuple(self.statuses())
        given = tuple(root for status in statuses for root in given_roots(status, self._facts(status)))
        return Result(code, self._findings, tuple(dict.fromkeys(self._notices)), unready, statuses, given)

    async def _wait(self) -> int:
        with suppress(TimeoutError):
            async with asyncio.timeout_at(self._deadline if self._terms.timeout else None):
                await self._engine.synced.wait()
                self._skips = {await self._resolve(target): target for target in self._terms.skip}
                await self.read_baselines()
                if not self._terms.timeout:
                    await self._engine.settled()
                while (code := await self._compare_and_look()) is None:
                    if not self._terms.timeout:
                        raise TimeoutError
                    await self._rest()
                return code
        if self._terms.rolls_back and self._terms.timeout and self._findings and self._outage():
            return await self._look_after_the_outage()
        is_cut_off = self._outage() or not self._engine.connections
        return 3 if is_cut_off else 124

    async def _rest(self) -> None:
        """Time alone can change a finding, with no event. The last look comes just before the deadline."""
        loop = asyncio.get_running_loop()
        roots = sum(len(status.roots) for status in self._engine.statuses())
        now = loop.time()
        last_look = self._deadline - _LOOK_SECONDS
        soak_ends = now + self._soak_left if self._soak_left else math.inf
        soonest = min(now + roots * _SECONDS_FOR_EACH_ROOT, last_look)
        idle_until = now + min(roots * _IDLE_SECONDS_FOR_EACH_ROOT, _MOST_IDLE_SECONDS)
        latest = min(idle_until, self._next_conclusion, soak_ends, last_look)
        await asyncio.sleep(max(_LOOK_SECONDS, soonest - now))
        if latest > loop.time():
            await happens_within(self._has_news, latest - loop.time())

    async def _look_after_the_outage(self) -> int:
        """A brief outage at the deadline must not leave a bad revision live."""
        with suppress(TimeoutError):
            async with asyncio.timeout(UNATTENDED.seconds):
                while (code := await self._compare_and_look()) is None and self._outage():  # noqa: ASYNC110
                    await asyncio.sleep(_LOOK_SECONDS)
                return 124 if code is None else code
        return 3

    async def _resolve(self, target: Target) -> Skip:
        """A kind that the cluster lacks is a good reason to skip an object, so it is then taken as written."""
        for place in self._engine.places[:1]:
            with suppress(KdtuiError):
                kind = await self._engine.inspector.kind(place.context, target.kind)
                return kind.group, kind.name.lower(), target.name
        return "*", target.kind.lower().partition(".")[0], target.name

    def _outage(self) -> str | None:
        return next((connection.problem for connection in self._engine.connections if connection.problem), None)

    async def _compare_and_look(self) -> int | None:
        self._has_news.clear()
        if not self._outage():
            await self._comparisons.update(self._engine.statuses())
        return self._look()

    def _look(self) -> int | None:
        """The exit code, once there is one."""
        statuses = [status for status in self.statuses() if status.state is not SpecState.DISABLED]
        facts = {status.name: self._facts(status) for status in statuses}
        for status in statuses:
            self.namespaces_seen.update(root.ref.namespace for root in status.roots if root.entry.object)
            if obstacle := _why_it_cannot_be_checked(status, facts[status.name]):
                message, code = obstacle
                self._findings = {status.name: Finding(Outlook.LOST, message)}
                return code
        self._unready = []
        found = {status.name: self._judge(status, facts[status.name]) for status in statuses}
        if statuses and not any(found.values()) and not self._is_followed:
            raise InputError("--skip leaves nothing to wait for.")
        self._findings = {name: worst_finding(findings) for name, findings in found.items() if findings}
        self._notices = [notice for findings in found.values() for finding in findings for notice in finding.notices]
        self._notices += self._idle_skips(statuses)
        self._progress({f"the rest of {name}": each for name, each in found.items()} if self._is_followed else found)
        return self._conclude(statuses, found)

    def _facts(self, status: SpecStatus) -> WaitFacts:
        now = self._engine.clock(status.context)
        loop_time = asyncio.get_running_loop().time()
        skipped = self._skips.keys() | self._refused
        given = [root for root in status.roots if not skipped or skipped.isdisjoint(skips_of(root.ref))]
        comparisons = self._comparisons.of(status)
        return WaitFacts(
            now=now,
            began=now - timedelta(seconds=loop_time - (self._soak_began or self._created)),
            changed=None if self._changed is None else now - timedelta(seconds=loop_time - self._changed),
            deadline=now + timedelta(seconds=min(self._deadline - loop_time, _A_DAY) - _SECONDS_TO_SPARE),
            excused=self._excused,
            ended_after_ready=self._history.ended_after_ready,
            awaits_probes=self._terms.settle is None,
            is_soaking=self._soak_began is not None,
            has_targets=bool(status.spec.targets),
            yet_to_come=yet_to_come(given),
            starts=crashes.starts_among(given),
            deployed=latest_deploy(status.roots),
            crashes=self._terms.crashes or (None if self._soak_began is None else 1),
            patience=self._terms.patience,
            must_be_applied=self._terms.goal == "applied",
            comparisons=comparisons,
            edits=self._edits,
            keys=self._applied_keys | {name: each.keys for name, each in comparisons.items() if each.keys is not None},
            declared=Declared(status.spec),
            is_named=bool(status.named_roots),
            pins=self._pins,
            seen=self._applied_uids & self._history.seen,
            job_outcomes=self._history.job_outcomes,
            roots={root.ref.uid for root in status.roots},
            skipped=skipped,
        )

    def _judge(self, status: SpecStatus, facts: WaitFacts) -> list[Finding]:
        if outage := self._outage():  # Nothing is concluded from stale data.
            return [Finding(Outlook.OPEN, outage)]
        if status.problem:
            return [Finding(Outlook.OPEN, status.problem.message)]
        if self._terms.goal == "deleted":
            return ending.deletion(status, facts)
        if self._terms.goal == "terminated":
            pods = self._pods[status.name]
            for sighting in (*self._history.statuses_at_endings.pop(status.name, ()), status):
                pods |= {node.ref.uid: node for node in given_pods(sighting, facts)}
            return ending.termination(status, facts, pods, self._history.endings, self._terms.container)
        return self._readiness(status, facts) if status.roots or self._is_followed else [nothing_matches(status)]

    def _readiness(self, status: SpecStatus, facts: WaitFacts) -> list[Finding]:
        roots = given_roots(status, facts)
        if is_followed := self._is_followed:
            roots = [root for root in roots if is_followed(status.context, root)]
        findings = []
        for root in roots:
            self._excused |= crashes.excused_runs(root, facts)
            finding = readiness(root, facts)
            findings.append(finding)
            if finding.outlook is not Outlook.MET:
                template = root.entry.resource.template
                is_another = self._first_unready.setdefault(root.ref.uid, template) != template
                self._unready.append(Unready(status.context, root, finding, may_be_a_fix=is_another))
            else:
                self._first_unready.pop(root.ref.uid, None)
            has_restarted = status.name in self._history.restarted_specs
            self._unpin_once_settled(root.ref, is_ready=finding.outlook is Outlook.MET and not has_restarted)
        if any(finding.outlook is not Outlook.MET for finding in findings):
            return findings
        tops = (top for root in roots for top in root.tops if not facts.skips(top.ref))
        serving = (top for top in tops if not top.ref.is_a(kinds.SERVICE, kinds.JOB, kinds.CRON_JOB))
        warnings_of = partial(self._engine.inspector.all_warnings, status.context)
        probes = first_probes((node for top in serving for node in top.walk()), warnings_of)
        soaking = f"ready; soaking for {spelled_out(timedelta(seconds=self._terms.soak))}"
        to_come = [Finding(Outlook.MET, soaking, is_untested=True)] if self._soak_left else []
        return [*to_come, *untested(probes, facts), *findings]

    def _unpin_once_settled(self, ref: Ref, *, is_ready: bool) -> None:
        """Only then may a later deploy replace it, since a pod with no probe is ready until it crashes.

        A soak is of the revision that was applied, to its end.
        """
        name = ref.identity
        pin = self._pins.get(name)
        if not pin or ref.is_a(kinds.JOB):  # A Job's outcome is told apart by its UID.
            return
        if not is_ready:
            self._ready_since.pop(name, None)
            return
        now = asyncio.get_running_loop().time()
        ready_for = now - self._ready_since.setdefault(name, now)
        if not pin.template or (ready_for >= self._terms.seconds_to_settle and not self._terms.soak):
            del self._pins[name]

    def _idle_skips(self, statuses: Sequence[SpecStatus]) -> list[str]:
        if not self._terms.skip:
            return []
        nodes = [node for status in statuses for root in status.roots for node in root.walk()]
        awaited = (node.verdict.diagnosis.awaits for node in nodes if node.verdict.diagnosis)
        matching = {skip for ref in (*(node.ref for node in nodes), *filter(None, awaited)) for skip in skips_of(ref)}
        return [f"--skip {target} matches nothing." for skip, target in self._skips.items() if skip not in matching]

    def _conclude(self, statuses: Sequence[SpecStatus], found: dict[str, list[Finding]]) -> int | None:
        now = asyncio.get_running_loop().time()
        earlier, self._since = self._since, {}
        self._lasted = []
        has_settled = bool(statuses)
        dead_ends = []
        due_times = [math.inf]
        for status in statuses:
            findings = found[status.name]
            due = []
            for finding in (each for each in findings if each.outlook not in (Outlook.MET, Outlook.OPEN)):
                key = (status.name, finding.outlook.name, *finding.key)
                age = now - self._since.setdefault(key, earlier.get(key, now))
                if finding.outlook is Outlook.DEAD_END:
                    dead_ends.append(finding)
                    has_settled &= age >= _CONFIRM_SECONDS or not self._terms.timeout
                if (overdue := age - self._borne_for(finding)) >= 0:
                    due.append((overdue, finding))
                due_times.append(now + _CONFIRM_SECONDS - age if age < _CONFIRM_SECONDS else now - overdue)
            if lasted := self._beyond_doubt(status, due):
                self._findings[status.name] = lasted[0]
                self._lasted += lasted
            if all(finding.outlook <= Outlook.DEAD_END for finding in findings):
                # However brief, a restart starts the settling over.
                began = now if status.name in self._history.restarted_specs else earlier.get((status.name,), now)
                self._since[status.name,] = began
                settles_at = began + self._settling_time(status)
                due_times += [settles_at] if settles_at > now else []
                has_settled &= not findings or now >= settles_at
                has_settled &= not any(finding.is_untested for finding in findings)
            else:
                has_settled = False
        self._history.restarted_specs.clear()
        self._next_conclusion = min(due_times)
        if self._lasted:
            return self._lasted[0].exit_code
        if not has_settled:
            return None
        return min((dead_end.exit_code for dead_end in dead_ends), default=0)

    def _beyond_doubt(self, status: SpecStatus, overdue: list[tuple[float, Finding]]) -> list[Finding]:
        """Of findings that have outlasted their time by so many seconds, those that no answer on its way may excuse."""

        def is_in_doubt(seconds: float, finding: Finding) -> bool:
            pod = finding.blocker.ref if finding.blocker and finding.blocker.pod else None
            may_wait = bool(self._terms.timeout) and seconds < _SECONDS_FOR_AN_ANSWER
            return may_wait and pod is not None and self._engine.inspector.awaits_an_answer(status.context, pod)

        return [finding for seconds, finding in overdue if not is_in_doubt(seconds, finding)]

    def _borne_for(self, finding: Finding) -> float:
        if finding.outlook is not Outlook.LOST:
            return finding.patience if self._terms.timeout else float("inf")
        return _CONFIRM_SECONDS if self._terms.timeout else 0

    def _settling_time(self, status: SpecStatus) -> float:
        """Pods can crash, and a custom resource's status may be that of before the apply. Nothing else needs time."""
        may_yet_fail = status.expected or self._has_changed_a_custom_resource
        return self._terms.seconds_to_settle if may_yet_fail else 0


def _why_it_cannot_be_checked(status: SpecStatus, facts: WaitFacts) -> tuple[str, int] | None:
    """A message and an exit code. Its pods alone cannot tell whether a named object is done."""
    if status.problem:
        return (status.problem.message, status.problem.exit_code) if status.problem.exit_code else None
    for root in status.named_roots:
        is_unreadable = root.entry.presence is Presence.UNREADABLE or isinstance(root.entry.object, Undecodable)
        if is_unreadable and not facts.skips(root.ref):
            return root.entry.note, 3
    return None
