"""What unquoted text in YAML means. A config and a manifest differ in that."""

import re

_NULLS = frozenset(("", "~", "null", "Null", "NULL"))
_BOOLEANS = {
    **dict.fromkeys(("y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON"), True),
    **dict.fromkeys(("n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF"), False),
}
_INTEGER = re.compile(r"[-+]?(?:0x[0-9a-fA-F]{1,16}|0o?[0-7]{1,22}|0b[01]{1,64}|0|[1-9][0-9]{0,18})")
_BARE_OCTAL = re.compile(r"[-+]?0[0-7]+")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]{1,2})?")
_FLOAT_LENGTH_LIMIT = 100  # With an exponent of two digits, anything shorter is finite.


def as_written(text: str) -> str | None:
    """For config, where `no`, `1.10` and `22:22` mean what they say."""
    return None if text in _NULLS else text


def as_kubectl(text: str) -> object:
    """Go's YAML 1.1: `on` is true and `010` is 8, while dates, `=` and `22:22` stay text."""
    if text in _NULLS:
        return None
    if text[0] not in "+-.0123456789":
        return _BOOLEANS.get(text, text)
    digits = text.replace("_", "")
    if _INTEGER.fullmatch(digits):
        base = 8 if _BARE_OCTAL.fullmatch(digits) else 0  # 0 takes the base from the prefix.
        return int(digits, base)
    if len(digits) < _FLOAT_LENGTH_LIMIT and _FLOAT.fullmatch(digits):
        return float(digits)
    return text


def as_boolean(text: str) -> bool | None:
    return _BOOLEANS.get(text)
