"""Runs a kubeconfig's exec plugin, and decides when one that has failed may run again.

kubernetes-asyncio runs one only once, with no time limit, and deadlocks on a long stderr.
"""

import asyncio
import base64
import itertools
import os
from asyncio.subprocess import DEVNULL, PIPE
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Annotated, Any, cast

import msgspec
from msgspec import Struct

from kdtui.cluster.decoding import DECODE_ERRORS
from kdtui.cluster.errors import Misconfigured, Unauthorized
from kdtui.cluster.kube.kubeconfig import Access, Plugin, Server
from kdtui.cluster.kube.kuberc import why_it_may_not_run
from kdtui.cluster.kube.shortage import raise_if_shortage
from kdtui.cluster.protocol import Console
from kdtui.model.time import Clock

_STDOUT = 1
_STDERR = 2
_LARGEST_OUTPUT = 2**20
_KEPT_STDERR = 1000
_LAST_BYTES_SECONDS = 0.5  # What a plugin wrote before it exited may still be in the pipe.
_VERSIONS = ("client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1")
_PATIENCE = 180  # Seconds; enough for a login in a browser.
_SILENT_SECONDS = 3  # A plugin that says nothing and ends sooner is only renewing a token, which is no news.

PAUSE = timedelta(seconds=3)  # Between any two attempts, so that many streams cannot hammer a plugin.
_LONGEST_PAUSE = timedelta(minutes=1)
_UNANSWERED_AFTER = timedelta(seconds=45)  # A plugin that only lacks its network gives up sooner.
_MAY_HAVE_BROWSED_AFTER = timedelta(seconds=3)
_PAUSE_IF_UNANSWERED = timedelta(minutes=15)
_MOST_PROMPTS = 3  # In one outage. Each takes the terminal from the dashboard.


class PluginProcess(asyncio.SubprocessProtocol):
    """A running plugin. asyncio's own `Process` also waits for its pipes, which a browser that it starts may keep."""

    def __init__(self) -> None:
        self.output = b""
        self._stderr = b""
        loop = asyncio.get_running_loop()
        self._exited: asyncio.Future[None] = loop.create_future()
        self._output_ended: asyncio.Future[None] = loop.create_future()
        self._pipes_ended: asyncio.Future[None] = loop.create_future()

    @property
    def is_gone(self) -> bool:
        """It has exited, and nothing holds its pipes."""
        return self._pipes_ended.done()

    @property
    def said(self) -> str:
        """The end of its stderr."""
        return self._stderr.decode(errors="replace").strip()

    async def exit_code(self) -> int:
        """Once it has exited, and its answer or its complaint has been read."""
        await asyncio.wait([self._exited])
        code = self._transport.get_returncode() or 0
        await asyncio.wait([self._pipes_ended if code else self._output_ended], timeout=_LAST_BYTES_SECONDS)
        return code

    def kill(self) -> None:
        """If it still runs. What it has started is left alone."""
        with suppress(ProcessLookupError):
            self._transport.kill()

    def close(self) -> None:
        self._transport.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == _STDERR:
            self._stderr = (self._stderr + data)[-_KEPT_STDERR:]
        elif len(self.output) < _LARGEST_OUTPUT:
            self.output += data

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == _STDOUT:
            self._output_ended.set_result(None)

    def process_exited(self) -> None:
        self._exited.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._pipes_ended.set_result(None)
        self._transport.close()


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


class PluginRunner:
    def __init__(self, plugin: Plugin, access: Access, console: Console, clock: Clock) -> None:
        self._plugin = plugin
        self._access = access
        self._console = console
        self._clock = clock
        # A browser dies if it writes to a closed pipe, so the pipes of a plugin that has exited are still read.
        self._processes: list[PluginProcess] = []

    async def run(self, authority: bytes, *, may_prompt: bool) -> Grant:
        if why := why_it_may_not_run(self._plugin.command):
            context = self._access.context.name
            raise Misconfigured(f"Context {context} logs in with {self._plugin.command}, which is not run: {why}")
        try:
            return await self._log_in(authority, may_prompt=may_prompt)
        except _NoGrant as reason:
            raise Unauthorized(
                f"Authentication failed for context {self._access.context.name}; log in again. "
                f"Its plugin {self._plugin.command} did not give credentials: {reason}"
            ) from None

    def close(self) -> None:
        for process in self._processes:
            process.close()

    async def _log_in(self, authority: bytes, *, may_prompt: bool) -> Grant:
        """Most runs answer from a cache, so the terminal is lent only to a plugin that cannot do without."""
        if self._plugin.api_version not in _VERSIONS:
            raise _NoGrant(f'its apiVersion "{self._plugin.api_version}" is not supported')
        if self._plugin.interactive_mode == "Always":
            return await self._with_terminal(authority, may_prompt=may_prompt)
        began = self._clock()
        try:
            return await self._without_terminal(authority)
        except _NoGrant:
            lacked_only_a_user = self._clock() - began >= _UNANSWERED_AFTER
            if self._plugin.interactive_mode != "Never" and not lacked_only_a_user:
                with suppress(_NoGrant):
                    return await self._with_terminal(authority, may_prompt=may_prompt)
            raise  # The first failure is the one to report, since only it has what the plugin said.

    async def _with_terminal(self, authority: bytes, *, may_prompt: bool) -> Grant:
        if not (may_prompt and self._console.lend):
            raise _NoGrant("it needs a terminal to log in")
        with self._console.lend():
            process = await self._start(authority, interactive=True)
            return await self._outcome(process)

    async def _without_terminal(self, authority: bytes) -> Grant:
        process = await self._start(authority, interactive=False)
        telling = asyncio.create_task(self._tell_while_it_waits(process))
        try:
            return await self._outcome(process)
        finally:
            telling.cancel()
            self._console.say(self._access.context.name, "")

    async def _start(self, authority: bytes, *, interactive: bool) -> PluginProcess:
        plugin = self._plugin
        variables = {variable.name: variable.value for variable in plugin.env}
        variables["KUBERNETES_EXEC_INFO"] = self._request(authority, interactive=interactive)
        # In a session of its own, a plugin that prompts on /dev/tty fails at once, and is run again with the terminal.
        is_detached = not interactive and self._console.lend is not None
        try:
            _, process = await asyncio.get_running_loop().subprocess_exec(
                PluginProcess,
                plugin.command,
                *plugin.args,
                env=os.environ | variables,
                stdin=None if interactive else DEVNULL,
                stdout=PIPE,
                stderr=None if interactive else PIPE,
                start_new_session=is_detached,
            )
        except OSError as error:
            raise_if_shortage(error)
            raise _NoGrant(f"it cannot be run ({error.strerror}). {plugin.install_hint}".strip()) from None
        except ValueError:
            raise _NoGrant("it cannot be run (its command, args or env has a character that is not allowed).") from None
        self._processes = [*(earlier for earlier in self._processes if not earlier.is_gone), process]
        return process

    def _request(self, authority: bytes, *, interactive: bool) -> str:
        spec: dict[str, Any] = {"interactive": interactive}
        if self._plugin.provide_cluster_info:
            spec["cluster"] = _cluster_info(self._access.server, authority)
        request = {"kind": "ExecCredential", "apiVersion": self._plugin.api_version, "spec": spec}
        try:
            return msgspec.json.encode(request).decode()
        except (TypeError, RecursionError):
            raise _NoGrant("the cluster's extension for it cannot be written as JSON.") from None

    async def _outcome(self, process: PluginProcess) -> Grant:
        try:
            async with asyncio.timeout(_PATIENCE):
                code = await process.exit_code()
        except TimeoutError:
            raise _NoGrant(f"it gave no answer in {_PATIENCE} s.") from None
        finally:
            process.kill()
        if code:
            raise _NoGrant(f"it exited with {code}. {process.said}".strip())
        try:
            answer = msgspec.json.decode(process.output, type=_Answer)
        except (*DECODE_ERRORS, RecursionError):
            raise _NoGrant("its output is not an ExecCredential.") from None
        if answer.api_version != self._plugin.api_version:
            raise _NoGrant(f"it answered with {answer.api_version}, not {self._plugin.api_version}.")
        grant = answer.status
        has_certificate = grant.client_certificate_data and grant.client_key_data
        if not (grant.token or has_certificate):
            raise _NoGrant("its answer has neither a token nor a certificate and key.")
        return grant

    async def _tell_while_it_waits(self, process: PluginProcess) -> None:
        """Shows what the plugin said, such as a device code, once it pauses for a second, or else that it is slow."""
        context = self._access.context.name
        is_slow = f"Waiting for {self._plugin.command} to log in to context {context}. It may have opened a browser."
        told = ""
        for seconds in itertools.count(1):
            said_before = process.said
            await asyncio.sleep(1)
            has_paused = process.said == said_before
            text = process.said or (is_slow if seconds >= _SILENT_SECONDS else "")
            if has_paused and text != told:
                told = text
                self._console.say(context, text)


class FailedLogin(Struct, frozen=True):
    """Retries are spaced out, since each run of a plugin may open a browser's tab, or make a new device code."""

    began: datetime
    ended: datetime
    in_a_row: int
    prompts: int  # How many of those attempts might have had the terminal.

    @property
    def was_unanswered(self) -> bool:
        """It waited for a user who did not come."""
        return self.ended - self.began >= _UNANSWERED_AFTER

    def may_prompt_again(self, last_key: datetime | None) -> bool:
        """A password may have been mistyped. A prompt that nobody saw does not count."""
        return self._user_is_back(last_key) and (self.was_unanswered or self.prompts < _MOST_PROMPTS)

    def may_retry(self, now: datetime, last_key: datetime | None) -> bool:
        """`last_key` is None for a command that reads no keys."""
        waited = now - self.ended
        if self._user_is_back(last_key):
            return waited >= PAUSE
        if self.was_unanswered:
            return last_key is None and waited >= _PAUSE_IF_UNANSWERED
        doublings = min(self.in_a_row - 1, 16)
        may_have_browsed = self.ended - self.began >= _MAY_HAVE_BROWSED_AFTER
        return waited >= min(PAUSE * (1 << doublings), _PAUSE_IF_UNANSWERED if may_have_browsed else _LONGEST_PAUSE)

    def _user_is_back(self, last_key: datetime | None) -> bool:
        return last_key is not None and last_key > self.ended
