"""`kdtui why`: the story of each fault, once."""

from argparse import Namespace

from kdtui.cli.headless import first_sync, run_headless, tell_of_missing_features
from kdtui.cli.output import json_shapes
from kdtui.cli.output.streams import show, show_json
from kdtui.cli.session_options import session_options
from kdtui.discovery.explain import explain
from kdtui.model.health.telling import as_markdown, as_text
from kdtui.session.session import Session


def run(arguments: Namespace) -> int:
    return run_headless(session_options(arguments), lambda session: _tell(session, arguments.output))


async def _tell(session: Session, output: str) -> int:
    tell_of_missing_features(session)
    code = await first_sync(session)
    if code <= 1:
        await session.engine.all_known()
    statuses = session.engine.statuses()
    trees = [(status.context, root) for status in statuses for root in status.roots]
    account = await explain(session.engine.inspector, trees)
    if output == "json":
        show_json(json_shapes.account(account, statuses))
    elif account.stories or not code:  # To say that nothing fails would mislead, where not all could be seen.
        lines = as_markdown(account).splitlines() if output == "markdown" else as_text(account)
        show(*lines)
    return code or int(any(story.is_failure for story in account.stories))
