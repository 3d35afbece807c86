"""What an idle dashboard downloads, beside k9s and stern."""

import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks.rig import Watched, report
from tests.support.kube import Kube
from tests.support.waiting import until

PODS, LINES = 20, 600
DASHBOARD_TAIL = 500
IDLE_SECONDS = 120
SETTLE_SECONDS = 2  # Less than the silence after which kdtui first looks into a log.
RECORD = (
    '{"level":"info","logger":"bootstrap","msg":"registered a route and warmed its cache",'
    '"path":"/api/v1/catalogue/items","handler":"catalogue.ListItems","n":&}'
)


def downloaded(rig):
    with Kube(rig.cluster) as kube, ExitStack() as running:
        # On a signal, each pod says one more line.
        script = f"trap 'echo awake' TERM; seq 1 {LINES} | sed 's|.*|{RECORD}|'; while :; do sleep 999 & wait; done"
        names = [f"quiet-{number:02}" for number in range(PODS)]
        kube.apply(*(kube.pod(name, script, {"app": "quiet"}) for name in names))
        for name in names:
            until(lambda name=name: f":{LINES}}}" in kube.kubectl("logs", name, "--tail=1", check=False))
        meters = {tool: running.enter_context(rig.cluster.balancer()) for tool in ("kdtui", "k9s", "stern")}
        flags = {tool: ["--kubeconfig", str(meter.kubeconfig), "-n", kube.namespace] for tool, meter in meters.items()}

        kdtui = running.enter_context(Watched(["-l", "app=quiet", *flags["kdtui"]]))
        k9s = running.enter_context(Watched([*flags["k9s"], "--splashless", "-c", "pods"], program=rig.k9s))
        output = running.enter_context(Path("stern.out").open("wb"))
        stern = running.enter_context(subprocess.Popen([rig.stern, ".", *flags["stern"]], stdout=output, stderr=output))
        running.callback(stern.kill)
        k9s.sees(names[0])
        kdtui.sees("warmed")
        until(lambda: _idle([kdtui, k9s], 0.2) or meters["kdtui"].totals["down"] > PODS * DASHBOARD_TAIL * len(RECORD))
        until(lambda: _nudge(kube, names[0]) or Path("stern.out").read_text())
        until(lambda: Path("stern.out").read_text().count("bootstrap") == PODS * LINES)

        _idle([kdtui, k9s], SETTLE_SECONDS)
        before = {tool: meter.totals for tool, meter in meters.items()}
        _idle([kdtui, k9s], IDLE_SECONDS)
        after = {tool: meter.totals for tool, meter in meters.items()}
        kube.kubectl("exec", names[-1], "--", "kill", "1")
        kdtui.sees("awake", seconds=10)

        mebibytes = {tool: (after[tool]["down"] - before[tool]["down"]) / 2**20 for tool in meters}
        for peer in ("k9s", "stern"):
            work = f"Downloaded in two idle minutes, {PODS} silent pods"
            report(work, "MiB", mebibytes["kdtui"], peer, mebibytes[peer])
        report("Connections opened in them", "", after["kdtui"]["connections"] - before["kdtui"]["connections"])


def _nudge(kube, pod):
    """stern's watch asks for the most recent state, which with this etcd it gets only once some pod changes."""
    kube.kubectl("annotate", "--overwrite", f"pod/{pod}", f"nudged={time.monotonic()}")


def _idle(terminals, seconds):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        for terminal in terminals:
            terminal.idle(0.1)
