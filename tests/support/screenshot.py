"""Draws the README's picture from the demo: `make screenshot`."""

import asyncio
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import resvg_py

from kdtui.model.forward import Forward
from kdtui.model.time import system_clock
from tests.support.screen import Scene


def as_png(svg):
    """Textual asks for Fira Code, and without that font nothing would be drawn."""
    return bytes(resvg_py.svg_to_bytes(svg_string=svg.replace("Fira Code", "DejaVu Sans Mono")))


async def draw():
    async with Scene(clock=system_clock).running(size=(150, 36)) as scene:
        story = asyncio.create_task(scene.demo.play())
        scene.engine.forwards.start(scene.engine.status("web").spec, scene.session.place(), Forward(remote="http"))
        await scene.shows("rolling out", "↻ worker", "Terminating", "shutting down", "Forwards")
        story.cancel()
        return as_png(scene.app.export_screenshot())


if __name__ == "__main__":
    target = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        target.write_bytes(asyncio.run(draw()))
