"""Turns a theme into Textual's variables and into the named styles that panes paint with."""

from zlib import crc32

from rich.style import Style
from rich.text import Text
from rich.theme import Theme as RichTheme
from textual.theme import BUILTIN_THEMES
from textual.theme import Theme as TextualTheme

from kdtui.config.settings.themes import Theme
from kdtui.model.health import Health
from kdtui.model.text import printable
from kdtui.model.wording import GLYPHS

_POD_STYLES = 24  # A multiple of the usual lengths of a theme's list, so that colours are used evenly.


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


def health_style(health: Health) -> str:
    return "muted" if health is Health.UNKNOWN else health.value


def glyph(health: Health) -> Text:
    return Text(GLYPHS[health], health_style(health), end="")


def pod_style(name: str) -> str:
    return f"pod{crc32(name.encode()) % _POD_STYLES}"


def named_styles(theme: Theme) -> RichTheme:
    colours = theme.colours
    styles = {role: Style(color=colours[role]) for role in ("accent", "healthy", "progressing", "failing")}
    styles |= {f"pod{index}": Style(color=theme.pods[index % len(theme.pods)]) for index in range(_POD_STYLES)}
    # The terminal's own colours have no shades, so attributes stand in for them.
    for role in ("muted", "border"):
        styles[role] = Style(dim=True) if colours[role] == "default" else Style(color=colours[role])
    if colours["selection"] == "default":
        styles["cursor"], styles["resting"] = Style(reverse=True, color="default"), Style(underline=True)
    else:
        styles["cursor"] = Style(bgcolor=colours["selection"], bold=True)
        styles["resting"] = Style(bgcolor=colours["surface"])
    styles["match"] = Style(color=colours["progressing"], reverse=True, dim=False)
    styles["key"] = Style(color=colours["accent"], bold=True)
    return RichTheme(styles)


def textual_theme(theme: Theme) -> TextualTheme:
    colours = {role: it if it.startswith("#") else f"ansi_{it}" for role, it in theme.colours.items()}
    is_ansi = not colours["background"].startswith("#")
    variables = {"border": colours["accent"], "border-blurred": colours["border"], "text-muted": colours["muted"]}
    if is_ansi:
        variables = BUILTIN_THEMES["ansi-dark" if theme.dark else "ansi-light"].variables | variables
    else:
        variables |= {"block-cursor-background": colours["selection"], "block-cursor-foreground": colours["text"]}
    return TextualTheme(
        name=f"kdtui-{crc32(repr(theme).encode())}",  # An edited theme needs a new name to take effect.
        primary=colours["accent"],
        secondary=colours["accent"],
        accent=colours["accent"],
        success=colours["healthy"],
        warning=colours["progressing"],
        error=colours["failing"],
        foreground=colours["text"],
        background=colours["background"],
        surface=colours["surface"],
        panel=colours["surface"],
        dark=theme.dark,
        ansi=is_ansi,
        variables=variables,
    )
