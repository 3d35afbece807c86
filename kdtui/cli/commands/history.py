"""`kdtui history`: a timeline, or else the revisions of one workload, or of a Helm release and its workloads."""

import asyncio
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta

from kdtui.cli.headless import first_sync, run_headless, tell_of_missing_features
from kdtui.cli.output import json_shapes
from kdtui.cli.output.streams import notice, show, show_json
from kdtui.cli.session_options import session_options
from kdtui.cli.timeline import print_timeline
from kdtui.discovery.engine import Engine
from kdtui.model.errors import InputError
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.rollouts.history import History
from kdtui.model.rollouts.releases import ReleaseRevision
from kdtui.model.rollouts.revisions import REVISED
from kdtui.model.rollouts.wording import release_cells, revision_cells
from kdtui.model.text import printable
from kdtui.model.time import parse_duration
from kdtui.model.tree import SpecStatus
from kdtui.session.options import SessionOptions
from kdtui.session.session import Session

_HEADINGS = ["REVISION", "STATE", "AGE", "IMAGES", "CHANGE-CAUSE", "CHANGES"]
_HEADINGS_OF_A_RELEASE = ["REVISION", "STATUS", "AGE", "CHANGES"]
_AT_ONCE = 8


def run(arguments: Namespace) -> int:
    options = session_options(arguments)
    period = parse_duration(arguments.since) if arguments.since is not None else None
    return run_headless(options, lambda session: _print(session, options, period, arguments.output))


async def _print(session: Session, options: SessionOptions, period: timedelta | None, output: str) -> int:
    engine = session.engine
    if not options.targets:
        return await print_timeline(session, period, output, has_targets=False)
    if any(spec.release for spec in session.workspace.specs):
        tell_of_missing_features(session)
    has_several = len({spec.copy_of or spec.name for spec in session.workspace.specs}) > 1
    if has_several or period is not None:
        return await print_timeline(session, period, output, has_targets=True)
    if code := await first_sync(session):
        return code
    statuses = engine.statuses()
    if len(statuses) == 1 and statuses[0].spec.release:
        await _print_a_release(engine, statuses[0], output)
        return 0
    workloads = _workloads_in(statuses)
    if len(workloads) != 1:
        return await print_timeline(session, period, output, has_targets=True)
    [(context, ref)] = workloads
    history = await engine.operator.history(context, ref)
    deployer = await engine.operator.deployer(context, history)
    if output == "json":
        show_json(json_shapes.history(history, deployer))
        return 0
    show(*_table_of(history, engine.clock(context)))
    if deployer:
        notice(f"It is deployed by {deployer}.")
    return 0


async def _print_a_release(engine: Engine, status: SpecStatus, output: str) -> None:
    context, now = status.context, engine.clock(status.context)
    records = [root.ref for root in status.roots if root.ref.is_a(kinds.HELM_RELEASE)]
    if len(records) > 1:
        namespaces = ", ".join(record.namespace for record in records)
        raise InputError(f"There is a release {status.spec.release} in each of {namespaces}. Pick one with -n.")
    turns = asyncio.Semaphore(_AT_ONCE)

    async def history_of(ref: Ref) -> History:
        async with turns:
            return await engine.operator.history(context, ref)

    histories = await asyncio.gather(*(history_of(ref) for _, ref in _workloads_in([status])))
    revisions: list[ReleaseRevision] | None = None
    if records:
        revisions = await engine.operator.release_history(context, records[0])
    if output == "json":
        show_json(json_shapes.release_history(status.spec.release, revisions, histories))
        return
    blocks = [[printable(str(history.ref)), *_table_of(history, now)] for history in histories]
    if revisions:
        rows = (release_cells(revision, histories, now) for revision in revisions)
        blocks.insert(0, [f"Release/{status.spec.release}", *_table([_HEADINGS_OF_A_RELEASE, *rows])])
    show(*[line for block in blocks for line in ("", *block)][1:])


def _workloads_in(statuses: Sequence[SpecStatus]) -> list[tuple[str, Ref]]:
    """Each with its context."""
    refs = ((status.context, node.ref) for status in statuses for root in status.roots for node in root.walk())
    return list(dict.fromkeys((context, ref) for context, ref in refs if ref.is_a(*REVISED) and ref.uid))


def _table_of(history: History, now: datetime) -> Iterator[str]:
    return _table([_HEADINGS, *(revision_cells(history, revision, now) for revision in history.revisions)])


def _table(cells: Iterable[list[str]]) -> Iterator[str]:
    rows = [[*map(printable, row)] for row in cells]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
