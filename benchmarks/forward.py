"""`kdtui forward` beside `kubectl port-forward`."""

import http.client
import re
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from statistics import median

from benchmarks.rig import report
from tests.support.command import KDTUI
from tests.support.kube import Kube

SIZE = 300 * 2**20
SERVERS = f"""
    nc -ll -p 9001 -e dd if=/dev/zero bs=1M count={SIZE // 2**20} &
    nc -ll -p 9002 -e sh -c 'dd of=/dev/null bs=1M count={SIZE // 2**20} iflag=fullblock && echo done' &
    echo hello > /tmp/index.html; httpd -p 9004 -h /tmp
    nc -ll -p 9003 -e cat"""
DOWNLOAD, UPLOAD, ECHO, WEB = 9001, 9002, 9003, 9004
REQUESTS, AT_A_TIME = 30, 6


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


def get(port):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request("GET", "/")
        assert connection.getresponse().read() == b"hello\n"


@contextmanager
def forwarding(command, *remotes):
    """Gives the local port for each remote one."""
    words = [*command, "pod/pod", *(f":{remote}" for remote in remotes)]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            ports = {}
            while len(ports) < len(remotes):
                line = process.stdout.readline()
                assert line, f"{command[0]} has ended"
                if found := re.search(r"127.0.0.1:(\d+) -> (\d+)", line):
                    ports[int(found[2])] = int(found[1])
            yield ports
        finally:
            process.kill()


@contextmanager
def commands(rig, kubeconfig):
    """kdtui's and kubectl's, for a pod with the servers."""
    with Kube(rig.cluster) as kube:
        kube.apply(kube.pod("pod", SERVERS))
        kube.await_pod("pod")
        flags = ["--kubeconfig", kubeconfig, "-n", kube.namespace]
        yield [KDTUI, "forward", *flags], [rig.cluster.kubectl, "port-forward", *flags]


def medians_in_turns(ports, work, rounds):
    """Five connections in a row for each tool, or all if they are fewer, and then the other's."""
    seconds = {port: [] for port in ports}
    for done in range(0, rounds, 5):
        for port in ports:
            seconds[port] += [timed(port, work) for _ in range(min(5, rounds - done))]
    return [median(each) for each in seconds.values()]


def compare(rig):
    with (
        commands(rig, rig.cluster.kubeconfig) as (kdtui, kubectl),
        forwarding(kdtui, DOWNLOAD, UPLOAD, ECHO) as ours,
        forwarding(kubectl, DOWNLOAD, UPLOAD, ECHO) as theirs,
    ):
        for remote, work in ((DOWNLOAD, download), (UPLOAD, upload)):
            our, their = medians_in_turns((ours[remote], theirs[remote]), work, 3)
            report(f"Forward: {work.__name__}", "MiB/s", SIZE / 2**20 / our, "kubectl", SIZE / 2**20 / their)
        our, their = medians_in_turns((ours[ECHO], theirs[ECHO]), echo, 100)
        report("Forward: connect and first answer", "ms", 1000 * our, "kubectl", 1000 * their)


def seconds_for_requests(command):
    """From the moment that a new process names its port."""
    with forwarding(command, WEB) as ports, ThreadPoolExecutor(AT_A_TIME) as clients:
        start = time.monotonic()
        list(clients.map(get, [ports[WEB]] * REQUESTS))
        return time.monotonic() - start


def from_afar(rig):
    with rig.cluster.balancer("--delay", "0.15") as far, commands(rig, far.kubeconfig) as both:
        our, their = map(seconds_for_requests, both)
        report(f"{REQUESTS} forwarded requests, {AT_A_TIME} at a time, 150 ms each way", "s", our, "kubectl", their)
