"""The `oidc` auth-provider, whose token is in the kubeconfig.

Renewing it may use up the refresh token, so the new ones must be written back. That is left to kubectl.
"""

from msgspec.structs import replace

from kdtui.cluster.errors import Misconfigured, Unauthorized
from kdtui.cluster.kube.kubeconfig import Access, AuthProvider

_HOW_TO_RENEW = "Run any kubectl command in that context to renew it, or log in again."


def id_token(access: Access) -> str:
    context = access.context.name
    provider = access.user.auth_provider or AuthProvider()
    if provider.name != "oidc":
        raise Misconfigured(
            f'Context {context} uses the auth-provider "{provider.name}", which kdtui does not support. '
            "Switch it to an exec plugin."
        )
    if not provider.config.id_token:
        raise Unauthorized(f"Authentication failed for context {context}: it has no id-token. {_HOW_TO_RENEW}")
    return provider.config.id_token


def id_token_refused(access: Access) -> Unauthorized:
    return Unauthorized(
        f"Authentication failed for context {access.context.name}: the server refused its id-token, "
        f"which has most likely expired. {_HOW_TO_RENEW}"
    )


def differ_only_in_id_token(before: Access, after: Access) -> bool:
    return replace(before, user=replace(before.user, auth_provider=after.user.auth_provider)) == after
