"""What a headless command says after the first sync, when there is less to show than was asked for."""

from kdtui.cli.output.streams import notice
from kdtui.discovery.engine import Engine
from kdtui.model.wording import no_workloads, nothing_found


async def first_sync(engine: Engine) -> int:
    """Wait for it, explain what is missing, and give the exit code that this calls for."""
    await engine.synced.wait()
    statuses = engine.statuses()
    found = dict(filter(None, map(nothing_found, statuses)))
    if engine.auto_specs and (problem := engine.auto_specs_problem):
        found[problem.message] = problem.exit_code
    elif engine.auto_specs and not statuses:
        place = engine.auto_specs_place
        doubt = await engine.doubt_about(*place)
        found[f"{doubt or no_workloads(*place)} Pick another with -n, or all with -A."] = 1 if doubt else 0
    noted = {note.message for note in engine.notes}  # Each command shows these as they come.
    for message in (it for it in found if it not in noted):
        notice(message)
    return max(found.values(), default=0)
