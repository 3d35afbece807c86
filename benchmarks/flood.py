"""Keys under load. Run as a program, it is the dashboard on an in-memory cluster that floods it."""

import asyncio
import json
import random
import sys
import time
from itertools import count, cycle
from pathlib import Path
from statistics import quantiles

from benchmarks.rig import Watched, report
from kdtui.cli.main import launching
from kdtui.cluster.memory.cluster import MemoryCluster, MemoryContexts
from kdtui.cluster.memory.simulator import Simulator
from kdtui.model.events import Synced
from kdtui.model.kubernetes import kinds
from kdtui.model.logs.lines import stamp_of
from kdtui.model.time import system_clock

TICK = 0.02
TRACE = [b"Traceback (most recent call last):", b'  File "cart.py", line 7, in price', b"KeyError: 'coupon'"]
LOADS = {
    "lines": (4, 2, 100_000, 0),
    "errors": (4, 2, 100_000, 0),
    "changes": (50, 100, 0, 500),
    "both": (5, 10, 5000, 20),
}


def fill(simulator, deployments, replicas):
    pods = []
    for number in range(deployments):
        owner = simulator.create(kinds.DEPLOYMENT, f"app{number:02}", spec={"replicas": replicas})
        owner = simulator.create(kinds.REPLICA_SET, f"app{number:02}-1", owner, spec={"replicas": replicas})
        pods += [simulator.pod(f"app{number:02}-1-{index}", owner) for index in range(replicas)]
    for pod in pods:
        simulator.start(pod)
    return pods


def fill_with_canaries(simulator, deployments):
    """Each Deployment has a pod of each of two revisions, so that their errors are compared all the time."""
    pods = []
    for number in range(deployments):
        deployment = simulator.create(kinds.DEPLOYMENT, f"app{number:02}", spec={"replicas": 2})
        for revision in ("1", "2"):
            metadata = {"annotations": {"deployment.kubernetes.io/revision": revision}}
            owner = simulator.create(kinds.REPLICA_SET, f"app{number:02}-{revision}", deployment, metadata=metadata)
            pods.append(simulator.pod(f"app{number:02}-{revision}-0", owner, labels={"pod-template-hash": revision}))
            simulator.start(pods[-1])
    return pods


def with_errors(lines, stamp, pod):
    """A twentieth are 5xx answers. In the new revision a further twentieth are traces."""
    for index in range(0, len(lines) - 60, 60):
        lines[index : index + 3] = [b'%s {"level":"info","msg":"served","status":500,"id":%d}' % (stamp, index)] * 3
        if pod["metadata"]["labels"]["pod-template-hash"] == "2":
            lines[index + 30 : index + 33] = [b"%s %s" % (stamp, line) for line in TRACE]
    return lines


async def pour(simulator, pods, lines, changes, *, replace):
    """It keeps to the clock, so a slow dashboard gets larger bursts and not less work."""
    start, rng, sent, changed = time.monotonic(), random.Random(1), 0, 0
    for tick in count():
        await asyncio.sleep(TICK)
        elapsed, stamp = time.monotonic() - start, stamp_of(system_clock())
        for pod in rng.sample(pods, 4) if lines else ():
            numbers = range(sent, sent := sent + int(elapsed * lines - sent) // 3)
            log = simulator.run_log(pod)
            served = [b'%s {"level":"info","msg":"request served","n":%d}' % (stamp, number) for number in numbers]
            log.write(with_errors(served, stamp, pod) if pod["metadata"]["labels"] else served)
            log.rotate(keep=lines // 5)
        while changed < elapsed * changes:
            changed, pod = changed + 1, pods[index := rng.randrange(len(pods))]
            if replace:
                simulator.delete(pod)
                pods[index] = simulator.pod(f"new-{changed}")
                simulator.update(pods[index], metadata={"ownerReferences": pod["metadata"]["ownerReferences"]})
                simulator.start(pods[index])
            else:
                container = pod["status"]["containerStatuses"][0]
                container["ready"] ^= True
                simulator.update(pod, status={"conditions": [{"type": "Ready", "status": str(container["ready"])}]})
        if tick % 25 == 0:
            backlog = sum(queue.qsize() for queues in simulator.cluster._watchers.values() for queue in queues)
            Path("progress.new").write_text(json.dumps([(sent or changed) / elapsed, sent, backlog]))
            Path("progress.new").replace("progress")


def dashboard(load):
    with launching():
        from kdtui.session.options import FromContexts, SessionOptions
        from kdtui.ui.app import KdtuiApp

    deployments, replicas, *rates = LOADS[load]
    simulator = Simulator(MemoryCluster(), system_clock, "load")
    pods = fill_with_canaries(simulator, deployments) if load == "errors" else fill(simulator, deployments, replicas)
    app = KdtuiApp(SessionOptions(source=FromContexts(MemoryContexts({"load": simulator.cluster}, "load"))))

    def start_pouring(event):
        if isinstance(event, Synced):
            app.run_worker(pour(simulator, pods, *rates, replace=load == "both"))

    app.session.events.subscribe(start_pouring)
    app.run()


def flooded(load):
    return Watched(["-m", "benchmarks.flood", load], program=sys.executable)


def check_keeping_up(terminal, wanted):
    """The load is at its rate, changes do not pile up, and the screen shows lines and counts of this moment."""
    rate, sent, backlog = json.loads(Path("progress").read_text())
    assert rate > 0.95 * wanted, rate
    assert backlog < 500, backlog
    terminal.idle(0)
    terminal.sees(r"n=\d+ " if sent else r"All .*?\d+/5000", seconds=2)
    while sent and max(map(int, terminal.all(r"n=(\d+) "))) < sent:
        assert len(terminal.raw) < 2**17, "the log lags"
        terminal.read(1)


def keys(rig):
    for load, work, wanted in (
        ("lines", "100,000 log lines a second", 100_000),
        ("errors", "100,000 log lines a second, with four revisions worse", 100_000),
        ("changes", "500 pod changes a second", 500),
    ):
        with flooded(load) as terminal:
            terminal.sees("app00-1-0")
            terminal.idle(6)
            if load == "errors":
                terminal.sees("!4 ", seconds=60)
            delays, rng = [], random.Random(1)
            # Keys that redraw a whole pane: its title shows that they have taken effect.
            steps = cycle([("j", r"Logs · app\d\d"), ("k", "Logs · All")])
            for (key, text), _ in zip(steps, range(200), strict=False):
                terminal.idle(0.1 + rng.random() / 10)
                start = time.monotonic()
                terminal.press(key)
                delays.append(terminal.sees(text) - start)
            check_keeping_up(terminal, wanted)
            report(f"Key to repaint at {work}, 95th percentile", "ms", 1000 * quantiles(delays, n=20)[-1])


if __name__ == "__main__":
    dashboard(sys.argv[1])
