"""The pattern of a warning or an error: what stays the same when its values, its time and its line numbers change."""

import re
from collections.abc import Sequence

from msgspec import Struct

from kdtui.model.log_errors import FIVE_HUNDREDS
from kdtui.model.logs import phrases
from kdtui.model.logs.crashes import headline_of_record
from kdtui.model.logs.headlines import has_trace, trace_headline, trace_in_fields
from kdtui.model.logs.levels import is_trace, written_level
from kdtui.model.logs.reader import visible
from kdtui.model.logs.record import Level, parse_record
from kdtui.model.patterns import lazy_pattern

_MOST_WORDS = 24
_MOST_FRAMES = 3  # The innermost. Those further out change whenever a caller is moved.

# What a logger writes before the message: all up to the level, and then a process, a thread and a connection.
_LOGGERS_PREFIX = lazy_pattern(
    r"(?:[IWEF]\d{4} [\d:.]++ ++\d++ \S++(?<=\])"
    r"|(?:[^A-Za-z]|\b[A-Z][a-z]{2}\b|(?<=\d)[TZ]|UTC|GMT|[AP]M|\[[^\]]{1,40}\]){0,60}?"
    r"(?:\b(?:WARN(?:ING)?|ERROR|SEVERE|FATAL|CRITICAL|ERR|WRN|FTL)\b"
    r"|\[(?i:warn|warning|error|crit|critical|alert|emerg) *+\]))"
    r"[\]:|\s-]*+(?:\d++ --- |\d++#\d++: (?:\*\d++ )?)?(?:\[[^\]]*\d\] ++)*+"
)
_VALUES = lazy_pattern(
    r"""(?<!\w)(['"`])\S*?(?: \S*?)??\1(?!\w)"""  # One or two words in quotes. More are a message, as klog writes one.
    r"|(?<=\S ) *+\{.*"  # A payload.
    r"|(?<=\w)(?<!\berr)(?<!\berror)=[^\s'\"]++"
    r"|[^\s\[\]()'\",]*?[\d/@][^\s\[\]()'\",]*+"  # A number, an ID, an address or a path.
    r"|\b[a-f]{6,}\b|\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)\b"
)
_WORD = lazy_pattern(r"[^\W\d]\w*+(?:[.-][^\W\d]\w*+)*+")

_OF_EVERY_REQUEST = frozenset(
    [
        "get",
        "head",
        "post",
        "put",
        "patch",
        "delete",
        "options",
        "http",
        "request",
        "response",
        "completed",
        "finished",
        "served",
        "responded",
        "status",
        "in",
    ]
)

_PYTHON_FRAME = lazy_pattern(r'[ |]*+File "([^"]*+)", line \d++, in (\S++)')
_OTHER_FRAME = lazy_pattern(
    r"\s++at (?:async |new )?([^(]++)"  # The JVM, .NET and Node.
    r"|\t\S*/(\S+?\.go):\d"
    r"|\s*+(?:from )?\S+?:\d++:in [`']([^']++)'"
    r"|#\d++ .*?: ([^\s(]++)\("
    r"|\s++\d++: (\w\S*::\S++)"
)
_OF_A_LIBRARY = lazy_pattern(
    r"-packages/|/lib/python|<frozen|node_modules|node:|/gems/|/vendor/|/go/(?:src|pkg)/| (?:std|core)::"
    r"|at (?:java|javax|jakarta|jdk|sun|com\.sun|kotlin|scala|System|Microsoft)\."
    r"|at org\.(?:springframework|apache|eclipse)\."
)
_NUMBERS = lazy_pattern(r"[0-9a-f]{6,}|\d++")
_PACKAGE = lazy_pattern(r".*/|^.*\.(?=[^.]++\.[^.]++$)")


class Pattern(Struct, frozen=True, gc=False, cache_hash=True):
    words: tuple[str, ...]  # Of its headline, with each value left out.
    frames: tuple[str, ...] = ()  # The application's own functions, innermost first.

    @property
    def says_more_than_a_request(self) -> bool:
        return bool(self.frames) or len({word.lower() for word in self.words} - _OF_EVERY_REQUEST) > 1

    @property
    def is_of_answers(self) -> bool:
        return self.words[:1] == (FIVE_HUNDREDS,)


def pattern_of_an_answer(status: int, route: str) -> Pattern:
    """All 5xx answers are told as one. But a status that is new on a route is evidence, beside those of every day."""
    return Pattern((FIVE_HUNDREDS, str(status), route))


class Complaint(Struct, frozen=True, gc=False):
    """A record that is a warning or an error."""

    pattern: Pattern
    is_harmful: bool


def complaint_in(messages: Sequence[str]) -> Complaint | None:
    """None for any other record. One with no level counts if its words leave no doubt."""
    level = written_level(messages)
    if level is Level.DEBUG:
        return None
    record = parse_record(messages[0])
    carries_a_trace = is_trace(messages) or (record is not None and has_trace(record))
    if level is Level.INFO and not (carries_a_trace and len(messages) > 1):
        return None
    if level is Level.NONE and not phrases.tells_of_harm(visible(messages[0])):
        return None
    lines = trace_in_fields(record) if record and len(messages) == 1 else list(map(visible, messages))
    frames = _frames_in(lines)
    if frames and not record and not trace_headline(lines) and lines[0].startswith((" ", "\t", "Traceback ")):
        return None  # Another thread has cut these frames off from their exception.
    message = message_in(messages)
    words = tuple(_WORD.findall(_VALUES.sub(" ", message)))[:_MOST_WORDS]
    is_harmful = level >= Level.ERROR or carries_a_trace or phrases.tells_of_harm(message)
    return Complaint(Pattern(words, frames), is_harmful)


def message_in(messages: Sequence[str]) -> str:
    """A record's headline, without its time and its level."""
    headline = headline_of_record(messages).text or visible(messages[0]).strip()
    prefix = _LOGGERS_PREFIX.match(headline)
    return (headline[prefix.end() :] if prefix else "") or headline


def _frames_in(lines: Sequence[str]) -> tuple[str, ...]:
    """If none is the application's own, those of its libraries."""
    frames = [*_python_frames(lines), *((line, name) for line in lines if (name := _function_in(line)))]
    own = [name for line, name in frames if not _OF_A_LIBRARY.search(line)]
    return tuple(own or (name for _, name in frames))[:_MOST_FRAMES]


def _python_frames(lines: Sequence[str]) -> list[tuple[str, str]]:
    """Python shows each frame's statement, which tells two faults of one function apart."""
    frames = []
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if frame := _PYTHON_FRAME.match(line):
            statement = (
                following.strip(" |") if following.lstrip(" |") != following and "File " not in following else ""
            )
            frames.append((line, _NUMBERS.sub("", f"{frame[2]} {statement}")))
    return frames[::-1]


def _function_in(line: str) -> str:
    found: re.Match[str] | None = _OTHER_FRAME.match(line)
    return _NUMBERS.sub("", _PACKAGE.sub("", found[found.lastindex].strip())) if found and found.lastindex else ""
