"""Masks whole objects and parts of them. The result has the same shape, so it can still be compared and judged."""

import base64
import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from kdtui.model.masking.config_files import masked_setting
from kdtui.model.masking.guesses import ABOUT_A_CREDENTIAL, HIDDEN, is_plain, may_name_a_credential
from kdtui.model.masking.literals import (
    credentials_of,
    masked_annotation,
    masked_arguments,
    masked_field,
    masked_literal,
    named_arguments,
)
from kdtui.model.masking.text import masked_text
from kdtui.model.patterns import lazy_pattern

Json = dict[str, Any]

_CHANGED = "<hidden, changed>"
_SECRET_PARTS = ("data", "stringData", "binaryData")
# All that is under such a field is a credential, unless it says where one is.
_HOLDS_CREDENTIALS = lazy_pattern(r"(?i).*(?:credentials|passwords|secrets|tokens|keys|secret_?data)")
_NAMES_ONLY = ("labels", "matchLabels", "selector", "nodeSelector", "ownerReferences", "managedFields")
_SMALLEST_SECRET_NUMBER = 1000
_SHORTEST_SCRUBBED = 3  # Anything shorter is in most sentences by chance, and hiding it would garble them.


def masked_object(document: Json) -> Json:
    """It must have its `apiVersion` and `kind`."""
    api_version, kind = str(document.get("apiVersion")), document.get("kind")
    masked = {key: masked_part(key, part, is_custom=is_custom_api(api_version)) for key, part in document.items()}
    if (api_version, kind) == ("v1", "ConfigMap"):
        masked |= {key: _masked_settings(key, document[key]) for key in _SECRET_PARTS if key in document}
    return without_secret_values(masked)


def without_secret_values(document: Json) -> Json:
    """Deploy tools copy a whole Secret into an annotation, each under a name of its own, so those go too."""
    if not _is_a_secret(document):
        return document
    hidden = document | {key: _all_hidden(document[key]) for key in _SECRET_PARTS if key in document}
    metadata = document.get("metadata", {})
    if "annotations" in metadata:
        hidden["metadata"] = metadata | {"annotations": _all_hidden(metadata["annotations"])}
    return hidden


def masked_part(key: str, part: Any, *, is_custom: bool = False) -> Any:
    """The field `key` of an object, such as a spec or a pod template. In a custom kind, any may be a credential."""
    return _masked(key, part, {}, "", is_custom)


def is_custom_api(api_version: str) -> bool:
    group = api_version.rpartition("/")[0]
    return "." in group and not group.endswith(".k8s.io")


def with_changes_marked(shown: Any, shown_before: Any, real: Any, real_before: Any) -> Any:
    """For the later side of a diff, in which a hidden value would otherwise not be seen to change."""
    if real == real_before:
        return shown
    sides = (shown, shown_before, real, real_before)
    if all(isinstance(side, dict) for side in sides):
        kept = shown.keys() & shown_before.keys()
        return shown | {key: with_changes_marked(*(side[key] for side in sides)) for key in kept}
    if all(isinstance(side, list) for side in sides):
        places = {_identity(item, place): place for place, item in enumerate(real_before)}
        earlier = [places.get(_identity(item, place)) for place, item in enumerate(real)]
        return [
            item if place is None else with_changes_marked(item, shown_before[place], real_item, real_before[place])
            for item, real_item, place in zip(shown, real, earlier, strict=True)
        ]
    if not all(isinstance(side, str) for side in sides):
        return shown
    earlier_values = set(_hidden_values(shown_before, real_before))
    marks = [HIDDEN if value in earlier_values else _CHANGED for value in _hidden_values(shown, real)]
    if shown == shown_before and _CHANGED not in marks:  # Two hidden values have changed places.
        return shown.replace(HIDDEN, _CHANGED)
    pieces = zip(shown.split(HIDDEN), [*marks, ""], strict=True)
    return "".join(piece + mark for piece, mark in pieces) if earlier_values else shown


def _hidden_values(shown: str, real: str) -> list[str]:
    """What each `<hidden>` stands for, found by the text around it."""
    first, *pieces = shown.split(HIDDEN)
    rest = real.removeprefix(first)
    values = []
    for piece in pieces[:-1]:
        value, _, rest = rest.partition(piece) if piece else ("", "", rest)
        values.append(value)
    return [*values, rest.removesuffix(pieces[-1])] if pieces else []


def credentials_in_object(value: Any) -> Iterator[str]:
    """The credentials that a Secret holds, or that any variable or flag in an object spells out."""
    if isinstance(value, list):
        for item in value:
            yield from credentials_in_object(item)
    elif isinstance(value, dict) and _is_a_secret(value):
        for name, text in _secret_values(value):
            # A Secret often holds a user's name or a host too, which a report must still show.
            is_surely_secret = may_name_a_credential(name) or not is_plain(text)
            yield from credentials_of("password" if is_surely_secret else "", text)
    elif isinstance(value, dict):
        if isinstance(value.get("value"), str):
            yield from credentials_of(str(value.get("name")), value["value"])
        for flag, argument in (*named_arguments(value.get("command")), *named_arguments(value.get("args"))):
            yield from credentials_of(flag, argument)
        yield from credentials_in_object([part for part in value.values() if isinstance(part, dict | list)])


def scrubbed(message: str, document: Json) -> str:
    """A server's complaint about a Secret may quote its values, whole or by the line."""
    pieces: set[str] = set()
    for _, value in _secret_values(document) if _is_a_secret(document) else ():
        quoted = json.dumps(value, ensure_ascii=False)[1:-1]  # Go quotes text in much the same way.
        pieces.update(piece for piece in (quoted, *value.splitlines()) if len(piece) >= _SHORTEST_SCRUBBED)
    # The longest goes first, because hiding a piece of it would leave the rest of it in view.
    for piece in sorted(pieces, key=len, reverse=True):
        message = message.replace(piece, HIDDEN)
    return message


def _masked(key: str, value: Any, holder: Json, outer_name: str, is_custom: bool) -> Any:
    if key in _NAMES_ONLY:
        return value
    if key == "annotations" and isinstance(value, dict):
        return {name: masked_annotation(name, str(text)) for name, text in value.items()}
    if key in ("command", "args") and isinstance(value, list):
        return _masked_command_line(key, holder | {key: value})
    name = _name_of(key, holder, outer_name) if is_custom else key
    if isinstance(value, dict):
        return {inner: _masked(inner, part, value, name, is_custom) for inner, part in value.items()}
    if isinstance(value, list):
        return [_masked(key, item, holder, outer_name, is_custom) for item in value]
    if isinstance(value, str):
        return _masked_text_field(key, value, holder, name if is_custom else "")
    is_a_long_number = isinstance(value, int) and value >= _SMALLEST_SECRET_NUMBER
    return HIDDEN if is_custom and is_a_long_number and may_name_a_credential(name) else value


def _masked_text_field(key: str, value: str, holder: Json, name: str) -> str:
    """`name` is empty in a built-in kind, whose fields are known: only a few of them spell a value out."""
    is_a_variable = key == "value" and "name" in holder
    if is_a_variable or (key == "path" and "?" in value):  # A probe's path may have a query.
        return masked_literal(str(holder["name"]) if is_a_variable else "", value)
    if "\n" in value and key != "message":
        return masked_setting(name, value)
    return masked_field(name, value) if name else masked_text(value)


def _masked_command_line(key: str, holder: Json) -> list[str]:
    """A flag may end the command and have its value in the arguments, so they are masked together."""
    command = holder.get("command") if key == "args" else None
    before = command if isinstance(command, list) else []
    return masked_arguments([str(word) for word in [*before, *holder[key]]])[len(before) :]


def _name_of(key: str, holder: Json, outer_name: str) -> str:
    """The name by which a field of a custom kind is judged."""
    if outer_name in ("data", "stringData"):  # As in a Secret.
        return "secret"
    if _HOLDS_CREDENTIALS.fullmatch(outer_name) and key not in (*ABOUT_A_CREDENTIAL, "key", "kind", "secretName"):
        return outer_name
    if key == "value":
        return next((str(holder[label]) for label in ("name", "key") if label in holder), outer_name)
    return "" if key in ("key", "message", "topologyKey") else key  # In a reference, a `key` only names a credential.


def _masked_settings(key: str, part: Any) -> Any:
    if key == "binaryData" or not isinstance(part, dict):
        return _all_hidden(part)
    return {name: masked_setting(name, text) if isinstance(text, str) else text for name, text in part.items()}


def _all_hidden(part: Any) -> Any:
    return dict.fromkeys(part, HIDDEN) if isinstance(part, dict) else HIDDEN


def _identity(item: Any, place: int) -> object:
    return str(item["name"]) if isinstance(item, dict) and "name" in item else place


def _is_a_secret(document: Json) -> bool:
    return document.get("apiVersion") == "v1" and document.get("kind") == "Secret"


def _secret_values(secret: Json) -> Iterator[tuple[str, str]]:
    """Each value with its key: as it is written, and decoded too if it is base64."""
    for key in _SECRET_PARTS:
        part = secret.get(key) or {}
        for name, value in part.items() if isinstance(part, dict) else [(key, part)]:
            yield str(name), str(value)
            with suppress(ValueError):
                yield str(name), base64.b64decode(str(value), validate=True).decode()
