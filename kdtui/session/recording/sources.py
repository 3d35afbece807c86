"""The parts of a session from which a recording is taken."""

from msgspec import Struct

from kdtui.config.workspace import Workspace
from kdtui.discovery.engine import Engine
from kdtui.session.history.event_history import EventHistory
from kdtui.session.history.log_buffer import LogBuffer


class Sources(Struct, frozen=True):
    engine: Engine
    workspace: Workspace
    event_history: EventHistory
    log_buffer: LogBuffer
    follows_logs: bool
