"""Films the demo for the README: `make picture`."""

import asyncio
import io
import os
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import resvg_py
from PIL import Image

from kdtui.session.options import FromDemo, SessionOptions
from kdtui.ui.app import KdtuiApp
from tests.support.screen import Scene

SIZE = (120, 32)
FRAME_SECONDS = 0.5
# The caption, the keys, what must then be on screen, and for how many seconds it is filmed.
SHOTS = (
    ("kdtui --demo", "", "since revision 1: env QUEUE_HOST", 3),
    ("G: go to worker, whose deploy has failed", "G", "Logs · worker", 2.5),
    ("w: why it fails", "w", "next: Roll back", 4.5),
    ("U: roll it back", "escape U", "y to roll back", 3),
    ("y: confirm", "y", "✓ worker", 2.5),
    ("cart is ready, but worse than before", "g j", "new since revision 1", 3),
    ("e: its errors, beside those of the revision before", "tab e", "compared with", 4),
)


def picture_of(app, caption):
    """Textual asks for Fira Code, and without that font nothing would be drawn."""
    svg = app.export_screenshot(title=caption).replace("Fira Code", "DejaVu Sans Mono").replace("arial", "DejaVu Sans")
    return Image.open(io.BytesIO(bytes(resvg_py.svg_to_bytes(svg_string=svg, width=1200)))).convert("RGB")


async def film():
    scene = Scene(demo=False)
    scene.open(KdtuiApp(SessionOptions(source=FromDemo())))
    frames = []
    async with scene.running(SIZE):
        await scene.shows("! cart")
        for caption, keys, awaited, seconds in SHOTS:
            await scene.press(keys)
            await scene.shows(awaited)
            for _ in range(round(seconds / FRAME_SECONDS)):
                frames.append(picture_of(scene.app, caption))
                await asyncio.sleep(FRAME_SECONDS / 5)
    return frames


def save(frames, path):
    """With one palette, only what differs between two frames is stored."""
    sample = Image.new("RGB", (frames[0].width, frames[0].height * len(frames[::4])))
    for index, frame in enumerate(frames[::4]):
        sample.paste(frame, (0, index * frame.height))
    palette = sample.quantize(128, method=Image.Quantize.FASTOCTREE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save(path, save_all=True, append_images=rest, duration=1000 * FRAME_SECONDS, loop=0, optimize=True)


if __name__ == "__main__":
    target = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["XDG_CONFIG_HOME"] = folder
        save(asyncio.run(film()), target)
