"""The pickers for context and namespace."""

from kdtui.model.spec import ALL_NAMESPACES, check_namespace
from kdtui.session.session import Session
from kdtui.ui.widgets.picker import Options, Picker


def context_picker(session: Session) -> Picker:
    def chosen(name: str) -> None:
        workspace = session.workspace
        workspace.move(session.place(name).context, workspace.namespace, workspace.more_namespaces)

    names = {name: name for name in session.context_names()}
    return Picker("Context", names, chosen, current=session.place().context)


def namespace_picker(session: Session) -> Picker:
    place = session.place()

    async def listed() -> Options:
        return {name: name for name in await session.engine.inspector.namespaces(place.context)}

    def chosen(name: str) -> None:
        session.workspace.move(session.workspace.context, name if name == ALL_NAMESPACES else check_namespace(name))

    known = {place.namespace: place.namespace, ALL_NAMESPACES: "all namespaces"}
    return Picker("Namespace", known, chosen, current=place.namespace, more=listed, free="Go to")
