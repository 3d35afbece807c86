"""Reads kubeconfig files as kubectl does, and never writes them.

kubernetes-asyncio's merger lets the last `current-context` win where kubectl takes the first, rejects
empty files, and resolves paths against the wrong file. So the merge is done here.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml
from msgspec import Struct, field
from msgspec.structs import replace

from kdtui.cluster.protocol import Context
from kdtui.model.errors import InputError, did_you_mean
from kdtui.model.forward import bracketed

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_LARGEST_FILE = 64 * 2**20
_T = TypeVar("_T")


class _Section(Struct, frozen=True, rename="kebab"):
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


class AuthProvider(_Section, frozen=True):
    name: str = ""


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


class _Pairing(_Section, frozen=True):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _Named(_Section, frozen=True):
    name: str = ""
    cluster: Server = Server()
    user: User = User()
    context: _Pairing = _Pairing()


class _File(_Section, frozen=True):
    current_context: str = ""
    clusters: tuple[_Named, ...] = ()
    users: tuple[_Named, ...] = ()
    contexts: tuple[_Named, ...] = ()


class Access(Struct, frozen=True):
    """How one context reaches its cluster. Paths are absolute."""

    context: Context
    server: Server
    user: User


class Kubeconfig(Struct, frozen=True):
    current: str
    servers: Mapping[str, Server]
    users: Mapping[str, User]
    contexts: Mapping[str, _Pairing]

    def access(self, name: str) -> Access:
        known = ", ".join(list(self.contexts)[:10]) or "none"
        if not name:
            raise InputError(f"The kubeconfig has no current context. Pass --context with one of: {known}.")
        if not (pairing := self.contexts.get(name)):
            hint = did_you_mean(name, self.contexts) or f" Pass --context with one of: {known}."
            raise InputError(f'The kubeconfig has no context "{name}".{hint}')
        if not (server := self.servers.get(pairing.cluster, Server())).server:
            raise InputError(f'Context {name} uses the cluster "{pairing.cluster}", which has no server.')
        if pairing.user and pairing.user not in self.users and server.server.startswith("https"):
            raise InputError(f'Context {name} uses the user "{pairing.user}", which the kubeconfig does not have.')
        context = Context(name, pairing.namespace or "default")
        return Access(context, server, self.users.get(pairing.user, User()))


def kubeconfig_paths(flag: str | None) -> list[Path]:
    if flag and not Path(flag).exists():
        raise InputError(f"The kubeconfig {flag} does not exist. Check the path, or try kdtui --demo.")
    listed = [flag] if flag else list(filter(None, os.environ.get("KUBECONFIG", "").split(os.pathsep)))
    return [Path(name).absolute() for name in listed] or [Path.home() / ".kube" / "config"]


def load_kubeconfig(paths: Sequence[Path]) -> Kubeconfig:
    """Missing files are skipped, and the first file to define a name wins."""
    files = [(path.parent, _read(path)) for path in paths if path.exists()]
    merged = Kubeconfig(
        next((file.current_context for _, file in files if file.current_context), ""),
        _first((it.name, _placed_server(it.cluster, folder)) for folder, file in files for it in file.clusters),
        _first((it.name, _placed_user(it.user, folder)) for folder, file in files for it in file.users),
        _first((it.name, it.context) for _, file in files for it in file.contexts),
    )
    if merged.contexts:
        return merged
    if own := _in_cluster():
        return own
    where = " or ".join(map(str, paths))
    problem = f"The kubeconfig {where} has no contexts" if files else f"There is no kubeconfig at {where}"
    raise InputError(f"{problem}. Set KUBECONFIG or pass --kubeconfig, or look around with kdtui --demo.")


def _first(entries: Iterable[tuple[str, _T]]) -> dict[str, _T]:
    merged: dict[str, _T] = {}
    for name, entry in entries:
        merged.setdefault(name, entry)
    return merged


def _read(path: Path) -> _File:
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST_FILE + 1)
        if len(data) > _LARGEST_FILE:
            raise InputError(f"The kubeconfig {path} is larger than 64 MiB.")
        document = next(yaml.load_all(data, getattr(yaml, "CSafeLoader", yaml.SafeLoader)), None)
        return msgspec.convert(_without_nulls(document or {}), _File)
    except OSError as error:
        raise InputError(f"Cannot read the kubeconfig {path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:  # Its own text quotes the line, which may hold a token.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"The kubeconfig {path} is not valid YAML at line {line}: {error.problem}.") from None
    except msgspec.ValidationError as error:
        raise InputError(f"The kubeconfig {path} is invalid: {error}.") from None
    except (yaml.YAMLError, ValueError, RecursionError):
        raise InputError(f"The kubeconfig {path} is not valid YAML in UTF-8.") from None


def _without_nulls(value: Any, depth: int = 5) -> Any:
    """kubectl writes `env: null` for nothing. The depth reaches a plugin's fields, and bounds the walk."""
    if depth and isinstance(value, dict):
        return {key: _without_nulls(item, depth - 1) for key, item in value.items() if item is not None}
    if depth == 4 and isinstance(value, list):
        return [_without_nulls(item, depth - 1) for item in value]
    return value


def _placed_server(server: Server, folder: Path) -> Server:
    return replace(server, certificate_authority=_placed(server.certificate_authority, folder))


def _placed_user(user: User, folder: Path) -> User:
    plugin = user.plugin
    if plugin and os.sep in plugin.command:  # A bare name is looked up on PATH.
        plugin = replace(plugin, command=_placed(plugin.command, folder))
    files = {name: _placed(getattr(user, name), folder) for name in ("token_file", "client_certificate", "client_key")}
    return replace(user, plugin=plugin, **files)


def _placed(path: str, folder: Path) -> str:
    return path and str(folder / path)


def _in_cluster() -> Kubeconfig | None:
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT")
    token, namespace = SERVICE_ACCOUNT / "token", SERVICE_ACCOUNT / "namespace"
    if not (host and port and token.exists()):
        return None
    address = f"https://{bracketed(host)}:{port}"
    name = "in-cluster"
    return Kubeconfig(
        name,
        {name: Server(address, certificate_authority=str(SERVICE_ACCOUNT / "ca.crt"))},
        {name: User(token_file=str(token))},
        {name: _Pairing(name, name, namespace.read_text().strip() if namespace.exists() else "")},
    )
