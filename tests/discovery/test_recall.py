"""What someone who arrives late is told of the last hour."""

from datetime import timedelta

import pytest

from kdtui.cluster import errors
from kdtui.discovery.recall import Audience, recall
from kdtui.model.events import Sort
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import Place
from kdtui.model.time import rfc3339
from kdtui.model.timeline.entries import timeline_of
from kdtui.model.timeline.wording import Gaps, message_of
from kdtui.session.options import Targets
from tests.support.served import COUPON, Served, answers
from tests.support.world import START, a_world, spec, uid, virtual_clock

pytestmark = pytest.mark.looptime

REFUSED = "ERROR cannot reach the cache"


async def arrive(world):
    world.engine.show_neighbours()
    world.session.recaller.begin(with_logs=True)
    await world.start()
    await world.session.recaller.is_done.wait()


def news_in(world):
    return [each for each in world.session.event_history if not each.is_of_the_install]


def told(world, *sorts):
    """The second of each entry, and its words."""
    return [
        (
            f"{'' if entry.first.is_dated else '≤'}{(entry.time - START).seconds}",
            entry.told.subject.ref.name,
            message_of(entry),
        )
        for entry in timeline_of(news_in(world))
        if not sorts or entry.told.sort in sorts
    ]


def write(shop, document, manager, **owned):
    managers = [{"manager": manager, "time": rfc3339(virtual_clock().replace(microsecond=0)), "fieldsV1": owned}]
    shop.update(document, metadata={"managedFields": managers})


async def log_for(world, pod, seconds, line, every=1):
    for _ in range(seconds // every):
        world.shop.log(pod, line)
        await world.settle(every)


async def test_the_warning_of_a_pod_that_is_gone_belongs_to_its_workload():
    async with a_world(targets=Targets(specs=(spec("deploy/cache"),))) as world:
        shop = world.shop
        cache, *_ = shop.deployment("cache")
        for owner in (shop.revision(cache, 2), shop.deployment("other")[1]):
            gone = shop.pod(f"{owner['metadata']['name']}-x2k4q", owner)
            shop.warn(gone, "BackOff", "Back-off restarting failed container app in pod x_shop(1)")
            shop.delete(gone)
        await world.settle(600)
        await arrive(world)
        assert told(world, Sort.WARNING) == [
            ("0", "cache-2-x2k4q", "BackOff: Back-off restarting failed container app")
        ]
        [warning] = [each for each in world.session.event_history if each.sort is Sort.WARNING]
        assert (warning.subject.specs, uid(cache) in warning.subject.above) == (("spec",), True)


async def test_crashes_from_before_are_one_entry_at_the_earliest_sign_of_them():
    async with a_world() as world:
        *_, pod = world.shop.deployment()
        await world.settle(100)
        for number in range(7):
            world.shop.crash(pod, "FATAL no cache")
            if number == 1:
                world.shop.warn(pod, "BackOff", "Back-off restarting failed container app")
            await world.settle(10)
            world.shop.start(pod)
        await world.settle(600)
        await arrive(world)
        [entry] = timeline_of(news_in(world))
        assert (told(world)[0][0], entry.count, entry.told.detail) == ("≤110", 7, "FATAL no cache")


async def test_a_pattern_begins_where_it_bursts_and_one_that_is_older_than_the_hour_is_not_dated():
    async with a_world() as world:
        *_, pod = world.shop.deployment()
        *_, noisy = world.shop.deployment("noisy")
        for seconds, every in ((3600, 20), (60, 1), (600, 20)):
            for _ in range(seconds // 20):
                world.shop.log(noisy, COUPON)
                await log_for(world, pod, 20, REFUSED, every)
        await arrive(world)
        assert [entry[:2] for entry in told(world)] == [("≤660", "noisy"), ("3600", "web")]


async def test_where_errors_stopped_after_a_write_that_object_is_named_for_their_start():
    async with a_world() as world:
        *_, pod = world.shop.deployment()
        service = world.shop.create(kinds.SERVICE, "cache", spec={})
        await world.settle(300)
        await log_for(world, pod, 60, REFUSED)
        write(world.shop, service, "kubectl-patch", **{"f:spec": {"f:ports": {'k:{"port":80}': {"f:targetPort": {}}}}})
        await world.settle(600)
        await arrive(world)
        assert told(world) == [
            (
                "≤300",
                "cache",
                "may have been changed at this time: the trouble that began here stopped after its last write",
            ),
            ("300", "web", "error: cannot reach the cache"),
            ("360", "cache", "written (likely ports.targetPort) by kubectl-patch"),
        ]


async def test_after_the_launch_each_write_to_a_neighbour_is_told_and_a_status_is_none():
    async with a_world() as world:
        world.shop.deployment()
        service = world.shop.create(kinds.SERVICE, "web", spec={})
        await arrive(world)
        await world.settle(100)
        world.shop.update(service, status={"loadBalancer": {}})
        await world.settle(100)
        write(world.shop, service, "kubectl-edit", **{"f:spec": {"f:type": {}}})
        world.shop.update(service, spec={"type": "NodePort"})
        await world.settle(100)
        policy = world.shop.create(kinds.NETWORK_POLICY, "deny", spec={"podSelector": {}})
        await world.settle(100)
        world.shop.delete(policy)
        await world.settle(5)
        assert told(world) == [
            ("200", "web", "written (likely type) by kubectl-edit"),
            ("300", "deny", "created"),
            ("400", "deny", "deleted"),
        ]


async def test_a_list_that_fails_is_tried_again_and_one_that_is_denied_is_said():
    async with a_world() as world, Served(world.shop).running() as served:
        served.create("api", answers())
        await world.settle(100)
        served.ship("api", answers())
        await world.settle(10)
        world.cluster.forbid("networkpolicies")
        world.cluster.serve(kinds.QUOTA)
        world.shop.create(kinds.QUOTA, "small")
        world.cluster.failures["list", "resourcequotas"] = errors.ServerFailure("etcd is slow")
        await arrive(world)
        assert told(world, Sort.REVISION, Sort.WRITE) == [("100", "api", "revision 2: image api:1 → 2")]
        del world.cluster.failures["list", "resourcequotas"]
        await world.settle(5)
        assert told(world, Sort.WRITE) == [("110", "small", "created")]
        [note] = [note.message for note in world.session.events.notes if note.feature == "the last hour"]
        assert note.endswith("your role does not allow it: networkpolicies.")


async def requests_for(workloads):
    async with a_world() as world:
        for number in range(workloads):
            deployment, _, crashes, _ = world.shop.deployment(f"web{number}", pods=2)
            world.shop.revision(deployment, 2)
            world.shop.create(kinds.CONFIG_MAP, f"web{number}")
            world.shop.warn(crashes, "Unhealthy", "Liveness probe failed")
            world.shop.crash(crashes, "FATAL no cache")
        await world.watch()
        world.cluster.requests.clear()
        audience, gaps = Audience((), takes_all=True), Gaps()
        parts = recall(world.engine, Place("test", "shop"), audience, gaps, period=timedelta(hours=1), with_logs=True)
        found = [each.sort async for part in parts for each in part if not each.is_of_the_install]
        assert found.count(Sort.CRASH) == found.count(Sort.WARNING) == found.count(Sort.REVISION) == workloads
        assert (gaps.unread_crashes, gaps.unread_workloads) == (workloads - 10, workloads - 24)
        return world.cluster.requests.total()


async def test_three_hundred_workloads_take_as_many_requests_as_thirty():
    assert await requests_for(300) == await requests_for(30) < 60


async def test_the_deletion_of_a_policy_concerns_the_workloads_that_it_had_selected():
    async with a_world() as world, Served(world.shop).running() as served:
        served.create("api", answers())
        policy = world.shop.create(kinds.NETWORK_POLICY, "deny", spec={"podSelector": {}})
        await world.settle(100)
        await arrive(world)
        world.shop.delete(policy)
        await world.settle(5)
        assert world.session.event_history.latest_changes[uid(served.controllers["api"].deployment)].detail == "deleted"


async def test_a_rollback_and_a_scaling_to_zero_that_are_watched_have_their_own_times():
    async with a_world() as world, Served(world.shop).running() as served:
        served.create("api", answers())
        await arrive(world)
        for version in (2, 1):
            await world.settle(100)
            served.ship("api", answers(), version)
        await world.settle(100)
        world.shop.update(served.controllers["api"].deployment, spec={"replicas": 0})
        await world.settle(5)
        assert told(world, Sort.REVISION, Sort.WRITE) == [
            ("100", "api", "revision 2: image api:1 → 2"),
            ("200", "api", "revision 3: back to an earlier revision: image api:2 → 1"),
            ("300", "api", "scaled to 0"),
        ]


@pytest.mark.parametrize("is_deleted", [False, True])
async def test_the_failures_of_a_cron_job_s_runs_are_one_entry_though_the_jobs_are_gone(is_deleted):
    async with a_world() as world:
        nightly = world.shop.create(kinds.CRON_JOB, "sync", spec={})
        for minute in range(3):
            await world.settle(60)
            job = world.shop.create(kinds.JOB, f"sync-2981000{minute}", nightly)
            world.shop.warn(job, "BackoffLimitExceeded", "Job has reached the specified backoff limit")
            world.shop.delete(job)
        if is_deleted:
            world.shop.delete(nightly)
        await arrive(world)
        [entry] = timeline_of(news_in(world))
        assert (entry.count, entry.time) == (3, START + timedelta(minutes=1))
        assert entry.told.subject.specs == (() if is_deleted else ("sync",))


async def test_the_crash_of_a_cron_job_s_latest_run_stands_at_its_first_failure():
    async with a_world() as world:
        nightly = world.shop.create(kinds.CRON_JOB, "sync", spec={})
        await world.settle(60)
        first = world.shop.create(kinds.JOB, "sync-29810000", nightly)
        world.shop.warn(first, "BackoffLimitExceeded", "Job has reached the specified backoff limit")
        world.shop.delete(first)
        await world.settle(240)
        pod = world.shop.pod("sync-29810004-x2k4q", world.shop.create(kinds.JOB, "sync-29810004", nightly))
        world.shop.start(pod)
        world.shop.crash(pod, "FATAL no warehouse")
        await arrive(world)
        assert [entry[0] for entry in told(world, Sort.CRASH)] == ["≤60"]


async def test_a_policy_is_of_the_install_only_if_it_came_with_it():
    async with a_world() as world:
        world.shop.create(kinds.NETWORK_POLICY, "allow", spec={})
        world.shop.deployment()
        await world.settle(20)
        world.shop.create(kinds.NETWORK_POLICY, "deny", spec={})
        await arrive(world)
        assert told(world) == [("20", "deny", "created")]


@pytest.mark.parametrize("absence", ["another namespace", "an outage"])
async def test_what_changed_while_it_did_not_look_is_there_afterwards(absence):
    async with a_world() as world, Served(world.shop).running() as served:
        served.create("api", answers())
        await arrive(world)
        await world.settle(100)
        served.ship("api", answers(), 2)
        await world.settle(100)
        if absence == "an outage":
            world.cluster.go_offline()
        else:
            world.session.workspace.move(None, "other")
        await world.settle(100)
        served.ship("api", answers(), 3)
        await world.settle(100)
        if absence == "an outage":
            world.cluster.go_online()
        else:
            world.session.workspace.move(None, "shop")
        await world.settle(60)
        assert told(world, Sort.REVISION) == [
            ("100", "api", "revision 2: image api:1 → 2"),
            ("300", "api", "revision 3: image api:2 → 3"),
        ]


async def test_the_keys_that_were_seen_to_change_go_before_those_that_the_writer_owns():
    async with a_world() as world:
        settings = world.shop.create(kinds.CONFIG_MAP, "settings", data={"DATABASE": "a", "MODE": "fast"})
        world.options["targets"] = Targets(specs=(spec("configmap/settings"),))
        world.engine.follow_configuration()
        await arrive(world)
        await world.settle(100)
        write(world.shop, settings, "kubectl-patch", **{"f:data": {"f:DATABASE": {}, "f:MODE": {}}})
        world.shop.update(settings, data={"DATABASE": "a", "MODE": "slow"})
        await world.settle(5)
        assert told(world) == [("100", "settings", "MODE fast → slow by kubectl-patch")]


async def test_after_an_outage_a_scaling_is_not_dated_and_only_the_errors_that_began_meanwhile_are_new():
    async with a_world() as world:
        *_, pod = world.shop.deployment()
        idle, *_ = world.shop.deployment("idle")
        await world.settle(100)
        await log_for(world, pod, 60, REFUSED)
        await arrive(world)
        world.cluster.go_offline()
        await log_for(world, pod, 140, REFUSED)
        world.shop.update(idle, spec={"replicas": 0})
        await log_for(world, pod, 60, "ERROR the queue is full")
        world.cluster.go_online()
        await world.settle(60)
        assert [(time, words) for time, _, words in told(world, Sort.ERROR)] == [
            ("100", "error: cannot reach the cache"),
            ("300", "error: the queue is full"),
        ]
        assert [(time[0], words) for time, _, words in told(world, Sort.WRITE)] == [("≤", "scaled to 0")]
