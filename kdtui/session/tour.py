"""The demo's guided tour. Each tip stays until the user has done what it says, in whatever order."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from kdtui.config.workspace import Workspace
from kdtui.discovery.engine import Engine
from kdtui.discovery.runtime import EventBus
from kdtui.model.events import Tip
from kdtui.model.forward import Forward
from kdtui.model.kubernetes.objects import Place
from kdtui.model.spec import Spec, Target

if TYPE_CHECKING:
    from kdtui.cluster.memory.cluster import MemoryCluster

_OUTAGE_SECONDS = 3


class Step(Struct, frozen=True):
    """In its texts, an action's id in braces stands for its key."""

    done_by: tuple[str, ...]
    invitation: str
    remark: str = ""  # On what the key has opened. It stays until that is left.


_LOGS = Step(
    ("app.logs",),
    "{app.logs} opens the logs, and the demo then cuts its network for a moment.",
    "No line is lost. {text.search} searches, {logs.filter} filters, {logs.level} picks a level, {app.back} goes back.",
)
STEPS = (
    Step(("view.next-failure",), "Each failure names its cause. {view.next-failure} goes to the next one."),
    Step(
        ("spec.why", "tree.why"),
        "{spec.why} tells why it fails, with the evidence and what has changed.",
        "{why.markdown} copies this for a ticket. {viewer.close} goes back.",
    ),
    Step(
        ("spec.previous-run", "tree.previous-run"),
        "A deploy broke worker. Go to it, and {spec.previous-run} shows the run that crashed.",
        "It opens at the panic, however far up that is. {viewer.close} goes back.",
    ),
    Step(
        ("act.history",),
        "{act.history} lists worker's revisions, and what changed in each.",
        "{history.compare} compares two in full. {viewer.close} goes back.",
    ),
    Step(("act.rollback", "history.rollback"), "{act.rollback} rolls worker back, after asking."),
    Step(
        ("tree.errors",),
        "cart is ready, but worse than before. In its pods, {tree.errors} counts its errors.",
        "Each is compared with the revision before. {errors.example} opens one, {viewer.close} goes back.",
    ),
    Step(
        ("spec.apply",),
        "search has a bad image. Go to it, and {spec.apply} shows its manifest's diff.",
        "{apply.confirm} applies it, and {viewer.close} goes back.",
    ),
    Step(("app.forward",), "web's forwarded port follows its rollouts. {app.forward} starts or stops one."),
    _LOGS,
    Step(("view.table",), "{view.table} toggles a table of pods, with their CPU and memory."),
    Step(("spec.new", "spec.edit"), "{spec.new} adds a spec: your own choice of pods to list on the left."),
)
_THE_END = "That was the tour. {app.help} lists every key, and {app.quit} quits."
_LEAVING = ("viewer.close", "app.back", "apply.confirm")


def set_scene(workspace: Workspace, engine: Engine, place: Place) -> None:
    """Adds the manifest to apply, and the forward to watch."""
    if not workspace.saved("search"):
        workspace.add(Spec(name="search", manifests=(str(Path(__file__).with_suffix(".yaml")),)))
    web = Spec(name="web", targets=(Target.parse("deploy/web"),))
    engine.forwards.start(web, place, Forward(remote="http"))


class Tour:
    def __init__(self, cluster: "MemoryCluster", events: EventBus) -> None:
        self._cluster = cluster
        self._events = events
        self._to_do = list(STEPS)
        self._remark = ""
        self._logs_were_opened = asyncio.Event()

    @property
    def tip(self) -> str:
        if self._remark or not self._to_do:
            return self._remark or _THE_END
        return f"{len(STEPS) - len(self._to_do) + 1}/{len(STEPS)} {self._to_do[0].invitation}"

    def did(self, action_id: str) -> None:
        if step := next((step for step in self._to_do if action_id in step.done_by), None):
            if step is _LOGS and step is self._to_do[0]:  # Only when the tip has warned of the outage.
                self._logs_were_opened.set()
            self._to_do.remove(step)
            self._remark = step.remark
        elif action_id in _LEAVING:
            self._remark = ""
        self._events.publish(Tip())

    async def run(self) -> None:
        await self._logs_were_opened.wait()
        with self._cluster.outage("The demo has unplugged the network."):
            await asyncio.sleep(_OUTAGE_SECONDS)
