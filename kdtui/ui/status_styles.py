"""How health and pods look, in every pane."""

from zlib import crc32

from rich.text import Text

from kdtui.model.health.wording import GLYPHS, WORSE
from kdtui.model.verdict import Health, Verdict
from kdtui.ui.widgets.text import plain

WORSE_STYLE = "failing"
POD_STYLES = 24  # A multiple of the usual lengths of a theme's list, so that colours are used evenly.


def health_style(health: Health) -> str:
    return "muted" if health is Health.UNKNOWN else health.value


def glyph(health: Health) -> Text:
    return Text(GLYPHS[health], health_style(health), end="")


def glyph_for(verdict: Verdict) -> Text:
    return Text(WORSE, WORSE_STYLE, end="") if verdict.is_worse else glyph(verdict.health)


def pod_style(name: str) -> str:
    return f"pod{crc32(name.encode()) % POD_STYLES}"


def diff_line(line: str) -> Text:
    """Colours one line of a unified diff."""
    style = {"+": "healthy", "-": "failing", "@": "muted"}.get(line[0], "")
    return plain("  ⋯" if line[0] == "@" else line, style)
