"""`kdtui`: the dashboard."""

import sys
from argparse import Namespace

from kdtui.cli.session import open_session
from kdtui.config.themes import load_themes
from kdtui.model.errors import InputError


def run(arguments: Namespace) -> int:
    session = open_session(arguments)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InputError("The dashboard needs a terminal. For a pipe or a script, use kdtui tree, logs or events.")
    from kdtui.ui.app import KdtuiApp  # Late, so that a mistake is reported without waiting for Textual.
    from kdtui.ui.host import tell

    app = KdtuiApp(session.engine, session.serve, load_themes()[0], made_up="demo, nothing is real" * arguments.demo)
    session.console.say = lambda text: tell(app, text, bad=True)
    session.console.lend = app.lend_terminal
    app.run()
    return app.return_code or 0
