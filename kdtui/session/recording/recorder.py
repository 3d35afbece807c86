"""Starts and stops a session's recording. Whatever befalls a recording is a note, and the session goes on."""

import asyncio
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from kdtui.cluster.recording.recording_cluster import RecordingCluster, RecordingContexts
from kdtui.discovery.logs.reader import Sink
from kdtui.discovery.runtime import EventBus
from kdtui.model.errors import KdtuiError
from kdtui.model.events import ITSELF, RecorderChanged
from kdtui.model.logs.lines import LogBatch
from kdtui.model.time import brief

if TYPE_CHECKING:
    from kdtui.session.recording.active import ActiveRecording

_WRITE_SECONDS = 1


class Recorder:
    def __init__(
        self, contexts: RecordingContexts, events: EventBus, begin: Callable[[Path], "ActiveRecording"]
    ) -> None:
        self._contexts = contexts
        self._events = events
        self._begin = begin
        self._active: ActiveRecording | None = None
        self._begun = asyncio.Event()
        contexts.opened = self._opened

    @property
    def path(self) -> Path | None:
        """While it records."""
        return self._active.path if self._active else None

    @property
    def length(self) -> timedelta:
        return timedelta(seconds=self._active.now() if self._active else 0)

    def tee(self, sink: Sink) -> Sink:
        async def receive(batch: LogBatch) -> None:
            if self._active:
                self._active.logs.add(batch)
            await sink(batch)

        return receive

    def start(self, path: Path) -> None:
        """Raises `KdtuiError` if the file cannot be made."""
        self._active = self._begin(path)
        for context, cluster in self._contexts.clusters.items():
            self._active.record_from(context, cluster)
        self._begun.set()
        if self._active.path != path:
            message = f"{path} exists, so this run is recorded to {self._active.path}."
            self._events.note("", ITSELF, message, effect="recording under another name")
        self._events.publish(RecorderChanged())

    def stop(self) -> None:
        active, self._active = self._active, None
        if active:
            self._begun.clear()
            try:
                active.end()
            except KdtuiError as error:
                self._tell_of_failure(error)
            self._events.publish(RecorderChanged())

    async def complete(self) -> None:
        """For a command that is about to end: waits a little for what is still on its way to the recording."""
        if self._active:
            await self._active.complete()

    async def run(self) -> None:
        while True:
            await self._begun.wait()
            if self._active:
                await self._keep_writing(self._active)

    async def _keep_writing(self, active: "ActiveRecording") -> None:
        shown_length = ""
        try:
            async with active.tasks.running():
                active.catch_up()
                while self._active is active:
                    await asyncio.sleep(_WRITE_SECONDS)
                    await active.write(next_in=_WRITE_SECONDS)
                    if (length := brief(self.length)) != shown_length:
                        shown_length = length
                        self._events.publish(RecorderChanged())
        except* KdtuiError as errors:
            self._tell_of_failure(errors.exceptions[0])
            self.stop()

    def _tell_of_failure(self, error: Exception) -> None:
        self._events.note("", ITSELF, f"{error} Nothing more is recorded.", effect="not recording")

    def _opened(self, context: str, cluster: RecordingCluster) -> None:
        if self._active:
            self._active.record_from(context, cluster)
