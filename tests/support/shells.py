"""Shells for the in-memory cluster, which say what a test has scripted."""

import asyncio
from contextlib import asynccontextmanager

from kdtui.model.operations.shells import STARTED

GREETING = f"{STARTED}\r\n".encode()


class ScriptedShell:
    """Each answer is output, an exit code, or an error to raise."""

    def __init__(self, *answers):
        self.requests, self.keys = [], b""
        self.is_open = False
        self._answers = asyncio.Queue()
        self.answer(*answers)

    def serve(self, cluster):
        cluster.shell = self._open
        return self

    def answer(self, *answers):
        for answer in answers:
            self._answers.put_nowait(answer)

    async def send(self, data):
        self.keys += data

    async def resize(self, columns, rows):
        pass

    async def receive(self):
        answer = await self._answers.get()
        if isinstance(answer, Exception):
            raise answer
        return answer

    @asynccontextmanager
    async def _open(self, request):
        self.requests.append(request)
        self.is_open = True
        try:
            yield self
        finally:
            self.is_open = False
