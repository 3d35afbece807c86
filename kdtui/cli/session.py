"""Builds the engine from the command line, and runs it for as long as a command needs it."""

import asyncio
import resource
import sys
from argparse import Namespace
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from kdtui.cli.output import notice
from kdtui.cli.targets import chosen_specs, namespace_of
from kdtui.cluster.demo import NAMESPACE, Demo
from kdtui.cluster.memory import MemoryContexts
from kdtui.cluster.plugin import Console
from kdtui.cluster.real import KubeContexts
from kdtui.discovery.engine import Engine
from kdtui.model.errors import InputError
from kdtui.model.spec import Survey
from kdtui.model.time import system_clock

_T = TypeVar("_T")
_DESCRIPTORS = 10_240  # Each stream is a connection, and macOS starts with 256.


@dataclass(frozen=True, slots=True)
class Session:
    engine: Engine
    console: Console
    demo: Demo | None = None

    def run(self, command: Callable[[], Awaitable[_T]]) -> _T:
        """For headless commands. The dashboard hosts the engine itself."""
        return asyncio.run(first_of(command(), self.serve()))

    def serve(self) -> Coroutine[Any, Any, None]:
        return first_of(self.engine.run(), self.demo.play()) if self.demo else self.engine.run()


def open_session(arguments: Namespace) -> Session:
    specs = chosen_specs(arguments)
    session = _connect(arguments)
    session.engine.contexts.find(arguments.context)
    session.engine.set_specs(specs, None if specs else Survey(arguments.context, namespace_of(arguments)))
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (max(soft, min(hard, _DESCRIPTORS) if hard > 0 else _DESCRIPTORS), hard)
        )
    return session


def _connect(arguments: Namespace) -> Session:
    console = Console(say=notice, lend=nullcontext if sys.stdin and sys.stdin.isatty() else None)
    if arguments.demo:
        demo = Demo(system_clock)
        return Session(Engine(MemoryContexts({"demo": demo.cluster}, NAMESPACE), system_clock), console, demo)
    if arguments.as_group and not arguments.as_user:
        raise InputError("--as-group needs --as.")
    contexts = KubeContexts(
        arguments.kubeconfig,
        console,
        system_clock,
        current=arguments.context,
        as_user=arguments.as_user,
        as_groups=arguments.as_group,
    )
    return Session(Engine(contexts, system_clock), console)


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
