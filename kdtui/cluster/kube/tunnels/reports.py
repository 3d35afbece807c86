"""A node reports a forward's failure only as text."""

import re

from kdtui.cluster.errors import Refused, Rejected

GREETING_SECONDS = 10
NO_GREETING = "The node did not answer the port-forward."
CLOSED_AT_ONCE = "The port-forward was closed as it opened."

# The words of containerd, CRI-O and socat for a port that was never reached.
_NOTHING_LISTENS = re.compile(r"connection refused|actively refused", re.IGNORECASE)
_NEVER_CONNECTED = re.compile(
    r"failed to connect|dial tcp|network namespace .* is closed|failed to find sandbox", re.IGNORECASE
)


def failure(report: bytes, port: int) -> Rejected:
    text = report.decode(errors="replace")
    if _NOTHING_LISTENS.search(text):
        return Refused(f"Nothing listens on port {port} in the pod: connection refused.")
    if _NEVER_CONNECTED.search(text):
        return Refused(text)
    return Rejected(text)
