"""What `why` says of the errors of pods that are ready, with nothing to compare them with."""

import pytest

from kdtui.model.health.telling import as_markdown, as_text
from kdtui.model.kubernetes import kinds
from kdtui.model.spec import AutoSpecs
from tests.discovery.neighbours.test_roots import account

TIMEOUT = "ERROR dial tcp stock:80: i/o timeout"
NO_BASELINE = "no log of an earlier revision could be read"
LOCKED = "2026-03-14T12:00:00Z ERROR cannot post invoice 17: ledger file is locked"


async def why(world):
    world.engine.show_neighbours()
    await world.watch(auto_specs=AutoSpecs())
    await world.settle(15)
    explanation = await account(world)
    return explanation.exit_code, as_text(explanation), as_markdown(explanation)


@pytest.mark.parametrize("lines_after", [0, 90_000])
async def test_it_gives_the_commonest_however_far_back_and_says_nothing_of_a_quiet_log(
    world, shop, deploy, lines_after
):
    shop.log(deploy("invoicer"), "ERROR disk is slow", *[LOCKED] * 3, *["INFO posted"] * lines_after)
    shop.log(deploy("greeter"), "INFO served 12 requests, 0 errors", "WARN the flag -x is deprecated", "failed: 0")
    code, lines, markdown = await why(world)
    assert (code, lines[0]) == (0, "✓ Nothing is failing among 2 objects, but there are errors in the logs of 1.")
    assert lines[2:] == [
        "· Deployment/invoicer is ready, but logs errors",
        f"  errors in {lines_after + 4:,} lines of 1 pod; not compared, since {NO_BASELINE}:",
        "    ×3, last 15s ago: cannot post invoice 17: ledger file is locked",
        "    ×1, last 15s ago: disk is slow",
    ]
    assert "ledger file is locked" in markdown


async def test_it_reads_no_more_than_its_budget(world, shop, deploy):
    shop.log(deploy(), LOCKED, *[f"INFO {'x' * 1000}"] * 300, "ERROR early", *[f"INFO {'x' * 1000}"] * 12_000)
    await why(world)
    errors = world.status().verdict.errors
    assert [error.message for error in errors.errors] == ["cannot post invoice 17: ledger file is locked"]  # Its start.
    assert errors.lines < 10_500


async def test_newer_workloads_with_no_log_to_read_crowd_out_none_that_has(world, shop, deploy):
    shop.log(deploy("invoicer"), LOCKED)
    await world.settle(5)
    for number in range(120):
        deploy(f"pending-{number}", started=False)
    _, lines, _ = await why(world)
    assert "· Deployment/invoicer is ready, but logs errors" in lines
    assert not [line for line in lines if "too many" in line]


async def test_workloads_with_no_log_to_read_have_no_share_of_the_containers_that_are_read(world, shop, deploy):
    for number in range(11):
        shop.deployment(f"web-{number}", pods=10)
    for number in range(30):
        deploy(f"pending-{number}", started=False)
    await why(world)
    assert world.status("web-0").verdict.errors.pods == 100 // 11


async def test_of_too_many_workloads_it_reads_the_newest_and_says_so(world, shop, deploy):
    shop.log(deploy("oldest"), LOCKED)
    await world.settle(5)
    for number in range(50):
        shop.log(deploy(f"web-{number}"), LOCKED)
    _, lines, _ = await why(world)
    assert lines[0] == "✓ Nothing is failing among 51 objects, but there are errors in the logs of 50."
    assert world.status("oldest").verdict.errors.lines == 0
    assert lines[-1] == "unknown, since there are too many to read: logs"


@pytest.mark.parametrize(("has_run", "with_last_lines"), [(False, 1), (True, 20)])
async def test_only_stories_that_have_a_log_count_towards_the_most_that_are_read(
    world, shop, deploy, has_run, with_last_lines
):
    for number in range(25):
        pod = deploy(f"broken-{number}", started=has_run, image=f"App:{number}")
        if has_run:
            shop.crash(pod, f"panic: {'x' * number}")
        else:
            shop.wait(pod, "InvalidImageName")
    shop.start(unready := deploy("unready", started=False), ready=False)
    shop.log(unready, "waiting for the ledger")
    await world.settle(600)
    await why(world)
    stories = (await account(world)).stories
    assert (len(stories), stories[-1].told.ref.name) == (26, "unready")
    assert sum(bool(story.last_lines) for story in stories) == with_last_lines


async def test_it_says_when_it_may_not_read_logs(world, shop, deploy):
    shop.log(deploy(), LOCKED)
    world.cluster.forbid("pods/log")
    code, lines, _ = await why(world)
    assert (code, lines[-1]) == (0, "unknown, since your role does not allow it: logs")


async def test_a_bare_pod_s_errors_count_too(world, shop):
    shop.log(shop.running("pod"), LOCKED)
    assert "· Pod/pod is ready, but logs errors" in (await why(world))[1]


async def test_an_error_leads_to_a_service_with_no_ready_pod_and_joins_that_story(world, shop, deploy, service):
    shop.crash(deploy("stock"), "panic: no map")
    service("stock")
    shop.log(deploy("kiosk"), TIMEOUT)
    _, lines, _ = await why(world)
    assert lines[0] == "✗ Deployment/stock: app exits 3: panic: no map"
    assert (
        "  it also breaks Deployment/kiosk, through Service/stock: it logs dial tcp stock:80: i/o timeout ×1" in lines
    )


def from_pods(**labels):
    return {"podSelector": {"matchLabels": labels}}


def from_namespace(name):
    return {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}}


@pytest.mark.parametrize(
    ("selected", "rules", "line", "is_the_root"),
    [
        ("stock", {"ingress": [{"from": [from_pods(role="auditor")]}]}, TIMEOUT, True),
        ("stock", {"policyTypes": ["Ingress"]}, TIMEOUT, True),
        ("stock", {"ingress": [{"from": [from_namespace("other")]}]}, TIMEOUT, True),
        ("stock", {"ingress": [{"from": [from_pods(app="kiosk")], "ports": [{"port": 9090}]}]}, TIMEOUT, True),
        ("kiosk", {"policyTypes": ["Egress"], "egress": [{"to": [from_pods(app="db")]}]}, TIMEOUT, True),
        ("stock", {"ingress": [{"from": [from_pods(app="kiosk")], "ports": [{"port": 8080}]}]}, TIMEOUT, False),
        ("stock", {"ingress": [{"from": [from_namespace("shop")]}]}, TIMEOUT, False),
        ("stock", {"ingress": [{"from": [{"namespaceSelector": {"matchLabels": {"team": "a"}}}]}]}, TIMEOUT, False),
        ("stock", {"ingress": [{}]}, TIMEOUT, False),
        ("stock", {"policyTypes": ["Ingress"]}, "ERROR dial tcp stock:80: connection refused", False),
    ],
)
async def test_a_timeout_leads_to_the_policy_that_shuts_the_client_out(
    world, shop, deploy, service, selected, rules, line, is_the_root
):
    deploy("stock")
    service("stock")
    shop.create(kinds.NETWORK_POLICY, "wall", spec=from_pods(app=selected) | rules)
    shop.log(deploy("kiosk"), line)
    code, lines, _ = await why(world)
    because = "  because NetworkPolicy/wall: it does not let this client reach Service/stock"
    assert (code, because in lines) == (0, is_the_root)
