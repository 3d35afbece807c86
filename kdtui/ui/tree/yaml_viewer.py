"""Opens an object's YAML, from a tree or from its details."""

import re
from collections.abc import Iterable, Iterator

from rich.text import Text

from kdtui.discovery.engine import Engine
from kdtui.model.documents import as_yaml
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.masking.objects import masked_object
from kdtui.ui.viewer import Viewers
from kdtui.ui.widgets.text import plain

_YAML_KEY = re.compile(r"^[\s-]*[\w./-]+:(?= |$)")


def _yaml_lines(document: object) -> Iterator[Text]:
    """A whole object as lines of YAML."""
    for line in as_yaml(document):
        text = plain(line)
        text.highlight_regex(_YAML_KEY, "accent")
        yield text


def open_yaml(viewers: Viewers, engine: Engine, context: str, ref: Ref) -> None:
    async def masked() -> Iterable[Text]:
        return _yaml_lines(masked_object(await engine.inspector.document(context, ref)))

    async def revealed() -> Iterable[Text]:
        return _yaml_lines(await engine.inspector.document(context, ref))

    viewers.load(f"{ref} · YAML as of {engine.clock().astimezone():%H:%M:%S}", masked, revealed=revealed)
