"""The command line. It imports next to nothing, so that `--help` is instant."""

import os
from argparse import (
    OPTIONAL,
    REMAINDER,
    SUPPRESS,
    Action,
    ArgumentParser,
    ArgumentTypeError,
    Namespace,
    RawDescriptionHelpFormatter,
)
from collections.abc import Callable, Sequence
from typing import NamedTuple, NoReturn

from kdtui import __version__

COMPLETING = "_ARGCOMPLETE"  # The variable that a shell sets when it runs kdtui to complete a word.

_TARGETS = """\
targets:
  KIND/NAME        any kind, by kubectl's names: deploy/web, sts/db, svc/web
  -l SELECTOR      pods by label
  --match REGEX    pods by name
  -f PATH          the objects in a file, a folder, or - for standard input
  -k DIR           the objects of a kustomization
  --release NAME   the objects of a Helm release
  NAME             a spec from your config, else a workload or pod of that name, else part of pods' names
  With no target: the saved specs, then each top-level workload that they do not cover.
"""
_EXIT_CODES = """\
exit codes:
  0 done · 1 the workload failed or is missing · 2 bad usage, config or manifest
  3 cluster unreachable or access refused · 124 timed out
"""
_USE_JSON = "use -o json, and shape it with jq"

# The flags of stern's that `logs` lacks, by the advice with which each is refused.
_INSTEAD = {
    _USE_JSON: ("--template", "--template-file", "-T"),
    "use -t, with --timezone if you like": ("--timestamps=short",),
    "pick pods with -l, --match or --exclude-pod": ("--field-selector", "--node", "--condition"),
    "pick an instance with -l app.kubernetes.io/instance=NAME, or --release": ("--prompt",),
    "pick containers by name with -c or -E, and ended runs with --previous": ("--container-state",),
    "these containers are always read, unless -E names them": ("--init-containers", "--ephemeral-containers"),
    "a pod's colour comes from its name, and --color turns colours on or off": (
        "--pod-colors",
        "--container-colors",
        "--diff-container",
        "-d",
    ),
    "limit the load with --max-log-requests": ("--qps", "--burst"),
    "logs come only from a cluster, so name a target such as deploy/web": ("--stdin",),
    "run kdtui completion SHELL": ("--completion",),
    "run kdtui --version": ("--version", "-v"),
    "use --debug": ("--verbosity",),
    "--help lists every flag": ("--show-hidden-options",),
    "use --as and --as-group": ("--as-uid", "--as-user-extra"),
    "kdtui has its own timeouts, so bound the whole command with timeout(1)": ("--request-timeout",),
    "kdtui needs no cache, so leave it out": ("--cache-dir",),
    "logs are not compressed, so leave it out": ("--disable-compression",),
    "set it in a kubeconfig, and pick that with --kubeconfig or --context": (
        "--certificate-authority",
        "--client-certificate",
        "--client-key",
        "--cluster",
        "--insecure-skip-tls-verify",
        "--server",
        "--tls-server-name",
        "--token",
        "--user",
    ),
}


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        # argparse reports a mistake only as text. This one comes of `-f *.yaml`.
        has_stray_manifest = message.startswith("unrecognized") and message.endswith((".yaml", ".yml", ".json"))
        if has_stray_manifest:
            message += "; each file needs its own -f, or name their folder"
        self.exit(2, f"kdtui: {message}. See {self.prog} --help.\n")


def _cluster_flags(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("cluster")
    scope = group.add_mutually_exclusive_group()
    scope.add_argument("-n", "--namespace", action="append", default=[], help="one, or a,b; default: the context's")
    scope.add_argument("-A", "--all-namespaces", action="store_true", help="every namespace")
    group.add_argument("--context", help="default: the kubeconfig's current one")
    group.add_argument("--kubeconfig", metavar="PATH", help="default: $KUBECONFIG, then ~/.kube/config")
    group.add_argument("--as", dest="as_user", metavar="USER", default="", help="act as another user")
    group.add_argument("--as-group", metavar="GROUP", action="append", default=[], help="with --as; repeatable")
    group.add_argument("--config", metavar="PATH", help="the one config file to use")
    group.add_argument("--readonly", action="store_true", help="turn off every change, and shells")
    group.add_argument("--debug", action="store_true", help="write a diagnostic log, and say where")
    offline = group.add_mutually_exclusive_group()
    offline.add_argument("--demo", action="store_true", help="use a made-up cluster in memory")
    offline.add_argument(
        "--local", action="store_true", help="read the cluster from the -f files, and connect to nothing"
    )
    offline.add_argument("--replay", metavar="FILE", help="read the cluster from a recording, or - for a piped one")
    group.add_argument("--at", metavar="TIME", default="", help="with --replay: RFC 3339, or an offset such as 90s")
    group.add_argument("--record", metavar="FILE", help="record the run in a new file, for --replay")


def _manifest_flags(parser: ArgumentParser, short: Sequence[str] = ("-f",)) -> None:
    text = "manifests: a file, a folder, or - for standard input; repeatable"
    parser.add_argument(*short, "--filename", metavar="PATH", action="append", default=[], help=text)
    text = "manifests that kustomize or kubectl renders; repeatable"
    parser.add_argument("-k", "--kustomize", metavar="DIR", action="append", default=[], help=text)


def _address_flag(parser: ArgumentParser) -> None:
    text = "where forwards listen, with commas between; default: localhost"
    parser.add_argument("--address", type=lambda value: value.split(","), action="extend", default=[], help=text)


def _target_flags(parser: ArgumentParser, short_file_flags: Sequence[str] = ("-f",)) -> None:
    _manifest_flags(parser, short_file_flags)
    parser.add_argument("--release", metavar="NAME", action="append", default=[], help="a Helm release; repeatable")
    parser.add_argument("-l", "--selector", action="append", default=[], help="pods by label; repeatable")
    parser.add_argument("--match", metavar="REGEX", action="append", default=[], help="pods by name; repeatable")


def _targets(parser: ArgumentParser, *, short_file_flags: Sequence[str] = ("-f",)) -> None:
    parser.add_argument("targets", nargs="*", metavar="TARGET", help="see below")
    _target_flags(parser, short_file_flags)


def _output_flag(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", choices=["text", "json"], default="text", help="default: text")


def _dashboard(parser: ArgumentParser) -> None:
    _targets(parser)
    _dashboard_flags(parser)


def _dashboard_flags(parser: ArgumentParser) -> None:
    _address_flag(parser)
    parser.add_argument("--version", action="version", version=f"kdtui {__version__}")


def _report(parser: ArgumentParser) -> None:
    _targets(parser)
    _output_flag(parser)


def _history(parser: ArgumentParser) -> None:
    _report(parser)
    parser.add_argument("--since", metavar="DURATION", help="a timeline that goes back so far; default: 1h")


def _why(parser: ArgumentParser) -> None:
    _targets(parser)
    parser.add_argument("-o", "--output", choices=["text", "markdown", "json"], default="text", help="default: text")


def _logs(parser: ArgumentParser) -> None:
    _targets(parser, short_file_flags=())  # As in kubectl logs, -f is follow.
    outputs = ["text", "json", "raw"]
    parser.add_argument("-o", "--output", type=_output_name, choices=outputs, default="text", help="default: text")
    parser.add_argument("--color", choices=["auto", "always", "never"], default="auto", help="default: auto")
    parser.add_argument("-f", "--follow", action="store_true", default=True, help="the default")
    parser.add_argument(
        "--no-follow", dest="follow", action="store_false", help="print what is there now, in order of time, and end"
    )
    parser.add_argument("--tail", type=int, default=-1, metavar="N", help="lines of history; default: -1, all")
    parser.add_argument("-s", "--since", metavar="DURATION", help="history no older than this, such as 5m")
    parser.add_argument("-p", "--previous", action="store_true", help="each container's previous run, then end")
    parser.add_argument("-t", "--timestamps", action="store_true", help="show each line's time")
    parser.add_argument("--timezone", metavar="ZONE", help="of the times: Local, or such as Asia/Tokyo; default: UTC")
    for short, name, text in (
        ("-c", "--container", "only containers that match"),
        ("-E", "--exclude-container", "no containers that match"),
        ("-i", "--include", "only lines that match"),
        ("-e", "--exclude", "no lines that match"),
        ("-H", "--highlight", "mark what matches, where there is colour"),
    ):
        parser.add_argument(short, name, metavar="REGEX", action="append", default=[], help=f"{text}; repeatable")
    text = "no pods that match; repeatable"
    parser.add_argument("--exclude-pod", metavar="REGEX", action="append", default=[], help=text)
    levels = ["debug", "info", "warn", "error", "fatal"]
    text = "only entries of this level or a higher one, with their stack traces"
    parser.add_argument("--level", type=_level_name, choices=levels, help=text)
    text = "also this many lines before and after what -i or --level selects"
    parser.add_argument("--around", type=int, default=0, metavar="N", help=text)
    parser.add_argument("--only-log-lines", action="store_true", help="no restarts, warnings or rollouts on stderr")
    text = "pods at once; default: 500, and 50 containers on a node"
    parser.add_argument("--max-log-requests", type=int, metavar="N", help=text)
    # The rest are stern's spellings, which show neither in `--help` nor in completion.
    parser.add_argument("--timestamps=default", dest="timestamps", action="store_true", help=SUPPRESS)
    for advice, flags in _INSTEAD.items():
        parser.add_argument(*flags, action=_Refusal, nargs=OPTIONAL, const=advice, default=SUPPRESS, help=SUPPRESS)


def _level_name(word: str) -> str:
    name = word.lower()
    return "warn" if name == "warning" else name


class _Refusal(Action):
    def __call__(self, parser: ArgumentParser, namespace: Namespace, values: object, flag: str | None = None) -> None:
        parser.error(f"{flag} is a stern flag that kdtui logs does not have: {self.const}")


def _output_name(word: str) -> str:
    if word in ("extjson", "ppextjson"):
        raise ArgumentTypeError(f"{word} is a stern output that kdtui logs does not have: {_USE_JSON}")
    return "text" if word == "default" else word


def _patience_flags(parser: ArgumentParser) -> None:
    timeout = "give up after this; 0 checks once; default: 5m"
    parser.add_argument("--timeout", metavar="DURATION", default="5m", help=timeout)
    settle = "how long a workload must stay ready; default: 5s, and until its liveness probes have run"
    parser.add_argument("--settle", metavar="DURATION", help=settle)
    soak = "once all is ready, watch for this long, and fail for a crash or a revision that is worse"
    parser.add_argument("--soak", metavar="DURATION", help=soak)
    patience = "how long to wait for a pod that cannot start; default: 15s to 10m, by the cause"
    parser.add_argument("--patience", metavar="DURATION", help=patience)
    skip = "do not wait for this object; repeatable"
    parser.add_argument("--skip", metavar="KIND/NAME", action="append", default=[], help=skip)
    parser.add_argument("--rollback", action="store_true", help="if it fails, roll back the workloads that did")
    crashes = "fail after this many crashes; default: 3, or 1 for a pod that had been healthy"
    parser.add_argument("--crashes", type=int, metavar="N", help=crashes)


def _pipeline_flags(parser: ArgumentParser) -> None:
    _output_flag(parser)
    parser.add_argument("--summary", metavar="FILE", help="append a Markdown report, as to $GITHUB_STEP_SUMMARY")


def _wait(parser: ArgumentParser) -> None:
    _targets(parser)
    _pipeline_flags(parser)
    goals = ["ready", "applied", "deleted", "terminated"]
    parser.add_argument("--for", dest="goal", choices=goals, help="default: applied with -f or -k, else ready")
    parser.add_argument("-c", "--container", metavar="NAME", default="", help="with --for terminated: only this one")
    _patience_flags(parser)


def _forward(parser: ArgumentParser) -> None:
    _targets(parser)
    _address_flag(parser)
    parser.usage = "%(prog)s [TARGET [LOCAL]:REMOTE…] [options]"


def _apply(parser: ArgumentParser) -> None:
    _manifest_flags(parser)
    _pipeline_flags(parser)
    parser.add_argument("--diff", action="store_true", help="show each change; with --dry-run, only show it")
    parser.add_argument("--dry-run", action="store_true", help="have the server check it, and change nothing")
    parser.add_argument("--force-conflicts", action="store_true", help="take over fields that another manager owns")
    parser.add_argument("--wait", action="store_true", help="then wait for the objects, as kdtui wait does")
    _patience_flags(parser)
    parser.set_defaults(targets=[], selector=[], match=[], release=[], goal="ready", container="")
    parser.usage = "%(prog)s (-f PATH | -k DIR)… [options]"
    parser.epilog = _EXIT_CODES


def _config(parser: ArgumentParser) -> None:
    parser.add_argument("question", choices=["path", "check"], help="where the config is, or whether it is valid")
    parser.usage = "%(prog)s path|check [options]"
    parser.epilog = _EXIT_CODES


def _completion(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=["bash", "zsh", "fish"])
    parser.usage = "source <(%(prog)s bash|zsh), or: %(prog)s fish | source"
    parser.epilog = None


class Command(NamedTuple):
    summary: str
    add_arguments: Callable[[ArgumentParser], None]


COMMANDS = {
    "tree": Command("Print each workload with its pods and their health, once.", _report),
    "why": Command("Tell why anything is failing, down to its root cause.", _why),
    "history": Command("Show what happened here, in order. For one workload or release, its revisions.", _history),
    "logs": Command("Print merged logs that follow pods as they come and go.", _logs),
    "events": Command("Print a line for each change, such as a restart or a rollout step.", _report),
    "wait": Command("Wait until the targets are ready, deleted or terminated, and explain a failure.", _wait),
    "forward": Command(
        "Forward local ports to a ready pod, through redeploys; with no target, the saved ones.", _forward
    ),
    "apply": Command("Apply manifests with server-side apply, and optionally wait for them.", _apply),
    "config": Command("Say where the config is, or whether it is valid.", _config),
    "completion": Command("Print a script that completes commands, flags and targets in a shell.", _completion),
}


def parse(words: Sequence[str]) -> Namespace:
    """As with kubectl, the cluster's flags may stand before the command."""
    if COMPLETING in os.environ:
        # The half-typed line is in the environment too. The completion command answers it, for any shell.
        return _command_parser("completion").parse_args(["bash"])
    scout = cluster_flags_parser()
    scout.add_argument("rest", nargs=REMAINDER)
    found, unknown_flags = scout.parse_known_args(words)
    names_a_command = not unknown_flags and found.rest and found.rest[0] in COMMANDS
    if not names_a_command:
        return _dashboard_parser().parse_intermixed_args(words)
    name, *after = found.rest
    before = words[: -len(found.rest)]
    return _command_parser(name).parse_intermixed_args([*before, *after])


def cluster_flags_parser() -> ArgumentParser:
    """Knows only the cluster's flags, so that it can pick them out of any line, even a half-typed one."""
    parser = _Parser(prog="kdtui", add_help=False, allow_abbrev=False)
    _cluster_flags(parser)
    return parser


def completion_parser(target_completer: object) -> ArgumentParser:
    """All commands in one tree. It cannot parse a real line, because a target may stand where a command does."""
    root = ArgumentParser(prog="kdtui", allow_abbrev=False)
    _target_flags(root)
    _dashboard_flags(root)
    _cluster_flags(root)
    branches = root.add_subparsers(dest="command")
    vars(branches)["completer"] = target_completer  # Where argcomplete looks for it.
    for name, command in COMMANDS.items():
        branches.add_parser(name, help=command.summary, parents=[_command_parser(name)], add_help=False)
    return root


def _dashboard_parser() -> ArgumentParser:
    about = "Watch an application through a Kubernetes deploy.\n\ncommands:\n  (none)      Open the dashboard.\n"
    listing = "".join(f"  {name:<12}{command.summary}\n" for name, command in COMMANDS.items())
    return _parser("dashboard", "kdtui", "%(prog)s [COMMAND] [TARGET…] [options]", Command(about + listing, _dashboard))


def _command_parser(name: str) -> ArgumentParser:
    return _parser(name, f"kdtui {name}", "%(prog)s [TARGET…] [options]", COMMANDS[name])


def _parser(name: str, program: str, usage: str, command: Command) -> ArgumentParser:
    parser = _Parser(
        prog=program,
        usage=usage,
        description=command.summary,
        epilog=f"{_TARGETS}\n{_EXIT_CODES}",
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,  # Or a new flag could break a script that abbreviates an old one.
    )
    parser.set_defaults(command=name)
    command.add_arguments(parser)
    _cluster_flags(parser)
    return parser
