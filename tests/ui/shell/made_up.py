"""A program: the dashboard on one pod, whose shell does what single keys tell it to."""

import asyncio
import sys

from kdtui.cluster.errors import Unreachable
from tests.support.screen import Scene
from tests.support.shells import GREETING, ScriptedShell

FULL_SCREEN = b"\x1b[?1049h\x1b[?1002h\x1b[?1h\x1b[5;9r\x1b[?25leditor"


class Puppet(ScriptedShell):
    def __init__(self, scene):
        super().__init__(GREETING, b"ready")
        self._scene = scene
        self._is_flooding = False

    async def send(self, data):
        self.answer(b"<%s>" % data)
        match data:
            case b"v":
                self.answer(FULL_SCREEN)
            case b"c":
                self.answer(Unreachable("The connection was cut."))
            case b"f":
                self._is_flooding = True
            case b"\x03":
                self._is_flooding = False
                self.answer(b"\r\nstopped")
            case b"l":
                self._login = asyncio.create_task(self._log_in())

    async def receive(self):
        return b"\0" * 2**15 + b"flood\r" if self._is_flooding else await super().receive()

    async def _log_in(self):
        with self._scene.app._terminal.lend():
            asking = await asyncio.create_subprocess_exec("sh", "-c", 'echo Password:; read it; echo "got $it"')
            await asking.wait()
        self.answer(b"logged in")


async def main():
    scene = Scene(demo=False)
    scene.shop.running("web")
    Puppet(scene).serve(scene.cluster)
    await scene.app.run_async()
    return scene.app.return_code


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
