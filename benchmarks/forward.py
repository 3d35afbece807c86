"""`kdtui forward` beside `kubectl port-forward`."""

import re
import socket
import subprocess
import time
from statistics import median

from benchmarks.rig import report
from tests.support.command import KDTUI
from tests.support.kube import Kube

SIZE = 300 * 2**20
SERVERS = f"""
    nc -ll -p 9001 -e dd if=/dev/zero bs=1M count={SIZE // 2**20} &
    nc -ll -p 9002 -e sh -c 'dd of=/dev/null bs=1M count={SIZE // 2**20} iflag=fullblock && echo done' &
    nc -ll -p 9003 -e cat"""


def download(connection):
    left, buffer = SIZE, bytearray(2**20)
    while left:
        count = connection.recv_into(buffer)
        assert count, "cut short"
        left -= count


def upload(connection):
    for _ in range(SIZE // 2**20):
        connection.sendall(bytes(2**20))
    assert connection.recv(5) == b"done\n"


def echo(connection):
    connection.sendall(b"x")
    assert connection.recv(1) == b"x"


def timed(port, work):
    start = time.monotonic()
    with socket.create_connection(("127.0.0.1", port), timeout=120) as connection:
        work(connection)
        return time.monotonic() - start


def measure(command):
    with subprocess.Popen(
        [*command, ":9001", ":9002", ":9003"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as process:
        try:
            ports = {}
            while len(ports) < 3:
                if found := re.search(r"127.0.0.1:(\d+) -> (\d+)", process.stdout.readline()):
                    ports[int(found[2])] = int(found[1])
            rates = [
                SIZE / 2**20 / median(timed(ports[port], work) for _ in range(3))
                for port, work in ((9001, download), (9002, upload))
            ]
            return *rates, 1000 * median(timed(ports[9003], echo) for _ in range(20))
        finally:
            process.kill()


def compare(rig):
    with Kube(rig.cluster) as kube:
        kube.apply(kube.pod("pod", SERVERS))
        kube.await_pod("pod")
        ours = measure([KDTUI, "forward", *kube.flags(), "pod/pod"])
        theirs = measure([rig.cluster.kubectl, "port-forward", *kube.flags(), "pod/pod"])
        works = (("download", "MiB/s"), ("upload", "MiB/s"), ("connect and first answer", "ms"))
        for (work, unit), our, their in zip(works, ours, theirs, strict=True):
            report(f"Forward: {work}", unit, our, "kubectl", their)
