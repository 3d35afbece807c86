"""A recording in memory, sorted by what each part is needed for."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from operator import attrgetter

from msgspec import Struct, field

from kdtui.cluster.recording import records
from kdtui.cluster.recording.records import Record
from kdtui.model.kubernetes.kinds import EVENT, Kind
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.timeline.entries import order_of

Step = (
    records.Sighting
    | records.Listing
    | records.Skew
    | records.Connection
    | records.Action
    | records.EarlierCrash
    | records.Happened
    | records.Noted
    | records.Errors
    | records.View
)
"""A record that must be played in its turn."""
Name = tuple[str, str, str, str]  # Group, kind, namespace and name.
ContainerName = tuple[str, str, str]  # Namespace, pod and container.


class Stream(Struct):
    """One container's followed log."""

    pod: records.FollowedPod
    container: str
    parts: list[records.LogLines] = field(default_factory=list)


class ClusterIndex(Struct):
    kinds: dict[tuple[str, str], Kind] = field(default_factory=dict)  # By group and name.
    listings: dict[str, list[records.Listing]] = field(default_factory=dict)  # By kind. Only the first of each query.
    relistings: list[records.Listing] = field(default_factory=list)  # All those by label, which no watch follows.
    reads: dict[Name, list[records.Sighting | records.Absence]] = field(default_factory=dict)
    pods: dict[str, records.FollowedPod] = field(default_factory=dict)  # By UID, like the next.
    sighted: set[str] = field(default_factory=set)
    streams: dict[tuple[str, str], Stream] = field(default_factory=dict)  # By UID and container.
    log_reads: dict[ContainerName, list[records.LogRead]] = field(default_factory=dict)
    _listed: set[object] = field(default_factory=set)

    def add(self, record: Record) -> None:
        match record:
            case records.LogLines():
                if stream := self.streams.get((record.uid, record.container)):
                    stream.parts.append(record)
                elif pod := self.pods.get(record.uid):
                    self.streams[record.uid, record.container] = Stream(pod, record.container, [record])
            case records.FollowedPod():
                self.pods[record.ref.uid] = record
            case records.LogRead():
                self.log_reads.setdefault((record.namespace, record.pod, record.container), []).append(record)
            case records.KindInUse():
                self.kinds[record.group, record.kind] = record.as_kind
            case records.Absence(ref=ref) | records.Sighting(ref=ref, asked_for=True):
                self.reads.setdefault((ref.group, ref.kind, ref.namespace, ref.name), []).append(record)
            case records.Sighting():
                self.sighted.add(record.ref.uid)
            case records.Listing():
                self._add_listing(record)

    def _add_listing(self, listing: records.Listing) -> None:
        query = (listing.api_version, listing.kind, listing.namespace, listing.fields, listing.labels)
        if (query, listing.metadata_only) not in self._listed:
            self._listed.add((query, listing.metadata_only))
            self.listings.setdefault(listing.kind, []).append(listing)
        if listing.labels:
            self.relistings.append(listing)


class RecordingIndex:
    def __init__(self, started: datetime, found: Iterable[Record]) -> None:
        self.started = started
        self.begins = 0.0  # When it first has a whole picture.
        self.ends = 0.0
        self.skew = 0.0  # Of the first cluster, as it was last known.
        self.steps: list[Step] = []
        self.marks: list[records.Mark] = []
        self.views: list[records.View] = []
        self._specs: list[records.RecordedSpec] = []
        self.clusters: dict[str, ClusterIndex] = {}
        for record in sorted(found, key=attrgetter("time")):
            self.ends = record.time
            self._add(record)
        self.steps.sort(key=_turn_of)

    def time_at(self, seconds: float) -> datetime:
        """On the server's clock."""
        return self.started + timedelta(seconds=seconds + self.skew)

    def specs_in(self, view: records.View) -> list[records.RecordedSpec]:
        """Each as it last was before the next view."""
        end = next((later.time for later in self.views if later.time > view.time), float("inf"))
        latest = {spec.name: spec for spec in self._specs if spec.time < end}
        return [latest[name] for name in view.specs if name in latest]

    def has_lines(self, context: str, pod: Ref) -> bool:
        cluster = self.clusters[context]
        return pod.uid in cluster.pods or any(name[:2] == (pod.namespace, pod.name) for name in cluster.log_reads)

    def has_left_out(self, name: str) -> bool:
        """The recording has no object with this in its name, but it skipped objects that no spec used."""
        sightings = [step.ref for step in self.steps if isinstance(step, records.Sighting)]
        listings = (step for step in self.steps if isinstance(step, records.Listing) and step.kind != EVENT.name)
        is_partial = not {uid for listing in listings for uid in listing.uids} <= {ref.uid for ref in sightings}
        targets = (target for spec in self._specs for target in (*spec.targets, *spec.manifest_objects))
        names = [*(ref.name for ref in sightings), *(target.name for target in targets)]
        return is_partial and not any(name in known for known in names)

    def forget_after(self, seconds: float) -> None:
        """The questions that were first answered later."""
        for cluster in self.clusters.values():
            for kind, listings in cluster.listings.items():
                cluster.listings[kind] = [listing for listing in listings if listing.time <= seconds]
            cluster.relistings = [listing for listing in cluster.relistings if listing.time <= seconds]
            cluster.reads = {name: reads for name, reads in cluster.reads.items() if reads[0].time <= seconds}

    def _add(self, record: Record) -> None:
        if isinstance(record, records.OfACluster):
            if record.context not in self.clusters:
                self.clusters[record.context] = ClusterIndex()
            self.clusters[record.context].add(record)
        match record:
            case records.LogLines() | records.Sighting(asked_for=True):
                return  # Neither is a step. They come first, since nearly all records are log lines.
            case records.Synced():
                self.begins = self.begins or record.time
            case records.Mark():
                self.marks.append(record)
            case records.RecordedSpec():
                self._specs.append(record)
            case records.View():
                self.views.append(record)
            case records.Skew() if record.context == next(iter(self.clusters)):
                self.skew = record.seconds
        if isinstance(record, Step):
            self.steps.append(record)


def _turn_of(step: Step) -> tuple[object, ...]:
    """All that had happened before the recording bears the time of its start, and is played in its own order."""
    return (step.time, *order_of(step.at, step.sort)) if isinstance(step, records.Happened) else (step.time,)
