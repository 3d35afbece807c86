"""The sections of a kubeconfig, with only the fields in use."""

from typing import Any

from msgspec import Struct, field

from kdtui.cluster.protocol import Context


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
