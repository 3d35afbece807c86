"""Hides what looks like a credential in free text: a log line, a message, or a whole report.

Every exit passes its text through here. So the rules leave ordinary sentences alone, never join or split lines, keep
the quotes of JSON, and change nothing the second time.
"""

import re
from collections.abc import Callable, Sequence

from msgspec import Struct

from kdtui.model.masking.guesses import (
    ALREADY_HIDDEN,
    HIDDEN,
    is_a_word,
    is_no_value,
    is_plain,
    names_a_credential,
    names_a_password,
)
from kdtui.model.masking.known import known_credentials
from kdtui.model.patterns import lazy_pattern

_COLOUR = r"(?:(?:\x1b|\\u001b)\[[0-9;]{0,20}m){0,4}"
# As a shell, JSON, or JSON inside JSON would have it.
_QUOTED = (
    r"""\\{1,7}"[^"\n]{0,2000}?\\{1,7}"|"(?:\\.|[^"\\\n]){0,2000}"|\\{1,7}'[^'\n]{0,2000}?\\{1,7}'|'[^'\n]{0,2000}'"""
)
_JUDGED = 100  # Characters of a value. To read it all after each name would take quadratic time.
_IN_A_BARE_VALUE = r"""(?:[^\s"'`\\\x1b]|\\(?!["nrt\\]))"""
_BARE = rf"{_IN_A_BARE_VALUE}{{1,{_JUDGED}}}"
_REST_OF_A_VALUE = lazy_pattern(f"{_IN_A_BARE_VALUE}*")
_VALUE = rf"(?:b(?=['\"]))?(?P<value>{ALREADY_HIDDEN}|{_QUOTED}|{_BARE})"
_COMMAND = r"[^\n;|&]{0,200}?"
_QUOTE = r"""\\{0,7}["']"""
_GAP = rf"(?: +|{_QUOTE}, ?)"  # Between two words of a command, which a program may print as a list.
_THEN = rf"{_COMMAND}[ \"']"  # Up to a later word of the same command.
_OPENING_QUOTE = lazy_pattern(r"""\\*"|\\+'|''?""")
# Source code in a stack trace, or a template, says where a credential comes from.
_EXPRESSION = lazy_pattern(r"\$[{(]|\{\{|(?:[a-z_]{2,}\.)*[a-z_]{3,}(?:[A-Z][a-z]+)*[(\[]|(?:self|this|os|process)\.\w")
_IN_A_URL = r"""[^\s"'`\\\x1b]"""
_ENDS_A_VALUE = lazy_pattern(rf"""{_COLOUR}(?:[ \t]*(?:$|\r?\n|\\n|#)|[,;}}\]"'])""")
_NEXT_PARAMETER = lazy_pattern(r"[&;,](?=[A-Za-z][\w .-]{0,40}=)|[,;)}\]]+$")
_COMPLAINTS = ("required", "missing", "empty", "unset", "undefined", "invalid", "incorrect", "expired", "unknown")
_KEY_MATERIAL = lazy_pattern(r"(?<![\w+/=:.-])(?:[A-Za-z0-9+/]{16,}={0,2}|[A-Za-z0-9+/]{2,}={1,2})(?![\w+/:.-])")


class _Shape(Struct, frozen=True):
    """A form that credentials take. The group `value` of its pattern is hidden."""

    clues: tuple[str, ...]  # In lower case. Text with none of them is not searched, which keeps a flood of logs cheap.
    pattern: re.Pattern[str]
    is_secret: Callable[[re.Match[str]], bool]


def _shape(clues: str, pattern: str, is_secret: Callable[[re.Match[str]], bool] = lambda found: True) -> _Shape:
    return _Shape(tuple(clues.split("|")), lazy_pattern(pattern), is_secret)


def _is_assigned_a_secret(found: re.Match[str]) -> bool:
    name, separator, value = found["name"], found["separator"], found["value"]
    name = name.lstrip("0123456789").removeprefix("m") if name[0].isdecimal() else name  # The end of a colour's code.
    if not names_a_credential(name) or _EXPRESSION.match(value):
        return False
    has_a_scheme = found["scheme"] and name.lower().endswith("authorization")
    is_in_a_go_map = separator == ":["
    if "=" in separator or has_a_scheme or is_in_a_go_map or _OPENING_QUOTE.match(value):
        return True
    if found["quote"]:  # A number in JSON, or the kubelet's `volume "token" : secret not found`.
        return value.rstrip(",}").isdecimal() and names_a_password(name)
    # A colon is also how sentences go on, as in `cannot read token: file not found` or `auth: auth-5d4f8 crashed`.
    ends_here = bool(_ENDS_A_VALUE.match(found.string, found.end()) or value.endswith((",", ";", "}")))
    value = value.rstrip(",;.:)}")
    if value.startswith((name, "{", "[", "|", ">", "/", "(")) or "://" in value or value.lower() in _COMPLAINTS:
        return False
    if names_a_password(name) or name.lower().endswith("key"):
        return ends_here or not (is_a_word(value) or "/" in value)
    return not is_plain(value) or (ends_here and not is_a_word(value) and "/" not in value and len(value) > 6)


def _has_a_secret_name(found: re.Match[str]) -> bool:
    return names_a_credential(found["name"]) and not found["name"].startswith("--no-")


def _is_no_word(found: re.Match[str]) -> bool:
    value = found["value"].rstrip(",;.:)")
    return len(value) >= 6 and not is_a_word(value) and "/" not in value


_NAME_CLUES = "pass|pw|psw|secret|token|cred|auth|key|salt|pepper|dsn|cookie|sig|psk"
# A clue comes first, so that a name is looked for only where there may be one.
_NAME = rf"(?<![\w./-])(?P<name>[\w.-]{{0,80}}(?i:{_NAME_CLUES})[\w-]{{0,12}})"
_SEPARATOR = r"""(?P<separator>[ \t]*(?:=>|:=|=(?!=))[ \t]*|:\[(?![\]"'])|[ \t]?:(?!//|\d{1,5}\b|:)[ \t]*)"""
_SCHEME = r"(?P<scheme>(?i:bearer|basic|token|digest|apikey)[ ])?"

_SHAPES = (
    # A URL's password.
    _shape("://", rf"://[^\s:/@]*:(?!\d+/){_COLOUR}(?P<value>(?:(?!://){_IN_A_URL}){{1,1000}}){_COLOUR}@"),
    _shape("://", r"://(?P<value>[0-9A-Za-z_-]{20,})(?=@)"),  # A token in the place of a URL's user.
    _shape("@tcp(|@unix(", r"(?<![\w.-])[\w.-]+:(?P<value>\S{1,200})(?=@(?:tcp|unix)\()"),  # Go's MySQL driver.
    _shape("jdbc:oracle", r"jdbc:oracle:\w+:\w+/(?P<value>\S{1,1000})(?=@)"),
    # Whoever has a webhook's URL may post to it.
    _shape(
        "hooks.|webhook",
        rf"(?:hooks\.(?:slack|zapier)\.com|webhook\.office\.com|discord(?:app)?\.com/api/webhooks)/"
        rf"(?P<value>{_IN_A_URL}+)",
    ),
    _shape("telegram.org/bot", r"telegram\.org/bot(?P<value>\d+:[\w-]+)"),
    _shape("key=|code=", rf"[?&](?:key|code)=(?P<value>(?:(?!&){_IN_A_URL}){{16,}})"),
    _shape("eyj", r"(?<![\w-])(?P<value>eyJ[\w-]{8,}\.[\w-]+\.[\w-]*)"),  # A JSON Web Token.
    _shape(
        "akia|asia|aiza|ghp_|gho_|ghu_|ghs_|ghr_|github_pat_|glpat-|xox|k_live_|k_test_|whsec_|npm_|hvs.|dckr_pat_|sg.",
        r"(?<![\w-])(?P<value>A[KS]IA[A-Z0-9]{16}\b|(?:AIza|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|"
        r"[sr]k_(?:live|test)_|whsec_|hvs\.|dckr_pat_)[\w-]{16,}|npm_[A-Za-z0-9]{36}|SG\.[\w-]{16,}\.[\w-]{16,})",
    ),
    _shape("sk-", r"(?<![\w-])(?P<value>sk-(?=[\w-]*[A-Z])[\w-]{20,})"),  # With no capital, it may be a pod's name.
    _shape("$2a$|$2b$|$2y$|$apr1$", r"(?P<value>\$(?:2[aby]|apr1)\$[\w$./]{20,})"),  # A password's hash.
    _shape("mysql|mariadb", rf"\b(?:mysql|mariadb)[a-z]*(?={_GAP}){_THEN}-p(?!['\"],){_VALUE}"),
    _shape("redis-cli|valkey-cli", rf"\b(?:redis|valkey)-cli{_THEN}-a{_GAP}{_VALUE}"),
    _shape("mongo|sshpass", rf"\b(?:mongo[a-z]*|sshpass)(?={_GAP}){_THEN}-p{_GAP}{_VALUE}"),
    _shape("login", rf"\b(?:docker|podman|az|oc){_GAP}['\"]?login{_THEN}-p{_GAP}{_VALUE}"),
    _shape("sqlcmd|bcp ", rf"\b(?:sqlcmd|bcp){_THEN}-P{_GAP}?{_VALUE}"),
    _shape("rabbitmqctl", rf"\b(?:add_user|change_password|authenticate_user) +\S+ +{_VALUE}"),
    _shape("alias set", rf"\bmc alias set(?: +\S+){{3}} +{_VALUE}"),
    _shape("password-stdin", rf"\becho +(?:-n +)?{_VALUE} *\|{_COMMAND}--password-stdin"),
    _shape("%3a%2f%2f", r"(?i)%3A%2F%2F[\w.-]*%3A(?P<value>[\w.%-]{1,200}?)%40"),  # A URL inside another one.
    # As curl and Python's requests take a login.
    _shape("-u |-u'|--user", rf"""(?<![\w-])(?:-u|--user){_GAP}["']?[^\s:]*[^\s:\d][^\s:]*:{_VALUE}"""),
    _shape("auth", rf"""\bauth["']?(?:: |=)\(["'][^"']*["'], {_VALUE}"""),
    _shape("_header ", r"\b\w+_header [\w-]*(?i:key|token|secret|authorization) (?![\"']?\$)(?P<value>[^;\n]+)"),
    _shape("password|identified", r"(?i:\bpassword|\bidentified (?:with \w+ )?by) +(?P<value>''[^'\n]+''|'[^'\n]+')"),
    _shape("password=|pwd=", r"""(?i);(?:password|pwd)=(?P<value>[^;\n"'\\]{1,200})(?=;)"""),  # A connection string.
    _shape("password", r"(?i)<[\w:-]*password>(?P<value>[^<\n]+)</"),
    _shape(
        _NAME_CLUES,
        rf"{_NAME}(?P<quote>{_QUOTE}\]?)?{_COLOUR}{_SEPARATOR}{_COLOUR}{_SCHEME}{_VALUE}",
        _is_assigned_a_secret,
    ),
    _shape(" -|--", rf"(?<![\w-])(?=--?\w){_NAME}{_GAP}(?!['\"]?-){_VALUE}", _has_a_secret_name),
    # A pair, as in `define('DB_PASSWORD', '…')` or `<property name="password" value="…"/>`.
    _shape(
        "',|\",| value=",
        rf"(?:\( ?|(?:name|key)=){_QUOTE}{_NAME}{_QUOTE}(?:, ?| value=)(?={_QUOTE}){_VALUE}",
        _has_a_secret_name,
    ),
    _shape(
        "password |passphrase |requirepass |masterauth |api key |bearer |basic |token ",
        rf"(?<![\w/])(?:(?i:password|passphrase|requirepass|masterauth|api key)(?: is)?|[Bb]earer|Basic|Token) "
        rf"(?![-(=:]){_VALUE}",
        _is_no_word,
    ),
)
_ANY_CLUE = lazy_pattern("|".join(re.escape(clue) for shape in _SHAPES for clue in shape.clues))
_SHORT_TEXT = 200  # In a longer one, it is quicker to look for each clue by itself.
_PRIVATE_KEY = lazy_pattern(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s:.*?)(?:-----END |\Z)")
_END_OF_A_PRIVATE_KEY = lazy_pattern(r"\A(?s:.{0,10000}?)-----END [A-Z ]*PRIVATE KEY")


def masked_text(text: str) -> str:
    lowered = text.lower()
    if len(text) < _SHORT_TEXT and not _ANY_CLUE.search(lowered):  # Most names and messages end here.
        return known_credentials.hidden_in(text)
    if "private key" in lowered:
        text = _END_OF_A_PRIVATE_KEY.sub(_without_key_material, _PRIVATE_KEY.sub(_without_key_material, text))
    lines = text.split("\n")
    for shape in _SHAPES:
        for number in _lines_with(shape.clues, lowered):
            lines[number] = _without(shape, lines[number])
    return known_credentials.hidden_in("\n".join(lines))


def masked_lines(lines: Sequence[str]) -> list[str]:
    """Together, because a private key spans many. None may have a newline."""
    return masked_text("\n".join(lines)).split("\n") if lines else []


def credentials_in(text: str) -> list[str]:
    """The values that `masked_text` would hide for their shapes."""
    lowered = text.lower()
    shapes = (shape for shape in _SHAPES if any(map(lowered.__contains__, shape.clues)))
    found = (match for shape in shapes for match in shape.pattern.finditer(text) if shape.is_secret(match))
    return [text[slice(*_span_of_value(match))] for match in found]


def _lines_with(clues: Sequence[str], text: str) -> set[int]:
    """Their numbers, from 0."""
    found = set()
    for clue in filter(text.__contains__, clues):
        number = 0
        start = 0
        while (position := text.find(clue, start)) >= 0:
            number += text.count("\n", start, position)
            found.add(number)
            start = text.find("\n", position) + 1 or len(text)
            number += 1
    return found


def _without(shape: _Shape, text: str) -> str:
    pieces = []
    done = 0
    position = 0
    while found := shape.pattern.search(text, position):
        start, end = _span_of_value(found)
        stands_in = is_no_value(text[start:end]) or text.startswith(("<hidden", "${", "{{"), start)
        if start < end and not stands_in and shape.is_secret(found):
            if end == found.end() and (rest := _REST_OF_A_VALUE.match(text, end)) and end - start >= _JUDGED:
                end = rest.end()
            pieces += [text[done:start], HIDDEN]
            done = end
            position = end
        else:
            position = max(found.start("value"), found.start() + 1)  # The value may itself hold a name and a value.
    return "".join([*pieces, text[done:]])


def _span_of_value(found: re.Match[str]) -> tuple[int, int]:
    """Without its quotes, and without the parameters that follow it in a URL or a connection string."""
    start, end = found.span("value")
    value = found["value"]
    if (quote := _OPENING_QUOTE.match(value)) and value.endswith(quote[0]) and len(value) >= 2 * quote.end():
        return start + quote.end(), end - quote.end()
    following = _NEXT_PARAMETER.search(value) if "name" in found.re.groupindex else None
    return start, start + following.start() if following else end


def _without_key_material(block: re.Match[str]) -> str:
    return _KEY_MATERIAL.sub(HIDDEN, block[0].replace("\\n", "\\n ")).replace("\\n ", "\\n")
