import inspect

import pytest

from kdtui.cluster.guard import Guard
from kdtui.cluster.memory.cluster import MemoryCluster
from kdtui.cluster.protocol import Cluster, ShellRequest
from kdtui.model.errors import InputError
from kdtui.model.kubernetes.kinds import POD
from kdtui.model.kubernetes.objects import Ref

READS = {
    "clock_skew",
    "address",
    "kinds",
    "page",
    "watch",
    "read",
    "documents",
    "metrics",
    "allows",
    "logs",
    "tunnel",
    "stand_by",
    "close",
}
DOCUMENT = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}}
WRITES = {
    "apply": lambda guard: guard.apply(POD, DOCUMENT, dry_run=False, force=False),
    "patch": lambda guard: guard.patch(POD, Ref(name="web"), {}, dry_run=False),
    "create": lambda guard: guard.create(POD, DOCUMENT, manager="test"),
    "delete": lambda guard: guard.delete(POD, Ref(name="web")),
    "shell": lambda guard: guard.shell(ShellRequest(namespace="", pod="web", container="app")).__aenter__(),
}


def test_every_method_of_a_cluster_is_known_to_read_or_to_write():
    assert {name for name, _ in inspect.getmembers(Cluster) if not name.startswith("_")} == READS | WRITES.keys()


@pytest.mark.parametrize("method", WRITES)
async def test_while_read_only_no_write_leaves(method):
    cluster = MemoryCluster()
    with pytest.raises(InputError, match="turned off"):
        await WRITES[method](Guard(cluster, lambda: "It is turned off."))
    assert not cluster.requests
