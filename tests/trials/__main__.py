"""`make trials` runs 200 deploys and 100 rollbacks from fresh seeds.

`ARGS="--first 7 --count 1 --rollbacks 0"` runs one deploy again, and `--count 0 --rollbacks 1` one rollback.
"""

import argparse
import random
import statistics
import sys
import tempfile
from itertools import islice
from pathlib import Path

from tests.support.kube import connect
from tests.trials.rollbacks import RollbackTrial, rollback_scenes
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


def row_of_rollbacks(deployer, rollbacks):
    own = [each for each in rollbacks if each.scene.deployer == deployer]
    promised, doubted = [each for each in own if each.is_promised], [each for each in own if each.is_doubted]
    commands = [each.command_works for each in own if each.command_works is not None]
    cells = [
        deployer,
        f"{sum(each.works for each in promised)} of {len(promised)}",
        f"{sum(each.works for each in doubted)} of {len(doubted)}",
        str(sum(each.is_refused for each in own)),
        f"{sum(commands)} of {len(commands)}" if commands else "",
    ]
    return f"| {' | '.join(cells)} |"


def line_of_rollback(rollback):
    sayings = {"ready again": rollback.is_promised, "doubted": rollback.is_doubted, "refused": rollback.is_refused}
    said = next((words for words, is_said in sayings.items() if is_said), "silent")
    truth = f"{'works' if rollback.works else 'fails'}{' WRONG' if rollback.is_wrong else ''}"
    return f"{rollback.scene.seed} rollback {truth} | kdtui {said} | {rollback.scene}"


parser = argparse.ArgumentParser(prog="make trials")
parser.add_argument("--first", type=int, default=random.randrange(10**6), help="the first seed; default: a fresh one")
parser.add_argument("--count", type=int, default=200, help="of deploys")
parser.add_argument("--rollbacks", type=int, default=100)
parser.add_argument("--at-once", type=int, default=30)
parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for each trial's manifests and what its tools printed")
arguments = parser.parse_args()
scenes = [scene_of(seed) for seed in range(arguments.first, arguments.first + arguments.count)]
to_roll_back = list(islice(rollback_scenes(arguments.first + arguments.count), arguments.rollbacks))
outcomes, rollbacks = [], []
with connect("local") as cluster, tempfile.TemporaryDirectory() as scratch:
    folder = (arguments.keep or Path(scratch)).resolve()
    for outcome in run_trials(cluster, scenes, folder, arguments.at_once):
        outcomes.append(outcome)
        print(line_of(outcome), flush=True)
        if outcome.is_wrong():
            print(outcome.verdicts["kdtui"].output, flush=True)
    for rollback in run_trials(cluster, to_roll_back, folder, arguments.at_once, RollbackTrial):
        rollbacks.append(rollback)
        print(line_of_rollback(rollback), flush=True)
        if rollback.is_wrong:
            print(rollback.output, flush=True)
print("\n| Tool | False reds | False greens | Seconds to a true green | Seconds to a true red |\n|---|---|---|---|---|")
print("\n".join(row_of(tool, outcomes) for tool in TOOLS))
print("\nSeconds are the median and the 90th percentile.")
print("\n| Deployer | Works, if called ready again | Works, if doubted | Refused | helm rollback works |")
print("|---|---|---|---|---|")
print("\n".join(row_of_rollbacks(deployer, rollbacks) for deployer in ("kdtui", "kubectl", "helm")))
sys.exit(any(outcome.is_wrong() for outcome in outcomes) or any(rollback.is_wrong for rollback in rollbacks))
