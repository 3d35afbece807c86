"""Deploys one scene, has each tool wait for it, and finds out the truth."""

import json
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from tests.support.command import KDTUI
from tests.support.kube import LOCAL_KUBECTL, Api
from tests.support.waiting import until
from tests.trials.manifests import RELEASE, VERSION, manifests_of, version_of
from tests.trials.scenes import WORKLOAD_KINDS, Scene
from tests.trials.truth import Client

TOOLS = ("kdtui", "kubectl rollout status", "helm --wait")
HELM = LOCAL_KUBECTL.with_name("helm")
_SECONDS_TO_WRITE = 90


@dataclass(frozen=True)
class Verdict:
    is_green: bool
    seconds: float  # From when the deploy's objects had been written.
    output: str


@dataclass(frozen=True)
class Outcome:
    scene: Scene
    works: bool
    verdicts: dict[str, Verdict]

    def is_wrong(self, tool="kdtui"):
        return self.verdicts[tool].is_green != self.works


class Trial:
    def __init__(self, cluster, scene, folder):
        self._scene = scene
        self._namespace = f"trial-{scene.seed}-{os.getpid()}"
        self._folder = folder / self._namespace
        self._manifests = self._folder / "chart/templates/all.yaml"
        self._api = Api(cluster)
        self._client = Client(self._api, self._namespace)
        self._environment = os.environ | {"KUBECONFIG": cluster.kubeconfig, "HOME": str(self._folder)}
        self._timeout = f"--timeout={scene.seconds}s"

    def run(self):
        self._manifests.parent.mkdir(parents=True)
        (self._folder / "chart/Chart.yaml").write_text("{apiVersion: v2, name: trial, version: 1.0.0}")
        self._api("POST", "/api/v1/namespaces", {"metadata": {"name": self._namespace}})
        try:
            account = f"/api/v1/namespaces/{self._namespace}/serviceaccounts/default"
            until(lambda: self._api.request("GET", account)[0] == 200)
            if self._scene.change != "install":
                self._prepare()
            return self._deploy()
        finally:
            self._api("DELETE", f"/api/v1/namespaces/{self._namespace}")

    def _prepare(self):
        """Brings the first version up, or into the outage that the deploy is to end."""
        scene = self._scene
        self._write(1)
        succeeded, _, output = self._call(self._deployer())
        assert succeeded, output
        if scene.change == "mend" or scene.outage:
            until(self._is_down, seconds=scene.seconds)
            return
        for server in scene.servers:
            served = self._client.is_served(server, 1, time.time() + scene.seconds, lasting=False)
            assert served, f"The first version of {server.name} did not come up in trial {scene.seed}."

    def _deploy(self):
        """The tools begin to wait as soon as the deployer has written the objects."""
        scene = self._scene
        documents = self._write(2)
        # With a record of its own, or kdtui would go by what this Helm has made of the deploy.
        helm = ["env", "HELM_DRIVER=configmap", *self._helm(), "--wait", "--wait-for-jobs", self._timeout]
        workloads = [
            f"{each['kind']}/{each['metadata']['name']}" for each in documents if each["kind"] in WORKLOAD_KINDS
        ]
        kubectl = [[LOCAL_KUBECTL, "rollout", "status", workload, self._timeout] for workload in workloads]
        commands = dict(zip(TOOLS, ([self._kdtui()], kubectl, [helm]), strict=True))
        first = TOOLS[0] if scene.deployer == "kdtui" else None
        with ThreadPoolExecutor(len(TOOLS)) as pool:
            waits = {first: pool.submit(self._call, *commands[first])} if first else {}
            if not first:
                self._call(self._deployer())
            until(lambda: all(map(self._is_written, documents)), seconds=_SECONDS_TO_WRITE)
            written = time.time()
            waits |= {tool: pool.submit(self._call, *commands[tool]) for tool in TOOLS if tool != first}
            runs = self._left_alone(written + scene.seconds)
            ends = {tool: waits[tool].result() for tool in TOOLS}
        verdicts = {tool: Verdict(green, max(0, end - written), output) for tool, (green, end, output) in ends.items()}
        assert "conflict occurred" not in verdicts[TOOLS[2]].output, f"Helm did not get to wait in trial {scene.seed}."
        (self._folder / "output").write_text("\n".join(f"# {tool}\n{each.output}" for tool, each in verdicts.items()))
        version = version_of(scene.web, scene)
        works = bool(runs) and self._client.is_served_afresh(scene.web, version, runs, time.time() + scene.seconds)
        return Outcome(scene, works, verdicts)

    def _left_alone(self, deadline):
        """The application's runs, if each Service comes to give its new version."""
        scene = self._scene
        if scene.database and not self._client.is_served(scene.database, version_of(scene.database, scene), deadline):
            return set()
        return self._client.is_served(scene.web, version_of(scene.web, scene), deadline)

    def _write(self, version):
        documents = self._documents(version)
        self._manifests.write_text("".join(f"---\n{json.dumps(document, indent=1)}\n" for document in documents))
        return documents

    def _documents(self, version):
        return manifests_of(self._scene, version, self._namespace, self._folder / "shared")

    def _deployer(self):
        if self._scene.deployer == "helm":
            return self._helm()
        return [KDTUI if self._scene.deployer == "kdtui" else LOCAL_KUBECTL, "apply", "-f", self._manifests]

    def _kdtui(self):
        """Where it is the deployer, it applies and waits in one command."""
        if self._scene.deployer == "kdtui":
            return [*self._deployer(), "--wait", self._timeout]
        watched = ["--release", RELEASE] if self._scene.deployer == "helm" else ["-f", self._manifests]
        return [KDTUI, "wait", *watched, self._timeout]

    def _helm(self):
        return [HELM, "upgrade", "--install", RELEASE, self._folder / "chart"]

    def _call(self, *commands):
        """Runs them until one fails. Gives whether none did, when the last ended, and what it printed."""
        for command in commands:
            words = [*command, "-n", self._namespace]
            done = subprocess.run(words, env=self._environment, capture_output=True, text=True)
            if done.returncode:
                break
        return not done.returncode, time.time(), done.stdout + done.stderr

    def _is_written(self, document):
        root = "/api/v1" if document["apiVersion"] == "v1" else f"/apis/{document['apiVersion']}"
        path = f"{root}/namespaces/{self._namespace}/{document['kind'].lower()}s/{document['metadata']['name']}"
        status, body = self._api.request("GET", path)
        return status == 200 and json.loads(body)["metadata"]["annotations"][VERSION] == "2"

    def _is_down(self):
        time.sleep(1)  # A list for each of the wait's looks would load the machine.
        pods = self._api("GET", f"/api/v1/namespaces/{self._namespace}/pods?labelSelector=app%3Dweb")["items"]
        statuses = [status for pod in pods for status in pod["status"].get("containerStatuses", ())]
        return any(status["restartCount"] >= 3 or "ImagePull" in str(status["state"]) for status in statuses)


def run_trials(cluster, scenes, folder, at_once, trial=Trial):
    """Gives the outcomes in the order of the scenes. The first few begin one by one, so as not to stall the node."""
    with ThreadPoolExecutor(at_once) as pool:

        def run(place, scene):
            time.sleep(3 * place if place < at_once else 0)
            return trial(cluster, scene, folder).run()

        yield from pool.map(run, range(len(scenes)), scenes)
