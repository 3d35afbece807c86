"""The dashboard beside k9s: launch, a new pod, memory, idle CPU and requests."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from benchmarks.rig import Watched, mebibytes, report
from tests.support import pods
from tests.support.kube import Kube
from tests.support.waiting import until

RUNNING = {"status": pods.document(pods.UP, true=["Ready"])["status"]}
K9S_REFRESH = 2
DEBUG_LOG = Path("kdtui/log/debug.log")
FAKE = {"nodeName": "nowhere", "terminationGracePeriodSeconds": 0, "containers": [{"name": "c0", "image": "app"}]}


def populate(rig, kube, deployments, replicas):
    """Running pods on a node with no kubelet."""
    kube.bare_node("nowhere")
    path = f"/api/v1/namespaces/{kube.namespace}/pods"
    kube.create(
        *(
            kube.workload("Deployment", f"app{number:02}", "", {"replicas": replicas}, **FAKE)
            for number in range(deployments)
        )
    )

    def made():
        time.sleep(2)
        return sum(it["status"]["replicas"] for it in kube.get("rs")["items"]) == deployments * replicas

    until(made, seconds=900)
    names = [line.removeprefix("pod/") for line in kube.kubectl("get", "pods", "-o", "name").split()]

    def start(share):
        api = rig.api()
        for name in share:
            api("PATCH", f"{path}/{name}/status", RUNNING)

    with ThreadPoolExecutor() as pool:
        list(pool.map(start, (names[index::4] for index in range(4))))
    until(lambda: all(it["status"].get("readyReplicas") == replicas for it in kube.get("deploy")["items"]), seconds=900)


def launch(rig, kube, tool, *flags):
    if tool == "k9s":
        return Watched([*kube.flags(), "--splashless", "-c", "pods", *flags], program=rig.k9s)
    return Watched([*kube.flags(), *flags])


def launch_times(rig, kube, count, rounds, *flags):
    """Medians, after one round that warms the caches. Each tool must show a pod and the whole count."""
    times = {"frame": [], "kdtui": [], "k9s": []}
    for _ in range(rounds + 1):
        start = time.monotonic()
        with launch(rig, kube, "kdtui", *flags) as terminal:
            times["frame"].append(terminal.sees("Specs") - start)
            terminal.sees(f"All +{count}/{count}")
            times["kdtui"].append(terminal.sees(r"app00-\w+-\w+ +Running") - start)
        start = time.monotonic()
        with launch(rig, kube, "k9s", *flags) as terminal:
            times["k9s"].append(terminal.sees("app00-") - start)
            terminal.confirm(lambda screen: f"[{count}]" in screen.replace(",", ""))
    worst = max(zip(times["kdtui"][1:], times["k9s"][1:], strict=True), key=lambda pair: pair[0] / pair[1])
    return {name: median(each[1:]) for name, each in times.items()} | {"worst": worst}


def at_rest(rig, kube, tool, count):
    """Idle CPU and peak memory."""
    with launch(rig, kube, tool) as terminal:
        terminal.sees(f"All +{count}/{count}" if tool == "kdtui" else rf"\[{count:,}\]".replace(",", ",?"))
        terminal.idle(8)
        return terminal.cpu_share(60), mebibytes(terminal.process.pid)


def new_pod_delay(rig, kube, tool):
    api, path, delays = rig.api(), f"/api/v1/namespaces/{kube.namespace}/pods", []
    with launch(rig, kube, tool) as terminal:
        terminal.sees("app00-")
        for number in range(9):
            terminal.idle(K9S_REFRESH * (0.5 + number / 9))  # Evenly over one of its periods.
            name, start = "aeimoquyz"[number] * 6, time.monotonic()
            api("POST", path, {"metadata": {"name": name}, "spec": FAKE})
            delays.append(terminal.sees(name[1:]) - start)
    kube.kubectl("delete", "pods", "-l", "!app")
    return median(delays)


def six_pods(kube):
    """Real ones, whose quiet logs kdtui follows."""
    for name in ("app00", "app01", "app02"):
        kube.create(kube.workload("Deployment", name, "echo ready; sleep 9999", {"replicas": 2}))
        kube.await_rollout(f"deploy/{name}")


def near_and_far(rig):
    with Kube(rig.cluster) as kube:
        six_pods(kube)
        times = launch_times(rig, kube, 6, 9)
        report("Launch to first frame, beside k9s's pods", "s", times["frame"], "k9s", times["k9s"])
        report("Launch to pods on screen, 6 pods", "s", times["kdtui"], "k9s", times["k9s"])
        report("The same, in the worst round", "s", times["worst"][0], "k9s", times["worst"][1])
        with rig.cluster.balancer("--delay", "0.15") as far:
            times = launch_times(rig, kube, 6, 5, "--kubeconfig", far.kubeconfig)
        report("The same, 150 ms each way", "s", times["kdtui"], "k9s", times["k9s"])


def small(rig):
    with Kube(rig.cluster) as kube:
        kube.bare_node("nowhere")
        six_pods(kube)
        ours, theirs = (new_pod_delay(rig, kube, tool) for tool in ("kdtui", "k9s"))
        report("A new pod appears on screen", "s", ours, "k9s", theirs)
        ours, theirs = (at_rest(rig, kube, tool, 6) for tool in ("kdtui", "k9s"))
        report("Idle CPU, 6 pods", "%", ours[0], "k9s", theirs[0])
        count_requests(rig, kube, 6, "6 pods in 3 specs")


def large(rig):
    kube = Kube(rig.cluster)  # Never removed: that would take minutes, and the cluster is about to go.
    populate(rig, kube, 50, 100)
    times = launch_times(rig, kube, 5000, 3)
    report("Launch to pods on screen, 5,000 pods", "s", times["kdtui"], "k9s", times["k9s"])
    ours, theirs = (at_rest(rig, kube, tool, 5000) for tool in ("kdtui", "k9s"))
    report("Peak memory, 5,000 pods", "MiB", ours[1], "k9s", theirs[1])
    report("Idle CPU, 5,000 pods", "%", ours[0], "k9s", theirs[0])
    count_requests(rig, kube, 5000, "5,000 pods in 50 specs")


def count_requests(rig, kube, count, size):
    """The first count is taken before any watch is due to be renewed."""
    DEBUG_LOG.unlink(missing_ok=True)
    with launch(rig, kube, "kdtui", "--debug") as terminal:
        terminal.sees(f"All +{count}/{count}")
        terminal.idle(3)
        first = _verbs()
        assert first["list"]
        terminal.idle(25)
        report(f"Watches for {size}", "", first["watch"])
        report(f"Lists in 25 idle seconds, {size}", "", _verbs()["list"] - first["list"])


def _verbs():
    return Counter(line.split()[3] for line in DEBUG_LOG.read_text().splitlines())
