"""`kdtui why`: the story of each fault, once."""

from argparse import Namespace

from kdtui.cli.headless import first_sync, run_headless, tell_of_missing_features
from kdtui.cli.output import json_shapes
from kdtui.cli.output.streams import show, show_json
from kdtui.cli.session_options import session_options
from kdtui.cli.timeline import read_timeline
from kdtui.discovery.explain import SECONDS_TO_COUNT, explain
from kdtui.model.health.telling import Section, as_markdown, as_text
from kdtui.model.timeline.entries import TimelineEntry
from kdtui.model.timeline.wording import Gaps, recent_changes
from kdtui.model.verdict import Health
from kdtui.session.session import Session


def run(arguments: Namespace) -> int:
    options = session_options(arguments)
    return run_headless(options, lambda session: _tell(session, arguments.output, has_targets=bool(options.targets)))


async def _tell(session: Session, output: str, *, has_targets: bool) -> int:
    engine = session.engine
    tell_of_missing_features(session)
    engine.show_neighbours()
    code = await first_sync(session)
    if code <= 1 or engine.is_serving:  # One forbidden namespace leaves the others whole.
        await engine.settled()
        await engine.inspector.count_errors(engine.statuses(), SECONDS_TO_COUNT)
        await engine.settled()
    statuses = engine.statuses()
    explanation = await explain(engine.inspector, statuses)
    is_all_clear = not code and not any(story.is_failure for story in explanation.stories)
    entries: list[TimelineEntry] = []
    gaps = Gaps()
    if is_all_clear:
        entries, gaps = await read_timeline(session, engine.places, None, has_targets=has_targets, with_logs=False)
    failing = {status.name for status in statuses if status.verdict.health is Health.FAILING or status.verdict.is_worse}
    failures = session.player.other_failures(failing) if session.player else []
    pointers = [f"--at {each.at}  {each.time.astimezone():%H:%M:%S}  {each.message}" for each in failures]
    sections = (
        [Section("The recording has failures at other moments. To explain one, add its --at", pointers)]
        if failures
        else []
    )
    sections += [recent_changes(entries, gaps, engine.clock())] if is_all_clear else []
    if output == "json":
        changes = json_shapes.timeline_entries([entry for entry in entries if entry.told.is_a_change])
        afterword = {"changes": changes if is_all_clear else None, "recordedFailures": failures}
        show_json(json_shapes.explanation(explanation, statuses) | afterword)
    elif explanation.stories or not code:  # To say that nothing fails would mislead, where a target was not seen.
        is_markdown = output == "markdown"
        show(*(as_markdown(explanation, sections).splitlines() if is_markdown else as_text(explanation, sections)))
    return code or explanation.exit_code
