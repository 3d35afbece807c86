"""kubeconfig and credentials. Where kubectl is at hand, it must send the same as kdtui from the same file."""

import asyncio
import base64
import json
import os
import shutil
import sys
import tempfile
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import pytest

from kdtui.cluster import errors
from kdtui.cluster.kube import kubeconfig
from kdtui.cluster.kube.contexts import KubeContexts
from kdtui.cluster.kube.proxy import proxy_for
from kdtui.cluster.protocol import Console
from kdtui.model.errors import InputError
from kdtui.model.time import rfc3339
from tests.cluster.kube.conftest import EXEC_V1, PODS, plugin
from tests.cluster.kube.fake_api import inline, make_certificate, proxying, serving
from tests.support.kube import LOCAL_KUBECTL
from tests.support.waiting import eventually
from tests.support.world import START


def identity(request):
    headers = sorted((name.lower(), value) for name, value in request["headers"].items())
    return request["user"], [pair for pair in headers if pair[0].startswith(("authorization", "impersonate"))]


async def agrees_with_kubectl(api, command=("kubectl",)):
    """Call it last: with no kubectl, the rest of the test has passed and this part is skipped."""
    ours = identity(api.last)
    count = len(api.requests)
    kubectl = shutil.which(LOCAL_KUBECTL) or shutil.which("kubectl")
    if not kubectl:
        pytest.skip("needs kubectl to compare with")
    words = [kubectl if word == "kubectl" else word for word in command]
    process = await asyncio.create_subprocess_exec(*words, "get", "--raw", "/api", stdin=asyncio.subprocess.DEVNULL)
    return await process.wait() == 0 and len(api.requests) > count and identity(api.last) == ours


def oidc(token):
    config = {"id-token": token, "client-id": "kube", "idp-issuer-url": "https://127.0.0.1:1"}
    return {"auth-provider": {"name": "oidc", "config": config}}


ID_TOKEN = "e30.{}.c2ln".format(base64.urlsafe_b64encode(b'{"exp":99999999999}').decode().rstrip("="))
USERS = {
    "oidc": (oidc(ID_TOKEN), None, [("authorization", f"Bearer {ID_TOKEN}")]),
    "token over oidc": ({"token": "abc", **oidc(ID_TOKEN)}, None, [("authorization", "Bearer abc")]),
    "token": ({"token": "abc"}, None, [("authorization", "Bearer abc")]),
    "token file": ({"tokenFile": "token"}, None, [("authorization", "Bearer from-file")]),
    "token and no file": ({"token": "abc", "tokenFile": "absent"}, None, [("authorization", "Bearer abc")]),
    "basic": ({"username": "u", "password": "p"}, None, [("authorization", "Basic dTpw")]),
    "certificate files": ({"client-certificate": "alice.crt", "client-key": "alice.key"}, "alice", []),
    "plugin": (plugin(SAY="x", TIMES="300000"), None, [("authorization", "Bearer granted")]),
    "token over plugin": ({"token": "abc", **plugin()}, None, [("authorization", "Bearer abc")]),
    "impersonation": (
        {"token": "t", "as": "dev", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": {"x/y": ["z"]}},
        None,
        [
            ("authorization", "Bearer t"),
            ("impersonate-extra-x%2fy", "z"),
            ("impersonate-group", "a"),
            ("impersonate-group", "b"),
            ("impersonate-uid", "7"),
            ("impersonate-user", "dev"),
        ],
    ),
}


@pytest.mark.parametrize("case", USERS)
async def test_each_kind_of_user(api, setup, case, tmp_path):
    user, *expected = USERS[case]
    (tmp_path / ".netrc").write_text("default login x password y")
    (setup.folder / "token").write_text("from-file\n")
    setup.grant(token="granted")
    setup.write(user)
    assert list(identity(await setup.request())) == expected
    assert await agrees_with_kubectl(api)


@pytest.mark.parametrize(
    ("login", "user", "sent"),
    [
        pytest.param("me:p%40ss", {"token": "t"}, "me:p@ss", id="over a token"),
        pytest.param("me:pass", {"username": "u", "password": "p"}, "me:pass", id="over basic auth"),
        pytest.param("me:pass", plugin(), "me:pass", id="over a plugin"),
        pytest.param("me:pass", USERS["certificate files"][0], "me:pass", id="beside a certificate"),
        pytest.param("me", {"token": "t"}, "me:", id="no password"),
        pytest.param("m%3Ae:%E2%82%AC", {"token": "t"}, "m:e:€", id="beyond Latin-1"),
    ],
)
async def test_a_login_in_the_servers_url_is_sent_as_basic_auth(api, setup, login, user, sent):
    setup.grant(token="granted")
    setup.write(user, server=f"https://{login}@127.0.0.1:{api.port}")
    request = await setup.request()
    assert request["headers"].getall("Authorization") == [f"Basic {base64.b64encode(sent.encode()).decode()}"]
    assert await agrees_with_kubectl(api)


async def test_a_scheme_in_capitals_is_still_https(api, setup):
    setup.write(server=f"HTTPS://127.0.0.1:{api.port}")
    assert (await setup.request())["headers"]["Authorization"] == "Bearer t"
    assert await agrees_with_kubectl(api)


async def test_inline_keys_leave_no_file_behind(api, setup, pki, tmp_path, monkeypatch):
    (scratch := tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    setup.write({"client-certificate-data": inline(pki["bob"][0]), "client-key-data": inline(pki["bob"][1])})
    async with setup.connect() as cluster:
        await cluster.page(PODS)
        assert (api.last["user"], list(scratch.iterdir())) == ("bob", [])
    assert await agrees_with_kubectl(api)


async def test_files_merge_with_the_first_winning_and_paths_relative_to_their_own(api, setup, tmp_path, monkeypatch):
    setup.write({"token": "right"})
    (setup.folder / "config").write_text(
        (setup.folder / "config").read_text().replace('"current-context": "c"', '"current-context": "late"')
    )
    files = {
        "empty": "",
        "unset": 'current-context: ""\nusers: null\n',
        "first": "current-context: mine\ncontexts: [{name: mine, context: {cluster: c, user: c, namespace: shop}}]",
        "last": "users: [{name: c, user: {token: wrong}}]",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(["empty", "unset", "first", "missing", "kube/config", "", "last"]))
    assert (await setup.request())["headers"]["Authorization"] == "Bearer right"
    assert setup.contexts.find(None).namespace == "shop"
    assert await agrees_with_kubectl(api)


async def test_a_token_file_is_read_again_each_minute(api, setup):
    setup.write({"tokenFile": "token"})
    async with setup.connect() as cluster:
        for token in ("one", "two"):
            (setup.folder / "token").write_text(token)
            await cluster.page(PODS)
            assert api.last["headers"]["Authorization"] == f"Bearer {token}"
            setup.now += timedelta(seconds=61)


async def test_a_plugin_runs_again_on_expiry_and_on_401_once_for_all_requests(api, setup):
    setup.write(plugin())
    async with setup.connect() as cluster:
        for runs, token in enumerate(("first", "after-expiry", "after-revocation"), start=1):
            setup.grant(
                token=token, **({"expirationTimestamp": rfc3339(START + timedelta(seconds=30))} if runs == 1 else {})
            )
            api.accepts = lambda request, token=token: request.headers["Authorization"] == f"Bearer {token}"
            await asyncio.gather(*(cluster.page(PODS) for _ in range(20)))
            assert len(setup.runs()) == runs
            setup.now += timedelta(minutes=1)
    assert len(api.requests) == 20 + 20 + 40


@pytest.mark.parametrize("expiry", ["0001-01-01T00:00:00Z", "9999-12-31T23:59:59-23:00"])
async def test_a_plugin_may_name_the_first_or_last_of_all_times(api, setup, expiry):
    setup.write(plugin())
    setup.grant(token="granted", expirationTimestamp=expiry)
    async with setup.connect() as cluster:
        await cluster.page(PODS)
        await cluster.page(PODS)
    assert len(api.requests) == 2


async def test_an_extension_that_is_not_json_is_refused_by_name(setup):
    user = plugin()
    user["exec"]["provideClusterInfo"] = True
    setup.write(user, extensions=[{"name": "client.authentication.k8s.io/exec", "extension": "here"}])
    config = setup.folder / "config"
    config.write_text(config.read_text().replace('"here"', "&loop [*loop]"))
    with pytest.raises(errors.Unauthorized, match="extension"):
        await setup.request()


async def test_a_plugins_certificate_is_renewed_and_it_gets_the_cluster_info(api, setup, pki):
    user = plugin()
    user["exec"]["provideClusterInfo"] = True
    setup.write(user, extensions=[{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "x"}}])
    async with setup.connect() as cluster:
        for name in ("alice", "bob"):
            certificate, key = (path.read_text() for path in pki[name])
            setup.grant(
                clientCertificateData=certificate,
                clientKeyData=key,
                expirationTimestamp=rfc3339(setup.now + timedelta(hours=1)),
            )
            await cluster.page(PODS)
            assert api.last["user"] == name
            setup.now += timedelta(hours=1)
    assert await agrees_with_kubectl(api)
    assert setup.runs()[0] == setup.runs()[-1]
    assert setup.runs()[0]["spec"]["cluster"]["config"] == {"audience": "x"}


@pytest.mark.parametrize(("mode", "expected"), [("Always", [True]), ("IfAvailable", [False, True])])
async def test_a_plugin_that_needs_a_login_is_lent_the_terminal(setup, mode, expected):
    @contextmanager
    def lend():
        setup.grant(token="logged-in")
        yield

    setup.console = Console(lend=lend)
    setup.write(plugin(mode))
    assert (await setup.request())["headers"]["Authorization"] == "Bearer logged-in"
    assert [run["spec"]["interactive"] for run in setup.runs()] == expected


@pytest.mark.parametrize(
    ("user", "cluster", "words"),
    [
        (plugin(SAY="session expired"), {}, "context c; log in again.*session expired"),
        (plugin("Always"), {}, "needs a terminal"),
        ({"exec": {"apiVersion": EXEC_V1, "command": "no-such-plugin", "installHint": "brew it"}}, {}, "brew it"),
        ({"auth-provider": {"name": "gcp"}}, {}, 'auth-provider "gcp"'),
        ({"auth-provider": {"name": "oidc", "config": None}}, {}, "no id-token. Run any kubectl command"),
        (oidc("secret"), {}, "id-token, which has most likely expired. Run any kubectl command"),
        ({"token": "refused"}, {}, "context c: the server refused its credentials. Log in again"),
        ({"token": "top\nsecret"}, {}, "line break"),
        ({"token": "t", "as-groups": ["a"]}, {}, 'needs "as" too'),
        ({"client-certificate": "alice.crt"}, {}, "no client-key"),
        (None, {"certificate-authority-data": "not base64!"}, "not base64"),
        ({"tokenFile": "absent"}, {}, "Cannot read the kubeconfig's tokenFile"),
        ({"client-certificate": "alice.crt", "client-key": "server.crt"}, {}, "cannot be used"),
        (None, {"insecure-skip-tls-verify": True}, "both a certificate authority and"),
        (None, {"proxy-url": "ftp://127.0.0.1:1"}, '"ftp" proxy'),
        ({"token": "t", "as": "a\nb"}, {}, "impersonates a name with a line break"),
        ({"token": "t", "as": "a", "as-user-extra": {"x": ["\0"]}}, {}, "impersonates a name with a line break"),
        ({"tokenFile": "a\0b"}, {}, "Cannot read the kubeconfig's tokenFile"),
        ({"token": "t", "tokenFile": "x" * 5000}, {}, "the server refused its credentials"),
        ({"exec": {"apiVersion": EXEC_V1, "command": "./plugin", "args": ["secret\0"]}}, {}, "cannot be run"),
        (plugin(**{"A=B": "secret"}), {}, "cannot be run"),
    ],
)
async def test_what_cannot_authenticate_is_refused_by_name(api, setup, user, cluster, words):
    api.accepts = lambda request: False
    setup.write(user, **cluster)
    with pytest.raises(errors.Unauthorized, match=words) as caught:
        await setup.request()
    assert "secret" not in str(caught.value)


async def test_tls_is_checked_unless_the_kubeconfig_says_otherwise(setup, pki):
    async with serving(pki["inner.example"]) as other:
        place = {"server": f"https://127.0.0.1:{other.port}", "certificate-authority": str(pki["inner.example"][0])}
        for untrusted in (place, place | {"certificate-authority": None}):
            setup.write(**untrusted)
            with pytest.raises(errors.Unreachable, match="certificate is not trusted"):
                await setup.request()
        for trusted in (
            {"tls-server-name": "inner.example"},
            {"certificate-authority": None, "insecure-skip-tls-verify": True},
        ):
            setup.write(**place | trusted)
            async with setup.connect() as cluster:
                await cluster.page(PODS)
            assert await agrees_with_kubectl(other)


@pytest.fixture(scope="session")
def company(tmp_path_factory, pki):
    """A root, an intermediate authority under it, and a server's certificate under that."""
    folder = tmp_path_factory.mktemp("company")
    root = make_certificate(folder, "root")
    intermediate = make_certificate(folder, "intermediate", issuer=root)
    return {"root": root, "intermediate": intermediate, "server": make_certificate(folder, "server", intermediate)}


async def test_an_intermediate_authority_needs_no_root(setup, company):
    async with serving(company["server"]) as api:
        setup.write(
            server=f"https://127.0.0.1:{api.port}", **{"certificate-authority": str(company["intermediate"][0])}
        )
        async with setup.connect() as cluster:
            await cluster.page(PODS)
        assert await agrees_with_kubectl(api)


@pytest.mark.skipif(sys.platform != "linux", reason="only there can a test have a system store of its own")
@pytest.mark.parametrize("store", ["a file", "a folder, through truststore"])
async def test_the_systems_store_counts_only_if_the_kubeconfig_names_no_authority(
    setup, pki, company, store, tmp_path, monkeypatch
):
    (folder := tmp_path / "store").mkdir()
    shutil.copy(company["intermediate"][0], folder)
    await (await asyncio.create_subprocess_exec("openssl", "rehash", folder)).wait()
    monkeypatch.setenv("SSL_CERT_FILE", str(folder / ("intermediate.crt" if store == "a file" else "absent")))
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path / "absent" if store == "a file" else folder))
    async with serving(company["server"], [pki["alice"][0]]) as api:
        server = f"https://127.0.0.1:{api.port}"
        for untrusted in ({"server": server}, {"certificate-authority": None}):
            setup.write(**untrusted)
            with pytest.raises(errors.Unreachable, match="certificate is not trusted"):
                await setup.request()
        setup.write(USERS["certificate files"][0], server=server, **{"certificate-authority": None})
        async with setup.connect() as cluster:
            await cluster.page(PODS)
        assert api.last["user"] == "alice"
        assert await agrees_with_kubectl(api)


async def test_an_id_token_that_kubectl_has_renewed_is_used_with_no_reconnection(api, setup):
    setup.write(oidc("old"))
    async with setup.connect() as cluster:
        version = (await cluster.page(PODS)).version
        setup.write(oidc("renewed"))
        assert (await cluster.page(PODS)).version == version
    before, after = api.requests
    assert (after["headers"]["Authorization"], after["connection"]) == ("Bearer renewed", before["connection"])


async def test_no_credential_goes_over_plain_http(setup):
    async with serving() as plain:
        setup.write(server=f"http://127.0.0.1:{plain.port}")
        async with setup.connect() as cluster:
            await cluster.page(PODS)
        assert (identity(plain.last), await agrees_with_kubectl(plain)) == ((None, []), True)


@pytest.mark.parametrize("scheme", ["http", "socks5"])
async def test_a_proxy_is_used(api, setup, scheme):
    async with proxying(scheme, api.port) as (url, uses):
        setup.write(**{"proxy-url": url})
        await setup.request()
        assert len(uses) == 1
        assert await agrees_with_kubectl(api)
        assert len(uses) > 1  # Google's build of kubectl connects once more, to ask for the server's version.
    with pytest.raises(errors.Unreachable, match="its proxy does not answer"):
        await setup.request()


async def test_a_socks_proxy_s_refusal_is_told_without_its_password(setup):
    async def refuse(reader, writer):
        await reader.read(100)
        writer.write(b"\x05\xff")
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1", 0) as proxy:
        setup.write(**{"proxy-url": f"socks5://me:hunter2@127.0.0.1:{proxy.sockets[0].getsockname()[1]}"})
        with pytest.raises(errors.Unreachable, match="its proxy refused the connection") as raised:
            await setup.request()
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("server", "no_proxy", "direct"),
    [
        ("https://api.example.com", "", False),
        ("https://api.example.com", "other, example.com", True),
        ("https://example.com", ".example.com", False),
        ("https://badexample.com", "example.com", False),
        ("https://api.example.com:6443", "api.example.com:443", False),
        ("https://10.1.2.3:6443", "10.0.0.0/8", True),
        ("https://[fd00::1]", "fd00::/8", True),
        ("https://127.0.0.1", "", True),
        ("https://a", "*", True),
    ],
)
def test_the_environments_proxy_follows_gos_rules(server, no_proxy, direct):
    assert proxy_for(server, {"https_proxy": "gate:3128", "NO_PROXY": no_proxy}) == (
        "" if direct else "http://gate:3128"
    )


async def test_inside_a_pod_the_service_account_is_used(api, setup, monkeypatch):
    for name, text in {
        "token": "pod-token",
        "namespace": "own\n",
        "ca.crt": (setup.folder / "server.crt").read_text(),
    }.items():
        (setup.folder / name).write_text(text)
    monkeypatch.setattr(kubeconfig, "SERVICE_ACCOUNT", setup.folder)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(api.port))
    assert (await setup.request())["headers"]["Authorization"] == "Bearer pod-token"
    assert setup.contexts.find(None).namespace == "own"
    assert setup.contexts.kubectl_command("in-cluster") == ["kubectl"]


@pytest.mark.parametrize(
    ("flag", "variable", "start"),
    [
        pytest.param("kube/config", "other", ["kubectl", "--kubeconfig", "{}/kube/config"], id="flag"),
        pytest.param(None, "kube/config", ["kubectl", "--kubeconfig", "{}/kube/config"], id="one file"),
        pytest.param(None, "other:kube/config", ["env", "KUBECONFIG={0}/other:{0}/kube/config", "kubectl"], id="two"),
        pytest.param(None, "", ["kubectl"], id="default path"),
    ],
)
async def test_the_kubectl_command_is_the_same_user_anywhere(api, setup, tmp_path, monkeypatch, flag, variable, start):
    setup.write()
    Path("other").write_text("current-context: elsewhere")
    if not variable:
        setup.folder.rename(".kube")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KUBECONFIG", variable)
    contexts = KubeContexts(flag, Console(), lambda: START, as_user="dev", as_groups=["a", "b c"])
    cluster = await contexts.open(contexts.find("c"))
    await cluster.page(PODS)
    await cluster.close()

    monkeypatch.chdir("/")
    monkeypatch.delenv("KUBECONFIG")
    command = contexts.kubectl_command("c")
    flags = ["--context", "c", "--as", "dev", "--as-group", "a", "--as-group", "b c"]
    assert command == [word.format(tmp_path) for word in start] + flags
    assert await agrees_with_kubectl(api, command)


def test_a_next_step_names_the_cluster_only_where_kubectl_would_reach_another(monkeypatch):
    contexts = [{"name": name, "context": {"cluster": "c"}} for name in ("here", "there")]
    clusters = [{"name": "c", "cluster": {"server": "https://127.0.0.1:1"}}]
    Path("config").write_text(json.dumps({"current-context": "here", "contexts": contexts, "clusters": clusters}))
    monkeypatch.setenv("KUBECONFIG", "config")
    contexts = KubeContexts(None, Console(), lambda: START)
    assert [contexts.find(name).kubectl_flags for name in ("here", "there")] == [(), ("--context", "there")]
    assert KubeContexts("config", Console(), lambda: START).find(None).kubectl_flags == ("--kubeconfig", "config")


def test_a_context_that_is_only_named_in_cluster_is_passed_to_kubectl():
    Path("config").write_text("contexts: [{name: in-cluster}]")
    command = KubeContexts("config", Console(), lambda: START).kubectl_command("in-cluster")
    assert command[-2:] == ["--context", "in-cluster"]


async def test_a_changed_entry_reconnects_and_a_changed_current_context_does_not(api, setup):
    setup.write({"token": "old"})
    async with setup.connect() as cluster:
        version = (await cluster.page(PODS)).version
        setup.write({"token": "renewed"})
        config = setup.folder / "config"
        config.write_text(config.read_text().replace('"current-context": "c"', '"current-context": "elsewhere"'))
        with pytest.raises(errors.Expired):
            await anext(cluster.watch(PODS, version))
        assert (api.last["headers"]["Authorization"], setup.contexts.find(None).name) == ("Bearer renewed", "c")


@pytest.mark.parametrize("text", ["a: !!bool maybe", "a: !!timestamp soon", "a: !!int ''"])
async def test_a_kubeconfig_that_breaks_in_mid_run_changes_nothing(api, setup, text):
    setup.write()
    async with setup.connect() as cluster:
        (setup.folder / "config").write_text(text)
        await cluster.page(PODS)
    with pytest.raises(InputError, match="not valid YAML"):
        await setup.request()


def test_a_path_that_cannot_even_be_looked_up_is_a_sentence(monkeypatch):
    monkeypatch.setenv("KUBECONFIG", "x" * 5000)
    for flag in (None, "x" * 5000):
        with pytest.raises(InputError, match="Cannot read the kubeconfig"):
            KubeContexts(flag, Console(), lambda: START)


async def test_a_login_that_ends_after_the_entry_has_changed_is_not_sent_to_the_new_server(api, setup):
    grant = json.dumps({"apiVersion": EXEC_V1, "status": {"token": "for-the-old-server"}})
    script = f"touch began; until [ -e done ]; do sleep 0.05; done; echo '{grant}'"
    setup.write({"exec": {"apiVersion": EXEC_V1, "command": "sh", "args": ["-c", script]}})
    async with setup.connect() as cluster:
        slow = asyncio.create_task(cluster.page(PODS))
        await eventually(Path("began").exists)
        setup.write({"token": "new"})
        await cluster.page(PODS)
        Path("done").touch()
        await slow
    assert [request["headers"]["Authorization"] for request in api.requests] == ["Bearer new"] * 2


def test_a_broken_kubeconfig_names_the_line_and_never_quotes_it():
    Path("config").write_text("users:\n- user:\n    token: hunter2: x\n")
    with pytest.raises(InputError, match="line 3") as caught:
        KubeContexts("config", Console(), lambda: START)
    assert "hunter2" not in str(caught.value)


async def test_a_context_keeps_its_first_namespace_and_tells_when_its_server_changes(setup, api):
    setup.write()
    async with setup.connect() as cluster:
        address = cluster.address
        setup.write({"token": "renewed"})
        assert cluster.address == address
        setup.write(server="https://127.0.0.1:1")
        config = setup.folder / "config"
        config.write_text(config.read_text().replace('"user": "c"', '"user": "c", "namespace": "other"'))
        assert (cluster.address != address, setup.contexts.find(None).namespace) == (True, "default")
