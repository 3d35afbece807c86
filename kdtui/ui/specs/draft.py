"""A spec as the lines of a form, and back. It is checked by the same code that reads a config."""

import re
import shlex
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from kdtui.config.parsing.fields import Field
from kdtui.config.parsing.mistakes import Mistakes
from kdtui.config.spec_fields import fields_of, read_spec
from kdtui.model.spec import Spec


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _target_word(target: Any) -> str:
    if isinstance(target, str):
        return target
    name = (
        f"uid:{target['uid']}"
        if "uid" in target
        else "/".join(target[key] for key in ("kind", "name") if key in target)
    )
    return f"{name}@{target['namespace']}" if "namespace" in target else name


def _target_value(word: str) -> Any:
    name, _, namespace = word.partition("@")
    if name.startswith("uid:"):
        return {"uid": name.removeprefix("uid:"), "namespace": namespace or None}
    kind, _, name = name.partition("/")
    return {"kind": kind, "name": name, "namespace": namespace} if namespace else word


class Line(Struct, frozen=True):
    path: str  # In a spec's config form.
    label: str
    help: str
    write: Callable[[Any], str] = str
    read: Callable[[str], Any] = str.strip


LINES = (
    Line("name", "Name", "What the list calls it."),
    Line(
        "watches",
        "Workloads",
        "KIND/NAME, such as deploy/web svc/api. Add @NAMESPACE for another one.",
        lambda it: " ".join(map(_target_word, it)),
        lambda it: list(map(_target_value, _words(it))),
    ),
    Line(
        "selectors",
        "Label selectors",
        "Such as app=web,tier in (a,b). Put ; between selectors.",
        "; ".join,
        lambda it: [part.strip() for part in it.split(";") if part.strip()],
    ),
    Line("match", "Pod names", "Regular expressions, with spaces between.", " ".join, str.split),
    Line("manifests", "Manifests", "Files or folders, relative to the config file.", shlex.join, shlex.split),
    Line("namespace", "Namespace", "Empty: the context's. * is all of them."),
    Line("context", "Context", "Empty: whichever is current, which suits a file shared with a team."),
    Line("forwards", "Forwards", "LOCAL:REMOTE, such as 8080:http 5432.", " ".join, _words),
    Line("logs.since", "Logs since", "Such as 1h. Empty: no limit."),
    Line("logs.onlyContainers", "Only containers", "Logs of these alone.", " ".join, _words),
    Line("logs.ignoreContainers", "Ignore containers", "No logs of these, such as istio-proxy.", " ".join, _words),
    Line("strategy", "Strategy", "selectors-only finds pods by selectors alone. Empty: by ownership too."),
)


class Draft:
    def __init__(self, spec: Spec, *, may_expose: bool) -> None:
        self._spec, self._may_expose = spec, may_expose
        fields = Field(fields_of(spec), Mistakes(""))
        values = {line: _at(fields, line.path).value for line in LINES}
        self.opening = {line.path: line.write(value) if value else "" for line, value in values.items()}

    def read(self, texts: dict[str, str]) -> tuple[Spec, dict[str, str]]:
        """As much of a spec as the texts make, and the first mistake in each line."""
        fields: dict[str, Any] = {"logs": {}, **fields_of(self._spec)}
        problems = {}
        # A line that was not touched keeps its value, even one that text cannot express.
        for line in (line for line in LINES if texts[line.path] != self.opening[line.path]):
            parent, _, key = line.path.rpartition(".")
            try:
                (fields[parent] if parent else fields)[key] = line.read(texts[line.path]) or None
            except ValueError as error:
                problems[line.path] = f"{error}."
        root = Field(fields, Mistakes(""))
        spec = read_spec(root, may_expose=self._may_expose)
        for _, mistake in root.mistakes.found:
            where, _, message = mistake.partition(": ")
            problems.setdefault(re.sub(r"\[.*", "", where), message)
        return spec, problems


def _at(field: Field, path: str) -> Field:
    for key in path.split("."):
        field = field[key]
    return field
