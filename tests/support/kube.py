"""The real cluster, driven through kubectl."""

import http.client
import json
import os
import ssl
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.support.command import KDTUI, Command, kdtui
from tests.support.terminal import Terminal
from tests.support.waiting import until

HOW_TO_RUN = "Tests on a real cluster were skipped: set KDTUI_TEST_CLUSTER to `local` or to a context's name."
NODE = Path(__file__).parents[1] / "node"
LOCAL_KUBECTL = Path(os.environ.get("KUBE_TOOLS", Path.home() / ".cache/kdtui-cluster"), "bin/kubectl")
LOCAL_IMAGE = "localhost/busybox:1"
_SECONDS_IDLE = 30
_OWN_ENVIRONMENT = dict(os.environ)  # A test has a HOME of its own, where the cluster's programs must not go.


@dataclass(frozen=True)
class RealCluster:
    context: str
    kubeconfig: str
    kubectl: str = "kubectl"
    image: str = "busybox:1.36"
    state: Path | None = None

    def need_local(self):
        if not self.state:
            pytest.skip("needs KDTUI_TEST_CLUSTER=local")

    def fault(self, name):
        self.need_local()
        _node(name, self.state)

    @contextmanager
    def balancer(self, *flags):
        """A load balancer on loopback, in front of the local cluster."""
        self.need_local()
        path = f"{LOCAL_KUBECTL.parent}{os.pathsep}{os.environ['PATH']}"
        environment = os.environ | {"KUBECONFIG": self.kubeconfig, "PATH": path}
        with tempfile.TemporaryDirectory() as folder:
            balancer = Balancer(Path(folder, "kubeconfig"), Path(folder, "totals"))
            command = [sys.executable, NODE / "balancer", balancer.kubeconfig, *flags]
            with (
                balancer.output.open("w") as output,
                subprocess.Popen(command, env=environment, stdout=output) as process,
            ):
                try:
                    until(lambda: "\n" in balancer.output.read_text())
                    yield balancer
                finally:
                    process.kill()


@dataclass(frozen=True)
class Balancer:
    kubeconfig: Path
    output: Path

    @property
    def totals(self):
        """Of connections, and of bytes down and up, as of the last second."""
        return json.loads(self.output.read_text().rpartition("\n")[0].splitlines()[-1])


def _node(action, state):
    command = [sys.executable, NODE / "cluster", action, "--dir", state]
    subprocess.run(command, env=_OWN_ENVIRONMENT, check=True, stdout=subprocess.DEVNULL)


@contextmanager
def connect(wanted):
    if wanted != "local":
        yield RealCluster(wanted, os.environ.get("KUBECONFIG") or str(Path.home() / ".kube/config"))
        return
    with tempfile.TemporaryDirectory(prefix="kdtui-") as folder:
        state = Path(folder, "node")
        try:
            _node("up", state)
            yield RealCluster("admin", str(state / "kubeconfig"), str(LOCAL_KUBECTL), LOCAL_IMAGE, state)
        finally:
            _node("down", state)


class Api:
    """Starting kubectl takes longer than much of what is measured."""

    def __init__(self, cluster):
        tls = ssl.create_default_context(cafile=cluster.state / "ca.crt")
        tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        tls.load_cert_chain(cluster.state / "admin.crt", cluster.state / "admin.key")
        server = json.loads(Path(cluster.kubeconfig).read_text())["clusters"][0]["cluster"]["server"]
        self._connection = http.client.HTTPSConnection(urlsplit(server).netloc, context=tls)
        self._last_used = time.monotonic()

    def __call__(self, method, path, body=None):
        status, data = self.request(method, path, body)
        assert status < 300, data
        return json.loads(data)

    def request(self, method, path, body=None):
        """Gives the status and the body. The server closes a connection that has been idle, so that is opened anew."""
        if time.monotonic() - self._last_used > _SECONDS_IDLE:
            self._connection.close()
        form = "application/merge-patch+json" if method == "PATCH" else "application/json"
        self._connection.request(method, path, body and json.dumps(body), {"Content-Type": form})
        response = self._connection.getresponse()
        data = response.read()
        self._last_used = time.monotonic()
        return response.status, data


class Kube(ExitStack):
    """One throwaway namespace, and the kdtui processes that look at it."""

    def __init__(self, cluster):
        super().__init__()
        self.cluster, self.namespace = cluster, f"kdtui-{uuid.uuid4().hex[:6]}"
        self.environment = {"KUBECONFIG": cluster.kubeconfig}
        self.kubectl("create", "namespace", self.namespace)
        self.callback(self._remove)
        until(lambda: self.get("serviceaccounts")["items"])

    def _remove(self):
        self.kubectl("delete", "deploy,sts,cronjob,job", "--all", "--wait=false")
        self.kubectl("delete", "pods", "--all", "--grace-period=1", "--wait=false")
        self.kubectl("delete", "namespace", self.namespace, "--wait=false", "--ignore-not-found")

    def kubectl(self, *words, stdin=None, check=True):
        command = [self.cluster.kubectl, "--context", self.cluster.context, "-n", self.namespace, *words]
        done = subprocess.run(command, input=stdin, env=os.environ | self.environment, capture_output=True, text=True)
        assert not (check and done.returncode), done.stderr
        return done.stdout

    def get(self, *words):
        return json.loads(self.kubectl("get", *words, "-o", "json"))

    def apply(self, *documents):
        self.kubectl("apply", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": documents}))

    def create(self, *documents):
        self.kubectl("create", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": documents}))

    def bare_node(self, name):
        """No kubelet runs its pods, so a test can give them any status. If it stayed, no DaemonSet would be ready."""
        self.apply({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "spec": {"unschedulable": True}})
        self.callback(self.kubectl, "delete", "node", name)

    def fake_pod(self, name, document, node):
        spec = document["spec"] | {
            "nodeName": node,
            "restartPolicy": "OnFailure",
            "terminationGracePeriodSeconds": 3600,
        }
        deleting = "deletionTimestamp" in document["metadata"]
        metadata = {"name": name, "finalizers": ["example.com/hold"] * deleting}
        self.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
        self.kubectl("patch", "pod", name, "--subresource=status", "-p", json.dumps({"status": document["status"]}))
        if deleting:
            self.kubectl("delete", "pod", name, "--wait=false")

    def apply_shop(self):
        self.kubectl(
            "apply", "-f", "-", stdin=(NODE / "shop.yaml").read_text().replace(LOCAL_IMAGE, self.cluster.image)
        )

    def await_pod(self, name, phase="Running"):
        until(lambda: self.get("pod", name)["status"].get("phase") == phase)

    def await_rollout(self, name):
        self.kubectl("rollout", "status", name, "--timeout=100s")

    def container(self, script, name="app", **fields):
        return {"name": name, "image": self.cluster.image, "command": ["sh", "-c", script], **fields}

    def pod_spec(self, script, **fields):
        containers = [self.container(script)] if isinstance(script, str) else script
        return {"terminationGracePeriodSeconds": 1, "containers": containers, **fields}

    def pod(self, name, script, labels=None, **fields):
        metadata = {"name": name, "labels": labels or {"app": name}}
        return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": self.pod_spec(script, **fields)}

    def workload(self, kind, name, script, spec=None, **fields):
        template = {"metadata": {"labels": {"app": name}}, "spec": self.pod_spec(script, **fields)}
        selector = {} if kind == "Job" else {"selector": {"matchLabels": {"app": name}}}
        version = "batch/v1" if kind == "Job" else "apps/v1"
        body = {**selector, "template": template, **(spec or {})}
        return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": body}

    def flags(self, context=None):
        return ["--context", context or self.cluster.context, "-n", self.namespace]

    def run(self, *words, context=None, stdin=None):
        return kdtui(*words, *self.flags(context), environment=self.environment, stdin=stdin)

    def run_tripped(self, tripwire, *words):
        """Through a front that spoils one request, as the `tripwire` flags say."""
        self.cluster.need_local()
        environment = (
            os.environ | self.environment | {"PATH": f"{LOCAL_KUBECTL.parent}{os.pathsep}{os.environ['PATH']}"}
        )
        command = [sys.executable, NODE / "tripwire", *tripwire, "--", KDTUI, *words, "-n", self.namespace]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=110)
        assert "no request matched" not in done.stderr
        return done

    def start(self, *words, context=None):
        return self.enter_context(Command([*words, *self.flags(context)], self.environment))

    def dashboard(self, *words, context=None, **options):
        return self.enter_context(Terminal([*words, *self.flags(context)], self.environment, **options))
