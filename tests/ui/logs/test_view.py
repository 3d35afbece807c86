from datetime import timedelta

from kdtui.model.events import Subject
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.logs.lines import MESSAGE, LogBatch, stamped
from kdtui.session.history.log_buffer import BUDGET, LogBuffer
from kdtui.ui.logs.view import LogView
from tests.support.world import START


def batch(pod, *lines):
    stamps = [stamped(START + timedelta(seconds=second), text) for second, text in lines]
    return LogBatch(Subject("test", Ref(name=pod, uid=pod), ("spec",)), "app", stamps)


def shown(view):
    view.pull()
    while view.is_partial:
        view.pull()
    return [line.raw[MESSAGE:].decode() for line in view.records]


def test_a_container_keeps_its_order_even_where_its_stamps_step_back():
    view = LogView(buffer := LogBuffer())
    buffer.add(batch("a", (2, "z"), (1, "y"), (2, "x"), (5, "w")))
    assert shown(view) == list("zyxw")
    buffer.add(batch("b", (0, "first"), (3, "between")))
    assert shown(view) == ["first", *"zyx", "between", "w"]


def test_a_noisy_pod_evicts_only_its_own_oldest_lines_and_200_000_stay():
    view = LogView(buffer := LogBuffer())
    buffer.add(batch("quiet", (0, "precious")))
    noise = batch("noisy", *[(1, "x " * 100)] * 10_000)
    for _ in range(50):
        buffer.add(noise)
        view.pull()
    noisy = buffer.tracks["test", "noisy", "app"]
    assert (shown(view)[0], noisy.evicted + len(noisy.records), len(view.records)) == (
        "precious",
        500_000,
        len(noisy.records) + 1,
    )
    assert 200_000 <= len(noisy.records) <= 240_000


def test_long_lines_are_bounded_in_bytes():
    view, long = LogView(buffer := LogBuffer()), batch("a", (0, "x" * 2**20))
    for _ in range(300):
        buffer.add(long)
    view.pull()
    assert BUDGET / 2 < sum(len(line.raw) for line in view.records) <= BUDGET


def test_pods_that_come_and_go_for_days_do_not_pile_up():
    view = LogView(buffer := LogBuffer())
    for number in range(5000):
        buffer.add(batch(str(number), (number, str(number))))
    assert (len(buffer.tracks) <= 2000, len(shown(view)), shown(view)[-1]) == (True, len(buffer.tracks), "4999")


def test_a_filter_works_from_the_newest_back_a_slice_at_a_time(monkeypatch):
    judged = []
    monkeypatch.setattr("time.monotonic", lambda: len(judged) / 100_000)  # Each line takes ten microseconds.

    def is_wanted(line):
        judged.append(line)
        return b"999" in line.raw[-4:] and not line.raw.endswith(b"0")

    view = LogView(buffer := LogBuffer())
    buffer.add(batch("a", *((number, str(number)) for number in range(20_000))))
    buffer.add(batch("b", *((number + 0.5, f"{number}b") for number in range(20_000))))
    view.pull()
    view.choose_records(is_wanted)
    view.pull()
    assert (view.records[-1].raw.endswith(b" 19999b"), view.is_partial) == (True, True)
    buffer.add(batch("a", (30_000, "late 999")))
    wanted = [f"{number}{end}" for number in range(20_000) for end in ("", "b") if "999" in f"{number}{end}"[-4:]]
    assert shown(view) == [*(text for text in wanted if not text.endswith("0")), "late 999"]
    view.choose_tracks(lambda track: track.subject.ref.name == "b")
    assert shown(view) == [text for text in wanted if text.endswith("b")]
