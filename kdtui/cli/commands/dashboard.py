"""`kdtui`: the dashboard."""

import os
import sys
from argparse import Namespace

from kdtui.cli.session import open_session
from kdtui.loading import load
from kdtui.model.errors import InputError


def run(arguments: Namespace) -> int:
    session = open_session(arguments)
    _take_the_terminal()
    load("kdtui.ui.app")  # Late, so that a mistake is reported without waiting for Textual.
    from kdtui.ui.app import KdtuiApp
    from kdtui.ui.host import Mode

    mode = Mode.DEMO if arguments.demo else Mode.REAL
    session.engine.serve_forwards(arguments.address)
    app = KdtuiApp(session.engine, session.workspace, session.serve, Mode.SAVED if arguments.local else mode)
    session.console.say = app.show_login
    session.console.lend = app.lend_terminal
    if arguments.demo and session.workspace.wants_auto_specs and not (arguments.namespace or arguments.config):
        from kdtui.cli import tour

        tour.prepare(session, app.show_tip)
    app.run()
    return app.return_code or 0


def _take_the_terminal() -> None:
    if not sys.stdout.isatty():
        raise InputError("The dashboard needs a terminal. For a pipe or a script, use kdtui tree, logs or events.")
    if not os.isatty(2):  # Textual draws on it.
        os.dup2(1, 2)
    if not os.isatty(0):  # Manifests came through it. By name, because macOS cannot poll /dev/tty.
        os.dup2(terminal := os.open(os.ttyname(sys.stdout.fileno()), os.O_RDWR | os.O_NOCTTY), 0)
        os.close(terminal)
