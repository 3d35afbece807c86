"""Makes an object safe to share: no Secret's values, no copy of a manifest, no literal that looks like a credential."""

import re
from typing import Any

import msgspec
from msgspec import Raw

from kdtui.model import kinds
from kdtui.model.bounds import keep_newest
from kdtui.model.kinds import Kind
from kdtui.model.masking import HIDDEN, masked_annotation, masked_quotations, masked_strings, masked_template
from kdtui.model.objects import LAST_APPLIED, Document
from kdtui.model.relations.edges import mapping, mappings

_RELEASE = "meta.helm.sh/release-name"
_VALUES = ("data", "stringData", "binaryData")
_QUOTES_A_SPEC = re.compile(rb"lifecycle hook|https?://")
_MOST_REMEMBERED = 2000
_PARTS = msgspec.json.Decoder(dict[str, Raw])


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
        if kind in (kinds.SECRET, kinds.CONFIG_MAP) and key in _VALUES:
            return dict.fromkeys(mapping(msgspec.json.decode(part)), HIDDEN)
        if kind == kinds.EVENT or (key == "status" and not _is_custom(kind)):
            return _with_masked_messages(key, msgspec.json.decode(part)) if _QUOTES_A_SPEC.search(part) else part
        known_as = hash((kind, key, bytes(part)))
        if known_as not in self._specs:
            original = {key: msgspec.json.decode(part)}
            masked = masked_template(original)
            masked = masked_strings(masked) if _is_custom(kind) else masked
            self._specs[known_as] = Raw(msgspec.json.encode(self._told_apart(original, masked)[key]))
            keep_newest(self._specs, _MOST_REMEMBERED)
        return self._specs[known_as]

    def _told_apart(self, original: Any, masked: Any) -> Any:
        """Each hidden value gets a number, so that a replay still sees that one has changed."""
        if original == masked:
            return masked
        if isinstance(masked, dict):
            return {key: self._told_apart(original[key], value) for key, value in masked.items()}
        if isinstance(masked, list):
            return list(map(self._told_apart, original, masked))
        number = self._numbers.setdefault(str(original), len(self._numbers) + 1)
        return masked.replace(HIDDEN, f"<hidden-{number}>")


def _with_masked_messages(key: str, value: Any) -> Any:
    if isinstance(value, dict):
        return {inner: _with_masked_messages(inner, part) for inner, part in value.items()}
    if isinstance(value, list):
        return [_with_masked_messages(key, item) for item in value]
    return masked_quotations(value) if key == "message" and isinstance(value, str) else value


def _is_custom(kind: Kind) -> bool:
    """Its fields may have any meaning."""
    return "." in kind.group and not kind.group.endswith(".k8s.io")


def _metadata(kind: Kind, parts: dict[str, Raw]) -> Document:
    metadata: Document = {key: part for key, part in parts.items() if key not in ("annotations", "managedFields")}
    if "annotations" in parts:
        annotations = mapping(msgspec.json.decode(parts["annotations"]))
        kept = (key for key in annotations if key != LAST_APPLIED)
        metadata["annotations"] = {key: _annotation(kind, key, str(annotations[key])) for key in kept}
    if "managedFields" in parts and kind in (kinds.SECRET, kinds.CONFIG_MAP):  # They tell when it last changed.
        managers = mappings(msgspec.json.decode(parts["managedFields"]))
        metadata["managedFields"] = [{"manager": each.get("manager"), "time": each.get("time")} for each in managers]
    return metadata


def _annotation(kind: Kind, key: str, value: str) -> str:
    return HIDDEN if kind == kinds.SECRET and key != _RELEASE else masked_annotation(key, value)
