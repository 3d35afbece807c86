"""What the spec list's keys do. Each raises `InputError` for what it refuses."""

import asyncio
import os
import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from textual.app import App, SuspendNotSupported

from kdtui.model.errors import InputError
from kdtui.model.forward import ForwardStatus
from kdtui.model.kubernetes.objects import Place
from kdtui.model.spec import ALL_NAMESPACES, Spec, Target, check_namespace
from kdtui.model.tree import SpecStatus
from kdtui.session.session import Session
from kdtui.ui.specs.editing import context_to_save
from kdtui.ui.widgets.keys import Keymap
from kdtui.ui.widgets.picker import Options, Picker
from kdtui.ui.widgets.terminal import Terminal
from kdtui.ui.widgets.toasts import tell

_ENDING_SECONDS = 2
_TAKE_A_LINE = ("vi", "vim", "nvim", "nano", "emacs", "micro", "kak")
Select = Callable[[str], None]
"""Moves the cursor to the spec of this name."""


async def _run_editor(terminal: Terminal, path: Path, line: int) -> None:
    """Hands the terminal to the user's editor."""
    setting = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    try:
        program, *flags = shlex.split(setting)
        if Path(program).name in _TAKE_A_LINE:
            flags.append(f"+{line}")
        path.parent.mkdir(parents=True, exist_ok=True)
        with terminal.lend():
            await _run(program, *flags, str(path))
    except (OSError, ValueError, SuspendNotSupported) as error:
        why = getattr(error, "strerror", error)
        raise InputError(f'Cannot run the editor "{setting}": {why}. Set $EDITOR.') from None


async def _run(*command: str) -> None:
    editor = await asyncio.create_subprocess_exec(*command)
    try:
        await editor.wait()
    except asyncio.CancelledError:
        # Asked to end, editors keep what was unsaved in a file for recovery, and put the terminal back.
        with suppress(ProcessLookupError, TimeoutError):
            editor.terminate()
            async with asyncio.timeout(_ENDING_SECONDS):
                await editor.wait()
        raise


def _context_picker(session: Session) -> Picker:
    def chosen(name: str) -> None:
        workspace = session.workspace
        workspace.move(session.place(name).context, workspace.namespace, workspace.more_namespaces)

    names = {name: name for name in session.context_names()}
    return Picker("Context", names, chosen, current=session.place().context)


def _namespace_picker(session: Session) -> Picker:
    place = session.place()

    async def listed() -> Options:
        return {name: name for name in await session.engine.inspector.namespaces(place.context)}

    def chosen(name: str) -> None:
        session.workspace.move(session.workspace.context, name if name == ALL_NAMESPACES else check_namespace(name))

    known = {place.namespace: place.namespace, ALL_NAMESPACES: "all namespaces"}
    return Picker("Namespace", known, chosen, current=place.namespace, more=listed, free="Go to")


class SpecCommands:
    def __init__(self, app: App[Any], session: Session, keymap: Keymap, terminal: Terminal) -> None:
        self._app = app
        self._session = session
        self._workspace = session.workspace
        self._keymap = keymap
        self._terminal = terminal

    def new(self, select: Select) -> None:
        self._open_form(self._pinned(Spec(name=""), self._session.place()), None, select)

    def edit(self, status: SpecStatus, select: Select) -> None:
        """The forwards that were started by hand are offered too, but for any that a config cannot express."""
        spec = self._savable(status)
        by_hand = [each for each in self._running_for(status) if each.forward not in spec.forwards]
        if left_out := [each.forward.via for each in by_hand if each.forward.via]:
            tell(self._app, f"The forward to {left_out[0]} can be saved only in a spec of that object alone.")
        running = [each.pinned for each in by_hand if not each.forward.via]
        self._open_form(replace(spec, forwards=tuple(dict.fromkeys([*spec.forwards, *running]))), status.name, select)

    def save_workload(self, part: SpecStatus, select: Select) -> None:
        """As a spec of its own, with its forwards."""
        [root] = part.roots
        own = (each for each in self._running_for(part) if each.forward.via == str(root.ref))
        forwards = tuple(replace(each.pinned, via="") for each in own)
        spec = Spec(
            name=root.ref.name, targets=(Target.of(root.ref.kind, root.ref.group, root.ref.name),), forwards=forwards
        )
        self._open_form(self._pinned(spec, Place(part.context, root.ref.namespace or part.namespace)), None, select)

    def duplicate(self, status: SpecStatus, select: Select) -> None:
        spec = self._savable(status)
        names = chain([f"{spec.name}-copy"], (f"{spec.name}-copy-{number}" for number in count(2)))
        name = next(name for name in names if name not in self._workspace.store.specs)
        self._open_form(self._workspace.copied(replace(spec, name=name, forwards=()), status.name), None, select)

    def toggle_disabled(self, status: SpecStatus, select: Select) -> None:
        spec = self._savable(status)
        self._save(status, replace(spec, disabled=not spec.disabled), select)

    def delete(self, status: SpecStatus) -> None:
        if status.spec.automatic:
            raise InputError(f"{status.name} is listed for as long as its workload exists. Disable it instead.")
        self._workspace.save(status.name, self._workspace.saved(status.name), None)
        tell(self._app, f"Deleted the spec {status.name}. {self._keymap.key_for('spec.undo')} undoes that.")

    def undo(self) -> None:
        self._workspace.undo()
        tell(self._app, "Undone.")

    async def edit_file(self, status: SpecStatus | None, select: Select) -> None:
        if not self._workspace.store.disk.keeps_saves:
            raise InputError("The demo saves nothing, so it has no file to edit.")
        name = status.name if status else ""
        if status and not self._workspace.saved(name):
            self._save(status, self._savable(status), select)
        file = self._workspace.store.home_of(name)
        await _run_editor(self._terminal, file.path, file.lines.get(name, 1))
        self._workspace.reload_config()

    async def apply(self, in_view: Sequence[SpecStatus]) -> None:
        from kdtui.ui.specs.apply_review import ApplyReview  # It would slow every launch.

        for context in {status.context for status in in_view if status.spec.manifests} or {
            self._session.place().context
        }:
            self._workspace.check_writable(context)
        candidates = [status for status in in_view if status.spec.manifests] or in_view
        if len(candidates) != 1:
            raise InputError("Select a spec that has manifests, or start kdtui with -f.")
        [status] = candidates
        if status.spec.disabled:
            raise InputError(f"{status.name} is disabled.")
        manifests = await self._workspace.manifests(status.name)
        self._app.push_screen(ApplyReview(self._session, self._keymap, status, manifests))

    def pick_context(self) -> None:
        self._app.push_screen(_context_picker(self._session))

    def pick_namespace(self) -> None:
        self._app.push_screen(_namespace_picker(self._session))

    def _running_for(self, status: SpecStatus) -> list[ForwardStatus]:
        running = self._session.engine.forwards.statuses
        return [each for each in running if each.spec == status.name and each.place == _place_of(status)]

    def _savable(self, status: SpecStatus) -> Spec:
        saved = self._workspace.saved(status.name)
        return saved or self._pinned(self._workspace.savable(status), _place_of(status))

    def _pinned(self, spec: Spec, place: Place) -> Spec:
        namespace = place.namespace
        if namespace == ALL_NAMESPACES and len(spec.targets) == 1 and spec.targets[0].namespace:
            namespace = spec.targets[0].namespace
            spec = replace(spec, targets=(replace(spec.targets[0], namespace=None),))
        context = context_to_save(self._session, self._workspace.store.home_of(None), place.context)
        return replace(spec, context=context, namespace=namespace)

    def _save(self, status: SpecStatus, spec: Spec, select: Select) -> None:
        before = self._workspace.saved(status.name)
        self._workspace.save(status.name, before, spec)
        store = self._workspace.store
        if not before and store.disk.keeps_saves:
            tell(self._app, f"Saved {spec.name} in {store.home_of(spec.name).path}.")
        select(spec.name)

    def _open_form(self, draft: Spec, replaces: str | None, select: Select) -> None:
        from kdtui.ui.specs.form import SpecForm  # It would slow every launch.

        self._app.push_screen(SpecForm(self._session, self._keymap, draft, replaces, select))


def _place_of(status: SpecStatus) -> Place:
    return Place(status.context, status.namespace)
