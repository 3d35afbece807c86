"""Whatever goes wrong, a request fails with a `ClusterError` that names the cause and shows no password."""

import asyncio
import resource
import tempfile
from contextlib import contextmanager

import pytest

from kdtui.cluster import errors
from kdtui.cluster.protocol import LogRequest, Query
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.pod import Pod
from tests.cluster.kube.conftest import PODS, PODS_PATH, plugin
from tests.cluster.kube.fake_api import answering, proxying


async def drain(stream):
    return [item async for item in stream]


async def enter(manager):
    async with manager:
        pass


REQUESTS = {
    "kinds": lambda cluster, _: cluster.kinds(),
    "page": lambda cluster, namespace: cluster.page(Query(kinds.POD, namespace, Pod)),
    "watch": lambda cluster, namespace: drain(cluster.watch(Query(kinds.POD, namespace, Pod), "0/1")),
    "read": lambda cluster, namespace: cluster.read(Query(kinds.POD, namespace, Pod), "p"),
    "logs": lambda cluster, namespace: drain(cluster.logs(LogRequest(namespace=namespace, pod="p", container="c"))),
    "tunnel": lambda cluster, namespace: enter(cluster.tunnel(namespace, "p", 80)),
    "apply": lambda cluster, namespace: cluster.apply(
        kinds.POD, {"metadata": {"namespace": namespace, "name": "p"}}, dry_run=False, force=False
    ),
}


async def assert_all_fail(setup, error, words, *, names=REQUESTS, namespace="default"):
    async with setup.connect() as cluster:
        for name in names:
            with pytest.raises(error, match=words) as caught:
                await REQUESTS[name](cluster, namespace)
            assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    "cluster",
    [
        pytest.param({"server": "https://me:hunter2@127.0.0.1:port"}, id="port"),
        pytest.param({"server": "https://me:hunter2@127.0.0.1:99999"}, id="large port"),
        pytest.param({"server": "https://me:hunter2@[::1"}, id="bracket"),
        pytest.param({"server": "https://me:hunter2@"}, id="no host"),
        pytest.param({"server": "me:hunter2@127.0.0.1:port"}, id="no scheme"),
        pytest.param({"server": "ftp://me:hunter2@127.0.0.1:1"}, id="ftp"),
        pytest.param({"proxy-url": "http://me:hunter2@127.0.0.1:port"}, id="proxy's port"),
        pytest.param({"proxy-url": "socks5://me:hunter2@127.0.0.1"}, id="SOCKS with no port"),
    ],
)
async def test_an_address_that_is_no_url(setup, cluster):
    setup.write(**cluster)
    await assert_all_fail(setup, errors.Unreachable, "is not a URL. Check its entry in the kubeconfig")


@pytest.mark.parametrize("name", ["a..b", "x" * 70, "a\0b"])
async def test_a_server_name_that_tls_cannot_send(setup, name):
    setup.write(**{"tls-server-name": name})
    await assert_all_fail(setup, errors.Unreachable, "Check its entry in the kubeconfig")


async def test_a_proxys_password_that_the_library_cannot_send(api, setup):
    async with proxying("http", api.port) as (url, _):
        setup.write(**{"proxy-url": url.replace("//", "//m%3Ae:hunter2@")})
        await assert_all_fail(setup, errors.Unreachable, "Check its entry in the kubeconfig")


async def test_a_refused_connection_shows_the_address_without_its_login(setup, unused_tcp_port):
    for scheme in ("https://", ""):
        setup.write(server=f"{scheme}me:hunter2@127.0.0.1:{unused_tcp_port}")
        words = f"at {scheme}127.0.0.1:{unused_tcp_port}: connection refused. Check the network or VPN"
        await assert_all_fail(setup, errors.Unreachable, words)


async def test_a_name_from_a_command_line_that_is_not_utf_8(setup):
    setup.write()
    named = REQUESTS.keys() - {"kinds"}
    await assert_all_fail(setup, errors.Rejected, "cannot name an object", names=named, namespace="caf\udce9")


@pytest.mark.parametrize(
    ("body", "words"),
    [
        pytest.param(b"<html>\n", "not that of a Kubernetes API server", id="a page"),
        pytest.param(b"[]\n", "not that of a Kubernetes API server", id="a list"),
        pytest.param(
            b'{"type": "\xff", "items": [{"name": "\xff"}], "metadata": {"continue": "\xff"}}\n',
            "not that of a Kubernetes API server",
            id="not UTF-8",
        ),
        pytest.param(b'{"x": %s%s}\n' % (b"[" * 200_000, b"]" * 200_000), "nested too deeply", id="deep"),
    ],
)
async def test_an_answer_that_cannot_be_read(api, setup, body, words):
    api.routes |= dict.fromkeys(("/api", PODS_PATH, f"{PODS_PATH}/p"), answering(body))
    setup.write()
    await assert_all_fail(setup, errors.Unreachable, words, names=["kinds", "page", "watch", "read", "apply"])


@pytest.mark.parametrize("answer", [{}, {"metadata": None}])
async def test_an_object_always_has_metadata(api, setup, answer):
    api.routes[f"{PODS_PATH}/p"] = answer
    setup.write()
    await assert_all_fail(setup, errors.Unreachable, "not that of a Kubernetes API server", names=["read", "apply"])


async def test_a_refusal_that_is_not_utf_8_keeps_its_code(api, setup):
    api.routes[PODS_PATH] = answering(b'{"message": "\xff"}', status=403)
    setup.write()
    await assert_all_fail(setup, errors.Forbidden, "forbidden to list pods", names=["page"])


async def test_a_proxy_that_wants_a_login_is_not_blamed_on_the_network(setup):
    def refuse(_, writer):
        writer.write(b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n")

    async with await asyncio.start_server(refuse, "127.0.0.1") as proxy:
        setup.write(**{"proxy-url": f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"})
        await assert_all_fail(setup, errors.Unreachable, "407.*Check the login in proxy-url", names=["page"])


async def test_a_failure_that_nobody_foresaw_is_named_but_not_quoted(setup, monkeypatch):
    def fail(*_, **__):
        raise LookupError("hunter2")

    monkeypatch.setattr("aiohttp.TCPConnector.connect", fail)
    setup.write()
    await assert_all_fail(setup, errors.Unreachable, "LookupError")


@contextmanager
def limited(what, amount):
    before = resource.getrlimit(what)
    resource.setrlimit(what, (amount, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(what, before)


async def test_a_temporary_folder_with_no_room_is_named(setup, tmp_path, monkeypatch):
    scratch = tmp_path / "tmp"
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    setup.write()
    await assert_all_fail(setup, errors.Unreachable, "temporary folder .*No such file.* set TMPDIR")
    scratch.mkdir()
    async with setup.connect() as cluster:
        with pytest.raises(errors.Unreachable, match="temporary folder") as caught, limited(resource.RLIMIT_FSIZE, 9):
            await cluster.page(PODS)
        assert "VPN" not in str(caught.value)
        assert list(scratch.iterdir()) == []
        await cluster.page(PODS)


NO_AUTHORITY = {"certificate-authority": None, "insecure-skip-tls-verify": True}


@pytest.mark.parametrize(
    ("user", "cluster"),
    [
        pytest.param(None, {}, id="reading the authority"),
        pytest.param({"tokenFile": "token"}, NO_AUTHORITY, id="reading a token"),
        pytest.param(plugin(), NO_AUTHORITY, id="starting a plugin"),
        pytest.param(None, NO_AUTHORITY, id="connecting"),
    ],
)
async def test_having_no_descriptors_left_is_named_and_passes(setup, user, cluster):
    (setup.folder / "token").write_text("t")
    setup.grant(token="t")
    setup.write(user, **cluster)
    async with setup.connect() as connected:
        with pytest.raises(errors.Unreachable, match="ulimit -n") as caught, limited(resource.RLIMIT_NOFILE, 3):
            await connected.page(PODS)
        assert "VPN" not in str(caught.value)
        await connected.page(PODS)


async def test_a_proxy_is_not_blamed_for_a_lack_of_descriptors(api, setup):
    async with proxying("socks5", api.port) as (url, _):
        setup.write(**{"proxy-url": url})
        async with setup.connect() as cluster:
            await cluster.page(PODS)
            with limited(resource.RLIMIT_NOFILE, 3):  # One request has the open connection, and one needs another.
                _, second = await asyncio.gather(cluster.page(PODS), cluster.page(PODS), return_exceptions=True)
    assert "ulimit -n" in str(second)


async def test_a_kubeconfig_that_changed_while_no_descriptor_was_left_is_read_later(api, setup):
    setup.write()
    async with setup.connect() as cluster:
        setup.write({"token": "renewed"})
        with limited(resource.RLIMIT_NOFILE, 3):
            setup.contexts.names()
        await cluster.page(PODS)
    assert api.last["headers"]["Authorization"] == "Bearer renewed"
