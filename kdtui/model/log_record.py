"""Reads a log line as a level, a message and fields, if it is JSON or logfmt."""

import re
from enum import IntEnum
from typing import Any

import msgspec

_LEVEL_KEYS = ("level", "severity", "lvl", "levelname", "log.level", "loglevel", "Level", "LogLevel", "@l")
_MESSAGE_KEYS = ("msg", "message", "Message", "event", "@m", "@mt", "log")
TIME_KEYS = frozenset(("time", "ts", "timestamp", "@timestamp", "@t", "asctime", "Timestamp"))
_LONGEST = 2**18

_PAIR = r'([\w.@/-]++)=("(?:[^"\\]|\\.)*+"|[^\s"]*+)'
_PAIRS = re.compile(_PAIR)
_LOGFMT = re.compile(rf"{_PAIR}(?: ++{_PAIR})++ *+")
_PLAIN_LEVEL = re.compile(r"\b(TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|FATAL|CRITICAL|PANIC)\b|^([IWEF])\d{4} ")
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")


class Level(IntEnum):
    NONE = 0
    DEBUG = 1
    INFO = 2
    WARN = 3
    ERROR = 4
    FATAL = 5


_LEVELS = {
    word: level
    for level, words in (
        (Level.DEBUG, "trace debug dbg verbose 10 20"),  # The numbers are Bunyan's and pino's.
        (Level.INFO, "info information inf notice i 30"),
        (Level.WARN, "warn warning wrn w 40"),
        (Level.ERROR, "error err eror e 50"),
        (Level.FATAL, "fatal critical crit panic dpanic alert emergency f 60"),
    )
    for word in words.split()
}


class LogRecord(msgspec.Struct, frozen=True):
    level: Level
    message: str
    fields: dict[str, Any]


def parse_record(line: str) -> LogRecord | None:
    if len(line) > _LONGEST or not (fields := _json(line) or _logfmt(line)):
        return None
    level_key = next((key for key in _LEVEL_KEYS if str(fields.get(key)).lower() in _LEVELS), None)
    message_key = next((key for key in _MESSAGE_KEYS if isinstance(fields.get(key), str)), None)
    level = _LEVELS[str(fields.pop(level_key)).lower()] if level_key else Level.NONE
    return LogRecord(level, fields.pop(message_key) if message_key else "", fields)


def level_of(line: str) -> Level:
    return record.level if (record := parse_record(line)) else plain_level(line)


def plain_level(line: str) -> Level:
    """From a word in capitals near the start, or from klog's first letter."""
    found = _PLAIN_LEVEL.search(_COLOURS.sub("", line[:120])[:80])
    return _LEVELS[(found[1] or found[2]).lower()] if found else Level.NONE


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
    try:
        return msgspec.json.decode(value, type=str) if value.startswith('"') else value
    except msgspec.DecodeError:
        return value[1:-1]
