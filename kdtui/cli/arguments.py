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
  With no target, each top-level workload of the namespace is one.
"""
_EXIT_CODES = """\
exit codes:
  0 done · 1 the workload failed or is missing · 2 bad usage, config or manifest
  3 cluster unreachable or access refused · 124 timed out
"""


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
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
    group.add_argument("--demo", action="store_true", help="use a made-up cluster in memory")


def _target_flags(parser: ArgumentParser) -> None:
    parser.add_argument("targets", nargs="*", metavar="TARGET", help="see below")
    parser.add_argument("-l", "--selector", action="append", default=[], help="pods by label; repeatable")
    parser.add_argument("--match", metavar="REGEX", action="append", default=[], help="pods by name; repeatable")


def _output_flag(parser: ArgumentParser, *more: str) -> None:
    parser.add_argument("-o", "--output", choices=["text", "json", *more], default="text", help="default: text")


def _dashboard(parser: ArgumentParser) -> None:
    _target_flags(parser)
    parser.add_argument("--version", action="version", version=f"kdtui {__version__}")


def _report(parser: ArgumentParser) -> None:
    _target_flags(parser)
    _output_flag(parser)


def _logs(parser: ArgumentParser) -> None:
    _target_flags(parser)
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


COMMANDS: dict[str, tuple[str, Callable[[ArgumentParser], None]]] = {
    "tree": ("Print the trees once.", _report),
    "logs": ("Print merged logs that follow pods as they come and go.", _logs),
    "events": ("Print one line for each change.", _report),
}


def parser_for(command: str | None) -> ArgumentParser:
    """None is the dashboard."""
    listing = "".join(f"  {name:<9}{summary}\n" for name, (summary, _) in COMMANDS.items())
    about = f"Watch an application through a Kubernetes deploy.\n\ncommands:\n  (none)   Open the dashboard.\n{listing}"
    summary, add_flags = COMMANDS[command] if command else (about, _dashboard)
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
