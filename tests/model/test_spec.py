import re

import pytest

from kdtui.model.errors import InputError
from kdtui.model.patterns import parse_pattern


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("(", id="syntax"),
        pytest.param("(?a)(?u)a", id="flags that exclude each other"),
        pytest.param("a{99999999999999999999}", id="a count too large for a repeat"),
        pytest.param(f"a{{{'9' * 5000}}}", id="a count too long for an int"),
        pytest.param("(" * 5000 + ")" * 5000, id="deep nesting"),
        pytest.param("\\N{\udcff}", id="a character's name that is not UTF-8"),
    ],
)
def test_a_bad_pattern_is_refused_with_a_sentence(text):
    with pytest.raises(InputError, match="is not a regular expression"):
        parse_pattern(text)


@pytest.mark.parametrize(("text", "matched"), [("[[a]", "["), ("[a||b]", "|"), ("[a&&b]", "&"), ("[a~~b]", "~")])
def test_a_pattern_that_python_warns_about_works_in_silence(text, matched, recwarn):
    re.purge()  # A cached pattern gives no warning.
    assert parse_pattern(text).fullmatch(matched)
    assert not recwarn.list
