"""Masks the values that a manifest spells out: variables, arguments and settings.

No list of credentials' forms is ever whole, so the guess is turned around here: only what is plainly harmless shows.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from kdtui.model.masking.guesses import (
    ALREADY_HIDDEN,
    HIDDEN,
    is_a_limit,
    is_a_word,
    is_no_value,
    is_plain,
    may_name_a_credential,
    names_a_credential,
    words_of,
)
from kdtui.model.masking.text import credentials_in, masked_text
from kdtui.model.patterns import lazy_pattern

_URL = lazy_pattern(
    r"(?P<scheme>[a-z][\w+.:-]*://)(?P<login>(?![\w.-]+(?::\d+)?/)\S*@)?(?P<host>[\w.,:$(){}\[\]-]*)(?P<rest>[/?;#]\S*)?"
)
_SETTING = lazy_pattern(r"(?P<name>-{0,2}[A-Za-z_][\w.:+-]*)=(?P<value>(?!=*$).*|)", re.DOTALL)
_BETWEEN_SETTINGS = lazy_pattern(r"([?&;,](?=[A-Za-z_][\w.-]*=))")
_FLAG = lazy_pattern(r"--?[A-Za-z][\w.-]*")
_SHORT_FLAGS = lazy_pattern(r"-[A-Za-z]{1,4}|-XX:[+-]\w+")  # Or one of the JVM's switches.
# Many programs take a password or a key after one of these. Others take a port or a path.
_RISKY_FLAGS = ("-p", "-P", "-a", "-w", "-k", "-pw")
_PORT_OR_PATH = lazy_pattern(r"\d{1,5}(?::\d{1,5})?|\.{0,2}/.*")
_TAKES_A_PASSWORD = ("add_user", "change_password", "authenticate_user", "htpasswd", "chpasswd")
# As in `app:hunter2`, and not `db:5432` or `db:migrate`.
_LOGIN = lazy_pattern(r"(?:\w*(?:admin|user)|root|app|sa|guest|postgres|elastic):(?!\d{1,5}\b|v?\d+\.\d|latest\b|/)\S+")
_IDENTIFIES_A_BUILD = ("sha", "commit", "version", "revision", "tag", "image", "digest", "release", "build", "checksum")
_BUILD = lazy_pattern(r"[\w.:/@+-]+")
_MAIL_ADDRESS = lazy_pattern(r"[a-z][a-z.+-]*\d{0,2}@(?:[a-z0-9-]+\.)+[a-z]{2,}")
_SCRIPT_TOKEN = lazy_pattern(r"""\n|(?:"(?:\\.|[^"\\])*"|'[^']*'|\S)+""")
_PUNCTUATED = lazy_pattern(r"(?P<before>\d?[<>]+&?|[\[({!]*)(?P<core>.*?)(?P<after>[;,:!?]*|[\])}]+[;,.]?)", re.DOTALL)
_STARTS_A_COMMAND = ("\n", ";", "&&", "||", "|", "&", "then", "do", "else", "exec", "until", "while", "if", "--")
_JSON_TEXT = lazy_pattern(r'(?:"(?P<name>[^"\\]*)"\s*:\s*)?"(?P<value>(?:\\.|[^"\\])*)"(?P<is_a_key>\s*:)?')
_HIDDEN_PART = lazy_pattern(f"{ALREADY_HIDDEN}@?")
_POINTS_AT_A_SECRET = lazy_pattern(r"(?:auth|tls|ssl|ca|pull|inject)-secret")
_LONGEST_PLAIN_ANNOTATION = 500
_DEEPEST = 8  # Of values within values.


def masked_literal(name: str, value: str) -> str:
    """A variable's value, or that of a flag or a header."""
    return HIDDEN if "PRIVATE KEY" in value else _masked(name, masked_text(value), 0)


def masked_arguments(words: Sequence[str]) -> list[str]:
    """The words of a command line. Each is named by the flag before it, if any."""
    command = _Command()
    return [command.masked(_without_known_shapes(word), 0) for word in words]


def masked_annotation(name: str, value: str) -> str:
    """Tools copy a whole object or a config file into an annotation, each under a name of its own."""
    is_a_document = value.lstrip().startswith(("{", "[")) or "\n" in value or len(value) > _LONGEST_PLAIN_ANNOTATION
    if is_a_document:
        return HIDDEN
    says_where_one_is = _POINTS_AT_A_SECRET.search(name) and is_plain(value)
    return value if says_where_one_is else masked_field(name.rpartition("/")[2], value)


def masked_field(name: str, value: str) -> str:
    """Any other text in an object. Most of that is names and IDs, which must stay."""
    return HIDDEN if may_name_a_credential(name) and not is_no_value(value) else masked_text(value)


def credentials_of(name: str, value: str) -> Iterator[str]:
    """The parts of a value that are surely credentials, so that they can be hidden wherever else they turn up."""
    may_name_a_secret = words_of(name)[-1:] == ["secret"] and is_plain(value)  # As in TLS_SECRET=web-tls-2.
    if names_a_credential(name) and "://" not in value and not may_name_a_secret:
        yield value.strip()
    elif ":" in value or "=" in value:
        yield from credentials_in(value)


def named_arguments(words: object) -> list[tuple[str, str]]:
    """The value of each flag, whether it stands after an `=` or is the next word."""
    texts = [str(word) for word in words] if isinstance(words, list) else []
    pairs = [(flag, value) for flag, value in pairwise(texts) if not value.startswith("-")]
    pairs += [(flag, value) for flag, _, value in (text.partition("=") for text in texts) if value]
    return [(flag, value) for flag, value in pairs if flag.startswith("--") and _FLAG.fullmatch(flag)]


def _without_known_shapes(argument: str) -> str:
    """All that follows `--password=` is its value, spaces too, since the shell has split the words already."""
    flag, equals, value = argument.partition("=")
    if equals and _FLAG.fullmatch(flag):
        return f"{flag}={masked_literal(flag, value)}"
    return masked_text(argument)


def _masked(name: str, value: str, depth: int) -> str:
    if is_no_value(value) or is_a_limit(name, value):
        return value
    if depth > _DEEPEST:
        return HIDDEN
    if url := _URL.fullmatch(value):
        return _masked_url(name, url, depth)
    if may_name_a_credential(name):
        return HIDDEN
    if value.startswith(('{"', '["', "[{", "{ ", "{\n")):
        return _JSON_TEXT.sub(lambda found: _masked_json_text(found, depth), value)
    if len(value.split()) != 1 or value != value.strip():
        return _masked_script(value, depth)
    return _masked_word(name, value, depth)


def _masked_word(name: str, word: str, depth: int) -> str:
    if len(parts := _BETWEEN_SETTINGS.split(word)) > 1:
        parts[::2] = [_masked("", part, depth + 1) for part in parts[::2]]  # The separators are at the odd places.
        return "".join(parts)
    if (setting := _SETTING.fullmatch(word)) and is_plain(setting["name"].removeprefix("-D")):
        return f"{setting['name']}={_masked_within_quotes(setting['name'], setting['value'], depth + 1)}"
    is_a_build = any(last in _IDENTIFIES_A_BUILD for last in words_of(name)[-1:]) and _BUILD.fullmatch(word)
    rest = _HIDDEN_PART.sub("/", word)
    is_harmless = is_plain(rest) and not _LOGIN.fullmatch(rest)
    return word if is_a_build or is_harmless or _MAIL_ADDRESS.fullmatch(word) else HIDDEN


def _masked_url(name: str, url: re.Match[str], depth: int) -> str:
    """Its host always shows, since a wrong host is the commonest mistake in one."""
    user, colon, password = (url["login"] or "").removesuffix("@").partition(":")
    shown_user = user if is_plain(user) and (colon or is_a_word(user)) else HIDDEN
    login = f"{shown_user}{colon}{password if is_no_value(password) else HIDDEN}@" if url["login"] else ""
    rest = url["rest"] or ""
    is_a_hook = "hook" in f"{name} {url['host']} {rest}".lower()
    if len(rest) > 1:
        rest = rest[0] + (HIDDEN if is_a_hook or may_name_a_credential(name) else _masked_word("", rest[1:], depth))
    return f"{url['scheme']}{login}{url['host']}{rest}"


def _masked_within_quotes(name: str, value: str, depth: int) -> str:
    quote = value[0] if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'" else ""
    inner = value[len(quote) : len(value) - len(quote)]
    return f"{quote}{_masked(name, inner, depth)}{quote}"


def _masked_json_text(found: re.Match[str], depth: int) -> str:
    if found["is_a_key"]:
        return found[0]
    before = found.string[found.start() : found.start("value")]
    return f'{before}{_masked(found["name"] or "", found["value"], depth + 1)}"'


def _masked_script(script: str, depth: int) -> str:
    command = _Command()

    def masked_token(token: re.Match[str]) -> str:
        if not any(map(str.isalnum, token[0])) or _HIDDEN_PART.fullmatch(token[0].rstrip(";,")):
            command.passed(token[0])
            return token[0]
        parts = _PUNCTUATED.fullmatch(token[0])
        assert parts
        before, core, after = parts.groups()
        if core.count("(") + core.count("{") > core.count(")") + core.count("}") or core.startswith("hidden"):
            before = ""
            core = token[0].rstrip(";")
            after = ";" if token[0].endswith(";") else ""
        shown = command.masked(core, depth + 1)
        if after.endswith(";"):
            command.passed(";")
        return f"{before}{shown}{after}"

    return _SCRIPT_TOKEN.sub(masked_token, script)


class _Command:
    """Goes through a command's words in order, since what a word is depends on those before it."""

    def __init__(self) -> None:
        self._before: list[str] = []

    def passed(self, word: str) -> None:
        self._before = [] if word in _STARTS_A_COMMAND else [*self._before[-20:], word]

    def masked(self, word: str, depth: int) -> str:
        shown = self._shown(word, depth)
        self.passed(word)
        return shown

    def _shown(self, word: str, depth: int) -> str:
        previous = self._before[-1] if self._before else ""
        bare = word.strip("\"'")
        if is_no_value(bare) or bare in ("Bearer", "Basic"):
            return word
        is_a_value = _FLAG.fullmatch(previous) and may_name_a_credential(previous) and not word.startswith("--")
        if word.startswith("-") and not is_a_value:
            is_for_mysql = any("mysql" in earlier or "mariadb" in earlier for earlier in self._before)
            if is_for_mysql and word.startswith("-p") and len(word) > 2:
                return f"-p{HIDDEN}"
            return word if _SHORT_FLAGS.fullmatch(word) else _masked("", word, depth)
        if self._expects_a_secret(previous, bare):
            return HIDDEN
        if _FLAG.fullmatch(previous) and not _SHORT_FLAGS.fullmatch(previous):
            return _masked_within_quotes(previous, word, depth)
        # With no name to go by, words that are strung together may be a passphrase. A program's name is none.
        is_strung_together = any(mark in bare for mark in "-_") and not any(mark in bare for mark in "/.:=$ \n")
        is_a_command = not self._before or (len(self._before) == 1 and previous not in ("echo", "printf"))
        is_named = is_a_command or _FLAG.fullmatch(previous)
        return HIDDEN if is_strung_together and not is_named else _masked_within_quotes("", word, depth)

    def _expects_a_secret(self, previous: str, word: str) -> bool:
        if previous in _RISKY_FLAGS:
            return not (_PORT_OR_PATH.fullmatch(word) or word.startswith("$")) and self._before[0] != "mkdir"
        if _FLAG.fullmatch(previous):
            return may_name_a_credential(previous) and not (previous.startswith("--no-") or is_a_limit(previous, word))
        # As in `requirepass X` or `AUTH X`.
        is_a_setting = previous in ("Bearer", "Basic") or (
            names_a_credential(previous) and previous.replace("-", "").replace("_", "").isalpha()
        )
        return is_a_setting or any(earlier.rpartition("/")[2] in _TAKES_A_PASSWORD for earlier in self._before)
