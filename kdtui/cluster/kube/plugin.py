"""Runs a kubeconfig's exec plugin.

kubernetes-asyncio runs one only once, with no time limit, and deadlocks on a long stderr.
"""

import asyncio
import base64
import os
from asyncio.subprocess import DEVNULL, PIPE
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any

import msgspec
from msgspec import Struct

from kdtui.cluster.errors import Unauthorized
from kdtui.cluster.kube.kubeconfig import Access, Plugin
from kdtui.cluster.protocol import Console

_VERSIONS = ("client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1")
_PATIENCE = 180  # Seconds; enough for a login in a browser.
_KEPT_STDERR = 1000


class Grant(Struct, frozen=True, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: Annotated[datetime, msgspec.Meta(tz=True)] | None = None

    def __repr__(self) -> str:
        return "<Grant>"


class _Answer(Struct, rename="camel"):
    api_version: str
    status: Grant


async def run_plugin(access: Access, authority: bytes, console: Console, may_prompt: bool) -> Grant:
    """Most runs answer from a cache, so the terminal is lent only to a plugin that cannot do without."""
    plugin = access.user.plugin
    assert plugin
    lend = console.lend if may_prompt and plugin.interactive_mode != "Never" else None
    outcome: Grant | str = "it needs a terminal to log in"
    if plugin.api_version not in _VERSIONS:
        outcome, lend = f'its apiVersion "{plugin.api_version}" is not supported', None
    elif plugin.interactive_mode != "Always":
        outcome = await _run(plugin, _request(access, plugin, authority, interactive=False), console)
    if isinstance(outcome, str) and lend:
        with lend():
            again = await _run(plugin, _request(access, plugin, authority, interactive=True), None)
        outcome = again if isinstance(again, Grant) or plugin.interactive_mode == "Always" else outcome
    if isinstance(outcome, str):
        raise Unauthorized(
            f"Authentication failed for context {access.context.name}; log in again. "
            f"Its plugin {plugin.command} did not give credentials: {outcome}"
        )
    return outcome


def _request(access: Access, plugin: Plugin, authority: bytes, *, interactive: bool) -> str:
    spec: dict[str, Any] = {"interactive": interactive}
    if plugin.provide_cluster_info:
        server = access.server
        extensions = {extension.name: extension.extension for extension in server.extensions}
        cluster = {
            "server": server.server,
            "tls-server-name": server.tls_server_name,
            "insecure-skip-tls-verify": server.insecure_skip_tls_verify,
            "certificate-authority-data": base64.b64encode(authority).decode(),
            "proxy-url": server.proxy_url,
        }
        spec["cluster"] = {key: value for key, value in cluster.items() if value}
        spec["cluster"]["config"] = extensions.get("client.authentication.k8s.io/exec")
    return msgspec.json.encode({"kind": "ExecCredential", "apiVersion": plugin.api_version, "spec": spec}).decode()


async def _run(plugin: Plugin, request: str, console: Console | None) -> Grant | str:
    """The grant, or why there is none. With no `console` to speak for it, the plugin has the terminal."""
    say = console.say if console else None
    variables = {variable.name: variable.value for variable in plugin.env}
    try:
        process = await asyncio.create_subprocess_exec(
            plugin.command,
            *plugin.args,
            env={**os.environ, **variables, "KUBERNETES_EXEC_INFO": request},
            stdin=DEVNULL if say else None,
            stdout=PIPE,
            stderr=PIPE if say else None,
            # One that prompts on /dev/tty then fails at once, and is run again with the terminal.
            start_new_session=bool(console and console.lend),
        )
    except OSError as error:
        return f"it cannot be run ({error.strerror}). {plugin.install_hint}".strip()
    assert process.stdout
    try:
        async with asyncio.timeout(_PATIENCE):
            output, complaint = await asyncio.gather(process.stdout.read(), _relay(process.stderr, say))
            code = await process.wait()
    except TimeoutError:
        return f"it gave no answer in {_PATIENCE} s."
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        if say:
            say("")
    return f"it exited with {code}. {complaint}".strip() if code else _grant(output, plugin)


async def _relay(stderr: asyncio.StreamReader | None, say: Callable[[str], None] | None) -> str:
    """Collects stderr. If the plugin then waits, as for a device code, the user is told what it said."""
    said = told = ""
    while stderr and say:
        try:
            async with asyncio.timeout(1):
                chunk = await stderr.read(2**16)
        except TimeoutError:
            if said != told:
                say((told := said).strip())
            continue
        if not chunk:
            break
        said = (said + chunk.decode(errors="replace"))[-_KEPT_STDERR:]
    return said.strip()


def _grant(output: bytes, plugin: Plugin) -> Grant | str:
    try:
        answer = msgspec.json.decode(output, type=_Answer)
    except msgspec.DecodeError:
        return "its output is not an ExecCredential."
    if answer.api_version != plugin.api_version:
        return f"it answered with {answer.api_version}, not {plugin.api_version}."
    if not (answer.status.token or (answer.status.client_certificate_data and answer.status.client_key_data)):
        return "its answer has neither a token nor a certificate and key."
    return answer.status
