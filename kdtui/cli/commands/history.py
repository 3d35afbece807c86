"""`kdtui history`: a workload's revisions, newest first."""

from argparse import Namespace
from collections.abc import Iterator
from datetime import datetime

from kdtui.cli.headless import first_sync, run_headless
from kdtui.cli.output import json_shapes
from kdtui.cli.output.streams import show, show_json
from kdtui.cli.session_options import session_options
from kdtui.model.errors import InputError
from kdtui.model.rollouts.history import History
from kdtui.model.rollouts.revisions import REVISED
from kdtui.model.rollouts.wording import revision_cells
from kdtui.model.text import printable
from kdtui.session.session import Session

_HEADINGS = ["REVISION", "STATE", "AGE", "IMAGES", "CHANGE-CAUSE", "CHANGES"]


def run(arguments: Namespace) -> int:
    options = session_options(arguments)
    if not (options.targets or arguments.filename):
        raise InputError("Say whose history, as in: kdtui history deploy/web")
    return run_headless(options, lambda session: _print(session, arguments.output))


async def _print(session: Session, output: str) -> int:
    if code := await first_sync(session):
        return code
    nodes = (
        (status.context, node) for status in session.engine.statuses() for root in status.roots for node in root.walk()
    )
    workloads = list(
        dict.fromkeys((context, node.ref) for context, node in nodes if node.ref.is_a(*REVISED) and node.ref.uid)
    )
    if len(workloads) != 1:
        found = ", ".join(str(ref) for _, ref in workloads[:10]) or "none"
        raise InputError(f"A history is of one Deployment, StatefulSet or DaemonSet, and this target has {found}.")
    [(context, ref)] = workloads
    history = await session.engine.operator.history(context, ref)
    if output == "json":
        show_json(json_shapes.history(history))
    else:
        show(*_table(history, session.engine.clock(context)))
    return 0


def _table(history: History, now: datetime) -> Iterator[str]:
    rows = [_HEADINGS, *([*map(printable, revision_cells(history, each, now))] for each in history.revisions)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
