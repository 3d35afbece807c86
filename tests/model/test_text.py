import re
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kdtui.model.errors import InputError
from kdtui.model.health.wording import short_name
from kdtui.model.logs.record import Level, level_of, parse_record
from kdtui.model.text import printable, printable_with_colours
from kdtui.model.time import brief, parse_duration

PIECES = ["\x1b", "[", "]", "31", "m", "2J", "\x07", "\x9b", "\u202e", "\r", "\n", "a", "52;c;", "\\"]
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202e]")


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_nothing_but_colours_survives(text):
    assert not CONTROL.search(printable(text))
    assert not CONTROL.search(re.sub(r"\x1b\[[0-9;]*m", "", printable_with_colours(text)))


def test_colours_are_kept_and_other_sequences_vanish():
    assert printable_with_colours("\x1b[2J\x1b[1;31mred\x1b[0m\x1b]0;title\x07") == "\x1b[1;31mred\x1b[0m"


@pytest.mark.parametrize(("text", "seconds"), [("0", 0), ("90s", 90), ("1h30m", 5400), ("1.5m", 90), ("250ms", 0.25)])
def test_durations(text, seconds):
    assert parse_duration(text).total_seconds() == seconds


@pytest.mark.parametrize("text", ["", "5", "-1s", "1 h", "1w", "999999999d"])
def test_bad_durations(text):
    with pytest.raises(InputError):
        parse_duration(text)


@pytest.mark.parametrize(("seconds", "text"), [(-3, "0s"), (119, "119s"), (120, "2m"), (7200, "2h"), (3 * 86400, "3d")])
def test_ages(seconds, text):
    assert brief(timedelta(seconds=seconds)) == text


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("web-76c9758457-26zkg", "web-26zkg"),
        ("report-29969626-f5rfw", "report-f5rfw"),
        ("my-redis-7xk2p",) * 2,
        ("db-0",) * 2,
    ],
)
def test_a_short_name_drops_only_the_generated_middle(name, short):
    assert short_name(name) == short


@pytest.mark.parametrize(
    ("line", "level", "message", "fields"),
    [
        ('{"level":"warn","msg":"slow","ids":["a"]}', Level.WARN, "slow", {"ids": ["a"]}),
        ('{"level":50,"msg":"pino"}', Level.ERROR, "pino", {}),
        ('{"level":"loud","message":{"a":1}}', Level.NONE, "", {"level": "loud", "message": {"a": 1}}),
        (r'level=info msg="say \"hi\"" n=1 none=', Level.INFO, 'say "hi"', {"n": "1", "none": ""}),
    ],
)
def test_records(line, level, message, fields):
    record = parse_record(line)
    assert (record.level, record.message, record.fields) == (level, message, fields)


@pytest.mark.parametrize("line", ["42", "null", '{"cut', "[1]", "{}", "a=1", "set a=1 b=2", "a=1 a=2", '{"a":' * 9999])
def test_other_lines_are_not_records(line):
    assert parse_record(line) is None


@pytest.mark.parametrize(
    ("line", "level"),
    [
        ("FATAL queue", Level.FATAL),
        ("12:00 [\x1b[33mWARN\x1b[0m] x", Level.WARN),
        ("E0314 12:00 x", Level.ERROR),
        ("no error", Level.NONE),
    ],
)
def test_plain_lines_have_levels_too(line, level):
    assert level_of(line) is level
