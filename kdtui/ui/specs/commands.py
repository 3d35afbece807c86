"""What the spec list's keys do to specs."""

from collections.abc import Callable
from itertools import chain, count

from msgspec import Struct
from msgspec.structs import replace
from textual.widget import Widget

from kdtui.config.workspace import Workspace
from kdtui.model.errors import InputError
from kdtui.model.spec import ALL_NAMESPACES, Spec
from kdtui.model.tree import SpecStatus
from kdtui.ui.host import Mode, host_of, reporting, tell
from kdtui.ui.specs.editor import run_editor
from kdtui.ui.specs.form import SpecForm
from kdtui.ui.widgets.keys import key_for


class SpecCommands(Struct, frozen=True):
    pane: Widget
    selected: SpecStatus | None
    select: Callable[[str], None]

    def new(self) -> None:
        with reporting(self.pane):
            context = host_of(self.pane).engine.contexts.find(self._workspace.context)
            namespace = self._workspace.namespace or context.namespace
            self._open_form(self._pinned(Spec(name=""), context.name, namespace), None)

    def edit(self) -> None:
        with reporting(self.pane):
            spec, name = self._savable(), self._status.name
            # Those started by hand are offered too, but for any that a config cannot express.
            forwards = host_of(self.pane).engine.forwards
            running = (it.forward for it in forwards if it.spec == name and not it.forward.via)
            self._open_form(replace(spec, forwards=tuple(dict.fromkeys([*spec.forwards, *running]))), name)

    def duplicate(self) -> None:
        with reporting(self.pane):
            spec = self._savable()
            names = chain([f"{spec.name}-copy"], (f"{spec.name}-copy-{number}" for number in count(2)))
            name = next(name for name in names if name not in self._workspace.store.specs)
            self._open_form(self._workspace.copied(replace(spec, name=name, forwards=()), self._status.name), None)

    def disable(self) -> None:
        with reporting(self.pane):
            spec = self._savable()
            self._save(replace(spec, disabled=not spec.disabled))

    def delete(self) -> None:
        with reporting(self.pane):
            name, undo = self._status.name, key_for("spec.undo", host_of(self.pane).keymap)
            if self._status.spec.automatic:
                raise InputError(f"{name} is listed for as long as its workload exists. Disable it instead.")
            self._save(None)
            tell(self.pane, f"Deleted the spec {name}. {undo} undoes that.")

    def undo(self) -> None:
        with reporting(self.pane):
            self._workspace.undo()
            tell(self.pane, "Undone.")

    async def edit_file(self) -> None:
        with reporting(self.pane):
            name = self.selected.name if self.selected else ""
            if self.selected and not self._workspace.saved(name):
                self._save(self._savable())
            file = self._workspace.store.home_of(name)
            await run_editor(self.pane, file.path, file.lines.get(name, 1))
            self._workspace.reload()

    @property
    def _workspace(self) -> Workspace:
        return host_of(self.pane).workspace

    @property
    def _status(self) -> SpecStatus:
        if not self.selected:
            raise InputError("Select a spec first.")
        return self.selected

    def _savable(self) -> Spec:
        status = self._status
        if saved := self._workspace.saved(status.name):
            return saved
        return self._pinned(self._workspace.savable(status.spec), status.context, status.namespace)

    def _pinned(self, spec: Spec, context: str, namespace: str) -> Spec:
        """Context names differ from one person to the next, so a team's file gets none unless it needs one."""
        if namespace == ALL_NAMESPACES and len(spec.targets) == 1 and spec.targets[0].namespace:
            namespace = spec.targets[0].namespace
            spec = replace(spec, targets=(replace(spec.targets[0], namespace=None),))
        needs_one = self._workspace.context or host_of(self.pane).mode is not Mode.REAL
        shared = self._workspace.store.home_of(None).is_project and not needs_one
        return replace(spec, context=None if shared else context, namespace=namespace)

    def _save(self, spec: Spec | None) -> None:
        before = self._workspace.saved(self._status.name)
        self._workspace.save(self._status.name, before, spec)
        if spec and not before:
            tell(self.pane, f"Saved {spec.name} in {self._workspace.store.home_of(spec.name).path}.")
        if spec:
            self.select(spec.name)

    def _open_form(self, draft: Spec, replaces: str | None) -> None:
        self.pane.app.push_screen(SpecForm(draft, replaces), lambda name: self.select(name) if name else None)
