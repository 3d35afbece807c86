"""Builds the engine and its specs from the command line, and runs them for as long as a command needs."""

import asyncio
import resource
import sys
from argparse import Namespace
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec import Struct

from kdtui.cli import targets
from kdtui.cli.output.streams import notice
from kdtui.cluster.kube.contexts import KubeContexts
from kdtui.cluster.kube.plugin import Console
from kdtui.cluster.protocol import Contexts
from kdtui.config.saved.store import ConfigStore, open_store
from kdtui.config.workspace import Workspace
from kdtui.discovery.engine import Engine
from kdtui.model.errors import InputError
from kdtui.model.spec import Spec
from kdtui.model.time import system_clock

if TYPE_CHECKING:
    from kdtui.cluster.memory.demo import Demo

_T = TypeVar("_T")
_DESCRIPTORS = 10_240  # Each stream is a connection, and macOS starts with 256.
_MADE_UP = ("demo", "local")


class Session(Struct, frozen=True):
    engine: Engine
    workspace: Workspace
    console: Console
    demo: "Demo | None"
    chores: list[Callable[[], Awaitable[None]]]  # What runs beside the engine, for ever.

    def run(self, command: Callable[[], Awaitable[_T]]) -> _T:
        """For headless commands. The dashboard hosts the engine itself."""
        told = set[str]()

        def tell_problems() -> None:
            now = [*self.workspace.notices, *self.workspace.problems]
            for message in (it for it in now if it not in told):
                notice(message)
            told.clear()
            told.update(now)

        tell_problems()
        self.workspace.subscribe(tell_problems)
        return asyncio.run(first_of(command(), self.serve()))

    async def serve(self) -> None:
        await first_of(self.engine.run(), *(chore() for chore in self.chores))


def open_session(arguments: Namespace) -> Session:
    store, stdin = _open_store(arguments), targets.piped_manifests(arguments)
    chosen, namespace, demo = targets.chosen(arguments, store.specs), targets.namespace_of(arguments), None
    has_terminal = sys.stdin and sys.stdin.isatty()
    console = Console(say=lambda text: notice(text) if text else None, lend=nullcontext if has_terminal else None)
    if arguments.local:
        from kdtui.cli.offline import open_saved_cluster  # Late, or it would slow every launch.

        contexts, chosen = open_saved_cluster(arguments, stdin, chosen)
    elif arguments.demo:
        from kdtui.cli.offline import open_demo

        contexts, demo = open_demo()
    else:
        contexts = _open_kubeconfig(arguments, console)

    def belongs(spec: Spec) -> bool:
        """Specs saved for the demo stay in the demo, and the others stay out of it."""
        return spec.context in (None, *contexts.names()) or not (demo or spec.context in _MADE_UP)

    workspace = Workspace(
        store,
        chosen,
        context=arguments.context,
        namespace=namespace,
        stdin=stdin,
        readonly=arguments.readonly or arguments.local,
        admits=belongs,
    )
    if flaws := [spec.flaw for spec in workspace.specs if spec.flaw and chosen]:
        raise InputError("\n".join(flaws))
    if workspace.wants_auto_specs or any(spec.context in (None, arguments.context) for spec in workspace.specs):
        contexts.find(arguments.context)
    engine = Engine(contexts, system_clock)
    engine.set_specs(workspace.specs, workspace.auto_specs)
    workspace.subscribe(lambda: engine.set_specs(workspace.specs, workspace.auto_specs))
    _allow_many_connections()
    return Session(engine, workspace, console, demo, [workspace.follow_files, *([demo.play] if demo else [])])


def _open_store(arguments: Namespace) -> ConfigStore:
    if (store := open_store(arguments.config, may_be_new=arguments.command == "dashboard")).problems:
        raise InputError("\n".join(store.problems))
    return store


def _open_kubeconfig(arguments: Namespace, console: Console) -> Contexts:
    if arguments.as_group and not arguments.as_user:
        raise InputError("--as-group needs --as.")
    return KubeContexts(
        arguments.kubeconfig,
        console,
        system_clock,
        current=arguments.context,
        as_user=arguments.as_user,
        as_groups=arguments.as_group,
    )


def _allow_many_connections() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 < soft < _DESCRIPTORS:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, _DESCRIPTORS) if hard > 0 else _DESCRIPTORS, hard))


async def first_of(main: Awaitable[_T], *others: Awaitable[Any]) -> _T:
    """The outcome of whichever ends first, after the rest are cancelled and done. Others end only by failing."""
    tasks = [asyncio.ensure_future(each) for each in (main, *others)]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        outcome: _T = done.pop().result()
        return outcome
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
