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
from kdtui.session.options import Mode
from kdtui.session.session import Session

_HEADINGS = ["REVISION", "STATE", "AGE", "IMAGES", "CHANGE-CAUSE", "CHANGES"]
_HEADINGS_OF_A_RELEASE = ["REVISION", "STATUS", "AGE", "CHANGES"]
_AT_ONCE = 8


def run(arguments: Namespace) -> int:
    options = session_options(arguments)
    period = parse_duration(arguments.since) if arguments.since is not None else None
    output = arguments.output

    async def command(session: Session) -> int:
        if options.targets or session.mode is not Mode.REAL or options.record:
            return await _print_by_the_specs(session, period, output, has_targets=bool(options.targets))
        return await _print_whole_namespaces(session, period, output)

    return run_headless(options, command)


async def _print_whole_namespaces(session: Session, period: timedelta | None, output: str) -> int:
    """With no trees, since those would cost requests for each workload that fails."""
    places = session.engine.places
    session.engine.set_specs(())
    missing = [reason for place in places if (reason := await session.engine.inspector.why_no_namespace(place))]
    for reason in missing:
        notice(reason)
    if len(missing) == len(places):
        return 1
    return max(await print_timeline(session, places, period, output, has_targets=False), 1 if missing else 0)


async def _print_by_the_specs(session: Session, period: timedelta | None, output: str, *, has_targets: bool) -> int:
    engine, specs = session.engine, session.workspace.specs
    if session.player:  # To remove a key leaves no trace, so only one who follows the writes sees it.
        engine.follow_configuration()
    if any(spec.release for spec in specs):
        tell_of_missing_features(session)
    code = await first_sync(session)
    statuses = engine.statuses()
    is_about_one = has_targets and period is None and len({spec.copy_of or spec.name for spec in specs}) == 1
    if code and (is_about_one or not any(root.entry.object for status in statuses for root in status.roots)):
        return code
    workloads = _workloads_in(statuses)
    if is_about_one and len(statuses) == 1 and statuses[0].spec.release:
        await _print_a_release(engine, statuses[0], output)
    elif is_about_one and len(workloads) == 1:
        await _print_a_workload(engine, *workloads[0], output)
    else:
        engine.show_neighbours()
        await engine.settled()
        code = max(code, await print_timeline(session, engine.places, period, output, has_targets=has_targets))
    return code


async def _print_a_workload(engine: Engine, context: str, ref: Ref, output: str) -> None:
    history = await engine.operator.history(context, ref)
    deployer = await engine.operator.deployer(context, history)
    if output == "json":
        show_json(json_shapes.history(history, deployer))
        return
    show(*_table_of(history, engine.clock(context)))
    if deployer:
        notice(f"It is deployed by {deployer}.")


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
    if rows := [release_cells(revision, histories, now) for revision in revisions or ()]:
        blocks.insert(0, [f"Release/{status.spec.release}", *_table([_HEADINGS_OF_A_RELEASE, *rows])])
    show(*[line for block in blocks for line in ("", *block)][1:])
    if not all(changes for *_, changes in rows):
        notice(
            "A revision of the release with no CHANGES changed other objects, or used an earlier pod template again."
        )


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
