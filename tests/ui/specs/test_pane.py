from kdtui.model.events import Settled
from kdtui.model.kubernetes import kinds
from kdtui.ui.specs.pane import SpecList
from kdtui.ui.tree.pane import TreePane
from tests.support.screen import NARROW, Scene
from tests.support.world import spec


async def test_a_filter_finds_a_spec_among_hundreds_and_one_key_shows_the_unhealthy():
    scene = Scene(demo=False)
    for index in range(300):
        scene.shop.running(f"app-{index}")
    scene.shop.crash(scene.shop.running("zz-broken"))
    async with scene.running():
        await scene.type("/app-29$")
        await scene.press("enter")
        await scene.shows("app-29 ", but="app-0")
        await scene.press("escape z")
        await scene.shows("zz-broken", but="app-0")


async def test_the_pickers_switch_namespace_and_context():
    scene = Scene()
    scene.shop.namespace = "jobs"
    scene.shop.running("elsewhere")
    scene.shop.create(kinds.NAMESPACE, "jobs")
    async with scene.running():
        await scene.type("Njo")
        await scene.shows("│ jobs")
        await scene.press("enter")
        await scene.shows("demo · jobs", "elsewhere", but="Deployment/web")
        await scene.press("C down enter")
        await scene.shows("other · jobs", "no workloads", but=["✓ elsewhere", "request served", "⚠"])


async def test_all_counts_a_pod_once_however_many_specs_list_it():
    async with Scene(spec("deploy/web", name="a"), spec("svc/web", name="b")).running() as scene:
        await scene.until(lambda screen: screen.splitlines()[2].split()[1:3] == ["All", "2/2"])


async def test_in_a_crowd_all_counts_the_failures_and_long_names_keep_their_ends():
    scene = Scene(demo=False)
    for index in range(40):
        scene.shop.running(f"payments-gateway-europe-{index:02}")
    scene.shop.crash(scene.shop.running("zz-broken"))
    async with scene.running(NARROW):
        await scene.shows("✗1 40/41", "✓ paym…urope-03 1/1")


async def test_a_kind_in_brackets_gives_way_before_the_name_does():
    names = ("api (HorizontalPodAutoscaler)", "checkout-api (Service)")
    async with Scene(*(spec("deploy/web", name=name) for name in names)).running(NARROW) as scene:
        await scene.shows("✓ api (Horizon… 2/2", "✓ checkout-api  2/2")


async def test_a_key_between_the_last_list_and_the_next_repaint_does_not_call_a_full_namespace_empty():
    scene = Scene(demo=False)
    scene.shop.create(kinds.NAMESPACE, "shop")
    scene.shop.deployment()
    said = []

    def move_the_cursor(event):
        if isinstance(event, Settled):
            specs = scene.app.query_one(SpecList)
            specs.show([])  # As a repaint leaves it that began before the list had come.
            specs.move(1)
            said.append(scene.app.query_one(TreePane).empty_text)

    scene.session.events.subscribe(move_the_cursor)
    async with scene.running():
        await scene.shows("Deployment/web")
    assert said == ["Loading…"]


async def test_a_misspelt_namespace_is_called_so():
    scene = Scene(namespace="shpo")
    scene.shop.create(kinds.NAMESPACE, "shop")
    async with scene.running():
        await scene.shows("There is no namespace shpo. Did you mean shop?")
        scene.shop.create(kinds.NAMESPACE, "shpo")
        await scene.shows("There are no workloads in namespace shpo")


async def test_a_spec_with_several_broken_workloads_names_each():
    async with Scene(spec("deploy/web", "deploy/search", "deploy/worker")).running(NARROW) as scene:
        await scene.shows("✗2 ", "│  search: cannot", "│  worker: exits 2:")
