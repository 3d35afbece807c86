import random
import time
from datetime import timedelta

import pytest

from kdtui.model.logs.crashes import headline_of_crash, headline_of_record
from kdtui.model.logs.grouping import MOST_LINES, Grouper
from kdtui.model.logs.levels import level_of_record
from kdtui.model.logs.reader import Reader, records_of
from tests.model.logs.samples import INFO, SPRING, START, TRACES, goroutines, stamp_all

# One has a preamble that is no trace. The other ends in a message of two lines, which Python does not mark.
SEVERAL_RECORDS = ("node-heap", "python-context")
ALL_LINES = [line for trace in (*TRACES.values(), SPRING) for line in trace]


def starts(lines):
    return sorted(set(range(len(lines))) - set(Grouper().continuations(lines)))


@pytest.mark.parametrize("ending", ["", "\r"])
@pytest.mark.parametrize("name", [name for name in TRACES if name not in SEVERAL_RECORDS])
def test_a_trace_is_one_record(name, ending):
    messages = ['{"msg":"before"}', *TRACES[name], "Listening on port 80", INFO]
    total = len(messages)
    assert starts(stamp_all([message + ending for message in messages])) == [0, 1, total - 2, total - 1]


@pytest.mark.parametrize(
    ("messages", "expected"),
    [
        pytest.param([*SPRING, INFO], [0, len(SPRING)], id="Spring Boot's report"),
        pytest.param(["{", '  "a": [', "    1", "  ]", "}", "{", "}"], [0, 5], id="pretty-printed"),
        pytest.param([INFO, "  detail", "", "next"], [0, 3], id="indented"),
        pytest.param(
            ["ERROR bad SQL:", "SELEKT 1", "FROM t", *TRACES["jvm-logback"][1:], "next"], [0, 13], id="announced"
        ),
        pytest.param([f"{INFO}:", "SELEKT 1"], [0, 1], id="only an error or a warning announces"),
        pytest.param([INFO, "config.yaml", "example.com"], [0, 1, 2], id="names that look like Go's functions"),
        pytest.param([INFO, *TRACES["go-nil"]], [0, 1], id="a panic is no part of the line above"),
        pytest.param([INFO, "Error: unknown flag"], [0, 1], id="nor is a bare error"),
        pytest.param(TRACES["python-logged"] + TRACES["python-chain"], [0, 6], id="two tracebacks"),
        pytest.param([INFO, "\x1b[31mError: x\x1b[0m", "\x1b[90m    at f (a.js:1)\x1b[0m"], [0, 1], id="colours"),
    ],
)
def test_where_records_begin(messages, expected):
    assert starts(stamp_all(messages)) == expected


@pytest.mark.parametrize(("seconds", "expected"), [(1, [0]), (2, [0, 1]), (-5, [0])])
def test_a_pause_ends_a_record(seconds, expected):
    assert starts(stamp_all([INFO, "  detail"], step=timedelta(seconds=seconds))) == expected


def test_a_long_trace_makes_several_full_records():
    assert starts(stamp_all(["panic: x", *goroutines(600)])) == [0, MOST_LINES, 2 * MOST_LINES]


def test_no_rule_runs_for_ordinary_lines(monkeypatch):
    monkeypatch.delattr(Reader, "continues")
    ordinary = [INFO, '{"a":1}', "level=info msg=x", "I0102 10:00:00.0 x", "GET /cart 200", "\x1b[32mINFO\x1b[0m x"]
    assert Grouper().continuations(stamp_all(ordinary)) == []


def mixture(chance):
    messages = []
    for _ in range(30):
        trace = chance.choice(list(TRACES.values()))
        part = trace[chance.randrange(len(trace)) :]
        messages += chance.choice([trace, part, [INFO], ["plain", "words"], chance.sample(ALL_LINES, 5)])
    return messages


@pytest.mark.parametrize("seed", range(30))
def test_the_ends_of_batches_do_not_matter(seed):
    chance = random.Random(seed)
    lines = []
    for index, message in enumerate(mixture(chance)):
        lines += stamp_all([message], START + timedelta(seconds=index // 37 * 3))
    grouper = Grouper()
    found = []
    position = 0
    while position < len(lines):
        size = chance.choice([0, 1, 1, 2, 7, 50])
        found += [position + index for index in grouper.continuations(lines[position : position + size])]
        position += size
    assert found == Grouper().continuations(lines)


@pytest.mark.parametrize("seed", range(30))
def test_the_scan_skips_no_line_that_the_rules_would_take(seed):
    messages = mixture(random.Random(seed))
    assert starts(stamp_all(messages)) == [record.start for record in records_of(messages)]


@pytest.mark.parametrize("seed", range(10))
def test_hostile_lines_are_cheap_and_raise_nothing(seed):
    chance = random.Random(seed)
    pieces = [" ", "\t", "a.", "a:1", "(", "'", '"', "\x1b[", "0", "=", "|", '{"error":', ": ", "é", "\0", "^"]
    messages = []
    for line in chance.choices(ALL_LINES, k=200):
        messages += [line[: chance.randint(0, len(line))] + chance.choice(pieces) * chance.choice([0, 1, 20_000]), line]
    began = time.process_time()
    Grouper().continuations([*stamp_all(messages), b"no time, though as long as itZ  \xff\xfe"])
    for record in records_of(messages):
        level_of_record(messages[record.start : record.stop])
        assert 0 <= headline_of_record(messages[record.start : record.stop]).index < len(record)
    assert "\n" not in headline_of_crash(messages).text
    assert time.process_time() - began < 2


def rails(tag):
    trace = [
        "NoMethodError (undefined method `x' for nil):",
        "  ",
        "app/a.rb:3:in `index'",
        "rack (3.0) lib/b.rb:1:in `c'",
    ]
    return [f"F, [2026-01-02T10:00:00.1 #1] FATAL -- : {tag}  ", *(tag + line for line in [*trace, "Started GET /"])]


def postgres(prefix):
    parts = ["ERROR:  duplicate key", "DETAIL:  Key (id)=(1) exists.", "STATEMENT:  insert"]
    return [*(prefix + part for part in parts), "\tinto t", f"{prefix}LOG:  a DETAIL:  of something else"]


@pytest.mark.parametrize(
    "messages",
    [
        *map(rails, ["", "[abc] ", "[3f2a1b4c-1111-2222-3333-444455556666] [shop] "]),
        *map(postgres, ["2026-01-02 10:00:00.100 UTC [40] ", "2026-01-02 10:00:00 +03 [40]: [3-1] me@shop "]),
        postgres("2026-01-02 10:00:00 UTC:10.0.0.1(5000):me@shop:[40]:"),
        ["Internal Server Error: /cart/", *TRACES["python-logged"][1:], '"GET /cart/ HTTP/1.1" 500 145'],
    ],
    ids=lambda messages: messages[0],
)
def test_an_error_keeps_its_lines_and_no_more(messages):
    last = len(messages) - 1
    assert starts(stamp_all(messages)) == [record.start for record in records_of(messages)] == [0, last]
    assert level_of_record(messages[:last]).name in ("ERROR", "FATAL")
