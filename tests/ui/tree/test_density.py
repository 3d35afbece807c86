import re
from datetime import timedelta

import pytest

from kdtui.model.kubernetes import kinds
from tests.support.boutique import LAPTOP, NAMES, Boutique
from tests.support.screen import NARROW, Scene
from tests.support.world import spec

LONG_AGO = "2020-01-01T00:00:00Z"
EITHER_WAY = pytest.mark.parametrize("manifests", [False, True], ids=["automatic", "manifests"])


@EITHER_WAY
async def test_twelve_pods_fit_a_laptop_and_are_listed_on_the_left(manifests):
    scene = Boutique(manifests=manifests)
    async with scene.running(LAPTOP):
        await scene.shows(*scene.pod_names, *(f"✓ {name}" for name in NAMES), but=["ReplicaSet/", "↓"])


async def test_one_key_unfolds_the_full_tree_and_folds_it_again():
    scene = Boutique(manifests=True)
    async with scene.running(LAPTOP):
        await scene.shows("Service ×12", but="Deployment/")
        await scene.press("X")
        await scene.shows("Deployment/accounts", "ReplicaSet/accounts-", "Service/accounts", "full tree")
        await scene.press("X")
        await scene.shows(*scene.pod_names, but="ReplicaSet/")


async def test_the_quiet_objects_and_a_lone_pods_owner_are_a_key_away():
    scene = Boutique(manifests=True)
    async with scene.running(LAPTOP):
        await scene.press("tab j J")
        await scene.shows("Deployment/ads", "Logs · ads ·")
        await scene.press("G enter G d")
        await scene.shows("Service/shipping · details")


@pytest.mark.parametrize("size", [NARROW, LAPTOP])
async def test_the_table_has_node_ip_and_image_and_keeps_the_cursor(size):
    scene = Boutique()
    async with scene.running(size):
        await scene.press("tab j j W")
        await scene.until(lambda screen: re.search(r"node-1 +10\.244\.0\.12 +cart:1", screen))
        await scene.shows("NODE", but="Specs")
        await scene.press("escape")
        await scene.shows("Specs", f"Logs · {scene.pods['cart']['metadata']['name']}", but="NODE")


@EITHER_WAY
@pytest.mark.parametrize("size", [NARROW, LAPTOP])
async def test_what_fails_comes_into_view_with_no_key(manifests, size):
    scene = Boutique(manifests=manifests)
    async with scene.running(size):
        scene.ship_a_bad_image("shipping")
        await scene.shows("✗ shipping", "✗ Deployment/shipping", "cannot pull")


async def test_no_row_overtakes_the_cursor_in_the_tree():
    scene = Boutique()
    async with scene.running(NARROW):
        await scene.press("tab j j")
        cart = scene.pods["cart"]["metadata"]["name"]
        await scene.shows(f"Logs · {cart}")
        line = scene.row_of(f"✓ {cart}")
        scene.ship_a_bad_image("shipping")
        await scene.shows("✗ shipping")
        await scene.at_rest()
        assert scene.row_of(f"✓ {cart}") == line
        await scene.press("escape")
        await scene.shows("✗ Deployment/shipping")


async def test_no_row_overtakes_the_selected_spec():
    scene = Boutique()
    async with scene.running(NARROW):
        await scene.press("j j j")
        line = scene.row_of("✓ cart   ")
        scene.ship_a_bad_image("shipping")
        await scene.shows("✗1")
        assert scene.row_of("✓ cart   ") == line


async def test_a_workload_under_the_cursor_keeps_its_row_when_it_heals():
    scene = Boutique()
    shipped = scene.ship("ads", 2)
    async with scene.running(LAPTOP):
        await scene.press("tab j")
        await scene.shows("◐ Deployment/ads", "Logs · ads ·")
        scene.finish("ads", shipped)
        await scene.shows("✓ Deployment/ads", "Logs · ads ·")
        await scene.press("escape")
        await scene.shows("✓ ads-", but="Deployment/ads")


@EITHER_WAY
@pytest.mark.parametrize("pane", ["", "tab"], ids=["specs", "pods"])
async def test_brackets_go_from_failure_to_failure_and_around(manifests, pane):
    scene = Boutique(manifests=manifests)
    for name in ("cart", "email", "shipping"):
        scene.ship_a_bad_image(name)
    async with scene.running(LAPTOP):
        await scene.shows("✗3")
        await scene.press(pane)
        for key, name in zip("]]]][", ("cart", "email", "shipping", "cart", "shipping"), strict=True):
            await scene.type(key)
            await scene.shows(f"Logs · {name} ·")


async def test_a_bracket_is_offered_on_a_healthy_pod_and_brings_a_failure_into_view_with_its_pod():
    scene = Boutique()
    async with scene.running(NARROW):
        await scene.press("tab j j")
        await scene.shows("Logs · cart-", but="] next failure")
        scene.ship_a_bad_image("shipping")
        await scene.shows("] next failure", but="ImagePullBackOff")
        await scene.type("]")
        await scene.shows("✗ Deployment/shipping", "ImagePullBackOff", but="] next failure")


async def test_a_rollout_that_is_stuck_counts_as_a_failure_but_not_one_that_has_just_begun():
    scene = Boutique()
    scene.now -= timedelta(seconds=20)
    _, stuck = scene.ship("shipping", 2)
    scene.shop.start(stuck, ready=False)
    scene.shop.warn(stuck, "Unhealthy", "Readiness probe failed: 404")
    scene.now += timedelta(seconds=49)
    scene.ship("ads", 2)
    async with scene.running(NARROW):
        await scene.shows("◐ Deployment/shipping", "Readiness probe failed")
        await scene.type("]]")
        await scene.shows("Logs · shipping ·")


async def test_with_no_failure_a_bracket_says_so():
    async with Boutique().running(LAPTOP) as scene:
        await scene.type("]")
        await scene.shows("Nothing is failing here.")


async def test_a_listed_workload_narrows_the_panes_and_the_keys():
    scene = Boutique(manifests=True)
    for name in ("cart", "email"):
        scene.ship_a_bad_image(name)
    async with scene.running(LAPTOP):
        await scene.shows("✗2")
        await scene.type("]")
        await scene.shows("Deployment/cart", "cart is listening", but=["Deployment/email", "email is listening"])
        await scene.press("w")
        await scene.shows("Why · cart", "cart:2", but="email")
        await scene.press("escape r")
        await scene.shows("Restart Deployment/cart?")


async def test_a_listed_workload_is_saved_as_a_spec_of_its_own_and_keeps_its_forward():
    async with Boutique(manifests=True).running(LAPTOP) as scene:
        await scene.type("jjjjF:80")
        await scene.press("enter")
        await scene.shows("→ cart-")
        [before] = scene.engine.forwards.statuses
        await scene.press("k k k e")
        await scene.shows("The forward to Deployment/cart can be saved only")
        await scene.press("escape j j j e")
        await scene.shows("New spec", "deployment/cart", f"{before.port}:80")
        await scene.press("enter")
        await scene.shows("Specs")
        await scene.at_rest()
        [after] = scene.engine.forwards.statuses
        assert (after.spec, after.port, after.pod, after.error) == ("cart", before.port, before.pod, "")


@pytest.mark.parametrize("key", "Dx")
async def test_a_key_for_a_whole_spec_is_refused_on_one_of_its_workloads(key):
    async with Boutique(manifests=True).running(LAPTOP) as scene:
        await scene.type(f"jj{key}")
        await scene.shows("one workload of boutique", "✓ boutique")
        assert not scene.config.exists()


async def test_a_service_and_its_workload_count_as_one_failure():
    scene = Boutique(config="specs: [{name: by-service, watches: svc/cart}, {name: own, watches: deploy/cart}]")
    scene.ship_a_bad_image("cart")
    async with scene.running(LAPTOP):
        await scene.shows("✗ by-service", "✗ own", "✗1")


async def test_a_healthy_cron_job_takes_two_rows_of_a_crowded_pane():
    scene = Boutique()
    cron_job = scene.shop.create(kinds.CRON_JOB, "backup", spec={"schedule": "* * * * *"})
    for number in range(3):
        done = {"succeeded": 1, "conditions": [{"type": "Complete", "status": "True"}]}
        job = scene.shop.create(kinds.JOB, f"backup-{number}", cron_job, status=done)
        scene.shop.exit(scene.shop.running(f"backup-{number}-run", job), 0, final=True)
    async with scene.running(LAPTOP):
        await scene.shows("CronJob/backup", "└ backup-2-run", *scene.pod_names, but="└ backup-1-run")


async def test_one_long_name_hides_nobody_elses_usage():
    scene = Boutique()
    scene.shop.running("x" * 62)
    scene.measure()
    async with scene.running(LAPTOP):
        await scene.until(lambda screen: screen.count("50Mi") == len(NAMES))


async def test_a_rollout_gives_each_revision_its_row():
    scene = Scene(spec("deploy/web"), demo=False)
    deployment, *_ = scene.shop.deployment()
    async with scene.running():
        await scene.shows("web-1-0", but="ReplicaSet/")
        scene.shop.pod("web-2-0", scene.shop.revision(deployment, 2))
        await scene.shows("ReplicaSet/web-1", "ReplicaSet/web-2")


async def test_a_cause_in_an_application_names_its_object_once():
    scene = Boutique(manifests=True)
    replica_set, pod = scene.ship("cart", 2)
    scene.shop.delete(pod)
    refusal = {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": "over quota"}
    for document in (replica_set, scene.deployments["cart"]):
        scene.shop.update(document, status={"conditions": [refusal]})
    scene.shop.create(kinds.SERVICE, "ads", spec={"selector": {"app": "adz"}, "ports": [{"port": 80}]})
    scene.shop.update(scene.cluster.document(kinds.SERVICE, "shop", "ads"), metadata={"creationTimestamp": LONG_AGO})
    async with scene.running((200, 50)):
        await scene.shows("Service/ads: ", "ReplicaSet/cart-")
        assert scene.text.count("over quota") == 2  # On the left, and at the top of its tree.


async def test_a_bracket_leaves_a_healthy_tree_for_the_spec_that_fails():
    scene = Boutique()
    scene.ship_a_bad_image("shipping")
    async with scene.running(NARROW):
        await scene.shows("ImagePullBackOff")
        await scene.press("j j tab")
        await scene.shows("] next failure", but="ImagePullBackOff")
        await scene.type("]")
        await scene.shows("✗ Deployment/shipping", "ImagePullBackOff")
