"""Spares a launch kubernetes-asyncio's thousand generated classes.

Its packages import them all, which is a quarter of a launch and 30 MiB, and kdtui decodes responses itself.
"""

import sys
from importlib.util import find_spec, module_from_spec

_PACKAGES = ("kubernetes_asyncio", "kubernetes_asyncio.client", "kubernetes_asyncio.client.models")


def stub_generated_classes() -> None:
    """Registers the packages without running them. Their modules can still be imported, each by its full name.

    This changes the library for the whole process, so only `main` calls it.
    """
    for package in _PACKAGES:
        if package in sys.modules:
            continue
        if spec := find_spec(package):
            sys.modules[package] = module_from_spec(spec)
