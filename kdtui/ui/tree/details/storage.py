"""What holds data: a claim or a ConfigMap. Of a Secret, only the metadata is ever read."""

from collections.abc import Iterator

from rich.text import Text

from kdtui.model.health.edges import mapping
from kdtui.ui.tree.details.layout import capped, facts, section, text_of, texts_of
from kdtui.ui.tree.details.subject import Subject
from kdtui.ui.widgets.styles import plain


def claim(subject: Subject) -> Iterator[Text]:
    resource = subject.resource
    asked = text_of(resource.get("spec.resources.requests.storage"))
    given = text_of(resource.get("status.capacity.storage"))
    lines = facts(
        Phase=text_of(resource.get("status.phase")),
        Class=text_of(resource.get("spec.storageClassName")) or "none",
        Size=f"{given}, {asked} asked for" if given and given != asked else asked,
        Access=", ".join(texts_of(resource.get("spec.accessModes"))),
        Volume=text_of(resource.get("spec.volumeName")) or "none yet",
    )
    return section("Claim", lines)


def keys(subject: Subject) -> Iterator[Text]:
    """Only their names, since a value may be a whole file."""
    document = subject.answers.document or {}
    names = [*mapping(document.get("data")), *mapping(document.get("binaryData"))]
    return section("Keys", capped([plain(name) for name in names]))
