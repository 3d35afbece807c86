"""Completes the form's lines with what the cluster has. Each question is asked once for a form."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar

from kdtui.discovery.runtime import contained
from kdtui.model.errors import KdtuiError
from kdtui.model.kubernetes.objects import Place
from kdtui.model.kubernetes.pod import Pod
from kdtui.session.session import Session
from kdtui.ui.specs.draft import quoted_name

_LAST_WORD = re.compile(r"[^\s,;]*$")
_COMMON_KINDS = ("deploy/", "sts/", "ds/", "job/", "cronjob/", "svc/", "pod/")
_T = TypeVar("_T")


class Completer:
    def __init__(self, session: Session) -> None:
        self._context_names = session.context_names
        self._inspector = session.engine.inspector
        self._answers: dict[Hashable, asyncio.Task[Sequence[Any]]] = {}

    async def complete(self, path: str, text: str, place: Place | None, matched: list[Pod]) -> tuple[str, list[str]]:
        """The text before its last word, and what that word could become. With no `place`, the context is unknown."""
        last = _LAST_WORD.search(text)
        head, word = (text[: last.start()], last[0]) if last else ("", text)
        options: Iterable[str] = ()
        if path == "context":
            options = self._context_names()
        elif path == "strategy":
            options = ("default", "selectors-only")
        elif path == "forwards":
            options = _forwards(matched)
        elif place:
            options = await self._from_the_cluster(path, word, place, matched)
        return head, [option for option in dict.fromkeys(options) if option.startswith(word)]

    def close(self) -> None:
        for answer in self._answers.values():
            answer.cancel()

    async def _from_the_cluster(self, path: str, word: str, place: Place, matched: list[Pod]) -> Iterable[str]:
        match path:
            case "namespace":
                return await self._ask(("namespaces", place.context), lambda: self._inspector.namespaces(place.context))
            case "watches":
                return await self._targets(word, place)
            case "selectors":
                pods = await self._pods(place)
                return sorted({f"{key}={value}" for pod in pods for key, value in pod.metadata.labels.items()})
            case "logs.onlyContainers" | "logs.ignoreContainers":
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


def _forwards(pods: list[Pod]) -> list[str]:
    ports = {port for pod in pods for container in pod.containers for port in container.spec.ports}
    return sorted(f"{port.container_port}:{port.name or port.container_port}" for port in ports)
