"""Draws the README's picture from a made-up application: `make screenshot`."""

import asyncio
import json
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import resvg_py

from kdtui.model.forward import Forward
from tests.support.boutique import Boutique

PANIC = """\
panic: environment variable "PAYMENT_ADDR" not set

goroutine 1 [running]:
main.mustMapEnv(0xc0000a2030, {0xb4c1d2, 0xc})
\t/src/main.go:197 +0x10a
main.main()
\t/src/main.go:92 +0x1c5"""


def as_png(svg):
    """Textual asks for Fira Code, and without that font nothing would be drawn."""
    return bytes(resvg_py.svg_to_bytes(svg_string=svg.replace("Fira Code", "DejaVu Sans Mono")))


async def draw():
    scene = Boutique()
    scene.ship_a_bad_image("shipping")
    _, pod = scene.ship("checkout", 2)
    for _ in range(3):
        scene.shop.start(pod, ready=False)
        scene.shop.crash(pod, *PANIC.splitlines(), code=2)
    for path in ("/", "/cart", "/cart/checkout"):
        record = {"level": "info", "msg": "request complete", "path": path, "status": 200}
        scene.shop.log(scene.pods["frontend"], json.dumps(record))
    scene.measure()
    async with scene.running(size=(184, 48)):
        scene.engine.forwards.start(scene.engine.status("frontend").spec, scene.session.place(), Forward(remote=80))
        await scene.shows("Failed ×3", "50Mi", "since revision 1", "→ frontend", "request complete")
        await scene.at_rest()
        return as_png(scene.app.export_screenshot())


if __name__ == "__main__":
    target = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        target.write_bytes(asyncio.run(draw()))
