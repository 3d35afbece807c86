"""The list of an object's neighbours, with the key that opens each."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from kdtui.model.tree import Presence, Related
from kdtui.ui.status_styles import glyph, health_style
from kdtui.ui.tree.details.layout import muted, section, table
from kdtui.ui.widgets.styles import joined, plain


def neighbours(related: Sequence[Related], keys: Sequence[str]) -> Iterator[Text]:
    """`keys` open the first ones."""
    rows = [_row(each, key) for each, key in zip(related, keys, strict=False)]
    rest = related[len(keys) :]
    rows += [_row(each, "") for each in rest if each.relation != "node"]
    lines = table(rows)
    # A large workload has hundreds of nodes, so those with no key share a line.
    if nodes := [each.entry.ref.name for each in rest if each.relation == "node"]:
        lines.append(joined(muted("More nodes:"), ", ".join(nodes), gap=" "))
    return section("Neighbours", lines)


def _row(related: Related, key: str) -> tuple[Text, Text, Text]:
    verdict = related.verdict
    presence = related.entry.presence
    # One that was never read has no verdict.
    mark = plain(" ") if presence is Presence.PENDING else glyph(verdict.health)
    name = joined(plain(key or " ", "key"), mark, str(related.entry.ref), gap=" ")
    remark = verdict.cause or verdict.note or ("it does not exist" if presence is Presence.MISSING else "")
    return name, muted(related.relation), plain(remark, health_style(verdict.health) if verdict.cause else "")
