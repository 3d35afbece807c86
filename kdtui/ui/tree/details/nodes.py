"""A node. Its conditions are told as those of any kind are."""

from collections.abc import Iterator

from rich.text import Text

from kdtui.model.health.edges import mapping, mappings
from kdtui.model.kubernetes.objects import Document
from kdtui.ui.tree.details.layout import facts, section, text_of
from kdtui.ui.tree.details.subject import Subject


def node(subject: Subject) -> Iterator[Text]:
    resource = subject.resource
    room = mapping(resource.get("status.allocatable"))
    lines = facts(
        Cordoned="yes" if resource.get("spec.unschedulable") else "",
        Taints=[_taint(taint) for taint in mappings(resource.get("spec.taints"))],
        Room_for=", ".join(f"{name} {amount}" for name, amount in room.items() if amount != "0"),
        Kubelet=text_of(resource.get("status.nodeInfo.kubeletVersion")),
    )
    return section("Node", lines)


def _taint(taint: Document) -> str:
    value = f"={taint['value']}" if taint.get("value") else ""
    return f"{taint.get('key')}{value}:{taint.get('effect')}"
