"""What becomes of the HTTP libraries, each time in a new process."""

import asyncio
import json
import sys
from asyncio.subprocess import PIPE

from tests.cluster.kube.conftest import EXEC_V1

LIST_PODS = """
import asyncio
from kdtui.cluster.kube.contexts import KubeContexts
from kdtui.cluster.protocol import Console, Query
from kdtui.model import time
from kdtui.model.kubernetes import objects
from kdtui.model.kubernetes import kinds

async def list_pods():
    contexts = KubeContexts(None, Console(), time.system_clock)
    cluster = await contexts.open(contexts.find(None))
    await cluster.page(Query(kinds.POD, "default", objects.Object))
    await cluster.close()

asyncio.run(list_pods())
"""
RUN_MAIN = """
from kdtui.cli.main import main
main(["tree", "pod/absent"])
"""
REPORT = """
import sys
print(hasattr(sys.modules["kubernetes_asyncio.client"], "V1Pod"))
"""


async def has_generated_classes_after(script):
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", script + REPORT, stdout=PIPE)
    output, _ = await process.communicate()
    assert process.returncode == 0
    return output.split()[-1] == b"True"


async def test_a_program_that_imports_kdtui_keeps_the_whole_library(api, setup):
    setup.write()
    assert await has_generated_classes_after(LIST_PODS)
    assert api.requests


async def test_the_command_reaches_a_cluster_without_the_generated_classes(api, setup):
    setup.write()
    assert not await has_generated_classes_after(RUN_MAIN)
    assert api.requests


async def test_the_command_and_its_plugin_still_have_the_systems_certificates(api, setup, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(setup.folder / "server.crt"))
    grant = json.dumps({"apiVersion": EXEC_V1, "status": {"token": "%s"}})
    plugin = {"apiVersion": EXEC_V1, "command": "sh", "args": ["-c", f"printf '{grant}' \"$SSL_CERT_FILE\""]}
    setup.write({"exec": plugin}, **{"certificate-authority": None})
    await has_generated_classes_after(RUN_MAIN)
    assert api.last["headers"]["Authorization"] == f"Bearer {setup.folder / 'server.crt'}"


async def test_the_first_frame_does_not_wait_for_the_http_libraries(api, setup):
    setup.write()
    script = """
import sys
from kdtui.session.options import SessionOptions
from kdtui.ui.app import KdtuiApp
KdtuiApp(SessionOptions())
sys.exit("aiohttp" in sys.modules)
"""
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", script)
    assert await process.wait() == 0
