"""The viewers for one object of the tree."""

import re
from collections.abc import Iterable, Iterator

import yaml
from rich.text import Text

from kdtui.discovery.engine import Engine
from kdtui.model.logs import message_of
from kdtui.model.objects import Ref
from kdtui.model.pod import Container
from kdtui.model.tree import Node, SpecStatus
from kdtui.ui.description import describe
from kdtui.ui.log_text import as_written
from kdtui.ui.look import plain
from kdtui.ui.viewer import Viewer

_PREVIOUS_LINES = 10_000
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


def previous_run_viewer(engine: Engine, context: str, pod: Ref, container: Container) -> Viewer:
    run = container.status.last_ended
    assert run

    async def load() -> Iterable[Text]:
        previous = container.status.has_left(run)
        lines = await (await engine.inspect(context)).log(pod, container.name, previous=previous, tail=_PREVIOUS_LINES)
        is_cut = len(lines) >= _PREVIOUS_LINES
        head = [plain(f"──── only the last {len(lines):,} lines ────", "muted")] if is_cut else []
        return [*head, *(as_written(message_of(line)) for line in lines), plain(f"──── {run.exit} ────", "failing")]

    return Viewer(f"{pod.name}/{container.name} · previous run", load, at_end=True)


def details_viewer(engine: Engine, status: SpecStatus, node: Node) -> Viewer:
    async def load() -> Iterable[Text]:
        nonlocal node
        roots = current.roots if (current := engine.status(status.name)) else ()
        latest = next((each for root in roots for each in root.walk() if each.ref == node.ref), None)
        node = latest or node
        warnings = [it for each in node.walk() for it in engine.warnings(status.context, each.ref)]
        gone = [] if latest else [plain("It is gone. This is how it was last seen.", "progressing"), Text()]
        return [*gone, *describe(node, warnings, engine.clock())]

    return Viewer(f"{node.ref} · details", load, spec=status.name)
