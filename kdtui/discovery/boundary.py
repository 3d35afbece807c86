"""The failure boundary: a bug in one part becomes a sentence, and the other parts go on."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kdtui.cluster.errors import ClusterError
from kdtui.model.errors import KdtuiError

log = logging.getLogger(__name__)


class InternalError(ClusterError):
    """A bug. It is a `ClusterError`, so the part that met it fails and retries as it would after a bad answer."""

    exit_code = 1
    reason = "InternalError"


def describe_crash(doing: str, error: BaseException) -> str:
    """Names the exception and its line, and logs its trace. Its own text is left out, since it may quote a token."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    frames = traceback.extract_tb(error.__traceback__)
    name = type(error).__name__
    log.debug("%s while %s\n%s", name, doing, "".join(frames.format()))
    where = f" at {Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else ""
    return f"kdtui met an internal error while {doing} ({name}{where}). --debug logs the trace."


@contextmanager
def contained(doing: str) -> Iterator[None]:
    """Turns an unexpected exception into an `InternalError`. `doing` reads like "watching pods"."""
    try:
        yield
    except KdtuiError:
        raise
    except Exception as error:
        raise InternalError(describe_crash(doing, error)) from None
