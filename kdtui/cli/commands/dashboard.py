"""`kdtui`: the dashboard."""

import os
import sys
from argparse import Namespace

from msgspec.structs import replace

from kdtui.cli.session_options import session_options
from kdtui.model.errors import InputError
from kdtui.session.options import FromDemo
from kdtui.ui.app import KdtuiApp


def run(arguments: Namespace) -> int:
    options = replace(session_options(arguments), forward_addresses=tuple(arguments.address))
    if arguments.demo and not (options.targets or arguments.namespace or options.config):
        options = replace(options, source=FromDemo(tour=True))
    app = KdtuiApp(options)
    _take_the_terminal()
    app.run()
    return app.return_code or 0


def _take_the_terminal() -> None:
    if not sys.stdout.isatty():
        raise InputError("The dashboard needs a terminal. For a pipe or a script, use kdtui tree, logs or events.")
    if not os.isatty(2):  # Textual draws on it.
        os.dup2(1, 2)
    if not os.isatty(0):  # Manifests came through it. By name, because macOS cannot poll /dev/tty.
        terminal = os.open(os.ttyname(sys.stdout.fileno()), os.O_RDWR | os.O_NOCTTY)
        os.dup2(terminal, 0)
        os.close(terminal)
