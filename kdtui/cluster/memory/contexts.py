"""Contexts that lead to clusters in memory."""

from collections.abc import Mapping, Sequence

from kdtui.cluster.protocol import Cluster, Context
from kdtui.model.errors import InputError, did_you_mean


class MemoryContexts:
    """The first cluster is the current one."""

    def __init__(self, clusters: Mapping[str, Cluster], namespace: str = "default") -> None:
        self._clusters = clusters
        self._namespace = namespace

    def names(self) -> Sequence[str]:
        return list(self._clusters)

    def find(self, name: str | None) -> Context:
        if name and name not in self._clusters:
            raise InputError(f'There is no context "{name}".{did_you_mean(name, self._clusters)}')
        return Context(name or next(iter(self._clusters)), self._namespace)

    def kubectl_command(self, context: str) -> list[str]:
        return ["kubectl", "--context", context]

    async def open(self, context: Context) -> Cluster:
        return self._clusters[context.name]
