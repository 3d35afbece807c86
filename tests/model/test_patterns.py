import re

import pytest

from kdtui.model.patterns import TooSlow, is_found, spans_in

TEXTS = ["", "GET /cart/42 200", "user{s} user", "Ünï çödé 日本語", "a" * 30 + "b", "x=1 y=22 {3}"]
PATTERNS = [
    r"(?i)get\s+/\w+", r"(?P<a>\w)(?P=a)", r"(?<!x)=\d{2,}", r"user{s}+", r"\N{DIGIT FOUR}+", r"a++b", r"[{]\d{,2}}",
    r"(?a)\w+ \w", r"^$", r"(?x) \d+  # digits", r"(cart|pay)\b", r"(?>a+)b\Z", r"ü.?ï",
]  # fmt: skip


@pytest.mark.parametrize("flags", [0, re.IGNORECASE])
@pytest.mark.parametrize("source", PATTERNS)
def test_a_pattern_means_what_it_does_to_python(source, flags):
    pattern = re.compile(source, flags)
    assert [is_found(pattern, text) for text in TEXTS] == [bool(pattern.search(text)) for text in TEXTS]


@pytest.mark.parametrize("source", [r"(\w+\s?)+=x$", r"^(a|aa)+$", "(a|a)" * 40 + "x"])
def test_a_pattern_that_backtracks_is_stopped(source):
    text = "a" * 500 + " word =x !"
    with pytest.raises(TooSlow):
        is_found(re.compile(source), text)
    assert list(spans_in(re.compile(source), text)) == []
