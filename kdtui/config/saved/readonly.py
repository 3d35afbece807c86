"""Which contexts the config files make read-only. Every file counts, even one whose specs are not in use."""

import re
from pathlib import Path

from msgspec import Struct

from kdtui.config.parsing.encoding import decode
from kdtui.config.saved.file import read_if_there, read_readonly, root_of
from kdtui.model.errors import InputError


class ReadonlyRule(Struct, frozen=True):
    path: Path
    contexts: tuple[str, ...] = ()  # Their names, in which * stands for any text.
    problem: str = ""  # Why the file's rule cannot be read.

    def why_readonly(self, context: str) -> str:
        if self.problem:
            return f"Changes and shells are turned off until readonly can be read in {self.path}. {self.problem}"
        if any(re.fullmatch(".*".join(map(re.escape, name.split("*"))), context) for name in self.contexts):
            return f"Changes and shells in context {context} are turned off by readonly in {self.path}."
        return ""


def readonly_rule_in(path: Path) -> ReadonlyRule:
    """A mistake elsewhere in the file is no concern of this, unless it hides what `readonly` says."""
    try:
        text, _ = decode(read_if_there(path) or b"", str(path))
        if "readonly" not in text:
            return ReadonlyRule(path)
        root = root_of(text, path)
        contexts = read_readonly(root["readonly"])
        root.mistakes.check()
    except InputError as error:
        return ReadonlyRule(path, problem=str(error))
    return ReadonlyRule(path, contexts)
