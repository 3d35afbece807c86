"""A small HTTPS API server and proxies on loopback, for what a real cluster cannot be made to do."""

import asyncio
import base64
import ssl
import subprocess
from contextlib import asynccontextmanager, suppress

from aiohttp import web

EMPTY_LIST = {"kind": "PodList", "apiVersion": "v1", "metadata": {"resourceVersion": "1"}, "items": []}


def make_certificate(folder, name, issuer=None):
    """With no issuer it is its own authority, and has no Authority Key Identifier, like many a cluster's."""
    paths = folder / f"{name}.crt", folder / f"{name}.key"
    new_key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    request = ["openssl", "req", "-x509", *new_key, "-subj", f"/CN={name}"]
    if issuer:
        request += ["-CA", issuer[0], "-CAkey", issuer[1]]
    names = "subjectAltName=IP:127.0.0.1" if name == "server" else f"subjectAltName=DNS:{name}"
    subprocess.run([*request, "-addext", names, "-out", paths[0], "-keyout", paths[1]], check=True, capture_output=True)
    return paths


def inline(path):
    return base64.b64encode(path.read_bytes()).decode()


class FakeApi:
    """A route is a JSON value, or a handler of the request. Any other path has an empty list."""

    def __init__(self):
        self.requests = []
        self.port = 0
        self.accepts = lambda request: True
        self.routes = {}

    @property
    def last(self):
        return self.requests[-1]

    async def handle(self, request):
        certificate = request.transport.get_extra_info("peercert")
        self.requests.append(
            {
                "method": request.method,
                "headers": request.headers,
                "url": request.rel_url,
                "user": certificate and certificate["subject"][0][0][1],
                "connection": request.transport,
                "body": await request.read(),
            }
        )
        if not self.accepts(request):
            return refusal(401, "Unauthorized")
        answer = self.routes.get(request.path, EMPTY_LIST)
        if callable(answer):
            return await answer(request)
        return web.json_response(answer)


def refusal(code, message):
    return web.json_response({"kind": "Status", "code": code, "message": message}, status=code)


def answering(body, status=200):
    """A route with exactly these bytes."""

    async def answer(_):
        return web.Response(body=body, status=status)

    return answer


@asynccontextmanager
async def serving(certificate=None, clients=()):
    api = FakeApi()
    tls = None
    if certificate:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(*certificate)
        tls.verify_mode = ssl.CERT_OPTIONAL
        for client in clients:
            tls.load_verify_locations(client)
    runner = web.ServerRunner(web.Server(api.handle), shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
    api.port = runner.addresses[0][1]
    try:
        yield api
    finally:
        await runner.cleanup()


@asynccontextmanager
async def proxying(scheme, port):
    """Whatever it is asked for, it leads to `port` on loopback. Gives its URL and a count of its uses."""
    uses = []

    async def serve(reader, writer):
        if scheme == "http":
            await reader.readuntil(b"\r\n\r\n")
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        else:
            for answer in (b"\x05\x00", b"\x05\x00\x00\x01" + bytes(6)):
                await reader.read(512)
                writer.write(answer)
        uses.append(1)
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))

    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    try:
        yield f"{scheme}://127.0.0.1:{server.sockets[0].getsockname()[1]}", uses
    finally:
        server.close()


async def _copy(reader, writer):
    with suppress(ConnectionError):
        while data := await reader.read(2**16):
            writer.write(data)
    writer.close()
