"""kubernetes-asyncio's client, without its thousand generated classes.

Its packages import them all, which is a quarter of a launch and 30 MiB, and kdtui decodes responses itself. So those
packages are registered unexecuted, and only the two modules in use are imported from them.
"""

import sys
from importlib.util import find_spec, module_from_spec

for _package in ("kubernetes_asyncio", "kubernetes_asyncio.client", "kubernetes_asyncio.client.models"):
    if _package not in sys.modules and (_spec := find_spec(_package)):
        sys.modules[_package] = module_from_spec(_spec)

from kubernetes_asyncio.client.api_client import ApiClient  # noqa: E402
from kubernetes_asyncio.client.configuration import Configuration  # noqa: E402

__all__ = ["ApiClient", "Configuration"]
