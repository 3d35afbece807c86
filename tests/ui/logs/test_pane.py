from pathlib import Path

from kdtui.model.kubernetes import kinds
from kdtui.model.logs.lines import MOST_ON_A_NODE
from tests.support.screen import NARROW, Scene
from tests.support.world import spec

MIXED = [
    '{"level":"info","msg":"served","path":"/cart"}',
    "plain [red]text",
    "42",
    '{"level":"error","msg":"failed","stack":"Trace:\\n  at pay"}',
    "null",
    '{"cut":',
    'level=warn msg="slow query" ms=900',
]


def rows(scene):
    return [text for line in scene.text.splitlines()[2:-1] if (text := line[1:].rstrip())]


async def zoomed(scene, last):
    await scene.press("l")
    await scene.shows(last, but="Specs")


async def test_toggling_raw_shows_the_same_records_in_the_same_order(scene):
    scene.log(*MIXED)
    async with scene.running(NARROW):
        await zoomed(scene, "slow query")
        pretty = rows(scene)
        assert (pretty[0], pretty[-1], pretty[4:6]) == (
            "INFO  served  path=/cart",
            "WARN  slow query  ms=900",
            MIXED[4:6],
        )
        for expected in (MIXED, pretty) * 2:
            await scene.press("r")
            await scene.until(lambda _, expected=expected: rows(scene) == expected)


async def test_filters_by_text_inverse_and_level(scene):
    scene.log(*MIXED)
    async with scene.running(NARROW):
        await zoomed(scene, "slow query")
        for typed, count in (("&path=/cart", 1), ("&!level", 4), ("&NULL", 0), ("vv", 2)):
            await scene.type(typed)
            await scene.until(
                lambda screen, count=count: len(rows(scene)) == count if count else "No line matches" in screen
            )
            await scene.press("escape")
            await scene.until(lambda _: len(rows(scene)) == len(MIXED))


async def test_search_steps_through_matches_and_flips_to_a_filter(scene):
    scene.log(*(f"{'needle' if number % 100 == 0 else 'hay'} {number}" for number in range(1, 400)))
    async with scene.running(NARROW):
        await zoomed(scene, "hay 399")
        await scene.type("/needle(")
        await scene.shows("bad pattern")
        for keys, found in (("backspace enter", 300), ("N", 200), ("n", 300), ("n", 100)):
            await scene.press(keys)
            await scene.shows(f"needle {found}", f"hay {found + 1}")
        await scene.press("x")
        await scene.until(lambda _: rows(scene) == ["needle 100", "needle 200", "needle 300"])
        await scene.press("x")
        await scene.shows("needle 100", "hay 101")


async def test_a_paused_line_keeps_its_row_and_column_and_new_lines_are_counted(scene):
    def lines(numbers):
        return (f"{'.' * 30}line {number} {'-' * 100}" for number in numbers)

    scene.log(*lines(range(100)))
    async with scene.running(NARROW):
        await zoomed(scene, "line 99")
        await scene.press("pageup right")
        await scene.shows("paused", "→16")
        held = rows(scene)
        scene.log(*lines(range(100, 1100)))
        await scene.shows("paused, 1,000 new")
        assert rows(scene) == held
        await scene.press("G")
        await scene.shows("following", "line 1099", "→16")


async def test_wrap_timestamps_and_a_shortened_line(scene):
    scene.log("x" * 5000, f"{'word ' * 30}THE-END")
    async with scene.running(NARROW):
        await zoomed(scene, "[5,000 bytes, shortened]")
        await scene.shows(but="THE-END")
        await scene.press("w t")
        await scene.shows("THE-END", "12:04:00.0")


async def test_enter_expands_a_record_with_its_stack_trace(scene):
    scene.log(MIXED[3])
    async with scene.running(NARROW):
        await zoomed(scene, "failed")
        await scene.press("enter")
        await scene.until(lambda _: rows(scene) == ["ERROR failed", "stack:", "  Trace:", "    at pay"])


async def test_copy_and_save_give_the_original_text(scene):
    scene.log(*(original := [*MIXED, "\x1b[31mred\x1b[0m\ttab"]))
    async with scene.running(NARROW):
        await zoomed(scene, "tab")
        await scene.press("g c ctrl+s ctrl+s")
        assert scene.app.clipboard == MIXED[0]
        assert [path.read_text() for path in Path().glob("kdtui-*.txt")] == ["".join(f"{it}\n" for it in original)] * 2


async def test_a_drag_selects_text_and_holds_the_view(scene):
    scene.log("alpha 日本 beta")
    async with scene.running(NARROW):
        await zoomed(scene, "beta")
        await scene.pilot.mouse_down(offset=(7, 2))
        await scene.pilot.hover(offset=(15, 2))
        await scene.pilot.mouse_up(offset=(15, 2))
        await scene.press("c")
        assert scene.app.clipboard.startswith("日本 bet")
        await scene.shows("paused")


async def test_it_starts_from_the_last_500_lines_and_loads_the_rest_on_demand(scene):
    scene.log(*(f"line {number}." for number in range(700)))
    async with scene.running(NARROW):
        await zoomed(scene, "line 699.")
        await scene.press("g")
        await scene.until(lambda _: rows(scene)[0] == "line 200.")
        await scene.press("0")
        await scene.shows("Loaded 200 earlier lines", but=" new")
        await scene.press("g")
        await scene.until(lambda _: rows(scene)[0] == "line 0.")


async def test_history_is_merged_by_time_with_warnings_folded_in_and_old_revisions_on_request(scene):
    deployment = scene.shop.create(kinds.DEPLOYMENT, "web")
    old, new = (scene.shop.running(f"v{number}", scene.shop.revision(deployment, number)) for number in (1, 2))
    for pod, text in ((old, "one"), (new, "two"), (old, "three")):
        scene.shop.log(pod, text)
    warning = scene.shop.warn(new, "Unhealthy", "probe")
    async with scene.running(NARROW):
        await zoomed(scene, "Unhealthy")
        scene.shop.update(warning, count=2, lastTimestamp="2026-03-14T12:04:09Z")
        await scene.until(lambda _: rows(scene) == ["v1 one", "v2 two", "v1 three", "v2 ── ⚠ Unhealthy ×2: probe ──"])
        await scene.press("o")
        await scene.shows("two", "newest revision", but="three")


async def test_a_wrapped_line_taller_than_the_pane_can_be_read_to_its_end(scene):
    scene.log("first", f"START{'-' * 1900}END", "last")
    async with scene.running(NARROW):
        await zoomed(scene, "last")
        await scene.press("w")
        await scene.shows("END", "last", but="START")
        await scene.press("g j")
        await scene.shows("START", but="END")
        await scene.press("j j j j")
        await scene.shows("END", but="last")


async def test_pods_of_one_name_are_told_apart_by_their_namespaces_even_when_the_margin_is_cut():
    scene = Scene(spec(select=[""]), demo=False, namespace="a", more_namespaces=("b", "c"))
    for scene.shop.namespace in "ab":
        scene.shop.log(scene.shop.running("a-pod-with-a-very-long-name-0"), f"from {scene.shop.namespace}")
    async with scene.running(NARROW):
        await scene.shows("a/spec", "b/spec", but="c/spec")
        await zoomed(scene, "from b")
        await scene.shows("from a")
        assert [(row[:3], row[-13:]) for row in rows(scene)] == [("a/…", "name-0 from a"), ("b/…", "name-0 from b")]


async def test_the_title_says_when_a_nodes_limit_leaves_pods_out(scene):
    for number in range(MOST_ON_A_NODE):
        scene.shop.running(f"more-{number}")
    async with scene.running(NARROW):
        await scene.shows("following 50 of 51, 50 containers a node")
