"""What a spec's manifests say of the objects in its tree."""

from kdtui.model.kubernetes.kinds import group_of
from kdtui.model.kubernetes.objects import Document, Ref
from kdtui.model.spec import Spec, Target

_HOOK_KEYS = ("helm.sh/hook", "argocd.argoproj.io/hook")
# A deploy makes the hooks of these moments. All others, such as tests, belong to some other occasion.
_DEPLOY_HOOKS = frozenset(
    {"pre-install", "post-install", "pre-upgrade", "post-upgrade", "crd-install", "presync", "sync", "postsync"}
)


class Declared:
    def __init__(self, spec: Spec) -> None:
        self._targets = {
            (group_of(target.api_version), target.kind, target.name, target.namespace): target
            for target in spec.objects
        }

    def of(self, ref: Ref) -> Target | None:
        key = (ref.group, ref.kind, ref.name)
        return self._targets.get((*key, ref.namespace)) or self._targets.get((*key, None))


def hooks_of(manifest: Document) -> tuple[str, ...]:
    """The moments at which Helm or Argo CD makes it."""
    annotations = manifest["metadata"].get("annotations")
    moments = [str(annotations.get(key) or "") for key in _HOOK_KEYS] if isinstance(annotations, dict) else []
    return tuple(",".join(moments).replace(",", " ").split())


def is_no_part_of_a_deploy(target: Target) -> bool:
    return bool(target.hooks) and _DEPLOY_HOOKS.isdisjoint(map(str.lower, target.hooks))
