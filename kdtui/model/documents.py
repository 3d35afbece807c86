"""Whole objects as lines of YAML, and the difference between two."""

from difflib import unified_diff

import yaml

from kdtui.model.objects import Document

_DIFF_HEADER_LINES = 2
_CONTEXT_LINES = 3


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.Node:
        return self.represent_scalar("tag:yaml.org,2002:str", text, style="|" if "\n" in text else None)

    def ignore_aliases(self, data: object) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_multi_representer(dict, _Dumper.represent_dict)  # What is read from a manifest is of a subclass.
_Dumper.add_multi_representer(list, _Dumper.represent_list)


def as_yaml(document: object) -> list[str]:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**20).splitlines()


def diff_lines(before: Document | None, after: Document | None, *, whole: bool = False) -> list[str]:
    """A unified diff, from its first `@@` line. With `whole`, no unchanged line is left out."""
    old, new = (as_yaml(document) if document else [] for document in (before, after))
    return list(unified_diff(old, new, lineterm="", n=len(old) if whole else _CONTEXT_LINES))[_DIFF_HEADER_LINES:]
