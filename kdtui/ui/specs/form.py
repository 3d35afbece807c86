"""The form that creates or edits a spec. It checks, completes and previews as the user types."""

import asyncio
import os
import re
from collections.abc import Awaitable, Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from msgspec.structs import replace
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.screen import Screen
from textual.suggester import SuggestionReady
from textual.timer import Timer
from textual.widgets import Label, Static
from textual.worker import WorkerError

from kdtui.discovery.engine import Engine
from kdtui.discovery.runtime import contained
from kdtui.model.errors import InputError, KdtuiError
from kdtui.model.kubernetes.objects import Place
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.spec import ALL_NAMESPACES, Spec
from kdtui.model.text import counted
from kdtui.session.session import Session
from kdtui.ui.header import Header
from kdtui.ui.specs.draft import LINES, SpecEdit, quoted_name
from kdtui.ui.tree.tree_list import TreeList
from kdtui.ui.widgets.keys import Keymap
from kdtui.ui.widgets.prompt import LineInput
from kdtui.ui.widgets.text import TextLine, joined, plain
from kdtui.ui.widgets.throttle import Throttle

_LAST_WORD = re.compile(r"[^\s,;]*$")
_COMMON_KINDS = ("deploy/", "sts/", "ds/", "job/", "cronjob/", "svc/", "pod/")
_T = TypeVar("_T")
_TYPING_SECONDS = 0.4  # Each namespace costs lists and watches, so one that is half typed is not asked for.
_MOST_OFFERED = 20
_KEYS_WAIT_SECONDS = 1  # For manifests to be read on saving. After that, a key edits the form and calls the saving off.
_KEYS = {"enter": "save", "tab ↑↓": "line", "→": "complete", "esc": "cancel"}


class Completer:
    """Completes the form's lines with what the cluster has. Each question is asked once for a form."""

    def __init__(self, session: Session) -> None:
        self._context_names = session.context_names
        self._inspector = session.engine.inspector
        self._answers: dict[Hashable, asyncio.Task[Sequence[Any]]] = {}

    async def complete(self, path: str, text: str, place: Place | None, matched: list[Pod]) -> tuple[str, list[str]]:
        """The text before its last word, and what that word could become. With no `place`, the context is unknown."""
        last = _LAST_WORD.search(text)
        head, word = (text[: last.start()], last[0]) if last else ("", text)
        options = await self._options(path, word, place, matched)
        return head, [option for option in dict.fromkeys(options) if option.startswith(word)]

    def close(self) -> None:
        for answer in self._answers.values():
            answer.cancel()

    async def _options(self, path: str, word: str, place: Place | None, matched: list[Pod]) -> Iterable[str]:
        match path:
            case "context":
                return self._context_names()
            case "strategy":
                return ("default", "selectors-only")
            case "forwards":
                ports = {port for pod in matched for container in pod.containers for port in container.spec.ports}
                return sorted(f"{port.container_port}:{port.name or port.container_port}" for port in ports)
            case "namespace" if place:
                return await self._ask(("namespaces", place.context), lambda: self._inspector.namespaces(place.context))
            case "watches" if place:
                return await self._targets(word, place)
            case "selectors" if place:
                pods = await self._pods(place)
                return sorted({f"{key}={value}" for pod in pods for key, value in pod.metadata.labels.items()})
            case "logs.onlyContainers" | "logs.ignoreContainers" if place:
                pods = matched or await self._pods(place)
                return sorted({container.name for pod in pods for container in pod.containers})
        return ()

    async def _targets(self, word: str, place: Place) -> Iterable[str]:
        if not word:
            return _COMMON_KINDS
        kind, slash, _ = word.partition("/")
        if slash:
            names = await self._ask(("names", place, kind), lambda: self._inspector.names(place, kind))
            return [f"{kind}/{quoted_name(name)}" for name in names]
        served = await self._ask(("kinds", place.context), lambda: self._inspector.kinds(place.context))
        return [*_COMMON_KINDS, *(f"{kind.name.lower()}/" for kind in served)]

    async def _pods(self, place: Place) -> Sequence[Pod]:
        return await self._ask(("pods", place), lambda: self._inspector.pods(place))

    async def _ask(self, key: Hashable, question: Callable[[], Awaitable[Sequence[_T]]]) -> Sequence[_T]:
        if key not in self._answers:
            self._answers[key] = asyncio.create_task(_or_nothing(question))
        return await asyncio.shield(self._answers[key])  # The next key cancels the waiting, but not the request.


async def _or_nothing(question: Callable[[], Awaitable[Sequence[_T]]]) -> Sequence[_T]:
    """What the user may not list is simply not offered."""
    try:
        with contained("completing a line"):
            return await question()
    except KdtuiError:
        return ()


class Preview(TreeList, can_focus=False):
    """The pods that an unsaved spec matches. It is a private spec, so a draft disturbs no stream, event or forward."""

    def __init__(self, engine: Engine, changed: Callable[[], None]) -> None:
        super().__init__("Preview", engine.clock, trends={})
        self._changed = changed
        self.throttle = Throttle(self._fetch)
        self._private = engine.private_spec(self.throttle.wake)
        self._previewed: Spec | None = None
        self._typing: Timer | None = None
        self.empty_text = "Name a workload, a selector or manifests, and its pods appear here."

    def on_mount(self) -> None:
        self.run_worker(self.throttle.run())

    def on_unmount(self) -> None:
        self._private.set(None)

    def set_draft(self, draft: Spec) -> None:
        if self._typing:
            self._typing.stop()
        before = self._previewed
        if before and (before.context, before.namespace) != (draft.context, draft.namespace):
            self._typing = self.set_timer(_TYPING_SECONDS, lambda: self._preview(draft))
        else:
            self._preview(draft)

    @property
    def pods(self) -> list[Pod]:
        status = self._private.status()
        return [listed.node.pod for listed in status.pods if listed.node.pod] if status else []

    def heading(self) -> str:
        return f"Preview · {counted(len(self.pods), 'pod')}"

    def _preview(self, draft: Spec) -> None:
        self._previewed = draft
        self.shows_namespaces = draft.namespace == ALL_NAMESPACES
        has_content = draft.targets or draft.selectors or draft.patterns or draft.manifests or draft.release
        self._private.set(replace(draft, name="this spec", forwards=()) if has_content else None)

    async def _fetch(self) -> None:
        status = self._private.status()
        self.show([status] if status else [])
        self._changed()


class SpecForm(Screen[None]):
    BINDINGS = [
        Binding("escape", "app.pop_screen", priority=True),
        Binding("enter,ctrl+s", "save", priority=True),
        Binding("ctrl+t", "switch_file", priority=True),
        Binding("shift+tab,up", "app.focus_previous", priority=True),
        Binding("tab,down", "app.focus_next", priority=True),
    ]

    def __init__(
        self, session: Session, keymap: Keymap, spec: Spec, replaces: str | None, saved: Callable[[str], None]
    ) -> None:
        """`saved` is given the name of the spec that was saved."""
        super().__init__()
        self._header = Header(session, keymap)
        self._task_name = f"Edit {replaces}" if replaces else "New spec"
        self._saved = saved
        self._edit = SpecEdit(session, spec, replaces)
        self._completer = Completer(session)
        self._inputs = {path: LineInput(text, self._typed) for path, text in self._edit.opening_texts.items()}
        self._rows = {line.path: Horizontal(Label(line.label), self._inputs[line.path]) for line in LINES}
        self._advice = Static(id="advice")
        self._form = Vertical(*self._rows.values(), self._advice, id="form", classes="pane")
        self._keys = TextLine()
        self._keeps_saves = session.workspace.store.disk.keeps_saves
        self._preview = Preview(session.engine, self._advise)
        self._shown_problems: dict[str, str] = {}
        self._refusal = ""
        self._has_tried_to_save = False

    def compose(self) -> ComposeResult:
        self._name_the_file()
        yield from (self._header, self._form, self._preview, self._keys)

    def on_mount(self) -> None:
        self.set_focus(self._inputs["name"])
        self.call_after_refresh(self._check)

    def on_unmount(self) -> None:
        self._completer.close()

    def on_descendant_focus(self) -> None:
        for path, row in self._rows.items():
            row.set_class(path == self._focused_path, "-here")
        if self._edit.has_unread_manifests and self._focused_path != "manifests":
            self._read_manifests()
        self._advise()

    async def action_save(self) -> None:
        self._has_tried_to_save = True
        self._edit.check(self._texts)
        if self._edit.spec.manifests or self._edit.has_unread_manifests:
            saving = self._read_manifests(texts_to_save=self._texts)
            with suppress(TimeoutError, WorkerError):
                async with asyncio.timeout(_KEYS_WAIT_SECONDS):
                    await asyncio.shield(saving.wait())
        else:
            self._save()

    def action_switch_file(self) -> None:
        texts = self._texts
        self._edit.switch_file(texts)
        for path, text in texts.items():
            self._inputs[path].value = text
        self._name_the_file()
        self._check()
        if self._edit.has_unread_manifests:
            self._read_manifests()

    def _name_the_file(self) -> None:
        file, other = self._edit.file, self._edit.other_file
        name = os.path.relpath(file.path) if file.is_project else file.path.name
        where = f"saves to {'a new ' if file.is_project and file.data is None else ''}{name}"
        self._form.border_title = plain(f"{self._task_name} · {where if self._keeps_saves else 'for this demo only'} ")
        keys = _KEYS | ({"ctrl+t": "team's file" if other.is_project else "own file"} if other else {})
        hints = [joined(plain(key, "key"), plain(does, "muted"), gap=" ") for key, does in keys.items()]
        self._keys.show(joined(*hints))

    @property
    def _texts(self) -> dict[str, str]:
        return {path: field.value for path, field in self._inputs.items()}

    @property
    def _focused_path(self) -> str | None:
        return next((path for path, field in self._inputs.items() if field is self.focused), None)

    @work(exclusive=True, group="manifests")
    async def _read_manifests(self, texts_to_save: dict[str, str] | None = None) -> None:
        """Only once the line is left, or on saving: `/` is the start of many a path, and the whole disk."""
        self._advice.set_class(False, "-wrong").update(plain("Reading the manifests…"))
        await self._edit.read_manifests()
        self._check()
        if texts_to_save == self._texts and self.is_active and not self._edit.has_unread_manifests:
            self._save()

    def _save(self) -> None:
        texts = self._texts
        refusal = self._edit.merge_outside_change(texts)
        for path, text in texts.items():
            self._inputs[path].value = text
        self._refusal = refusal
        self._check()
        if refusal:
            return
        if wrong := next((path for path in self._inputs if path in self._edit.problems), None):
            self.set_focus(self._inputs[wrong])
            return
        try:
            self._edit.save()
        except InputError as error:
            self._refusal = str(error)
            self._advise()
        else:
            self.app.pop_screen()
            self._saved(self._edit.spec.name)

    def _typed(self) -> None:
        self._refusal = ""
        self._check()

    def _check(self) -> None:
        texts = self._texts
        self._edit.check(texts)
        # An empty line is no mistake until the user tries to save.
        problems = self._edit.problems.items()
        self._shown_problems = {path: text for path, text in problems if self._has_tried_to_save or texts.get(path)}
        for path, row in self._rows.items():
            row.set_class(path in self._shown_problems, "-wrong")
        self._preview.set_draft(self._edit.previewed)
        self._advise()

    def _advise(self) -> None:
        self._say([])
        self._complete()

    @work(exclusive=True, group="completion")
    async def _complete(self) -> None:
        if not (path := self._focused_path):
            return
        field = self._inputs[path]
        text = field.value
        head, options = await self._completer.complete(path, text, self._edit.place, self._preview.pods)
        if options and text:
            field.post_message(SuggestionReady(text, head + options[0]))
        self._say([option for option in options if head + option != text])

    def _say(self, options: list[str]) -> None:
        line = next((line for line in LINES if line.path == self._focused_path), LINES[0])
        problem = self._refusal or self._problem_to_show(line.path, can_complete=bool(options))
        advice = joined(line.help, "  ".join(options[:_MOST_OFFERED]), gap="\n")
        self._advice.set_class(bool(problem), "-wrong").update(plain(problem) if problem else advice)

    def _problem_to_show(self, focused: str, *, can_complete: bool) -> str:
        """While a word can still be completed, it is unfinished and not wrong."""
        problems = self._shown_problems
        if focused in problems and (self._has_tried_to_save or not can_complete):
            return problems[focused]
        others = (line for line in LINES if line.path in problems and line.path != focused)
        return "" if can_complete else next((f"{line.label}: {problems[line.path]}" for line in others), "")
