"""Ten times the size, on the in-memory cluster; and a large manifest."""

import asyncio
import gc
import os
import subprocess
import sys
import time
from statistics import median

import yaml

from benchmarks.flood import fill
from benchmarks.rig import ROOT, mebibytes, report
from kdtui.cli.main import launching
from kdtui.cluster.memory.cluster import MemoryCluster, MemoryContexts
from kdtui.cluster.memory.simulator import Simulator
from kdtui.config.manifests.loader import load_manifests
from kdtui.model.events import StatusChanged
from kdtui.model.time import system_clock
from kdtui.session.options import FromContexts, SessionOptions
from kdtui.session.session import Session

EVENTS = 2000
ROUNDS = 3


async def measure(specs):
    simulator = Simulator(MemoryCluster(), system_clock, "load")
    pods = fill(simulator, specs, 100)
    session = Session(SessionOptions(source=FromContexts(MemoryContexts({"load": simulator.cluster}, "load"))))
    engine, heard = session.engine, asyncio.Queue()
    gc.collect()
    gc.freeze()  # The server's objects are in this process only here, so the engine's collections leave them out.
    memory, start = mebibytes(os.getpid(), "VmRSS"), time.process_time()
    async with session.running():
        await engine.synced.wait()
        assert sum(len(status.pods) for status in engine.statuses()) == len(pods)
        sync, memory = time.process_time() - start, mebibytes(os.getpid(), "VmRSS") - memory
        session.events.subscribe(lambda event: heard.put_nowait(event) if isinstance(event, StatusChanged) else None)
        start = time.process_time()
        for pod in pods[:: len(pods) // EVENTS][:EVENTS]:
            simulator.begin_deleting(pod)
            engine.status((await heard.get()).subject.specs[0])  # As the repaint that follows would.
        print(sync, memory, 1e6 * (time.process_time() - start) / EVENTS)


def measured(specs):
    return list(map(float, subprocess.check_output([sys.executable, "-m", __name__, str(specs)]).split()))


def tenfold(rig):
    """The sizes take turns, so that a change in the machine's speed meets both."""
    small, large = [], []
    for _ in range(ROUNDS):
        small.append(measured(50))
        large.append(measured(500))
        small.append(measured(50))
    for column, (work, unit) in enumerate((("first sync", "s"), ("memory", "MiB"), ("one event", "µs"))):
        tenth, whole = (median(figures[column] for figures in runs) for runs in (small, large))
        report(f"50,000 pods in 500 specs: {work}", unit, whole, "a tenth of that", tenth)


def manifests(rig):
    shop = list(yaml.safe_load_all((ROOT / "tests/node/shop.yaml").read_text()))
    texts = [yaml.safe_dump(document | {"metadata": {"name": "NAME"}}) for document in shop]
    data = "---\n".join(texts[number % len(texts)].replace("NAME", f"o{number}") for number in range(5000)).encode()
    ours, theirs = [], []
    for _ in range(7):
        ours.append(_seconds_to_load(lambda: load_manifests([data]).documents))
        theirs.append(_seconds_to_load(lambda: list(yaml.load_all(data, yaml.CSafeLoader))))
    report("Loading 5,000 manifests", "s", median(ours), "PyYAML in C", median(theirs))


def _seconds_to_load(load):
    gc.collect()
    start = time.process_time()
    assert len(load()) == 5000
    return time.process_time() - start


if __name__ == "__main__":
    with launching():
        size = int(sys.argv[1])
    asyncio.run(measure(size))
