import pytest

from kdtui.cli.commands.tree import as_text
from kdtui.cli.waiting.postmortem import postmortem
from kdtui.cluster import errors
from kdtui.discovery.explain import explain
from kdtui.discovery.waiter import Terms, Waiter
from kdtui.model.health.wording import command_of
from kdtui.model.kubernetes import kinds
from kdtui.model.spec import Target
from kdtui.model.verdict import Step
from tests.discovery.verdicts import scenes
from tests.discovery.verdicts.scenes import ago, condition, conditions
from tests.support.world import REVISION, spec

UNDO = "kdtui wait -n shop deployment/web --rollback --timeout=0"
NEEDS_A_SECRET = {"envFrom": [{"secretRef": {"name": "db"}}]}


@pytest.fixture
async def web(shop):
    return shop.create(kinds.DEPLOYMENT, "web")


@pytest.fixture
def command(world):
    async def command():
        await world.watch(spec("deploy/web"))
        await world.engine.settled()
        return command_of(world.status().verdict.diagnosis.step)

    return command


async def test_where_a_change_is_known_it_is_the_rollback(shop, web, command):
    scenes.roll_out(shop, web, 1)
    scenes.roll_out(shop, web, 2, is_working=False)
    assert await command() == UNDO


async def test_a_paused_deployment_is_rolled_back_where_someone_confirms_it(shop, web, command):
    scenes.roll_out(shop, web, 1)
    scenes.roll_out(shop, web, 2, is_working=False)
    shop.update(web, spec={"paused": True})
    assert await command() == "kdtui -n shop deployment/web"


def with_a_bad_image(shop, name, *, is_new=False, is_paused=False):
    workload = shop.create(kinds.DEPLOYMENT, name)
    if not is_new:
        scenes.roll_out(shop, workload, 1)
    pod = scenes.roll_out(shop, workload, 1 if is_new else 2)
    shop.update(workload, spec={"paused": is_paused})
    shop.wait(pod, "ErrImagePull", message="not found")


async def commands_of_the_story(world, *targets):
    await world.watch(spec(*targets))
    await world.engine.settled()
    [story] = (await explain(world.engine.inspector, world.engine.statuses())).stories
    return [command_of(step) for step in story.steps]


@pytest.mark.parametrize(
    ("first", "expected"),
    [
        ({}, ["kdtui wait -n shop deployment/api deployment/web --rollback --timeout=0"]),
        ({"is_new": True}, [UNDO, "kubectl edit -n shop deployment/api"]),
        ({"is_paused": True}, [UNDO, "kdtui -n shop deployment/api"]),
    ],
    ids=str,
)
async def test_workloads_that_share_a_bad_image_all_get_their_way_back(world, shop, first, expected):
    with_a_bad_image(shop, "api", **first)
    with_a_bad_image(shop, "web")
    assert await commands_of_the_story(world, "deploy/api", "deploy/web") == expected


async def test_a_failed_wait_offers_the_same_rollback_of_them_all(world, shop):
    with_a_bad_image(shop, "api")
    with_a_bad_image(shop, "web")
    await world.watch(spec("deploy/api", "deploy/web"))
    result = await Waiter(world.engine, Terms(), lambda findings: None).run()
    [message] = await postmortem(world.engine, Terms(), result)
    assert "deployment/api deployment/web --rollback" in message


@pytest.mark.parametrize(("seconds", "words"), [(0, "spec is not ready: "), (1, "spec timed out: ")])
async def test_a_wait_that_only_looks_once_has_not_timed_out(world, shop, seconds, words):
    with_a_bad_image(shop, "web")
    await world.watch(spec("deploy/web"))
    terms = Terms(timeout=seconds)
    result = await Waiter(world.engine, terms, lambda findings: None).run()
    [message] = await postmortem(world.engine, terms, result)
    assert (result.exit_code, message[: len(words)]) == (124, words)


def refuse_its_next_revision(shop, web):
    refusal = conditions(condition("ReplicaFailure", "True", "FailedCreate", "over quota"))
    second = {"replicas": 1, "template": scenes.template("app:2")}
    metadata = {"generation": 2, "annotations": {REVISION: "2"}}
    shop.update(web, metadata=metadata, spec=second, status=refusal | {"observedGeneration": 2, "updatedReplicas": 0})
    shop.update(shop.revision(web, 2), spec=second, status=refusal | {"observedGeneration": 1})


async def test_a_service_and_its_workload_whose_new_revision_has_no_pod_have_one_story(world, shop, web):
    scenes.roll_out(shop, web, 1)
    refuse_its_next_revision(shop, web)
    shop.create(kinds.SERVICE, "web", spec={"selector": scenes.LABELS})
    assert await commands_of_the_story(world, "svc/web") == [UNDO]


@pytest.mark.parametrize("others", [[], ["deploy/web"]], ids=str)
async def test_a_client_s_story_goes_on_to_a_dependency_that_cannot_make_pods(world, shop, web, others):
    shop.delete(scenes.roll_out(shop, web, 1))
    refuse_its_next_revision(shop, web)
    shop.create(kinds.SERVICE, "web", spec={"selector": scenes.LABELS})
    shop.crash(shop.running("client"), "dial tcp web:80: connection refused")
    assert await commands_of_the_story(world, "pod/client", *others) == [UNDO]


@pytest.mark.parametrize("targets", [["svc/web"], ["svc/web", "deploy/web"]], ids=str)
async def test_a_tree_tells_of_a_change_once(world, shop, web, targets):
    scenes.roll_out(shop, web, 2, replacing=scenes.roll_out(shop, web, 1), is_working=False)
    shop.create(kinds.SERVICE, "web", spec={"selector": scenes.LABELS})
    await world.watch(spec(*targets))
    await world.engine.settled()
    assert "\n".join(as_text([world.status()], world.engine.clock())).count("since revision 1") == 1


async def test_a_first_revision_that_crashes_is_tried_by_hand_and_its_log_is_not_read_again(shop, web, command):
    scenes.roll_out(shop, web, 1, is_working=False)
    assert (await command()).startswith("kubectl debug -n shop pod/web-1-a")


async def test_a_revision_that_is_known_to_have_failed_is_not_offered(shop, web, command):
    scenes.roll_out(shop, web, 1, is_working=False)
    scenes.roll_out(shop, web, 2, is_working=False)
    assert await command() != UNDO


async def test_a_change_that_has_been_out_for_hours_is_not_blamed(world, shop, web, command):
    first = scenes.roll_out(shop, web, 1)
    pod = scenes.roll_out(shop, web, 2, replacing=first)
    shop.update(
        web, status=conditions(condition("Available"), condition("Progressing", reason="NewReplicaSetAvailable"))
    )
    await world.settle(3 * 3600)
    scenes.crash_loop(shop, pod)
    assert await command() != UNDO


@pytest.mark.parametrize(("before", "expected"), [({}, UNDO), (NEEDS_A_SECRET, "kubectl get -n shop secret")], ids=str)
async def test_a_secret_that_both_revisions_name_is_not_brought_back_by_a_rollback(
    shop, web, command, before, expected
):
    scenes.roll_out(shop, web, 1, **before)
    pod = scenes.roll_out(shop, web, 2, **NEEDS_A_SECRET)
    shop.wait(pod, "CreateContainerConfigError", message='secret "db" not found')
    assert await command() == expected


async def test_a_dependency_that_is_idle_is_scaled_up_and_its_client_is_not_rolled_back(shop, web, command):
    db = {"metadata": {"labels": {"app": "db"}}, "spec": {"containers": [{"name": "db"}]}}
    shop.create(kinds.DEPLOYMENT, "db", spec={"replicas": 0, "template": db})
    shop.create(kinds.SERVICE, "db", spec={"selector": {"app": "db"}})
    scenes.roll_out(shop, web, 1)
    shop.crash(scenes.roll_out(shop, web, 2), "dial tcp db:5432: connection refused")
    assert await command() == "kubectl scale -n shop deployment/db --replicas=1"


async def test_configuration_that_was_changed_after_the_revision_is_undone_instead(world, shop, web, command):
    secret = shop.create(kinds.SECRET, "db")
    first = scenes.roll_out(shop, web, 1, **NEEDS_A_SECRET)
    pod = scenes.roll_out(shop, web, 2, replacing=first, **NEEDS_A_SECRET)
    await world.settle(120)
    shop.update(secret, metadata={"managedFields": [{"time": ago(1)}]})
    scenes.crash_loop(shop, pod)
    assert await command() == "kubectl edit -n shop secret/db"


async def test_a_revision_that_has_rolled_out_is_not_blamed_for_a_replica_that_finds_no_room(shop, web, command):
    pod = scenes.roll_out(shop, web, 2, replacing=scenes.roll_out(shop, web, 1))
    shop.update(
        web, status=conditions(condition("Available"), condition("Progressing", reason="NewReplicaSetAvailable"))
    )
    extra = scenes.unscheduled_pod(shop, age=60)
    shop.update(extra, metadata={"ownerReferences": pod["metadata"]["ownerReferences"]})
    assert await command() == "kubectl describe node"


async def test_a_client_s_step_is_the_rollback_of_the_dependency_that_has_changed(world, shop, web):
    scenes.roll_out(shop, web, 2, replacing=scenes.roll_out(shop, web, 1), is_working=False)
    shop.create(kinds.SERVICE, "web", spec={"selector": scenes.LABELS})
    shop.crash(shop.running("client"), "dial tcp web:80: connection refused")
    await world.watch(spec("pod/client"))
    await world.engine.settled()
    assert world.engine.inspector.unknowns(world.status()) == set()
    assert command_of(world.status().verdict.diagnosis.step) == UNDO


@pytest.mark.parametrize(("skip", "code"), [((), 1), ((Target.parse("deploy/web"),), 0)], ids=["judged", "skipped"])
async def test_a_service_fails_with_a_workload_that_cannot_make_its_pods(world, shop, wait, skip, code):
    made, _ = scenes.deployment(shop, ready=0)
    refusal = condition("ReplicaFailure", "True", "FailedCreate", 'serviceaccount "nobody" not found')
    shop.update(made, status=conditions(refusal))
    shop.create(kinds.SERVICE, "web", spec={"selector": scenes.LABELS})
    assert (await wait("svc/web", skip=skip)).code == code
    assert command_of(world.status().verdict.diagnosis.step) == "kubectl create serviceaccount -n shop nobody"


async def test_the_change_of_a_workload_that_no_tree_has_is_read_too(world, shop, web):
    for number in (1, 2):
        shop.delete(scenes.roll_out(shop, web, number))
    shop.update(web, status=conditions(condition("ReplicaFailure", "True", "FailedCreate", "over quota")))
    shop.create(kinds.SERVICE, "web", spec={"selector": scenes.LABELS})
    await world.watch(spec("svc/web"))
    await world.engine.settled()
    assert command_of(world.status().verdict.diagnosis.step) == UNDO


async def test_one_failed_read_of_the_revisions_is_tried_again(world, shop, web, command):
    scenes.roll_out(shop, web, 1)
    scenes.roll_out(shop, web, 2, is_working=False)
    world.cluster.failures["get", "deployments"] = errors.ServerFailure("500")
    assert await command() != UNDO
    world.cluster.failures.clear()
    await world.settle(2)
    assert await command() == UNDO


@pytest.mark.parametrize(
    ("refusal", "expected"),
    [
        ("3 Insufficient cpu, 1 node(s) had untolerated taint {a: b}", "kubectl describe node"),
        ("3 node(s) had untolerated taint {a: b}", "TAINTS:.spec.taints"),
        ("3 node(s) didn't match pod anti-affinity rules", "kubectl get node --show-labels"),
    ],
)
async def test_a_pod_that_fits_no_node_leads_to_the_nodes(world, shop, refusal, expected):
    scenes.unscheduled_pod(shop, f"0/3 nodes are available: {refusal}.", age=60)
    await world.watch(spec("pod/pod"))
    assert expected in command_of(world.status().verdict.diagnosis.step)


async def test_a_release_that_does_not_exist_is_looked_for_with_helm(world):
    await world.watch(spec(release="shop"))
    await world.settle(1)
    assert command_of(world.status().verdict.diagnosis.step) == "helm list -n shop"


def test_the_flags_for_the_cluster_are_not_given_to_a_program_in_the_pod():
    step = Step("", ("kubectl", "exec", "pod/a b", "--", "sh"), flags=("--context", "other"))
    assert command_of(step) == "kubectl exec 'pod/a b' --context other -- sh"
