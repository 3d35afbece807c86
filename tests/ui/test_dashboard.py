import re
import socket
from pathlib import Path

import pytest

from kdtui.model import kinds
from kdtui.model.spec import Spec
from tests.support.screen import NARROW, Scene
from tests.support.world import spec

HOSTILE = '[red]x [/etc/hosts] {"ids":["a"]} \x1b]52;c;evil\x07\x1bc\x9b2J'
LITERAL = '[red]x [/etc/hosts] {"ids":["a"]}'


async def test_the_cursor_sets_the_scope_and_escape_widens_it_again():
    async with Scene().running() as scene:
        await scene.shows("ready for connections", "request served", "FATAL")
        await scene.press("j j j j")
        await scene.shows("Logs · web", "schema is up to date", but=["ready for connections", "Deployment/worker"])
        await scene.press("tab j j right j")
        await scene.shows("/migrate · following", "schema is up to date", but="request served")
        await scene.press("escape escape")
        await scene.shows("Logs · All", "ready for connections")


async def test_the_mouse_selects_a_spec():
    async with Scene().running() as scene:
        await scene.pilot.click(offset=(6, scene.row_of("✗ worker ")))
        await scene.shows("Logs · worker", but="Deployment/web")


async def test_the_cursor_stays_on_its_pod_and_falls_back_to_its_owner():
    scene = Scene(spec("deploy/web"), demo=False)
    _, replica_set, pod = scene.shop.deployment()
    async with scene.running():
        await scene.press("tab G")
        scene.shop.running("aaa", replica_set)
        await scene.shows("aaa", "Logs · web-1-0")
        scene.shop.delete(pod)
        await scene.shows("Logs · web-1 ", but="web-1-0")


async def test_copying_a_name_and_an_exec_line():
    scene = Scene(spec(select=[""]), demo=False)
    scene.shop.running("a;b")
    async with scene.running():
        await scene.press("tab c")
        assert scene.app.clipboard == "a;b"
        await scene.press("C")
        assert scene.app.clipboard == "kubectl --context demo -n shop exec -it 'a;b' -c app -- sh"


async def test_text_from_the_cluster_is_literal_everywhere():
    scene = Scene(spec(select=[""], name="[b]"), demo=False)
    pod = scene.shop.running("[i]pod", labels={"k": HOSTILE})
    scene.shop.warn(pod, "[u]", HOSTILE)
    scene.shop.crash(pod, HOSTILE)
    async with scene.running(size=(240, 50)):
        await scene.until(lambda screen: screen.count(LITERAL) >= 4)
        await scene.press("tab c")
        await scene.shows("Copied: [i]pod", "[b]", "[u]")
        for key, title in (("d", "details"), ("p", "previous run"), ("y", "YAML")):
            await scene.press(key)
            await scene.shows(title, "[red]x [/etc/hosts]")
            assert not {"\x1b", "\x9b", "\x07"} & set(scene.text)
            await scene.press("escape")


async def test_details_stay_true_while_they_are_open():
    scene = Scene(spec("pod/pod"), demo=False)
    pod = scene.shop.running("pod")
    async with scene.running():
        await scene.press("tab enter")
        await scene.shows("running for")
        scene.shop.crash(pod, code=9)
        await scene.shows("Last exit  exit 9")


async def test_a_long_name_and_its_status_both_fit_80_columns():
    scene = Scene(spec(select=[""]), demo=False)
    scene.shop.crash(scene.shop.running(name := "checkout-service-backend-api-76c9758457-26zkg"))
    async with scene.running(NARROW):
        await scene.shows(name, "CrashLoopBackOff")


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


async def test_a_restart_outlives_its_pod_and_enter_jumps_to_its_place_in_the_log():
    scene = Scene(spec(select=[""]), demo=False)
    pod = scene.shop.running("pod")
    async with scene.running():
        scene.shop.crash(pod, "the fatal words")
        await scene.shows("app ended")
        scene.shop.start(pod)
        scene.shop.log(pod, *(f"later {number}" for number in range(100)))
        await scene.shows("later 99", "↻ pod/app exit 3")
        scene.shop.delete(pod)
        await scene.shows("No pod matches")
        await scene.press("tab tab enter")
        await scene.shows("paused", "│ the fatal words", "app ended: exit 3", but="later 99")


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


async def test_a_rebound_key_works_and_shows_in_the_footer_help_and_palette():
    async with Scene(config="keys: {spec.new: ctrl+n, spec.edit: n}").running() as scene:
        await scene.shows("ctrl+n new  n edit")
        await scene.press("question_mark")
        await scene.until(lambda screen: "ctrl+n" in screen and "spec.new" in screen)
        await scene.press("escape colon")
        await scene.type("new spec")
        await scene.shows("New spec  (ctrl+n)", but="Quit")
        await scene.press("enter")
        await scene.shows("New spec · saves to")


async def test_the_theme_picker_previews_and_remembers():
    async with Scene().running() as scene:
        await scene.type("Tlight")
        await scene.until(lambda _: not scene.app.current_theme.dark)
        await scene.press("escape")
        await scene.until(lambda _: scene.app.current_theme.dark)
        assert not scene.config.exists()
        await scene.type("Tlight")
        await scene.press("enter")
        assert (scene.config.read_text(), scene.app.current_theme.dark) == ("version: 1\ntheme: light\n", False)


async def test_a_key_starts_and_stops_a_forward():
    async with Scene(spec("deploy/web")).running() as scene:
        await scene.type("F:http")
        await scene.press("enter")
        await scene.shows("Forwards", "→ web-")
        with socket.create_connection(("127.0.0.1", scene.engine.forwards[0].port)):
            await scene.shows("Forwards · ×1")
        await scene.type("FStop")
        await scene.press("enter")
        await scene.shows(but="Forwards")
        assert scene.engine.forwards == []


@pytest.mark.parametrize(("key", "applied"), [("y", True), ("escape", False)])
async def test_applying_shows_the_diff_with_secrets_masked_and_asks(key, applied):
    Path("app.yaml").write_text("apiVersion: v1\nkind: Secret\nmetadata: {name: s}\ndata: {password: bmV3}\n")
    scene = Scene(Spec(name="app", manifests=("app.yaml",)), demo=False)
    scene.shop.create(kinds.SECRET, "s", data={"password": "b2xk"})
    async with scene.running():
        await scene.press("a")
        await scene.shows("Context demo", "Namespace shop", "+  password: <hidden, changed>", but=["bmV3", "b2xk"])
        await scene.press(key)
        await scene.shows("Applied app: 1 configured." if applied else "Specs")
        assert scene.cluster.requests["patch", "secrets"] == 1 + applied


async def test_readonly_refuses_even_the_dry_run():
    async with Scene(config="readonly: true").running() as scene:
        await scene.press("a")
        await scene.shows("Applying is turned off")


async def test_a_crash_before_launch_is_listed_and_outlives_its_pod():
    scene = Scene(spec(select=[""]), demo=False)
    scene.shop.crash(pod := scene.shop.running("pod"), "FATAL oops", code=7)
    async with scene.running():
        await scene.shows("✗ pod/app exit 7")
        scene.shop.delete(pod)
        await scene.shows("No pod matches", "✗ pod/app exit 7")


async def test_all_counts_a_pod_once_however_many_specs_list_it():
    async with Scene(spec("deploy/web", name="a"), spec("svc/web", name="b")).running() as scene:
        await scene.until(lambda screen: screen.splitlines()[2].split()[1:3] == ["All", "2/2"])


async def test_a_cause_too_long_for_its_row_is_shown_whole_at_80_columns():
    scene = Scene(spec("deploy/web"), demo=False)
    scene.shop.crash(scene.shop.deployment()[2], "FATAL " + "the queue is away, " * 4 + "giving up")
    async with scene.running(NARROW):
        await scene.shows("exits 3: FATAL", "giving up")
        assert scene.row_of("giving up") < scene.row_of("ReplicaSet/web-1")


async def test_in_a_crowd_all_counts_the_failures_and_long_names_keep_their_ends():
    scene = Scene(demo=False)
    for index in range(40):
        scene.shop.running(f"payments-gateway-europe-{index:02}")
    scene.shop.crash(scene.shop.running("zz-broken"))
    async with scene.running(NARROW):
        await scene.shows("✗1 40/41", "✓ paym…urope-03 1/1")


async def test_a_misspelt_namespace_is_called_so():
    scene = Scene(namespace="shpo")
    scene.shop.create(kinds.NAMESPACE, "shop")
    async with scene.running():
        await scene.shows("There is no namespace shpo. Did you mean shop?")
        scene.shop.create(kinds.NAMESPACE, "shpo")
        await scene.shows("There are no workloads in namespace shpo")


async def test_the_log_does_not_claim_to_follow_while_the_cluster_is_away():
    async with Scene().running() as scene:
        await scene.shows("Logs · All · following")
        scene.cluster.go_offline()
        await scene.shows("Logs · All · stale")
        scene.cluster.failures = {("watch", "events"): scene.cluster.failures[None]}
        await scene.shows("stale since", "Logs · All · following")


async def test_saving_a_spec_keeps_the_forward_that_was_started_by_hand():
    async with Scene(spec("deploy/web")).running() as scene:
        await scene.type("jF:9000")
        await scene.press("enter")
        await scene.shows("→ web-")
        await scene.press("e")
        await scene.shows("Edit spec", ":9000")
        await scene.press("enter")
        await scene.shows("Specs")
        assert 'forwards: [":9000"]' in scene.config.read_text()


@pytest.mark.parametrize("head", ["apiVersion: v1, kind: ConfigMap", "apiVersion: example.com/v1, kind: Widget"])
async def test_the_diff_shows_a_nested_manifest_even_if_the_server_cannot_check_it_yet(head):
    definition = "apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets}"
    Path("app.yaml").write_text(
        f"{{{definition}, spec: {{group: example.com, names: {{kind: Widget}}}}}}\n---\n"
        f"{{{head}, metadata: {{name: w}}, spec: {{one: &ports [{{port: 80}}], two: *ports}}}}"
    )
    scene = Scene(Spec(name="app", manifests=("app.yaml",)), demo=False)
    scene.cluster.serve(kinds.Kind("apiextensions.k8s.io", "CustomResourceDefinition", "v1", "crds", namespaced=False))
    async with scene.running():
        await scene.press("a")
        await scene.until(lambda screen: screen.count("+  - port: 80") == 2)


async def test_one_key_from_launch_shows_the_crashed_run():
    async with Scene().running() as scene:
        for keys in ("p", "escape tab p"):
            await scene.press(keys)
            await scene.shows("previous run", "FATAL queue unreachable", but="Specs")


async def test_a_spec_with_several_broken_workloads_names_each():
    async with Scene(spec("deploy/web", "deploy/search", "deploy/worker")).running(NARROW) as scene:
        await scene.shows("✗2 ", "│  search: cannot", "│  worker: exits 3:")


async def test_a_probe_that_goes_on_failing_becomes_the_cause():
    scene = Scene(spec("deploy/web"), demo=False)
    _, replica_set = scene.shop.deployment(pods=0)
    scene.shop.start(pod := scene.shop.pod("pod", replica_set), ready=False)
    warning = scene.shop.warn(pod, "Unhealthy", "Readiness probe failed: 503")
    async with scene.running():
        await scene.shows("rolling out", "Unhealthy", but="0/0  Readiness")
        scene.shop.update(warning, count=9, lastTimestamp="2026-03-14T12:05:00Z")
        await scene.shows("│   Readiness probe ", "0/0  Readiness probe failed: 503")


async def test_one_long_name_costs_the_other_pods_no_column():
    scene = Scene(spec(select=[""]), demo=False)
    scene.shop.running("x" * 60)
    scene.shop.wait(scene.shop.pod("short"), "CreateContainerConfigError")
    async with scene.running():
        await scene.until(lambda screen: re.search(r"short +CreateContainerConfigError 0/1 +\d+s", screen))
