"""`make trials` runs 200 fresh seeds. `make trials ARGS="--first 7 --count 1"` runs one of them again."""

import argparse
import random
import statistics
import sys
import tempfile
from pathlib import Path

from tests.support.kube import connect
from tests.trials.scenes import scene_of
from tests.trials.trial import TOOLS, run_trials


def row_of(tool, outcomes):
    good = [outcome.verdicts[tool] for outcome in outcomes if outcome.works]
    bad = [outcome.verdicts[tool] for outcome in outcomes if not outcome.works]
    greens = [verdict.seconds for verdict in good if verdict.is_green]
    reds = [verdict.seconds for verdict in bad if not verdict.is_green]
    wrong = f"{len(good) - len(greens)} of {len(good)} | {len(bad) - len(reds)} of {len(bad)}"
    return f"| {tool} | {wrong} | {spread_of(greens)} | {spread_of(reds)} |"


def spread_of(seconds):
    if len(seconds) < 2:
        return ", ".join(f"{each:.0f}" for each in seconds)
    return f"{statistics.median(seconds):.0f}, {statistics.quantiles(seconds, n=10, method='inclusive')[-1]:.0f}"


def line_of(outcome):
    cells = [f"{outcome.scene.seed} {'works' if outcome.works else 'fails'}"]
    for tool, verdict in outcome.verdicts.items():
        colour = "green" if verdict.is_green else "red"
        remark = " WRONG" if outcome.is_wrong(tool) else ""
        cells.append(f"{tool.split()[0]} {colour} {verdict.seconds:.0f}s{remark}")
    return " | ".join([*cells, str(outcome.scene)])


parser = argparse.ArgumentParser(prog="make trials")
parser.add_argument("--first", type=int, default=random.randrange(10**6), help="the first seed; default: a fresh one")
parser.add_argument("--count", type=int, default=200)
parser.add_argument("--at-once", type=int, default=30)
parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for each trial's manifests and what its tools printed")
arguments = parser.parse_args()
scenes = [scene_of(seed) for seed in range(arguments.first, arguments.first + arguments.count)]
outcomes = []
with connect("local") as cluster, tempfile.TemporaryDirectory() as scratch:
    for outcome in run_trials(cluster, scenes, (arguments.keep or Path(scratch)).resolve(), arguments.at_once):
        outcomes.append(outcome)
        print(line_of(outcome), flush=True)
        if outcome.is_wrong():
            print(outcome.verdicts["kdtui"].output, flush=True)
print("\n| Tool | False reds | False greens | Seconds to a true green | Seconds to a true red |\n|---|---|---|---|---|")
print("\n".join(row_of(tool, outcomes) for tool in TOOLS))
print("\nSeconds are the median and the 90th percentile.")
sys.exit(any(outcome.is_wrong() for outcome in outcomes))
