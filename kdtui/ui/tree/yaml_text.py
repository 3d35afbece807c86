"""A whole object as lines of YAML."""

import re
from collections.abc import Iterator

import yaml
from rich.text import Text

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
