"""Keeps one context's token or certificate fresh, for all of its requests at once."""

import asyncio
import base64
import binascii
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

from kdtui.cluster.errors import Misconfigured, Unauthorized
from kdtui.cluster.kube.kubeconfig import Access
from kdtui.cluster.kube.plugin import run_plugin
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
        self._access, self._console, self._clock = access, console, clock
        self._lock = asyncio.Lock()
        self._latest: Identity | Unauthorized | None = None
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
            raise type(self._latest)(str(self._latest))
        return self._latest

    def _is_spent(self, latest: Identity | Unauthorized, refused: Identity | None) -> bool:
        now = self._clock()
        if isinstance(latest, Unauthorized) or latest is refused:
            return now >= self._obtained + _PAUSE
        return latest.expires is not None and now >= max(latest.expires - _EARLY, self._obtained + _PAUSE)

    async def _obtain(self) -> Identity:
        user, name = self._access.user, self._access.context.name
        if not user.as_user and (user.as_groups or user.as_uid or user.as_user_extra):
            raise Misconfigured(f'Context {name} impersonates a group, UID or extra field, which needs "as" too.')
        if not self._access.server.server.startswith("https://"):
            return Identity()  # Like kubectl, never send a credential in the clear.
        if user.auth_provider:
            raise Misconfigured(
                f'Context {name} uses the auth-provider "{user.auth_provider.name}", which kdtui does not '
                "support. Switch it to an exec plugin."
            )
        certificate = pem("client-certificate", user.client_certificate_data, user.client_certificate)
        key = pem("client-key", user.client_key_data, user.client_key)
        token, expires = user.token, None
        if certificate and not key:
            raise Misconfigured(f"Context {name} has a client certificate, but no client-key.")
        if user.token_file and (not token or Path(user.token_file).exists()):
            token = pem("tokenFile", "", user.token_file).decode(errors="replace")
            expires = self._clock() + _TOKEN_FILE_LIFE
        elif user.username:
            basic = base64.b64encode(f"{user.username}:{user.password}".encode()).decode()
            return Identity(f"Basic {basic}", certificate, key)
        elif user.plugin and not (token or certificate):
            # A login prompt comes once for each outage, not at every retry.
            may_prompt = not isinstance(self._latest, Unauthorized)
            granted = await run_plugin(self._access, certificate_authority(self._access), self._console, may_prompt)
            token, expires = granted.token, granted.expiration_timestamp
            certificate, key = granted.client_certificate_data.encode(), granted.client_key_data.encode()
        if not (token := token.strip()).isprintable():
            raise Misconfigured(f"The token of context {name} has a line break or control character in it.")
        return Identity(token and f"Bearer {token}", certificate, key, expires)


def certificate_authority(access: Access) -> bytes:
    server = access.server
    return pem("certificate-authority", server.certificate_authority_data, server.certificate_authority)


def pem(setting: str, data: str, path: str) -> bytes:
    """A kubeconfig gives each of these inline, in base64, or as a file."""
    try:
        return base64.b64decode("".join(data.split()), validate=True) if data or not path else Path(path).read_bytes()
    except (binascii.Error, ValueError):
        raise Misconfigured(f"The kubeconfig's {setting}-data is not base64.") from None
    except OSError as error:
        raise Misconfigured(f"Cannot read the kubeconfig's {setting} {path}: {error.strerror}.") from None
