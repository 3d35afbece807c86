"""A whole object as lines of YAML."""

import re
from collections.abc import Iterator

from rich.text import Text

from kdtui.model.documents import as_yaml
from kdtui.ui.widgets.styles import plain

_YAML_KEY = re.compile(r"^[\s-]*[\w./-]+:(?= |$)")


def yaml_lines(document: object) -> Iterator[Text]:
    for line in as_yaml(document):
        text = plain(line)
        text.highlight_regex(_YAML_KEY, "accent")
        yield text
