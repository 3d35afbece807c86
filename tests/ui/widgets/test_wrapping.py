import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.text import Text

from kdtui.ui.widgets.text import paragraph, spans, wrap


@pytest.mark.parametrize(
    ("line", "rows"),
    [
        pytest.param("", [""], id="empty"),
        pytest.param("twelve wide.", ["twelve wide."], id="exact fit"),
        pytest.param("has minimum availability", ["has minimum ", "availability"], id="between words"),
        pytest.param("a 0123456789abcdef", ["a 0123456789", "abcdef"], id="a long word is cut"),
        pytest.param("  indented line here", ["  indented ", "    line ", "    here"], id="hanging"),
    ],
)
def test_where_a_line_breaks(line, rows):
    assert [row.plain for row in wrap(Text(line), 12)] == rows


@given(st.text("ab 漢", max_size=200), st.integers(8, 40))
def test_rows_fit_and_lose_nothing(line, width):
    assert "".join(line[start:end] for _, start, end in spans(line, width)) == line
    assert max(row.cell_len for row in wrap(Text(line), width)) <= width


@given(st.text("ab 漢\u0301", max_size=30), st.integers(-2, 8))
def test_with_no_room_each_row_still_takes_a_character(line, width):
    rows = spans(line, width)
    assert ("".join(line[start:end] for _, start, end in rows), len(rows) <= max(1, len(line))) == (line, True)


def test_a_paragraph_leaves_the_rest_in_its_last_row():
    rows = paragraph(Text("> "), Text("one two three four five six"), 10, 2)
    assert [row.plain for row in rows] == ["> one two ", "> three four five six"]
