"""What the question before a rollback knows: what is gone, what stays, and who deploys the workload."""

import json

import pytest

from kdtui.model.errors import KdtuiError
from kdtui.model.health.explanation import stories_of
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.objects import LAST_APPLIED
from kdtui.model.operations import steps
from tests.discovery.trees.test_releases import of_release, record
from tests.discovery.verdicts import scenes
from tests.support.world import Shop, spec

APPLICATION = Kind("argoproj.io", "Application", "v1alpha1", "applications")
KUSTOMIZATION = Kind("kustomize.toolkit.fluxcd.io", "Kustomization", "v1", "kustomizations")
FLUX_RELEASE = Kind("helm.toolkit.fluxcd.io", "HelmRelease", "v2", "helmreleases")
COMMIT, EARLIER_COMMIT = "3f2a9c1" + "0" * 33, "b" * 40
SETTINGS = {"envFrom": [{"configMapRef": {"name": "settings"}}]}
TRACKED = {"argocd.argoproj.io/tracking-id": "shop:apps/Deployment:shop/web"}


async def bad_deploy(world, earlier=None, later=None, between=lambda: None):
    """Revision 1 runs on, and revision 2 crashes."""
    deployment = world.shop.create(kinds.DEPLOYMENT, "web")
    scenes.roll_out(world.shop, deployment, 1, **earlier or {})
    await world.settle(60)
    between()
    scenes.roll_out(world.shop, deployment, 2, is_working=False, **later or {})
    return deployment


async def proposed(world, *, is_unattended=False):
    await world.watch(spec("deploy/web"))
    await world.settle(1)
    root = world.status().roots[0]
    request = steps.Rollback(failed=root.entry.resource if is_unattended else None)
    return await world.engine.operator.propose("test", root.ref, request)


def mark(shop, deployment, labels=None, annotations=None):
    annotations = deployment["metadata"]["annotations"] | (annotations or {})
    shop.update(deployment, metadata={"labels": labels or {}, "annotations": annotations})


def written(manager, age=0):
    return {"manager": manager, "time": scenes.ago(age), "fieldsV1": {"f:data": {}, "f:spec": {"f:template": {}}}}


async def test_a_plain_rollback_has_no_warning(world, shop):
    shop.create(kinds.CONFIG_MAP, "settings")
    await bad_deploy(world, SETTINGS, SETTINGS)
    assert (await proposed(world)).warnings == ()


@pytest.mark.parametrize(
    ("container", "lack"),
    [
        ({"envFrom": [{"configMapRef": {"name": "pruned"}}]}, "ConfigMap/pruned, which no longer exists"),
        ({"envFrom": [{"secretRef": {"name": "pruned"}}]}, "Secret/pruned, which no longer exists"),
        (
            {"env": [{"name": "A", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": "A"}}}]},
            "the key A of ConfigMap/settings, which is gone",
        ),
        (
            {"env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "keys", "key": "A"}}}]},
            "the key A of Secret/keys, which is gone",
        ),
    ],
)
async def test_only_a_user_may_go_back_to_a_revision_that_names_what_is_gone(world, shop, container, lack):
    shop.create(kinds.CONFIG_MAP, "settings", data={"B": "1"})
    shop.create(kinds.SECRET, "keys", data={"B": "MQ=="})
    await bad_deploy(world, container)
    assert (await proposed(world)).warnings == (f"Revision 1 names {lack}, so its pods cannot start.",)
    with pytest.raises(KdtuiError, match=lack):
        await proposed(world, is_unattended=True)


async def test_an_optional_object_may_be_gone_and_one_that_cannot_be_read_is_only_doubted(world):
    world.cluster.forbid("secrets")
    await bad_deploy(
        world, {"envFrom": [{"configMapRef": {"name": "a", "optional": True}}, {"secretRef": {"name": "b"}}]}
    )
    proposal = await proposed(world, is_unattended=True)
    assert proposal.warnings == ("Revision 1 names Secret/b, which cannot be read, and may be gone.",)


async def test_configuration_that_is_newer_than_the_surviving_pod_is_said_to_stay(world, shop):
    settings = shop.create(kinds.CONFIG_MAP, "settings")
    await bad_deploy(
        world, SETTINGS, SETTINGS, lambda: shop.update(settings, metadata={"managedFields": [written("kubectl")]})
    )
    stays = "ConfigMap/settings was written after the pods of revision 1 started, and is not rolled back."
    assert (await proposed(world)).warnings == (stays,)


async def test_kubectls_copy_of_the_manifest_goes_back_with_the_template_and_gains_no_default(world, shop):
    default = {"imagePullPolicy": "IfNotPresent"}
    deployment = await bad_deploy(world, {"args": ["old"], **default}, {"workingDir": "/new", **default})
    applied = {"spec": {"replicas": 1, "template": scenes.template("app:2", workingDir="/new")}}
    mark(shop, deployment, annotations={LAST_APPLIED: json.dumps(applied)})
    proposal = await proposed(world)
    await world.engine.operator.perform(proposal)
    told = json.loads(world.cluster.document(kinds.DEPLOYMENT, "shop", "web")["metadata"]["annotations"][LAST_APPLIED])
    assert told == {"spec": {"replicas": 1, "template": scenes.template("app:1", args=["old"])}}


@pytest.mark.parametrize(
    ("statuses_and_ages", "writers", "command"),
    [
        pytest.param([("superseded", 60), ("deployed", 0)], ["helm"], "helm rollback shop 1", id="the one before"),
        pytest.param(
            [("superseded", 60), ("superseded", 30), ("failed", 0)],
            ["helm"],
            "helm rollback shop 2",
            id="one that changed no pod",
        ),
        pytest.param(
            [("superseded", 60), ("failed", 30), ("deployed", 0)],
            ["helm"],
            "helm rollback shop 1",
            id="past a failed one",
        ),
        pytest.param([("deployed", 0)], ["helm"], "helm history shop", id="pruned"),
        pytest.param([], ["helm"], "helm history shop", id="no record"),
        pytest.param([("superseded", 90), ("deployed", 60)], ["helm", "kubectl-set"], "", id="changed by hand"),
    ],
)
async def test_the_question_gives_helms_own_way_back(world, shop, statuses_and_ages, writers, command):
    deployment = await bad_deploy(world)
    for number, (status, age) in enumerate(statuses_and_ages, start=1):
        record(shop, number, status, age)
    managers = [written(writer, 60 * (len(writers) - 1 - place)) for place, writer in enumerate(writers)]
    shop.update(deployment, metadata={"managedFields": managers})
    mark(shop, deployment, **of_release("shop"))
    deployed_by, *way_back = (await proposed(world)).warnings
    assert deployed_by.startswith("It is deployed by Helm release shop")
    assert [line.partition(": ")[2] for line in way_back] == [f"{command} -n shop"] * bool(command)


async def test_helms_way_back_passes_over_a_bad_revision_that_was_undone_behind_its_back(world, shop):
    deployment = await bad_deploy(world)
    await world.settle(60)
    scenes.roll_out(shop, deployment, 4, is_working=False)
    first = world.cluster.document(kinds.REPLICA_SET, "shop", "web-1")
    shop.update(first, metadata={"annotations": {"deployment.kubernetes.io/revision": "3"}})
    # The second changed only settings, which no pod has read. The fourth is a retry of the third.
    for number, age in enumerate([120, 90, 60, 30, 0], start=1):
        record(shop, number, "superseded" if age else "deployed", age)
    mark(shop, deployment, **of_release("shop"))
    assert (await proposed(world)).warnings[-1].endswith("helm rollback shop 1 -n shop")


async def test_helms_way_back_is_none_under_which_another_workload_has_failed(world, shop):
    worker = shop.create(kinds.DEPLOYMENT, "worker")
    scenes.roll_out(shop, worker, 2, is_working=False)
    deployment = await bad_deploy(world)
    for number, age in enumerate([60, 0], start=1):
        record(shop, number, "superseded" if age else "deployed", age)
    for each in (deployment, worker):
        mark(shop, each, **of_release("shop"))
    assert (await proposed(world)).warnings[-1].endswith("helm history shop -n shop")
    [story] = stories_of("test", world.status().roots)
    assert story.steps[-1].command[:3] == ("helm", "history", "shop")


async def test_with_configuration_in_doubt_helms_way_back_leads_to_where_a_pod_last_started(world, shop):
    settings = shop.create(kinds.CONFIG_MAP, "settings")
    deployment = await bad_deploy(world, SETTINGS, SETTINGS)
    shop.update(settings, metadata={"managedFields": [written("helm")]})
    for number, age in enumerate([60, 30, 0], start=1):
        record(shop, number, "superseded" if age else "deployed", age)
    mark(shop, deployment, **of_release("shop"))
    assert (await proposed(world)).warnings[-1].endswith("helm rollback shop 1 -n shop")
    assert world.status().roots[0].verdict.diagnosis.step.command[:4] == ("helm", "rollback", "shop", "1")


@pytest.mark.parametrize(
    ("policy", "fate", "command"),
    [
        (
            {"automated": {"selfHeal": True}},
            "It has selfHeal on, so it will revert this in seconds.",
            "git revert 3f2a9c100000",
        ),
        ({"automated": {}}, "This holds until its next sync.", "git revert 3f2a9c100000"),
        (
            {"automated": {"selfHeal": True, "enabled": False}},
            "This holds until its next sync.",
            "argocd app rollback shop 7",
        ),
        ({}, "This holds until its next sync.", "argocd app rollback shop 7"),
    ],
)
async def test_under_argo_cd_it_names_the_commit_and_what_would_hold(world, shop, policy, fate, command):
    mark(shop, await bad_deploy(world), annotations=TRACKED)
    status = {"history": [{"id": 7, "revision": EARLIER_COMMIT}, {"id": 8, "revision": COMMIT}]}
    argo_cd = Shop(world.cluster, namespace="argocd")
    argo_cd.create(APPLICATION, "shop", metadata={"uid": "app"}, spec={"syncPolicy": policy}, status=status)
    proposal = await proposed(world)
    deployed_by, way_back = proposal.warnings
    assert deployed_by == f"It is deployed by Argo CD application shop, at commit 3f2a9c1. {fate}"
    assert way_back.endswith(f": {command}")
    step = world.status().roots[0].verdict.diagnosis.step
    assert (step.command[0], world.cluster.requests["patch", "applications"]) == (
        "git" if "selfHeal" in fate else "kdtui",
        0,
    )


@pytest.mark.parametrize(
    ("tracking_id", "told"),
    [
        ("shop:apps/Deployment:shop/web", "It is deployed by Argo CD application shop. It cannot be read from here"),
        ("shop:apps/Deployment:shop/another", ""),
    ],
)
async def test_an_application_that_is_out_of_reach_is_named_and_a_copied_mark_is_not(world, shop, tracking_id, told):
    mark(shop, await bad_deploy(world), annotations=dict.fromkeys(TRACKED, tracking_id))
    assert "".join((await proposed(world)).warnings).partition(", so")[0] == told


@pytest.mark.parametrize(
    ("kind", "fields", "fate", "command"),
    [
        (KUSTOMIZATION, {}, "It reverts this within 10m.", "flux suspend kustomization apps -n shop"),
        (KUSTOMIZATION, {"suspend": True}, "It is suspended", "git revert 3f2a9c100000"),
        (FLUX_RELEASE, {}, "It has no drift detection", "git revert 3f2a9c100000"),
        (
            FLUX_RELEASE,
            {"driftDetection": {"mode": "enabled"}},
            "It reverts this within 10m.",
            "flux suspend helmrelease apps -n shop",
        ),
    ],
)
async def test_under_flux_too(world, shop, kind, fields, fate, command):
    labels = {f"{kind.group}/name": "apps", f"{kind.group}/namespace": "shop"}
    mark(shop, await bad_deploy(world), labels, of_release("shop")["annotations"])
    shop.create(kind, "apps", spec={"interval": "10m", **fields}, status={"lastAppliedRevision": f"main@sha1:{COMMIT}"})
    deployed_by, way_back = (await proposed(world)).warnings
    assert deployed_by.startswith(f"It is deployed by Flux {kind.name} apps, at commit 3f2a9c1. {fate}")
    assert way_back.endswith(f": {command}")


async def test_a_story_offers_helms_way_back_beside_the_quick_one(world, shop):
    deployment = await bad_deploy(world)
    for number, age in enumerate([60, 30, 0], start=1):
        record(shop, number, "superseded" if age else "deployed", age)
    mark(shop, deployment, **of_release("shop"))
    await proposed(world)
    [story] = stories_of("test", world.status().roots)
    assert [step.command[:4] for step in story.steps] == [
        ("kdtui", "wait", "-n", "shop"),
        ("helm", "rollback", "shop", "2"),
    ]
