"""Waits, shows how it is going, and explains a failure."""

from argparse import Namespace

from kdtui.cli.output.streams import notice, show
from kdtui.cli.waiting.postmortem import explain
from kdtui.cli.waiting.progress import Progress
from kdtui.discovery.engine import Engine
from kdtui.discovery.waiter import Terms, Waiter
from kdtui.model.errors import InputError
from kdtui.model.text import printable
from kdtui.model.time import parse_duration


def terms_of(arguments: Namespace) -> Terms:
    if arguments.container and arguments.goal != "terminated":
        raise InputError("-c goes with --for terminated.")
    if arguments.crashes < 1:
        raise InputError("--crashes takes 1 or more.")
    return Terms(
        goal=arguments.goal,
        container=arguments.container,
        timeout=parse_duration(arguments.timeout).total_seconds(),
        settle=parse_duration(arguments.settle).total_seconds(),
        patience=parse_duration(arguments.patience).total_seconds(),
        crashes=arguments.crashes,
    )


async def wait(engine: Engine, terms: Terms) -> int:
    progress = Progress(terms)
    try:
        result = await Waiter(engine, terms, progress.show).run()
    finally:
        progress.erase()
    if result.exit_code:
        await explain(engine, result)
    else:
        if terms.goal == "deleted" and not progress.had_to_wait:
            notice("Nothing was there when the wait began. If that is a surprise, check the name and the namespace.")
        show(*(printable(f"{name}: {finding.message}") for name, finding in result.findings.items()))
    return result.exit_code
