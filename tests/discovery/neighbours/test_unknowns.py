"""What cannot be looked up is said, and is neither green nor red."""

import pytest

from kdtui.cluster import errors
from kdtui.discovery.explain import explain
from kdtui.model.health.telling import as_text
from kdtui.model.health.wording import cause_of
from kdtui.model.kubernetes import kinds
from tests.discovery.neighbours.test_traffic import ingress
from tests.discovery.verdicts import scenes
from tests.discovery.verdicts.scenes import condition, conditions
from tests.support.world import spec


async def why(world, *targets):
    world.engine.show_neighbours()
    await world.watch(spec(*targets))
    await world.engine.settled()
    await world.engine.inspector.count_errors(world.engine.statuses(), 5)
    await world.settle()
    explanation = await explain(world.engine.inspector, world.engine.statuses())
    return explanation.exit_code, as_text(explanation)


async def test_a_list_that_no_longer_follows_the_cluster_proves_no_absence(world, shop, deploy, service, said):
    deploy()
    await said()
    world.cluster.failures |= {(verb, "services"): errors.ServerFailure("500") for verb in ("list", "watch")}
    world.cluster.end_watches("services")
    await world.settle(20)
    service()
    ingress(shop)
    assert await said() == []
    assert (await why(world, "ingress/in"))[0] == 3
    assert world.status().verdict.health == "unknown"
    world.cluster.failures.clear()
    await world.settle(10)
    assert world.status().verdict.health == "healthy"


async def test_in_an_outage_the_neighbours_stay_on_the_stale_screen(world, deploy, service, said):
    deploy()
    service(ports=["htp"])
    before = await said()
    world.cluster.go_offline()
    assert (await said(60), len(before)) == (before, 1)


@pytest.mark.parametrize(
    ("trouble", "code", "lines"),
    [
        (
            lambda cluster: cluster.hanging.add(("list", "services")),
            3,
            [
                "? No failure was found among 1 object, but not all could be checked.",
                "no answer has come yet: services",
            ],
        ),
        (
            lambda cluster: cluster.forbid("services"),
            0,
            ["✓ Nothing is failing among 1 object.", "your role does not allow it: services"],
        ),
    ],
    ids=["late", "denied"],
)
async def test_why_says_what_it_had_to_do_without(world, deploy, trouble, code, lines):
    deploy()
    trouble(world.cluster)
    assert await why(world, "deploy/web") == (code, [lines[0], "", f"unknown, since {lines[1]}"])


async def test_hints_that_ask_for_hundreds_of_secrets_do_not_hold_up_a_lost_node(world, shop, service):
    service("web", type="ExternalName")
    for number in range(300):
        shop.create(kinds.INGRESS, f"in-{number}", spec={"tls": [{"secretName": f"tls-{number}"}]})
    await world.watch(spec(*(f"ingress/in-{number}" for number in range(300)), "pod/pod"))
    await world.settle(5)
    shop.create(kinds.NODE, "node-1", status=conditions(condition("Ready", "Unknown", "NodeStatusUnknown")))
    shop.update(shop.running("pod"), status=conditions(condition("Ready", "False")))
    await world.settle(5)
    assert "← Node/node-1: it is not ready" in cause_of(world.status().verdict)


async def test_reading_the_statuses_sends_no_request_and_publishes_no_event(world, shop, deploy, service):
    pod = deploy(envFrom=[{"secretRef": {"name": "db"}}])
    service()
    await why(world, "deploy/web")
    scenes.crash_loop(shop, pod, last_line="dial tcp db:80: connection refused")
    await world.settle(60)
    requests, events = world.cluster.requests.copy(), list(world.events)
    for _ in range(3):
        world.engine.statuses()
        await world.settle(1)
    assert (world.cluster.requests, world.events) == (requests, events)


async def test_warnings_that_do_not_come_are_said_to_be_missing(world, shop):
    scenes.warned_pod(shop, "FailedMount", 'secret "db" not found')
    world.cluster.hanging.add(("list", "events"))
    code, lines = await why(world, "pod/pod")
    assert (code, lines[-1]) == (3, "unknown, since no answer has come yet: warnings")


async def test_a_role_without_workloads_still_finds_a_broken_ingress_and_does_not_pass_an_empty_service(
    world, shop, service, said
):
    service("empty")
    ingress(shop, "absent")
    for kind in kinds.WORKLOADS:
        world.cluster.forbid(kind.plural)
    assert await said() == ["Ingress/in failing: it leads to Service/absent, which does not exist"]
    assert (await why(world, "svc/empty"))[0] == 3


async def test_a_story_is_told_by_what_fails_and_not_by_a_root_that_is_only_unready(world, shop):
    shop.create(kinds.NODE, "node-1", status=conditions(condition("Ready", "Unknown", "NodeStatusUnknown")))
    shop.update(shop.running("pod"), status=conditions(condition("Ready", "False")))
    _, lines = await why(world, "node/node-1", "pod/pod")
    assert lines[0] == "✗ Pod/pod: node node-1 has stopped reporting"
