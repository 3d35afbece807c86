import hashlib
import http.client
import random
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from kdtui.cluster.kube.tunnels.pool import MOST_FREE
from tests.support.waiting import until

# On SIGTERM it closes its port and lingers, as many servers do.
WEB = "hostname > /tmp/index.html; trap 'killall httpd' TERM; httpd -p 8080 -h /tmp; while :; do sleep 0.1; done"
SIZE = 40_000_000


def ports_of(forward, count=1):
    lines = forward.until(lambda: len(found := [it for it in forward.lines if "127.0.0.1" in it]) == count and found)
    return {line.split()[-1]: int(line.split()[2].rpartition(":")[2]) for line in lines}


def get(port, path="/"):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    try:
        connection.request("GET", path)
        return connection.getresponse().read()
    finally:
        connection.close()


def test_no_request_fails_through_two_rollouts_a_cut_and_a_stall(kube):
    kube.cluster.need_local()
    probe = {"tcpSocket": {"port": "http"}, "periodSeconds": 1}
    container = kube.container(WEB, ports=[{"name": "http", "containerPort": 8080}], readinessProbe=probe)
    service = {"selector": {"app": "web"}, "ports": [{"port": 80, "targetPort": "http"}]}
    kube.apply(
        kube.workload("Deployment", "web", [container], terminationGracePeriodSeconds=5),
        {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": service},
    )
    port = ports_of(kube.start("forward", "svc/web", ":80", context="flaky"))["80"]
    answers, between_requests, stop = [], threading.Lock(), threading.Event()

    def client():
        while not stop.wait(0.02):
            with between_requests:
                answers.append(get(port))

    def served_more():
        count = len(answers)
        until(lambda: len(answers) > count + 5 or requests.done())

    with ThreadPoolExecutor() as pool:
        requests = pool.submit(client)
        try:
            for fault in ("cut", "stall"):
                served_more()
                kube.kubectl("rollout", "restart", "deploy/web")
                kube.await_rollout("deploy/web")
                served_more()
                with between_requests:  # One that is in flight cannot be saved.
                    kube.cluster.fault(fault)
            served_more()
        finally:
            stop.set()
        requests.result()
    assert len(set(answers)) == 3


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="counts descriptors through /proc")
def test_parallel_large_half_closed_and_refused_connections_leave_nothing_behind(kube):
    script = f"""
        head -c {SIZE} /dev/urandom > /tmp/big; sha256sum < /tmp/big > /tmp/sum; echo hi > /tmp/index.html
        httpd -p 8080 -h /tmp; nc -ll -p 9000 -e sh -c 'head -c {SIZE} | sha256sum'"""
    probe = {"exec": {"command": ["sh", "-c", "netstat -ltn | grep -q 9000"]}, "periodSeconds": 1}
    kube.apply(kube.pod("pod", [kube.container(script, readinessProbe=probe)]))
    forward = kube.start("forward", "pod/pod", ":8080", ":9000", ":7000")
    ports = ports_of(forward, 3)
    forward.until(lambda: "leads to" in forward.stderr)

    def descriptors():
        return len(list(Path(f"/proc/{forward.process.pid}/fd").iterdir()))

    idle = descriptors()
    with pytest.raises(ConnectionError):
        get(ports["7000"])
    forward.until(lambda: "Nothing listens on port 7000" in forward.stderr)
    assert hashlib.sha256(get(ports["8080"], "/big")).hexdigest().encode() == get(ports["8080"], "/sum").split()[0]
    with socket.create_connection(("127.0.0.1", ports["9000"]), timeout=60) as upload:
        upload.sendall(data := random.Random(1).randbytes(SIZE))
        upload.shutdown(socket.SHUT_WR)
        assert upload.makefile("rb").readline().split()[0] == hashlib.sha256(data).hexdigest().encode()

    connections = [http.client.HTTPConnection("127.0.0.1", ports["8080"], timeout=60) for _ in range(200)]
    for connection in connections:
        connection.connect()
    for connection in connections:
        connection.request("GET", "/")
    assert [connection.getresponse().read() for connection in connections] == [b"hi\n"] * 200
    for connection in connections:
        connection.close()
    until(lambda: descriptors() <= idle + MOST_FREE + len(ports))  # Each port has a spare, and the busy one a few more.
    assert forward.process.poll() is None


def test_a_spare_reaches_no_application_and_a_deleted_pod_ends_a_slow_download(kube):
    script = "nc -ll -p 9000 -e sh -c 'echo connected >> /tmp/log; cat /dev/zero'"
    probe = {"exec": {"command": ["sh", "-c", "netstat -ltn | grep -q 9000"]}, "periodSeconds": 1}
    kube.apply(kube.pod("pod", [kube.container(script, readinessProbe=probe)]))
    forward = kube.start("forward", "pod/pod", ":9000")
    port = ports_of(forward)["9000"]
    forward.until(lambda: "leads to" in forward.stderr)
    with socket.create_connection(("127.0.0.1", port), timeout=60) as download:
        assert download.recv(1) == b"\0"
        assert kube.kubectl("exec", "pod", "--", "cat", "/tmp/log") == "connected\n"
        kube.kubectl("delete", "pod", "pod")
        while download.recv(2**20):
            pass
