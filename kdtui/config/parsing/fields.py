"""Reads typed values out of a document. A mistake is recorded and reading goes on, so that all are found."""

from collections.abc import Callable, Collection, Iterator
from typing import Any, TypeVar

from msgspec import Struct

from kdtui.config.parsing.mistakes import Mistakes
from kdtui.config.parsing.scalars import as_boolean
from kdtui.config.parsing.yaml_reader import Map, Seq
from kdtui.model.errors import InputError, did_you_mean

_T = TypeVar("_T")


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
        if not isinstance(self.value, dict):
            if self:
                self.complain(f"This must be a mapping{f' with keys such as {next(iter(known))}' if known else ''}.")
            return []
        for key in (key for key in self.value if known is not None and key not in known):
            hint = did_you_mean(key, known or ()).strip()
            self[key].complain(hint[0].lower() + hint[1:] if hint else f"unknown; use one of {', '.join(known or ())}.")
        return [key for key in self.value if known is None or key in known]

    def items(self) -> Iterator["Field"]:
        """A single value stands for a list of one."""
        if not isinstance(self.value, list):
            yield from [self] if self else []
            return
        for index, item in enumerate(self.value):
            line = self.value.lines[index] if isinstance(self.value, Seq) else self.line
            yield Field(item, self.mistakes, f"{self.path}[{index}]", line)

    def text(self) -> str:
        if isinstance(self.value, dict | list):
            self.complain("This must be a single value, not a list or a mapping.")
            return ""
        return "" if self.value is None else str(self.value)

    def parsed(self, parse: Callable[[str], _T]) -> _T | None:
        """None if it is absent or wrong."""
        text = self.text()
        return self.checked(lambda: parse(text)) if self and not isinstance(self.value, dict | list) else None

    def checked(self, build: Callable[[], _T]) -> _T | None:
        try:
            return build()
        except InputError as error:
            self.complain(str(error))
            return None

    def choice(self, choices: Collection[str]) -> str | None:
        if (text := self.text()) and text not in choices:
            self.complain(f'"{text}" is not one of {", ".join(choices)}.{did_you_mean(text, choices)}')
        return text if text in choices else None

    def flag(self, default: bool = False) -> bool:
        if (value := as_boolean(text := self.text())) is None and text:
            self.complain(f'"{text}" is not true or false.')
        return default if value is None else value
