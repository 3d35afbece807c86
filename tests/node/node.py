"""Process 1 of the cluster's private PID, mount and network namespaces."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import image
from credentials import API_PORT
from relay import Relay

NODE_IP = "10.250.0.1"  # exists only inside this network namespace, which has no way out
SERVICE_RANGE = "10.251.0.0/16"
POD_RANGE = "10.252.0.0/16"
CRI_SOCKET = "/run/containerd/containerd.sock"
KUBECONFIG = "--kubeconfig=kubeconfig-inside"

# The kubelet insists on these machine-wide values; it is shown copies, so the host keeps its own.
KERNEL_TUNABLES = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1000000,
    "kernel/keys/root_maxbytes": 25000000,
}

ETCD = "etcd --data-dir=/run/etcd --quota-backend-bytes=4000000000"
APISERVER = f"""kube-apiserver --etcd-servers=http://127.0.0.1:2379 --secure-port={API_PORT}
    --advertise-address={NODE_IP} --service-cluster-ip-range={SERVICE_RANGE}
    --tls-cert-file=server.crt --tls-private-key-file=server.key --client-ca-file=ca.crt
    --token-auth-file=tokens.csv --authorization-mode=RBAC --disable-admission-plugins=TaintNodesByCondition
    --service-account-issuer=https://kubernetes --service-account-key-file=server.crt
    --service-account-signing-key-file=server.key --kubelet-preferred-address-types=InternalIP
    --kubelet-client-certificate=admin.crt --kubelet-client-key=admin.key"""
# Without node-lifecycle, pods may be bound to Node objects that no kubelet serves.
CONTROLLERS = f"""kube-controller-manager {KUBECONFIG} --leader-elect=false --secure-port=0
    --controllers=*,-node-lifecycle-controller,-taint-eviction-controller --root-ca-file=ca.crt
    --service-account-private-key-file=server.key --kube-api-qps=500 --kube-api-burst=1000"""
SCHEDULER = f"kube-scheduler {KUBECONFIG} --leader-elect=false --secure-port=0"
KUBELET = f"kubelet {KUBECONFIG} --config=kubelet.json --node-ip={NODE_IP}"
# The zeros leave the machine's connection tracking as it is.
PROXY = f"""kube-proxy {KUBECONFIG} --proxy-mode=nftables --cluster-cidr={POD_RANGE} --oom-score-adj=0
    --conntrack-max-per-core=0 --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0"""
DNS = "coredns -conf Corefile"
COREFILE = f"""
cluster.local in-addr.arpa {{
    bind {NODE_IP}
    kubernetes cluster.local in-addr.arpa {{
        kubeconfig kubeconfig-inside
    }}
}}
. {{
    bind {NODE_IP}
    template ANY ANY {{
        rcode NXDOMAIN
    }}
}}
"""

KUBELET_CONFIG = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "containerRuntimeEndpoint": f"unix://{CRI_SOCKET}",
    "authentication": {"x509": {"clientCAFile": "ca.crt"}},
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    "oomScoreAdj": 0,
    "failSwapOn": False,
    "makeIPTablesUtilChains": False,
    "localStorageCapacityIsolation": False,
    "evictionHard": {"memory.available": "0%"},
    "imageGCHighThresholdPercent": 100,
    "resolvConf": "",
    "clusterDNS": [NODE_IP],
    "clusterDomain": "cluster.local",
    "maxPods": 250,
    "staticPodPath": "static-pods",
    "featureGates": {"KubeletCrashLoopBackOffMax": True},
    "crashLoopBackOff": {"maxContainerRestartPeriod": "5s"},
}
CONTAINERD_CONFIG = f"""
version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "{image.PAUSE}"
  disable_cgroup = true
  disable_apparmor = true
  restrict_oom_score_adj = true
  cni = {{ bin_dir = "/usr/lib/cni", conf_dir = "/run/cni-config" }}
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
  options = {{ BinaryName = "/var/lib/runc-without-cgroups" }}
[plugins."io.containerd.internal.v1.opt"]
  path = "/var/lib/containerd-opt"
"""
POD_NETWORK = {
    "cniVersion": "0.4.0",
    "name": "pods",
    "plugins": [
        {
            "type": "bridge",
            "bridge": "pods",
            "isDefaultGateway": True,
            "hairpinMode": True,
            "ipam": {"type": "host-local", "subnet": POD_RANGE},
        }
    ],
}


def run(command: str) -> None:
    subprocess.run(command.split(), check=True)


def start(command: str) -> subprocess.Popen[bytes]:
    words = command.split()
    with Path(f"{words[0]}.log").open("a") as log:
        return subprocess.Popen(words, stdout=log, stderr=log)


def retry(command: str) -> None:
    while subprocess.run(command.split()).returncode:
        time.sleep(0.5)


def isolate() -> None:
    """Keep what the node writes inside the state folder, and the host's cgroups read-only."""
    for path in ["/var/lib", "/var/log"]:
        private = Path(path[1:])
        private.mkdir(parents=True)
        run(f"mount --bind {private} {path}")
    run("mount -t tmpfs tmpfs /run")
    for mount in Path("/proc/mounts").read_text().splitlines():
        _, path, kind, *_ = mount.split()
        if kind.startswith("cgroup"):
            run(f"mount -o remount,bind,ro {path}")
    for name, value in KERNEL_TUNABLES.items():
        copy = Path("/run", name.replace("/", "."))
        copy.write_text(f"{value}\n")
        run(f"mount --bind {copy} /proc/sys/{name}")
    run("mount --make-rshared /")
    socket.sethostname("node")
    run("ip link set lo up")
    run("ip link add node0 type bridge")
    run(f"ip address add {NODE_IP}/24 dev node0")
    run("ip link set node0 up")
    run(f"ip route add {SERVICE_RANGE} dev node0")


def configure() -> None:
    Path("static-pods").mkdir()
    Path("kubelet.json").write_text(json.dumps(KUBELET_CONFIG))
    Path("Corefile").write_text(COREFILE)
    Path("containerd.toml").write_text(CONTAINERD_CONFIG)
    Path("/run/cni-config").mkdir()
    Path("/run/cni-config/pods.conflist").write_text(json.dumps(POD_NETWORK))
    runc = Path("/var/lib/runc-without-cgroups")
    runc.write_text('#!/bin/sh\nexec runc --rootless=true "$@"\n')
    runc.chmod(0o755)
    image.write_archive(Path("images.tar"))


def boot() -> subprocess.Popen[bytes]:
    start(ETCD)
    start("containerd --config=containerd.toml")
    apiserver = start(APISERVER)
    retry("ctr --namespace=k8s.io images import images.tar")
    retry(f"kubectl {KUBECONFIG} get --raw=/readyz")
    for command in [CONTROLLERS, SCHEDULER, KUBELET, PROXY, DNS]:
        start(command)
    retry(f"kubectl {KUBECONFIG} wait node/node --for=condition=Ready")
    retry(f"kubectl {KUBECONFIG} get serviceaccount/default")
    return apiserver


def reap_orphans() -> None:
    while True:
        os.wait()


def serve_faults(flaky: Relay, apiserver: subprocess.Popen[bytes]) -> None:
    control = socket.create_server("control", family=socket.AF_UNIX)
    Path("ready").touch()
    while True:
        with control.accept()[0] as caller:
            match caller.recv(64).decode().strip():
                case "cut":
                    flaky.cut()
                case "stall":
                    flaky.stall()
                case "offline":
                    flaky.offline = True
                    flaky.cut()
                case "online":
                    flaky.offline = False
                case "restart-apiserver":
                    os.kill(apiserver.pid, signal.SIGKILL)
                    time.sleep(1)
                    apiserver = start(APISERVER)
            caller.sendall(b"done")


def main(state: str, steady_fd: str, flaky_fd: str) -> None:
    os.chdir(state)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]
    isolate()
    configure()
    Relay(socket.socket(fileno=int(steady_fd)))
    flaky = Relay(socket.socket(fileno=int(flaky_fd)))
    apiserver = boot()
    threading.Thread(target=reap_orphans, daemon=True).start()
    serve_faults(flaky, apiserver)


if __name__ == "__main__":
    main(*sys.argv[1:])
