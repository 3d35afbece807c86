"""The flags that only `logs` has. Like `arguments`, it imports next to nothing."""

from argparse import OPTIONAL, SUPPRESS, Action, ArgumentParser, ArgumentTypeError, Namespace

_USE_JSON = "use -o json, and shape it with jq"

# What to do instead, and the flags that it stands in for.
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


def add_log_flags(parser: ArgumentParser) -> None:
    outputs = ["text", "json", "raw"]
    parser.add_argument("-o", "--output", type=_output_name, choices=outputs, default="text", help="default: text")
    parser.add_argument("--color", choices=["auto", "always", "never"], default="auto", help="default: auto")
    parser.add_argument("-f", "--follow", action="store_true", default=True, help="the default")
    parser.add_argument("--no-follow", dest="follow", action="store_false", help="what is there now, by time")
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
    text = "only records of this level or a graver one, with their traces"
    parser.add_argument("--level", type=_level_name, choices=levels, help=text)
    text = "also this many lines before and after what -i or --level selects"
    parser.add_argument("--around", type=int, default=0, metavar="N", help=text)
    parser.add_argument("--only-log-lines", action="store_true", help="no restarts, warnings or rollouts on stderr")
    text = "pods at once; default: 500, and 50 containers on a node"
    parser.add_argument("--max-log-requests", type=int, metavar="N", help=text)
    _add_stern_flags(parser)


def _level_name(word: str) -> str:
    name = word.lower()
    return "warn" if name == "warning" else name


# stern's spellings. Those that `logs` lacks are refused by name. None shows in `--help` or in completion.


class _Refusal(Action):
    def __call__(self, parser: ArgumentParser, namespace: Namespace, values: object, flag: str | None = None) -> None:
        parser.error(f"{flag} is a flag of stern's that kdtui logs lacks: {self.const}")


def _add_stern_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--timestamps=default", dest="timestamps", action="store_true", help=SUPPRESS)
    for advice, flags in _INSTEAD.items():
        parser.add_argument(*flags, action=_Refusal, nargs=OPTIONAL, const=advice, default=SUPPRESS, help=SUPPRESS)


def _output_name(word: str) -> str:
    if word in ("extjson", "ppextjson"):
        raise ArgumentTypeError(f"{word} is an output of stern's that kdtui logs lacks: {_USE_JSON}")
    return "text" if word == "default" else word
