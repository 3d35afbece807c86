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

_QUOTED = r"""(?:"[^"]*"|'[^']*')"""
# A target, or else a quote that is never closed. Spaces and commas part targets, except in quotes.
_TARGET_WORD = re.compile(rf"""(?:{_QUOTED}|[^\s,"'])+|["']""")
_BEFORE_NAMESPACE = re.compile(rf"(?:{_QUOTED}|[^@])*")
_NEEDS_QUOTES = re.compile(r"""[\s,@"']""")


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _selectors(text: str) -> list[str]:
    return [part.strip() for part in text.split(";") if part.strip()]


def quoted_name(name: str) -> str:
    if not _NEEDS_QUOTES.search(name):
        return name
    return shlex.quote(name) if '"' in name else f'"{name}"'


def _unquoted(word: str) -> str:
    return re.sub(_QUOTED, lambda found: found[0][1:-1], word)


def _write_targets(targets: list[Any]) -> str:
    return " ".join(map(_target_word, targets))


def _target_word(target: str | dict[str, str]) -> str:
    if isinstance(target, str):
        kind, _, name = target.partition("/")
        return f"{kind}/{quoted_name(name)}"
    if "uid" in target:
        word = f"uid:{quoted_name(target['uid'])}"
    else:
        word = "/".join(quoted_name(target[key]) for key in ("kind", "name") if key in target)
    return f"{word}@{target['namespace']}" if "namespace" in target else word


def _read_targets(text: str) -> list[Any]:
    words = _TARGET_WORD.findall(text)
    if '"' in words or "'" in words:
        raise ValueError("No closing quotation")  # As shlex says for the Manifests line.
    return [_target_value(word) for word in words]


def _target_value(word: str) -> str | dict[str, str | None]:
    """The first `@` outside quotes starts the namespace."""
    found = _BEFORE_NAMESPACE.match(word)
    assert found  # The pattern also matches nothing at all.
    subject = _unquoted(found[0])
    namespace = _unquoted(word[found.end() + 1 :])
    if subject.startswith("uid:"):
        return {"uid": subject.removeprefix("uid:"), "namespace": namespace or None}
    if not namespace:
        return _unquoted(word)
    kind, _, name = subject.partition("/")
    return {"kind": kind, "name": name, "namespace": namespace}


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
        _write_targets,
        _read_targets,
    ),
    Line(
        "selectors", "Label selectors", "Such as app=web,tier in (a,b). Put ; between selectors.", "; ".join, _selectors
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
    Line("release", "Helm release", "Also the objects that Helm has made for the release of this name."),
)


class Draft:
    def __init__(self, spec: Spec, *, may_expose: bool) -> None:
        self._spec = spec
        self.may_expose = may_expose
        fields = fields_of(spec)
        self.opening = {line.path: _text_of(line, fields) for line in LINES}

    def read(self, texts: dict[str, str]) -> tuple[Spec, dict[str, str]]:
        """As much of a spec as the texts make, and the first mistake in each line."""
        fields: dict[str, Any] = {"logs": {}, **fields_of(self._spec)}
        problems = {}
        for line in LINES:
            text = texts[line.path]
            if text == self.opening[line.path]:
                continue  # A line that was not touched keeps its value, even one that text cannot express.
            mapping, key = _place_of(line, fields)
            try:
                mapping[key] = line.read(text) or None
            except ValueError as error:
                problems[line.path] = f"{error}."
        root = Field(fields, Mistakes(""))
        spec = read_spec(root, may_expose=self.may_expose)
        for _, mistake in root.mistakes.found:
            where, _, message = mistake.partition(": ")
            path = where.partition("[")[0]  # A mistake in `watches[2].name` belongs to the line `watches`.
            problems.setdefault(path, message)
        return spec, problems


def _text_of(line: Line, fields: dict[str, Any]) -> str:
    mapping, key = _place_of(line, fields)
    value = mapping.get(key)
    return line.write(value) if value else ""


def _place_of(line: Line, fields: dict[str, Any]) -> tuple[dict[str, Any], str]:
    """The mapping that holds the line's value, and its key there."""
    parent, _, key = line.path.rpartition(".")
    mapping = fields.get(parent, {}) if parent else fields
    return mapping, key
