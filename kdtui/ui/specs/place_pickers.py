"""The pickers for context, namespace and theme."""

from collections.abc import Iterable

from textual.widget import Widget

from kdtui.model.kinds import NAMESPACE
from kdtui.model.spec import ALL_NAMESPACES, check_namespace
from kdtui.ui.host import host_of, reporting, tell
from kdtui.ui.widgets.picker import Options, Picker


def pick_context(asker: Widget) -> None:
    contexts, workspace = host_of(asker).engine.contexts, host_of(asker).workspace
    with reporting(asker):
        picker = Picker("Context", _named(contexts.names()), current=contexts.find(workspace.context).name)
        picker.ask(asker, lambda name: workspace.move(contexts.find(name).name, workspace.namespace))


def pick_namespace(asker: Widget) -> None:
    engine, workspace = host_of(asker).engine, host_of(asker).workspace

    async def listed() -> Options:
        inspector = await engine.inspect(workspace.context)
        return _named(await inspector.names(NAMESPACE.plural, ""))

    def chosen(name: str) -> None:
        workspace.move(workspace.context, name if name == ALL_NAMESPACES else check_namespace(name))

    with reporting(asker):
        current = workspace.namespace or engine.contexts.find(workspace.context).namespace
        known = {current: current, ALL_NAMESPACES: "all namespaces"}
        Picker("Namespace", known, current=current, more=listed, free="Go to").ask(asker, chosen)


def pick_theme(asker: Widget) -> None:
    host, store = host_of(asker), host_of(asker).workspace.store
    if asker.app.no_color:
        tell(asker, "NO_COLOR is set, so themes are off.")
    else:
        picker = Picker("Theme", _named(store.themes), current=store.settings.theme or "dark", preview=host.apply_theme)
        picker.ask(asker, host.workspace.save_theme, left=host.apply_theme)


def _named(names: Iterable[str]) -> Options:
    return {name: name for name in names}
