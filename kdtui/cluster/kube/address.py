"""A kubeconfig's `server`, which may lack a scheme and may have `user:password@` in it."""

import re
from urllib.parse import SplitResult, unquote_to_bytes, urlsplit

# Up to the last @, so that a password is found whole even if its / or # is not escaped.
_LOGIN = re.compile(r"^(\w+://)?.*@", re.DOTALL)


class BadAddress(Exception):
    """A server's or proxy's address is not a URL. It has no text, since the address may hold a password."""


def is_https(server: str) -> bool:
    return server.lower().startswith("https://")


def for_display(server: str) -> str:
    """Without its login, even if it is not a valid URL."""
    return _LOGIN.sub(r"\1", server)


def base_url(server: str) -> str:
    """What a request's path is appended to. It has no login."""
    url = _split(server)
    host_and_port = url.netloc.rpartition("@")[2]
    return f"{url.scheme}://{host_and_port}{url.path.rstrip('/')}"


def login_in(server: str) -> bytes | None:
    """The `user:password` for basic authentication."""
    url = _split(server)
    if url.username is None:
        return None
    return unquote_to_bytes(f"{url.username}:{url.password or ''}")


def _split(server: str) -> SplitResult:
    try:
        url = urlsplit(server if "://" in server else f"http://{server}")
        _ = url.port  # It is checked only when it is read.
    except ValueError:
        raise BadAddress from None
    if url.scheme not in ("http", "https") or not url.hostname:
        raise BadAddress
    return url
