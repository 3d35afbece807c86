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
_USAGE = lazy_pattern(r"usage(?: of \S++(?<=:)|:(?!\s*+\d))", re.IGNORECASE)

# What a program, or the one that started it, says on its way out.
_FAREWELL = lazy_pattern(
    r"\b(?:shut|stop|clos(?:e|ing)|exit|drain|flush|terminat|destroy|dispos|clean|releas|disconnect|[ud][ne]regist"
    r"|graceful|waiting for|bye|goodbye|aborted|core dumped|failed to boot|npm err|elifecycle)",
    re.IGNORECASE,
)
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


def is_farewell(line: str) -> bool:
    return _FAREWELL.search(line) is not None


def is_echo(line: str) -> bool:
    """It tells only that something has failed. Why, an earlier line has told."""
    return _ECHO.search(line) is not None
