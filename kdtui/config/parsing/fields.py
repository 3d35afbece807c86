"""Reads typed values out of a document. A mistake is recorded and reading goes on, so that all are found."""

from collections.abc import Callable, Collection
from typing import Any, TypeVar

from msgspec import Struct, field

from kdtui.config.parsing.yaml_reader import Map, Seq, as_boolean
from kdtui.model.errors import InputError, did_you_mean

_MOST_SHOWN = 50
_T = TypeVar("_T")


class Mistakes(Struct):
    """Mistakes in a file, each with its place, reported all at once."""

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


class Field(Struct, frozen=True):
    """A value and its place. An absent one has the value None."""

    value: Any
    mistakes: Mistakes
    path: str = ""
    line: int = 1

    def __bool__(self) -> bool:
        return self.value is not None

    def __getitem__(self, key: str) -> "Field":
        mapping = self.value if isinstance(self.value, dict) else {}
        line = mapping.lines.get(key, self.line) if isinstance(mapping, Map) else self.line
        return Field(mapping.get(key), self.mistakes, f"{self.path}.{key}".lstrip("."), line)

    def complain(self, message: str) -> None:
        self.mistakes.add(self.line, self.path, message)

    def keys(self, known: Collection[str] | None = None) -> list[str]:
        """Checks that this is a mapping, and that it has no keys but `known`."""
        if not self:
            return []
        if not isinstance(self.value, dict):
            example = f" with keys such as {next(iter(known))}" if known else ""
            self.complain(f"This must be a mapping{example}.")
            return []
        if known is None:
            return list(self.value)
        for key in self.value:
            if key not in known:
                self[key].complain(_advice_on_unknown(key, known))
        return [key for key in self.value if key in known]

    def items(self) -> list["Field"]:
        """A single value stands for a list of one."""
        if not isinstance(self.value, list):
            return [self] if self else []
        lines = self.value.lines if isinstance(self.value, Seq) else [self.line] * len(self.value)
        return [
            Field(item, self.mistakes, f"{self.path}[{index}]", lines[index]) for index, item in enumerate(self.value)
        ]

    def text(self) -> str:
        if isinstance(self.value, dict | list):
            self.complain("This must be a single value, not a list or a mapping.")
            return ""
        return "" if self.value is None else str(self.value)

    def parsed(self, parse: Callable[[str], _T]) -> _T | None:
        """None if it is absent or wrong."""
        text = self.text()  # This complains about a list or a mapping.
        if not self or isinstance(self.value, dict | list):
            return None
        return self.checked(lambda: parse(text))

    def read_items(self, read: Callable[["Field"], _T | None]) -> tuple[_T, ...]:
        """What `read` makes of each item, without those that are empty or wrong."""
        results = [read(item) for item in self.items()]
        return tuple(result for result in results if result)

    def checked(self, build: Callable[[], _T]) -> _T | None:
        try:
            return build()
        except InputError as error:
            self.complain(str(error))
            return None

    def choice(self, choices: Collection[str]) -> str | None:
        text = self.text()
        if text in choices:
            return text
        if text:
            self.complain(f'"{text}" is not one of {", ".join(choices)}.{did_you_mean(text, choices)}')
        return None

    def flag(self, default: bool = False) -> bool:
        text = self.text()
        value = as_boolean(text)
        if value is not None:
            return value
        if text:
            self.complain(f'"{text}" is not true or false.')
        return default


def _advice_on_unknown(key: str, known: Collection[str]) -> str:
    """It follows the key's path and a colon, so it starts in lower case."""
    hint = did_you_mean(key, known).strip()
    if hint:
        return hint[0].lower() + hint[1:]
    return f"unknown; use one of {', '.join(known)}."
