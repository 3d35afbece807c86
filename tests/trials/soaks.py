"""Deploys over a real server that is under traffic, and has `--soak` say whether the new revision is worse."""

import json
import os
import random
import shutil
import subprocess
import time
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from tests.support.command import KDTUI
from tests.support.kube import Api
from tests.support.waiting import until

SERVERS = ("python", "node", "java", "nginx", "gateway")
"""The gateway is nginx before a Python server that logs nothing, so only the caller's log can tell."""
_PROGRAMS = Path(__file__).with_name("programs")
_RATE = 10  # Requests a second.
_SOAK = "60s"
_OWN_LOCATIONS = """
    root /tmp;
    location /orders { return 200; }
    location /cart { return STATUS; }
    location /pay { proxy_pass http://127.0.0.1:9; }
    location /search { return 503; }
"""


@dataclass(frozen=True)
class SoakScene:
    seed: int
    server: str
    is_worse: bool
    change: str  # Beside the fault, if there is one.
    replicas: int
    strategy: str
    warm_up: int  # For so many seconds, a new process logs an error for each request.
    baseline: int  # For so many seconds, the first version serves.

    def __str__(self):
        fault = "worse" if self.is_worse else "the same"
        pods = f"{self.replicas} by {self.strategy}, warm in {self.warm_up}s, after {self.baseline}s"
        return f"{self.server}, {fault}, {self.change}, {pods}"


def soak_scene(seed, *, is_worse):
    chance = random.Random(seed)
    changes = ["restart", "moved code"] if is_worse else ["restart", "moved code", "more traffic", "less traffic"]
    return SoakScene(
        seed=seed,
        server=SERVERS[seed % len(SERVERS)],
        is_worse=is_worse,
        change=chance.choice(changes),
        replicas=chance.choice([1, 1, 2, 3]),
        strategy=chance.choice(["RollingUpdate", "RollingUpdate", "Recreate"]),
        warm_up=chance.choice([0, 3, 8, 15, 25]),
        baseline=chance.choice([90, 120, 180]),
    )


@dataclass(frozen=True)
class Soak:
    scene: SoakScene
    reads_worse: bool
    seconds: float  # From when the first new pod was ready.
    output: str

    @property
    def is_false_alarm(self):
        return self.reads_worse and not self.scene.is_worse

    @property
    def is_missed(self):
        return self.scene.is_worse and not (self.reads_worse and self.seconds <= 60)


class SoakTrial:
    def __init__(self, cluster, scene, folder):
        self._scene = scene
        self._namespace = f"soak-{scene.seed}-{os.getpid()}"
        self._folder = folder / self._namespace
        self._api = Api(cluster)
        self._environment = os.environ | {"KUBECONFIG": cluster.kubeconfig, "HOME": str(self._folder)}

    def run(self):
        self._folder.mkdir(parents=True)
        self._api("POST", "/api/v1/namespaces", {"metadata": {"name": self._namespace}})
        try:
            account = f"/api/v1/namespaces/{self._namespace}/serviceaccounts/default"
            until(lambda: self._api.request("GET", account)[0] == 200)
            self._prepare()
            return self._deploy()
        finally:
            self._api("DELETE", f"/api/v1/namespaces/{self._namespace}")

    def _prepare(self):
        self._set_rate(_RATE)
        self._bring_up([self._api_server(1), _service("api")])
        front = "api"
        if self._scene.server == "gateway":
            front = "gateway"
            self._bring_up([*self._gateway(), _service(front)])
        shutil.copy(_PROGRAMS / "client.py", self._folder)
        variables = {"HOST": front, "SEED": self._scene.seed}
        client = self._pod_spec(["/usr/bin/python3", "/programs/client.py"], variables, is_a_server=False)
        self._bring_up([{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "client"}, "spec": client}])
        time.sleep(self._scene.baseline)

    def _deploy(self):
        self._set_rate({"more traffic": 3 * _RATE, "less traffic": _RATE / 3}.get(self._scene.change, _RATE))
        done = self._apply([self._api_server(2)], "--soak", _SOAK, "-o", "json")
        ended = time.time()
        (self._folder / "output").write_text(done.stderr + done.stdout)
        [spec] = json.loads(done.stdout)["specs"]
        reads_worse = bool(spec["diagnosis"]) and spec["diagnosis"]["code"] == "worse"
        assert done.returncode == reads_worse, f"Soak {self._scene.seed} failed for another reason.\n{done.stderr}"
        pods = self._api("GET", f"/api/v1/namespaces/{self._namespace}/pods?labelSelector=version%3D2")["items"]
        for name in (pod["metadata"]["name"] for pod in pods):
            _, log = self._api.request("GET", f"/api/v1/namespaces/{self._namespace}/pods/{name}/log?timestamps=true")
            (self._folder / f"{name}.log").write_bytes(log)
        conditions = (condition for pod in pods for condition in pod["status"].get("conditions", ()))
        ready = min(each["lastTransitionTime"] for each in conditions if each["type"] == "Ready")
        return Soak(self._scene, reads_worse, ended - datetime.fromisoformat(ready).timestamp(), done.stderr)

    def _bring_up(self, documents):
        done = self._apply(documents, "--settle", "1s")
        assert not done.returncode, done.stderr

    def _apply(self, documents, *flags):
        command = [KDTUI, "apply", "-f", "-", "-n", self._namespace, "--wait", *flags]
        manifests = "\n---\n".join(map(json.dumps, documents))
        return subprocess.run(command, input=manifests, env=self._environment, capture_output=True, text=True)

    def _set_rate(self, rate):
        (self._folder / "rate.new").write_text(str(rate))
        (self._folder / "rate.new").replace(self._folder / "rate")

    def _api_server(self, version):
        scene = self._scene
        has_the_fault = scene.is_worse and version == 2
        variables = {
            "FAULT": "yes" if has_the_fault else "",
            "WARM_UP": scene.warm_up,
            "SILENT": "yes" if scene.server == "gateway" else "",
        }
        spec = self._pod_spec(self._program(version, has_the_fault), variables)
        return _deployment("api", spec, {"version": str(version)}, scene.replicas, scene.strategy)

    def _program(self, version, has_the_fault):
        """Writes it out, and gives the command that runs it."""
        server = self._scene.server
        name = {"node": "app.js", "java": "App.java", "nginx": "nginx.conf"}.get(server, "app.py")
        source = (_PROGRAMS / name).read_text()
        if version == 2 and self._scene.change == "moved code":
            source = (
                source.replace("MOVED", "\n" * 17).replace("charge", "take_payment").replace("answer(", "route_of(")
            )
        source = source.replace("# LOCATIONS", _OWN_LOCATIONS.replace("STATUS", "500" if has_the_fault else "200"))
        folder, inside = self._folder / str(version), f"/programs/{version}"
        folder.mkdir()
        (folder / name).write_text(source)
        if server == "java":
            subprocess.run(["javac", folder / name], check=True)
            return [_path_of("java"), "-Xmx48m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", inside, "App"]
        if server == "nginx":
            return [_path_of("nginx"), "-e", "stderr", "-c", f"{inside}/{name}"]
        return [_path_of("node" if server == "node" else "python3"), f"{inside}/{name}"]

    def _gateway(self):
        locations = "location / { proxy_pass http://api:8080; proxy_connect_timeout 1s; }"
        data = {"nginx.conf": (_PROGRAMS / "nginx.conf").read_text().replace("# LOCATIONS", locations)}
        spec = self._pod_spec([_path_of("nginx"), "-e", "stderr", "-c", "/conf/nginx.conf"], {})
        spec["volumes"].append({"name": "conf", "configMap": {"name": "gateway"}})
        spec["containers"][0]["volumeMounts"].append({"name": "conf", "mountPath": "/conf"})
        config_map = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "gateway"}, "data": data}
        return [config_map, _deployment("gateway", spec)]

    def _pod_spec(self, command, variables, *, is_a_server=True):
        """The pod runs this machine's own programs."""
        of_the_machine = ["/usr", "/etc/passwd", "/etc/group", *map(str, Path("/etc").glob("java-*"))]
        mounts = {path: path for path in of_the_machine}
        mounts |= {"/lib": "/usr/lib", "/lib64": "/usr/lib64", "/programs": str(self._folder)}
        container = {
            "name": "main",
            "image": "localhost/busybox:1",
            "command": command,
            "env": [{"name": name, "value": str(value)} for name, value in variables.items()],
            "volumeMounts": [{"name": f"v{n}", "mountPath": path, "readOnly": True} for n, path in enumerate(mounts)],
        }
        if is_a_server:
            container["readinessProbe"] = {"tcpSocket": {"port": 8080}, "periodSeconds": 2, "timeoutSeconds": 5}
        volumes = [{"name": f"v{n}", "hostPath": {"path": path}} for n, path in enumerate(mounts.values())]
        return {"terminationGracePeriodSeconds": 5, "containers": [container], "volumes": volumes}


def _path_of(program):
    path = shutil.which(program, path="/usr/bin:/usr/sbin")
    assert path, f"These trials need {program} in /usr. On Debian: apt install python3 nodejs default-jdk nginx-light"
    return os.path.realpath(path)


def _deployment(name, pod_spec, labels=None, replicas=1, strategy="RollingUpdate"):
    template = {"metadata": {"labels": {"app": name, **(labels or {})}}, "spec": pod_spec}
    selector = {"matchLabels": {"app": name}}
    spec = {"selector": selector, "replicas": replicas, "strategy": {"type": strategy}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}


def _service(name):
    spec = {"selector": {"app": name}, "ports": [{"port": 8080}]}
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec}
