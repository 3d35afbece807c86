"""What recording costs on the real cluster, and how quickly a long recording opens and seeks."""

import asyncio
import gzip
import subprocess
import time
from contextlib import ExitStack
from itertools import count, cycle
from pathlib import Path
from statistics import median

import looptime

from benchmarks.rig import Watched, cpu_seconds, report
from kdtui.cluster.memory.controller import DeploymentController
from kdtui.model.kubernetes import kinds
from kdtui.model.logs.lines import LogOptions, stamp_of
from tests.support.kube import Kube
from tests.support.world import a_world, virtual_clock

RECORD = '{"level":"info","msg":"request served","n":&}'
CHATTER = f"while :; do seq 20 | sed 's/.*/{RECORD}/'; sleep 0.2; done"
LINE = b'%s {"level":"info","msg":"request served","method":"GET","path":"/cart","status":200,"n":%d}'
HOUR = 3600
LINES = 1_000_000
SECONDS_BETWEEN_ROLLOUTS = 180


def cost(rig):
    """Two dashboards watch the same rollouts at once, and one of them records."""
    with Kube(rig.cluster) as kube, ExitStack() as stack:
        for name in "ab":
            kube.apply(kube.workload("Deployment", name, CHATTER, spec={"replicas": 4}))
            kube.await_rollout(f"deploy/{name}")
        both = [stack.enter_context(Watched([*kube.flags(), *flags])) for flags in (["--record", "cost.gz"], [])]
        for terminal in both:
            terminal.sees("request served")
        before = [cpu_seconds(terminal.process.pid) for terminal in both]
        for name in "abab":
            kube.kubectl("rollout", "restart", f"deploy/{name}")
            for _, terminal in zip(range(300), cycle(both)):
                terminal.idle(0.05)
        recording, plain = (cpu_seconds(each.process.pid) - start for each, start in zip(both, before, strict=True))
        both[0].press("q")
        both[0].exit_code()
    assert gzip.decompress(Path("cost.gz").read_bytes()).count(b"request served") > 20_000
    report("A minute of rollouts and logs, recorded: CPU", "s", recording, "not recorded", plain)


async def record_an_hour(path):
    async def discard(batch):
        pass

    async with a_world(record=path, logs=LogOptions(most_on_a_node=None), log_sink=discard) as world:
        shop, serials, written = world.shop, count(), 0
        controllers = []
        for name in (f"app{number}" for number in range(10)):
            template = {
                "metadata": {"labels": {"app": name}},
                "spec": {"containers": [{"name": "app", "image": "app:0"}]},
            }
            spec = {"replicas": 5, "selector": {"matchLabels": {"app": name}}, "template": template}
            shop.create(kinds.DEPLOYMENT, name, metadata={"generation": 1}, spec=spec)
            controllers.append(DeploymentController(shop, name, lambda size: f"{next(serials):0{size}}"))
        world.engine.show_neighbours()
        await world.start()
        for second in range(1, HOUR + 1):
            if second % SECONDS_BETWEEN_ROLLOUTS == SECONDS_BETWEEN_ROLLOUTS // 2:
                deployment = controllers[second // SECONDS_BETWEEN_ROLLOUTS % 10].deployment
                deployment["spec"]["template"]["spec"]["containers"][0]["image"] = f"app:{second}"
                shop.update(deployment, metadata={"generation": second})
            for controller in controllers if second < 5 or 0 <= second % SECONDS_BETWEEN_ROLLOUTS - 90 < 20 else ():
                await _move(world, controller)
            pods, stamp = [pod for each in controllers for pod in each.pods], stamp_of(virtual_clock())
            for index, pod in enumerate(pods):
                share = (LINES * second // HOUR - written) // (len(pods) - index)
                shop.run_log(pod).write([LINE % (stamp, number) for number in range(written, written + share)])
                shop.run_log(pod).rotate(keep=100)
                written += share
            await asyncio.sleep(1)


async def _move(world, controller):
    before = controller.pods
    made = controller.reconcile()
    for pod in (pod for pod in before if pod not in controller.pods):
        await asyncio.sleep(0.002)
        world.shop.exit(pod, 0, final=True)
        await asyncio.sleep(0.002)
        world.shop.delete(pod)
    for pod in made:
        await asyncio.sleep(0.002)
        world.shop.start(pod)


def _sees_the_end(terminal):
    return max(terminal.sees("revision 3 · app:1890"), terminal.sees(r"n=99\d{4}"))


def _seconds_to_unpack(path):
    start = time.monotonic()
    unpacked = subprocess.check_output(["gzip", "-dc", path])
    seconds = time.monotonic() - start
    assert unpacked.count(b"request served") >= LINES
    return seconds


def an_hour(rig):
    path = "hour.gz"
    if not Path(path).exists():
        with asyncio.Runner(
            loop_factory=lambda: looptime.patch_event_loop(asyncio.new_event_loop(), _enabled=True)
        ) as runner:
            runner.run(record_an_hour(path))
    unpackings, openings, seeks = [], [], []
    for _ in range(5):
        unpackings.append(_seconds_to_unpack(path))
        start = time.monotonic()
        with Watched(["--replay", path]) as terminal:
            openings.append(_sees_the_end(terminal) - start)
            for _ in range(3):
                terminal.press("(")
                terminal.sees("app:0")
                terminal.idle(0.5)
                start = time.monotonic()
                terminal.press(")")
                seeks.append(_sees_the_end(terminal) - start)
                terminal.idle(0.5)
    unpacking = median(unpackings)
    report("An hour with 50 pods and a million lines: launch to its end", "s", median(openings), "gzip -d", unpacking)
    report("The same: a seek from its start to its end", "s", median(seeks), "gzip -d", unpacking)
