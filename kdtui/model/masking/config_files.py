"""Masks a config file, such as a ConfigMap holds. Too little of one is plain words to show only those.

Its format is unknown, so it goes by what formats have in common: a name before a value, and indentation.
"""

from collections.abc import Iterator, Sequence

from kdtui.model.lazy_pattern import lazy_pattern
from kdtui.model.masking.guesses import (
    HIDDEN,
    is_a_word,
    is_no_value,
    is_plain,
    may_name_a_credential,
    names_a_credential,
)
from kdtui.model.masking.literals import masked_literal
from kdtui.model.masking.text import masked_text

_ALL_CREDENTIALS = lazy_pattern(r"\.?(?:(?:ht)?passwd|pgpass|netrc|userlist\.txt|users\.acl)")
_LINE = lazy_pattern(
    r"""(?P<lead>(?P<indent>[ \t]*)(?:- +)?(?:export |set )?)"""
    r"""(?:["']?(?P<name>[\w.-]+)["']?(?P<separator>[ \t]*[:=](?!//)[ \t]*|[ \t]+))?(?P<value>.*)"""
)
_OPENS_A_BLOCK = lazy_pattern(r"[|>][+-]?\d?")
_NO_LITERAL = lazy_pattern(r"[$#{\[]|<hidden|[\w.]+[(\[]")  # A reference, a comment, a structure or a call.
_TOKEN = lazy_pattern(r"(?<![\w+/-])[\w+/-]{8,}={0,2}")
_REDIS_PASSWORD = lazy_pattern(r"(?m)(^user \S+ [^\n>]*>)\S+")


def masked_setting(name: str, value: str) -> str:
    """A ConfigMap's value, which is either one setting or a whole file."""
    if _ALL_CREDENTIALS.fullmatch(name):
        return HIDDEN
    if "\n" not in value.strip() or (names_a_credential(name) and "." not in name):
        return masked_literal(name, value)
    text = masked_text("\n".join(_without_named_values(value.split("\n"))))
    text = _REDIS_PASSWORD.sub(rf"\1{HIDDEN}", text)
    return _TOKEN.sub(lambda token: HIDDEN if _looks_random(token[0]) else token[0], text)


def _without_named_values(lines: Sequence[str]) -> Iterator[str]:
    """A value may also stand below its name: as a block, as a list, or as the `value:` that follows a `name:`."""
    named = ""  # By the latest `name:`.
    opened_at: int | None = None  # The indentation of a credential's name whose value is still to come.
    is_a_block = False
    for text in lines:
        line = _LINE.fullmatch(text.rstrip())
        assert line
        name, value, indent = line["name"] or "", line["value"], len(line["indent"])
        is_below = opened_at is not None and (indent > opened_at or (indent == opened_at and "-" in line["lead"]))
        has_its_own_name = name and line["separator"].strip()
        if not text.strip():
            yield text
        elif is_below and (is_a_block or not has_its_own_name):
            yield line["lead"] + HIDDEN
        else:
            meant = named if name == "value" else name
            named = value.strip("\"'") if name == "name" else named
            is_a_block = bool(_OPENS_A_BLOCK.fullmatch(value))
            opens = names_a_credential(meant) and (is_a_block or not value)
            opened_at = len(line["lead"]) if opens else None
            yield text[: line.start("value")] + HIDDEN if not is_a_block and _is_a_secret(meant, value) else text


def _is_a_secret(name: str, value: str) -> bool:
    value = value.strip("\"',; ")
    if not may_name_a_credential(name) or is_no_value(value) or _NO_LITERAL.match(value):
        return False
    # A line such as `key: value` or `proxy_set_header Host $host` is harmless, unless its name leaves no doubt.
    return names_a_credential(name) or not all(map(is_a_word, value.replace("$", "").split()))


def _looks_random(token: str) -> bool:
    return any(map(str.isdigit, token)) and any(map(str.isalpha, token)) and not is_plain(token)
