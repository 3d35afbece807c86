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
        return Watched([*kube.flags(), "--splashless", "-c", "pods"], program=rig.k9s)
    return Watched([*kube.flags(), *flags])


def launch_times(rig, kube, count, rounds):
    """Medians, after one round that warms the caches. Each tool must show a pod and the whole count."""
    times = {"frame": [], "kdtui": [], "k9s": []}
    for _ in range(rounds + 1):
        start = time.monotonic()
        with launch(rig, kube, "kdtui") as terminal:
            times["frame"].append(terminal.sees("Specs") - start)
            terminal.sees(f"All +{count}/{count}")
            times["kdtui"].append(terminal.sees(r"app00-\w+-\w+ +Running") - start)
        start = time.monotonic()
        with launch(rig, kube, "k9s") as terminal:
            times["k9s"].append(terminal.sees("app00-") - start)
            terminal.confirm(lambda screen: f"[{count}]" in screen.replace(",", ""))
    return {name: median(each[1:]) for name, each in times.items()}


def at_rest(rig, kube, tool):
    """Idle CPU and peak memory."""
    with launch(rig, kube, tool) as terminal:
        terminal.sees("app00-")
        terminal.idle(8)
        return terminal.cpu_share(20), mebibytes(terminal.process.pid)


def new_pod_delay(rig, kube, tool):
    api, path, delays = rig.api(), f"/api/v1/namespaces/{kube.namespace}/pods", []
    with launch(rig, kube, tool) as terminal:
        terminal.sees("app00-")
        for number in range(9):
            terminal.idle(0.7 + number / 7)  # So as not to fall in step with a refresh timer.
            name, start = "aeimoquyz"[number] * 6, time.monotonic()
            api("POST", path, {"metadata": {"name": name}, "spec": FAKE})
            delays.append(terminal.sees(name[1:]) - start)
    kube.kubectl("delete", "pods", "-l", "!app")
    return median(delays)


def small(rig):
    with Kube(rig.cluster) as kube:
        populate(rig, kube, 3, 2)
        times = launch_times(rig, kube, 6, 5)
        report("Launch to first frame, beside k9s's pods", "s", times["frame"], "k9s", times["k9s"])
        report("Launch to pods on screen, 6 pods", "s", times["kdtui"], "k9s", times["k9s"])
        report(
            "A new pod appears on screen",
            "s",
            new_pod_delay(rig, kube, "kdtui"),
            "k9s",
            new_pod_delay(rig, kube, "k9s"),
        )
        report("Idle CPU, 6 pods", "%", at_rest(rig, kube, "kdtui")[0], "k9s", at_rest(rig, kube, "k9s")[0])


def large(rig):
    kube = Kube(rig.cluster)  # Never removed: that would take minutes, and the cluster is about to go.
    populate(rig, kube, 50, 100)
    times = launch_times(rig, kube, 5000, 3)
    report("Launch to pods on screen, 5,000 pods", "s", times["kdtui"], "k9s", times["k9s"])
    ours, theirs = (at_rest(rig, kube, tool) for tool in ("kdtui", "k9s"))
    report("Peak memory, 5,000 pods", "MiB", ours[1], "k9s", theirs[1])
    report("Idle CPU, 5,000 pods", "%", ours[0], "k9s", theirs[0])
    with launch(rig, kube, "kdtui", "--debug") as terminal:
        terminal.sees("All +5000/5000")
        terminal.idle(3)
        first = _requests()
        terminal.idle(25)
        report("Watches for 5,000 pods in 50 specs", "", len({path for verb, path in first if verb == "watch"}))
        report(
            "Lists in 25 idle seconds",
            "",
            sum(count for (verb, _), count in (_requests() - first).items() if verb == "list"),
        )


def _requests():
    return Counter(tuple(line.split()[3:5]) for line in Path("kdtui/log/debug.log").read_text().splitlines())
