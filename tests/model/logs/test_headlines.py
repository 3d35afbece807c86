import json
import random
from datetime import timedelta

import pytest

from kdtui.model.logs.crashes import (
    FIRST_READ,
    crash_words,
    excerpt,
    excerpt_of_log,
    headline_of_crash,
    headline_of_record,
    lines_worth_reading,
)
from tests.model.logs.samples import INFO, SPRING, START, TRACES, goroutines, stamp_all

HEADLINES = {
    "cpp-assert": "app: app.cc:5: int main(int, char**): Assertion `m == 'x'' failed.",
    "cpp-sanitizer": "AddressSanitizer: heap-use-after-free /app/app.cc:6 in main",
    "cpp-terminate": "std::runtime_error: missing DATABASE_URL",
    "dotnet-aggregate": "System.IO.IOException: connection refused",
    "dotnet-inner": "System.IO.IOException: connection refused",
    "dotnet-logged": "System.IO.IOException: connection refused",
    "go-deadlock": "fatal error: all goroutines are asleep - deadlock!",
    "go-nil": "panic: runtime error: invalid memory address or nil pointer dereference",
    "go-panic": "panic: missing DATABASE_URL",
    "go-repanic": "panic: queue closed [recovered]",
    "go-zap": TRACES["go-zap"][0],
    "jvm-caused": "java.net.ConnectException: Connection refused",
    "jvm-logback": "java.net.ConnectException: Connection refused",
    "jvm-multiline": "java.lang.IllegalArgumentException: no such table",
    "jvm-segv": "SIGSEGV (0xb) at pc=0x00007f0766ed27f4, pid=26838, tid=26839",
    "node-announced": (
        "PrismaClientInitializationError: Invalid `prisma.user.findMany()` invocation: "
        "Can not reach database server at `db:5432`"
    ),
    "node-assert": "AssertionError [ERR_ASSERTION]: Expected values to be strictly deep-equal:",
    "node-cause": "Error: connect ECONNREFUSED",
    "node-heap": "FATAL ERROR: Reached heap limit Allocation failed - JavaScript heap out of memory",
    "node-logged": "Error: connect ECONNREFUSED",
    "node-module": "Error: Cannot find module 'left-out'",
    "node-properties": "Error: ENOENT: no such file or directory, open '/app/missing.json'",
    "node-string": "missing DATABASE_URL",
    "php-chain": "PHP Fatal error:  Uncaught RuntimeException: connection refused in /app/app.php:2",
    "php-uncaught": "PHP Fatal error:  Uncaught RuntimeException: connection refused in /app/app.php:2",
    "python-chain": "KeyError: 'DATABASE_URL'",
    "python-context": "OSError: 2 settings are wrong",
    "python-fault": "Fatal Python error: Segmentation fault",
    "python-group": "ValueError: bad amount",
    "python-logged": "ZeroDivisionError: division by zero",
    "python-syntax": "SyntaxError: invalid syntax",
    "ruby-cause": "connection refused (IOError)",
    "ruby-method": 'undefined method `upcse\' for "x":String (NoMethodError)',
    "ruby-segv": "[BUG] Segmentation fault at 0x0000000000004010",
    "rust-anyhow": "No such file or directory (os error 2)",
    "rust-assert": "assertion `left == right` failed",
    "rust-backtrace": "missing DATABASE_URL",
    "rust-panic": "missing DATABASE_URL",
}
CHATTER = [f"2026-01-02 10:00:00 INFO stopping worker {number}" for number in range(40)]
ERROR = "2026-01-02 10:00:00 ERROR port 80 is taken"


@pytest.mark.parametrize("after", [[], CHATTER], ids=["at the end", "before chatter"])
@pytest.mark.parametrize("name", TRACES)
def test_each_runtimes_headline_is_found_and_kept(name, after):
    messages = [ERROR, *[INFO] * 30, *TRACES[name], *after]
    headline = headline_of_crash(messages)
    assert headline.text == HEADLINES[name]
    for size in (10, 20):
        kept = excerpt(messages, size)
        assert (crash_words(kept), messages[headline.index] in kept) == (headline.text, True)


@pytest.mark.parametrize(
    ("messages", "expected"),
    [
        pytest.param(["", " "], "", id="no words"),
        pytest.param(["starting", "boom", ""], "boom", id="no failure"),
        pytest.param(SPRING, SPRING[8], id="Spring Boot's report"),
        pytest.param(["panic: x", *goroutines(1000)], "panic: x", id="a long dump"),
        pytest.param(["F0102 10:00:00.0 no lease", *goroutines(9)], "F0102 10:00:00.0 no lease", id="klog's dump"),
        pytest.param([*TRACES["python-logged"], *[INFO] * 10], INFO, id="an old error"),
        pytest.param([*TRACES["jvm-caused"], *[INFO] * 200], INFO, id="an old death of a thread"),
        pytest.param([*TRACES["jvm-logback"], INFO, ERROR], ERROR, id="a later error"),
        pytest.param([ERROR, "10:00:00 ERROR worker exited"], ERROR, id="an error of the shutdown"),
        pytest.param([ERROR, INFO, "cannot open x"], "cannot open x", id="a last complaint with no level"),
        pytest.param(["Error: unknown flag", "Usage:", "  app [flags]"], "Error: unknown flag", id="usage"),
    ],
)
def test_the_cause_of_a_crash(messages, expected):
    assert crash_words(messages) == expected


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"stack_trace": "\n".join(TRACES["jvm-caused"])}, f"failed: {HEADLINES['jvm-caused']}"),
        ({"exception": "\n".join(TRACES["python-chain"])}, "failed: KeyError: 'DATABASE_URL'"),
        ({"err": {"message": "x", "stack": "TypeError: x\n    at f (a.js:1)"}}, "failed: TypeError: x"),
        ({"error": "timeout", "stacktrace": "main.main\n\t/app/main.go:3"}, "failed: timeout"),
        ({"error": {"message": "outer", "cause": {"message": "inner"}}}, "failed: inner"),
        ({"error": None, "stack": 7}, "failed"),
    ],
)
def test_the_headline_inside_json(fields, expected):
    assert headline_of_record([json.dumps({"level": "error", "msg": "failed", **fields})]).text == expected


def test_a_long_json_line_is_kept_whole_if_it_has_the_headline():
    stack = "a.BException: outer\n" + "\tat a.B.c(B.java:1)\n" * 300 + "Caused by: a.CException: inner"
    line = json.dumps({"level": "error", "stack_trace": stack})
    assert crash_words(excerpt_of_log(stamp_all([line, *CHATTER]), 20)) == "a.CException: inner"


def test_an_error_that_the_run_outlived_by_minutes_is_not_kept():
    lines = stamp_all([ERROR]) + stamp_all(["got SIGTERM"], START + timedelta(minutes=10))
    assert excerpt_of_log(lines, 20) == ("got SIGTERM",)


@pytest.mark.parametrize(
    ("messages", "reads_on"),
    [
        pytest.param([INFO] * 5, False, id="the whole log"),
        pytest.param([INFO] * 30 + TRACES["go-nil"], False, id="the cause is there"),
        pytest.param(CHATTER, True, id="no cause"),
        pytest.param([*CHATTER, "10:00:00 ERROR worker exited"], True, id="only an error of the shutdown"),
        *(pytest.param(goroutines(9)[:-cut], True, id=f"inside a dump, {cut}") for cut in range(1, 5)),
        pytest.param(["x" * 200_000] * 20, False, id="too many bytes"),
    ],
)
def test_when_to_read_further_back(messages, reads_on):
    assert bool(lines_worth_reading(stamp_all(messages[-FIRST_READ:]))) is reads_on


@pytest.mark.parametrize("seed", range(50))
def test_the_kept_lines_have_the_headline_of_all(seed):
    chance = random.Random(seed)
    parts = chance.choices([*TRACES.values(), SPRING, CHATTER, [INFO], [ERROR], goroutines(20)], k=5)
    messages = [line for part in parts for line in part[chance.choice([0, 0, 1, 3]) :]]
    kept = excerpt(messages, 20)
    assert (crash_words(kept), len(kept) <= 23) == (crash_words(messages), True)


def as_read(messages):
    """The headline, from as much of the log as a dead run's reader asks for."""
    lines = stamp_all(messages)
    first_read = lines[-FIRST_READ:]
    return crash_words(excerpt_of_log(lines if lines_worth_reading(first_read) else first_read, 20))


@pytest.mark.parametrize("name", TRACES)
def test_wherever_the_first_read_cuts_a_trace_the_headline_is_the_same(name):
    found = {as_read([INFO, *TRACES[name], *CHATTER[:count]]) for count in range(FIRST_READ)}
    assert found == {HEADLINES[name]}


FLAGS = [f"  -flag{number} int" for number in range(30)]
SECTIONS = ["Aliases:", "Examples:", "Available Commands:", "Flags:", "Global Flags:", 'Use "app help" for more.']
POSTGRES = "2026-01-02 10:00:00.100 UTC [29] "


@pytest.mark.parametrize(
    ("before", "reason", "after"),
    [
        pytest.param([], "flag provided but not defined: -prot", ["Usage of /app:", *FLAGS], id="Go's flag"),
        pytest.param([], "Error: unknown flag: --prot", ["Usage:", "  app [flags]", *SECTIONS], id="cobra"),
        pytest.param(
            [],
            "error: unexpected argument '--prot' found",
            ["", "  tip: try '--port'", "", "Usage: app --port <PORT>", "", "For more information, try '--help'."],
            id="clap",
        ),
        pytest.param([], "ls: unrecognized option: z", ["BusyBox v1.36", "", "Usage: ls [-1a]", "List"], id="getopt"),
        pytest.param(["usage: app [-h]"], "app: error: unrecognized arguments: --prot", [], id="argparse"),
        pytest.param(["Usage: app [OPTIONS]", "Try --help.", ""], "Error: No such option: --prot", [], id="click"),
        pytest.param(["Starting"], "usage: app FILE", ["Reads a file."], id="only the usage"),
        pytest.param(["unknown host", "Usage: 85%"], "working", [], id="a measure is no usage"),
        pytest.param(
            [],
            "Unrecognized VM option 'UseConcMarkSweepGC'",
            [
                "Error: Could not create the Java Virtual Machine.",
                "Error: A fatal exception has occurred. Program will exit.",
            ],
            id="the JVM's launcher",
        ),
        pytest.param(
            [],
            "1 [ERROR] [InnoDB] Unable to lock ./ibdata1 error: 11",
            ["0 [ERROR] [Server] Data Dictionary initialization failed.", "0 [ERROR] [Server] Aborting"],
            id="MySQL",
        ),
        pytest.param(
            [],
            "nginx: [emerg] bind() to 0.0.0.0:80 failed (98: Address already in use)",
            ["2026/01/02 10:00:00 [notice] 1#1: try again to bind()", "nginx: [emerg] still could not bind()"],
            id="nginx",
        ),
        pytest.param(
            [],
            "[ALERT]    (1) : config : parsing [haproxy.cfg:3] : unknown keyword 'bnd'",
            ["[ALERT]    (1) : config : Fatal errors found in configuration."],
            id="HAProxy",
        ),
        pytest.param(
            [],
            f"{POSTGRES}PANIC:  could not locate a valid checkpoint record",
            [f'{POSTGRES}FATAL:  role "shop" does not exist', f"{POSTGRES}LOG:  database system is shut down"],
            id="Postgres's panic",
        ),
        pytest.param(
            [],
            f"{POSTGRES}FATAL:  could not open directory",
            [f"{POSTGRES}FATAL:  the database system is starting up"] * 9,
            id="Postgres's clients",
        ),
        pytest.param(
            [
                "10:00:00 [ERROR] Exception in worker process",
                "Traceback (most recent call last):",
                '  File "w.py", line 1, in f',
            ],
            "ModuleNotFoundError: No module named 'flask'",
            [
                "10:00:00 [INFO] Worker exiting (pid: 7)",
                "Traceback (most recent call last):",
                *['  File "/bin/gunicorn", line 8, in <module>'] * 18,
                "gunicorn.errors.HaltServer: <HaltServer 'Worker failed to boot.' 3>",
            ],
            id="gunicorn",
        ),
        pytest.param([INFO], "10:00:00 ERROR Aborting", [], id="an echo is better than nothing"),
        pytest.param([ERROR], "10:00:00 ERROR failed to start: no license", [], id="a reason makes it no echo"),
        pytest.param([ERROR], "10:00:00 ERROR no license, aborting", [], id="so does one before it"),
    ],
)
def test_the_reason_outranks_what_is_said_around_it(before, reason, after):
    assert as_read([INFO, *before, reason, *after]) == reason


@pytest.mark.parametrize(
    ("messages", "expected"),
    [
        (["panic: config invalid:", "\tPORT missing", *goroutines(1)], "panic: config invalid: PORT missing"),
        (
            ["CheckError: some issues:", "", "ERRORS:", "no Pillow", "1 issue"],
            "CheckError: some issues: ERRORS: no Pillow",
        ),
        (["TypeError:", "    at f (a.js:1)"], "TypeError:"),
        (
            ["*** FATAL CONFIG FILE ERROR ***", "Reading the configuration file, at line 2", ">>> 'port'", "Bad port"],
            "FATAL CONFIG FILE ERROR: Bad port",
        ),
        (
            ["#", "# There is insufficient memory for the Java Runtime Environment.", "# mmap failed", "#", "# See x"],
            "mmap failed",
        ),
        (["F, [2026] FATAL -- : [a] ", "[a] Shop::Gone (no cart):", "[a] app/a.rb:3:in `f'"], "Shop::Gone (no cart)"),
    ],
)
def test_a_headline_goes_on_past_a_colon_or_a_banner(messages, expected):
    assert as_read(messages) == expected


def from_stamped(messages):
    return crash_words(excerpt_of_log(stamp_all(messages), 20))


@pytest.mark.parametrize("stray", [INFO, "cache warmed with 40 entries"])
@pytest.mark.parametrize(
    "name", ["python-chain", "python-group", "jvm-caused", "node-cause", "go-panic", "dotnet-inner", "ruby-cause"]
)
def test_a_stray_line_anywhere_in_a_trace_leaves_its_headline(name, stray):
    trace = TRACES[name]
    found = {from_stamped([*trace[:place], stray, *trace[place:]]) for place in range(1, len(trace))}
    assert found == {HEADLINES[name]}


BAR = "".join(f"\rDownloading: {step}%" for step in range(9999))
CASCADE = [
    "2026-01-02T10:00:00Z 0 [ERROR] InnoDB: Unable to create temporary file; errno: 13",
    "2026-01-02T10:00:00Z 0 [ERROR] InnoDB: Plugin initialization aborted with error Generic error",
    "2026-01-02T10:00:00Z 0 [ERROR] Plugin 'InnoDB' registration as a STORAGE ENGINE failed.",
    "2026-01-02T10:00:00Z 0 [ERROR] Aborting",
]
ELIXIR = [
    "ERROR! Config provider Config.Reader failed with:",
    "** (RuntimeError) environment variable SECRET_KEY_BASE is missing.",
    "You can make one with: mix phx.gen.secret",
    "",
    "    (stdlib 3.17) erl_eval.erl:683: :erl_eval.do_apply/6",
    "init terminating in do_boot ({,[{erl_eval,do_apply,6,[{_},{_}]}]})",
    "",
    "Crash dump is being written to: erl_crash.dump...done",
]


def fatal(**fields):
    return json.dumps({**fields, "level": "fatal", "msg": "cannot load", "error": "disk full"})


@pytest.mark.parametrize(
    ("messages", "expected"),
    [
        pytest.param([f"{BAR}\rERROR: no space left"], "ERROR: no space left", id="after a progress bar"),
        pytest.param([f"{BAR}\r\x1b[KERROR: no space\r   \r"], "ERROR: no space", id="between two that are erased"),
        pytest.param(["\r 50%|##  | 5/10 [00:01<00:01, 4it/s]fatal: no model"], "fatal: no model", id="on its line"),
        pytest.param(["ERROR bad header a\rb"], "ERROR bad header a", id="a return that a message quotes"),
        pytest.param([fatal(body="x" * 3_000_000), INFO], "cannot load: disk full", id="a long text in JSON"),
        pytest.param([fatal(rows=list(range(200_000)))], "cannot load: disk full", id="a long list in JSON"),
        pytest.param([INFO, "Error loading config:", "no key DB"], "Error loading config: no key DB", id="next line"),
        pytest.param(
            [INFO, "ERROR Failed to start:", "port is taken"], "ERROR Failed to start: port is taken", id="logged"
        ),
        pytest.param(['{"level":"error","msg":"no start:\\nport taken"}'], "no start: port taken", id="inside JSON"),
        pytest.param(
            [ERROR, "ERROR shutting down: key expired"], "ERROR shutting down: key expired", id="a farewell's"
        ),
        pytest.param([ERROR, "ERROR failed to close pool: refused"], ERROR, id="but not that of the shutdown"),
        pytest.param(CASCADE, CASCADE[0], id="a cascade"),
        pytest.param([CASCADE[0], INFO, CASCADE[2]], CASCADE[2], id="no cascade, with work between"),
        pytest.param([CASCADE[0], "FATAL the licence is void"], "FATAL the licence is void", id="nor an unrelated end"),
        pytest.param(ELIXIR, ELIXIR[1], id="Elixir"),
    ],
)
def test_the_reason_is_found_wherever_it_stands(messages, expected):
    assert from_stamped(messages) == expected


def test_a_line_that_is_too_long_keeps_its_last_reason():
    assert from_stamped([f"fatal: {'calling a step: ' * 60}permission denied"]).endswith("…: permission denied")
