"""A session that follows rollouts, as the dashboard does."""

import pytest

from kdtui.cluster import errors
from kdtui.model.events import Sort, Worsened
from kdtui.model.health.alerts import Alerts, summary
from kdtui.model.health.wording import step_words, worse_words
from kdtui.model.kubernetes import kinds
from kdtui.model.log_errors import Following
from kdtui.model.logs.lines import LogOptions
from kdtui.model.spec import AutoSpecs
from kdtui.model.verdict import Health
from tests.support.served import COUPON, answers, silent
from tests.support.world import spec, virtual_clock

REFUSED = "ERROR dial tcp db:80: connection refused"


async def follow(world, *targets):
    """Once there is a minute and a half of logs."""
    await world.settle(90)
    world.engine.follow_errors(Following())
    await (world.watch(spec(*targets)) if targets else world.watch(auto_specs=AutoSpecs()))
    await world.settle(1)


def worse(world):
    roots = (root for status in world.engine.statuses() for root in status.roots)
    return {root.ref.name: worse_words(root.verdict) for root in roots if root.verdict.is_worse}


def requests_for_logs(world):
    return sum(resource == "pods/log" for _, _, resource in world.cluster.times)


async def test_a_new_error_marks_its_revision_with_the_change_and_the_way_back(world, served):
    served.create("api", answers())
    await follow(world)
    served.ship("api", answers(COUPON, status=500))
    await world.settle(15)
    assert worse(world) == {}
    await world.settle(15)
    verdict = world.status().verdict
    assert worse(world)["api"] == "new since revision 1: the order has no coupon field ×14; 5xx 0% → 13%"
    assert (verdict.health, verdict.diagnosis) == (Health.HEALTHY, None)
    assert verdict.in_logs.change.words == "image api:1 → 2"
    assert step_words(verdict.in_logs.step).startswith("Roll back to revision 1 with U in the dashboard: kdtui -n shop")
    trends = {error.message: error.trend for error in verdict.errors.errors}
    assert trends == {"the order has no coupon field": "new", "5xx": "new", "client hung up": "usual"}


async def test_it_is_one_event_and_rings_once_and_the_mark_goes_with_the_revision(world, served):
    served.create("api", answers())
    await follow(world)
    served.ship("api", answers(COUPON))
    alerts, rung = Alerts(), []
    for _ in range(30):
        await world.settle(3)
        rung += [summary([node]) for node in alerts.look(world.engine.statuses(), virtual_clock(), is_loading=False)]
    assert [words.partition(": ")[0] for words in rung if "worse" in words] == ["Deployment/api is ready, but worse"]
    assert sum(event.sort is Sort.WORSE for event in world.session.event_history) == 1
    served.ship("api", answers(), version=1)
    for _ in range(60):
        await world.settle(1)
        assert worse(world) == {}


async def test_a_restart_is_not_worse_and_is_followed_for_an_hour(world, served):
    served.create("api", answers(every=1000))
    await follow(world)
    served.ship("api", answers(every=1000))
    await world.settle(3700)
    assert not world.heard(Worsened)
    asked = requests_for_logs(world)
    served.programs["api:2"] = answers(COUPON)
    await world.settle(100)
    assert (worse(world), requests_for_logs(world)) == ({}, asked)


async def test_no_log_is_read_while_nothing_rolls_out(world, served):
    served.create("api", answers(COUPON))
    await follow(world)
    await world.settle(60)
    assert (requests_for_logs(world), world.status().verdict.errors) == (0, None)


async def test_the_lines_on_screen_are_the_baseline_if_the_old_pod_goes_first_and_cost_no_more_requests(world, served):
    world.options["logs"] = LogOptions(tail=500)
    served.create("api", answers())
    await follow(world)
    world.cluster.failures["get", "pods/log"] = errors.NotFound("It is gone.")
    served.ship("api", answers(COUPON))
    await world.settle(0.2)
    world.cluster.failures.clear()
    await world.settle(10)
    asked = requests_for_logs(world)
    await world.settle(30)
    assert (list(worse(world)), requests_for_logs(world)) == (["api"], asked)


async def test_a_credential_in_an_error_is_masked(world, served):
    served.create("api", answers(), DB_PASSWORD="correct-horse-7")
    await follow(world)
    served.ship("api", answers("ERROR cannot log in with correct-horse-7 at postgres://me:hunter22@db/shop"))
    await world.settle(40)
    assert "cannot log in" in worse(world)["api"]
    assert not {word for word in ("correct-horse-7", "hunter22") if word in repr(world.status().verdict)}


@pytest.mark.parametrize("line", [REFUSED, ""], ids=["it names the host", "only 5xx answers"])
async def test_a_dependency_s_outage_is_not_put_down_to_the_revision(world, served, line):
    served.create("db", silent)
    served.create("api", answers(), DB="db:80")
    await follow(world)
    served.ship("api", answers(line, status=500))
    await world.settle(5)
    world.shop.crash(served.pod("db"))
    await world.settle(60)
    assert world.status("api").verdict.errors.regressions
    assert not world.heard(Worsened)


async def test_a_host_that_only_the_new_revision_names_is_its_fault(world, served):
    served.create("pricing", silent)
    served.create("api", answers())
    await follow(world)
    served.ship("api", answers("ERROR dial tcp: lookup pricng: no such host"))
    await world.settle(40)
    assert worse(world)["api"].endswith("← Service/pricng: it does not exist. Did you mean pricing?")


def gateway_to(served, how):
    if how == "variable":
        served.create("gateway", answers(), API="http://api")
    elif how == "ConfigMap":
        served.shop.create(kinds.CONFIG_MAP, "nginx", data={"nginx.conf": "location / { proxy_pass http://api; }"})
        served.create("gateway", answers(), volumes=[{"name": "conf", "configMap": {"name": "nginx"}}])
    else:
        served.create("gateway", answers())


@pytest.mark.parametrize("targets", [(), ("deploy/api",)], ids=["shown", "in no spec"])
@pytest.mark.parametrize(
    ("how", "line", "is_tied"),
    [
        ("variable", "", True),
        ("ConfigMap", "", True),
        ("code", "ERROR GET http://api/cart failed: bad gateway", True),
        ("code", "", False),
        ("variable", "ERROR dial tcp bank.example.com:443: i/o timeout", False),
    ],
)
async def test_a_caller_s_errors_are_tied_to_the_rollout_behind_its_service(world, served, targets, how, line, is_tied):
    served.create("api", silent)
    gateway_to(served, how)
    await follow(world, *targets)
    served.ship("api", silent)
    served.programs["gateway:1"] = answers(line, status=502)
    await world.settle(45)
    marked = worse(world)
    assert set(marked) == ({"api"} if targets else {"api", "gateway"}) if is_tied else not marked
    if is_tied:
        assert marked["api"].startswith("since it rolled out, its callers (gateway) log: ")
        assert marked.get("gateway", "since Deployment/api rolled out").startswith("since Deployment/api rolled out")


@pytest.mark.parametrize("replicas", [0, 1], ids=["scaled to zero", "pending"])
async def test_callers_with_no_ready_pod_crowd_out_none_that_has_one(world, served, replicas):
    served.create("api", silent)
    app = {"name": "app", "image": "idle:1", "env": [{"name": "API", "value": "http://api"}]}
    for name in (f"dormant-{number}" for number in range(12)):
        template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [app]}}
        served.shop.create(kinds.DEPLOYMENT, name, spec={"replicas": replicas, "template": template})
    gateway_to(served, "code")
    await follow(world, "deploy/api")
    served.ship("api", silent)
    served.programs["gateway:1"] = answers("ERROR GET http://api/cart failed: bad gateway", status=502)
    await world.settle(45)
    assert worse(world)["api"].startswith("since it rolled out, its callers (gateway) log: ")


@pytest.mark.parametrize(
    ("others", "variables", "unread"),
    [(15, {"API": "http://api"}, 0), (32, {"API": "http://api"}, 3), (9, {}, 0), (15, {}, 6)],
    ids=["all are configured to", "too many are", "a few bystanders", "many bystanders"],
)
async def test_every_configured_caller_is_read_and_those_past_the_limits_are_counted(
    world, served, others, variables, unread
):
    served.create("api", silent)
    for number in range(others):
        served.create(f"bystander-{number}", silent, **variables)
    gateway_to(served, "variable")
    await follow(world, "deploy/api")
    served.ship("api", silent)
    served.programs["gateway:1"] = answers(status=502)
    await world.settle(45)
    assert world.status().verdict.errors.unread_callers == unread
    assert others > 30 or worse(world)["api"].startswith("since it rolled out, its callers (gateway) log: ")


async def test_a_caller_that_is_unready_as_the_rollout_begins_is_read_once_it_is_ready(world, served):
    served.create("api", silent)
    for number in range(10):
        served.create(f"bystander-{number}", silent)
    gateway_to(served, "variable")
    await follow(world, "deploy/api")
    gateway = served.pod("gateway")
    served.shop.update(gateway, status={"conditions": [{"type": "Ready", "status": "False"}]})
    gateway["status"]["containerStatuses"][0]["ready"] = False
    await world.settle(1)
    served.ship("api", silent)
    await world.settle(5)
    gateway["status"]["containerStatuses"][0]["ready"] = True
    served.shop.update(gateway, status={"conditions": [{"type": "Ready", "status": "True"}]})
    served.programs["gateway:1"] = answers(status=502)
    await world.settle(45)
    assert worse(world)["api"].startswith("since it rolled out, its callers (gateway) log: ")


async def test_a_caller_s_errors_while_pods_come_and_go_are_no_regression(world, served):
    served.create("api", silent)
    gateway_to(served, "variable")
    await follow(world)
    served.ship("api", silent)
    served.programs["gateway:1"] = answers(every=1, status=502)
    await world.settle(9)
    served.programs["gateway:1"] = answers()
    await world.settle(60)
    assert not world.heard(Worsened)


async def test_a_caller_s_errors_count_from_when_the_pod_was_reported_as_ready(world, served):
    """A busy kubelet's report has a time that is long past."""
    served.create("api", silent)
    gateway_to(served, "variable")
    await follow(world)
    served.seconds_to_report = 30
    served.ship("api", silent)
    served.programs["gateway:1"] = answers(every=1, status=502)
    await world.settle(32)
    served.programs["gateway:1"] = answers()
    await world.settle(60)
    assert not world.heard(Worsened)


async def test_of_two_that_roll_out_together_the_one_with_the_new_error_is_blamed(world, served):
    served.create("api", answers())
    gateway_to(served, "variable")
    await follow(world)
    served.ship("api", answers(COUPON, status=500))
    served.ship("gateway", answers(status=500))
    await world.settle(45)
    assert worse(world)["api"].endswith("also at gateway")
    assert world.status("gateway").verdict.in_logs.because.subject.name == "api"
    assert not [event for event in world.heard(Worsened) if "revision" in event.words and "coupon" not in event.words]


async def test_a_callee_s_start_up_noise_does_not_take_the_blame_from_its_caller(world, served):
    served.create("api", answers())
    gateway_to(served, "variable")
    await follow(world)
    served.ship("api", answers("ERROR the cache is cold", every=1))
    served.ship("gateway", answers(status=500))
    await world.settle(6)
    served.programs["api:2"] = answers()
    await world.settle(45)
    assert list(worse(world)) == ["gateway"]
    assert worse(world)["gateway"].endswith("revision 1: 5xx 0% → 12%")


@pytest.mark.parametrize(
    ("api", "status", "marked", "is_named"),
    [(silent, 502, {"api", "gateway"}, True), (silent, 500, {"gateway"}, True), (answers(), 502, {"gateway"}, False)],
    ids=["either may be at fault", "the caller's own status", "the callee's log clears it"],
)
async def test_a_proxy_that_rolls_out_with_its_upstream(world, served, api, status, marked, is_named):
    served.create("api", api)
    gateway_to(served, "variable")
    await follow(world)
    served.ship("api", api)
    served.ship("gateway", answers(status=status))
    await world.settle(45)
    assert set(worse(world)) == marked
    assert ("Deployment/api rolled out with it" in worse(world)["gateway"]) == is_named
