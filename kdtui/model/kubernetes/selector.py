"""Label selectors, as Kubernetes matches them."""

import re
from collections.abc import Mapping
from typing import Any, Self

from msgspec import Struct

from kdtui.model.errors import InputError, did_you_mean
from kdtui.model.kubernetes.json_values import Document, mapping, mappings

_NAME = r"[A-Za-z0-9](?:[\w.-]{0,61}[A-Za-z0-9])?"
_KEY = re.compile(rf"(?:[a-z0-9](?:[a-z0-9.-]{{0,251}}[a-z0-9])?/)?{_NAME}", re.ASCII)
_VALUE = re.compile(rf"(?:{_NAME})?", re.ASCII)
_PARTING_COMMA = re.compile(r",(?![^()]*\))")  # One inside brackets parts values, not requirements.
_WORD = r"[^\s!=<>(),]"
_PRESENCE = re.compile(rf"(!?)\s*({_WORD}+)")
_COMPARISON = re.compile(rf"({_WORD}+)\s*(==?|!=|<|>)\s*({_WORD}*)")
_SET = re.compile(rf"({_WORD}+)\s+(in|notin)\s*\(([^()]*)\)")
_OPERATORS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn", ">": "Gt", "<": "Lt"}
_TAKES_VALUES = {"In": True, "NotIn": True, "Gt": True, "Lt": True, "Exists": False, "DoesNotExist": False}


class Requirement(Struct, frozen=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not _KEY.fullmatch(self.key):
            raise InputError(f'"{self.key}" is not a label key.')
        if self.operator not in _TAKES_VALUES:
            hint = did_you_mean(self.operator, _TAKES_VALUES)
            raise InputError(f'"{self.operator}" is not a selector operator.{hint}')
        if bool(self.values) != _TAKES_VALUES[self.operator]:
            rule = "takes no values" if self.values else "needs values"
            raise InputError(f"{self.operator} {rule}.")
        for value in self.values:
            if not _VALUE.fullmatch(value):
                raise InputError(f'"{value}" is not a label value.')
            if self.operator in ("Gt", "Lt") and not value.isdecimal():
                raise InputError(f'"{value}" is not a whole number.')

    def matches(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        if value is None or not value.isdecimal():
            return False
        bound = int(self.values[0])
        return int(value) > bound if self.operator == "Gt" else int(value) < bound

    def __str__(self) -> str:
        match self.operator, self.values:
            case "Exists", _:
                return self.key
            case "DoesNotExist", _:
                return f"!{self.key}"
            case operator, (value,):
                sign = {"In": "=", "NotIn": "!=", "Gt": ">", "Lt": "<"}[operator]
                return f"{self.key}{sign}{value}"
        return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"


class Selector(Struct, frozen=True):
    """All requirements must hold, so an empty selector matches everything."""

    requirements: tuple[Requirement, ...] = ()

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read the notation of `kubectl -l`."""
        if not text.strip():
            return cls()
        try:
            return cls(tuple(_requirement(term.strip()) for term in _PARTING_COMMA.split(text)))
        except InputError as error:
            example = "Write it like app=web,tier in (front,api),!canary."
            raise InputError(f'The selector "{text}" is invalid: {error} {example}') from None

    @classmethod
    def of_labels(cls, labels: Mapping[str, str]) -> Self:
        return cls(tuple(Requirement(key, "In", (value,)) for key, value in labels.items()))

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(requirement.matches(labels) for requirement in self.requirements)

    def __str__(self) -> str:
        return ",".join(map(str, self.requirements))


def _requirement(term: str) -> Requirement:
    if found := _PRESENCE.fullmatch(term):
        negation, key = found.groups()
        return Requirement(key, "DoesNotExist" if negation else "Exists")
    if found := _COMPARISON.fullmatch(term) or _SET.fullmatch(term):
        key, sign, listed = found.groups()
        values = tuple(value.strip() for value in listed.split(","))
        return Requirement(key, _OPERATORS[sign], values)
    raise InputError(f'"{term}" is not a requirement.' if term else "a requirement is empty.")


def label_selector(value: Any) -> Selector:
    expressions = [
        Requirement(str(each.get("key")), str(each.get("operator")), tuple(map(str, each.get("values") or ())))
        for each in mappings(mapping(value).get("matchExpressions"))
    ]
    return Selector(
        (*Selector.of_labels(_texts(mapping(mapping(value).get("matchLabels")))).requirements, *expressions)
    )


def _texts(labels: Document) -> dict[str, str]:
    return {key: str(value) for key, value in labels.items()}
