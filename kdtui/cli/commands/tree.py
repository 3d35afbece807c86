"""`kdtui tree`: the trees, once."""

from argparse import Namespace
from collections.abc import Iterator
from datetime import datetime

from kdtui.cli.headless import first_sync, run_headless, tell_of_missing_features
from kdtui.cli.output import json_shapes
from kdtui.cli.output.streams import notice, painted, show, show_json
from kdtui.cli.session_options import session_options
from kdtui.model.health.wording import (
    absence,
    age,
    change_words,
    glyph_of,
    guides,
    is_spent,
    note_of,
    own_cause,
    place,
    ready_count,
    remark_of,
    restarts_of,
    unknown_words,
    worse_words,
)
from kdtui.model.kubernetes.kstatus import State
from kdtui.model.rollouts.wording import revision_label
from kdtui.model.text import printable
from kdtui.model.tree import SpecState, SpecStatus, TreeNode
from kdtui.model.verdict import Health, Verdict
from kdtui.session.session import Session

_COLOURS = {Health.HEALTHY: 32, Health.PROGRESSING: 33, Health.FAILING: 31}
_SECONDS_TO_COUNT = 10
Row = tuple[Verdict | None, list[str]]


def run(arguments: Namespace) -> int:
    return run_headless(session_options(arguments), lambda session: _print(session, arguments.output))


async def _print(session: Session, output: str) -> int:
    tell_of_missing_features(session)
    session.engine.show_neighbours()
    code = await first_sync(session)
    if session.engine.is_serving or not code:
        await session.engine.settled()
        # As text it shows only what is worse, which takes a rollout.
        await session.engine.inspector.count_errors(
            session.engine.statuses(), _SECONDS_TO_COUNT, only_lately=output != "json"
        )
        await session.engine.settled()
    statuses = session.engine.statuses()
    unknowns = (unknown for status in statuses for unknown in session.engine.inspector.unknowns(status))
    for line in unknown_words(unknown for unknown in unknowns if unknown.obstacle.may_pass):
        notice(line)
    if output == "json":
        show_json({"specs": [json_shapes.spec(status) for status in statuses]})
    else:
        show(*as_text(statuses, session.engine.clock()))
    return code


def as_text(statuses: list[SpecStatus], now: datetime) -> Iterator[str]:
    blocks = [_block(status, now) for status in statuses]
    table = [cells for rows in blocks for _, cells in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for index, (status, rows) in enumerate(zip(statuses, blocks, strict=True)):
        state = "" if status.state is SpecState.RUNNING else f"  {status.state}"
        heading = f"{painted(printable(status.name), 1)}  {printable(f'{status.context}, {place(status.namespace)}')}"
        yield ("\n" if index else "") + heading + state
        for verdict, cells in rows:
            line = "  ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True) if width)
            yield f"{_glyph(verdict) if verdict else ' '} {line}".rstrip()


def _glyph(verdict: Verdict) -> str:
    return painted(glyph_of(verdict), _COLOURS.get(Health.PROGRESSING if verdict.is_worse else verdict.health))


def _block(status: SpecStatus, now: datetime) -> list[Row]:
    return [row for root in status.roots for row in _rows(root, "", "", now, status.namespace)]


def _rows(node: TreeNode, guide: str, indent: str, now: datetime, home: str) -> Iterator[Row]:
    if node.columns:
        state = node.columns.status + (" (deleted)" if node.entry.deleted else "")
        extra = restarts_of(node, now)
    else:
        state = absence(node) or ("" if node.status.state is State.UNKNOWN else node.status.state)
        extra = revision_label(node)
    elsewhere = f" in {node.ref.namespace}" if node.ref.namespace not in ("", home) else ""
    remark = worse_words(node.verdict) or own_cause(node) or note_of(node.verdict)
    cells = [f"{guide}{node.ref}{elsewhere}", state, ready_count(node), extra, age(node, now), remark]
    yield node.verdict, [printable(cell) for cell in cells]
    if not guide and (change := node.change):
        yield None, [f"{indent}· changed", *[""] * 4, printable(change_words(change))]
    for related in node.telling_neighbours:
        words = remark_of(related)
        yield (
            related.verdict if related.is_broken else None,
            [printable(cell) for cell in (f"{indent}· {related.ref}", *[""] * 4, words)],
        )
    children = [child for child in node.children if not is_spent(child)]
    for child in children:
        branch, trunk = guides(last=child is children[-1])
        yield from _rows(child, indent + branch, indent + trunk, now, node.ref.namespace)
