import pytest

from kdtui.config.settings.themes import ROLES, load_themes

SHIPPED = load_themes()[0]


def contrast(one, other):
    def luminance(colour):
        channels = (value / 255 for value in bytes.fromhex(colour[1:]))
        linear = (channel / 12.92 if channel <= 0.04045 else ((channel + 0.055) / 1.055) ** 2.4 for channel in channels)
        return sum(weight * channel for weight, channel in zip((0.2126, 0.7152, 0.0722), linear, strict=True))

    dim, bright = sorted(map(luminance, (one, other)))
    return (bright + 0.05) / (dim + 0.05)


def test_five_whole_themes_ship():
    assert {name: tuple(theme.colours) for name, theme in SHIPPED.items()} == dict.fromkeys(
        ("dark", "light", "high-contrast", "colour-blind", "terminal"), ROLES
    )


@pytest.mark.parametrize(
    ("name", "least"), [("dark", 4.5), ("light", 4.5), ("colour-blind", 4.5), ("high-contrast", 7)]
)
def test_every_text_colour_is_readable_also_under_the_cursor(name, least):
    colours = SHIPPED[name].colours
    inks = [
        *(colours[role] for role in ("text", "muted", "accent", "healthy", "progressing", "failing")),
        *SHIPPED[name].pods,
    ]
    assert [
        (ink, role)
        for ink in inks
        for role in ("background", "surface", "selection")
        if contrast(ink, colours[role]) < least
    ] == []


def test_a_users_theme_needs_only_what_differs_and_a_bad_one_harms_no_other(tmp_path):
    (tmp_path / "mine.yaml").write_text("dark: no\naccent: '#F0a'\n")
    (tmp_path / "bad.yml").write_text("accent: '#12345g'\nfailing: #f00\nhelthy: red\n")
    themes, [problem] = load_themes(tmp_path)
    assert (themes["mine"].colours, "bad" in themes) == (SHIPPED["light"].colours | {"accent": "#ff00aa"}, False)
    for words in (
        'bad.yml:1: accent: "#12345g" is not a colour',
        "bad.yml:2: failing: There is no colour",
        "did you mean healthy?",
    ):
        assert words in problem
