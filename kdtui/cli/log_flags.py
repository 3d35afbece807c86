"""The flags that only `logs` has. Like `arguments`, it imports next to nothing."""

from argparse import ArgumentParser


def add_log_flags(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", choices=["text", "json", "raw"], default="text", help="default: text")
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
