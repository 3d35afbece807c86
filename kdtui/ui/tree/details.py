"""The viewers for one object of the tree."""

import re
from collections.abc import Iterable, Iterator

import yaml
from rich.text import Text

from kdtui.discovery.engine import Engine
from kdtui.model.objects import Ref
from kdtui.model.tree import SpecStatus, TreeNode
from kdtui.ui.tree.description import describe
from kdtui.ui.viewer import Viewer
from kdtui.ui.widgets.styles import plain

_YAML_KEY = re.compile(r"^[\s-]*[\w./-]+:(?= |$)")


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.Node:
        return self.represent_scalar("tag:yaml.org,2002:str", text, style="|" if "\n" in text else None)

    def ignore_aliases(self, data: object) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_multi_representer(dict, _Dumper.represent_dict)  # What is read from a manifest is of a subclass.
_Dumper.add_multi_representer(list, _Dumper.represent_list)


def yaml_lines(document: object) -> Iterator[Text]:
    for line in yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**20).splitlines():
        text = plain(line)
        text.highlight_regex(_YAML_KEY, "accent")
        yield text


def yaml_viewer(engine: Engine, context: str, ref: Ref) -> Viewer:
    async def load() -> Iterable[Text]:
        return yaml_lines(await (await engine.inspect(context)).document(ref))

    return Viewer(f"{ref} · YAML as of {engine.clock().astimezone():%H:%M:%S}", load)


def details_viewer(engine: Engine, status: SpecStatus, node: TreeNode) -> Viewer:
    async def load() -> Iterable[Text]:
        nonlocal node
        roots = current.roots if (current := engine.status(status.name)) else ()
        latest = next((each for root in roots for each in root.walk() if each.ref == node.ref), None)
        node = latest or node
        warnings = [it for each in node.walk() for it in engine.warnings(status.context, each.ref)]
        gone = [] if latest else [plain("It is gone. This is how it was last seen.", "progressing"), Text()]
        return [*gone, *describe(node, warnings, engine.clock())]

    return Viewer(f"{node.ref} · details", load, spec=status.name)
