"""Builds the engine and its specs from the command line, and runs them for as long as a command needs."""

import asyncio
import resource
import sys
from argparse import Namespace
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from kdtui.cli import targets
from kdtui.cli.output import notice
from kdtui.cluster.demo import NAMESPACE, Demo
from kdtui.cluster.dump import restore
from kdtui.cluster.memory import MemoryCluster, MemoryContexts
from kdtui.cluster.plugin import Console
from kdtui.cluster.protocol import Contexts
from kdtui.cluster.real import KubeContexts
from kdtui.config.manifests import load_manifests
from kdtui.config.store import ConfigStore, config_paths
from kdtui.config.workspace import Target, Workspace
from kdtui.discovery.engine import Engine
from kdtui.model.errors import InputError
from kdtui.model.spec import ALL_NAMESPACES, Spec
from kdtui.model.time import system_clock

_T = TypeVar("_T")
_DESCRIPTORS = 10_240  # Each stream is a connection, and macOS starts with 256.
_MADE_UP = ("demo", "local")


@dataclass(frozen=True, slots=True)
class Session:
    engine: Engine
    workspace: Workspace
    console: Console
    demo: Demo | None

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
        await first_of(self.engine.run(), self.workspace.follow_files(), *([self.demo.play()] if self.demo else []))


def open_session(arguments: Namespace) -> Session:
    store, namespace = _open_store(arguments), targets.namespace_of(arguments)
    chosen, stdin = targets.named_targets(arguments, store.specs), targets.piped_manifests(arguments)
    console = Console(
        say=lambda text: notice(text) if text else None, lend=nullcontext if sys.stdin and sys.stdin.isatty() else None
    )
    demo = Demo(system_clock, MemoryCluster()) if arguments.demo else None
    if arguments.local:
        contexts, chosen = _open_saved_cluster(arguments, stdin, chosen, namespace)
    else:
        chosen += targets.file_targets(arguments)
        contexts = MemoryContexts({"demo": demo.cluster}, NAMESPACE) if demo else _open_kubeconfig(arguments, console)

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
    if workspace.surveys or any(spec.context in (None, arguments.context) for spec in workspace.specs):
        contexts.find(arguments.context)
    engine = Engine(contexts, system_clock)
    engine.set_specs(workspace.specs, workspace.survey)
    workspace.subscribe(lambda: engine.set_specs(workspace.specs, workspace.survey))
    _allow_many_connections()
    return Session(engine, workspace, console, demo)


def _open_store(arguments: Namespace) -> ConfigStore:
    user, project = config_paths(arguments.config)
    # The dashboard can start a new file. For any other command, a missing one is a typo.
    if arguments.config and not (user.parent if arguments.command == "dashboard" else user).exists():
        raise InputError(f"The config {arguments.config} does not exist. Check the path.")
    if (store := ConfigStore(user, project)).problems:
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


def _open_saved_cluster(
    arguments: Namespace, stdin: bytes, chosen: list[Target], namespace: str | None
) -> tuple[Contexts, list[Target]]:
    if not arguments.filename:
        raise InputError("--local needs -f with a saved cluster, such as the output of kubectl get all -o yaml.")
    if arguments.command in ("logs", "forward"):
        raise InputError(f"A saved cluster has no running pods, so {arguments.command} cannot use --local.")
    manifests = load_manifests([stdin if path == "-" else Path(path) for path in arguments.filename])
    for message in manifests.notices:
        notice(message)
    fallback = namespace if namespace and namespace != ALL_NAMESPACES else "default"
    cluster, tops = restore(manifests.documents, fallback)
    home = namespaces.pop() if len(namespaces := {top.namespace for top in tops} - {""}) == 1 else fallback
    return MemoryContexts({"local": cluster}, home), [*chosen, *manifests.discoveries] or [
        *targets.object_targets(tops, namespace)
    ]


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
