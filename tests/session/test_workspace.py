"""Files on disk, through the workspace, to the engine."""

from pathlib import Path

import pytest

from kdtui.cluster import errors
from kdtui.discovery.trees.evidence import LINGER_SECONDS
from kdtui.model.errors import InputError
from kdtui.model.kubernetes import kinds
from kdtui.model.operations.applied import Mode
from kdtui.model.spec import Spec
from kdtui.session.options import Targets
from tests.support.world import spec

CONFIG, MANIFEST = Path("config.yaml"), Path("app.yaml")
WEB = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\n"
APP = Spec(name="app", manifests=(str(MANIFEST),))


@pytest.fixture
def start(world):
    async def start(*specs, **options):
        world.options |= {"targets": Targets(specs=specs), "config": str(CONFIG), "is_dashboard": True, **options}
        world.stream_logs()
        await world.start()
        return world.session.workspace

    return start


async def test_a_change_on_disk_touches_only_its_spec_and_a_broken_one_none(world, shop, start):
    for name in "abc":
        shop.deployment(name)
    CONFIG.write_text("specs: [{name: one, watches: deploy/a}, {name: two, watches: deploy/b}]")
    workspace = await start()
    untouched = world.status("one")
    CONFIG.write_text(CONFIG.read_text().replace("deploy/b", "deploy/c") + "\n")
    await world.settle(1)
    assert (world.specs(), world.pods("two"), world.status("one") is untouched) == (
        ["one", "two", "b"],
        ["c-1-0"],
        True,
    )
    CONFIG.write_text("specs: [{name: one, wathces: deploy/a}]")
    await world.settle(1)
    assert (world.specs(), "did you mean watches?" in workspace.problems[0]) == (["one", "two", "b"], True)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({}, {"free": "shop", "here": "shop", "there": "jobs", "far": "shop"}),
        ({"namespace": "jobs", "context": "test"}, {"free": "jobs", "there": "jobs"}),
        ({"namespace": "*", "context": "test"}, {"free": "shop", "here": "shop", "there": "jobs"}),
    ],
)
async def test_flags_narrow_the_saved_specs_and_fill_their_gaps(world, start, flags, expected):
    places = {
        "free": "",
        "here": "namespace: shop",
        "there": "namespace: jobs",
        "far": "context: edge, namespace: shop",
    }
    CONFIG.write_text(f"specs: [{', '.join(f'{{name: {name}, match: x, {where}}}' for name, where in places.items())}]")
    await start(**flags)
    assert {status.name: status.namespace for status in world.engine.statuses()} == expected


async def test_each_object_of_a_manifest_is_a_root_and_is_picked_up_when_it_appears(world, shop, start):
    namespace = "apiVersion: v1\nkind: Namespace\nmetadata: {name: jobs}\n"
    MANIFEST.write_text(
        f"{WEB}---\n{namespace}---\napiVersion: v1\nkind: Secret\nmetadata: {{name: s, namespace: jobs}}"
    )
    await start(APP)
    found = [(str(root.ref), root.ref.namespace, root.status.state) for root in world.status().roots]
    assert found == [
        ("Deployment/web", "shop", "NotFound"),
        ("Namespace/jobs", "", "NotFound"),
        ("Secret/s", "jobs", "NotFound"),
    ]
    shop.deployment()
    await world.settle()
    assert world.pods() == ["web-1-0"]
    assert not any(verb == "patch" for verb, _ in world.cluster.requests)


async def test_cluster_scoped_objects_add_no_namespace(world, start):
    MANIFEST.write_text("apiVersion: v1\nkind: Namespace\nmetadata: {name: jobs}\n")
    await start(APP)
    assert (world.status().state, world.cluster.open) == ("running", {"namespaces": 1})


async def test_a_changed_manifest_updates_the_spec_and_a_broken_one_keeps_its_logs(world, shop, start):
    shop.deployment("web")
    shop.deployment("api")
    MANIFEST.write_text(WEB)
    workspace = await start(APP)
    MANIFEST.write_text(WEB.replace("web", "api") + "\n")
    await world.settle(1)
    requests = world.cluster.requests.copy()
    MANIFEST.write_text("[")
    await world.settle(1)
    assert (world.pods(), world.cluster.open["logs"], world.cluster.requests) == (["api-1-0"], 1, requests)
    assert "not valid YAML" in workspace.problems[0]
    with pytest.raises(InputError):
        await workspace.manifests("app")


async def test_a_saved_spec_whose_manifests_never_loaded_waits_and_says_why(world, start):
    CONFIG.write_text("specs: [{name: app, manifests: app.yaml}]")
    await start()
    assert world.status().problem.reason == "BadManifest"
    MANIFEST.write_text(WEB)
    await world.settle(1)
    assert world.status().state == "running"


async def test_selectors_only_finds_pods_by_selectors_alone(world, shop, start):
    shop.deployment()
    shop.running("chosen", labels={"pick": "me"})
    MANIFEST.write_text(WEB)
    await start(spec(select="pick", manifests=APP.manifests, selectors_only=True))
    assert world.pods() == ["chosen"]


async def test_applying_drives_discovery_and_a_failure_or_deletion_harms_nothing(world, shop, start):
    MANIFEST.write_text(WEB)
    workspace = await start(APP)

    async def apply():
        documents = await workspace.manifests("app")
        return [it async for it in world.engine.apply(workspace.specs[0], documents, Mode())]

    [applied] = await apply()
    workspace.record_applied("app", [applied.ref])
    owner = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "uid": applied.ref.uid}}
    shop.running("pod", shop.revision(owner, 1))
    await world.settle()
    assert applied.ref.uid in [watch.uid for watch in world.status().spec.objects]
    assert world.outline() == ["Deployment/web", " ReplicaSet/web-1", "  Pod/pod"]
    world.cluster.failures["patch", kinds.DEPLOYMENT.plural] = errors.Rejected("No.")
    assert [(it.outcome, it.error[:3]) for it in await apply()] == [("failed", "No.")]
    assert (world.pods(), world.cluster.open["logs"]) == (["pod"], 1)
    workspace.save("app", None, None)
    await world.settle(LINGER_SECONDS)
    assert (world.specs(), world.cluster.open, CONFIG.exists()) == ([], {}, False)
    workspace.undo()
    await world.settle()
    assert world.pods() == ["pod"]
