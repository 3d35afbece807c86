"""A spec that only its holder sees. It shares the cluster's informers, and disturbs nothing else."""

from collections.abc import Callable
from itertools import count
from typing import Protocol

from msgspec.structs import replace

from kdtui.model.spec import Spec
from kdtui.model.tree import SpecStatus


class PrivateSpec(Protocol):
    def set(self, spec: Spec | None) -> None:
        """None lets go of all that it watches. The holder must do that in the end."""

    def status(self) -> SpecStatus | None: ...


class PrivateSpecs:
    def __init__(self, status_of: Callable[[Spec], SpecStatus], edited: Callable[[], None]) -> None:
        self.status_of = status_of
        self._edited = edited
        self._ids = count(1)
        self._in_use: dict[int, _Handle] = {}

    @property
    def specs(self) -> list[Spec]:
        return [handle.spec for handle in self._in_use.values() if handle.spec]

    def open(self, changed: Callable[[], None]) -> PrivateSpec:
        """`changed` is called whenever the spec's status has. It must not block."""
        return _Handle(self, next(self._ids), changed)

    def status_changed(self, private_id: int) -> None:
        if handle := self._in_use.get(private_id):
            handle.changed()

    def update(self, handle: "_Handle") -> None:
        if handle.spec:
            self._in_use[handle.private_id] = handle
        else:
            del self._in_use[handle.private_id]
        self._edited()


class _Handle:
    def __init__(self, owner: PrivateSpecs, private_id: int, changed: Callable[[], None]) -> None:
        self._owner = owner
        self.private_id = private_id
        self.changed = changed
        self.spec: Spec | None = None

    def set(self, spec: Spec | None) -> None:
        wanted = replace(spec, private_id=self.private_id, automatic=False) if spec else None
        if wanted != self.spec:
            self.spec = wanted
            self._owner.update(self)
            self.changed()

    def status(self) -> SpecStatus | None:
        return self._owner.status_of(self.spec) if self.spec else None
