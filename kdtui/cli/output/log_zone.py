"""Shows the kubelet's stamps in another time zone."""

from datetime import datetime, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from msgspec import Struct

from kdtui.model.errors import InputError
from kdtui.model.logs.lines import STAMP

_SECONDS_END = len("2006-01-02T15:04:05")
_FRACTION_END = STAMP - len("Z")


class Zone(Struct, frozen=True):
    rules: tzinfo | None  # None is this machine's zone.

    def stamp_of(self, line: bytes) -> bytes:
        seconds, offset = _in_zone(line[:_SECONDS_END], self.rules)
        return seconds + line[_SECONDS_END:_FRACTION_END] + offset


def parse_zone(name: str) -> Zone | None:
    """None for UTC, which the stamps are in already."""
    if name.lower() == "utc":
        return None
    if name.lower() == "local":
        return Zone(None)
    try:
        return Zone(ZoneInfo(name))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f'There is no time zone "{name}". Write UTC, Local, or a name such as Asia/Tokyo.') from None


@lru_cache(maxsize=1024)
def _in_zone(utc_seconds: bytes, rules: tzinfo | None) -> tuple[bytes, bytes]:
    """The time on the wall, and its offset."""
    text = datetime.fromisoformat(f"{utc_seconds.decode()}Z").astimezone(rules).isoformat().encode()
    return text[:_SECONDS_END], text[_SECONDS_END:]
