"""Tells when a failure is this machine's, so that neither the network nor a login is blamed for it.

It stands apart from `failures.py`, since it is needed before the HTTP libraries are imported.
"""

import errno
import os

from kdtui.cluster.errors import Unreachable

_MEMORY_ADVICE = "Free some memory."
_ADVICE = {
    errno.EMFILE: "Raise the limit with ulimit -n, or follow fewer pods.",
    errno.ENFILE: "Close other programs.",
    errno.EAGAIN: "Close other programs, or raise the limit on processes with ulimit -u.",
    errno.ENOMEM: _MEMORY_ADVICE,
    errno.ENOBUFS: _MEMORY_ADVICE,
}


def raise_if_shortage(error: BaseException) -> None:
    """Raises `Unreachable`, which callers retry, if this machine has run out of something that a request needs."""
    code = error.errno if isinstance(error, OSError) else None
    if code not in _ADVICE:
        # The resolver, the SOCKS library and tempfile each report a lack of descriptors as a failure of their own.
        try:
            os.close(os.open(os.devnull, os.O_RDONLY))
        except OSError as probe:
            code = probe.errno
    if code in _ADVICE:
        problem = os.strerror(code).lower()
        raise Unreachable(f"kdtui has run out of resources on this machine: {problem}. {_ADVICE[code]}") from None
