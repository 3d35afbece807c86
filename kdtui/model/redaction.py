"""Prepares whole objects for the screen, on which a Secret's values never appear."""

import base64
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from kdtui.model.objects import LAST_APPLIED, Document

HIDDEN = "<hidden>"
_CHANGED = "<hidden, changed>"
_BOOKKEEPING = ("resourceVersion", "generation", "uid", "creationTimestamp")
_SHORTEST_SCRUBBED = 3  # Anything shorter is in most sentences by chance, and hiding it would garble them.

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")  # In SNAKE_CASE, kebab-case or camelCase.
# These count at the end of a longer word too, as in PGPASSWORD.
_CREDENTIAL_ENDINGS = ("password", "passwd", "passphrase", "secret", "token", "credential", "authorization")
_CREDENTIAL_WORD = re.compile(r"(?:require|master)?(?:pass|auth)|pwd?|salt|(?:api|access|secret|private|master)?key")
# A name that ends in one of these tells where a credential is, or how it is used.
_ABOUT_A_CREDENTIAL = ("file", "path", "dir", "name", "namespace", "url", "host", "port", "ttl", "type", "mode")
_HARMLESS_VALUE = re.compile(r"true|false|\$\(\w+\)|\$\{\w+\}|\$[A-Z_]+|")
# In each, the first group stays and the rest of the match is hidden.
_CREDENTIAL_SHAPES = (
    re.compile(r"()-----BEGIN [A-Z ]*PRIVATE KEY.*", re.DOTALL),
    re.compile(r"(://[^\s:/@]*:)(?!\d+/)\S{1,1000}(?=@)"),  # A URL's password.
    re.compile(r"(://)[0-9A-Za-z_-]{20,}(?=@)"),  # A token in the place of a URL's user.
    re.compile(
        r"((?<![\w.-])[\w.-]+:)\S{1,1000}(?=@(?:tcp|unix)\()"
    ),  # The password in an address of Go's MySQL driver.
    re.compile(r"(\b(?:Bearer|Basic) )[\w.~+/=-]{8,}"),
    re.compile(r"()(?<![\w-])eyJ[\w-]{8,}\.[\w-]+\.[\w-]*"),  # A JSON Web Token.
    re.compile(r"()\b(?:AKIA|ASIA|AIza|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|sk-|[sr]k_live_)[\w-]{16,}"),
    re.compile(r"(hooks\.slack\.com/services/)\S+"),
)
# A name before its value: `name=`, `"name": `, `name: ` or `--name `. A colon before a port or `//` is an address.
_ASSIGNMENT = re.compile(r"""(?<![\w.-])(?:[\w.-]+(?: *= *|["'] *: *|:(?!\d+\b|//) *)|-[\w.-]+ +(?![- ]))""")
_ASSIGNED = re.compile(r""""(?:\\.|[^"\\])*"|'[^']*'|\S+""")
_FLAG = re.compile(r"--?[\w.-]+")


def masked_literal(name: str, value: str) -> str:
    """Hides all of a value whose name is that of a credential, and else each part of it that looks like one."""
    if _names_a_credential(name) and not _HARMLESS_VALUE.fullmatch(value):
        return HIDDEN
    for shape in _CREDENTIAL_SHAPES:
        value = shape.sub(rf"\1{HIDDEN}", value)
    return _without_assigned_credentials(value)


def masked_arguments(words: Sequence[str]) -> list[str]:
    """The same rule for a command line, where a value's name is before its `=`, or is the flag before it."""
    shown = []
    flag = ""
    for word in words:
        name, equals, value = word.partition("=")
        if _names_a_credential(flag) and not word.startswith("--"):
            shown.append(masked_literal(flag, word))
        elif equals and _FLAG.fullmatch(name):
            shown.append(f"{name}={masked_literal(name, value)}")
        else:
            shown.append(masked_literal("", word))
        flag = word if _FLAG.fullmatch(word) else ""
    return shown


def masked_template(template: Document) -> Document:
    """A pod template with the same shape, in which each literal that looks like a credential is hidden."""
    return {key: _masked_field(key, value, template) for key, value in template.items()}


def masked_strings(value: Any, name: str = "") -> Any:
    """For a custom resource, any of whose fields may hold a credential. A `key` names one, in a reference."""
    if isinstance(value, dict):
        return {key: masked_strings(part, "" if key == "key" else key) for key, part in value.items()}
    if isinstance(value, list):
        return [masked_strings(item, name) for item in value]
    return masked_literal(name, value) if isinstance(value, str) else value


def for_display(document: Document) -> Document:
    """With a Secret's values hidden, and without `managedFields`, which kubectl hides too."""
    shown = _without_metadata(document, "managedFields")
    for key, part in _secret_parts(shown).items():
        _holder_of(shown, key)[key] = dict.fromkeys(part, HIDDEN) if isinstance(part, dict) else HIDDEN
    return shown


def comparable(before: Document | None, after: Document) -> tuple[Document | None, Document]:
    """Both sides of a diff, without what the server keeps for itself. A changed Secret value shows as changed."""
    shown_after = _for_diff(after)
    if not before:
        return None, shown_after
    old_parts = _secret_parts(before)
    shown_parts = _secret_parts(shown_after)
    for key, new_part in _secret_parts(after).items():
        for name in set(_changed_names(old_parts.get(key), new_part)) - {LAST_APPLIED}:
            shown_parts[key][name] = _CHANGED
    return _for_diff(before), shown_after


def scrubbed(message: str, document: Document) -> str:
    """A server's complaint about a Secret may quote its values, whole or by the line."""
    pieces: set[str] = set()
    for value in _secret_values(document):
        quoted = json.dumps(value, ensure_ascii=False)[1:-1]  # Go quotes text in much the same way.
        pieces.update([quoted] if len(quoted) >= _SHORTEST_SCRUBBED else [])
        pieces.update(line for line in value.splitlines() if len(line) >= _SHORTEST_SCRUBBED)
    # The longest goes first, because hiding a piece of it would leave the rest of it in view.
    for piece in sorted(pieces, key=len, reverse=True):
        message = message.replace(piece, HIDDEN)
    return message


def _masked_field(key: str, value: Any, holder: Document) -> Any:
    match key, value:
        case "value", str():  # Of a variable or a header.
            return masked_literal(str(holder.get("name", "")), value)
        case "command" | "args", list():
            return masked_arguments([str(word) for word in value])
        case "annotations", dict():
            return {name: masked_literal(name, str(text)) for name, text in value.items()}
        case _, dict():
            return masked_template(value)
        case _, list():
            return [masked_template(item) if isinstance(item, dict) else item for item in value]
    return value


def _names_a_credential(name: str) -> bool:
    words = [word.lower() for word in _WORD.findall(name)]
    if not words or words[-1] in _ABOUT_A_CREDENTIAL:
        return False
    forms = [*words, *(word.removesuffix("s") for word in words)]
    return any(form.endswith(_CREDENTIAL_ENDINGS) or _CREDENTIAL_WORD.fullmatch(form) for form in forms)


def _without_assigned_credentials(text: str) -> str:
    """For a script, a connection string or JSON, which has names and values of its own."""
    pieces = []
    done = 0
    for assignment in _ASSIGNMENT.finditer(text):
        if assignment.start() < done or not _names_a_credential(assignment[0]):
            continue
        value = _ASSIGNED.match(text, assignment.end())
        if not value or value[0].startswith(f"{HIDDEN}@") or _HARMLESS_VALUE.fullmatch(value[0].strip('"')):
            continue
        pieces += [text[done : value.start()], HIDDEN]
        done = value.end()
    return "".join([*pieces, text[done:]])


def _for_diff(document: Document) -> Document:
    shown = for_display(_without_metadata(document, *_BOOKKEEPING))
    annotations = shown["metadata"].pop("annotations", None)
    if isinstance(annotations, dict):  # kubectl's copy of the manifest would repeat each change, on one long line.
        annotations = {key: value for key, value in annotations.items() if key != LAST_APPLIED}
    if annotations:
        shown["metadata"]["annotations"] = annotations
    shown.pop("status", None)
    return shown


def _changed_names(old_part: Any, new_part: Any) -> list[str]:
    """The names that both parts have, with different values."""
    if not (isinstance(old_part, dict) and isinstance(new_part, dict)):
        return []
    return [name for name, value in new_part.items() if name in old_part and old_part[name] != value]


def _secret_values(document: Document) -> list[str]:
    """Each value as it is written, and decoded too if it is base64."""
    written: list[str] = []
    for part in _secret_parts(document).values():
        written += map(str, part.values()) if isinstance(part, dict) else [str(part)]
    decoded = []
    for value in written:
        with suppress(ValueError):
            decoded.append(base64.b64decode(value, validate=True).decode())
    return written + decoded


def _without_metadata(document: Document, *unwanted: str) -> Document:
    """A copy that starts with `apiVersion` and `kind`, and has a `metadata` of its own."""
    metadata = {key: value for key, value in document.get("metadata", {}).items() if key not in unwanted}
    return {"apiVersion": document.get("apiVersion"), "kind": document.get("kind"), **document, "metadata": metadata}


def _secret_parts(document: Document) -> dict[str, Any]:
    """By key, the parts of a Secret that may hold its values. Any other object has none."""
    is_secret = document.get("apiVersion") == "v1" and document.get("kind") == "Secret"
    if not is_secret:
        return {}
    parts: dict[str, Any] = {}
    # Deploy tools copy the whole Secret into an annotation, each under a name of its own.
    for key in ("data", "stringData", "annotations"):
        holder = _holder_of(document, key)
        if key in holder:
            parts[key] = holder[key]
    return parts


def _holder_of(document: Document, key: str) -> Document:
    metadata: Document = document.get("metadata", {})
    return metadata if key == "annotations" else document
