"""What the rules for neighbours need to know of one tree."""

from collections.abc import Iterator, Mapping
from itertools import islice

from msgspec import Struct

from kdtui.model.kubernetes.pod import Pod
from kdtui.model.kubernetes.selector import Selector
from kdtui.model.kubernetes.template import Need, Template
from kdtui.model.tree import Entry, TreeNode

_MOST_PODS = 10  # The pods of one workload are much alike, and it may have thousands.


class Workload(Struct, frozen=True):
    root: TreeNode
    pods: list[Entry]  # A few of its present ones.
    templates: list[Template]

    @property
    def namespace(self) -> str:
        return self.root.ref.namespace

    @property
    def label_sets(self) -> list[Mapping[str, str]]:
        """A pod may have more than its template, such as the role that it has been elected to."""
        return [*(template.labels for template in self.templates), *(pod.metadata.labels for pod in self.pods)]

    @property
    def needs(self) -> list[Need]:
        """A StatefulSet's claims are named only in its pods."""
        claims = (Need("PersistentVolumeClaim", name) for pod in self.pods for name in claims_of(pod))
        return list(dict.fromkeys([*(need for template in self.templates for need in template.needs), *claims]))

    def is_selected_by(self, selector: Selector | None) -> bool:
        return selector is not None and any(map(selector.matches, self.label_sets))

    def pods_selected_by(self, selector: Selector | None) -> list[Entry]:
        return [pod for pod in self.pods if selector and selector.matches(pod.metadata.labels)]


def workload_of(root: TreeNode) -> Workload:
    pods = [node.entry for node in islice((node for node in _present(root) if node.pod), _MOST_PODS)]
    # A custom owner has no template of its own, but the workloads that it makes have.
    holders = (
        [root] if root.entry.resource.template else [child for child in root.children[:_MOST_PODS] if not child.old]
    )
    return Workload(root, pods, [template for node in holders if (template := node.entry.resource.template)])


def claims_of(pod: Entry) -> list[str]:
    volumes = pod.object.spec.volumes if isinstance(pod.object, Pod) else ()
    return [volume.persistent_volume_claim.claim_name for volume in volumes if volume.persistent_volume_claim]


def _present(node: TreeNode) -> Iterator[TreeNode]:
    yield node
    for child in node.children:
        if not (child.old or child.entry.deleted):
            yield from _present(child)
