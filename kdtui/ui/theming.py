"""Turns a theme into Textual's variables, and into the named styles that panes paint with."""

from typing import Any
from zlib import crc32

from rich.style import Style
from rich.theme import Theme as RichTheme
from textual.app import App
from textual.theme import BUILTIN_THEMES
from textual.theme import Theme as TextualTheme

from kdtui.config.settings.themes import Theme
from kdtui.config.workspace import Workspace
from kdtui.ui.status_styles import POD_STYLES
from kdtui.ui.widgets.picker import Picker
from kdtui.ui.widgets.toasts import tell


class Theming:
    def __init__(self, app: App[Any], workspace: Workspace) -> None:
        self._app = app
        self._workspace = workspace
        app.console.push_theme(RichTheme())  # Each theme takes the place of the one before.
        self.apply()

    def apply(self, name: str | None = None) -> None:
        """With no name, the config's."""
        app, store = self._app, self._workspace.store
        wanted = "terminal" if app.no_color else name or store.settings.theme
        theme = store.themes.get(wanted) or store.themes["dark"]
        app.console.pop_theme()
        app.console.push_theme(_named_styles(theme))
        colours = _textual_theme(theme)
        app.register_theme(colours)
        app.theme = colours.name

    def pick(self) -> None:
        if self._app.no_color:
            tell(self._app, "NO_COLOR is set, so themes are off.")
            return
        store = self._workspace.store
        names = {name: name for name in store.themes}
        current = store.settings.theme or "dark"
        self._app.push_screen(Picker("Theme", names, self._workspace.save_theme, current=current, preview=self.apply))


def _named_styles(theme: Theme) -> RichTheme:
    colours = theme.colours
    styles = {role: Style(color=colours[role]) for role in ("accent", "healthy", "progressing", "failing")}
    styles |= {f"pod{index}": Style(color=theme.pods[index % len(theme.pods)]) for index in range(POD_STYLES)}
    # The terminal's own colours have no shades, so attributes stand in for them.
    for role in ("muted", "border"):
        styles[role] = Style(dim=True) if colours[role] == "default" else Style(color=colours[role])
    if colours["selection"] == "default":
        styles["cursor"] = Style(reverse=True, color="default")
        styles["resting"] = Style(underline=True)
    else:
        styles["cursor"] = Style(bgcolor=colours["selection"], bold=True)
        styles["resting"] = Style(bgcolor=colours["surface"])
    styles["match"] = Style(color=colours["progressing"], reverse=True, dim=False)
    styles["key"] = Style(color=colours["accent"], bold=True)
    return RichTheme(styles)


def _textual_theme(theme: Theme) -> TextualTheme:
    colours = {role: colour if colour.startswith("#") else f"ansi_{colour}" for role, colour in theme.colours.items()}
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
