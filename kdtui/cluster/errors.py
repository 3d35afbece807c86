"""The ways in which a request to a cluster fails. Callers react by type and show the message."""

from kdtui.model.errors import KdtuiError


class ClusterError(KdtuiError):
    exit_code = 3
    reason = "ClusterUnavailable"


class Unreachable(ClusterError):
    """No answer, or a server that cannot serve."""

    def __init__(self, message: str, *, silent_for: float = 0) -> None:
        super().__init__(message)
        self.silent_for = silent_for  # Seconds that it took to notice.


class ServerFailure(Unreachable):
    """The server has answered, with a 5xx. That may be about this request alone, as when a webhook is down."""


class OddAnswer(Unreachable):
    """An answer that is not the API's, such as a proxy's page."""


class Unauthorized(ClusterError):
    """There are no credentials that the server accepts."""

    reason = "Unauthorized"


class Misconfigured(Unauthorized):
    """The kubeconfig's entry cannot work, or asks for what kdtui does not support."""

    exit_code = 2
    reason = "BadKubeconfig"


class Forbidden(ClusterError):
    reason = "Forbidden"


class NotSaved(Forbidden):
    """Saved files leave this out. As after a denial, nothing is known of it, but no role would help."""

    reason = "NotSaved"


class Throttled(ClusterError):
    def __init__(self, message: str, *, retry_after: float) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Expired(ClusterError):
    """The server no longer has the history since this version. List again."""


class NotFound(ClusterError):
    exit_code = 1
    reason = "NotFound"


class Rejected(ClusterError):
    """The request is wrong, or comes at the wrong time."""

    exit_code = 1
    reason = "Rejected"


class Conflict(Rejected):
    """Another field manager owns a field that an apply would change."""


class Refused(Rejected):
    """A tunnel never reached the pod's port, so nothing that was sent into it arrived."""


def forbidden(verb: str, resource: str, namespace: str, context: str) -> Forbidden:
    where = f"in namespace {namespace}" if namespace else "across the cluster"
    return Forbidden(f"Context {context} is forbidden to {verb} {resource} {where}. Ask for a role that allows it.")
