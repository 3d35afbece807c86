"""Reads kubeconfig files as kubectl does, and never writes them.

kubernetes-asyncio's merger lets the last `current-context` win where kubectl takes the first, rejects
empty files, and resolves paths against the wrong file. So the merge is done here.
"""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import yaml
from msgspec import Struct, field
from msgspec.structs import replace

from kdtui.cluster.kube.call import is_https
from kdtui.cluster.protocol import Context
from kdtui.model.errors import InputError, did_you_mean
from kdtui.model.forward import bracketed

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_LARGEST_FILE = 64 * 2**20
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_ENTRY_DEPTH = 3  # An entry, its user, and the user's plugin.


class _Section(Struct, frozen=True, rename="kebab"):
    """A part of a kubeconfig, with only the fields in use."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"  # The fields hold credentials.


class Extension(_Section, frozen=True):
    name: str = ""
    extension: Any = None


class Server(_Section, frozen=True):
    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    extensions: tuple[Extension, ...] = ()


class Variable(_Section, frozen=True):
    name: str
    value: str = ""


class Plugin(_Section, frozen=True, rename="camel"):
    command: str = ""
    args: tuple[str, ...] = ()
    env: tuple[Variable, ...] = ()
    api_version: str = ""
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: str = "IfAvailable"


class ProviderConfig(_Section, frozen=True):
    id_token: str = ""


class AuthProvider(_Section, frozen=True):
    name: str = ""
    config: ProviderConfig = ProviderConfig()


class User(_Section, frozen=True):
    token: str = ""
    token_file: str = field(default="", name="tokenFile")
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    username: str = ""
    password: str = ""
    plugin: Plugin | None = field(default=None, name="exec")
    auth_provider: AuthProvider | None = None
    as_user: str = field(default="", name="as")
    as_uid: str = ""
    as_groups: tuple[str, ...] = ()
    as_user_extra: dict[str, tuple[str, ...]] = {}


class Pairing(_Section, frozen=True):
    """A context, as it is written: the names of a cluster and a user."""

    cluster: str = ""
    user: str = ""
    namespace: str = ""


class Entry(_Section, frozen=True):
    """An item of `clusters`, `users` or `contexts`. It has a name, and the one part that fits its list."""

    name: str = ""
    cluster: Server = Server()
    user: User = User()
    context: Pairing = Pairing()


class File(_Section, frozen=True):
    current_context: str = ""
    clusters: tuple[Entry, ...] = ()
    users: tuple[Entry, ...] = ()
    contexts: tuple[Entry, ...] = ()


class Access(Struct, frozen=True):
    """How one context reaches its cluster. Paths are absolute."""

    context: Context
    server: Server
    user: User


class UnreadableKubeconfig(InputError):
    """The file could not be opened or read, so nothing is known about its content."""


class Kubeconfig(Struct, frozen=True):
    current: str
    servers: Mapping[str, Server]
    users: Mapping[str, User]
    contexts: Mapping[str, Pairing]
    is_service_account: bool = False  # It is made up from a pod's own account, and comes from no file.

    def access(self, name: str) -> Access:
        if not (name and name in self.contexts):
            known = ", ".join(list(self.contexts)[:10]) or "none"
            advice = f" Pass --context with one of: {known}."
            if not name:
                raise InputError(f"The kubeconfig has no current context.{advice}")
            raise InputError(f'The kubeconfig has no context "{name}".{did_you_mean(name, self.contexts) or advice}')
        pairing = self.contexts[name]
        server = self.servers.get(pairing.cluster, Server())
        if not server.server:
            raise InputError(f'Context {name} uses the cluster "{pairing.cluster}", which has no server.')
        lacks_its_user = pairing.user and pairing.user not in self.users
        if lacks_its_user and is_https(server.server):  # Plain HTTP needs no user.
            raise InputError(f'Context {name} uses the user "{pairing.user}", which the kubeconfig does not have.')
        context = Context(name, pairing.namespace or "default")
        return Access(context, server, self.users.get(pairing.user, User()))


def kubeconfig_paths(flag: str | None) -> list[Path]:
    """The files that `--kubeconfig` or else `KUBECONFIG` names, as absolute paths. Empty if neither names any."""
    if not flag:
        names = os.environ.get("KUBECONFIG", "").split(os.pathsep)
        return [Path(name).absolute() for name in names if name]
    if not _exists(Path(flag)):
        raise InputError(f"The kubeconfig {flag} does not exist. Check the path, or try kdtui --demo.")
    return [Path(flag).absolute()]


def default_path() -> Path:
    return Path.home() / ".kube" / "config"


def load_kubeconfig(paths: Sequence[Path]) -> Kubeconfig:
    """Missing files are skipped. If no file has a context, a pod's service account is used."""
    present = [path for path in paths if _exists(path)]
    merged = _merged(present)
    if merged.contexts:
        return merged
    if service_account := _service_account():
        return service_account
    where = " or ".join(map(str, paths))
    problem = f"The kubeconfig {where} has no contexts" if present else f"There is no kubeconfig at {where}"
    raise InputError(f"{problem}. Set KUBECONFIG or pass --kubeconfig, or look around with kdtui --demo.")


def _merged(paths: Sequence[Path]) -> Kubeconfig:
    """The first file to define a name wins."""
    current = ""
    servers: dict[str, Server] = {}
    users: dict[str, User] = {}
    contexts: dict[str, Pairing] = {}
    for path in paths:
        file = _parse(path, _read(path))
        current = current or file.current_context
        for entry in file.clusters:
            authority = _absolute(entry.cluster.certificate_authority, path.parent)
            servers.setdefault(entry.name, replace(entry.cluster, certificate_authority=authority))
        for entry in file.users:
            users.setdefault(entry.name, _absolute_user(entry.user, path.parent))
        for entry in file.contexts:
            contexts.setdefault(entry.name, entry.context)
    return Kubeconfig(current, servers, users, contexts)


def _exists(path: Path) -> bool:
    """From Python 3.14, `Path.exists` also denies a file that cannot be looked up, which must not be passed over."""
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError as error:
        raise _unreadable(path, error) from None
    return True


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise _unreadable(path, error) from None
    if len(data) > _LARGEST_FILE:
        raise InputError(f"The kubeconfig {path} is larger than 64 MiB.")
    return data


def _unreadable(path: Path, error: OSError) -> UnreadableKubeconfig:
    return UnreadableKubeconfig(f"Cannot read the kubeconfig {path}: {error.strerror}.")


def _parse(path: Path, data: bytes) -> File:
    try:
        document = next(yaml.load_all(data, _LOADER), None)
    except yaml.MarkedYAMLError as error:  # Its own text quotes the line, which may hold a token.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"The kubeconfig {path} is not valid YAML at line {line}: {error.problem}.") from None
    # PyYAML lets Python's own errors out when a value does not fit its tag, as in `!!bool maybe`.
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError):
        raise InputError(f"The kubeconfig {path} is not valid YAML in UTF-8.") from None
    try:
        return msgspec.convert(_file_without_nulls(document or {}), File)
    except msgspec.ValidationError as error:
        raise InputError(f"The kubeconfig {path} is invalid: {error}.") from None


def _file_without_nulls(document: Any) -> Any:
    """kubectl writes `users: null` or `env: null` for nothing."""
    if not isinstance(document, dict):
        return document
    sections = _without_nulls(document, depth=1)
    for key, entries in sections.items():
        if isinstance(entries, list):
            sections[key] = [_without_nulls(entry, _ENTRY_DEPTH) for entry in entries]
    return sections


def _without_nulls(value: Any, depth: int) -> Any:
    """The depth bounds the walk, which aliases could otherwise make endless."""
    if depth == 0 or not isinstance(value, dict):
        return value
    return {key: _without_nulls(item, depth - 1) for key, item in value.items() if item is not None}


def _absolute_user(user: User, folder: Path) -> User:
    plugin = user.plugin
    if plugin and os.sep in plugin.command:  # A bare name is looked up on PATH.
        plugin = replace(plugin, command=_absolute(plugin.command, folder))
    return replace(
        user,
        plugin=plugin,
        token_file=_absolute(user.token_file, folder),
        client_certificate=_absolute(user.client_certificate, folder),
        client_key=_absolute(user.client_key, folder),
    )


def _absolute(path: str, folder: Path) -> str:
    return str(folder / path) if path else ""


def _service_account() -> Kubeconfig | None:
    host = os.environ.get("KUBERNETES_SERVICE_HOST")
    port = os.environ.get("KUBERNETES_SERVICE_PORT")
    token_file = SERVICE_ACCOUNT / "token"
    if not (host and port and _exists(token_file)):
        return None
    namespace = ""
    namespace_file = SERVICE_ACCOUNT / "namespace"
    if _exists(namespace_file):
        namespace = _read(namespace_file).decode(errors="replace").strip()
    server = Server(f"https://{bracketed(host)}:{port}", certificate_authority=str(SERVICE_ACCOUNT / "ca.crt"))
    name = "in-cluster"
    return Kubeconfig(
        current=name,
        servers={name: server},
        users={name: User(token_file=str(token_file))},
        contexts={name: Pairing(cluster=name, user=name, namespace=namespace)},
        is_service_account=True,
    )
