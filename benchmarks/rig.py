"""What the benchmarks share: the peers, a quick client, and the means to measure a process."""

import os
import re
import select
import subprocess
import time
from pathlib import Path

from tests.support.kube import LOCAL_KUBECTL, Api
from tests.support.terminal import Terminal

ROOT = Path(__file__).parents[1]
PEERS = LOCAL_KUBECTL.parents[2] / "kdtui-peers"
_OVERLAP = 1000  # Bytes looked at again, for a text that two reads split.
_ESCAPES = re.compile(rb"\x1b[\[(][0-9;?<>=]*[ -/]*[@-~]")


class Rig:
    def __init__(self, cluster):
        self.cluster = cluster
        if not PEERS.exists():
            subprocess.run(
                ["micromamba", "create", "-qy", "-p", PEERS, "-c", "conda-forge", "k9s", "stern"], check=True
            )
        self.k9s, self.stern = str(PEERS / "bin/k9s"), str(PEERS / "bin/stern")
        home = Path.cwd()
        (home / "k9s").mkdir()
        (home / "k9s/config.yaml").write_text("k9s: {skipLatestRevCheck: true}")
        os.environ.update(KUBECONFIG=cluster.kubeconfig, K9S_CONFIG_DIR=str(home / "k9s"), PYTHONPATH=str(ROOT))
        os.environ.update(dict.fromkeys(("XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_DATA_HOME"), str(home)))
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.

    def api(self):
        return Api(self.cluster)


class Watched(Terminal):
    """Looks for text in the output itself, since emulating a screen would take the CPU that is being measured."""

    def read(self, seconds):
        if ready := select.select([self._master], [], [], seconds)[0]:
            self.raw += os.read(self._master, 2**16)
        return bool(ready)

    def sees(self, text, seconds=120):
        """When it appeared."""
        deadline, pattern = time.monotonic() + seconds, re.compile(text.encode())
        start = 0
        while not pattern.search(_ESCAPES.sub(b"", self.raw[start:])):
            start = max(0, len(self.raw) - _OVERLAP)
            assert time.monotonic() < deadline, f"never showed {text}"
            self.read(1)
        return time.monotonic()

    def all(self, text):
        return re.findall(text.encode(), _ESCAPES.sub(b"", self.raw))

    def confirm(self, condition):
        """On an emulated screen, once the measuring is over."""
        self._stream.feed(bytes(self.raw))
        self.read = super().read
        self.until(condition)

    def idle(self, seconds):
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self.read(left)
        self.raw.clear()

    def cpu_share(self, seconds):
        before = cpu_seconds(self.process.pid)
        self.idle(seconds)
        return 100 * (cpu_seconds(self.process.pid) - before) / seconds


def cpu_seconds(pid):
    """By the process's own clock, since the ticks of /proc are too coarse for one that idles."""
    clock = (~pid << 3) | 2  # What clock_getcpuclockid gives on Linux.
    return time.clock_gettime(clock)


def mebibytes(pid, field="VmHWM"):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def report(work, unit, ours, peer="", theirs=None):
    beside = f"{peer} {theirs:.3g} {unit} | {ours / theirs:.2f}" if theirs else " | "
    print(f"| {work} | {ours:.3g} {unit} | {beside} |", flush=True)
