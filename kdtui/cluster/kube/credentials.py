"""Keeps one context's token or certificate fresh, for all of its requests at once."""

import asyncio
import base64
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from pathlib import Path

from kdtui.cluster.errors import Misconfigured, Unauthorized
from kdtui.cluster.kube.address import is_https, login_in
from kdtui.cluster.kube.impersonation import check_impersonation
from kdtui.cluster.kube.kubeconfig_format import Access, Plugin
from kdtui.cluster.kube.plugin import run_plugin
from kdtui.cluster.kube.shortage import raise_if_shortage
from kdtui.cluster.protocol import Console
from kdtui.model.time import LONG_AGO, Clock

_TOKEN_FILE_LIFE = timedelta(minutes=1)
_EARLY = timedelta(seconds=10)  # A token must not expire on its way to the server.
_PAUSE = timedelta(seconds=3)  # Between attempts, so that many streams cannot hammer a failing plugin.


@dataclass(frozen=True, slots=True, eq=False)
class Identity:
    authorization: str = field(default="", repr=False)
    certificate: bytes = field(default=b"", repr=False)
    key: bytes = field(default=b"", repr=False)
    expires: datetime | None = None


class Credentials:
    def __init__(self, access: Access, console: Console, clock: Clock) -> None:
        self._access = access
        self._console = console
        self._clock = clock
        self._lock = asyncio.Lock()
        self._latest: Identity | Unauthorized | None = None  # The outcome of the last attempt.
        self._obtained = LONG_AGO

    async def current(self, refused: Identity | None = None) -> Identity:
        """Pass the identity that got a 401, to have it replaced if nobody has done so yet."""
        async with self._lock:
            if self._latest is None or self._is_spent(self._latest, refused):
                try:
                    self._latest = await self._obtain()
                except Unauthorized as error:
                    self._latest = error
                self._obtained = self._clock()
        if isinstance(self._latest, Unauthorized):
            # A copy, since one exception that is raised again and again gathers an ever longer traceback.
            raise type(self._latest)(str(self._latest))
        return self._latest

    def _is_spent(self, latest: Identity | Unauthorized, refused: Identity | None) -> bool:
        now = self._clock()
        if now < self._obtained + _PAUSE:
            return False
        if isinstance(latest, Unauthorized) or latest is refused:
            return True
        return latest.expires is not None and now + _EARLY >= latest.expires

    async def _obtain(self) -> Identity:
        check_impersonation(self._access)
        server = self._access.server.server
        login = login_in(server)
        # As in kubectl, the user's credentials are never sent in the clear.
        identity = await self._of_user() if is_https(server) else Identity()
        # As in kubectl, a login in the server's URL is always sent, in place of the user's token or password.
        if login is not None:
            return replace(identity, authorization=_basic(login))
        return identity

    async def _of_user(self) -> Identity:
        """A token file comes first, then a password, then a token. A plugin runs only if there is nothing else."""
        user = self._access.user
        if user.auth_provider:
            raise Misconfigured(
                f'Context {self._access.context.name} uses the auth-provider "{user.auth_provider.name}", which '
                "kdtui does not support. Switch it to an exec plugin."
            )
        certificate = _content("client-certificate", user.client_certificate_data, user.client_certificate)
        key = _content("client-key", user.client_key_data, user.client_key)
        if certificate and not key:
            raise Misconfigured(f"Context {self._access.context.name} has a client certificate, but no client-key.")
        # An inline token stands in for a file that is missing.
        reads_token_file = user.token_file and (not user.token or _exists(user.token_file))
        if reads_token_file:
            token = _read("tokenFile", user.token_file).decode(errors="replace")
            return Identity(self._bearer(token), certificate, key, self._clock() + _TOKEN_FILE_LIFE)
        if user.username:
            return Identity(_basic(f"{user.username}:{user.password}".encode()), certificate, key)
        if user.plugin and not (user.token or certificate):
            return await self._of_plugin(user.plugin)
        return Identity(self._bearer(user.token), certificate, key)

    async def _of_plugin(self, plugin: Plugin) -> Identity:
        # A login prompt comes once for each outage, not at every retry.
        may_prompt = not isinstance(self._latest, Unauthorized)
        authority = certificate_authority(self._access)
        grant = await run_plugin(plugin, self._access, authority, self._console, may_prompt=may_prompt)
        return Identity(
            authorization=self._bearer(grant.token),
            certificate=grant.client_certificate_data.encode(),
            key=grant.client_key_data.encode(),
            expires=grant.expiration_timestamp,
        )

    def _bearer(self, token: str) -> str:
        token = token.strip()
        if not token.isprintable():
            name = self._access.context.name
            raise Misconfigured(f"The token of context {name} has a line break or control character in it.")
        return f"Bearer {token}" if token else ""


def certificate_authority(access: Access) -> bytes:
    server = access.server
    return _content("certificate-authority", server.certificate_authority_data, server.certificate_authority)


def _basic(login: bytes) -> str:
    return f"Basic {base64.b64encode(login).decode()}"


def _content(setting: str, data: str, path: str) -> bytes:
    """A kubeconfig gives a certificate or key inline in base64, or else as a file."""
    if path and not data:
        return _read(setting, path)
    try:
        return base64.b64decode("".join(data.split()), validate=True)
    except ValueError:
        raise Misconfigured(f"The kubeconfig's {setting}-data is not base64.") from None


def _exists(path: str) -> bool:
    try:
        return Path(path).exists()
    except OSError:
        return False


def _read(setting: str, path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise_if_shortage(error)
        raise Misconfigured(f"Cannot read the kubeconfig's {setting} {path}: {error.strerror}.") from None
    except ValueError:
        raise Misconfigured(f"Cannot read the kubeconfig's {setting}: it is not a valid path.") from None
