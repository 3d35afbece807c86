"""Turns the flags that all commands share into a session's options."""

import sys
from argparse import Namespace

from msgspec.structs import replace

from kdtui.cli.arguments import COMMANDS
from kdtui.config.manifests.loader import LARGEST, STDIN
from kdtui.config.parsing.encoding import read_stream
from kdtui.model.errors import InputError
from kdtui.model.logs.lines import LogBatch, LogOptions
from kdtui.model.spec import ALL_NAMESPACES, check_namespace
from kdtui.session.options import (
    ClusterSource,
    FromDemo,
    FromFiles,
    FromKubeconfig,
    FromRecording,
    SessionOptions,
    Targets,
)

_RECORDED_LINES = 2000  # How much of each container's past a recording starts with.
_LOOK_ONCE = ("tree", "why", "history")


def session_options(arguments: Namespace) -> SessionOptions:
    targets = Targets(
        words=tuple(arguments.targets),
        selectors=tuple(arguments.selector),
        patterns=tuple(arguments.match),
        manifests=() if arguments.local else tuple(arguments.filename),  # With --local, the files are the cluster.
        kustomizations=tuple(arguments.kustomize),
        releases=tuple(arguments.release),
        commands=tuple(COMMANDS) if arguments.command == "dashboard" else (),
    )
    namespace, *more_namespaces = _namespaces(arguments) or [""]
    options = SessionOptions(
        source=_source(arguments),
        targets=targets,
        stdin=_piped_manifests() if "-" in arguments.filename else b"",
        context=arguments.context,
        namespace=namespace or None,
        more_namespaces=tuple(more_namespaces),
        config=arguments.config,
        looks_once=arguments.command in _LOOK_ONCE,
        readonly=arguments.readonly,
        record=arguments.record,
    )
    if not arguments.record or arguments.command == "dashboard":
        return options
    logs = LogOptions(tail=_RECORDED_LINES, follow=not options.looks_once)
    return replace(options, logs=logs, log_sink=_only_record)


async def _only_record(batch: LogBatch) -> None:
    """A sink that drops the lines, since the recorder has had them by now."""


def _source(arguments: Namespace) -> ClusterSource:
    if arguments.replay:
        if arguments.command in ("wait", "apply", "forward"):
            raise InputError(
                f"A recording is of the past, so {arguments.command} cannot use --replay. Try why or tree."
            )
        if arguments.record:
            raise InputError("A replay cannot be recorded. Copy its file instead.")
        if arguments.replay == "-" and (sys.stdin.isatty() or "-" in arguments.filename):
            raise InputError("--replay - reads a recording from a pipe, as in: curl URL | kdtui --replay -")
        return FromRecording(arguments.replay, arguments.at, may_move=arguments.command == "dashboard")
    if arguments.at:
        raise InputError("--at goes with --replay.")
    if arguments.demo:
        return FromDemo()
    if arguments.local:
        if not arguments.filename:
            flag = "--filename" if arguments.command == "logs" else "-f"
            raise InputError(f"--local needs {flag} with a saved cluster, such as from kubectl cluster-info dump.")
        if arguments.command == "forward":
            raise InputError("A saved cluster has no running pods, so forward cannot use --local.")
        return FromFiles(tuple(arguments.filename))
    if arguments.as_group and not arguments.as_user:
        raise InputError("--as-group needs --as.")
    return FromKubeconfig(arguments.kubeconfig, arguments.as_user, tuple(arguments.as_group))


def _namespaces(arguments: Namespace) -> list[str]:
    if arguments.all_namespaces:
        return [ALL_NAMESPACES]
    # Repeats add up for logs, as in stern. Elsewhere the last one counts, as in kubectl.
    given = arguments.namespace if arguments.command == "logs" else arguments.namespace[-1:]
    return list(dict.fromkeys(check_namespace(name) for text in given for name in text.split(",") if name))


def _piped_manifests() -> bytes:
    if sys.stdin.isatty():
        raise InputError("-f - reads manifests from a pipe, as in: helm template CHART | kdtui -f -")
    return read_stream(sys.stdin.buffer, STDIN, LARGEST)
