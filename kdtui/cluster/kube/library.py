"""Spares kdtui what the HTTP libraries import and allocate, and it has no use for.

This changes them for the whole process, so only `main` calls it.
"""

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec, module_from_spec
from types import ModuleType

# kubernetes-asyncio's packages import a thousand generated classes, which is a quarter of a launch and 30 MiB, and
# kdtui decodes responses itself. The library needs urllib3 only for basic auth, which kdtui also does itself.
_UNUSED_PACKAGES = ("kubernetes_asyncio", "kubernetes_asyncio.client", "kubernetes_asyncio.client.models", "urllib3")
_SYSTEM_CERTIFICATES = "SSL_CERT_FILE"
_TLS_BUFFER = 2**16  # asyncio gives each connection four times that, and every watch and log stream is a connection.


def lighten_imports() -> None:
    for package in _UNUSED_PACKAGES:
        _register_without_running(package)
    sys.meta_path.insert(0, _ConnectorFinder())


def shrink_tls_buffers() -> None:
    from asyncio.sslproto import SSLProtocol  # --help needs no asyncio.

    SSLProtocol.max_size = _TLS_BUFFER


def _register_without_running(package: str) -> None:
    """Its modules can still be imported, each by its full name."""
    if package not in sys.modules and (spec := find_spec(package)):
        sys.modules[package] = module_from_spec(spec)


class _ConnectorFinder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "aiohttp.connector" else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _WithoutSystemCertificates(name, spec.loader.path)
        return spec


class _WithoutSystemCertificates(SourceFileLoader):
    """aiohttp parses them all twice, for its default TLS contexts. Every request of kdtui's brings its own context.

    Leaving them out saves a third of aiohttp's import, about 50 ms.
    """

    def exec_module(self, module: ModuleType) -> None:
        chosen = os.environ.get(_SYSTEM_CERTIFICATES)
        os.environ[_SYSTEM_CERTIFICATES] = os.devnull
        try:
            super().exec_module(module)
        finally:
            if chosen is None:
                del os.environ[_SYSTEM_CERTIFICATES]
            else:
                os.environ[_SYSTEM_CERTIFICATES] = chosen
