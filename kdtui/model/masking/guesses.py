"""The two guesses that masking rests on: whether a name is a credential's, and whether a value is harmless."""

from functools import lru_cache

from kdtui.model.patterns import lazy_pattern

HIDDEN = "<hidden>"
ALREADY_HIDDEN = r"<hidden(?:-\d+|, changed)?>"

_WORD = lazy_pattern(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")  # In SNAKE_CASE, kebab-case or camelCase.
_AN_UPSTREAM = lazy_pattern(r"^(?:(?:proxy|fastcgi|uwsgi|scgi|grpc)_pass|ProxyPass)$")  # Of a web server.
# These count at the end of a longer word too, as in PGPASSWORD. Bypass, compass and surpass are plain English.
_PASSWORD_WORD = lazy_pattern(r"\w*(?:password|passwd|passphrase|passcode|pwd|pswd)|(?!by|com|sur)\w*pass|pw")
_CREDENTIAL_WORD = lazy_pattern(
    r"\w*(?:secret|token|credential|cred|authorization)|(?:api|access|secret|private|master|account|licen[cs]e)key"
    r"|(?:require|master)?auth|salt|pepper|dsn|cookie|signature|sig|psk"
)
# In a variable's name these usually mean a credential. In a sentence or a log line they usually do not.
_SUSPECT_WORDS = (
    "key",
    "login",
    "license",
    "licence",
    "header",
    "pin",
    "pat",
    "otp",
    "seed",
    "hmac",
    "jwt",
    "bearer",
    "webhook",
)
_HARMLESS_KINDS_OF_KEY = ("sort", "routing", "partition", "primary", "cache", "shard", "group", "public", "topology")
_KINDS_OF_KEY = lazy_pattern(r"api|access|secret|private|master|account|licen[cs]e|encryption|signing|shared|app|ssh")
# A name that ends in one of these tells where a credential is, or how it is used.
ABOUT_A_CREDENTIAL = (
    *("file", "path", "dir", "name", "namespace", "url", "uri", "host", "port", "endpoint", "ttl", "type", "mode"),
    *("seconds", "timeout", "expiry", "length", "size", "enabled", "prefix", "provider", "method", "issuer"),
    *("service", "server", "address", "addr", "class"),
)

# A variable, a command's output or a template stands in for the value.
_REFERENCE = lazy_pattern(r"\$\(\([^()]*\)\)|\$\([\w ./-]+\)|\$\{\w+\}|\$[A-Z_][A-Z0-9_]*\b|\$[a-z_]{1,12}\b|\$[\d@?!]")
_NO_VALUE = lazy_pattern(
    rf"(?i:true|false|null|none|nil|yes|no|\**|\[?redacted\]?|{ALREADY_HIDDEN})|\$\(\w+\)|\$\{{\w+\}}|\$[A-Z_]+"
)
_HOST = lazy_pattern(r"(?:[a-z0-9][a-z0-9-]{0,62}\.){2,}[a-z]{2,12}\b")
_SEPARATORS = lazy_pattern(r"[-_.,:;/=+*()\[\]]+")
_SPELT_UNIT = r"(?i:(?:meg|gig|(?:[kmg]|kilo|mega|giga)?byte|core|milli|sec|second|min|minute|hour|day|week)s?)"
_NUMBER = lazy_pattern(rf"v?\d{{1,12}}(?:[A-Za-z]{{1,3}}|%|{_SPELT_UNIT})?|(?:\d{{1,3}}[hms]){{2,3}}|\d{{2}}T\d{{2}}")
_NUMBERED_WORD = lazy_pattern(r"(?i:[a-z]{1,3}\d{1,3}|[a-z]{4,5}\d)(?:[a-z]{1,2}\d?)?|X[a-z]{2}\d+[kmgKMG]?")
_CAMEL_CASE = lazy_pattern(r"(?:[a-z]{2,}|[A-Z][a-z]+|[A-Z]\d)(?:[A-Z][a-z]{2,}|[A-Z]{2,4}(?![a-z]))+(?:V\d)?")
_LICENCE_KEY = lazy_pattern(r"[A-Z0-9]{4,6}(?:-[A-Z0-9]{4,6}){2,}")
_UNPRONOUNCEABLE = lazy_pattern(r"(?i)[bcdfghjklmnpqrstvwxz]{7}")
_LONGEST_WORD = 20


def words_of(name: str) -> list[str]:
    """In lower case and in the singular."""
    words = map(str.lower, _WORD.findall(_AN_UPSTREAM.sub("upstream", name)))
    return [word if word.endswith("ss") or word in ABOUT_A_CREDENTIAL else word.removesuffix("s") for word in words]


@lru_cache(maxsize=4096)
def may_name_a_credential(name: str) -> bool:
    """For a variable, a flag or a field, any of whose words may give it away."""
    words = words_of(name)
    if not words or words[-1] in ABOUT_A_CREDENTIAL:
        return False
    if words[-1] == "key" and len(words) > 1 and words[-2] in _HARMLESS_KINDS_OF_KEY:
        return False
    return any(word in _SUSPECT_WORDS or _is_a_credential_word(word) for word in words)


@lru_cache(maxsize=4096)
def names_a_credential(name: str) -> bool:
    """The stricter test, for free text: the name must end in the credential."""
    *before, last = words_of(name) or [""]
    is_a_secret_key = last == "key" and bool(before) and bool(_KINDS_OF_KEY.fullmatch(before[-1]))
    return is_a_secret_key or _is_a_credential_word(last)


def names_a_password(name: str) -> bool:
    return any(_PASSWORD_WORD.fullmatch(word) for word in words_of(name)[-1:])


def is_a_limit(name: str, value: str) -> bool:
    """As in `MAX_TOKENS=4096`, whose name only counts credentials, or something else of that name."""
    return value.isdecimal() and not {"max", "min", "num", "count", "limit"}.isdisjoint(words_of(name))


def is_no_value(value: str) -> bool:
    """It is empty, a switch or a reference, so it gives nothing away under any name."""
    return bool(_NO_VALUE.fullmatch(value))


def is_plain(value: str) -> bool:
    """It is made of numbers, words and hosts, as a quantity, an address or a path is."""
    pieces = _SEPARATORS.split(_HOST.sub("", _REFERENCE.sub("", value)))
    return all(map(_is_a_plain_piece, pieces)) and not _LICENCE_KEY.fullmatch(value)


def is_a_word(text: str) -> bool:
    has_one_case = text[1:].islower() or text.isupper() or not text.isascii() or len(text) <= 2
    return text.isalpha() and has_one_case and len(text) <= _LONGEST_WORD and not _UNPRONOUNCEABLE.search(text)


def _is_a_plain_piece(piece: str) -> bool:
    if not piece or is_a_word(piece):
        return True
    return any(shape.fullmatch(piece) for shape in (_NUMBER, _NUMBERED_WORD, _CAMEL_CASE))


def _is_a_credential_word(word: str) -> bool:
    return bool(_PASSWORD_WORD.fullmatch(word) or _CREDENTIAL_WORD.fullmatch(word))
