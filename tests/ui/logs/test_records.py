from tests.support.screen import NARROW
from tests.ui.logs.test_pane import rows, zoomed

FRAMES = [f"\tat shop.Pay.step{number}(Pay.java:{number})" for number in range(30)]
TRACE = ["ERROR request failed", *FRAMES]


async def test_a_trace_is_folded_under_its_line_and_no_other_pod_s_line_lands_inside_it(scene):
    other = scene.shop.running("other")
    scene.log(*TRACE[:10])
    scene.shop.log(other, "INFO between")
    async with scene.running(NARROW):
        await zoomed(scene, "+9 lines")
        scene.log(*TRACE[10:], "INFO after")
        expected = ["pod   ▸ +30 lines ERROR request failed", "other INFO between", "pod   INFO after"]
        await scene.until(lambda _: rows(scene) == expected)
        await scene.press("g c")
        assert scene.app.clipboard.splitlines() == [f"pod app {line}" for line in TRACE]
        await scene.press("enter")
        await scene.shows("ERROR request failed", "step1(Pay")


async def test_levels_and_filters_take_whole_records_and_show_the_line_that_matched(scene):
    scene.log("INFO before", *TRACE[:20])
    async with scene.running(NARROW):
        await zoomed(scene, "request failed")
        await scene.type("vvv")
        await scene.until(lambda _: rows(scene) == ["▸ +19 lines ERROR request failed"])
        await scene.type("&step25")
        await scene.shows("No line matches")
        scene.log(*TRACE[20:])
        await scene.shows("ERROR request failed", "step25(Pay.java:25)", "+29 lines", but="step24")


async def test_a_filter_says_that_earlier_lines_were_not_searched_until_they_are_loaded(scene):
    scene.log("order 4711", *(f"line {number}" for number in range(600)))
    async with scene.running(NARROW):
        await zoomed(scene, "line 599")
        await scene.type("&4711")
        await scene.shows("Not searched: earlier lines, which 0 loads.")
        await scene.press("enter 0")
        await scene.shows("order 4711", but="earched")


async def test_a_pattern_that_would_never_end_blocks_no_key_and_hides_nothing(scene):
    scene.log(*(f"{'a' * 60}! {number}" for number in range(300)))
    async with scene.running(NARROW):
        await zoomed(scene, "299")
        await scene.type("&^(a|aa)+$")
        await scene.shows("too slow", "299")
        await scene.press("escape")
        await scene.shows(but="too slow")
