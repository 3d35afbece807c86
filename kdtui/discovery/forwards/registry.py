"""The forwards that the specs declare and that the user has started.

A forward belongs to the context and namespace that it was started for. It follows a private copy of its spec, which
takes the spec's edits only for as long as the spec stays in that place. So no switch of context or namespace can make
a local port lead somewhere else.
"""

import asyncio
from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from kdtui.discovery.connections import Connections
from kdtui.discovery.forwards.forwarder import Forwarder
from kdtui.discovery.forwards.listener import bind
from kdtui.discovery.private_spec import PrivateSpecs
from kdtui.discovery.runtime import EventBus
from kdtui.model.events import Forwarded
from kdtui.model.forward import Forward, ForwardStatus
from kdtui.model.kubernetes.objects import Place
from kdtui.model.spec import Spec


class _Key(Struct, frozen=True):
    spec: str
    place: Place
    forward: Forward


class _Entry(Struct):
    forwarder: Forwarder
    started_for: Spec
    by_hand: bool
    task: asyncio.Task[None] | None = None


class Forwards:
    def __init__(
        self, connections: Connections, events: EventBus, private: PrivateSpecs, addresses: Sequence[str] | None
    ) -> None:
        """With `addresses` None, nothing is forwarded. Raises `InputError` for an address that cannot be bound."""
        if addresses:  # A bad one would never heal, so it is refused now.
            for trial in bind(addresses, 0):
                trial.close()
        self._connections = connections
        self._events = events
        self._private = private
        self._addresses = addresses
        self._entries: dict[_Key, _Entry] = {}
        self._stopped: set[tuple[str, Forward]] = set()  # By hand, so their specs must not start them again.
        self._last_places: dict[str, Place] = {}  # Where each spec last ran.

    @property
    def statuses(self) -> list[ForwardStatus]:
        return [entry.forwarder.status for entry in self._entries.values()]

    def start(self, spec: Spec, place: Place, forward: Forward) -> None:
        """For this run only."""
        self._stopped.discard((spec.name, forward))
        self._add(spec, place, forward, by_hand=True)

    def stop(self, status: ForwardStatus) -> None:
        """For this run only."""
        self._stopped.add((status.spec, status.forward))
        self._remove(_Key(status.spec, status.place, status.forward))

    def follow_specs(self, specs: Sequence[Spec], places: Mapping[str, Place], out_of_view: Sequence[Spec]) -> None:
        """`places` has the specs whose context is known. One that is deleted or disabled takes its forwards with it."""
        enabled = {spec.name: spec for spec in (*out_of_view, *specs) if not spec.disabled}
        disabled = {spec.name: places[spec.name] for spec in specs if spec.disabled and spec.name in places}
        ended = {name: place for name, place in self._last_places.items() if name not in enabled} | disabled
        running = {name: place for name, place in places.items() if name in enabled}
        self._last_places = {name: place for name, place in (self._last_places | running).items() if name in enabled}
        self._stopped = {(name, forward) for name, forward in self._stopped if name not in ended}
        for name, place in running.items():
            self._hand_over(enabled[name], place)
        for key, entry in list(self._entries.items()):
            spec = enabled.get(key.spec)
            if entry.by_hand:  # A spec of that name in another place is another spec.
                is_over = ended.get(key.spec) == key.place
            else:
                is_over = spec is None or key.forward not in spec.forwards
            if is_over:
                self._remove(key)
            elif spec and running.get(key.spec) == key.place:
                entry.forwarder.follow(replace(spec, context=key.place.context))
        # A forward that runs in the spec's earlier place counts, or a second would wait to take over its port.
        settled = self._stopped | {(key.spec, key.forward) for key in self._entries}
        for name, place in running.items():
            for forward in enabled[name].forwards:
                if (name, forward) not in settled:
                    self._add(enabled[name], place, forward, by_hand=False)

    def start_tasks(self) -> None:
        """The engine calls this as it runs, after each change."""
        for entry in self._entries.values():
            if not entry.task:
                entry.task = self._connections.tasks.spawn(entry.forwarder.run(), "forwarding a port")

    def _hand_over(self, spec: Spec, place: Place) -> None:
        """A forward that was started by hand, once saved, goes on as the spec's own and drops no connection."""
        if not spec.forwards:
            return
        for key, entry in list(self._entries.items()):
            status = entry.forwarder.status
            saved = _Key(spec.name, place, replace(status.pinned, via=""))
            is_declared = key.place == place and saved.forward in spec.forwards and saved not in self._entries
            if entry.by_hand and is_declared and _leads_to(spec, entry.started_for, key.forward):
                entry.forwarder.status = replace(status, spec=spec.name, forward=saved.forward)
                self._entries[saved] = replace(self._entries.pop(key), by_hand=False)

    def _add(self, spec: Spec, place: Place, forward: Forward, *, by_hand: bool) -> None:
        key = _Key(spec.name, place, forward)
        if self._addresses is None or key in self._entries:
            return
        status = ForwardStatus(spec=spec.name, place=place, forward=forward)
        forwarder = Forwarder(status, self._addresses, self._connections, self._private, self._report)
        forwarder.follow(replace(spec, context=place.context))
        self._entries[key] = _Entry(forwarder, spec, by_hand)

    def _remove(self, key: _Key) -> None:
        if entry := self._entries.pop(key, None):
            if entry.task:
                entry.task.cancel()
            entry.forwarder.follow(None)
            self._report(entry.forwarder.status)

    def _report(self, status: ForwardStatus) -> None:
        self._events.publish(Forwarded(status))


def _leads_to(spec: Spec, started_for: Spec, forward: Forward) -> bool:
    """Another spec that wants the same ports must not get the forward, or its clients would reach other pods."""
    if forward.via:
        named = [f"{target.kind.partition('.')[0]}/{target.name}" for target in spec.targets]
        return named == [forward.via.lower()]
    finds_the_same = replace(spec, name="", context=None, namespace=None, forwards=()) == replace(
        started_for, name="", context=None, namespace=None, forwards=(), automatic=False
    )
    return spec.name == started_for.name or finds_the_same
