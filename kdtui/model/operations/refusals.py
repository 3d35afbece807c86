"""Rewrites a server's refusal of an object as a sentence that says what to do."""

import re
import shlex
from collections.abc import Collection, Mapping

from kdtui.model.kubernetes.objects import Ref
from kdtui.model.patterns import lazy_pattern

_LONGEST_LINE = 300
_LONGEST_POLICY = 4000
_MOST_CONFLICTS = 10
_MOST_LINES = 10
_IMMUTABLE = lazy_pattern(
    r"is immutable|may not change|cannot change roleRef|updates to statefulset spec|may not be updated"
    r"|updates to \w+ are forbidden|can ?not be (changed|updated|less than)",
    re.IGNORECASE,
)
_PREAMBLE = lazy_pattern(r'^failed to create typed patch object \(.*?\): (errors:\s*)?|^[\w.]+ "[^"]*" is invalid: ')
_GO_VALUE = lazy_pattern(r"expected (\w+)[^,\n]*, got .*")
_GO_STRUCT = lazy_pattern(r"Invalid value: (?:[\w.&\[\]]*\{.{80,}\}|\[.{80,}\])(?=: )")
_WEBHOOK = lazy_pattern(r'failed calling webhook "([^"]+)": (?:failed to call webhook: )?(.*)', re.DOTALL)
_CONFLICT = lazy_pattern(r'conflicts? with "([^"]*)"[^\n]*?:(?: (\..*)|((?:\n- .*)+))')
_NO_NAMESPACE = lazy_pattern(r'^namespaces "[^"]+" not found')


def conflicts_in(message: str) -> dict[str, list[str]]:
    """The fields, by the manager that owns them."""
    found: dict[str, list[str]] = {}
    for manager, one, several in _CONFLICT.findall(message):
        found.setdefault(manager, []).extend([one] if one else several.split("\n- ")[1:])
    return found


def only_conflicts(message: str, kept: Mapping[str, Collection[str]]) -> str:
    """The server's message, cut down to the fields that each manager has `kept`. Empty if none is left."""
    return "\n".join(
        f'conflict with "{manager}": {field}'
        for manager, fields in conflicts_in(message).items()
        for field in fields
        if field.replace('"', "") in kept.get(manager, ())
    )


def about_conflicts(conflicts: dict[str, list[str]]) -> str:
    lines = []
    for manager, fields in conflicts.items():
        more = f" and {len(fields) - _MOST_CONFLICTS} more" if len(fields) > _MOST_CONFLICTS else ""
        lines.append(f'It is in conflict with "{manager}", which has set {", ".join(fields[:_MOST_CONFLICTS])}{more}.')
    return "\n".join(lines)


def lacks_its_namespace(message: str) -> bool:
    return bool(_NO_NAMESPACE.match(message))


def about_no_namespace(namespace: str) -> str:
    command = shlex.join(["kubectl", "create", "namespace", namespace])
    return f"There is no namespace {namespace}. Add it to the manifests, pick another with -n, or run: {command}"


def is_from_a_webhook(message: str) -> bool:
    return bool(_WEBHOOK.search(message))


def explained(message: str, ref: Ref) -> str:
    if found := _WEBHOOK.search(message):
        cause = _shortened(found[2])
        return f'The admission webhook "{found[1]}" failed: {cause}\nCheck that its pods are ready, and apply again.'
    if "denied the request" in message or "denied request" in message:
        return f"{message[:_LONGEST_POLICY]}\nChange the manifest to meet that policy."
    if _IMMUTABLE.search(message):
        return _about_immutable(message, ref)
    reason = _GO_STRUCT.sub("Invalid value", _PREAMBLE.sub("", message))
    lines = [_shortened(_GO_VALUE.sub(_expectation, line)) for line in reason.splitlines()]
    return "\n".join([*lines[:_MOST_LINES], "Correct the manifest, and apply again."])


def _about_immutable(message: str, ref: Ref) -> str:
    where = ["-n", ref.namespace] if ref.namespace else []
    kind = f"{ref.kind}.{ref.group}".rstrip(".").lower()
    command = shlex.join(["kubectl", "delete", *where, f"{kind}/{ref.name}"])
    rule = _shortened(_GO_STRUCT.sub("Invalid value", _PREAMBLE.sub("", message)).splitlines()[0])
    return (
        f"This cannot be changed once the object exists: {rule}\n"
        f"Undo that change, give the object a new name, or delete it first if nothing is lost by that: {command}"
    )


def _expectation(found: re.Match[str]) -> str:
    """The rest is Go's notation for the value, which may be a secret."""
    return "expected text. A number or a yes needs quotes." if found[1] == "string" else f"expected a {found[1]} value"


def _shortened(line: str) -> str:
    """A long value stands between the field and the rule that it breaks."""
    half = _LONGEST_LINE // 2
    return line if len(line) <= _LONGEST_LINE else f"{line[:half]}…{line[-half:]}"
