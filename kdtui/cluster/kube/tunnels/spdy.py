"""As much of SPDY/3's framing as a port-forward needs. The node does no flow control, and its headers say nothing."""

import struct
import zlib
from collections.abc import Iterator, Mapping

from msgspec import Struct

PROTOCOL = "portforward.k8s.io"

_CONTROL = 0x8003_0000  # The control bit, and version 3.
_SYN_STREAM = _CONTROL | 1
SYN_REPLY = _CONTROL | 2
RESET = _CONTROL | 3
_PING = _CONTROL | 6
GO_AWAY = _CONTROL | 7
_CANCEL = 5  # A reset's reason.
_HEAD = struct.Struct(">II")  # The kind, then a byte of flags and three of length.
_FIN_FLAG = 0x0100_0000
_LENGTH_MASK = 0x00FF_FFFF


class Frame(Struct, frozen=True, gc=False):
    kind: int  # A data frame's stream id, or a control frame's type.
    body: bytes
    is_last: bool

    @property
    def stream(self) -> int:
        """For a control frame that is about no stream, a number that no stream has."""
        return int.from_bytes(self.body[:4]) if self.kind in (SYN_REPLY, RESET) else self.kind


def frame(kind: int, body: bytes) -> bytes:
    return _HEAD.pack(kind, len(body)) + body


def reset(stream: int) -> bytes:
    return frame(RESET, struct.pack(">II", stream, _CANCEL))


PING = frame(_PING, struct.pack(">I", 1))  # The node echoes a ping with an odd id.


class Opener:
    """All of a connection's headers are one compressed stream, so its frames must be sent in the order made."""

    def __init__(self) -> None:
        self._deflate = zlib.compressobj()

    def syn_stream(self, stream: int, headers: Mapping[str, str]) -> bytes:
        block = struct.pack(">I", len(headers))
        for pair in headers.items():
            for text in pair:
                block += struct.pack(">I", len(text)) + text.encode()
        compressed = self._deflate.compress(block) + self._deflate.flush(zlib.Z_SYNC_FLUSH)
        no_parent_or_priority = bytes(6)
        return frame(_SYN_STREAM, struct.pack(">I", stream) + no_parent_or_priority + compressed)


class Splitter:
    """Cuts bytes into frames. A read, or a WebSocket's message, may end anywhere in one."""

    def __init__(self) -> None:
        self._rest = b""

    def feed(self, data: bytes) -> Iterator[Frame]:
        data = self._rest + data
        start = 0
        while len(data) - start >= _HEAD.size:
            kind, flags_and_length = _HEAD.unpack_from(data, start)
            end = start + _HEAD.size + (flags_and_length & _LENGTH_MASK)
            if end > len(data):
                break
            yield Frame(kind, data[start + _HEAD.size : end], is_last=bool(flags_and_length & _FIN_FLAG))
            start = end
        self._rest = data[start:]
