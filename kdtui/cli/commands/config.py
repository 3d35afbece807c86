"""`kdtui config`: where the config is, and whether it is valid."""

from argparse import Namespace

from kdtui.cli.output.streams import notice, show
from kdtui.config.saved.store import config_paths, open_store
from kdtui.config.workspace import Workspace
from kdtui.model.errors import InputError
from kdtui.model.text import counted, printable


def run(arguments: Namespace) -> int:
    user, project = config_paths(arguments.config, looks_up=True)
    if arguments.question == "path":
        show(printable(str(user)))
        if project and project.exists():
            notice(f"{project} adds specs to it.")
        return 0
    workspace = Workspace(open_store(arguments.config, looks_up=True))
    for message in workspace.notices:
        notice(message)
    flaws = [f"{spec.name}: {spec.flaw}" for spec in workspace.specs if spec.flaw]
    if problems := [*workspace.problems, *workspace.store.theme_problems, *flaws]:
        raise InputError("\n".join(problems))
    found = [
        f"{file.path} is valid, with {counted(len(file.specs), 'spec')}."
        for file in workspace.store.files
        if file.data is not None
    ]
    show(*map(printable, found or [f"There is no config at {user}, and none is needed."]))
    return 0
