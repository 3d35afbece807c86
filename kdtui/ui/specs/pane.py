"""The list of specs, under a row for all of them, and what its keys do."""

from collections.abc import Callable, Collection, Hashable, Sequence
from itertools import chain, count

from msgspec.structs import replace
from rich.text import Text

from kdtui.model.errors import InputError
from kdtui.model.forward import ForwardStatus
from kdtui.model.kubernetes.objects import Place
from kdtui.model.spec import ALL_NAMESPACES, Spec, Target, check_namespace
from kdtui.model.tree import SpecStatus
from kdtui.session.session import Session
from kdtui.ui.shell.commands import ShellCommands
from kdtui.ui.specs.draft import context_to_save
from kdtui.ui.specs.rows import SpecPainter, SpecRow, rows_of
from kdtui.ui.tree.object_viewers import ObjectViewers, containers_of_specs
from kdtui.ui.widgets.keys import Keymap, bindings
from kdtui.ui.widgets.picker import Options, Picker
from kdtui.ui.widgets.row_list import FailureList
from kdtui.ui.widgets.terminal import Terminal
from kdtui.ui.widgets.toasts import reporting, tell

_CAUSE_ROWS = 4
_FEWEST_CAUSE_ROWS = 2  # In a list that scrolls anyway, for as long as all failures fit.


class SpecList(FailureList[SpecRow]):
    BINDINGS = bindings("spec")
    PLACE = "specs"

    def __init__(
        self,
        session: Session,
        keymap: Keymap,
        terminal: Terminal,
        viewers: ObjectViewers,
        shells: ShellCommands,
        moved: Callable[[], None],
    ) -> None:
        super().__init__("Specs", moved)
        self._session = session
        self._workspace = session.workspace
        self._keymap = keymap
        self._terminal = terminal
        self._viewers = viewers
        self._shells = shells
        self._is_editing_file = False
        self.only_unhealthy = False
        self.statuses: Sequence[SpecStatus] = ()
        self._families: dict[int, list[SpecRow]] = {}  # By a status's identity: its row, and those of its workloads.
        self._passing_statuses: list[SpecStatus] = []
        self._painter = SpecPainter(0, 1, shows_contexts=False)

    @property
    def selected(self) -> SpecStatus | None:
        """The whole spec, even if the cursor is on one of its workloads."""
        return self.current.status if self.current else None

    @property
    def in_view(self) -> list[SpecStatus]:
        """The selected spec or workload, or all the specs that pass the filters."""
        if self.current and self.current.shown:
            return [self.current.shown]
        return self._passing_statuses

    @property
    def holds_its_order(self) -> bool:
        return self.selected is not None

    def show(self, statuses: Sequence[SpecStatus]) -> None:
        self.statuses = statuses
        self._families = {id(status): self._families.get(id(status)) or rows_of(status) for status in statuses}
        self.rebuild()

    def rebuild(self) -> None:
        families = list(self._families.values())
        if self.only_unhealthy or self.text_filter:
            families = list(filter(None, map(self._passing, families)))
        rows = [row for family in families for row in family]
        self._passing_statuses = [own.status for own, *_ in families if own.status]
        self._painter = self._painter_for(rows)

        def rows_with(lifted: Collection[tuple[Hashable, ...]]) -> list[SpecRow]:
            first = {key[:1] for key in lifted}
            ordered = [SpecRow()]
            if not lifted:
                return [*ordered, *rows]
            for own, *workloads in sorted(families, key=lambda family: family[0].key not in first):
                ordered += [own, *sorted(workloads, key=lambda row: row.key not in lifted)]
            return ordered

        self.set_order(rows_with, frozenset(row.key for row in rows if row.is_failure))

    def heading(self) -> str:
        return "Unhealthy specs" if self.only_unhealthy else "Specs"

    def lines_of(self, row: SpecRow) -> list[Text]:
        return self._painter.lines(row, row.shown) if row.shown else self._painter.all_specs(self.statuses)

    def _passing(self, family: list[SpecRow]) -> list[SpecRow]:
        """A spec whose name passes the filter brings all its workloads, and a workload that does brings its spec."""
        own, *workloads = family
        if self.only_unhealthy:
            if not own.is_troubled:
                return []
            workloads = [row for row in workloads if row.is_troubled]
        if self.text_filter.passes(own.name):
            return [own, *workloads]
        workloads = [row for row in workloads if self.text_filter.passes(f"{own.name} {row.name}")]
        return [own, *workloads] if workloads else []

    def _painter_for(self, rows: Sequence[SpecRow]) -> SpecPainter:
        """The causes share the spare lines."""
        width, height = self.size
        causes = sum(len(row.causes) for row in rows) or 1
        spare = (height - len(rows) - 1) // causes
        is_scrolling = spare < 1
        has_room_for_more = causes * (1 + _FEWEST_CAUSE_ROWS) + 2 <= height
        share = _FEWEST_CAUSE_ROWS if is_scrolling and has_room_for_more else max(1, min(spare, _CAUSE_ROWS))
        return SpecPainter(width, share, shows_contexts=len({status.context for status in self.statuses}) > 1)

    def activate(self) -> None:
        self.action_open()

    def action_open(self) -> None:
        self.screen.focus_next()

    def action_why(self) -> None:
        self._viewers.why(self.current.name if self.current else "All", self.in_view)

    def action_previous_run(self) -> None:
        self._viewers.previous_run(containers_of_specs(self.in_view))

    def action_shell(self) -> None:
        self._shells.open_among(self.in_view)

    def action_context(self) -> None:
        session, workspace = self._session, self._workspace

        def chosen(name: str) -> None:
            workspace.move(session.place(name).context, workspace.namespace, workspace.more_namespaces)

        with reporting(self):
            names = {name: name for name in session.context_names()}
            self.app.push_screen(Picker("Context", names, chosen, current=session.place().context))

    def action_namespace(self) -> None:
        async def listed() -> Options:
            return {name: name for name in await self._session.engine.inspector.namespaces(place.context)}

        def chosen(name: str) -> None:
            self._workspace.move(self._workspace.context, name if name == ALL_NAMESPACES else check_namespace(name))

        with reporting(self):
            place = self._session.place()
            known = {place.namespace: place.namespace, ALL_NAMESPACES: "all namespaces"}
            self.app.push_screen(Picker("Namespace", known, chosen, current=place.namespace, more=listed, free="Go to"))

    async def action_apply(self) -> None:
        from kdtui.ui.specs.apply_review import ApplyReview  # It would slow every launch.

        with reporting(self):
            with_manifests = [status for status in self.in_view if status.spec.manifests]
            contexts = {status.context for status in with_manifests} or {self._session.place().context}
            for context in contexts:
                self._workspace.check_writable(context)
            candidates = with_manifests or self.in_view
            if len(candidates) != 1:
                raise InputError("Select a spec that has manifests, or start kdtui with -f.")
            [status] = candidates
            if status.spec.disabled:
                raise InputError(f"{status.name} is disabled.")
            manifests = await self._workspace.manifests(status.name)
            self.app.push_screen(ApplyReview(self._session, self._keymap, status, manifests))

    def action_new(self) -> None:
        with reporting(self):
            self._open_form(self._pinned(Spec(name=""), self._session.place()))

    def action_edit(self) -> None:
        with reporting(self):
            if self.current and self.current.part:
                self._open_form(self._spec_of_workload(self.current.part))
            else:
                status = self._selected_now()
                self._open_form(self._with_running_forwards(status), replaces=status.name)

    def action_duplicate(self) -> None:
        with reporting(self):
            status = self._selected_now()
            spec = self._savable(status)
            names = chain([f"{spec.name}-copy"], (f"{spec.name}-copy-{number}" for number in count(2)))
            name = next(name for name in names if name not in self._workspace.store.specs)
            self._open_form(self._workspace.copied(replace(spec, name=name, forwards=()), status.name))

    def action_disable(self) -> None:
        with reporting(self):
            status = self._selected_now()
            spec = self._savable(status)
            self._save(status, replace(spec, disabled=not spec.disabled))

    def action_delete(self) -> None:
        with reporting(self):
            status = self._selected_now()
            if status.spec.automatic:
                raise InputError(f"{status.name} is listed for as long as its workload exists. Disable it instead.")
            self._workspace.save(status.name, self._workspace.saved(status.name), None)
            tell(self, f"Deleted the spec {status.name}. {self._keymap.key_for('spec.undo')} undoes that.")
            self._catch_up()

    def action_undo(self) -> None:
        with reporting(self):
            self._workspace.undo()
            tell(self, "Undone.")
            self._catch_up()

    def action_edit_file(self) -> None:
        if not self._is_editing_file:  # Keys typed ahead must not open a second editor on top of the first.
            self._is_editing_file = True
            self.run_worker(self._edit_file(self.selected))

    async def _edit_file(self, status: SpecStatus | None) -> None:
        with reporting(self):
            if not self._workspace.store.disk.keeps_saves:
                raise InputError("The demo saves nothing, so it has no file to edit.")
            name = status.name if status else ""
            if status and not self._workspace.saved(name):
                self._save(status, self._savable(status))
            file = self._workspace.store.home_of(name)
            await self._terminal.edit(file.path, file.lines.get(name, 1))
            self._workspace.reload_config()
        self._is_editing_file = False

    def _selected_now(self) -> SpecStatus:
        if not self.selected:
            raise InputError("Select a spec first.")
        if self.current and self.current.part:
            raise InputError(f"That key works on a whole spec, and this is one workload of {self.selected.name}.")
        return self.selected

    def _with_running_forwards(self, status: SpecStatus) -> Spec:
        """The spec with the forwards that were started by hand too, but for any that a config cannot express."""
        spec = self._savable(status)
        by_hand = [each for each in self._running_for(status) if each.forward not in spec.forwards]
        if left_out := [each.forward.via for each in by_hand if each.forward.via]:
            tell(self, f"The forward to {left_out[0]} can be saved only in a spec of that object alone.")
        running = [each.pinned for each in by_hand if not each.forward.via]
        return replace(spec, forwards=tuple(dict.fromkeys([*spec.forwards, *running])))

    def _spec_of_workload(self, part: SpecStatus) -> Spec:
        """One workload as a spec of its own, with its forwards."""
        [root] = part.roots
        ref = root.ref
        own = (each for each in self._running_for(part) if each.forward.via == str(ref))
        forwards = tuple(replace(each.pinned, via="") for each in own)
        spec = Spec(name=ref.name, targets=(Target.of(ref.kind, ref.group, ref.name),), forwards=forwards)
        return self._pinned(spec, Place(part.context, ref.namespace or part.namespace))

    def _running_for(self, status: SpecStatus) -> list[ForwardStatus]:
        running = self._session.engine.forwards.statuses
        place = Place(status.context, status.namespace)
        return [each for each in running if each.spec == status.name and each.place == place]

    def _savable(self, status: SpecStatus) -> Spec:
        saved = self._workspace.saved(status.name)
        return saved or self._pinned(self._workspace.savable(status), Place(status.context, status.namespace))

    def _pinned(self, spec: Spec, place: Place) -> Spec:
        namespace = place.namespace
        if namespace == ALL_NAMESPACES and len(spec.targets) == 1 and spec.targets[0].namespace:
            namespace = spec.targets[0].namespace
            spec = replace(spec, targets=(replace(spec.targets[0], namespace=None),))
        context = context_to_save(self._session, self._workspace.store.home_of(None), place.context)
        return replace(spec, context=context, namespace=namespace)

    def _save(self, status: SpecStatus, spec: Spec) -> None:
        before = self._workspace.saved(status.name)
        self._workspace.save(status.name, before, spec)
        store = self._workspace.store
        if not before and store.disk.keeps_saves:
            tell(self, f"Saved {spec.name} in {store.home_of(spec.name).path}.")
        self._select(spec.name)

    def _open_form(self, draft: Spec, replaces: str | None = None) -> None:
        from kdtui.ui.specs.form import SpecForm  # It would slow every launch.

        self.app.push_screen(SpecForm(self._session, self._keymap, draft, replaces, self._select))

    def _catch_up(self) -> None:
        """Shows the latest statuses after an edit, so that the next key does not act on a spec that is gone."""
        self.show(self._session.engine.statuses())
        self.moved()

    def _select(self, name: str) -> None:
        self.show(self._session.engine.statuses())
        self.go_to(next((index for index, row in enumerate(self.rows) if row.key == (name,)), self.index))
