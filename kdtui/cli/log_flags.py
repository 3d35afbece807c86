"""The flags that only `logs` has. Like `arguments`, it imports next to nothing."""

from argparse import ArgumentParser

from kdtui.cli.stern_flags import add_stern_flags, output_name


def add_log_flags(parser: ArgumentParser) -> None:
    outputs = ["text", "json", "raw"]
    parser.add_argument("-o", "--output", type=output_name, choices=outputs, default="text", help="default: text")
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
    add_stern_flags(parser)


def _level_name(word: str) -> str:
    name = word.lower()
    return "warn" if name == "warning" else name
