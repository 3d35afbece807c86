"""The form that creates or edits a spec. It checks and previews as the user types."""

from msgspec.structs import replace
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.screen import Screen
from textual.suggester import SuggestionReady
from textual.widgets import Input, Label, Static

from kdtui.model.errors import InputError
from kdtui.model.spec import Spec
from kdtui.ui.header import Header
from kdtui.ui.host import host_of
from kdtui.ui.specs.completer import Completer
from kdtui.ui.specs.draft import LINES, Draft
from kdtui.ui.specs.preview import Preview
from kdtui.ui.widgets.styles import joined, plain
from kdtui.ui.widgets.text_line import TextLine

_MOST_OFFERED = 20
_KEYS = {"enter": "save", "tab ↑↓": "line", "→": "complete", "esc": "cancel"}


class SpecForm(Screen[str | None]):
    """Its result is the name of the spec that was saved."""

    BINDINGS = [
        ("escape", "dismiss(None)"),
        ("ctrl+s", "save"),
        Binding("shift+tab,up", "app.focus_previous", priority=True),
        Binding("tab,down", "app.focus_next", priority=True),
    ]

    def __init__(self, spec: Spec, replaces: str | None) -> None:
        super().__init__()
        host = host_of(self)
        self._workspace, self._replaces = host.workspace, replaces
        self._before = self._workspace.saved(replaces) if replaces else None
        self._file = self._workspace.store.home_of(self._before.name if self._before else None)
        self._draft, self._completer = Draft(spec, may_expose=not self._file.is_project), Completer(host.engine)
        texts = self._draft.opening
        self._inputs = {path: Input(text, compact=True, select_on_focus=False) for path, text in texts.items()}
        self._advice, self._preview = Static(id="advice"), Preview(self._advise)
        self._spec, self._problems = spec, dict[str, str]()
        self._shown: dict[str, str] = {}
        self._refusal, self._tried = "", False

    def compose(self) -> ComposeResult:
        yield Header()
        with Vertical(id="form", classes="pane") as form:
            task = f"Edit {self._replaces}" if self._replaces else "New spec"
            form.border_title = plain(f"{task} · saves to {self._file.path.name} ")
            for line in LINES:
                self._inputs[line.path].cursor_blink = False
                yield Horizontal(Label(line.label), self._inputs[line.path])
            yield self._advice
        yield self._preview
        yield (keys := TextLine())
        keys.show(joined(*(joined(plain(key, "key"), plain(does, "muted"), gap=" ") for key, does in _KEYS.items())))

    def on_mount(self) -> None:
        self.set_focus(self._inputs["name"])
        self.call_after_refresh(self._check)

    def on_input_changed(self) -> None:
        self._refusal = ""
        self._check()

    def on_descendant_focus(self) -> None:
        for row in self.query("#form > Horizontal"):
            row.set_class(self.focused in row.children, "-here")
        self._advise()

    def on_input_submitted(self) -> None:
        self.action_save()

    def action_save(self) -> None:
        self._tried = True
        self._workspace.reload()
        if self._before and (now := self._workspace.saved(self._before.name)) != self._before:
            self._take_up(now)
            return
        self._check()
        if wrong := next((path for path in self._inputs if path in self._problems), None):
            self._inputs[wrong].focus()
            return
        try:
            self._workspace.save(self._replaces, self._before, self._spec)
        except InputError as error:
            self._refusal = str(error)
            self._advise()
        else:
            self.dismiss(self._spec.name)

    def _take_up(self, now: Spec | None) -> None:
        """Someone else has changed the spec. What they did is merged in, and shown before anything is saved."""
        self._before, self._refusal = now, "It has been deleted on disk meanwhile. Saving again brings it back."
        if now:
            earlier, self._draft = self._draft.opening, Draft(now, may_expose=not self._file.is_project)
            theirs = {line: text for line in LINES if (text := self._draft.opening[line.path]) != earlier[line.path]}
            clashes = [
                f'{line.label} is "{text}" there'
                for line, text in theirs.items()
                if self._inputs[line.path].value != earlier[line.path]
            ]
            with self.prevent(Input.Changed):
                for line, text in theirs.items():
                    if self._inputs[line.path].value == earlier[line.path]:
                        self._inputs[line.path].value = text
            merged = "It has been changed on disk meanwhile, and that is merged in here"
            self._refusal = ". ".join([merged, *clashes, "Save again if this is right."])
        self._check()

    def _check(self) -> None:
        texts = {path: field.value for path, field in self._inputs.items()}
        self._spec, self._problems = self._draft.read(texts)
        host, spec = host_of(self), self._spec
        if spec.name in self._workspace.store.specs and spec.name != (self._before and self._before.name):
            self._problems["name"] = f'There is already a spec named "{spec.name}".'
        running = self._workspace.previewed(spec, self._replaces)
        if running.flaw:
            self._problems.setdefault("manifests", running.flaw)
        try:
            host.engine.contexts.find(running.context)
        except InputError as error:
            if texts["context"] != self._draft.opening["context"]:
                self._problems["context"] = str(error)
        # An empty line is no mistake until the user tries to save.
        self._shown = {path: problem for path, problem in self._problems.items() if self._tried or texts.get(path)}
        for path, field in self._inputs.items():
            assert field.parent
            field.parent.set_class(path in self._shown, "-wrong")
        self._preview.watch_spec(replace(running, forwards=()))
        self._advise()

    def _advise(self) -> None:
        self._say([])
        self._complete()

    @work(exclusive=True)
    async def _complete(self) -> None:
        if not (path := self._focused_path):
            return
        field, spec = self._inputs[path], self._workspace.previewed(replace(self._spec, manifests=()), None)
        text, pods = field.value, (self._preview.pods(matched=matched) for matched in (True, False))
        head, options = await self._completer.complete(path, text, spec, *pods)
        if options and text:
            field.post_message(SuggestionReady(text, head + options[0]))
        self._say([option for option in options if head + option != text])

    @property
    def _focused_path(self) -> str | None:
        return next((path for path, field in self._inputs.items() if field is self.focused), None)

    def _say(self, options: list[str]) -> None:
        path = self._focused_path
        line = next((line for line in LINES if line.path == path), LINES[0])
        # While a word can still be completed, it is unfinished and not wrong.
        own = "" if options and not self._tried else self._shown.get(line.path, "")
        others = (f"{it.label}: {self._shown[it.path]}" for it in LINES if it.path in self._shown and it is not line)
        problem = self._refusal or own or ("" if options else next(others, ""))
        advice = joined(line.help, "  ".join(options[:_MOST_OFFERED]), gap="\n")
        self._advice.set_class(bool(problem), "-wrong").update(plain(problem) if problem else advice)
