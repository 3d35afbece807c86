"""How the cost of each sort of work grows at ten times the size, with the installed command on the real cluster."""

import json
import os
import subprocess
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from benchmarks import apply
from benchmarks.dashboard import DEBUG_LOG, FAKE, launch
from benchmarks.rig import cpu_seconds, report
from tests.support.command import KDTUI
from tests.support.kube import Kube

NEW_JOBS = 20
THEN = "2020-01-01T00:00:00Z"
COMPLETE = {
    "startTime": THEN,
    "completionTime": THEN,
    "succeeded": 1,
    "conditions": [{"type": condition, "status": "True"} for condition in ("SuccessCriteriaMet", "Complete")],
}


def beside_a_tenth(work, unit, measure, size):
    """The tenth is measured before and after, so that a change in the machine's speed meets both sizes."""
    before, whole, after = measure(size // 10), measure(size), measure(size // 10)
    report(work, unit, whole, "a tenth of that", (before + after) / 2)


def cpu_of(*words):
    """Gives the command's CPU seconds and its output. It must succeed."""
    with Path("output").open("w") as output:
        process = subprocess.Popen([KDTUI, *words], stdout=output, stderr=output)
    _, status, usage = os.wait4(process.pid, 0)
    text = Path("output").read_text()
    assert status == 0, text
    return usage.ru_utime + usage.ru_stime, text


def new_job(rig):
    def milliseconds(finished):
        with Kube(rig.cluster) as kube:
            api, path = rig.api(), f"/apis/batch/v1/namespaces/{kube.namespace}/jobs"

            def run(name):
                """With another manager, the cluster's own controller makes no pod for it."""
                job = kube.workload("Job", name, "true", {"managedBy": "example.com/nobody"}, restartPolicy="Never")
                api("POST", path, job)
                api("PATCH", f"{path}/{name}/status", {"status": COMPLETE})

            for number in range(finished):
                run(f"old-{number}")
            with launch(rig, kube, "kdtui") as terminal:
                terminal.sees("old-0")
                terminal.idle(15)
                before = cpu_seconds(terminal.process.pid)
                for number in range(NEW_JOBS):
                    run(name := f"new-{NEW_JOBS - number:02}")
                    terminal.sees(name)
                    terminal.idle(0.5)
                return 1000 * (cpu_seconds(terminal.process.pid) - before) / NEW_JOBS

    beside_a_tenth("A new Job among 3,000 finished ones: the dashboard's CPU", "ms", milliseconds, 3000)


def apply_and_wait(rig):
    def seconds(objects):
        with Kube(rig.cluster) as kube:
            documents = [*apply.manifests(kube, "v1", objects // 4), kube.workload("Deployment", "real", "sleep 999")]
            Path("app.yaml").write_text("\n---\n".join(map(json.dumps, documents)))
            cpu, text = cpu_of("apply", "-f", "app.yaml", "--wait", *kube.flags())
            assert text.count("created") >= objects
            return cpu

    beside_a_tenth("`apply --wait` of 600 objects: CPU", "s", seconds, 600)


def warnings(rig):
    def seconds(events):
        with Kube(rig.cluster) as kube:
            kube.bare_node("nowhere")
            api, path = rig.api(), f"/api/v1/namespaces/{kube.namespace}"
            pods = [api("POST", f"{path}/pods", {"metadata": {"name": f"pod-{n}"}, "spec": FAKE}) for n in range(20)]
            with launch(rig, kube, "kdtui") as terminal:
                terminal.sees("pod-0")
                terminal.idle(3)
                before = cpu_seconds(terminal.process.pid)
                for number in range(events):
                    pod = pods[number % len(pods)]["metadata"]
                    about = {"kind": "Pod", "apiVersion": "v1"} | {
                        key: pod[key] for key in ("namespace", "name", "uid")
                    }
                    reason = "TheLast" if number == events - 1 else "Trouble"
                    event = {
                        "type": "Warning",
                        "reason": reason,
                        "message": f"of sort {number}",
                        "involvedObject": about,
                    }
                    api("POST", f"{path}/events", {"metadata": {"name": f"event-{number}"}, **event})
                    terminal.read(0)
                terminal.sees("TheLast")
                return cpu_seconds(terminal.process.pid) - before

    beside_a_tenth("10,000 Warning events, one after another: the dashboard's CPU", "s", seconds, 10_000)


def why_in_namespaces(rig):
    with ExitStack() as stack:
        kubes = [stack.enter_context(Kube(rig.cluster)) for _ in range(20)]
        for kube in kubes:
            kube.create(*apply.manifests(kube, "v1", 1))

        def cost(count):
            DEBUG_LOG.unlink(missing_ok=True)
            namespaces = ",".join(kube.namespace for kube in kubes[:count])
            cpu, text = cpu_of("why", "--debug", "--context", rig.cluster.context, "-n", namespaces)
            assert f"Nothing is failing among {count} " in text, text
            return cpu, Counter(line.split()[3] for line in DEBUG_LOG.read_text().splitlines())

        (tenth_cpu, tenth), (cpu, whole) = cost(2), cost(20)
        report("`why` in 20 namespaces: CPU", "s", cpu, "a tenth of that", tenth_cpu)
        report("The same: requests", "", whole.total(), "a tenth of that", tenth.total())
        report("The same: watches", "", whole["watch"], "a tenth of that", tenth["watch"])


def idle_wait(rig):
    def share(workloads):
        with Kube(rig.cluster) as kube:
            idle = [kube.workload("Deployment", f"app-{n}", "true", {"replicas": 0}) for n in range(workloads)]
            kube.create(*idle)
            awaited = [*idle, kube.workload("Deployment", "never", "true")]
            Path("app.yaml").write_text("\n---\n".join(map(json.dumps, awaited)))
            command = [KDTUI, "wait", "-f", "app.yaml", "--timeout", "80s", *kube.flags()]
            with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
                time.sleep(30)
                before = cpu_seconds(process.pid)
                time.sleep(45)
                used = cpu_seconds(process.pid) - before
            assert process.returncode == 124
            return 100 * used / 45

    beside_a_tenth("A `wait` on 300 workloads in which nothing changes: CPU", "%", share, 300)


def tenfold(rig):
    for benchmark in (why_in_namespaces, apply_and_wait, idle_wait, warnings, new_job):
        benchmark(rig)
