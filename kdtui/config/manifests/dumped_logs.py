"""Finds the logs in the output of `kubectl cluster-info dump`. Those in a folder are read only when asked for."""

import io
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from kdtui.config.manifests.loader import LARGEST
from kdtui.config.parsing.encoding import read_file
from kdtui.model.errors import InputError

LOG_FILE = "logs.txt"

_START = re.compile(rb"==== START logs for container (\S{1,253}) of pod ([^\s/]{1,253})/(\S{1,253}) ====\r?\n")
_LONGEST_MARKER = 1024
# In place of a log stands one line: kubectl's if its request failed, or the kubelet's if the file was gone.
_FAILURE = re.compile(
    rb"(?:Request log error: |Create log request error: |(?=unable to retrieve container logs for ))(.{0,2000})\n?"
)
_CHUNK = 2**16
_POSITIONS = 10**9


class _Section(Struct, frozen=True):
    """What lies between a container's two markers."""

    pod: tuple[str, str]  # Its namespace and name.
    container: str
    marker: int  # Where the first marker begins.
    start: int
    end: int
    after: int  # Where the second marker ends.


class _Place(Struct, frozen=True):
    """Where all the logs of one pod are."""

    content: Path | bytes
    position: int


class DumpedLogs:
    def __init__(self) -> None:
        self._places: dict[tuple[str, str], _Place] = {}
        self._position = 0

    def __bool__(self) -> bool:
        return bool(self._places)

    def add_file(self, path: Path) -> None:
        """The file has the logs of one pod, which its first line names."""
        try:
            size = path.stat().st_size
            with path.open("rb") as file:
                first = next(_sections(file.readline(_LONGEST_MARKER)), None)
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        if not first:
            raise InputError(f"{path} is not a log from kubectl cluster-info dump.")
        self._add(first.pod, path, size)

    def take_from(self, stream: bytes) -> bytes:
        """Returns the rest, in which empty lines stand for the logs, so that a mistake keeps its line number."""
        rest = []
        pods: dict[tuple[str, str], list[bytes]] = {}
        position = 0
        for section in _sections(stream):
            text = stream[section.marker : section.after]
            pods.setdefault(section.pod, []).append(text)
            rest += [stream[position : section.marker], b"\n" * text.count(b"\n")]
            position = section.after
        for pod, texts in pods.items():
            content = b"".join(texts)
            self._add(pod, content, len(content))
        return b"".join([*rest, stream[position:]])

    def lines(self, namespace: str, pod: str, container: str, tail: int | None) -> Iterator[list[tuple[int, bytes]]]:
        """Some at a time, each with a position below 10⁹ that rises through a pod's logs.

        Raises `InputError` with the reason if the dump lacks that log.
        """
        place = self._places.get((namespace, pod))
        if not place:
            raise InputError("the dump has no log of this pod")
        offset, end = _span(place.content, container, tail)
        try:
            with io.BytesIO(place.content) if isinstance(place.content, bytes) else place.content.open("rb") as file:
                file.seek(offset)
                while offset < end and (lines := file.readlines(_CHUNK)):
                    batch = []
                    for line in lines:
                        if offset < end:  # The second marker may follow an unfinished line.
                            batch.append((place.position + offset, line[: end - offset].removesuffix(b"\n")))
                        offset += len(line)
                    yield batch
        except OSError as error:
            raise InputError(f"cannot read the dumped log: {error.strerror}") from None

    def _add(self, pod: tuple[str, str], content: Path | bytes, size: int) -> None:
        if self._position + size >= _POSITIONS:
            self._position = 0
        self._places[pod] = _Place(content, self._position)
        self._position += size


def _sections(data: bytes) -> Iterator[_Section]:
    """A dump that was cut short ends inside its last one."""
    position = 0
    while found := _START.search(data, position):
        position = found.end()
        begins_a_line = found.start() == 0 or data[found.start() - 1 : found.start()] == b"\n"
        if not begins_a_line:  # An object only quotes it.
            continue
        container, namespace, pod = (name.decode(errors="replace") for name in found.groups())
        closing = found[0].replace(b"START", b"END", 1)
        end = data.find(closing, found.end())
        position = end + len(closing)
        if end < 0:
            end = len(data)
            position = end
        yield _Section((namespace, pod), container, found.start(), found.end(), end, position)


def _span(content: Path | bytes, container: str, tail: int | None) -> tuple[int, int]:
    """Where the wanted lines begin and end."""
    data = content if isinstance(content, bytes) else read_file(content, LARGEST)
    section = next((found for found in _sections(data) if found.container == container), None)
    if not section:
        raise InputError("the dump has no log of this container")
    if failure := _FAILURE.fullmatch(data, section.start, section.end):
        raise InputError(f"kubectl could not dump this log: {failure[1].decode(errors='replace').strip()}")
    if tail is None:
        return section.start, section.end
    start = section.end
    for _ in range(tail):
        if start <= section.start:
            break
        start = data.rfind(b"\n", 0, start - 1) + 1  # At the latest, the first marker's newline.
    return start, section.end
