"""Arriving after an incident, on a real cluster."""

import json
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.support.command import kdtui
from tests.support.waiting import until

CACHE = '[ $MODE = good ] || { echo "FATAL unknown mode"; exit 1; }; httpd -f -p 80 -h /bin'
WORKER = """
until nc cache 80 </dev/null; do sleep 1; done; echo up
while nc cache 80 </dev/null; do sleep 1; done; echo FATAL no cache; exit 1
"""


def with_mode(workload, mode):
    workload["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": "MODE", "value": mode}]
    return workload


def timeline(kube, *words, **options):
    done = kube.run("history", "-o", "json", *words, **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["timeline"]


def test_a_bad_rollout_that_was_put_right_comes_before_its_victim_everywhere(kube):
    cache = with_mode(kube.workload("Deployment", "cache", CACHE), "good")
    cache["spec"]["strategy"] = {"type": "Recreate"}
    ports = {"selector": cache["spec"]["selector"]["matchLabels"], "ports": [{"port": 80}]}
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "cache"}, "spec": ports}
    kube.apply(cache, service, kube.workload("Deployment", "worker", WORKER))
    until(lambda: "up" in kube.kubectl("logs", "deploy/worker", check=False).split())
    kube.kubectl("set", "env", "deploy/cache", "MODE=bad")
    until(
        lambda: (
            "Back-off" in kube.kubectl("get", "events")
            and "FATAL" in kube.kubectl("logs", "-p", "deploy/worker", check=False)
        )
    )
    kube.kubectl("set", "env", "deploy/cache", "MODE=good")
    kube.await_rollout("deploy/cache")
    kube.await_rollout("deploy/worker")

    story = (
        r"cache.*MODE good → bad(.*\n)+.*worker.*FATAL no cache(.*\n)+.*cache.*back to revision 1: env MODE bad → good"
    )
    assert re.search(story, kube.run("history").stdout)
    assert re.search(story, kube.run("history", "deploy/worker", "deploy/cache").stdout)
    assert {each["type"] for each in timeline(kube)} == {"revision", "write", "crash", "warning"}
    assert [each for each in timeline(kube, "deploy/worker", "--since=1h") if "cache" in each["name"]] == []
    kube.dashboard().shows("cache revision 2", "cache revision 3", "BackOff", "ago: back to revision 1")
    why = kube.run("why", "--record", "late")
    assert (why.returncode, "back to revision 1" in why.stdout.splitlines()[-1]) == (0, True)
    assert re.search(story, kdtui("history", "--replay", "late").stdout)


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet"])
def test_a_rollback_has_its_own_time_and_not_that_of_the_revision_that_it_brings_back(kube, kind):
    kube.apply(with_mode(kube.workload(kind, "web", "sleep 3600"), "good"))
    kube.kubectl("rollout", "status", f"{kind}/web")
    made = datetime.now(UTC)
    kube.kubectl("set", "env", f"{kind}/web", "MODE=other")
    kube.kubectl("rollout", "status", f"{kind}/web")
    until(lambda: datetime.now(UTC) > made + timedelta(seconds=8))
    undone = datetime.now(UTC)
    kube.kubectl("rollout", "undo", f"{kind}/web")
    kube.kubectl("rollout", "status", f"{kind}/web")
    *_, last = [each for each in timeline(kube) if each["type"] == "revision"]
    assert (last["dated"], "MODE other → good" in last["message"]) == (True, True)
    assert datetime.fromisoformat(last["time"]) > undone - timedelta(seconds=2)


def test_a_write_names_its_tool_and_no_secret(kube):
    kube.kubectl("create", "secret", "generic", "db", "--from-literal=password=swordfish")
    created = datetime.now(UTC)
    until(lambda: datetime.now(UTC) > created + timedelta(seconds=1))
    kube.kubectl("patch", "secret", "db", "-p", '{"stringData": {"password": "marlinspike"}}')
    assert [(each["type"], each["message"]) for each in timeline(kube)] == [
        ("config", "created by kubectl-create"),
        ("config", "written (likely password) by kubectl-patch"),
    ]


def test_why_points_to_the_failure_in_a_recording_that_ends_well(kube):
    def apply(mode, *flags):
        Path("app.json").write_text(json.dumps(with_mode(kube.workload("Deployment", "web", CACHE), mode)))
        return kube.start("apply", "-f", "app.json", "--wait", "--settle=1s", *flags).exit_code()

    assert (apply("good"), apply("bad", "--rollback", "--record", "deploy.jsonl.gz")) == (0, 1)
    at_the_end = kdtui("why", "--replay", "deploy.jsonl.gz")
    [moment] = re.findall(r"--at (\S+) .* the wait gave up", at_the_end.stdout)
    then = kdtui("why", "--replay", "deploy.jsonl.gz", "--at", moment)
    assert (at_the_end.returncode, then.returncode, "unknown mode" in then.stdout) == (0, 1, True)


def test_a_replay_has_each_write_once_with_its_writer_and_only_what_it_is_asked_about(kube):
    kube.kubectl("create", "configmap", "settings", "--from-literal=MODE=fast", "--from-literal=OLD=1")
    web = kube.workload("Deployment", "web", "sleep 3600")
    web["spec"]["template"]["spec"]["containers"][0]["envFrom"] = [{"configMapRef": {"name": "settings"}}]
    kube.apply(web, kube.workload("Deployment", "other", "sleep 3600"))
    kube.await_rollout("deploy/web")
    events = kube.start("events", "--record", "events.jsonl.gz")

    def recorded():
        return kdtui("history", "--replay", "events.jsonl.gz").stdout

    def after_a_new_second(*words):
        now = datetime.now(UTC)
        until(lambda: datetime.now(UTC) > now + timedelta(seconds=1))
        kube.kubectl(*words)

    until(lambda: "Deployment/other" in recorded())
    after_a_new_second("set", "env", "deploy/web", "SIZE=2")
    until(lambda: "revision 2 by kubectl-set" in recorded())
    after_a_new_second("patch", "configmap", "settings", "--field-manager=carol", "-p", '{"data": {"MODE": "slow"}}')
    until(lambda: "MODE changed by carol" in recorded())
    after_a_new_second("patch", "configmap", "settings", "--type=json", "-p", '[{"op": "remove", "path": "/data/OLD"}]')
    until(lambda: "OLD removed" in recorded())
    events.process.terminate()
    events.exit_code()

    replayed = kdtui("events", "--replay", "events.jsonl.gz", "deploy/web").stdout
    assert (replayed.count("MODE"), "Deployment/web" in replayed, "other" in replayed) == (1, True, False)


def test_one_who_arrives_while_recreate_stops_the_old_pods_is_told_when_it_began(kube):
    web = with_mode(kube.workload("Deployment", "web", "sleep 3600"), "good")
    web["spec"]["strategy"] = {"type": "Recreate"}
    web["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = 12
    kube.apply(web)
    kube.await_rollout("deploy/web")
    made = datetime.now(UTC)
    until(lambda: datetime.now(UTC) > made + timedelta(seconds=4))
    kube.kubectl("set", "env", "deploy/web", "MODE=other")
    written = datetime.now(UTC)
    events = kube.start("events", "-o", "json", "--record", "events.jsonl.gz")
    assert "scaled" not in kube.run("history").stdout
    [change] = events.until(lambda: events.records("change"))
    assert datetime.fromisoformat(change["time"]) <= written
    until(lambda: "revision 2 by kubectl-set" in kdtui("history", "--replay", "events.jsonl.gz").stdout)
    assert "scaled" not in kdtui("history", "--replay", "events.jsonl.gz").stdout
