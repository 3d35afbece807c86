import json

import pytest
from aiohttp import web

from kdtui.cluster import errors
from kdtui.cluster.protocol import ShellRequest
from tests.cluster.kube.conftest import PODS_PATH

REQUEST = ShellRequest(namespace="default", pod="web", container="app", command=("sh", "-c", "a && b"))
EXIT_3 = {"status": "Failure", "details": {"causes": [{"reason": "ExitCode", "message": "3"}]}}


def ending_with(status, heard):
    async def serve(request):
        socket = web.WebSocketResponse(protocols=["v5.channel.k8s.io"])
        await socket.prepare(request)
        heard.extend([await socket.receive_bytes(), await socket.receive_bytes()])
        for message in (b"\x01", b"\x01out", *([b"\x03" + json.dumps(status).encode()] if status else [])):
            await socket.send_bytes(message)
        await socket.close()
        return socket

    return serve


async def converse(setup, api, status):
    heard = []
    api.routes[f"{PODS_PATH}/web/exec"] = ending_with(status, heard)
    setup.write()
    async with setup.connect() as cluster, cluster.shell(REQUEST) as shell:
        await shell.resize(80, 24)
        await shell.send(b"\x03")
        assert await shell.receive() == b"out"
        assert heard == [b'\x04{"Width":80,"Height":24}', b"\x00\x03"]
        assert tuple(api.last["url"].query.getall("command")) == REQUEST.command
        return await shell.receive()


@pytest.mark.parametrize(("status", "code"), [({"status": "Success"}, 0), (EXIT_3, 3)])
async def test_a_shell_ends_with_its_exit_code(setup, api, status, code):
    assert await converse(setup, api, status) == code


@pytest.mark.parametrize(
    ("status", "error", "words"),
    [({"status": "Failure", "message": "no sh"}, errors.Rejected, "no sh"), (None, errors.Unreachable, "was cut")],
)
async def test_any_other_end_is_an_error(setup, api, status, error, words):
    with pytest.raises(error, match=words):
        await converse(setup, api, status)
