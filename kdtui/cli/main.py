"""The entry point: parse, import the one command that is needed, and turn failures into exit codes."""

import gc
import os
import sys
from collections.abc import Sequence

from kdtui.cli.arguments import parse
from kdtui.loading import load

_INTERRUPTED = 130


def tune_collector() -> None:
    """Little here is cyclic. At the default threshold, collections would pause a large dashboard."""
    gc.set_threshold(5_000)


def main(words: Sequence[str] | None = None) -> int:
    tune_collector()
    arguments = parse(sys.argv[1:] if words is None else words)
    from kdtui.cli.output.streams import notice
    from kdtui.model.errors import KdtuiError

    if arguments.debug:
        load("kdtui.cli.debug_log").start_log()
    try:
        code: int = load(f"kdtui.cli.commands.{arguments.command}").run(arguments)
    except KdtuiError as error:
        notice(str(error))
        return error.exit_code
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:  # As in `kdtui logs | head`. Python would complain again when it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    return code
