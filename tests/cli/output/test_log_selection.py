import pytest
from hypothesis import given
from hypothesis import strategies as st

from kdtui.cli.output import log_selection
from kdtui.cli.output.log_format import pattern_filter
from kdtui.cli.output.log_selection import Selection, Selector
from kdtui.model.logs.lines import message_of, stamped
from kdtui.model.logs.record import Level, level_of
from tests.support.world import START

LOG = ["INFO a", "INFO b", "  under b", "ERROR c", "  at one", "  at two", "INFO d", "INFO e", "ERROR f"]


def selector(include=(), exclude=(), **fields):
    tests = {"is_included": pattern_filter(include, []), "is_allowed": pattern_filter([], exclude)}
    return Selector(Selection(**tests, **fields))


def shown(chosen, *messages):
    return [message_of(line) for line in chosen.select([stamped(START, message) for message in messages])]


@pytest.mark.parametrize("batch_size", [1, 2, 100])
@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        pytest.param({"level": Level.ERROR}, [3, 4, 5, 8], id="a record keeps its trace"),
        pytest.param({"level": Level.INFO}, range(9), id="graver levels pass"),
        pytest.param({"include": ["ERROR"]}, [3, 8], id="-i matches single lines"),
        pytest.param({"level": Level.ERROR, "include": ["at|under"]}, [4, 5], id="both must hold"),
        pytest.param({"level": Level.ERROR, "exclude": ["ERROR"]}, [4, 5], id="-e takes no level away"),
        pytest.param({"level": Level.ERROR, "around": 1}, [2, 3, 4, 5, 6, 7, 8], id="around a record"),
        pytest.param({"include": ["one"], "exclude": ["two"], "around": 1}, [3, 4, 6], id="-e is not context"),
    ],
)
def test_what_is_selected(flags, expected, batch_size):
    chosen = selector(**flags)
    batches = [LOG[start : start + batch_size] for start in range(0, len(LOG), batch_size)]
    assert [message for batch in batches for message in shown(chosen, *batch)] == [LOG[index] for index in expected]


def test_no_line_waits_for_its_record_to_end():
    chosen = selector(level=Level.ERROR, around=1)
    for message in ("ERROR a", "  at one", "INFO b"):
        assert shown(chosen, message) == [message]


def test_a_level_that_only_a_later_line_gives_brings_the_whole_record(monkeypatch):
    monkeypatch.setattr(log_selection, "level_of_record", lambda messages: max(map(level_of, messages)))
    chosen = selector(level=Level.ERROR)
    assert shown(chosen, "INFO a", "begins", "  goes on") == []
    assert shown(chosen, "  ERROR at last") == ["begins", "  goes on", "  ERROR at last"]


def test_context_is_bounded_in_bytes_too():
    chosen = selector(include=["hit"], around=1000)
    shown(chosen, *["x" * 400_000] * 10)
    assert len(shown(chosen, "hit")) == 3


@given(st.lists(st.lists(st.sampled_from(["INFO", "ERROR", "  at"]), max_size=5)), st.integers(0, 3))
def test_where_batches_end_changes_nothing(batches, around):
    numbered = [[f"{word} {batch}.{line}" for line, word in enumerate(words)] for batch, words in enumerate(batches)]
    whole = shown(selector(level=Level.ERROR, around=around), *[message for batch in numbered for message in batch])
    chosen = selector(level=Level.ERROR, around=around)
    assert [message for batch in numbered for message in shown(chosen, *batch)] == whole
