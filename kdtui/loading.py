"""Late imports, which are most of the time that a launch takes."""

import gc
import importlib
from functools import cache
from types import ModuleType


@cache
def load(name: str) -> ModuleType:
    """What an import makes lives for ever, so the collector need not look at it, now or later."""
    gc.disable()
    try:
        return importlib.import_module(name)
    finally:
        gc.freeze()
        gc.enable()
