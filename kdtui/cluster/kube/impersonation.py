"""Acting as another user. kubernetes-asyncio ignores these settings, and would act with the base user's rights."""

import re
from urllib.parse import quote

from kdtui.cluster.errors import Misconfigured
from kdtui.cluster.kube.kubeconfig_format import Access

# Control characters other than a tab, and the stand-ins for bytes that were not UTF-8.
_UNFIT_FOR_A_HEADER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")


def impersonation_headers(access: Access) -> list[tuple[str, str]]:
    user = access.user
    headers = [("Impersonate-User", user.as_user), ("Impersonate-Uid", user.as_uid)]
    headers += [("Impersonate-Group", group) for group in user.as_groups]
    for key, values in user.as_user_extra.items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    return [(name, value) for name, value in headers if value]


def check_impersonation(access: Access) -> None:
    name = access.context.name
    user = access.user
    if not user.as_user and (user.as_groups or user.as_uid or user.as_user_extra):
        raise Misconfigured(f'Context {name} impersonates a group, UID or extra field, which needs "as" too.')
    if any(_UNFIT_FOR_A_HEADER.search(value) for _, value in impersonation_headers(access)):
        raise Misconfigured(f"Context {name} impersonates a name with a line break or control character in it.")
