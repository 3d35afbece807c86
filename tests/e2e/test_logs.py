import os
import re
import subprocess

import pytest

from tests.support.command import KDTUI
from tests.support.waiting import until

COUNTER = "i=0; while :; do i=$((i+1)); echo $i; sleep 0.02; done"


def is_a_count(lines):
    return lines == [str(number) for number in range(1, len(lines) + 1)]


@pytest.mark.timeout(300)
def test_every_line_arrives_once_and_the_screen_is_honest_through_each_fault(kube):
    kube.cluster.need_local()
    kube.apply(kube.pod("counter", COUNTER), kube.pod("same", "for i in 1 2 3 4 5; do echo same; done; sleep 999"))
    logs = kube.start("logs", "--match", ".", "-o", "json", context="flaky")
    terminal = kube.dashboard("--match", "same|doomed", context="flaky")

    def lines(pod):
        return [record["message"] for record in logs.records() if record["pod"] == pod]

    def caught_up():
        latest = until(lambda: kube.kubectl("logs", "counter", "--tail=1", check=False).strip())
        logs.until(lambda: len(lines("counter")) > int(latest) + 10)
        terminal.shows("● live")

    caught_up()
    for fault in ("cut", "cut", "cut", "stall", "restart-apiserver"):
        kube.cluster.fault(fault)
        caught_up()
    kube.apply(kube.pod("doomed", "sleep 999"))
    terminal.shows("doomed")
    kube.cluster.fault("offline")
    try:
        terminal.shows("stale since", "unreachable", "same")
        kube.kubectl("delete", "pod", "doomed")
    finally:
        kube.cluster.fault("online")
    caught_up()
    terminal.until(lambda screen: not re.search("doomed +(Running|Pending|Container)", screen))
    assert is_a_count(lines("counter"))
    assert lines("same") == ["same"] * 5
    assert "counter app: gap" not in logs.stderr


def test_each_run_of_a_short_lived_container_appears_once_beside_a_steady_one(kube):
    logs = kube.start("logs", "-l", "app=pair", "-o", "json")
    logs.until(lambda: "No pod matches" in logs.stderr)
    blink = kube.container(
        "echo run >> /state/runs; wc -l < /state/runs; exit 1",
        "blink",
        volumeMounts=[{"name": "state", "mountPath": "/state"}],
    )
    kube.apply(kube.pod("pair", [blink, kube.container(COUNTER, "steady")], volumes=[{"name": "state"}]))

    def lines(container):
        return [record["message"] for record in logs.records() if record["container"] == container]

    logs.until(lambda: len(lines("blink")) >= 3)
    assert is_a_count(lines("blink"))
    assert is_a_count(lines("steady"))
    assert ("exit 1 (Error)" in logs.stderr, "restarted (2)" in logs.stderr, "gap" in logs.stderr) == (
        True,
        True,
        False,
    )


def test_starting_during_a_crash_loop_shows_the_dead_run_of_any_container(kube):
    script = "echo no such tool >&2; exit 127"
    kube.apply(kube.pod("main", script), kube.pod("init", "true", initContainers=[kube.container(script, "setup")]))
    until(lambda: len(re.findall(r"(Error|CrashLoopBackOff) +[1-9]", kube.kubectl("get", "pods"))) == 2)
    logs = kube.start("logs")
    logs.until(lambda: {"main app no such tool", "init setup no such tool"} <= set(logs.lines))
    logs.until(lambda: "setup ended: exit 127" in logs.stderr and "app ended: exit 127" in logs.stderr)


def test_a_burst_into_a_slow_pipe_loses_nothing_and_a_closed_pipe_ends_quietly(kube):
    kube.apply(kube.pod("burst", "seq 1 100000; sleep 999"))
    command = [KDTUI, "logs", "pod/burst", "-o", "raw", "--only-log-lines", *kube.flags()]
    kube.await_pod("burst")
    with subprocess.Popen(
        command, env=os.environ | kube.environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0
    ) as process:
        lines = [process.stdout.readline().decode().strip() for _ in range(100_000)]  # A byte at a time.
        process.stdout.close()
        kube.kubectl("exec", "burst", "--", "sh", "-c", "echo more > /proc/1/fd/1")
        assert (process.wait(60), process.stderr.read()) == (0, b"")
    assert is_a_count(lines)


def test_long_odd_and_unterminated_lines_pass_whole(kube):
    script = r"head -c 3000000 /dev/zero | tr '\0' x; echo; printf '\377 [red]x \033]0;t\007\n'; sleep 1; printf end"
    kube.apply(kube.pod("odd", script, restartPolicy="Never"))
    kube.await_pod("odd", "Succeeded")
    done = kube.run("logs", "pod/odd", "--no-follow")
    assert done.stdout.splitlines() == ["odd app " + "x" * 3_000_000, "odd app \ufffd [red]x ", "odd app end"]


def test_what_rotation_took_during_an_outage_is_a_marked_gap(kube):
    kube.cluster.need_local()
    flood = "yes $(head -c 1000 /dev/zero | tr '\\0' x) | head -n 11000"
    wait_for = "until [ -e /tmp/{} ]; do sleep 0.1; done".format
    kube.apply(kube.pod("loud", f"echo before; {wait_for('flood')}; {flood}; {wait_for('end')}; echo after; sleep 999"))
    logs = kube.start("logs", "pod/loud", "-o", "raw", "-e", "xxx", context="flaky")
    logs.until(lambda: logs.lines == ["before"])
    kube.cluster.fault("offline")
    try:
        kube.kubectl("exec", "loud", "--", "touch", "/tmp/flood")
        until(lambda: not kube.kubectl("logs", "loud", "--limit-bytes=10").startswith("before"))
        kube.kubectl("exec", "loud", "--", "touch", "/tmp/end")
    finally:
        kube.cluster.fault("online")
    logs.until(lambda: logs.lines == ["before", "after"] and "gap: lines may be missing" in logs.stderr)
