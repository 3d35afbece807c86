from kdtui.model.kubernetes import kinds
from tests.support.boutique import Boutique
from tests.support.screen import NARROW, Scene
from tests.support.world import spec


async def test_one_key_tells_the_story_and_one_more_copies_it_for_a_ticket():
    async with Scene().running() as scene:
        await scene.shows("exits 2: panic")
        await scene.press("w")
        await scene.shows("Why · All", "✗ Deployment/search", "last lines of worker:", "goroutine 1 [running]")
        await scene.press("m")
        assert scene.app.clipboard.startswith("### ✗ `Deployment/search` is failing in `demo/shop`")
        await scene.press("escape j j j j w")
        await scene.shows("Why · web", "Nothing is failing")


async def test_a_broken_neighbour_shows_under_its_workload_and_counts():
    scene = Scene()
    labels = scene.cluster.document(kinds.SERVICE, "shop", "web")["spec"]["selector"]
    scene.shop.create(kinds.SERVICE, "front", spec={"selector": labels, "ports": [{"port": 80, "targetPort": "www"}]})
    async with scene.running():
        await scene.shows(
            "✓ Deployment/web",
            "✗ · Service/front",
            "no pod has a port named www; they declare port 8080 (http)",
            "✗ web",
            "✗3 ",
        )
        await scene.press("z")
        await scene.shows("Unhealthy pods", "· Service/front", but="Database/db")


async def test_a_key_that_the_user_has_bound_wins_and_the_new_action_stays_in_the_palette():
    async with Scene(config="keys: {spec.new: w}").running() as scene:
        await scene.shows("w new", but="w why")
        await scene.press("w")
        await scene.shows("New spec")
        await scene.press("escape colon w h y")
        await scene.shows("Why it is failing  (no key)")
        await scene.press("enter")
        await scene.shows("Why · All")


async def test_the_previous_run_opens_at_the_crash_s_headline():
    scene = Scene(spec("pod/pod"), demo=False)
    dump = [line for number in range(60) for line in ("", f"goroutine {number} [select]:", "main.loop()", "\t/a.go:1")]
    scene.shop.crash(
        scene.shop.running("pod"), *(f"INFO step {number}" for number in range(60)), "panic: no map", *dump
    )
    async with scene.running(NARROW):
        await scene.press("p")
        await scene.shows("previous run", "INFO step 59", "panic: no map", "goroutine 0 ", but="goroutine 59")


async def test_a_pod_is_told_with_the_change_in_its_workload():
    scene = Boutique()
    pod = scene.ship_a_bad_image("cart")
    async with scene.running():
        await scene.shows("since revision 1")
        await scene.press("tab g j j j j w")
        await scene.shows(f"Why · Pod/{pod['metadata']['name']}", "changed since revision 1: image")
