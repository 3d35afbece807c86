"""The key that starts and stops a recording."""

from textual.dom import DOMNode

from kdtui.model.errors import InputError
from kdtui.session.session import Session
from kdtui.ui.widgets.export import unused_path
from kdtui.ui.widgets.toasts import tell


def start_or_stop_recording(node: DOMNode, session: Session) -> None:
    """Raises `KdtuiError` if none can be made."""
    recorder = session.recorder
    if session.player:
        raise InputError("A replay cannot be recorded. Copy its file instead.")
    if path := recorder.path:
        recorder.stop()
        tell(node, f"Recorded. To open it: kdtui --replay {path}")
    else:
        recorder.start(unused_path(".jsonl.gz"))
        tell(node, f"Recording to {recorder.path}. Logs are kept as they are written.")
