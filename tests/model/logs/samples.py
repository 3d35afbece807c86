"""The files in traces/ are the output of small programs that failed in the real runtimes."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from kdtui.model.logs.lines import stamped

START = datetime(2026, 1, 2, 10, tzinfo=UTC)
INFO = "2026-01-02 10:00:00 INFO request served"
TRACES = {
    path.stem: path.read_text().strip("\n").split("\n") for path in sorted(Path(__file__).parent.glob("traces/*.txt"))
}

# Written by hand, after Spring Boot's documentation.
SPRING = [
    "2026-01-02T10:00:00.000Z ERROR 1 --- [main] o.s.b.d.LoggingFailureAnalysisReporter   : ",
    "",
    "*" * 27,
    "APPLICATION FAILED TO START",
    "*" * 27,
    "",
    "Description:",
    "",
    "Web server failed to start. Port 8080 was already in use.",
    "",
    "Action:",
    "",
    "Identify and stop the process that's listening on port 8080.",
]


def stamp_all(messages, start=START, step=timedelta(microseconds=10)):
    return [stamped(start + index * step, message) for index, message in enumerate(messages)]


def goroutines(count):
    dump = [["", f"goroutine {number} [select]:", "main.loop()", "\t/app/main.go:42 +0xe5"] for number in range(count)]
    return [line for goroutine in dump for line in goroutine]
