"""`kdtui logs` beside stern and kubectl."""

import os
import re
import subprocess
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from benchmarks.rig import report
from tests.support.command import KDTUI
from tests.support.kube import Kube
from tests.support.waiting import until

PODS, LINES = 8, 60_000
RECORD = '{"level":"info","msg":"request served","path":"/cart","n":&}'


def cpu(rig):
    with Kube(rig.cluster) as kube:
        names = [f"talker-{number}" for number in range(PODS)]
        kube.apply(
            *(kube.pod(name, f"seq 1 {LINES} | sed 's|.*|{RECORD}|'; sleep 999", {"app": "talker"}) for name in names)
        )
        for name in names:
            until(lambda name=name: f":{LINES}}}" in kube.kubectl("logs", name, "--tail=1", check=False))
        commands = {
            "kdtui": [KDTUI, "logs", "--no-follow"],
            "stern": [rig.stern, "--no-follow"],
            "kubectl": [rig.cluster.kubectl, "logs", "--tail=-1", "--prefix"],
        }
        rounds = [
            {tool: _cpu_of([*words, "-l", "app=talker", *kube.flags()]) for tool, words in commands.items()}
            for _ in range(3)
        ]
        seconds = {tool: median(each[tool] for each in rounds) for tool in commands}
        for peer in ("stern", "kubectl"):
            report(f"`logs --no-follow`, {PODS * LINES:,} lines: CPU", "s", seconds["kdtui"], peer, seconds[peer])


def _cpu_of(command):
    with Path("out").open("w+b") as out:
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=out, stderr=subprocess.DEVNULL).pid, 0)
        out.seek(0)
        numbers = defaultdict(list)
        for pod, number in re.findall(rb'(talker-\d).*"n":(\d+)', out.read()):
            numbers[pod].append(int(number))
        assert (status, list(numbers.values())) == (0, [list(range(1, LINES + 1))] * PODS), command
    return usage.ru_utime + usage.ru_stime


def stall(rig):
    with Kube(rig.cluster) as kube:
        kube.apply(kube.pod("counter", "i=0; while :; do i=$((i+1)); echo $i; sleep 0.1; done"))
        logs, delays = kube.start("logs", "pod/counter", "-o", "raw", context="flaky"), []
        for _ in range(3):
            logs.until(lambda: logs.lines)
            rig.cluster.fault("stall")
            start, count = time.monotonic(), len(logs.lines)
            logs.until(lambda count=count: len(logs.lines) > count + 10)
            delays.append(time.monotonic() - start)
        assert (lines := logs.lines) == [str(number + 1) for number in range(len(lines))]
        report("Logs catch up after a silent stall, worst of 3", "s", max(delays))
