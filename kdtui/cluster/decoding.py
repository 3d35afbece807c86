"""Decodes one object, so that an odd one costs no more than itself."""

import re
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw
from msgspec.json import decode

from kdtui.model.kubernetes.objects import Metadata, Object, Undecodable, Wire

# For text that is not UTF-8, older releases of msgspec raise Python's own error.
DECODE_ERRORS = (msgspec.DecodeError, UnicodeDecodeError)
# msgspec quotes a value only where it is not among a field's choices: "Invalid enum value 'x' - at `$.type`".
_QUOTED_VALUE = re.compile(r"^(Invalid (?:enum )?value) .*(?= - at `)", re.DOTALL)


class _Unread(Wire, frozen=True):
    metadata: dict[str, Raw] = {}


def decode_object(data: bytes | Raw, shape: type[Object]) -> Object:
    """An object of that shape, or else an `Undecodable`."""
    try:
        return decode(data, type=shape)
    except msgspec.ValidationError as error:
        problem = _QUOTED_VALUE.sub(r"\1", str(error))
    except DECODE_ERRORS:
        problem = "Its text is not UTF-8"
    return Undecodable(metadata=_readable_metadata(data), problem=problem)


def _readable_metadata(data: bytes | Raw) -> Metadata:
    """Every field that can be decoded by itself."""
    try:
        unread = decode(data, type=_Unread).metadata
    except DECODE_ERRORS:
        return Metadata()
    readable: dict[str, Any] = {}
    for field in msgspec.structs.fields(Metadata):
        if field.encode_name in unread:
            with suppress(*DECODE_ERRORS):
                readable[field.name] = decode(unread[field.encode_name], type=field.type)
    return Metadata(**readable)
