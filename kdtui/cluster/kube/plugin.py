"""Runs a kubeconfig's exec plugin.

kubernetes-asyncio runs one only once, with no time limit, and deadlocks on a long stderr.
"""

import asyncio
import base64
import os
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any

import msgspec
from msgspec import Struct

from kdtui.cluster.decoding import DECODE_ERRORS
from kdtui.cluster.errors import Unauthorized
from kdtui.cluster.kube.kubeconfig_format import Access, Plugin, Server
from kdtui.cluster.kube.shortage import raise_if_shortage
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


class _NoGrant(Exception):
    """Its text says why, as the end of a sentence about the plugin."""


async def run_plugin(plugin: Plugin, access: Access, authority: bytes, console: Console, *, may_prompt: bool) -> Grant:
    cluster = _cluster_info(access.server, authority) if plugin.provide_cluster_info else None
    try:
        return await _Login(plugin, cluster, console).run(may_prompt=may_prompt)
    except _NoGrant as reason:
        raise Unauthorized(
            f"Authentication failed for context {access.context.name}; log in again. "
            f"Its plugin {plugin.command} did not give credentials: {reason}"
        ) from None


def _cluster_info(server: Server, authority: bytes) -> dict[str, Any]:
    settings = {
        "server": server.server,
        "tls-server-name": server.tls_server_name,
        "insecure-skip-tls-verify": server.insecure_skip_tls_verify,
        "certificate-authority-data": base64.b64encode(authority).decode(),
        "proxy-url": server.proxy_url,
    }
    extensions = {extension.name: extension.extension for extension in server.extensions}
    info: dict[str, Any] = {key: value for key, value in settings.items() if value}
    info["config"] = extensions.get("client.authentication.k8s.io/exec")
    return info


class _Login(Struct, frozen=True):
    plugin: Plugin
    cluster: dict[str, Any] | None  # What the plugin is told about the cluster, if it asks to be.
    console: Console

    async def run(self, *, may_prompt: bool) -> Grant:
        """Most runs answer from a cache, so the terminal is lent only to a plugin that cannot do without."""
        if self.plugin.api_version not in _VERSIONS:
            raise _NoGrant(f'its apiVersion "{self.plugin.api_version}" is not supported')
        if self.plugin.interactive_mode == "Always":
            return await self._with_terminal(may_prompt=may_prompt)
        try:
            return await self._without_terminal()
        except _NoGrant:
            if self.plugin.interactive_mode != "Never":
                with suppress(_NoGrant):
                    return await self._with_terminal(may_prompt=may_prompt)
            raise  # The first failure is the one to report, since only it has what the plugin said.

    async def _with_terminal(self, *, may_prompt: bool) -> Grant:
        if not (may_prompt and self.console.lend):
            raise _NoGrant("it needs a terminal to log in")
        with self.console.lend():
            process = await self._start(interactive=True)
            return await self._outcome(process)

    async def _without_terminal(self) -> Grant:
        process = await self._start(interactive=False)
        try:
            return await self._outcome(process)
        finally:
            self.console.say("")

    async def _start(self, *, interactive: bool) -> Process:
        variables = {variable.name: variable.value for variable in self.plugin.env}
        variables["KUBERNETES_EXEC_INFO"] = self._request(interactive=interactive)
        # In a session of its own, a plugin that prompts on /dev/tty fails at once, and is run again with the terminal.
        is_detached = not interactive and self.console.lend is not None
        try:
            return await asyncio.create_subprocess_exec(
                self.plugin.command,
                *self.plugin.args,
                env=os.environ | variables,
                stdin=None if interactive else DEVNULL,
                stdout=PIPE,
                stderr=None if interactive else PIPE,
                start_new_session=is_detached,
            )
        except OSError as error:
            raise_if_shortage(error)
            raise _NoGrant(f"it cannot be run ({error.strerror}). {self.plugin.install_hint}".strip()) from None
        except ValueError:
            raise _NoGrant("it cannot be run (its command, args or env has a character that is not allowed).") from None

    def _request(self, *, interactive: bool) -> str:
        spec: dict[str, Any] = {"interactive": interactive}
        if self.cluster is not None:
            spec["cluster"] = self.cluster
        request = {"kind": "ExecCredential", "apiVersion": self.plugin.api_version, "spec": spec}
        try:
            return msgspec.json.encode(request).decode()
        except (TypeError, RecursionError):
            raise _NoGrant("the cluster's extension for it cannot be written as JSON.") from None

    async def _outcome(self, process: Process) -> Grant:
        assert process.stdout
        try:
            async with asyncio.timeout(_PATIENCE):
                output, said = await asyncio.gather(process.stdout.read(), _relay(process.stderr, self.console.say))
                code = await process.wait()
        except TimeoutError:
            raise _NoGrant(f"it gave no answer in {_PATIENCE} s.") from None
        finally:
            with suppress(ProcessLookupError):
                process.kill()
        if code:
            raise _NoGrant(f"it exited with {code}. {said}".strip())
        return _grant_in(output, self.plugin)


async def _relay(stderr: asyncio.StreamReader | None, say: Callable[[str], None]) -> str:
    """Collects stderr. If the plugin then waits, as for a device code, the user is told what it said."""
    if stderr is None:  # The plugin writes to the terminal itself.
        return ""
    said = ""
    told = ""
    while not stderr.at_eof():
        try:
            async with asyncio.timeout(1):
                chunk = await stderr.read(2**16)
        except TimeoutError:
            if said != told:
                told = said
                say(said.strip())
        else:
            said += chunk.decode(errors="replace")
            said = said[-_KEPT_STDERR:]
    return said.strip()


def _grant_in(output: bytes, plugin: Plugin) -> Grant:
    try:
        answer = msgspec.json.decode(output, type=_Answer)
    except (*DECODE_ERRORS, RecursionError):
        raise _NoGrant("its output is not an ExecCredential.") from None
    if answer.api_version != plugin.api_version:
        raise _NoGrant(f"it answered with {answer.api_version}, not {plugin.api_version}.")
    grant = answer.status
    has_certificate = grant.client_certificate_data and grant.client_key_data
    if not (grant.token or has_certificate):
        raise _NoGrant("its answer has neither a token nor a certificate and key.")
    return grant
