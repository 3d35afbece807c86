"""Authenticated requests to one context. Every failure is a `ClusterError`."""

import logging
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import datetime, timedelta
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import TypeVar

import aiohttp
from msgspec.json import decode

from kdtui.cluster.decoding import DECODE_ERRORS
from kdtui.cluster.errors import ClusterError, OddAnswer, Unauthorized
from kdtui.cluster.kube import failures
from kdtui.cluster.kube.call import Call
from kdtui.cluster.kube.credentials import Credentials, Identity
from kdtui.cluster.kube.failures import ApiStatus
from kdtui.cluster.kube.kubeconfig import Access
from kdtui.cluster.kube.oidc import differ_only_in_id_token
from kdtui.cluster.kube.pool import Pools
from kdtui.cluster.protocol import Console
from kdtui.model.time import Clock

_RESOLUTION = timedelta(seconds=1)
_SLACK = timedelta(seconds=1)  # Behind a load balancer, several servers answer, each by its own clock.
_LARGEST = timedelta(days=365 * 100)
_T = TypeVar("_T")
log = logging.getLogger(__name__)


def corrected_skew(skew: timedelta, date: str, sent: datetime, received: datetime) -> timedelta:
    """Tells from `Date` headers how far this machine's clock is from the server's.

    `skew` stays for as long as it fits the answers, so a right clock is used as it is, and time does not jitter.
    """
    try:
        stamped = parsedate_to_datetime(date)
        least, most = stamped - received, stamped + _RESOLUTION - sent
    except (ValueError, TypeError, OverflowError):  # No header, or one that is no date in UTC.
        return skew
    fits = least - _SLACK <= skew <= most + _SLACK
    # A slow answer is stamped as it is sent, so its time lies near `received`.
    return skew if fits or abs(least) > _LARGEST else least + _RESOLUTION / 2


class Transport:
    def __init__(self, latest_access: Callable[[], Access], console: Console, clock: Clock) -> None:
        self._latest_access = latest_access
        self._console = console
        self._clock = clock
        self._access = latest_access()
        self._credentials = Credentials(self._access, console, clock)
        self._pools = Pools()
        self.clock_skew = timedelta()
        self.epoch = 0  # Rises when the context's entry changes: it may now be another cluster.

    @property
    def address(self) -> str:
        server = self._latest_access().server
        return " ".join([server.server, server.tls_server_name, server.proxy_url])

    @asynccontextmanager
    async def open(self, call: Call) -> AsyncIterator[aiohttp.ClientResponse]:
        """A successful response. Failures while reading it are translated too."""
        await self._follow_kubeconfig(call)
        with failures.translated(self._access, call):
            identity = await self._identity()
            async with AsyncExitStack() as attempt:
                response = await attempt.enter_async_context(self._send(call, identity))
                if response.status == HTTPStatus.UNAUTHORIZED:
                    renewed = await self._identity(refused=identity)
                    if renewed is not identity:
                        await attempt.aclose()
                        response = await attempt.enter_async_context(self._send(call, renewed))
                if response.status >= HTTPStatus.MULTIPLE_CHOICES:
                    raise await self._refusal_in(call, response)
                yield response

    async def fetch(self, call: Call, shape: type[_T]) -> _T:
        """The whole answer, decoded."""
        async with self.open(call) as response:
            return decode(await response.read(), type=shape)

    async def close(self) -> None:
        await self._credentials.close()
        await self._pools.close()

    def refusal(self, call: Call, status: ApiStatus) -> ClusterError:
        return failures.refusal(self._access, call, status)

    async def _identity(self, refused: Identity | None = None) -> Identity:
        """A login takes time. If the context's entry changes meanwhile, its result is not for the new server."""
        while True:
            credentials = self._credentials
            try:
                identity = await credentials.current(refused=refused)
            except Unauthorized:
                if credentials is self._credentials:
                    raise
            else:
                if credentials is self._credentials:
                    return identity

    async def _follow_kubeconfig(self, call: Call) -> None:
        """Starts afresh if the context's entry has changed."""
        with failures.translated(self._access, call):
            access = self._latest_access()
            if access == self._access:
                return
            is_same_login = differ_only_in_id_token(self._access, access)
            outdated = self._credentials
            self._access = access
            self._credentials = Credentials(access, self._console, self._clock)
            if not is_same_login:
                self.epoch += 1
                await self._pools.close()  # Every open stream fails, and its retry goes to the new server.
            await outdated.close()

    @asynccontextmanager
    async def _send(self, call: Call, identity: Identity) -> AsyncIterator[aiohttp.ClientResponse]:
        async with self._pools.lease(self._access, identity) as pool:
            sent = self._clock()
            response = await pool.request(call, identity)
            self.clock_skew = corrected_skew(self.clock_skew, response.headers.get("Date", ""), sent, self._clock())
            log.debug("%s %s %s: %d", self._access.context.name, call.verb, call.path, response.status)
            async with response:
                yield response

    async def _refusal_in(self, call: Call, response: aiohttp.ClientResponse) -> ClusterError:
        try:
            message = decode(await response.read(), type=ApiStatus).message
        except DECODE_ERRORS:
            message = ""  # A proxy's page, or a 429 in plain text.
        retry_after = response.headers.get("Retry-After", "")
        refusal = failures.refusal(self._access, call, ApiStatus(response.status, message), retry_after)
        if isinstance(refusal, OddAnswer) and "Upgrade" in call.headers and response.content_type == "text/plain":
            # The server passes on a node's own answer to an upgrade.
            reason = (await response.text(errors="replace"))[:300].partition("\n")[0]
            return OddAnswer(f"{refusal} {reason}".strip())
        return refusal
