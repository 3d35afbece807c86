"""Opens a recording as a session's clusters, with the specs and the place that it had."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime

from msgspec.structs import replace

from kdtui.cluster.protocol import Cluster, Context
from kdtui.cluster.recording.index import RecordingIndex
from kdtui.cluster.recording.reader import Contents, read_recording
from kdtui.cluster.recording.records import LIMIT, Action, End, Thinned, View
from kdtui.cluster.recording.replayed_cluster import ReplayClock, ReplayedCluster
from kdtui.config.workspace import Workspace
from kdtui.model.errors import InputError, did_you_mean
from kdtui.model.spec import ALL_NAMESPACES
from kdtui.model.time import parse_duration, parse_time, rfc3339
from kdtui.session.options import FromRecording, SessionOptions
from kdtui.session.recording.specs import restored
from kdtui.session.targets import choices_of

_MOST_FAILURES = 5
_PLAIN_NAME = re.compile(r"[a-z0-9-]+")  # Any other word may be a pattern.


class Recording:
    """Also the `Contexts` of its replay."""

    def __init__(self, source: FromRecording) -> None:
        contents = read_recording(source.path)
        index = RecordingIndex(contents.header.started, contents.records)
        if not index.views:
            reason = contents.flaw or "ended before kdtui had looked at anything"
            raise InputError(f"{contents.name} has nothing to show: it {reason}.")
        self.moment = _moment(source.at, index)
        if not source.may_move:  # Then nothing waits for an answer that lies ahead.
            index.forget_after(self.moment)
        self.index = index
        self.has_the_past = contents.header.has_the_past
        self.notices = [*_failed_actions(index, self.moment), *_what_is_missing(contents, index)]
        for view in index.views:
            for spec in index.specs_in(view):
                restored(spec)  # A damaged one is refused now, and not in the middle of the replay.
        self.clock = ReplayClock(index.started)
        self.clusters: dict[str, ReplayedCluster] = {}
        self.start_over()

    def start_over(self) -> None:
        self.clock.start_over()
        self.clusters = {name: ReplayedCluster(cluster, self.clock) for name, cluster in self.index.clusters.items()}

    def show(self, view: View, options: SessionOptions, workspace: Workspace) -> None:
        """What the options leave open is as it was in that view. A word may name a recorded spec."""
        specs = {spec.name: restored(spec) for spec in self.index.specs_in(view)}
        namespaces = (options.namespace, *options.more_namespaces) if options.namespace else view.namespaces
        targets = options.targets
        if targets:
            others = replace(targets, words=tuple(word for word in targets.words if word not in specs))
            choices = [*(specs[word] for word in targets.words if word in specs), *choices_of(others, ())]
        else:
            is_narrowed = options.namespace not in (None, ALL_NAMESPACES)
            choices = [spec for spec in specs.values() if not is_narrowed or spec.namespace in namespaces]
        workspace.show_instead(
            choices, options.context or view.context, namespaces, automatic=view.automatic and not targets
        )

    def check_has(self, words: Sequence[str]) -> None:
        """An object that the recording skipped would otherwise be reported as missing."""
        specs = {name for view in self.index.views for name in view.specs}
        for word in words:
            name = word.rpartition("/")[2]
            if word not in specs and _PLAIN_NAME.fullmatch(name) and self.index.has_left_out(name):
                raise InputError(f"The recording has only what its specs used, and nothing about {word}.")

    def names(self) -> Sequence[str]:
        return list(self.clusters)

    def find(self, name: str | None) -> Context:
        if name and name not in self.clusters:
            raise InputError(f'The recording has no context "{name}".{did_you_mean(name, self.clusters)}')
        first = self.index.views[0]
        return Context(name or first.context, first.namespaces[0])

    def kubectl_command(self, context: str) -> list[str]:
        return ["kubectl", "--context", context]

    async def open(self, context: Context) -> Cluster:
        return self.clusters[context.name]


def _failed_actions(index: RecordingIndex, moment: float) -> list[str]:
    """No object shows these, and they may be why the recording was kept."""
    failed = [step for step in index.steps if isinstance(step, Action) and step.failed and step.time <= moment]
    return [f"At {_to_the_second(action.at)}, {action.ref} was {action.words}" for action in failed[-_MOST_FAILURES:]]


def _what_is_missing(contents: Contents, index: RecordingIndex) -> Iterator[str]:
    name, last_record = contents.name, contents.records[-1]
    end = last_record if isinstance(last_record, End) else None
    nothing_later = f"It has nothing of what happened after {_to_the_second(index.time_at(index.ends))}."
    if contents.others:
        yield f"Of the recordings in that archive, this is the latest: {name}. Unpack it for the others."
    if end and end.at_the_limit:
        yield f"{name} reached the limit of {LIMIT}. {nothing_later}"
    elif end and contents.flaw:
        yield f"{name} {contents.flaw}, after its last record. It is whole, unless that has altered its last second."
    elif contents.flaw:
        yield f"{name} {contents.flaw}. {nothing_later}"
    elif contents.header.marks_its_end and not end:
        yield f"{name} was never finished, as when kdtui is killed or the disk is full. {nothing_later}"
    match next((record for record in reversed(contents.records) if isinstance(record, Thinned)), None):
        case Thinned(has_no_lines=True):
            yield f"{name} had no room for log lines. It has its objects and events, and the last lines of each crash."
        case Thinned():
            yield f"{name} lacks the oldest lines of the containers that logged most. A gap in each log shows where."


def _moment(at: str, index: RecordingIndex) -> float:
    """One before the first whole picture means that picture."""
    if not at:
        return index.ends
    time = parse_time(at)
    seconds = (time - index.time_at(0)).total_seconds() if time else _offset(at)
    if not -1 < seconds < index.ends + 1:
        start, end = (_to_the_second(index.time_at(edge)) for edge in (0, index.ends))
        raise InputError(f"--at {at} is outside the recording, which runs from {start} to {end}.")
    return min(max(seconds, index.begins), index.ends)


def _offset(text: str) -> float:
    try:
        return parse_duration(text.removeprefix("+")).total_seconds()
    except InputError:
        example = "Write a time like 2026-03-14T12:04:00Z, or an offset from the start like 90s."
        raise InputError(f'--at cannot read "{text}". {example}') from None


def _to_the_second(time: datetime) -> str:
    return rfc3339(time.replace(microsecond=0))
