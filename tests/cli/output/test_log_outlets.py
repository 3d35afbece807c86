import asyncio
import sys
import tempfile
from collections import deque
from itertools import accumulate

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kdtui.cli.output.log_merge import Merge
from kdtui.cli.output.log_printer import LiveOutlet, MergedOutlet
from kdtui.cli.output.spool import Spool

pytestmark = pytest.mark.looptime


class Pipe:
    """In place of a `Writer`. It takes nothing while it is paused."""

    def __init__(self):
        self.flows = asyncio.Event()
        self.lines = []
        self.notices = []

    async def write_log(self, stream, data):
        await self.flows.wait()
        self.lines += [line if stream is sys.stdout else f"<{line}>" for line in data.decode().splitlines()]

    def notice(self, message):
        self.notices.append(message)


@given(st.lists(st.none() | st.binary(min_size=1, max_size=30)))
def test_a_spool_gives_back_what_it_took_in_order_and_stays_within_bounds(steps):
    spool = Spool(most_in_memory=10, most_on_disk=70)
    expected = deque()
    for item in steps:
        if item is None:
            assert spool.take() == (expected.popleft() if expected else None)
        elif spool.put(item):
            expected.append(item)
        assert spool.size < 10 + 30 + 70
    assert list(iter(spool.take, None)) == list(expected)


def test_a_spool_with_no_disk_is_only_smaller(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    spool = Spool(most_in_memory=1)
    assert [spool.put(b"a"), spool.put(b"b"), spool.take(), spool.put(b"b")] == [True, False, b"a", True]


@pytest.mark.parametrize(("room", "is_full"), [(10_000, False), (100, True)])
async def test_a_paused_pipe_holds_reading_up_only_when_the_spool_is_full_and_loses_nothing(room, is_full):
    pipe = Pipe()
    outlet = LiveOutlet(pipe, Spool(10, room), pipe.notice)
    has_read_all = asyncio.Event()

    async def command():
        for number in range(100):
            await outlet.print("pod", [], b"%d\n" % number)
        await outlet.mark("pod", "ended")
        has_read_all.set()
        return 0

    running = asyncio.create_task(outlet.run(command()))
    await asyncio.sleep(30)  # Virtual time.
    assert has_read_all.is_set() != is_full
    assert ["buffer on disk is full" in notice for notice in pipe.notices] == [True] * is_full
    pipe.flows.set()
    assert await running == 0
    assert pipe.lines == [*map(str, range(100)), "<kdtui: ended>"]


async def test_lines_of_a_reader_that_is_cancelled_while_it_waits_are_kept():
    pipe = Pipe()
    pipe.flows.set()
    outlet = LiveOutlet(pipe, Spool(1, 0), pipe.notice)
    await outlet.print("pod", [], b"first\n")
    waiting = asyncio.create_task(outlet.print("pod", [], b"second\n"))
    await asyncio.sleep(1)
    waiting.cancel()
    await outlet.run(asyncio.sleep(0, 0))
    assert pipe.lines == ["first", "second"]


@settings(deadline=None)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 400), st.sampled_from([1, 3, 300]))), st.booleans())
def test_a_merge_is_by_time_and_keeps_each_containers_order(batches, on_disk):
    merge = Merge(most_in_memory=0 if on_disk else 2**30)
    stamps = {source: [] for source in range(4)}
    for source, first, count in batches:
        new = [b"%04d" % (first + step) for step in range(count)]
        merge.add(source, new, [b"%d %d" % (source, len(stamps[source]) + step) for step in range(count)])
        stamps[source] += new
    merged = [tuple(map(int, row.split())) for rows in merge.drain() for row in rows]
    for source, own in stamps.items():
        assert [index for origin, index in merged if origin == source] == list(range(len(own)))
    highest = {source: list(accumulate(own, max)) for source, own in stamps.items()}
    times = [highest[source][index] for source, index in merged]
    assert times == sorted(times)


@pytest.mark.parametrize(
    ("room", "expected", "notices"),
    [
        pytest.param(2**20, ["b1", "a2", "<kdtui: a ended>", "b3"], 0, id="with room"),
        pytest.param(1, ["a2", "<kdtui: a ended>", "b1", "b3"], 1, id="in parts"),
    ],
)
async def test_marks_keep_their_place_and_a_lack_of_room_loses_nothing(room, expected, notices):
    pipe = Pipe()
    pipe.flows.set()
    outlet = MergedOutlet(pipe, lambda: Merge(0, room))
    await outlet.print("a", [b"2"], b"a2\n")
    await outlet.mark("a", "a ended")
    await outlet.print("b", [b"1", b"3"], b"b1\nb3\n")
    await outlet.run(asyncio.sleep(0, 0))
    assert (pipe.lines, len(pipe.notices)) == (expected, notices)
