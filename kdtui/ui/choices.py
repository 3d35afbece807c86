"""The pickers for context, namespace and theme."""

from textual.widget import Widget

from kdtui.model.spec import ALL_NAMESPACES, check_namespace
from kdtui.ui.host import host_of, reporting, tell
from kdtui.ui.picker import Options, Picker


def pick_context(asker: Widget) -> None:
    host = host_of(asker)

    def chosen(name: str | None) -> None:
        with reporting(asker):
            if name:
                host.workspace.move(host.engine.contexts.find(name).name, None)

    with reporting(asker):
        names = {name: name for name in host.engine.contexts.names()}
        asker.app.push_screen(
            Picker("Context", names, current=host.engine.contexts.find(host.workspace.context).name), chosen
        )


def pick_namespace(asker: Widget) -> None:
    host = host_of(asker)

    async def listed() -> Options:
        return {name: name for name in await (await host.engine.inspect(host.workspace.context)).names("ns", "")}

    def chosen(name: str | None) -> None:
        with reporting(asker):
            if name:
                host.workspace.move(host.workspace.context, name if name == ALL_NAMESPACES else check_namespace(name))

    with reporting(asker):
        current = host.workspace.namespace or host.engine.contexts.find(host.workspace.context).namespace
        known = {current: current, ALL_NAMESPACES: "all namespaces"}
        asker.app.push_screen(Picker("Namespace", known, current=current, more=listed, free="Go to"), chosen)


def pick_theme(asker: Widget) -> None:
    host = host_of(asker)
    if asker.app.no_color:
        tell(asker, "NO_COLOR is set, so themes are off.")
        return

    def chosen(name: str | None) -> None:
        with reporting(asker):
            if name:
                host.workspace.save_theme(name)
            else:
                host.wear()

    names, current = {name: name for name in host.workspace.themes}, host.workspace.store.settings.theme or "dark"
    asker.app.push_screen(Picker("Theme", names, current=current, preview=host.wear), chosen)
