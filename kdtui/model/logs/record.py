"""Reads a log line as a level, a message and fields, if it is JSON or logfmt."""

import re
from enum import IntEnum
from typing import Any

import msgspec

from kdtui.model.patterns import lazy_pattern

_LEVEL_KEYS = (
    "level",
    "severity",
    "lvl",
    "levelname",
    "level_name",
    "log.level",
    "loglevel",
    "Level",
    "LogLevel",
    "@l",
)
_MONGODB_KEYS = frozenset(("t", "s", "c", "msg"))  # Only among the others is "s" a severity.
_MESSAGE_KEYS = ("msg", "message", "Message", "event", "@m", "@mt", "log")
TIME_KEYS = frozenset(("time", "ts", "timestamp", "@timestamp", "@t", "asctime", "Timestamp"))
_LONGEST = 2**18

_PAIR = r'([\w.@/-]++)=("(?:[^"\\]|\\.)*+"|[^\s"]*+)'
_PAIRS = lazy_pattern(_PAIR)
_LOGFMT = lazy_pattern(rf"{_PAIR}(?: ++{_PAIR})++ *+")
_LOWER_CASE = "trace|debug|info|notice|warn|warning|error|crit|critical|alert|emerg|fatal|panic|dpanic"
# Each has one group, for the level. The match that is nearest to the start of the line counts.
_PLAIN_FORMS = (
    r"\b(TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|SEVERE|FATAL|CRITICAL|DPANIC|PANIC"  # Spring, and most others.
    r"|ALERT(?=\])|EMERG(?=\])|CRIT(?=\])|LOG(?=:  ))\b",  # HAProxy, and Postgres.
    r"^([IWEF])\d{4} ",  # klog
    r"^(trce|dbug|info|warn|fail|crit): ",  # .NET
    r"^(panic|fatal|error|warning)(?: error)?: ",  # Go's runtime, and command-line tools.
    rf"\[(?:\w*+:)?({_LOWER_CASE})\d? *+\]",  # nginx, Envoy, structlog, and Apache with its module.
    rf"(?:^|\t)({_LOWER_CASE})\t",  # zap and Istio
    r"(?:\d |\[)(VRB|DBG|INF|WRN|ERR|FTL)[\] ]",  # Serilog and zerolog
    r"\[(Verbose|Debug|Information|Warning|Error|Fatal|Critical)\]",  # Serilog in full, and MySQL.
    r"\bPHP (Fatal|Warning|Notice)\b",
)
_PLAIN_LEVEL = lazy_pattern("|".join(_PLAIN_FORMS))
# A client chooses these words: a URL, a request's path, and in an access log all that follows the opening quote.
_METHOD = "(?:GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS)"
_REQUEST = lazy_pattern(rf'"{_METHOD} .*|\b{_METHOD} ++"?/\S*+|https?://\S*+')
_REDIS_MARK = lazy_pattern(r"\d++:[MCSX] \d\d \w{3} (?:\d{4} )?[\d:.]++ ([-.*#]) ")
_REDIS_FAILURE = lazy_pattern(r"(?!warning).*?\b(?:fatal|error|fail|can't|cannot|could not|unable)", re.IGNORECASE)
_COLOURS = lazy_pattern(r"\x1b\[[0-9;]*[mK]")  # K erases the rest of a progress bar.
_LONGEST_VALUE = 4000
_MOST_ITEMS = 50
_DEEPEST = 8


class Level(IntEnum):
    NONE = 0
    DEBUG = 1
    INFO = 2
    WARN = 3
    ERROR = 4
    FATAL = 5


_WORDS_OF_LEVELS = {  # The numbers are Bunyan's and pino's.
    Level.DEBUG: "trace trce debug dbug dbg verbose vrb d1 d2 d3 d4 d5 10 20",
    Level.INFO: "info information inf notice log i 30",
    Level.WARN: "warn warning wrn w 40",
    Level.ERROR: "error err eror fail severe e 50",
    Level.FATAL: "fatal ftl critical crit panic dpanic alert emerg emergency f 60",
}
_LEVELS = {word: level for level, words in _WORDS_OF_LEVELS.items() for word in words.split()}


class LogRecord(msgspec.Struct, frozen=True):
    level: Level
    message: str
    fields: dict[str, Any]


def parse_record(line: str) -> LogRecord | None:
    if len(line) > _LONGEST:
        return None
    fields = _json(line) or _logfmt(line)
    if not fields:
        return None
    level = _take_level(fields)
    message = _take_message(fields)
    return LogRecord(level, message, fields)


def shortened_json(line: str) -> str | None:
    """The same record with its long texts and lists cut, so that it can still be read. None if the line is no JSON."""
    fields = _json(line)
    return msgspec.json.encode(_shortened(fields, _DEEPEST)).decode() if fields else None


def _shortened(value: Any, depth: int) -> Any:
    """A text keeps both ends, since a trace names its error at one of them. Cuts fall between words."""
    if isinstance(value, str) and len(value) > _LONGEST_VALUE:
        half = _LONGEST_VALUE // 2
        head, tail = value[:half], value[-half:]
        separator = "\n" if "\n" in head and "\n" in tail else " "
        return separator.join([head.rpartition(separator)[0], "  …", tail.partition(separator)[2]])
    if isinstance(value, list):
        return [_shortened(item, depth - 1) for item in value[:3]] if depth else []
    if isinstance(value, dict):
        items = list(value.items())[: None if depth == _DEEPEST else _MOST_ITEMS]
        return {key: _shortened(item, depth - 1) for key, item in items} if depth else {}
    return value


def _take_level(fields: dict[str, Any]) -> Level:
    """Removes the field that gives the level. One whose value is no known level stays a field."""
    for key in ("s",) if fields.keys() >= _MONGODB_KEYS else _LEVEL_KEYS:
        if key in fields:
            word = str(fields[key]).lower()
            if word in _LEVELS:
                del fields[key]
                return _LEVELS[word]
    return Level.NONE


def _take_message(fields: dict[str, Any]) -> str:
    """Removes the field that gives the message. One whose value is not text stays a field."""
    for key in _MESSAGE_KEYS:
        value = fields.get(key)
        if isinstance(value, str):
            del fields[key]
            return value
    return ""


def level_of(line: str) -> Level:
    record = parse_record(line)
    return record.level if record else plain_level(line)


def plain_level(line: str) -> Level:
    """From the mark of a common format near the start. A word in lower case counts only in such a mark."""
    start = without_colours(line[:120])[:80]  # 80 visible characters, with room for colours among them.
    if redis := _REDIS_MARK.match(start):
        return _redis_level(redis[1], start[redis.end() :])
    found = _PLAIN_LEVEL.search(start)
    if found and "/" in start[: found.start()]:
        found = _PLAIN_LEVEL.search(_REQUEST.sub("", start))
    if not (found and found.lastindex):
        return Level.NONE
    return _LEVELS[found[found.lastindex].lower()]


def _redis_level(mark: str, message: str) -> Level:
    """Redis has no mark above a warning's, so only the words tell an error."""
    if mark == "#":
        return Level.ERROR if _REDIS_FAILURE.match(message) else Level.WARN
    return Level.INFO if mark == "*" else Level.DEBUG


def without_colours(text: str) -> str:
    return _COLOURS.sub("", text) if "\x1b" in text else text


def field_text(value: object) -> str:
    """A value as it reads after `key=`."""
    if isinstance(value, str) and value and " " not in value and "\n" not in value:
        return value
    return msgspec.json.encode(value).decode()


def _json(line: str) -> dict[str, Any] | None:
    if not line.lstrip().startswith("{"):
        return None
    try:
        return msgspec.json.decode(line, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError):
        return None


def _logfmt(line: str) -> dict[str, Any] | None:
    if not _LOGFMT.fullmatch(line):
        return None
    pairs = _PAIRS.findall(line)
    fields = {key: _unquoted(value) for key, value in pairs}
    return fields if len(fields) == len(pairs) else None  # A repeated key would lose a value.


def _unquoted(value: str) -> str:
    if not value.startswith('"'):
        return value
    try:
        return msgspec.json.decode(value, type=str)
    except msgspec.DecodeError:  # It has an escape that JSON lacks, so its escapes stay as written.
        return value[1:-1]
