from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kdtui.model.logs.lines import LONGEST_LINE, MESSAGE, Cursor, Splitter, in_utc, stamp_of, stamped
from tests.support.world import START

# Each line: milliseconds since the one before, how far its stamp steps back, and its text.
LOGS = st.lists(
    st.tuples(
        st.sampled_from([0, 0, 1, 400, 3000]), st.sampled_from([0, 0, 0, 1, 400]), st.text("aé日🙂\r ", max_size=4)
    ),
    max_size=40,
)


def log_of(steps):
    log, now = [], START
    for forward, back, text in steps:
        now += timedelta(milliseconds=forward)
        log.append(stamped(now - timedelta(milliseconds=back), text))
    return log


@settings(max_examples=400)
@given(LOGS, st.data())
def test_a_logs_tail_tells_whether_all_is_delivered_and_resumes_exactly_or_not_at_all(steps, data):
    # Lines that are alike in stamp and text can be told apart only by counting, and so only where stamps are in order.
    in_order = [(forward, 0, text) for forward, _, text in steps]
    distinct = [(forward, back, str(index)) for index, (forward, back, _) in enumerate(steps)]
    log = log_of(data.draw(st.sampled_from([in_order, distinct])))
    delivered = data.draw(st.integers(0, len(log)))
    cursor = Cursor()
    cursor.advance(log[:delivered])
    assert cursor.is_at_the_end_of(log[-cursor.span - 1 :]) == (delivered == len(log))
    tail = log[-cursor.span - data.draw(st.integers(1, 10)) :]
    if cursor.is_found_in(tail):
        cursor.rewind()
        assert cursor.unseen(tail) == log[delivered:]


@settings(max_examples=400)
@given(LOGS, st.data())
def test_any_cuts_and_chunks_deliver_each_line_once_in_order(steps, data):
    log = log_of(steps)
    cursor, delivered, written = Cursor(), [], 0
    for last in [False] * data.draw(st.integers(0, 6)) + [True]:
        written = len(log) if last else data.draw(st.integers(written, len(log)))
        since = cursor.rewind()
        floor = stamp_of(since.replace(microsecond=0)) if since else b""
        body = b"".join(line + b"\n" for line in log[:written] if line >= floor)
        body = body if last else body[: data.draw(st.integers(0, len(body)))]
        splitter, size = Splitter(), data.draw(st.integers(1, 200))
        for start in range(0, len(body), size):
            lines = cursor.unseen(splitter.feed(body[start : start + size]))
            cursor.advance(lines)
            delivered += lines
    assert delivered == log


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (b"2026-03-14T14:04:00.5+02:00 hi", b"2026-03-14T12:04:00.500000000Z hi"),
        (b"2026-03-14T12:04:00Z", b"2026-03-14T12:04:00.000000000Z "),
        (b"2026-99-14T12:04:00Z hi", None),
        (b"failed to create fsnotify watcher: too many open files", None),
    ],
)
def test_other_runtimes_stamps_are_made_standard(line, expected):
    assert in_utc(line) == expected


def test_an_error_inside_a_200_is_not_a_log_line():
    splitter = Splitter()
    assert splitter.feed(stamped(START, "real") + b"\nunable to retrieve container logs") == [stamped(START, "real")]
    assert (splitter.finish(), splitter.complaint) == ([], "unable to retrieve container logs")


@pytest.mark.parametrize(("extra", "ending"), [(0, b"xx"), (1, b"[cut at 16 MiB]"), (2**21, b"[cut at 16 MiB]")])
def test_a_line_is_whole_up_to_the_limit_and_marked_beyond(extra, ending):
    body, splitter = stamped(START, "x" * (LONGEST_LINE + extra)) + b"\n" + stamped(START, "next") + b"\n", Splitter()
    long, short = [line for at in range(0, len(body), 2**20) for line in splitter.feed(body[at : at + 2**20])]
    assert (long.count(b"x", MESSAGE), long.endswith(ending), short[MESSAGE:]) == (LONGEST_LINE, True, b"next")
