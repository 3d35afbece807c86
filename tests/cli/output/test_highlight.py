import re

import pytest

from kdtui.cli.output.log_format import highlighted


@pytest.mark.parametrize(
    ("message", "patterns", "expected"),
    [
        pytest.param("a b a", ["a"], "<a> b <a>", id="every match"),
        pytest.param("abcd", ["ab", "bc"], "<abc>d", id="overlapping patterns"),
        pytest.param("abc", ["x*"], "abc", id="empty matches"),
        pytest.param("\x1b[31mred 31", ["31"], "\x1b[31mred <31>", id="never inside a colour"),
        pytest.param("a\x1b[0mb", ["^ab$"], "<a>\x1b[0m<b>", id="across a colour"),
    ],
)
def test_what_is_marked(message, patterns, expected):
    marked = highlighted(message, [re.compile(pattern) for pattern in patterns])
    assert marked.replace("\x1b[7m", "<").replace("\x1b[27m", ">") == expected
