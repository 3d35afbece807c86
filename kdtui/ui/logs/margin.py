"""What stands before each log line: its time, and whose it is."""

from collections import Counter

from msgspec import Struct, field
from rich.text import Text

from kdtui.model.health.wording import short_name
from kdtui.model.logs.lines import time_of
from kdtui.model.text import printable
from kdtui.session.history.log_buffer import Record, Track
from kdtui.ui.status_styles import pod_style
from kdtui.ui.widgets.styles import joined, plain


class LogMargin(Struct):
    timestamps: bool = False
    _labels: dict[Track, str] = field(default_factory=dict)
    _width: int = 0
    _names_namespaces: bool = False

    def label(self, tracks: set[Track]) -> None:
        """With no more of each name than tells it from the others in view."""
        containers = Counter(track.subject.ref.uid for track in tracks if track.container)
        several = len({track.subject.ref.uid for track in tracks}) > 1
        self._names_namespaces = len({track.subject.ref.namespace for track in tracks}) > 1
        self._labels = {}
        for track in tracks:
            pod = short_name(track.subject.ref.name) if several else ""
            container = track.container if containers[track.subject.ref.uid] > 1 else ""
            self._labels[track] = printable("/".join(filter(None, (self._namespace_of(track), pod, container))))

    def fit(self, most: int) -> None:
        self._width = min(max(map(len, self._labels.values()), default=0), most)

    def source_of(self, record: Record) -> bytes:
        """For text that leaves the dashboard: the pod's whole name and the container's, where there are several."""
        is_labelled = bool(self._labels.get(record.track))
        names = filter(None, (self._namespace_of(record.track), record.track.subject.ref.name, record.track.container))
        return f"{printable(' '.join(names))} ".encode() if is_labelled else b""

    def of(self, record: Record) -> Text:
        label = self._fitted(self._labels.get(record.track, ""))
        time = f"{time_of(record.raw).astimezone():%H:%M:%S.%f}"[:-3] + " " if self.timestamps else ""
        name = plain(f"{label} " if label else "", pod_style(record.track.subject.ref.name))
        return joined(plain(time, "muted"), name, gap="")

    def _namespace_of(self, track: Track) -> str:
        return track.subject.ref.namespace if self._names_namespaces else ""

    def _fitted(self, label: str) -> str:
        """The namespace may be all that tells two pods apart, so it keeps up to half of the width."""
        if len(label) <= self._width:
            return label.ljust(self._width)
        if not self._names_namespaces:
            return _end_of(label, self._width)
        namespace, _, names = label.partition("/")
        head = _end_of(f"{namespace}/", max(self._width // 2, self._width - len(names)))
        return head + _end_of(names, self._width - len(head))


def _end_of(text: str, width: int) -> str:
    return text if len(text) <= width else f"…{text[len(text) - width + 1 :]}"
