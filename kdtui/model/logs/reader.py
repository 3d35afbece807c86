"""Decides for one line after another whether it goes on with the record before it. It never sees ahead."""

from collections.abc import Callable, Sequence
from itertools import takewhile

from msgspec import Struct

from kdtui.model.logs import shapes
from kdtui.model.logs.phrases import begins_usage, is_complaint, speaks_of_failure
from kdtui.model.logs.record import Level, level_of, plain_level, without_colours
from kdtui.model.logs.shapes import Shape
from kdtui.model.patterns import lazy_pattern

# How a logger begins a line. Such a line begins a record, whatever came before it.
# A long number in brackets is no time, but the ID of a request, with which Rails also tags each line of a trace.
LOGGED = (
    r'\{"|\d\d(?:\d\d[-/.]\d|:\d\d:|[-/]\w{2,3}[-/]\d|\d?\.\d++\.\d)|\[(?:\d(?![\da-f-]{31})|[A-Z][a-z]{2} )'
    r"|[a-z_]++=[^\s=]|[IWEF]\d{4} |[DIWEF], \[|(?:trce|dbug|info|warn|fail|crit): |[A-Z][a-z]{2} [ \d]\d \d\d:"
    r"|\[?(?:TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|FATAL|CRITICAL)\b(?! ERROR: |: \w++(?<=Sanitizer))"
)
_LOGGED = lazy_pattern(LOGGED)

# Postgres gives each part of a message the same prefix: a time, a zone, and the process or the client.
# The part's name ends at the first colon that two spaces follow.
_POSTGRES_PREFIX = r"2...-..-.. [^ ]++ [A-Z+-][A-Z\d]++(?: \[\d++\]|:)(?:[^:]*+:(?!  ))*+[^:]*+"
_POSTGRES_PARTS = ("DETAIL", "HINT", "QUERY", "CONTEXT", "LOCATION", "STATEMENT")
POSTGRES_DETAIL = rf"{_POSTGRES_PREFIX}(?:{'|'.join(f'(?<={part})' for part in _POSTGRES_PARTS)}):  "
_POSTGRES_DETAIL = lazy_pattern(POSTGRES_DETAIL)
_POSTGRES_LINE = lazy_pattern(rf"{_POSTGRES_PREFIX}:  ")
PREFIX = 400  # No rule sees more of a line.
LEFT_OUT = "    [lines left out]"  # Indented, so that it does not end the trace that it stands in.

# The end of a pretty-printed value, and the frame of Spring Boot's report.
_TRAILER = r"[}\])]++[,;]?$|\*{27}$"
_TRAILER_LINE = lazy_pattern(_TRAILER)
_GO_FUNCTION = lazy_pattern(shapes.GO_FUNCTION)
_ZAP_LINE = lazy_pattern(r"(?:[^\t]++\t)?(?i:debug|info|warn|error|d?panic|fatal)\t")
_MOST_LINES_ANNOUNCED = 20

_MOST_STRAYS = 5  # In a row.
_MID_TRACE = lazy_pattern(r'\s++(?:at \S|File "|from \S+:\d|\.\.\. \d)|\t\S+\.go:\d|Caused by: ')
_PYTHON_EXCEPTION = lazy_pattern(r"[\w.]++(?::|$)|Traceback \(")
_NAMES_AN_EXCEPTION = lazy_pattern(r"(?:Error|Exception)\b")


def is_logged(line: str) -> bool:
    return _LOGGED.match(line) is not None


class Opener(Struct, frozen=True):
    """A line by which a trace is first known, and whether it belongs to the record above it."""

    pattern: str
    shape: Shape
    joins: Callable[[str], bool]  # Is given the first line of the record above.
    is_fatal: bool = False  # Nothing caught it.

    @property
    def surely_begins_trace(self) -> bool:
        """A logger may have written the others, and a line that always joins is from a trace's middle or end."""
        return self.is_fatal and self.joins is not _always


def _always(above: str) -> bool:
    return True


def _never(above: str) -> bool:
    return False


def _under_a_logger(above: str) -> bool:
    """A logger that writes JSON puts its traces inside it."""
    return not above.startswith("{") and (is_logged(above) or level_of(above) is not Level.NONE)


def _under_a_logger_or_a_failure(above: str) -> bool:
    """A logger with no format, as Django's is at first, writes only its message."""
    return _under_a_logger(above) or (not above.startswith("{") and speaks_of_failure(above))


def _under_an_error(above: str) -> bool:
    return not above.startswith("{") and level_of(above) >= Level.ERROR


def _under_a_ruler(above: str) -> bool:
    return above.startswith("=" * 10)


def _under_a_hash(above: str) -> bool:
    return above == "#"


def _fatal(pattern: str, shape: Shape, joins: Callable[[str], bool] = _never) -> Opener:
    return Opener(pattern, shape, joins, is_fatal=True)


_OPENERS = (
    _fatal(r'Exception in thread "', shapes.JVM),
    _fatal(r"Exception in thread ", shapes.PYTHON),
    _fatal(r'  File "[^"]*+", line \d++$', shapes.PYTHON),  # A syntax error in the program itself has no header.
    _fatal(r"Fatal Python error: ", shapes.PYTHON_FAULT),
    _fatal(r"APPLICATION FAILED TO START", shapes.SPRING_REPORT, _always),
    _fatal(r"panic: |fatal error: |SIG[A-Z]++: ", shapes.GO),
    _fatal(r"(?:node:|\[eval\]|(?:/|file:)[^\s:]++(?<=[jt]s))[^\s:]*+:\d++$", shapes.NODE),
    _fatal(shapes.NODE_VERSION, shapes.NODE, _always),
    _fatal(r"FATAL ERROR: ", shapes.NODE_FATAL),
    _fatal(rf"{shapes.RUST_PANIC}|thread '[^']*+' (?:\(\d++\) )?has overflowed", shapes.RUST),
    _fatal(r"Unhandled [Ee]xception[.:]|Stack overflow\.|Process terminated\.", shapes.DOTNET),
    _fatal(rf"{shapes.RUBY_FRAME}: ", shapes.RUBY),
    _fatal(r"(?:PHP )?(?:Fatal|Parse) error: ", shapes.PHP),
    _fatal(r"terminate called |libc\+\+abi: terminating|[^\s:]++: [^\s:]++:\d++: .*: Assertion ", shapes.CPP),
    _fatal(shapes.SANITIZER_REPORT, shapes.SANITIZER, _under_a_ruler),
    _fatal(shapes.RUBY_BUG, shapes.RUBY_CRASH),
    _fatal(shapes.VM_REPORT, shapes.VM_CRASH, _under_a_hash),
    _fatal(shapes.FATAL_BANNER, shapes.BANNER),
    # A logger writes these under its own line.
    Opener(
        r"(?:  \+ Exception Group )?Traceback \(most recent call last\)", shapes.PYTHON, _under_a_logger_or_a_failure
    ),
    Opener(shapes.QUALIFIED_EXCEPTION, shapes.JVM, _under_a_logger_or_a_failure),
    Opener(shapes.RAILS_TAGS + shapes.RAILS_EXCEPTION, shapes.RAILS, _under_an_error),
    Opener(shapes.GOROUTINE, shapes.GO, _under_a_logger),
    Opener(shapes.ELIXIR_EXCEPTION, shapes.ELIXIR, _under_an_error),
    # Many programs end with a bare "Error: ...", which has nothing to do with an INFO line above it.
    Opener(shapes.BARE_EXCEPTION, shapes.NODE, _under_an_error),
    # These are from the middle of a trace whose beginning had another form, or was not seen.
    Opener(rf'  File "|{shapes.PYTHON_LINK}', shapes.PYTHON, _always),
    Opener(r"\tat |Caused by: ", shapes.JVM, _always),
    Opener(r"    at \S", shapes.NODE, _always),
    Opener(r"\s++at [^\s(]++\(", shapes.DOTNET, _always),
    Opener(r"\t\S+\.go:\d", shapes.GO, _always),
    Opener(r"[Ss]tack backtrace:", shapes.RUST, _always),
    Opener(rf"(?:\tfrom )?{shapes.RUBY_FRAME}", shapes.RUBY, _always),
    Opener(r"(?:PHP )?Stack trace:|\[stacktrace\]|#\d++ (?:/|\{main\}|\[internal)", shapes.PHP, _always),
)

ANY_OPENER = "|".join(opener.pattern for opener in _OPENERS)
_ANY_OPENER = lazy_pattern(ANY_OPENER)
_WHICH_OPENER = lazy_pattern("|".join(f"({opener.pattern})" for opener in _OPENERS))


def opener_of(line: str) -> Opener | None:
    """The first that matches. No pattern has a group of its own, so the number of the group tells which it is."""
    found = _ANY_OPENER.match(line) and _WHICH_OPENER.match(line)  # Without groups, a miss is much faster.
    return _OPENERS[found.lastindex - 1] if found and found.lastindex else None


# Outside a trace, a line that does not match this begins a record that is no trace.
NOTABLE = rf"\s|$|{_TRAILER}|{shapes.GO_FUNCTION}|{ANY_OPENER}"
# tqdm does not end its line, so the next message goes on from its rate.
_BAR_BEFORE_A_MESSAGE = lazy_pattern(r"^.{0,400}?\d%\|.{0,400}?(?:/s|s/it)(?:, [^\]]*+)?\] *+(?=\S)")


def visible(message: str) -> str:
    """The part of a line that rules are given."""
    return without_colours(last_written(message)[:PREFIX])


def last_written(message: str) -> str:
    """A progress bar rewrites its line after each carriage return. A logger's line may only quote one."""
    if "\r" not in message:
        return message
    *earlier, last = message.rstrip("\r").split("\r")
    if earlier and plain_level(earlier[0]) >= Level.WARN:
        return earlier[0]
    written = next((part for part in (last, *reversed(earlier)) if without_colours(part).strip()), last)
    return _BAR_BEFORE_A_MESSAGE.sub("", written)


def announces_more(line: str) -> bool:
    """A warning or an error that ends in a colon has the rest of its message below it."""
    return line.endswith(":") and not line.startswith("{") and plain_level(line) >= Level.WARN


class Reader:
    """It stands in a record that began with the line `first`."""

    def __init__(self, first: str = "") -> None:
        self._first = first
        self._shape: Shape | None = None
        self._message_room = 0  # How many more lines of any text the trace takes.
        self._announced = _MOST_LINES_ANNOUNCED if announces_more(first) else 0  # The same for a logger's message.

    @property
    def is_in_trace(self) -> bool:
        return self._shape is not None

    @property
    def takes_any_line(self) -> bool:
        return self.is_in_trace or self._announced > 0

    def continues(self, line: str) -> bool:
        if is_logged(line):
            self._shape = None
            # A further part of a message of Postgres is the one kind of logger's line that begins no record.
            goes_on = bool(_POSTGRES_DETAIL.match(line) and _POSTGRES_LINE.match(self._first))
        else:
            goes_on = self._continues_trace(line) or self._continues_otherwise(line)
        self._advance_trace(line)
        if not goes_on:
            self._first = line
            self._announced = _MOST_LINES_ANNOUNCED if announces_more(line) else 0
        return goes_on

    def begin(self, line: str) -> None:
        """Begins a record with the line, whatever it looks like."""
        self._shape = None
        self._announced = 0
        self.continues(line)
        self._first = line

    def strays_at(self, lines: Sequence[str]) -> int:
        """How many of the next lines another thread or stream has written into the middle of the trace."""
        if not self._shape:
            return 0
        awaits_exception = self._shape is shapes.PYTHON and self._message_room == 1
        for count, line in enumerate(takewhile(LEFT_OUT.__ne__, lines)):
            if self._surely_goes_on(line, awaits_exception=awaits_exception):
                # Other text may have indented or blank lines too, and its first line may be a failure of its own.
                is_doubtful = not _MID_TRACE.match(line) and any(map(_may_begin_a_failure, lines[:count]))
                return 0 if is_doubtful else count
            if opener_of(line) or level_of(line) >= Level.ERROR or _NAMES_AN_EXCEPTION.search(line):
                return 0
        return 0

    def _surely_goes_on(self, line: str, *, awaits_exception: bool) -> bool:
        assert self._shape
        if is_logged(line):
            return False
        if _is_indented_or_blank(line) or self._shape.own_lines.match(line):
            return True
        if awaits_exception:
            return _PYTHON_EXCEPTION.match(line) is not None
        opener = opener_of(line)
        return self._message_room > 0 and not (opener and opener.is_fatal)

    def _continues_trace(self, line: str) -> bool:
        if not self._shape:
            return False
        if _is_indented_or_blank(line) or self._shape.own_lines.match(line):
            return True
        if not self._message_room:
            return False
        self._message_room -= 1
        opener = opener_of(line)
        return not (opener and opener.is_fatal)

    def _continues_otherwise(self, line: str) -> bool:
        follows_trace = self.is_in_trace
        self._shape = None
        self._message_room = 0
        announced, self._announced = self._announced, 0
        if opener := opener_of(line):
            self._shape = opener.shape
            return not follows_trace and opener.joins(self._first)
        if follows_trace:
            return False
        if announced and plain_level(line) is Level.NONE:
            self._announced = announced - 1
            return True
        # zap's traces have no header, and a function's name alone could as well be a file's or a host's.
        if _GO_FUNCTION.match(line) and _ZAP_LINE.match(self._first):
            self._shape = shapes.GO
            return True
        return _is_indented_or_blank(line) or _TRAILER_LINE.match(line) is not None

    def _advance_trace(self, line: str) -> None:
        if not self._shape:
            return
        for pattern, lines in self._shape.message_room:
            if pattern.match(line):
                self._message_room = lines
                break
        if self._shape.last_line.match(line):
            self._shape = None
            self._first = line  # So that the next trace does not join the logger's line of this one.


def _may_begin_a_failure(line: str) -> bool:
    return level_of(line) is not Level.INFO and (is_complaint(line) or begins_usage(line) or line.endswith(":"))


def _is_indented_or_blank(line: str) -> bool:
    return not line or line[0] in " \t"


def records_of(messages: Sequence[str]) -> list[range]:
    """The indexes of each record's lines, where there are no stamps and no bound is needed."""
    if not messages:
        return []
    reader = Reader()
    goes_on = [reader.continues(visible(message)) for message in messages]
    starts = [0, *(index for index in range(1, len(messages)) if not goes_on[index])]
    return [range(start, end) for start, end in zip(starts, [*starts[1:], len(messages)], strict=True)]


def strays_in(messages: Sequence[str]) -> set[int]:
    """The indexes of the lines that stand inside a trace, and are no part of it. Only what follows them tells."""
    lines = list(map(visible, messages))
    reader = Reader()
    strays: set[int] = set()
    for index, line in enumerate(lines):
        if reader.is_in_trace and index not in strays:
            strays.update(range(index, index + reader.strays_at(lines[index : index + _MOST_STRAYS + 1])))
        if index not in strays:
            reader.continues(line)
    return strays
