"""The entry point. It tunes the process, which nothing else does, runs one command, and gives its exit code."""

import gc
import importlib
import os
import resource
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from kdtui.cli.arguments import parse
from kdtui.cluster.kube.library import lighten_imports, shrink_tls_buffers

_INTERRUPTED = 130
_DESCRIPTORS = 10_240  # Each stream is a connection, and macOS starts with 256.
_ALLOCATIONS_PER_COLLECTION = 5_000  # Little here is cyclic. At the default, collections would pause a large dashboard.
# Textual reads keys and writes frames in threads. By default each waits 5 ms for a busy loop, after every system call.
_SECONDS_FOR_A_THREAD = 0.0005


def main(words: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if words is None else words
    arguments = parse(words)  # First, so that --help is instant.
    try:
        with launching():
            from kdtui.cli.output.streams import notice
            from kdtui.model.errors import KdtuiError

            command = importlib.import_module(f"kdtui.cli.commands.{arguments.command}")
        try:
            _check_streams()
            if arguments.debug:
                from kdtui.cli.debug_log import start_log

                start_log()
            code: int = command.run(arguments)
        except KdtuiError as error:
            notice(str(error))
            return error.exit_code
        except FileNotFoundError:
            if _working_directory_exists():
                raise
            notice("The working directory has been deleted. Change to one that exists.")
            return 2
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:  # As in `kdtui logs | head`. Python would complain again when it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 0
    return code


@contextmanager
def launching() -> Iterator[None]:
    """Tunes the process. What the block imports lives for ever, so the collector never looks at it."""
    # Textual reads this on import. It draws only after a change, so the rate only shortens a key's wait for its frame.
    os.environ.setdefault("TEXTUAL_FPS", "240")
    _allow_many_connections()
    lighten_imports()
    sys.setswitchinterval(_SECONDS_FOR_A_THREAD)
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    gc.disable()
    shrink_tls_buffers()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _allow_many_connections() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _DESCRIPTORS if hard == resource.RLIM_INFINITY else min(hard, _DESCRIPTORS)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _check_streams() -> None:
    """A closed stream's descriptor would go to the next file or socket, and the output with it."""
    from kdtui.model.errors import KdtuiError

    output_is_closed = sys.stdout is None
    for name in ("stdin", "stdout", "stderr"):  # In this order, each gets its own number back.
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "r+"))  # noqa: PTH123, SIM115 - It stays open.
    if output_is_closed:
        raise KdtuiError("Standard output is closed. To discard it, write >/dev/null.")


def _working_directory_exists() -> bool:
    try:
        return bool(os.getcwd())  # noqa: PTH109 - pathlib would slow --help.
    except FileNotFoundError:
        return False
