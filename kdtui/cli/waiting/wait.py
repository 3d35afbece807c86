"""Waits, shows how it is going, and explains a failure."""

from argparse import Namespace
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from kdtui.cli.waiting.postmortem import postmortem, stories_of_worse
from kdtui.cli.waiting.progress import Progress
from kdtui.cli.waiting.report import Report
from kdtui.cli.waiting.rollback import Rollbacks
from kdtui.discovery.engine import Engine
from kdtui.discovery.interruption import Interrupted
from kdtui.discovery.waiter import Choice, Result, Terms, Waiter
from kdtui.model.errors import InputError
from kdtui.model.events import WaitFailed
from kdtui.model.health.lookup import Obstacle
from kdtui.model.health.waiting.findings import Outlook
from kdtui.model.health.wording import why_uncompared
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.log_errors import Basis
from kdtui.model.operations import targets
from kdtui.model.operations.applied import Applied, Manifest
from kdtui.model.spec import Target
from kdtui.model.text import counted
from kdtui.model.time import parse_duration

_NOTHING_WAS_THERE = "Nothing was there when the wait began. If that is a surprise, check the name and the namespace."


def terms_of(arguments: Namespace) -> Terms:
    has_manifests = bool(arguments.filename or arguments.kustomize) and not (arguments.local or arguments.replay)
    goal = arguments.goal or ("applied" if has_manifests else "ready")
    if arguments.container and goal != "terminated":
        raise InputError("-c goes with --for terminated.")
    if arguments.crashes is not None and arguments.crashes < 1:
        raise InputError("--crashes takes 1 or more.")
    if arguments.rollback and goal not in ("ready", "applied"):
        raise InputError("--rollback goes with --for ready or --for applied.")
    timeout, soak = parse_duration(arguments.timeout).total_seconds(), _seconds(arguments.soak) or 0
    if soak and goal not in ("ready", "applied"):
        raise InputError("--soak goes with --for ready or --for applied.")
    if soak and (not timeout or arguments.local):
        raise InputError("--soak watches for a while, so it goes with neither --timeout 0 nor --local.")
    return Terms(
        soak=soak,
        rolls_back=arguments.rollback,
        goal=goal,
        container=arguments.container,
        timeout=timeout,
        settle=_seconds(arguments.settle),
        patience=_seconds(arguments.patience),
        crashes=arguments.crashes,
        skip=tuple(map(Target.parse, arguments.skip)),
    )


def _seconds(duration: str | None) -> float | None:
    return None if duration is None else parse_duration(duration).total_seconds()


class Wait:
    def __init__(self, engine: Engine, terms: Terms, report: Report) -> None:
        """From now on it misses nothing, so an apply can come between this and `run`."""
        self._engine = engine
        self._terms = terms
        self._report = report
        self._progress = Progress(terms)
        self._waiter = Waiter(engine, terms, self._progress.show)
        self._result: Result | None = None
        self._failing_before: set[Ref] = set()
        self._unchanged: set[str] = set()  # The UIDs of the workloads whose pods the apply has left alone.

    @property
    def namespaces_seen(self) -> set[str]:
        return self._waiter.namespaces_seen

    async def look_before_the_apply(self) -> None:
        """So that it is known which workloads and revisions work, should one be rolled back, and what they log."""
        self._failing_before = {
            root.ref for status in self._engine.statuses() for root in status.roots if root.is_broken
        }
        await self._waiter.read_baselines()

    async def run(self, applied: Sequence[Applied] = (), manifests: Mapping[str, Sequence[Manifest]] = {}) -> int:
        """Raises `Interrupted`, with the report holding the objects as they are then."""
        self._unchanged = {each.ref.uid for each in applied if not each.changes_pods}
        try:
            async with self._engine.interruption.cuts_short():
                result = self._result = await self._verdict(applied, manifests)
        except Interrupted:
            self._report.statuses = self._engine.statuses()
            raise
        if self._terms.rolls_back and result.exit_code in (1, 124):
            await Rollbacks(self._engine, self._terms, applied, self._failing_before, self._report).after(
                result, self._go_on
            )
        elif self._terms.rolls_back and result.exit_code:
            self._report.notice("Nothing is rolled back, since the workloads could not be checked.")
        return result.exit_code

    def tell_of_success(self) -> None:
        assert self._result
        if self._terms.goal == "deleted" and not self._progress.had_to_wait:
            self._report.notice(_NOTHING_WAS_THERE)
        worse = {status.name for status in self._result.statuses if status.verdict.is_worse}
        for name, finding in self._result.findings.items():
            self._report.show(f"{name}: {finding.message}{', but worse than before' if name in worse else ''}")

    async def _go_on(self, is_followed: Choice) -> Result:
        try:
            async with self._engine.interruption.cuts_short():
                return await self._waiter.go_on(is_followed)
        finally:
            self._progress.erase()

    async def _verdict(self, applied: Sequence[Applied], manifests: Mapping[str, Sequence[Manifest]]) -> Result:
        try:
            result = await self._waiter.run(applied, manifests)
        finally:
            self._progress.erase()
        for message in result.notices:
            self._report.notice(message)
        for name, finding in result.findings.items():
            if result.exit_code and finding.outlook is not Outlook.MET:
                self._engine.events.publish(WaitFailed(name, finding.message))
        for message in await postmortem(self._engine, self._terms, result) if result.exit_code else ():
            self._report.failure(message)
        for message in await stories_of_worse(self._engine, result):
            self._report.notice(message)
        self._report.statuses = self._waiter.statuses() if result.exit_code else result.statuses
        return self._with_what_the_soak_could_not_tell(result) if self._terms.soak and not result.exit_code else result

    def _with_what_the_soak_could_not_tell(self, result: Result) -> Result:
        """With no baseline or no traffic it has still seen no crash. Logs that cannot be read leave it unchecked."""
        exit_code = 0
        for workload in targets.topmost(targets.WITH_REVISIONS, result.given):
            errors = workload.verdict.errors
            if errors and errors.basis is Basis.UNREAD and errors.obstacle != Obstacle.TOO_MANY.name:
                self._report.failure(f"{workload.ref} cannot be checked: {why_uncompared(errors)}.")
                exit_code = 3
            elif errors and why_uncompared(errors) and workload.ref.uid not in self._unchanged:
                self._report.notice(f"{workload.ref}: the soak compared no errors, since {why_uncompared(errors)}.")
            if errors and errors.unread_callers:
                unread = counted(errors.unread_callers, "more workload")
                self._report.notice(f"{workload.ref}: {unread} may call it, but the soak had too many logs to read.")
        return replace(result, exit_code=exit_code)
