"""Masks a config file, such as a ConfigMap holds. Too little of one is plain words to show only those.

Its format is unknown, so it goes by what formats have in common: a name before a value, and indentation.
"""

import re
from collections.abc import Iterator, Sequence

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
from kdtui.model.patterns import lazy_pattern

_ALL_CREDENTIALS = lazy_pattern(r"\.?(?:(?:ht)?passwd|pgpass|netrc|userlist\.txt|users\.acl)")
_LINE = lazy_pattern(
    r"""(?P<lead>(?P<indent>[ \t]*)(?:- +)?(?:export |set )?)"""
    r"""(?:["']?(?P<name>[\w.-]+)["']?(?P<separator>[ \t]*(?:=>|[:=](?!//))[ \t]*|[ \t]+))?(?P<value>.*)"""
)
_OPENS_A_BLOCK = lazy_pattern(r"[|>][+-]?\d?")
_NO_LITERAL = lazy_pattern(r"[$#{\[]|<hidden|[\w.]+[(\[]")  # A reference, a comment, a structure or a call.
_NAME = lazy_pattern(r"[A-Za-z][\w.-]*")
_TOKEN = lazy_pattern(r"""[^\s"'<>,;=\[\]{}()]{6,}""")
_RANDOM_PART = lazy_pattern(r"[\w+/.-]{8,}")
_COMMIT = lazy_pattern(r"(?<=[-.])[0-9a-f]{7,12}$")  # As in an image's tag.
_LINES_NEARBY = 3
_REDIS_PASSWORD = lazy_pattern(r"(?m)(^user \S+ [^\n>]*>)\S+")


def masked_setting(name: str, value: str) -> str:
    """A ConfigMap's value, which is either one setting or a whole file."""
    if _ALL_CREDENTIALS.fullmatch(name):
        return HIDDEN
    if "\n" not in value.strip() or (names_a_credential(name) and "." not in name):
        return masked_literal(name, value)
    text = masked_text("\n".join(_without_named_values(value.split("\n"))))
    lines = _REDIS_PASSWORD.sub(rf"\1{HIDDEN}", text).split("\n")
    # Near a credential's name, only what is plainly harmless shows. That covers the formats that no rule here knows.
    named_at = [number for number, line in enumerate(lines) if any(map(names_a_credential, _NAME.findall(line)))]
    nearby = {number + offset for number in named_at for offset in range(-1, _LINES_NEARBY + 1)}
    return "\n".join(
        _TOKEN.sub(_if_plain if number in nearby else _unless_random, line) for number, line in enumerate(lines)
    )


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
    says_where_it_is = value.startswith("/") and is_plain(value)
    # A line such as `key: value` or `proxy_set_header Host $host` is harmless, unless its name leaves no doubt.
    is_harmless = "$" in value or all(map(is_a_word, value.split()))
    return not says_where_it_is and (names_a_credential(name) or not is_harmless)


def _if_plain(token: re.Match[str]) -> str:
    is_harmless = is_plain(_COMMIT.sub("", token[0]).strip("#!?@$")) or not any(map(str.isalnum, token[0]))
    return token[0] if is_harmless else HIDDEN


def _unless_random(token: re.Match[str]) -> str:
    return HIDDEN if any(map(_looks_random, _RANDOM_PART.findall(token[0]))) else token[0]


def _looks_random(text: str) -> bool:
    return any(map(str.isdigit, text)) and any(map(str.isalpha, text)) and not is_plain(_COMMIT.sub("", text))
