"""Keeps one context's token or certificate fresh, for all of its requests at once."""

import asyncio
import base64
import os
import re
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from pathlib import Path
from urllib.parse import quote

from kdtui.cluster.errors import Misconfigured, Unauthorized
from kdtui.cluster.kube.call import is_https, login_in
from kdtui.cluster.kube.kubeconfig import Access
from kdtui.cluster.kube.oidc import id_token
from kdtui.cluster.kube.plugin import PAUSE, FailedLogin, PluginRunner
from kdtui.cluster.kube.shortage import raise_if_shortage
from kdtui.cluster.protocol import Console
from kdtui.model.time import LONG_AGO, Clock

# Control characters other than a tab, and the stand-ins for bytes that were not UTF-8.
_UNFIT_FOR_A_HEADER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")
_TOKEN_FILE_LIFE = timedelta(minutes=1)
_EARLY = timedelta(seconds=10)  # A token must not expire on its way to the server.


def impersonation_headers(access: Access) -> list[tuple[str, str]]:
    """kubernetes-asyncio ignores the settings for acting as another user, and would act with the base user's rights."""
    user = access.user
    headers = [("Impersonate-User", user.as_user), ("Impersonate-Uid", user.as_uid)]
    headers += [("Impersonate-Group", group) for group in user.as_groups]
    for key, values in user.as_user_extra.items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    return [(name, value) for name, value in headers if value]


def _check_impersonation(access: Access) -> None:
    name = access.context.name
    user = access.user
    if not user.as_user and (user.as_groups or user.as_uid or user.as_user_extra):
        raise Misconfigured(f'Context {name} impersonates a group, UID or extra field, which needs "as" too.')
    if any(_UNFIT_FOR_A_HEADER.search(value) for _, value in impersonation_headers(access)):
        raise Misconfigured(f"Context {name} impersonates a name with a line break or control character in it.")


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
        plugin = access.user.plugin
        self._plugin = PluginRunner(plugin, access, console, clock) if plugin else None
        self._renewal: asyncio.Task[None] | None = None
        self._latest: Identity | Unauthorized | None = None  # The outcome of the last attempt.
        self._obtained = LONG_AGO
        self._failed_login: FailedLogin | None = None

    async def current(self, refused: Identity | None = None) -> Identity:
        """Pass the identity that got a 401, to have it replaced if nobody has done so yet."""
        if (self._renewal is None or self._renewal.done()) and self._is_spent(refused):
            # In a task of its own, so that a request which gives up does not end the user's login.
            self._renewal = asyncio.create_task(self._renew(), name="logging in")
        renewal = self._renewal
        if renewal and not renewal.done():
            await asyncio.wait([renewal])
            if renewal.cancelled():
                raise Unauthorized(f"The login to context {self._access.context.name} was interrupted.")
            renewal.result()
        if isinstance(self._latest, Unauthorized):
            # A copy, since one exception that is raised again and again gathers an ever longer traceback.
            raise type(self._latest)(str(self._latest))
        assert self._latest
        return self._latest

    async def close(self) -> None:
        """Ends a login that is under way."""
        if self._renewal:
            self._renewal.cancel()
            await asyncio.gather(self._renewal, return_exceptions=True)
        if self._plugin:
            self._plugin.close()

    @property
    def _last_key(self) -> datetime | None:
        return self._console.last_key() if self._console.last_key else None

    def _is_spent(self, refused: Identity | None) -> bool:
        now = self._clock()
        if self._latest is None:
            return True
        if self._failed_login:
            return self._failed_login.may_retry(now, self._last_key)
        if now < self._obtained + PAUSE:
            return False
        if isinstance(self._latest, Unauthorized) or self._latest is refused:
            return True
        return self._latest.expires is not None and now + _EARLY >= self._latest.expires

    async def _renew(self) -> None:
        try:
            self._latest = await self._obtain()
        except Unauthorized as error:
            self._latest = error
        self._obtained = self._clock()

    async def _obtain(self) -> Identity:
        _check_impersonation(self._access)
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
        certificate = _content("client-certificate", user.client_certificate_data, user.client_certificate)
        key = _content("client-key", user.client_key_data, user.client_key)
        if certificate and not key:
            raise Misconfigured(f"Context {self._access.context.name} has a client certificate, but no client-key.")
        # An inline token stands in for a file that is missing.
        if user.token_file and (not user.token or os.path.exists(user.token_file)):  # noqa: PTH110 - Path.exists can raise.
            token = _read("tokenFile", user.token_file).decode(errors="replace")
            return Identity(self._bearer(token), certificate, key, self._clock() + _TOKEN_FILE_LIFE)
        if user.username:
            return Identity(_basic(f"{user.username}:{user.password}".encode()), certificate, key)
        if self._plugin and not (user.token or certificate):
            return await self._of_plugin(self._plugin)
        if user.auth_provider and not user.token:
            return Identity(self._bearer(id_token(self._access)), certificate, key)
        return Identity(self._bearer(user.token), certificate, key)

    async def _of_plugin(self, plugin: PluginRunner) -> Identity:
        failed = self._failed_login
        may_prompt = failed is None or failed.may_prompt_again(self._last_key)
        authority = certificate_authority(self._access)
        began = self._clock()
        try:
            grant = await plugin.run(authority, may_prompt=may_prompt)
        except Unauthorized as error:
            in_a_row, prompts = (failed.in_a_row, failed.prompts) if failed else (0, 0)
            if may_prompt:
                prompts += 1
            self._failed_login = FailedLogin(began, self._clock(), in_a_row + 1, prompts)
            if self._console.last_key:
                raise Unauthorized(f"{error}\nPress any key to try again.") from None
            raise
        self._failed_login = None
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


def _read(setting: str, path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise_if_shortage(error)
        raise Misconfigured(f"Cannot read the kubeconfig's {setting} {path}: {error.strerror}.") from None
    except ValueError:
        raise Misconfigured(f"Cannot read the kubeconfig's {setting}: it is not a valid path.") from None
