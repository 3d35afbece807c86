"""The kubectl commands that next steps offer for copying."""

import shlex

from kdtui.model.kubernetes.objects import Ref


def kubectl(verb: str, ref: Ref, *more: str) -> str:
    """As in `kubectl rollout undo -n shop deployment/web`. Each name is quoted for a shell."""
    where = ["-n", ref.namespace] if ref.namespace else []
    kind = f"{ref.kind.lower()}.{ref.group}" if "." in ref.group else ref.kind.lower()
    return shlex.join(["kubectl", *verb.split(), *where, f"{kind}/{ref.name}" if ref.name else kind, *more])
