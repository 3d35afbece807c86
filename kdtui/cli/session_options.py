"""Turns the flags that all commands share into a session's options."""

import sys
from argparse import Namespace

from kdtui.cli.arguments import COMMANDS
from kdtui.config.manifests.loader import LARGEST, STDIN
from kdtui.config.parsing.encoding import read_stream
from kdtui.model.errors import InputError
from kdtui.model.spec import ALL_NAMESPACES, check_namespace
from kdtui.session.options import ClusterSource, FromDemo, FromFiles, FromKubeconfig, SessionOptions, Targets


def session_options(arguments: Namespace) -> SessionOptions:
    targets = Targets(
        words=tuple(arguments.targets),
        selectors=tuple(arguments.selector),
        patterns=tuple(arguments.match),
        manifests=() if arguments.local else tuple(arguments.filename),  # With --local, the files are the cluster.
        kustomizations=tuple(arguments.kustomize),
        releases=tuple(arguments.release),
        commands=tuple(COMMANDS),
    )
    return SessionOptions(
        source=_source(arguments),
        targets=targets,
        stdin=_piped_manifests() if "-" in arguments.filename else b"",
        context=arguments.context,
        namespace=_namespace(arguments),
        config=arguments.config,
        readonly=arguments.readonly,
    )


def _source(arguments: Namespace) -> ClusterSource:
    if arguments.demo:
        return FromDemo()
    if arguments.local:
        if not arguments.filename:
            raise InputError("--local needs -f with a saved cluster, such as the output of kubectl get all -o yaml.")
        if arguments.command in ("logs", "forward"):
            raise InputError(f"A saved cluster has no running pods, so {arguments.command} cannot use --local.")
        return FromFiles(tuple(arguments.filename))
    if arguments.as_group and not arguments.as_user:
        raise InputError("--as-group needs --as.")
    return FromKubeconfig(arguments.kubeconfig, arguments.as_user, tuple(arguments.as_group))


def _namespace(arguments: Namespace) -> str | None:
    if arguments.all_namespaces:
        return ALL_NAMESPACES
    return check_namespace(arguments.namespace) if arguments.namespace else None


def _piped_manifests() -> bytes:
    if sys.stdin.isatty():
        raise InputError("-f - reads manifests from a pipe, as in: helm template CHART | kdtui -f -")
    return read_stream(sys.stdin.buffer, STDIN, LARGEST)
