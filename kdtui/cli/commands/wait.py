"""`kdtui wait`: waits, and explains a failure."""

from argparse import Namespace

from kdtui.cli.headless import run_headless
from kdtui.cli.session_options import session_options
from kdtui.cli.waiting.wait import Wait, terms_of
from kdtui.model.errors import InputError
from kdtui.session.session import Session


def run(arguments: Namespace) -> int:
    terms = terms_of(arguments)
    options = session_options(arguments)
    if not (options.targets or arguments.filename):
        raise InputError("Say what to wait for, as in: kdtui wait deploy/web")

    async def command(session: Session) -> int:
        if terms.goal == "applied" and not any(spec.objects for spec in session.workspace.specs):
            raise InputError("--for applied compares with manifests. Name them with -f.")
        return await Wait(session.engine, terms).run()

    return run_headless(options, command)
