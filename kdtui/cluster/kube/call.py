"""One request to an API server, and the server's address, which may lack a scheme or have `user:password@` in it."""

import re
from collections.abc import Mapping, Sequence
from http import HTTPMethod
from urllib.parse import SplitResult, quote, unquote_to_bytes, urlsplit

from msgspec import Struct, field

from kdtui.cluster.errors import Rejected
from kdtui.model.kubernetes.kinds import Kind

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


class Call(Struct, frozen=True):
    """`verb`, `resource` and `namespace` describe it in a role's terms, for the message when it is forbidden."""

    method: HTTPMethod
    verb: str
    path: str
    resource: str = "the API's list of kinds"
    namespace: str = ""
    params: Mapping[str, str] | Sequence[tuple[str, str]] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | None = None
    patience: float | None = 30  # Seconds of silence to bear.

    @classmethod
    def to(
        cls, method: HTTPMethod, verb: str, kind: Kind, namespace: str, name: str = "", subresource: str = ""
    ) -> "Call":
        scope = kind.scope(namespace)
        segments = ["apis", kind.group, kind.version] if kind.group else ["api", kind.version]
        if scope:
            segments += ["namespaces", scope]
        segments.append(kind.plural)
        resource = f"{kind.plural}.{kind.group}" if kind.group else kind.plural
        if name:
            segments.append(name)
        if subresource:
            segments.append(subresource)
            resource += f"/{subresource}"
        if not all(_can_be_segment(segment) for segment in segments):
            raise Rejected(f'"{name}" in "{namespace}" cannot name an object.')
        path = "".join(f"/{quote(segment, safe='')}" for segment in segments)
        return cls(method, verb, path, resource, scope)


def _can_be_segment(text: str) -> bool:
    try:
        text.encode()
    except UnicodeEncodeError:  # It came from a command line that is not UTF-8.
        return False
    return text not in (".", "..")  # These would lead to another path, however they are quoted.
