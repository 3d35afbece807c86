"""`make bench` runs them all; `make bench ARGS="logs forward"` runs some."""

import os
import platform
import sys
import tempfile
from contextlib import chdir

from benchmarks import apply, dashboard, flood, forward, growth, logs, quiet, recording, scale, soak
from benchmarks.rig import Rig
from tests.support.kube import connect

BENCHMARKS = {
    "launch": dashboard.near_and_far,
    "small": dashboard.small,
    "logs": logs.cpu,
    "stall": logs.stall,
    "quiet": quiet.downloaded,
    "forward": forward.compare,
    "forward-far": forward.from_afar,
    "apply": apply.compare,
    "record": recording.cost,
    "replay": recording.an_hour,
    "flood": flood.keys,
    "scale": scale.tenfold,
    "manifests": scale.manifests,
    "soak": soak.ten_minutes,
    "growth": growth.tenfold,
    "large": dashboard.large,  # Last, because 5,000 pods slow the cluster down.
}

if unknown := set(sys.argv[1:]) - BENCHMARKS.keys():
    sys.exit(f"There is no {', '.join(unknown)}. There are: {', '.join(BENCHMARKS)}.")
print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
print("| Work | kdtui | Peer | Ratio |\n|---|---|---|---|", flush=True)
with connect("local") as cluster, tempfile.TemporaryDirectory() as folder, chdir(folder):
    rig = Rig(cluster)
    for name in sys.argv[1:] or BENCHMARKS:
        BENCHMARKS[name](rig)
