"""Completes the form's lines with what the cluster has."""

import re
from collections.abc import Iterable

from kdtui.discovery.engine import Engine
from kdtui.model import kinds
from kdtui.model.errors import KdtuiError
from kdtui.model.pod import Pod
from kdtui.model.spec import ALL_NAMESPACES, Spec

_LAST_WORD = re.compile(r"[^\s,;]*$")
_COMMON_KINDS = ("deploy/", "sts/", "ds/", "job/", "cronjob/", "svc/", "pod/")


class Completer:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._asked: dict[tuple[str | None, str, str], list[str]] = {}

    async def complete(
        self, path: str, text: str, spec: Spec, matched: list[Pod], nearby: list[Pod]
    ) -> tuple[str, list[str]]:
        """The text before its last word, and what that word could become. `nearby` are the namespace's pods."""
        last = _LAST_WORD.search(text)
        head, word = (text[: last.start()], last[0]) if last else ("", text)
        options: Iterable[str] = ()
        match path:
            case "context":
                options = self._engine.contexts.names()
            case "namespace":
                options = await self._names(spec, kinds.NAMESPACE.plural)
            case "watches" if "/" in word:
                kind = word.partition("/")[0]
                options = (f"{kind}/{name}" for name in await self._names(spec, kind))
            case "watches":
                options = (*_COMMON_KINDS, *await self._names(spec, "")) if word else _COMMON_KINDS
            case "selectors":
                options = sorted({f"{key}={value}" for pod in nearby for key, value in pod.metadata.labels.items()})
            case "logs.onlyContainers" | "logs.ignoreContainers":
                options = sorted({container.name for pod in matched or nearby for container in pod.containers})
            case "forwards":
                ports = {port for pod in matched for container in pod.containers for port in container.spec.ports}
                options = sorted(f"{it.container_port}:{it.name or it.container_port}" for it in ports)
            case "strategy":
                options = ("default", "selectors-only")
        return head, [option for option in dict.fromkeys(options) if option.startswith(word)]

    async def _names(self, spec: Spec, kind: str) -> list[str]:
        """With no kind, the kinds. What the user may not list is simply not offered."""
        key = (spec.context, spec.namespace or "", kind)
        if key not in self._asked:
            self._asked[key] = await self._ask(spec, kind)
        return self._asked[key]

    async def _ask(self, spec: Spec, kind: str) -> list[str]:
        try:
            inspector = await self._engine.inspect(spec.context)
            if not kind:
                return [f"{it.name.lower()}/" for it in await inspector.kinds()]
            namespace = spec.namespace or self._engine.contexts.find(spec.context).namespace
            return await inspector.names(kind, "" if namespace == ALL_NAMESPACES else namespace)
        except KdtuiError:
            return []
