import json
import re

import pytest

from kdtui.model.logs.answers import is_of_a_probe, status_in
from kdtui.model.logs.crashes import crash_words
from kdtui.model.logs.error_patterns import complaint_in, message_in
from kdtui.model.logs.grouping import whole_records
from kdtui.model.logs.levels import level_of_record
from kdtui.model.logs.record import Level
from tests.model.logs.samples import INFO, TRACES, stamp_all

ANSWERS = [
    '10.0.0.1 - - [02/Jan/2026:10:00:00 +0000] "GET /cart HTTP/1.1" {} 512 "-" "curl/8"',
    'INFO:     10.0.0.1:5000 - "POST /cart HTTP/1.1" {} Whatever',
    '[2026-01-02T10:00:00.000Z] "GET /cart HTTP/2" {} UF 0 91 3 - "-"',
    '10.0.0.1 - - [02/Jan/2026 10:00:00] "\x1b[35m\x1b[1mGET /cart HTTP/1.1\x1b[0m" {} -',
    '10.0.0.1:5000 [02/Jan/2026:10:00:00.000] web api/a1 0/0/-1/-1/3 {} 217 - - SC-- 1/1/0/0/3 0/0 "GET / HTTP/1.1"',
    '[GIN] 2026/01/02 - 10:00:00 | {} |     1.2ms |  10.0.0.1 | GET      "/cart"',
    "GET /cart {} 12.345 ms - 512",
    "\x1b[0mGET /cart \x1b[31m{}\x1b[0m 1.2 ms - 5",
    "I, [2026-01-02T10:00:00 #1]  INFO -- : Completed {} Whatever in 3ms",
    "10:00:00.000 request_id=F1 [info] Sent {} in 3ms",
    "[10:00:00 INF] HTTP GET /cart responded {} in 3.1 ms",
    "[W 260102 10:00:00 web:2275] {} GET /cart (10.0.0.1) 1.2ms",
    "[pid: 7|app: 0|req: 1/1] 10.0.0.1 GET /cart => generated 21 bytes in 3 msecs (HTTP/1.1 {}) 2 headers",
    "[Fri Jan  2 10:00:00 2026] 10.0.0.1:5000 [{}]: GET /cart",
    '{{"level":"info","msg":"served","status":{}}}',
    '{{"level": 30, "res": {{"statusCode": {}}}, "msg": "request completed"}}',
    '{{"response_code":"{}","upstream_host":"10.0.0.1:80"}}',
    '{{"DownstreamStatus":{},"RequestPath":"/cart"}}',
    "level=info method=GET path=/cart status={} took=3ms",
    "2026-01-02 10:00:00 INFO served status_code={}",
    "at=info method=GET path=/cart status={} bytes=120 protocol=https",
    "level=info status={} ms=3",
    '{{ "http_code" : {} }}',
    "INFO served {{'path': '/cart', 'status': {}}}",
    "10:00:00.000 INFO  Application - {} Whatever It Is: GET - /cart in 3ms",
]


@pytest.mark.parametrize("line", ANSWERS)
def test_a_5xx_answer_is_an_error_and_no_other_is(line):
    assert [status_in(line.format(status)) for status in (200, 404, 503)] == [200, 404, 503]
    assert [level_of_record([line.format(status)]) >= Level.ERROR for status in (200, 404, 503)] == [False, False, True]


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ('10.0.0.1 - - "GET /cart HTTP/1.1" 200 500 "-" "status=500"', 200),
        ('10.0.0.1 - - "GET /?status=500 HTTP/1.1" 200 5', 200),
        ("GET /cart 500 ms", None),
        ("GET /cart 500ms", None),
        ("GET /cart 512.3", None),
        ("INFO loaded 500 rows", None),
        ('{"msg":"served","bytes":500,"status":"ok"}', None),
        ('{"upstream_status":502,"status":200}', 200),
        ('{"status":5000}', None),
        ('msg="smtp reply" status=550', None),
        ('{"upstream":{"status":502},"status":200}', 200),
        ('{"query":{"status":"500"},"res":{"statusCode":200}}', 200),
    ],
)
def test_other_numbers_are_no_status(line, status):
    assert status_in(line) == status


@pytest.mark.parametrize("line", ['"GET {} HTTP/1.1" 500 2', '{{"path":"{}"}}', "GET http://10.1.2.3:80{} - 500"])
def test_only_a_path_that_is_all_a_check_is_taken_for_a_probe(line):
    checks = ["/healthz", "/readyz?verbose", "/actuator/health/liveness", "/-/ready", "/api/v1/health/", "/_health"]
    others = ["/api/metrics/revenue", "/live/stream/4", "/patients/4/health", "/health-plans", "/pings"]
    assert [path for path in checks + others if is_of_a_probe(line.format(path))] == checks


def test_a_referer_makes_no_probe():
    assert not is_of_a_probe('"GET /cart HTTP/1.1" 500 2 "https://shop/live" "Mozilla/5.0"')


def test_a_5xx_answer_is_never_the_cause_of_a_crash():
    assert crash_words(["ERROR out of handles", ANSWERS[0].format(500)]) == "ERROR out of handles"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("2026-01-02 10:00:00 ERROR order 17 took 3ms", "2026-02-03 11:00:01 ERROR order 9001 took 1.5s"),
        ("ERROR no user 'ada' at 10.0.0.1:80", "ERROR no user 'Ben Smith' at [::1]:8080"),
        ("ERROR cannot read /var/a.txt for ada@example.com", "ERROR cannot read /srv/b for ben@example.org"),
        ("[Fri Jan 02 10:00:00 2026] [core:error] no", "[Sat Feb 03 10:00:00 2026] [core:error] no"),
        ("ERROR [http-nio-8080-exec-1] denied user=ada", "ERROR [http-nio-8080-exec-17] denied user=ben"),
        ("ERROR bad cart {name: ada}", "ERROR bad cart {items: [tea, jam]}"),
        ('{"level":"error","msg":"failed","user":"ada"}', "level=error msg=failed user=ben"),
    ],
)
def test_values_do_not_split_a_pattern(one, other):
    assert complaint_in([one]).pattern == complaint_in([other]).pattern


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("ERROR payment failed: declined", "ERROR payment failed: timeout"),
        ('E0102 10:00:00.0 1 a.go:1] "Cannot sync the pod"', 'E0102 10:00:00.0 1 a.go:1] "Cannot reach the node"'),
        ('{"level":"error","msg":"failed","err":"disk full"}', '{"level":"error","msg":"failed","err":"no route"}'),
    ],
)
def test_words_do(one, other):
    assert complaint_in([one]).pattern != complaint_in([other]).pattern


WITH_FRAMES = ["python-logged", "jvm-logback", "node-logged", "dotnet-logged", "go-nil", "ruby-method", "php-chain"]


@pytest.mark.parametrize("name", WITH_FRAMES)
def test_a_trace_goes_by_its_frames_whatever_their_line_numbers(name):
    pattern = complaint_in(TRACES[name]).pattern
    moved = [re.sub(r"(?<=line )\d+|(?<=[a-z]:)\d+", "987", line) for line in TRACES[name]]
    assert (bool(pattern.frames), moved != TRACES[name], complaint_in(moved).pattern) == (True, True, pattern)


def test_the_same_exception_in_another_function_is_another_pattern_in_json_too():
    def thrown_in(function):
        stack = f"TypeError: x is null\n    at {function} (/app/a.js:1:2)\n    at Server.emit (node:events:524:28)"
        return complaint_in([json.dumps({"level": 50, "msg": "failed", "err": {"stack": stack}})]).pattern

    assert [thrown_in(function).frames for function in ("price", "ship")] == [("price",), ("ship",)]


@pytest.mark.parametrize(
    ("line", "is_harmful"),
    [
        ("wget: bad address 'pricng:8080'", True),
        ("curl: (7) Failed to connect to api port 80", True),
        ("WARN retrying: connection refused", True),
        ("WARN the flag -x is deprecated", False),
        ("INFO could not find a cache, and made one", None),
        ("served 12 requests, 0 errors", None),
        ("12 passed, 0 failed", None),
        ("failed: 0", None),
        ("GET /error: fine", None),
    ],
)
def test_what_counts_and_what_can_make_a_revision_worse(line, is_harmful):
    complaint = complaint_in([line])
    assert (complaint and complaint.is_harmful) is is_harmful


@pytest.mark.parametrize(
    "prefix",
    [
        "2026-01-02T10:00:00.000Z ERROR ",
        "2026/01/02 10:00:00 [error] 7#7: *12 ",
        "E0102 10:00:00.000000       1 main.go:1] ",
        "2026-01-02 10:00:00 ERROR 1 --- [nio-8080-exec-1] ",
        "[10:00:08 ERR] ",
    ],
)
def test_a_message_is_told_without_its_time_and_level(prefix):
    assert message_in([f"{prefix}no coupon"]) == "no coupon"


def test_a_stray_line_is_a_record_of_its_own_and_leaves_the_trace_whole():
    trace = TRACES["python-logged"]
    lines = stamp_all([*trace[:-1], INFO, trace[-1]])
    assert list(whole_records(lines)) == [[*lines[:-2], lines[-1]], [lines[-2]]]
