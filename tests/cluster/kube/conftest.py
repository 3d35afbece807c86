"""A fake API server, and a kubeconfig that leads to it."""

import json
import os
import shutil
import sys
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from kdtui.cluster.kube.contexts import KubeContexts
from kdtui.cluster.protocol import Console, Query
from kdtui.model import kinds
from kdtui.model.pod import Pod
from tests.cluster.kube.fake_api import make_certificate, serving
from tests.support.world import START

PODS = Query(kinds.POD, "default", Pod)
EXEC_V1 = "client.authentication.k8s.io/v1"
PLUGIN = f"""#!{sys.executable}
import json, os, pathlib, sys
here = pathlib.Path(__file__).parent
with open(here / "runs", "a") as runs:
    print(os.environ["KUBERNETES_EXEC_INFO"].strip(), file=runs)
sys.stderr.write(os.environ.get("SAY", "") * int(os.environ.get("TIMES", 1)))
if not (here / "grant").exists():
    sys.exit(1)
print(json.dumps({{"apiVersion": "{EXEC_V1}", "kind": "ExecCredential", "status": json.loads((here / "grant").read_text())}}))
"""  # noqa: E501


@pytest.fixture(scope="module")
def pki(tmp_path_factory, request):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl to make certificates")
    if os.environ.get("KDTUI_TEST_CLUSTER") == "local":
        request.getfixturevalue("real_cluster")  # It installs kubectl.
    folder = tmp_path_factory.mktemp("pki")
    return {name: make_certificate(folder, name) for name in ("server", "inner.example", "alice", "bob")}


@pytest.fixture
async def api(pki):
    async with serving(pki["server"], [pki["alice"][0], pki["bob"][0]]) as api:
        yield api


@pytest.fixture
def setup(api, pki, tmp_path, monkeypatch):
    """Files are in a folder that is not the working directory."""
    (folder := tmp_path / "kube").mkdir()
    for path in (pki["server"][0], *pki["alice"]):
        shutil.copy(path, folder)
    (folder / "plugin").write_text(PLUGIN)
    (folder / "plugin").chmod(0o755)
    monkeypatch.setenv("KUBECONFIG", str(folder / "config"))
    it = SimpleNamespace(folder=folder, now=START, console=Console())

    def write(user=None, **cluster):
        cluster = {"server": f"https://127.0.0.1:{api.port}", "certificate-authority": "server.crt"} | cluster
        entries = {"cluster": cluster, "user": user or {"token": "t"}, "context": {"cluster": "c", "user": "c"}}
        document = {f"{key}s": [{"name": "c", key: value}] for key, value in entries.items()}
        (folder / "config").write_text(json.dumps({"current-context": "c", **document}))

    @asynccontextmanager
    async def connect():
        it.contexts = KubeContexts(None, it.console, lambda: it.now)
        cluster = await it.contexts.open(it.contexts.find(None))
        try:
            yield cluster
        finally:
            await cluster.close()

    async def request():
        async with connect() as cluster:
            await cluster.page(PODS)
        return api.last

    it.write, it.connect, it.request = write, connect, request
    it.grant = lambda **status: (folder / "grant").write_text(json.dumps(status))
    it.runs = lambda: [json.loads(line) for line in (folder / "runs").read_text().splitlines()]
    return it
