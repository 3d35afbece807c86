"""`kdtui wait`: waits, and explains a failure."""

from argparse import Namespace

from kdtui.cli.headless import run_headless
from kdtui.cli.session_options import session_options
from kdtui.cli.waiting.wait import terms_of, wait
from kdtui.model.errors import InputError


def run(arguments: Namespace) -> int:
    terms = terms_of(arguments)
    options = session_options(arguments)
    if not (options.targets or arguments.filename):
        raise InputError("Say what to wait for, as in: kdtui wait deploy/web")
    return run_headless(options, lambda session: wait(session.engine, terms))
