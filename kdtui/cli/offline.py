"""The clusters that need no connection: the demo, and a saved one."""

from argparse import Namespace
from pathlib import Path

from kdtui.cli import targets
from kdtui.cli.output.streams import notice
from kdtui.cluster.memory.cluster import MemoryCluster, MemoryContexts
from kdtui.cluster.memory.demo import NAMESPACE, Demo
from kdtui.cluster.memory.dump import restore
from kdtui.cluster.protocol import Contexts
from kdtui.config.manifests.loader import load_manifests
from kdtui.config.workspace import Choice
from kdtui.model.errors import InputError
from kdtui.model.spec import ALL_NAMESPACES
from kdtui.model.time import system_clock


def open_demo() -> tuple[Contexts, Demo]:
    demo = Demo(system_clock, MemoryCluster())
    return MemoryContexts({"demo": demo.cluster}, NAMESPACE), demo


def open_saved_cluster(arguments: Namespace, stdin: bytes, chosen: list[Choice]) -> tuple[Contexts, list[Choice]]:
    """With nothing `chosen`, each top-level object is a target."""
    if not arguments.filename:
        raise InputError("--local needs -f with a saved cluster, such as the output of kubectl get all -o yaml.")
    if arguments.command in ("logs", "forward"):
        raise InputError(f"A saved cluster has no running pods, so {arguments.command} cannot use --local.")
    manifests = load_manifests([stdin if path == "-" else Path(path) for path in arguments.filename])
    for message in manifests.notices:
        notice(message)
    namespace = targets.namespace_of(arguments)
    fallback = namespace if namespace and namespace != ALL_NAMESPACES else "default"
    cluster, tops = restore(manifests.documents, fallback)
    namespaces = {top.namespace for top in tops} - {""}
    contexts = MemoryContexts({"local": cluster}, namespaces.pop() if len(namespaces) == 1 else fallback)
    return contexts, [*chosen, *manifests.discoveries] or [*targets.object_targets(tops, namespace)]
