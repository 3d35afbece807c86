"""stern's spellings. Those that `logs` lacks are refused by name. None shows in `--help` or in completion."""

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


class _Refusal(Action):
    def __call__(self, parser: ArgumentParser, namespace: Namespace, values: object, flag: str | None = None) -> None:
        parser.error(f"{flag} is a flag of stern's that kdtui logs lacks: {self.const}")


def add_stern_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--timestamps=default", dest="timestamps", action="store_true", help=SUPPRESS)
    for advice, flags in _INSTEAD.items():
        parser.add_argument(*flags, action=_Refusal, nargs=OPTIONAL, const=advice, default=SUPPRESS, help=SUPPRESS)


def output_name(word: str) -> str:
    if word in ("extjson", "ppextjson"):
        raise ArgumentTypeError(f"{word} is an output of stern's that kdtui logs lacks: {_USE_JSON}")
    return "text" if word == "default" else word
