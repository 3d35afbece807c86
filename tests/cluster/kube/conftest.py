"""A fake API server, and a kubeconfig that leads to it."""

import json
import shutil
import sys
from contextlib import asynccontextmanager
from datetime import timedelta

import pytest

from kdtui.cluster.kube.contexts import KubeContexts
from kdtui.cluster.protocol import Console, Query
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.time import rfc3339
from tests.cluster.kube.fake_api import make_certificate, serving
from tests.support.world import START

PODS = Query(kinds.POD, "default", Pod)
PODS_PATH = "/api/v1/namespaces/default/pods"
EXEC_V1 = "client.authentication.k8s.io/v1"
PLUGIN = f"""#!{sys.executable}
import json, os, pathlib, sys
here = pathlib.Path(__file__).parent
with open(here / "runs", "a") as runs:
    print(os.environ["KUBERNETES_EXEC_INFO"].strip(), file=runs)
sys.stderr.write(os.environ.get("SAY", "") * int(os.environ.get("TIMES", 1)))
if not (here / "grant").exists():
    sys.exit(1)
status = json.loads((here / "grant").read_text())
print(json.dumps({{"apiVersion": "{EXEC_V1}", "kind": "ExecCredential", "status": status}}))
"""


@pytest.fixture(scope="session")
def pki(tmp_path_factory):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl to make certificates")
    folder = tmp_path_factory.mktemp("pki")
    return {name: make_certificate(folder, name) for name in ("server", "inner.example", "alice", "bob")}


@pytest.fixture
async def api(pki):
    async with serving(pki["server"], [pki["alice"][0], pki["bob"][0]]) as api:
        yield api


class Setup:
    """A kubeconfig with the one context `c`, in a folder that is not the working directory."""

    def __init__(self, api, folder):
        self._api = api
        self.folder = folder
        self.now = START
        self.console = Console()

    def write(self, user=None, **cluster):
        cluster = {"server": f"https://127.0.0.1:{self._api.port}", "certificate-authority": "server.crt"} | cluster
        entries = {"cluster": cluster, "user": user or {"token": "t"}, "context": {"cluster": "c", "user": "c"}}
        document = {f"{key}s": [{"name": "c", key: value}] for key, value in entries.items()}
        (self.folder / "config").write_text(json.dumps({"current-context": "c", **document}))

    @asynccontextmanager
    async def connect(self, clock=None):
        self.contexts = KubeContexts(None, self.console, clock or (lambda: self.now))
        cluster = await self.contexts.open(self.contexts.find(None))
        try:
            yield cluster
        finally:
            await cluster.close()

    async def request(self):
        async with self.connect() as cluster:
            await cluster.page(PODS)
        return self._api.last

    def grant(self, **status):
        """What the plugin answers from now on."""
        (self.folder / "grant").write_text(json.dumps(status))

    def renew(self, certificate_and_key):
        """An hour passes, and the plugin has this certificate for the next one."""
        self.now += timedelta(hours=1)
        certificate, key = (path.read_text() for path in certificate_and_key)
        expiry = rfc3339(self.now + timedelta(hours=1))
        self.grant(clientCertificateData=certificate, clientKeyData=key, expirationTimestamp=expiry)

    def runs(self):
        """What the plugin was asked, each time that it ran."""
        return [json.loads(line) for line in (self.folder / "runs").read_text().splitlines()]


def plugin(mode="Never", **env):
    variables = [{"name": name, "value": value} for name, value in env.items()] or None
    return {"exec": {"apiVersion": EXEC_V1, "command": "./plugin", "interactiveMode": mode, "env": variables}}


@pytest.fixture
def setup(api, pki, tmp_path, monkeypatch):
    folder = tmp_path / "kube"
    folder.mkdir()
    for path in (pki["server"][0], *pki["alice"]):
        shutil.copy(path, folder)
    (folder / "plugin").write_text(PLUGIN)
    (folder / "plugin").chmod(0o755)
    monkeypatch.setenv("KUBECONFIG", str(folder / "config"))
    return Setup(api, folder)
