"""The manual's pages, and the examples in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(language, pages=PAGES):
    return [block for page in pages for block in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)]


def transcript(page):
    """Each command of its `console` blocks, with the lines that are shown for it."""
    steps = ("\n" + "".join(blocks("console", [page]))).split("\n$ ")[1:]
    return [(command, shown) for command, *shown in map(str.splitlines, steps)]
