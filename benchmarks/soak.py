"""Ten minutes: seeded chaos on the real cluster, while a flooded dashboard's memory is sampled."""

import asyncio
import os
import random
import threading
import time
from pathlib import Path

from benchmarks.flood import check_keeping_up, flooded
from benchmarks.rig import mebibytes, report
from kdtui.model.logs.lines import LogOptions, message_of
from kdtui.model.spec import AutoSpecs
from kdtui.session.options import SessionOptions
from kdtui.session.session import Session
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
    rng, counted = random.Random(1), []
    place = {"namespace": kube.namespace}
    choices = [
        spec("deploy/a", name="x", **place),
        spec(select="app=b", name="y", **place),
        spec(select=[""], name="z", namespace="*"),
    ]

    async def sink(batch):
        counted.extend(map(message_of, batch.lines if batch.subject.ref.name == "steady" else ()))

    def agrees():
        ours = {it.node.ref.uid for status in engine.statuses() for it in status.pods if not it.node.entry.deleted}
        return ours == {pod["metadata"]["uid"] for pod in kube.get("pods")["items"]} and len(counted) > SECONDS * 4

    session = Session(SessionOptions(context="flaky", logs=LogOptions(), log_sink=sink, **place))
    engine, deadline, steps = session.engine, time.monotonic() + SECONDS, 0
    engine.set_specs([])
    async with session.running():
        await engine.synced.wait()
        tasks, open_sockets = asyncio.all_tasks(), sockets()
        while time.monotonic() < deadline:
            engine.set_specs(rng.sample(choices, rng.randint(0, 3)), AutoSpecs(**place))
            await asyncio.to_thread(disturb, kube, rng)
            await asyncio.sleep(rng.uniform(0, 6))
            steps += 1
        kube.cluster.fault("online")
        engine.set_specs([], AutoSpecs(**place))
        await eventually(agrees)
        assert counted == [str(number + 1) for number in range(len(counted))]
        engine.set_specs([])
        # The one task that remains is the cluster's reconciler.
        await eventually(lambda: len(asyncio.all_tasks() - tasks) == 1 and sockets() == open_sockets, seconds=330)
    return steps
