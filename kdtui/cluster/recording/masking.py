"""Makes a recording safe to share: no Secret's values, no copy of a manifest, no credential in an object or a line."""

from typing import Any

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from kdtui.cluster.recording import records
from kdtui.model.bounds import keep_newest
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.json_values import Document, mapping
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.objects import LAST_APPLIED, writers_of_a_template, writers_of_content
from kdtui.model.masking.guesses import HIDDEN
from kdtui.model.masking.known import known_credentials, quoted_settings
from kdtui.model.masking.literals import masked_annotation
from kdtui.model.masking.objects import credentials_in_object, is_custom_api, masked_part
from kdtui.model.masking.text import masked_lines, masked_text
from kdtui.model.rollouts.revisions import REVISED
from kdtui.model.timeline.writes import WRITTEN_KINDS

_OF_A_RELEASE = ("meta.helm.sh/release-name", "meta.helm.sh/release-namespace")
_VALUES = ("data", "stringData", "binaryData")
_WITH_WRITERS = (*kinds.CONFIGURATION, *WRITTEN_KINDS, *REVISED, kinds.CONTROLLER_REVISION)
_MOST_REMEMBERED = 2000
_PARTS = msgspec.json.Decoder(dict[str, Raw])


def with_masked_text(record: records.Record) -> records.Record:
    """For the records that hold free text. An object is masked by `Masker`, which knows its kind."""
    match record:
        case records.LogLines() | records.LogRead() if record.base64:
            text = masked_text(record.base64.decode(errors="surrogateescape"))
            return replace(record, base64=text.encode(errors="surrogateescape"))
        case records.LogLines() | records.LogRead():
            return replace(record, text=masked_text(record.text))
        case records.Mark() | records.Action():
            return replace(record, words=_masked_own_words(record.words))
        case records.Happened():
            lines = tuple(masked_lines(record.lines))
            return replace(record, detail=_masked_own_words(record.detail), lines=lines)
        case records.Noted():
            return replace(record, message=masked_text(record.message))
        case records.Errors(errors=counted):
            errors = (
                replace(each, message=masked_text(each.message), example=tuple(masked_lines(each.example)))
                for each in counted.errors
            )
            return replace(record, errors=replace(counted, errors=tuple(errors)))
        case records.Connection():
            return replace(record, problem=masked_text(record.problem))
    return record


def _masked_own_words(words: str) -> str:
    return masked_text(quoted_settings.without_values(words))


class Masker:
    def __init__(self) -> None:
        self._specs: dict[int, Raw] = {}  # By the hash of the original. Most changes leave an object's spec alone.
        self._numbers: dict[str, int] = {}

    def masked(self, kind: Kind, data: bytes | Raw) -> Raw:
        """Raises what decoding does."""
        parts = _PARTS.decode(data)
        safe: Document = {"apiVersion": kind.api_version, "kind": kind.name}
        safe["metadata"] = _metadata(kind, _PARTS.decode(parts.get("metadata", b"{}")))
        for key, part in parts.items():
            if key not in safe:
                safe[key] = self._part(kind, key, part)
        return Raw(msgspec.json.encode(safe))

    def _part(self, kind: Kind, key: str, part: Raw) -> Any:
        if kind in kinds.CONFIGURATION and key in _VALUES:
            values = mapping(msgspec.json.decode(part))
            digests = {name: hash(str(value)) for name, value in values.items()}
            return self._told_apart(digests, dict.fromkeys(values, HIDDEN))
        is_custom = is_custom_api(kind.api_version)
        if kind == kinds.EVENT or (key == "status" and not is_custom):
            has_messages = key in ("message", "note") or b'"message"' in bytes(part)
            return _with_masked_messages(key, msgspec.json.decode(part)) if has_messages else part
        known_as = hash((kind, key, bytes(part)))
        if known_as not in self._specs:
            original = msgspec.json.decode(part)
            known_credentials.learn(credentials_in_object(original))
            masked = masked_part(key, original, is_custom=is_custom)
            self._specs[known_as] = Raw(msgspec.json.encode(self._told_apart(original, masked)))
            keep_newest(self._specs, _MOST_REMEMBERED)
        return self._specs[known_as]

    def _told_apart(self, original: Any, masked: Any) -> Any:
        """Each hidden value gets a number, so that a replay still sees that one has changed."""
        if original == masked:
            return masked
        if isinstance(masked, dict):
            return {
                key: part if key == "message" else self._told_apart(original[key], part) for key, part in masked.items()
            }
        if isinstance(masked, list):
            return list(map(self._told_apart, original, masked))
        number = self._numbers.setdefault(str(original), len(self._numbers) + 1)
        return masked.replace(HIDDEN, f"<hidden-{number}>")


def _with_masked_messages(key: str, value: Any) -> Any:
    if isinstance(value, dict):
        return {inner: _with_masked_messages(inner, part) for inner, part in value.items()}
    if isinstance(value, list):
        return [_with_masked_messages(key, item) for item in value]
    return masked_text(value) if key in ("message", "note") and isinstance(value, str) else value


def _metadata(kind: Kind, parts: dict[str, Raw]) -> Document:
    metadata: Document = {key: part for key, part in parts.items() if key not in ("annotations", "managedFields")}
    if "annotations" in parts:
        annotations = mapping(msgspec.json.decode(parts["annotations"]))
        metadata["annotations"] = {
            key: HIDDEN if kind == kinds.SECRET and key not in _OF_A_RELEASE else masked_annotation(key, str(value))
            for key, value in annotations.items()
            if key != LAST_APPLIED
        }
    is_a_changed_pod = kind == kinds.POD and bytes(parts.get("generation", b"1")) != b"1"
    if "managedFields" in parts and (is_a_changed_pod or kind in _WITH_WRITERS):
        # They tell when it last changed, and who did that.
        managed_fields = msgspec.json.decode(parts["managedFields"])
        managers = writers_of_a_template(managed_fields) if kind in REVISED else writers_of_content(managed_fields)
        metadata["managedFields"] = [{"manager": each.get("manager"), "time": each.get("time")} for each in managers]
    return metadata
