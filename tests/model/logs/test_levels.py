import pytest

from kdtui.model.logs.levels import level_of_record
from kdtui.model.logs.reader import records_of
from kdtui.model.logs.record import Level
from tests.model.logs.samples import INFO, TRACES

HANDLED = ["Traceback (most recent call last):", '  File "app.py", line 3, in charge', "TimeoutError"]


@pytest.mark.parametrize(
    ("line", "level"),
    [
        ("2026/01/02 10:00:03 [error] 7#7: upstream refused", Level.ERROR),
        ("2026/01/02 10:00:03 [emerg] 1#1: unknown directive", Level.FATAL),
        ("[Fri Jan 02 10:00:00.000000 2026] [core:warn] [pid 1] AH00098", Level.WARN),
        ("2026-01-02T10:00:05.000Z\terror\tads\tpush failed", Level.ERROR),
        ("2026-01-02T10:00:05.000Z\tinfo\tads\tno ERROR here", Level.INFO),
        ("fail: Shop.Orders[0]", Level.ERROR),
        ("dbug: Shop.Orders[0]", Level.DEBUG),
        ("[10:00:08 ERR] failed", Level.ERROR),
        ("2026-01-02 10:00:08.000 +00:00 [FTL] failed", Level.FATAL),
        ("W0102 10:00:10.000000       1 main.go:1] slow", Level.WARN),
        ("2026-01-02T10:00:00.000Z  WARN 1 --- [main] a.B : slow", Level.WARN),
        ("panic: index out of range", Level.FATAL),
        ('Exception in thread "main" java.lang.Error: no DEBUG flag', Level.ERROR),
        ('{"msg":"failed","stack":"Error: x\\n    at f (a.js:1)"}', Level.ERROR),
        ('{"level":"info","stack":"Error: x\\n    at f (a.js:1)"}', Level.INFO),
        ('10.0.0.1 - - "GET /error HTTP/1.1" 200', Level.NONE),
        ('10.0.0.1 - - [02/Jan/2026:10:00:00 +0000] "GET /logs?level=ERROR HTTP/1.1" 200', Level.NONE),
        ('10.0.0.1 - - "GET / HTTP/1.1" 200 12 "-" "FATAL bot"', Level.NONE),
        ("GET /ERROR 200", Level.NONE),
        ("fetched https://shop.test/ERROR", Level.NONE),
        ("GET /INFO ERROR timed out", Level.ERROR),
        ('{"level":400,"level_name":"ERROR","message":"x"}', Level.ERROR),
        ('{"t":{"$date":"2026"},"s":"E","c":"STORAGE","msg":"x"}', Level.ERROR),
        ('{"t":{"$date":"2026"},"s":"D2","c":"STORAGE","msg":"x"}', Level.DEBUG),
        ('{"s":50,"msg":"x"}', Level.NONE),
        ("[ALERT]    (1) : no server available", Level.FATAL),
        ("1:M 02 Jan 2026 10:00:00.002 # Failed opening the temp RDB file", Level.ERROR),
        ("1:C 02 Jan 2026 10:00:00.002 # WARNING a save may fail", Level.WARN),
        ("1:M 02 Jan 2026 10:00:00.002 * Ready to accept connections", Level.INFO),
        ("2026-01-02 10:00:00.100 UTC [40] LOG:  statement: select 'ERROR'", Level.INFO),
        ("do not panic: all is well", Level.NONE),
    ],
)
def test_the_level_of_one_line(line, level):
    assert level_of_record([line]) is level


@pytest.mark.parametrize("name", TRACES)
def test_no_failure_hides_under_an_unrelated_line(name):
    messages = [INFO, *TRACES[name]]
    assert max(level_of_record(messages[lines.start : lines.stop]) for lines in records_of(messages)) >= Level.ERROR


@pytest.mark.parametrize(
    ("messages", "level"),
    [
        ([INFO, *HANDLED], Level.INFO),
        (["10:00:00 WARN slow", *TRACES["jvm-logback"][1:]], Level.WARN),
        (["10:00:00 WARN import failed", *TRACES["python-chain"]], Level.WARN),
        (["10:00:00 no level", *HANDLED], Level.ERROR),
        (["settings:", "  port: 80"], Level.NONE),
    ],
)
def test_a_logged_trace_has_its_loggers_level(messages, level):
    assert (len(records_of(messages)), level_of_record(messages)) == (1, level)
