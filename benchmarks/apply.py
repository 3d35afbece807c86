"""`kdtui apply` beside `kubectl apply`, from far away."""

import json
import subprocess
import time
from pathlib import Path

from benchmarks.rig import report
from tests.support.command import KDTUI
from tests.support.kube import Kube

APPLICATIONS = 25  # Of four objects each.


def manifests(kube, version, applications=APPLICATIONS):
    for name in (f"app-{number}" for number in range(applications)):
        head = {"apiVersion": "v1", "metadata": {"name": name, "labels": {"version": version}}}
        yield head | {"kind": "ServiceAccount"}
        yield head | {"kind": "ConfigMap", "data": {"version": version}}
        yield head | {"kind": "Service", "spec": {"clusterIP": "None", "selector": {"app": name}}}
        yield kube.workload("Deployment", name, f"echo {version}", {"replicas": 0})


def seconds_to_apply(program, kube, kubeconfig, version):
    Path("app.yaml").write_text("\n---\n".join(map(json.dumps, manifests(kube, version))))
    command = [program, "apply", "-f", "app.yaml", "--kubeconfig", kubeconfig, "-n", kube.namespace]
    start = time.monotonic()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    seconds = time.monotonic() - start
    assert len(kube.get("sa,cm,svc", "-l", f"version={version}")["items"]) == 3 * APPLICATIONS
    assert json.dumps([each["spec"] for each in kube.get("deploy")["items"]]).count(f"echo {version}") == APPLICATIONS
    return seconds


def compare(rig):
    with rig.cluster.balancer("--delay", "0.15") as far, Kube(rig.cluster) as ours, Kube(rig.cluster) as theirs:
        for work, version in (("create", "v1"), ("change", "v2")):
            our = seconds_to_apply(KDTUI, ours, far.kubeconfig, version)
            their = seconds_to_apply(rig.cluster.kubectl, theirs, far.kubeconfig, version)
            report(f"Apply 100 objects, 150 ms each way: {work}", "s", our, "kubectl", their)
        our = seconds_to_apply(KDTUI, theirs, far.kubeconfig, "v3")
        report("The same, taking them over from kubectl", "s", our, "kubectl", their)
