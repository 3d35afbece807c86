"""Builds the text that widgets paint. Styles are names, which the theme gives colours."""

from rich.text import Text

from kdtui.model.text import printable


def plain(text: str, style: str = "") -> Text:
    """The only way in which outside text reaches the screen: as neither markup nor escapes."""
    return Text(printable(text), style, end="")


def joined(*parts: Text | str, gap: str = "  ") -> Text:
    """The parts that are not empty."""
    return Text(gap, end="").join(plain(part) if isinstance(part, str) else part for part in parts if len(part))


def fitted(text: Text, width: int) -> Text:
    """Exactly so wide."""
    line = Text(end="").append_text(text)
    line.truncate(width, overflow="ellipsis", pad=True)
    return line
