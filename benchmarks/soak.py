"""Ten minutes: seeded chaos on the real cluster, while a flooded dashboard's memory is sampled."""

import asyncio
import os
import random
import threading
import time
from pathlib import Path

from benchmarks.flood import check_keeping_up, flooded
from benchmarks.rig import mebibytes, report
from kdtui.cluster.kube.contexts import KubeContexts
from kdtui.cluster.protocol import Console
from kdtui.discovery.engine import Engine
from kdtui.model.logs import LogOptions, message_of
from kdtui.model.spec import AutoSpecs
from kdtui.model.time import system_clock
from tests.support.kube import Kube
from tests.support.waiting import eventually
from tests.support.world import spec

SECONDS = 600
COUNTER = "i=0; while :; do i=$((i+1)); echo $i; sleep 0.2; done"


def ten_minutes(rig):
    samples = []

    def sample(terminal):
        for _ in range(10):
            terminal.idle(SECONDS / 10)
            samples.append(mebibytes(terminal.process.pid, "VmRSS"))

    with flooded("both") as terminal, Kube(rig.cluster) as kube:
        (sampler := threading.Thread(target=sample, args=[terminal])).start()
        steps = asyncio.run(chaos(kube))
        sampler.join()
        terminal.idle(2)
        check_keeping_up(terminal, 5000)
    report("Memory after ten minutes of churn and logs", "MiB", samples[-1], "after three", samples[2])
    report("Chaos on the real cluster, ending equal to a fresh list with nothing left over", "steps", steps)


def sockets():
    return sum(
        os.path.realpath(link).rpartition("/")[2].startswith("socket:") for link in Path("/proc/self/fd").iterdir()
    )


def disturb(kube, rng):
    app = f"deploy/{rng.choice('ab')}"
    match rng.choice(["scale", "scale", "restart", "delete", "cut", "stall", "offline", "online", "online"]):
        case "scale":
            kube.kubectl("scale", app, f"--replicas={rng.randint(0, 3)}")
        case "restart":
            kube.kubectl("rollout", "restart", app, check=False)
        case "delete":
            kube.kubectl("delete", "pods", "-l", f"app={app[-1]}", "--wait=false")
        case fault:
            kube.cluster.fault(fault)


async def chaos(kube):
    kube.apply(kube.pod("steady", COUNTER), *(kube.workload("Deployment", name, COUNTER) for name in "ab"))
    rng, tasks, open_sockets, counted = random.Random(1), asyncio.all_tasks(), sockets(), []
    place = {"namespace": kube.namespace}
    choices = [
        spec("deploy/a", name="x", **place),
        spec(select="app=b", name="y", **place),
        spec(select=[""], name="z", namespace="*"),
    ]

    async def sink(batch):
        counted.extend(map(message_of, batch.lines if batch.subject.ref.name == "steady" else ()))

    engine = Engine(KubeContexts(None, Console(), system_clock, current="flaky"), system_clock)
    engine.stream_logs(sink, LogOptions())
    running, deadline, steps = asyncio.create_task(engine.run()), time.monotonic() + SECONDS, 0
    while time.monotonic() < deadline:
        engine.set_specs(rng.sample(choices, rng.randint(0, 3)), AutoSpecs(namespace=kube.namespace))
        await asyncio.to_thread(disturb, kube, rng)
        await asyncio.sleep(rng.uniform(0, 6))
        steps += 1
    kube.cluster.fault("online")
    engine.set_specs([], AutoSpecs(namespace=kube.namespace))

    def agrees():
        ours = {it.node.ref.uid for status in engine.statuses() for it in status.pods if not it.node.entry.deleted}
        return ours == {pod["metadata"]["uid"] for pod in kube.get("pods")["items"]} and len(counted) > SECONDS * 4

    await eventually(agrees)
    assert counted == [str(number + 1) for number in range(len(counted))]
    engine.set_specs([])
    await eventually(lambda: len(asyncio.all_tasks() - tasks) == 2 and sockets() == open_sockets, seconds=330)
    running.cancel()
    return steps
