"""The command line. It imports only argparse, so that `--help` is instant."""

from argparse import REMAINDER, ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable, Sequence
from typing import NoReturn

from kdtui import __version__

_TARGETS = """\
targets:
  KIND/NAME        any kind, by kubectl's names: deploy/web, sts/db, svc/web
  -l SELECTOR      pods by label
  --match REGEX    pods by name
  -f PATH          the objects in a file, a folder, or - for standard input
  NAME             a saved spec
  With no target: the saved specs, then each top-level workload that they do not cover.
"""
_EXIT_CODES = """\
exit codes:
  0 done · 1 the workload failed or is missing · 2 bad usage, config or manifest
  3 cluster unreachable or access refused · 124 timed out
"""


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        if message.startswith("unrecognized") and message.endswith((".yaml", ".yml", ".json")):
            message += "; each file needs its own -f, or name their folder"
        self.exit(2, f"kdtui: {message}. See {self.prog} --help.\n")


def _cluster_flags(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("cluster")
    scope = group.add_mutually_exclusive_group()
    scope.add_argument("-n", "--namespace", help="default: the context's")
    scope.add_argument("-A", "--all-namespaces", action="store_true", help="every namespace")
    group.add_argument("--context", help="default: the kubeconfig's current one")
    group.add_argument("--kubeconfig", metavar="PATH", help="default: $KUBECONFIG, then ~/.kube/config")
    group.add_argument("--as", dest="as_user", metavar="USER", default="", help="act as another user")
    group.add_argument("--as-group", metavar="GROUP", action="append", default=[], help="with --as; repeatable")
    group.add_argument("--config", metavar="PATH", help="the one config file to use")
    group.add_argument("--readonly", action="store_true", help="turn applying off")
    group.add_argument("--debug", action="store_true", help="write a diagnostic log, and say where")
    offline = group.add_mutually_exclusive_group()
    offline.add_argument("--demo", action="store_true", help="use a made-up cluster in memory")
    offline.add_argument("--local", action="store_true", help="the -f files are the cluster; connect to none")


def _file_flag(parser: ArgumentParser, *short: str, required: bool = False) -> None:
    text = "manifests: a file, a folder, or - for standard input; repeatable"
    parser.add_argument(*short, "--filename", metavar="PATH", action="append", default=[], required=required, help=text)


def _address_flag(parser: ArgumentParser) -> None:
    text = "where forwards listen, with commas between; default: localhost"
    parser.add_argument("--address", type=lambda value: value.split(","), action="extend", default=[], help=text)


def _target_flags(parser: ArgumentParser, *, short_file_flags: Sequence[str] = ("-f",)) -> None:
    _file_flag(parser, *short_file_flags)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help="see below")
    parser.add_argument("-l", "--selector", action="append", default=[], help="pods by label; repeatable")
    parser.add_argument("--match", metavar="REGEX", action="append", default=[], help="pods by name; repeatable")


def _output_flag(parser: ArgumentParser, *more: str) -> None:
    parser.add_argument("-o", "--output", choices=["text", "json", *more], default="text", help="default: text")


def _dashboard(parser: ArgumentParser) -> None:
    _target_flags(parser)
    _address_flag(parser)
    parser.add_argument("--version", action="version", version=f"kdtui {__version__}")


def _report(parser: ArgumentParser) -> None:
    _target_flags(parser)
    _output_flag(parser)


def _logs(parser: ArgumentParser) -> None:
    _target_flags(parser, short_file_flags=())  # As in kubectl logs, -f is follow.
    _output_flag(parser, "raw")
    parser.add_argument("-f", "--follow", action="store_true", default=True, help="the default")
    parser.add_argument("--no-follow", dest="follow", action="store_false", help="end after what is there now")
    parser.add_argument("--tail", type=int, default=-1, metavar="N", help="lines of history; default: -1, all")
    parser.add_argument("-s", "--since", metavar="DURATION", help="history no older than this, such as 5m")
    parser.add_argument("-p", "--previous", action="store_true", help="each container's previous run, then end")
    parser.add_argument("-t", "--timestamps", action="store_true", help="show each line's time, in UTC")
    for short, name, text in (
        ("-c", "--container", "only containers that match"),
        ("-E", "--exclude-container", "no containers that match"),
        ("-i", "--include", "only lines that match"),
        ("-e", "--exclude", "no lines that match"),
    ):
        parser.add_argument(short, name, metavar="REGEX", action="append", default=[], help=f"{text}; repeatable")
    parser.add_argument("--only-log-lines", action="store_true", help="no restarts, warnings or rollouts on stderr")
    parser.add_argument("--max-log-requests", type=int, default=500, metavar="N", help="pods at once; default: 500")


def _patience_flags(parser: ArgumentParser) -> None:
    for name, default, text in (
        ("--timeout", "5m", "give up after this; 0 checks once"),
        ("--settle", "5s", "how long a workload must stay ready"),
        ("--patience", "15s", "how long a pod may be unable to start"),
    ):
        parser.add_argument(name, metavar="DURATION", default=default, help=f"{text}; default: {default}")
    parser.add_argument("--crashes", type=int, default=3, metavar="N", help="this many are a crash loop; default: 3")


def _wait(parser: ArgumentParser) -> None:
    _target_flags(parser)
    goals = ["ready", "deleted", "terminated"]
    parser.add_argument("--for", dest="goal", choices=goals, default="ready", help="default: ready")
    parser.add_argument("-c", "--container", metavar="NAME", default="", help="with --for terminated: only this one")
    _patience_flags(parser)


def _forward(parser: ArgumentParser) -> None:
    _target_flags(parser)
    _address_flag(parser)
    parser.usage = "%(prog)s TARGET [LOCAL]:REMOTE… [options]"


def _apply(parser: ArgumentParser) -> None:
    _file_flag(parser, "-f", required=True)
    parser.add_argument("--dry-run", action="store_true", help="have the server check it, and change nothing")
    parser.add_argument("--force-conflicts", action="store_true", help="take over fields that another manager owns")
    parser.add_argument("--wait", action="store_true", help="then go on as kdtui wait")
    _patience_flags(parser)
    parser.set_defaults(targets=[], selector=[], match=[], goal="ready", container="")
    parser.usage, parser.epilog = "%(prog)s -f PATH [-f PATH…] [options]", _EXIT_CODES


def _config(parser: ArgumentParser) -> None:
    parser.add_argument("question", choices=["path", "check"], help="where the config is, or whether it is valid")
    parser.usage, parser.epilog = "%(prog)s path|check [options]", _EXIT_CODES


def _completion(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=["bash", "zsh", "fish"])
    parser.usage, parser.epilog = "source <(%(prog)s bash|zsh), or: %(prog)s fish | source", None


COMMANDS: dict[str, tuple[str, Callable[[ArgumentParser], None]]] = {
    "tree": ("Print the trees once.", _report),
    "logs": ("Print merged logs that follow pods as they come and go.", _logs),
    "events": ("Print one line for each change.", _report),
    "wait": ("Wait until the targets are ready, deleted or terminated, and explain a failure.", _wait),
    "forward": ("Forward local ports to a ready pod, through redeploys.", _forward),
    "apply": ("Apply manifests on the server's side.", _apply),
    "config": ("Say where the config is, or whether it is valid.", _config),
    "completion": ("Print a script that completes commands and flags in a shell.", _completion),
}


def parser_for(command: str | None) -> ArgumentParser:
    """None is the dashboard."""
    listing = "".join(f"  {name:<12}{summary}\n" for name, (summary, _) in COMMANDS.items())
    about = "Watch an application through a Kubernetes deploy.\n\ncommands:\n  (none)      Open the dashboard.\n"
    summary, add_flags = COMMANDS[command] if command else (about + listing, _dashboard)
    parser = _Parser(
        prog=f"kdtui {command}" if command else "kdtui",
        usage=f"%(prog)s {'' if command else '[COMMAND] '}[TARGET…] [options]",
        description=summary,
        epilog=f"{_TARGETS}\n{_EXIT_CODES}",
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,  # Or a new flag could break a script that abbreviates an old one.
    )
    add_flags(parser)
    _cluster_flags(parser)
    parser.set_defaults(command=command or "dashboard")
    return parser


def parse(words: Sequence[str]) -> Namespace:
    """As with kubectl, the cluster's flags may stand before the command."""
    scout = _Parser(prog="kdtui", add_help=False, allow_abbrev=False)
    _cluster_flags(scout)
    scout.add_argument("rest", nargs=REMAINDER)
    found, unknown = scout.parse_known_args(words)
    if unknown or not found.rest or found.rest[0] not in COMMANDS:
        return parser_for(None).parse_intermixed_args(words)
    return parser_for(found.rest[0]).parse_intermixed_args([*words[: -len(found.rest)], *found.rest[1:]])
