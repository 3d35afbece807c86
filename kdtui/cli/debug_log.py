"""The diagnostic log of `--debug`: each request's verb, path and status, and the trace of each internal error.

It never has a header, a body, a log line or an exception's own text.
"""

import logging
from logging.handlers import RotatingFileHandler

from platformdirs import user_log_path

from kdtui.cli.output.streams import notice


def start_log() -> None:
    try:
        path = user_log_path("kdtui", ensure_exists=True) / "debug.log"
        path.touch(mode=0o600)
        handler = RotatingFileHandler(path, maxBytes=2**24, backupCount=1, encoding="utf-8")
    except OSError as error:
        notice(f"Cannot write the diagnostic log {error.filename}: {error.strerror}.")
        return
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    logger = logging.getLogger("kdtui")  # Not the root: libraries log what they like.
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)
    notice(f"The diagnostic log is {path}.")
