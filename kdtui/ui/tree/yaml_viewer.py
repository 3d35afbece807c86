"""Opens an object's YAML, from a tree or from its details."""

from collections.abc import Iterable

from rich.text import Text

from kdtui.discovery.engine import Engine
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.masking.objects import masked_object
from kdtui.ui.tree.yaml_text import yaml_lines
from kdtui.ui.viewer import Viewers


def open_yaml(viewers: Viewers, engine: Engine, context: str, ref: Ref) -> None:
    async def masked() -> Iterable[Text]:
        return yaml_lines(masked_object(await engine.inspector.document(context, ref)))

    async def revealed() -> Iterable[Text]:
        return yaml_lines(await engine.inspector.document(context, ref))

    viewers.load(f"{ref} · YAML as of {engine.clock().astimezone():%H:%M:%S}", masked, revealed=revealed)
