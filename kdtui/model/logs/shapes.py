"""How each runtime's trace goes on once it has begun. Indented and blank lines always go on, so no shape names them."""

import re

from msgspec import Struct

from kdtui.model.patterns import lazy_pattern


class Shape(Struct, frozen=True):
    own_lines: re.Pattern[str]  # The unindented lines that the runtime writes itself.
    # An exception's message may be any text. After a line that matches one of these, so many lines of it may follow.
    message_room: tuple[tuple[re.Pattern[str], int], ...]
    last_line: re.Pattern[str]


_NOTHING = "(?!)"
_MESSAGE_LINES = 20
_REPORT_LINES = 60


def _shape(own_lines: str, *message_room: tuple[str, int], last_line: str = _NOTHING) -> Shape:
    rooms = tuple((lazy_pattern(pattern), lines) for pattern, lines in message_room)
    return Shape(lazy_pattern(own_lines), rooms, lazy_pattern(last_line))


# A class in a package, as the JVM and .NET name an exception.
QUALIFIED_EXCEPTION = r"(?:[A-Za-z_][\w$]*+\.)++[A-Z][\w$`]*+(?:(?<=Exception)|(?<=Error)|(?<=Throwable))(?::| \(|$)"
BARE_EXCEPTION = r"(?:Uncaught )?[A-Z]\w*+(?:(?<=Error)|(?<=Exception))(?: \[\w++\])?(?::|$)"
PYTHON_CAUSE = "The above exception was the direct cause"
PYTHON_LINK = rf"{PYTHON_CAUSE}|During handling of the above exception"
GO_FUNCTION = r"[\w/%~-]++\.[^\s(]*+(?:\(\*?[^\s()]++\)\.[^\s(]++)?+(?:\([^()]*+\))?$"
GOROUTINE = r"goroutine \d++ (?:gp=|\[)"
RUBY_FRAME = r"[^\s:]++:\d++:in [`'][^']*+'"
RUST_PANIC = r"thread '[^']*+' (?:\(\d++\) )?panicked at "
SANITIZER_REPORT = r"(?:==\d++== ?ERROR|WARNING): \w++(?<=Sanitizer)"
NODE_VERSION = r"Node\.js v\d"
RUBY_BUG = r"[^\s:]++(?::\d++)?: \[BUG\] "
VM_REPORT = r"# (?:A fatal error has been detected|There is insufficient memory|Fatal (?:error in|process|JavaScript))"
FATAL_BANNER = r"\*\*\* FATAL "
ELIXIR_EXCEPTION = r"\*\* \((?:[A-Z][\w.]*+|exit|throw|EXIT from [^)]*+)\) "
RAILS_TAGS = r"(?:\[[^\]]++\] )*+"
# A class and its message in brackets. Rails logs a query in the same way, but with no colon at the end.
RAILS_EXCEPTION = r"[A-Z]\w*+(?:(?:::\w++)*+(?:(?<=Error)|(?<=Exception)) \(|(?:::\w++)++ \(.*\):$)"

PYTHON = _shape(
    # Database drivers add the lines in capitals and brackets to their messages.
    rf"{PYTHON_LINK}|(?:DETAIL|HINT|CONTEXT|LINE \d++):|\[SQL: |\[parameters: |\(Background on this error",
    (r'  File "', 1),  # The exception follows the frames.
    (rf"{PYTHON_LINK}|Exception in thread ", 1),  # "Traceback" follows.
    (r"[\w.]++: (?:\d++ validation error|.*:$)", _MESSAGE_LINES),  # Nothing ends a message, so it must announce more.
)
PYTHON_FAULT = _shape(r"(?:Current thread|Thread) 0x|Stack \(most recent|Python runtime state: |Extension modules: ")
JVM = _shape(
    r"Caused by: |Wrapped by: ",
    (r"\s++(?:at |\.\.\. \d)", 0),
    (rf"\s*+(?:Caused by|Wrapped by|Suppressed): |Exception in thread |{QUALIFIED_EXCEPTION}", _MESSAGE_LINES),
)
SPRING_REPORT = _shape(_NOTHING, ("APPLICATION FAILED TO START", _REPORT_LINES))
DOTNET = _shape(r"--- End of ", (r"\s++at ", 0), (r"Unhandled [Ee]xception|\s*+---> ", _MESSAGE_LINES))
GO = _shape(
    rf"{GOROUTINE}|{GO_FUNCTION}|panic\(|created by |\[signal |runtime stack:|\.\.\.\w++ frames elided"
    r"|exit status \d|PC=0x|signal arrived |\w{2,6} ++0x[0-9a-f]++$|-----$",
    (rf"{GOROUTINE}|$", 0),
    (r"panic: ", _MESSAGE_LINES),
)
NODE = _shape(
    # Rust's anyhow also begins with "Error: ", and goes on with the last two.
    rf"[}}\]]|[+-] |{NODE_VERSION}|Require stack:|Emitted '|\(Use `node |Caused by:$|Stack backtrace:",
    (r"\s++at ", 0),
    (r"\s*+\^++$", _MESSAGE_LINES),  # What was thrown follows the carets.
    (r"\S++(?<=\d)$", 1),  # The source follows its file and line.
    (rf"(?={BARE_EXCEPTION}).*: ?$", _MESSAGE_LINES),  # A colon announces more.
    last_line=NODE_VERSION,
)
NODE_FATAL = _shape(r"-++ (?:Native|JavaScript) stack trace|\d++: 0x")
RUST = _shape(
    r"stack backtrace:|note: |fatal runtime error: ",
    (r"stack backtrace:|note: ", 0),
    (RUST_PANIC, 1),  # Only the first panic of a process ends in a note, so just one line is surely the message.
    last_line=r"note: (?:run with|Some details)",
)
RUBY = _shape(rf"{RUBY_FRAME}|Did you mean\?", (r"\s++(?:from |\^)", 0), (rf"{RUBY_FRAME}: ", 3))
RUBY_CRASH = _shape(
    r"ruby \d|-- |c:\d++ |\S+:\d++:in |[^\s(]++\(\S*0x|\[0x|/"
    r"|\* |[0-9a-f]++-[0-9a-f]++ |\[(?:NOTE|IMPORTANT)\]|Aborted",
    (r"\[(?:NOTE|IMPORTANT)\]", 3),
)
RAILS = _shape(
    rf"{RAILS_TAGS}(?:\s|$|(?:\S++ \(\S++ )?[^\s:]++:\d++(?::in |$)|Causes:|Caused by: |Information for cause: )",
    (rf"{RAILS_TAGS}Causes:", 1),
    (rf"{RAILS_TAGS}(?:.*\):$|[^\s:]++:\d)", 0),
    (rf"{RAILS_TAGS}{RAILS_EXCEPTION}", _MESSAGE_LINES),  # Its bracket is still open.
)
ELIXIR = _shape(_NOTHING, (r"\s|$", 0), (ELIXIR_EXCEPTION, _MESSAGE_LINES))
VM_CRASH = _shape("#")  # HotSpot's and V8's.
BANNER = _shape(r"Reading the configuration file|>>> ", (FATAL_BANNER, 1))  # Redis quotes a line before its reason.
PHP = _shape(r"(?:PHP )?Stack trace:|#\d++ |Next [\w\\]++|PHP ++\d++\. ", last_line=r"  thrown in ")
CPP = _shape(r"Aborted|terminate called recursively")
SANITIZER = _shape(
    r"SUMMARY: |Shadow byte|=>0x|==\d++==|={10}",
    ("SUMMARY: ", 0),
    (SANITIZER_REPORT, _REPORT_LINES),
    last_line=r"==\d++==ABORTING",
)
