"""`kdtui logs`: merged logs that follow pods as they come and go."""

import sys
from argparse import Namespace

from msgspec.structs import replace

from kdtui.cli.headless import first_sync, run_headless, tell_of_missing_features
from kdtui.cli.output.events import describe
from kdtui.cli.output.log_format import LogFormat, parse_zone, pattern_filter
from kdtui.cli.output.log_printer import LogPrinter
from kdtui.cli.output.log_selection import MOST_AROUND, Selection
from kdtui.cli.output.streams import wants_colour
from kdtui.cli.output.writer import until_interrupted
from kdtui.cli.session_options import session_options
from kdtui.model import events
from kdtui.model.errors import InputError
from kdtui.model.health.wording import cause_of
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.logs.lines import MOST_ON_A_NODE, LogOptions
from kdtui.model.logs.record import Level
from kdtui.model.patterns import parse_pattern
from kdtui.model.time import parse_duration
from kdtui.model.tree import SpecStatus
from kdtui.session.session import Session

_MOST_PODS = 500


def run(arguments: Namespace) -> int:
    wanted = _log_options(arguments)
    selection = _selection(arguments)
    options = session_options(arguments)
    layout = LogFormat(
        output=arguments.output,
        timestamps=arguments.timestamps,
        namespaces=arguments.all_namespaces or bool(options.more_namespaces),
        has_times=not arguments.local,
        terminal=sys.stdout.isatty(),
        colour=wants_colour(sys.stdout) if arguments.color == "auto" else arguments.color == "always",
        highlights=tuple(map(parse_pattern, arguments.highlight)),
        zone=parse_zone(arguments.timezone) if arguments.timezone else None,
    )
    printer = LogPrinter(layout, selection, follow=wanted.follow, quiet=arguments.only_log_lines)

    async def command(session: Session) -> int:
        if not session.has_logs:
            raise InputError("This saved cluster has no logs. One from kubectl cluster-info dump has.")
        return await printer.run(_Follower(session, wanted, printer).run(), session.engine.clock)

    options = replace(options, logs=wanted, log_sink=printer.print)
    return run_headless(options, command, printer.writer.notice)


def _log_options(arguments: Namespace) -> LogOptions:
    has_own_limit = arguments.max_log_requests is not None
    if arguments.tail < -1 or (has_own_limit and arguments.max_log_requests < 1):
        raise InputError("--tail takes -1 or more, and --max-log-requests 1 or more.")
    if arguments.local and (arguments.timestamps or arguments.since):
        raise InputError("A dump's lines have no times, so -t and --since cannot be used with --local.")
    return LogOptions(
        tail=None if arguments.tail == -1 else arguments.tail,
        since=parse_duration(arguments.since) if arguments.since else None,
        follow=arguments.follow and not (arguments.previous or arguments.local or arguments.replay),
        previous=arguments.previous,
        admits=pattern_filter(arguments.container, arguments.exclude_container) or (lambda name: True),
        admits_pod=pattern_filter([], arguments.exclude_pod) or (lambda name: True),
        most_pods=arguments.max_log_requests if has_own_limit else _MOST_PODS,
        most_on_a_node=None if has_own_limit else MOST_ON_A_NODE,
    )


def _selection(arguments: Namespace) -> Selection:
    if not 0 <= arguments.around <= MOST_AROUND:
        raise InputError(f"--around takes 0 to {MOST_AROUND:,}.")
    if arguments.around and not (arguments.include or arguments.level):
        raise InputError("--around needs -i or --level, to select the lines that it goes around.")
    return Selection(
        is_included=pattern_filter(arguments.include, []),
        is_allowed=pattern_filter([], arguments.exclude),
        level=Level[arguments.level.upper()] if arguments.level else None,
        around=arguments.around,
    )


class _Follower:
    """Comments on what happens beside the lines, and decides when to end."""

    def __init__(self, session: Session, wanted: LogOptions, printer: LogPrinter) -> None:
        self._session = session
        self._engine = session.engine
        self._wanted = wanted
        self._printer = printer
        self._is_capped = False
        self._is_stale = False
        tell_of_missing_features(session, printer.say)
        session.events.subscribe(self._comment)

    async def run(self) -> int:
        code = await first_sync(self._session, self._printer.writer.notice)
        code = max(code, self._explain_silence())
        can_go_on = code <= 1 or self._engine.is_serving  # With 1, the missing workload may yet appear.
        if self._wanted.follow and can_go_on and not self._logs_have_failed:
            await until_interrupted()
        await self._engine.logs_drained()
        if self._logs_have_failed:
            return 3
        lacks_previous = self._wanted.previous and not self._printer.has_had_lines and not code
        if unrecorded := self._unrecorded():
            self._printer.say(f"The recording has no lines of {', '.join(unrecorded)}: none came, or none were read.")
        elif lacks_previous and self._wanted.since:
            self._printer.say("No previous run has lines that are so recent. Leave out --since for earlier ones.")
        elif lacks_previous:
            self._printer.say(
                "No container has a previous run with any lines. Leave out --previous for the current one."
            )
        return 1 if lacks_previous else code

    def _unrecorded(self) -> list[str]:
        """The specs whose pods may well have logged, though a replay shows nothing."""
        player = self._session.player
        if not player:
            return []
        return [
            status.name
            for status in self._engine.statuses()
            if any(map(_has_run, _pods(status)))
            and not any(player.index.has_lines(status.context, listed.node.ref) for listed in status.pods)
        ]

    @property
    def _logs_have_failed(self) -> bool:
        return any(note.feature == events.LOGS for note in self._session.events.notes)

    def _comment(self, event: events.Event) -> None:
        is_synced = self._engine.synced.is_set()
        match event:
            case events.Connection() if is_synced and bool(event.problem) != self._is_stale:
                self._is_stale = bool(event.problem)
                self._printer.say(describe(event))
            case events.Warned() | events.RolledOn() if not self._printer.quiet:
                ref = event.subject.ref
                is_excluded = ref.kind == "Pod" and not self._wanted.admits_pod(ref.name)
                if event.time >= self._engine.launched(event.subject.context) and not is_excluded:
                    self._printer.say(describe(event, with_namespace=bool(self._session.workspace.more_namespaces)))
            case events.Changed() | events.Synced() if is_synced and self._wanted.follow:
                self._mention_cap()

    def _mention_cap(self) -> None:
        followed, pods = self._engine.log_coverage
        if followed < pods and not self._is_capped:
            advice = "Narrow the target, or raise --max-log-requests."
            if nodes := self._engine.crowded_nodes:
                advice = (
                    f"Following more than {MOST_ON_A_NODE} containers on node {nodes[0]} could keep pods from "
                    f"starting there. Narrow the target, or lift that limit with --max-log-requests {pods}."
                )
            self._printer.say(f"Following {followed:,} of {pods:,} pods. {advice}")
        self._is_capped = followed < pods

    def _explain_silence(self) -> int:
        statuses = self._engine.statuses()
        pods = [pod for status in statuses for pod in _pods(status)]
        admitted = [pod for pod in pods if self._wanted.admits_pod(pod.metadata.name)]
        if pods and not admitted:
            self._printer.say("--exclude-pod leaves out every pod.")
            return 1
        names = {container.name for pod in admitted for container in pod.containers}
        if names and not any(map(self._wanted.admits, names)):
            self._printer.say(f"No container matches. There are: {', '.join(sorted(names))}.")
            return 1
        for status in statuses:
            if cause_of(status.verdict) and status.pods and not any(map(_has_run, _pods(status))):
                self._printer.say(f"{status.name} has no logs yet: {cause_of(status.verdict)}")
        return 0


def _pods(status: SpecStatus) -> list[Pod]:
    return [listed.node.pod for listed in status.pods if listed.node.pod]


def _has_run(pod: Pod) -> bool:
    return any(container.runs for container in pod.statuses)
