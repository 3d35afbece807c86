"""Draws the README's picture from the demo: `make screenshot`."""

import asyncio
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import resvg_py

from tests.support.screen import Scene


def as_png(svg):
    """Textual asks for Fira Code, and without that font nothing would be drawn."""
    return bytes(resvg_py.svg_to_bytes(svg_string=svg.replace("Fira Code", "DejaVu Sans Mono")))


async def draw():
    async with Scene().running(size=(140, 32)) as scene:
        story = asyncio.create_task(scene.demo.play())
        await scene.shows("rolling out", "restart 1", "Terminating")
        story.cancel()
        return as_png(scene.app.export_screenshot())


if __name__ == "__main__":
    target = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        target.write_bytes(asyncio.run(draw()))
