"""The demo's guided tour: a minute of tips, and the things that they need."""

import asyncio
from collections.abc import Callable
from contextlib import nullcontext
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING

from kdtui.config.workspace import Workspace
from kdtui.discovery.engine import Engine
from kdtui.model.forward import Forward
from kdtui.model.place import Place
from kdtui.model.spec import Spec, Target

if TYPE_CHECKING:
    from kdtui.cluster.memory.cluster import MemoryCluster

_SECONDS = 5
_OUTAGE = "The network is down. Soon the screen and the logs will catch up."
# An action's id in braces stands for its key.
_TIPS = (
    "Each failure names its cause. {app.unhealthy} shows only what is unhealthy.",
    "A deploy broke worker. {spec.why} tells why, {act.history} lists revisions, {act.rollback} rolls back.",
    "web is rolling out, and its forwarded port follows. {app.forward} starts another.",
    "{move.down} picks a spec, and the other panes follow. {app.back} widens them again.",
    "search has a bad image. {spec.apply} shows its manifest's diff, and {apply.confirm} applies it.",
    "{spec.previous-run} shows the crashed run. {app.next-pane} to the pods: {tree.details} details, {tree.yaml} YAML.",
    "{app.logs} opens the logs: {text.search} searches, {logs.filter} filters, {logs.level} picks a level.",
    _OUTAGE,
    "In the events, {events.jump} jumps to that crash in the log.",
    "{spec.new} makes a spec with a live preview, {spec.edit} edits one, {spec.undo} undoes.",
    "{app.theme} picks a theme, {app.palette} finds a pane's actions, and {app.help} lists every key.",
)


def set_scene(workspace: Workspace, engine: Engine, place: Place) -> None:
    """Adds the manifest to apply, and the forward to watch."""
    if "search" not in workspace.store.specs:
        workspace.add(Spec(name="search", manifests=(str(Path(__file__).with_suffix(".yaml")),)))
    web = Spec(name="web", targets=(Target.parse("deploy/web"),))
    engine.forwards.start(web, place, Forward(remote="http"))


async def guide(cluster: "MemoryCluster", show_tip: Callable[[str], None]) -> None:
    for number, tip in enumerate(_TIPS, start=1):
        show_tip(f"{number}/{len(_TIPS)} {tip}")
        with cluster.outage("The demo has unplugged the network.") if tip is _OUTAGE else nullcontext():
            await asyncio.sleep(_SECONDS / 2)
        await asyncio.sleep(_SECONDS / 2)
    for tip in cycle(tip for tip in _TIPS if tip is not _OUTAGE):
        show_tip(tip)
        await asyncio.sleep(2 * _SECONDS)
