"""`kdtui why`: the story of each fault, once."""

from argparse import Namespace

from kdtui.cli.headless import first_sync, run_headless, tell_of_missing_features
from kdtui.cli.output import json_shapes
from kdtui.cli.output.streams import show, show_json
from kdtui.cli.session_options import session_options
from kdtui.discovery.explain import SECONDS_TO_COUNT, explain
from kdtui.model.health.telling import as_markdown, as_text
from kdtui.session.session import Session


def run(arguments: Namespace) -> int:
    return run_headless(session_options(arguments), lambda session: _tell(session, arguments.output))


async def _tell(session: Session, output: str) -> int:
    engine = session.engine
    tell_of_missing_features(session)
    engine.show_neighbours()
    code = await first_sync(session)
    if code <= 1:
        await engine.settled()
        await engine.inspector.count_errors(engine.statuses(), SECONDS_TO_COUNT)
        await engine.settled()
    statuses = engine.statuses()
    explanation = await explain(engine.inspector, statuses)
    if output == "json":
        show_json(json_shapes.explanation(explanation, statuses))
    elif explanation.stories or not code:  # To say that nothing fails would mislead, where a target was not seen.
        show(*(as_markdown(explanation).splitlines() if output == "markdown" else as_text(explanation)))
    return code or explanation.exit_code
