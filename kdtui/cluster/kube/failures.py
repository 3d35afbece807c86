"""Turns a server's refusal, or any exception of a request, into a `ClusterError` with a sentence."""

import os
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus

import aiohttp
from aiohttp.http import HttpProcessingError
from msgspec import Struct

from kdtui.cluster import errors
from kdtui.cluster.decoding import DECODE_ERRORS
from kdtui.cluster.kube.call import BadAddress, Call, for_display
from kdtui.cluster.kube.kubeconfig import Access
from kdtui.cluster.kube.oidc import id_token_refused
from kdtui.cluster.kube.proxy import ProxyFailure
from kdtui.cluster.kube.shortage import raise_if_shortage

_CHECK_NETWORK = "Check the network or VPN, or pick another with --context."
_CHECK_KUBECONFIG = "Check its entry in the kubeconfig."
_LONGEST_RETRY_AFTER = 60
_ABOUT_THE_USER = re.compile(r'User "[^"]*" cannot |is attempting to grant RBAC')


class ApiStatus(Struct):
    code: int = 0
    message: str = ""


def refusal(access: Access, call: Call, status: ApiStatus, retry_after: str = "") -> errors.ClusterError:
    context = access.context.name
    match status.code:
        case 401 if access.user.auth_provider and not access.user.token:
            return id_token_refused(access)
        case 401:
            return errors.Unauthorized(
                f"Authentication failed for context {context}: the server refused its credentials. Log in again."
            )
        case 403:
            who = f"{context}, as {access.user.as_user}," if access.user.as_user else context
            return _forbidden(who, call, status.message)
        case 404:
            return errors.NotFound(status.message or f"The server of context {context} has no {call.resource}.")
        case 409:
            return errors.Conflict(status.message)
        case 410:
            return errors.Expired(status.message)
        case 429:
            seconds = min(int(retry_after), _LONGEST_RETRY_AFTER) if re.fullmatch(r"[0-9]{1,9}", retry_after) else 1
            return errors.Throttled(f"The server of context {context} is overloaded.", retry_after=seconds)
    if status.message == "Upgrade request required":  # kdtui did ask for one.
        return errors.Rejected(f"{status.message}: a proxy on the way to context {context} removes such requests.")
    # A 4xx with no message comes from a proxy, and says nothing about the request.
    is_bad_request = 400 <= status.code < 500 and bool(status.message)
    # A manifest that breaks its schema gets a 500. Only the server's wording tells it from an outage.
    breaks_schema = "typed patch object" in status.message or "failed to convert new object" in status.message
    if is_bad_request or breaks_schema:
        return errors.Rejected(status.message)
    failure = errors.ServerFailure if status.code >= 500 and status.message else errors.OddAnswer
    return failure(f"The server of context {context} answered {status.code}. {status.message}".strip())


def _forbidden(context: str, call: Call, message: str) -> errors.Forbidden:
    # Admission and impersonation answer 403 too. Only the server's wording tells them from a missing role.
    lacks_a_role = not message or f'cannot {call.verb} resource "' in message
    if lacks_a_role:
        return errors.forbidden(call.verb, call.resource, call.namespace, context)
    is_by_admission = call.verb in ("patch", "create", "delete") and not _ABOUT_THE_USER.search(message)
    if is_by_admission:  # A quota or a policy would refuse anyone.
        return errors.Forbidden(f"A rule of the cluster refuses it: {message}")
    return errors.Forbidden(f"Context {context} is forbidden: {message}")


@contextmanager
def translated(access: Access, call: Call) -> Iterator[None]:
    """Lets out only a `ClusterError`. It never has an exception's own text, which can quote a password."""
    try:
        yield
    except errors.ClusterError:
        raise
    except aiohttp.SocketTimeoutError:
        raise _unreachable(access, "it stopped answering", _CHECK_NETWORK, call.patience or 0) from None
    except Exception as error:
        raise_if_shortage(error)
        raise _explained(access, error) from None


def _explained(access: Access, error: Exception) -> errors.Unreachable:
    if cause := _kubeconfig_fault(error):
        return _unreachable(access, cause, _CHECK_KUBECONFIG)
    if isinstance(error, aiohttp.ClientHttpProxyError) and error.status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED:
        return _unreachable(access, "the proxy answered 407", "Check the login in proxy-url or HTTPS_PROXY.")
    if cause := _network_fault(error):
        return _unreachable(access, cause, _CHECK_NETWORK)
    return _unreachable(access, f"its request failed with a {type(error).__name__}", _CHECK_KUBECONFIG)


def _kubeconfig_fault(error: Exception) -> str | None:
    match error:
        case aiohttp.ClientConnectorCertificateError():
            return _untrusted(error.certificate_error)
        case aiohttp.ClientSSLError():
            return "the TLS handshake failed"
        case ssl.SSLCertVerificationError():  # Behind a SOCKS proxy, aiohttp does not wrap it.
            return _untrusted(error)
        case _ if isinstance(error, DECODE_ERRORS):
            return "its answer is not that of a Kubernetes API server"
        case RecursionError():
            return "its answer is nested too deeply"
        case BadAddress() | aiohttp.InvalidURL():
            return "its address, or its proxy's, is not a URL"
    return None


def _untrusted(error: Exception) -> str:
    detail = getattr(error, "verify_message", "").rstrip(".")
    return f"its certificate is not trusted ({detail})"


def _network_fault(error: Exception) -> str | None:
    match error:
        case aiohttp.ClientConnectorDNSError():
            return f"the name {error.host} does not resolve"
        case aiohttp.ClientHttpProxyError():
            return f"the proxy answered {error.status}"
        case aiohttp.ClientProxyConnectionError():
            return "its proxy does not answer"
        case ProxyFailure():
            return str(error)
        case TimeoutError():
            return "the connection timed out"
        case aiohttp.ClientConnectorError() if error.errno:
            return os.strerror(error.errno).lower()
        case aiohttp.ClientError() | HttpProcessingError() | OSError() | EOFError():
            return "the connection was cut"
    return None


def _unreachable(access: Access, cause: str, advice: str, silent_for: float = 0) -> errors.Unreachable:
    address = for_display(access.server.server)
    message = f"Context {access.context.name} is unreachable at {address}: {cause}. {advice}"
    return errors.Unreachable(message, silent_for=silent_for)
