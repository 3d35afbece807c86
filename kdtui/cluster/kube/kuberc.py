"""Which login plugins may run, by the `credentialPluginPolicy` in kubectl's preferences file, as in kubectl 1.35."""

import os
import shutil
from pathlib import Path

import msgspec
import yaml
from msgspec import Struct

_VERSION = "kubectl.config.k8s.io/v1beta1"  # The first that has the policy.


class _Allowed(Struct):
    name: str = ""
    command: str = ""  # What kubectl 1.36 calls the name.


class _Preference(Struct, rename="camel"):
    credential_plugin_policy: str | None = None
    credential_plugin_allowlist: list[_Allowed] | None = None


def why_it_may_not_run(command: str) -> str:
    """Empty if it may. A file that cannot be understood may have meant to forbid it, so then it may not."""
    if not (path := _location()):
        return ""
    try:
        preference = _read(path)
    except OSError as error:
        return f"{path} cannot be read ({error.strerror}), and may forbid it."
    except (yaml.YAMLError, msgspec.ValidationError, RecursionError):
        return f"{path} is not a valid kuberc, and may forbid it."
    allowlist = preference.credential_plugin_allowlist
    match preference.credential_plugin_policy:
        case "Allowlist" if any(_is_the_same(command, entry.command or entry.name) for entry in allowlist or ()):
            return ""
        case "Allowlist":
            return f"it is not on the credentialPluginAllowlist in {path}."
        case "DenyAll":
            return f"credentialPluginPolicy is DenyAll in {path}."
        case None | "" | "AllowAll":
            return f"{path} has an allowlist, which needs credentialPluginPolicy: Allowlist." if allowlist else ""
        case policy:
            return f'credentialPluginPolicy "{policy}" in {path} is not AllowAll, DenyAll or Allowlist.'


def _location() -> Path | None:
    named = os.environ.get("KUBERC")
    if named == "off" or os.environ.get("KUBECTL_KUBERC", "").lower() == "false":
        return None
    default = os.path.expanduser("~/.kube/kuberc")  # noqa: PTH111 - Path.expanduser can raise.
    return Path(named or default) if named or os.path.exists(default) else None  # noqa: PTH110 - So can Path.exists.


def _read(path: Path) -> _Preference:
    """The file may have a document for each version of kubectl."""
    for document in yaml.safe_load_all(path.read_bytes()):
        if isinstance(document, dict) and document.get("apiVersion") == _VERSION:
            return msgspec.convert(document, _Preference)
    return _Preference()


def _is_the_same(command: str, allowed: str) -> bool:
    """Either may be a bare name, which is then looked up on the PATH."""
    return bool(allowed) and (command == allowed or (shutil.which(command) or command) == shutil.which(allowed))
