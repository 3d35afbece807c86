"""What the words of a line say about a failure, whichever program wrote them."""

import re

from kdtui.model.patterns import lazy_pattern

_FAILURE = lazy_pattern(
    r"\b(?:error|exception|fatal|fail|cannot|can't|could not|unable|invalid|missing|denied|refused|retry"
    r"|not found|not set|no such)",
    re.IGNORECASE,
)
_BAD_ARGUMENTS = lazy_pattern(
    r"\b(?:unknown|unrecogni[sz]ed|unexpected|unsupported|illegal|improper|bad |not defined|require|must |expect"
    r"|needs an arg|too (?:few|many))",
    re.IGNORECASE,
)
# These words mean that something has gone wrong, even in a line that has no level.
_HARM = lazy_pattern(
    r"^\W*+(?:error|fatal)\b|(?<![\w=/\"-])(?<!\bno )(?<!\b0 )(?:(?:error|exception):|failed (?:to|with|for)\b"
    r"|failed(?:$|[:.,;](?! ?0\b)| \()|(?:cannot|can't|could not|couldn't|unable to) \w|connection (?:refused|reset)"
    r"|timed out|i/o timeout|unreachable|bad address|no such (?:host|file)|no route to host|no space left"
    r"|(?:permission|access) denied|forbidden:|deadline exceeded|name resolution|service not known"
    r"|server returned error|E(?:CONN\w++|NOTFOUND|TIMEDOUT))",
    re.IGNORECASE,
)
_REASON = lazy_pattern(
    r"errno|errcode|denied|permitted|forbidden|unauthori[sz]ed|no such|not (?:found|set|exist)|refused|in use|no space"
    r"|read-only|time[d ]*+out|unreachable|invalid|unknown|unrecogni|missing|corrupt|memory|too many|expired|mismatch"
    r"|must |required|locked",
    re.IGNORECASE,
)
_STEP_OF_A_START = lazy_pattern(r"\b(?:init|start|boot|load|regist|plugin|module|abort|set ?up)", re.IGNORECASE)
_USAGE = lazy_pattern(r"usage(?: of \S++(?<=:)|:(?!\s*+\d))", re.IGNORECASE)

# What a program, or the one that started it, says on its way out.
_FAREWELL = lazy_pattern(
    r"\b(?:shut|stop|clos(?:e|ing)|exit|drain|flush|terminat|destroy|dispos|clean|releas|disconnect|[ud][ne]regist"
    r"|graceful|waiting for|bye|goodbye|aborted|core dumped|failed to boot|npm err|elifecycle)",
    re.IGNORECASE,
)
_MARK_OF_A_LEVEL = lazy_pattern(r"ERROR|FATAL|\[(?i:error|fatal)\]|(?:level=|\"level\": ?\")\w++")
_WORDS_OF_A_DECISION = 2  # As in "shutting down".
_ECHOES = (
    # A start has failed, and no reason follows.
    r"(?:initiali[sz]ation|start-?up|boot) (?:has )?failed\W*+$",
    r"failed to (?:start|initiali[sz]e)[a-z ]*+[.!]?$|worker failed to boot",
    r"(?<![,;] )aborting\W*+$",
    # It points at an earlier line.
    r"still (?:could not|cannot|can't)|(?:check|see) (?:the )?(?:server logs|previous|above|errors above)",
    r"error(?:s|\(s\)) found in config",
    # The JVM's launcher ends every refusal so.
    r"could not create the java virtual machine|a fatal exception has occurred\. program",
    # Erlang's virtual machine ends every failed start so.
    r"(?:init|runtime) terminating (?:in do_boot|during boot)|crash dump is being written",
    # Postgres turns its clients away while it is in trouble.
    r"the database system is (?:starting up|shutting down|in recovery mode|not (?:yet )?accepting)",
)
_ECHO = lazy_pattern(rf"\b(?:{'|'.join(_ECHOES)})", re.IGNORECASE)


def speaks_of_failure(line: str) -> bool:
    return _FAILURE.search(line) is not None


def is_complaint(line: str) -> bool:
    """These words are too common to mean a failure, unless the next lines show that there was one."""
    return speaks_of_failure(line) or _BAD_ARGUMENTS.search(line) is not None


def begins_usage(line: str) -> bool:
    return _USAGE.match(line) is not None


def tells_of_harm(line: str) -> bool:
    return _HARM.search(line) is not None


def gives_a_reason(line: str) -> bool:
    return _REASON.search(line) is not None


def is_a_consequence(line: str) -> bool:
    """It says that a step of the start has failed, and not why."""
    return _STEP_OF_A_START.search(line) is not None and not gives_a_reason(line)


def is_farewell(line: str) -> bool:
    """As the program's own decision, with its reason after a colon, it is the failure itself."""
    found = _FAREWELL.search(line)
    if not found:
        return False
    verb_and_object, _, reason = line[found.start() :].partition(": ")
    has_failed_to_stop = speaks_of_failure(_MARK_OF_A_LEVEL.sub("", line[: found.start()]) + verb_and_object)
    return has_failed_to_stop or len(verb_and_object.split()) > _WORDS_OF_A_DECISION or not gives_a_reason(reason)


def is_echo(line: str) -> bool:
    """It tells only that something has failed. Why, an earlier line has told."""
    return _ECHO.search(line) is not None
