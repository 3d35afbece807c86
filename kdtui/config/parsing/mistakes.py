"""Mistakes in a file, each with its place, reported all at once."""

from msgspec import Struct, field

from kdtui.model.errors import InputError

_MOST_SHOWN = 50


class Mistakes(Struct):
    source: str
    found: list[tuple[int, str]] = field(default_factory=list)

    def add(self, line: int, where: str, message: str) -> None:
        self.found.append((line, f"{where}: {message}" if where else message))

    def check(self) -> None:
        lines = [f"{self.source}:{line}: {message}" for line, message in sorted(self.found)]
        if len(lines) > _MOST_SHOWN:
            lines[_MOST_SHOWN:] = [f"…and {len(lines) - _MOST_SHOWN:,} more."]
        if lines:
            raise InputError("\n".join(lines))
