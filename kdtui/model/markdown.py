"""Puts outside text into Markdown as code, the one place where it can be no link, mention, image or HTML."""

import re
from collections.abc import Iterable

from kdtui.model.text import printable


def code(text: str) -> str:
    line = printable(text).strip()
    fence = _fence_for(line, shortest=1)
    return f"{fence} {line} {fence}" if "`" in line or not line else f"{fence}{line}{fence}"


def code_block(lines: Iterable[str], language: str = "text") -> str:
    text = "\n".join(map(printable, lines))
    fence = _fence_for(text, shortest=3)
    return f"{fence}{language}\n{text}\n{fence}"


def _fence_for(text: str, *, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])
