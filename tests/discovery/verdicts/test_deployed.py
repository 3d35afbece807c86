"""The wait is about what was deployed."""

import pytest

from kdtui.discovery.waiter import Terms, Waiter
from kdtui.model.errors import InputError
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.kubernetes.template import template_of
from kdtui.model.operations.applied import Applied, Outcome
from kdtui.model.spec import Target
from tests.discovery.verdicts import scenes
from tests.discovery.verdicts.scenes import counts, manifests, template
from tests.support.world import spec, uid

RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"
RELOADED_FROM = "reloader.stakater.com/last-reloaded-from"
APPLIED = {"checksum": "new"}
REPLACED = "Deployment/web: another revision took the place of the one that was applied, before that was ready"


def pin(document):
    metadata = document["metadata"]
    ref = Ref(document["apiVersion"], document["kind"], "shop", metadata["name"], uid(document))
    return Applied(
        ref, Outcome.CONFIGURED, generation=metadata.get("generation"), template=template_of(document["spec"])
    )


def edit(shop, deployment, **spec):
    """The next generation, which is ready at once."""
    shop.update(deployment, metadata={"generation": 2}, spec=spec, status=counts(1, observedGeneration=2))


def manifest(kind, name, annotations=None, **spec):
    metadata = {"name": name, "annotations": annotations or {}}
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, "spec": spec}


def web(image):
    return manifests(manifest(kinds.DEPLOYMENT, "web", template=template(image)))


EDITS = {
    "another image": ({}, template("app:0", APPLIED), 1),
    "another checksum": ({}, template(annotations={"checksum": "old"}), 1),
    "scaling": ({}, template(annotations=APPLIED), 0),
    "a first restart": ({}, template(annotations=APPLIED | {RESTARTED_AT: "now"}), 0),
    "a second restart": ({RESTARTED_AT: "then"}, template(annotations=APPLIED | {RESTARTED_AT: "now"}), 0),
    "Reloader's variable": ({}, template(annotations=APPLIED, env=[{"name": "STAKATER_WEB_SECRET"}]), 0),
    "Reloader's annotation": ({RELOADED_FROM: "a"}, template(annotations=APPLIED | {RELOADED_FROM: "b"}), 0),
}


@pytest.mark.parametrize(("annotations", "later", "code"), EDITS.values(), ids=EDITS)
async def test_only_another_template_replaces_what_was_applied(world, shop, begin_wait, annotations, later, code):
    deployment, *_ = scenes.ready_deployment(shop, template=template(annotations=APPLIED | annotations))
    shop.update(deployment, status={"updatedReplicas": 0})
    task = await begin_wait("deploy/web", [pin(deployment)])
    await world.settle(8)
    edit(shop, deployment, template=later)
    assert (await task)[:3:2] == (code, REPLACED if code else "ready")


@pytest.mark.parametrize("is_down", [True, False], ids=["it is down", "it has restarted"])
async def test_a_revision_that_looked_ready_until_it_crashed_must_not_be_undone(world, shop, begin_wait, is_down):
    deployment, replica_set, pod = scenes.ready_deployment(shop)
    task = await begin_wait("deploy/web", [pin(deployment)])
    await world.settle(3)
    shop.crash(pod)
    if not is_down:
        shop.start(pod)
    await world.settle(3)
    shop.delete(pod)
    shop.running("earlier", replica_set)
    edit(shop, deployment, template=template("app:0"))
    assert (await task)[:3:2] == (1, REPLACED)


async def test_what_has_been_ready_may_be_replaced_while_the_rest_is_awaited(world, shop, begin_wait):
    deployment, *_ = scenes.ready_deployment(shop)
    slow = shop.pod("slow")
    task = await begin_wait(manifests(deployment, slow), [pin(deployment)])
    await world.settle(8)
    edit(shop, deployment, template=template("app:2"))
    shop.start(slow)
    assert (await task)[:2] == (0, 13)


async def test_an_object_that_is_deleted_before_it_is_ready_fails_the_wait(shop, begin_wait):
    deployment, _ = scenes.deployment(shop, ready=0)
    task = await begin_wait("deploy/web", [pin(deployment)])
    shop.delete(deployment)
    assert (await task)[:3] == (1, 1, "Deployment/web: it was deleted before it was ready")


async def test_the_generation_before_the_applied_one_does_not_pass(shop, wait):
    deployment, *_ = scenes.ready_deployment(shop)
    deployment["metadata"]["generation"] = 2  # The watch has yet to show it.
    assert (await wait("deploy/web", [pin(deployment)], timeout=10))[:3] == (124, 10, "Deployment/web: applied")


async def test_what_has_just_been_made_is_never_said_to_be_absent(world, shop):
    said = set()
    waiter = Waiter(world.engine, Terms(timeout=2), lambda findings: said.add(findings["spec"][0].message))
    await world.watch(spec("deploy/web"))
    world.cluster.lag_watches()
    deployment, *_ = scenes.ready_deployment(shop)
    await waiter.run([pin(deployment)])
    assert said == {"Deployment/web: applied"}


@pytest.mark.parametrize(("code", "expected"), [(0, (0, ())), (3, (1, ("migrated",)))])
async def test_a_job_that_is_collected_during_the_apply_keeps_its_outcome(world, shop, code, expected):
    waiter = Waiter(world.engine, Terms(timeout=10), lambda findings: None)
    await world.watch(spec("job/job"))
    job = scenes.job(shop)
    pod = scenes.end_job(shop, job, code, "migrated")
    await world.settle()
    shop.delete(job)
    shop.delete(pod)
    await world.settle(5)
    result = await waiter.run([pin(job)])
    finding = result.findings["spec"]
    assert (result.exit_code, finding.last_lines) == expected


async def test_an_earlier_job_of_that_name_does_not_speak_for_the_applied_one(world, shop):
    earlier = scenes.job(shop)
    pod = scenes.end_job(shop, earlier, 0)
    waiter = Waiter(world.engine, Terms(timeout=10), lambda findings: None)
    await world.watch(spec("job/job"))
    shop.delete(earlier)
    shop.delete(pod)
    await world.settle()
    world.cluster.lag_watches()
    assert (await waiter.run([pin(scenes.job(shop))])).exit_code == 124


async def test_the_goal_applied_ends_early_where_old_pods_stay(shop, wait):
    owner = scenes.stateful_set(shop, updateStrategy={"type": "OnDelete"})
    scenes.member(shop, owner, 0, "old")
    message = "StatefulSet/db: it is updated only when a pod is deleted (OnDelete), so its old pods stay"
    assert (await wait(manifests(owner), goal="applied"))[:3] == (1, 15, message)


@pytest.mark.parametrize(
    ("annotations", "absent", "failed"),
    [
        pytest.param({}, 124, 1, id="no hook"),
        pytest.param({"helm.sh/hook": "pre-install,pre-upgrade"}, 0, 1, id="Helm's, of a deploy"),
        pytest.param({"argocd.argoproj.io/hook": "PreSync"}, 0, 1, id="Argo CD's, of a deploy"),
        pytest.param({"helm.sh/hook": "test"}, 0, 0, id="a test"),
        pytest.param({"helm.sh/hook": "pre-delete"}, 0, 0, id="of a deletion"),
        pytest.param({"helm.sh/hook": "post-rollback"}, 0, 0, id="of a rollback"),
    ],
)
async def test_a_hook_may_be_absent_and_only_a_deploys_is_judged(world, shop, wait, annotations, absent, failed):
    hook = manifests(manifest(kinds.JOB, "job", annotations))
    assert (await wait(hook, timeout=3)).code == absent
    scenes.end_job(shop, scenes.job(shop), 1)
    await world.settle()
    assert (await wait(hook)).code == failed


@pytest.mark.parametrize("code", [0, 1])
async def test_a_pod_that_is_a_hook_counts_only_once_it_has_ended(world, shop, begin_wait, code):
    shop.update(pod := shop.running("migrate"), spec={"restartPolicy": "Never"})
    task = await begin_wait(manifests(manifest(kinds.POD, "migrate", {"helm.sh/hook": "post-install"})))
    await world.settle(10)
    assert not task.done()
    shop.exit(pod, code, final=True)
    assert (await task).code == code


@pytest.mark.parametrize("word", ["deploy/web", "Deployment/web", "deployments.apps/web"])
async def test_a_skipped_workload_blocks_neither_the_wait_nor_its_service(shop, wait, word):
    deployment, _, pod = scenes.ready_deployment(shop)
    scenes.crash_loop(shop, pod)
    service = shop.create(kinds.SERVICE, "web", spec={"selector": scenes.LABELS})
    assert await wait(manifests(deployment, service), skip=(Target.parse(word),), settle=0) == (0, 0, "ready", ())


async def test_an_object_of_a_kind_that_the_cluster_lacks_can_be_skipped(shop, wait):
    target = manifests(shop.running("pod"), manifest(scenes.WIDGET, "it"))
    assert await wait(target, skip=(Target.parse("widget/it"),), settle=0) == (0, 0, "ready", ())


async def test_a_skip_that_matches_nothing_is_told(shop, wait):
    shop.running("pod")
    ending = await wait("pod/pod", skip=(Target.parse("deploy/pod"),), settle=0)
    assert ending.notices == ("--skip deploy/pod matches nothing.",)


async def test_a_skip_that_matches_nothing_is_told_beside_a_namesake_that_does(shop, wait):
    deployment, *_ = scenes.ready_deployment(shop)
    skip = (Target.parse("deploy/web"), Target.parse("sts/web"))
    ending = await wait(manifests(deployment, shop.running("pod")), skip=skip, settle=0)
    assert ending.notices == ("--skip sts/web matches nothing.",)


async def test_to_skip_everything_is_an_error(shop, wait):
    shop.running("pod")
    with pytest.raises(InputError, match="nothing to wait for"):
        await wait("pod/pod", skip=(Target.parse("pod/pod"),))
