"""`make trials` runs 200 deploys, 100 rollbacks and 140 soaks from fresh seeds.

`ARGS="--first 7 --count 1"` runs one deploy again. Once one of the four numbers is given, the others are 0.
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
from tests.trials.soaks import SERVERS, SoakTrial, soak_scene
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


def line_of_soak(soak):
    remark = " FALSE ALARM" if soak.is_false_alarm else " MISSED" if soak.is_missed else ""
    return f"{soak.scene.seed} soak {'red' if soak.reads_worse else 'green'} {soak.seconds:.0f}s{remark} | {soak.scene}"


def row_of_soaks(server, soaks):
    same = [each for each in soaks if each.scene.server == server and not each.scene.is_worse]
    worse = [each for each in soaks if each.scene.server == server and each.scene.is_worse]
    alarms, caught = sum(each.is_false_alarm for each in same), sum(not each.is_missed for each in worse)
    seconds = spread_of([each.seconds for each in worse if each.reads_worse])
    return f"| {server} | {alarms} of {len(same)} | {caught} of {len(worse)} | {seconds} |"


SIZES = {"count": 200, "rollbacks": 100, "same": 100, "worse": 40}
parser = argparse.ArgumentParser(prog="make trials")
parser.add_argument("--first", type=int, default=random.randrange(10**6), help="the first seed; default: a fresh one")
parser.add_argument("--count", type=int, help="of deploys")
parser.add_argument("--rollbacks", type=int)
parser.add_argument("--same", type=int, help="soaks of a revision that is no worse")
parser.add_argument("--worse", type=int, help="soaks of a revision with a new error")
parser.add_argument("--at-once", type=int, default=30)
parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for each trial's manifests and what its tools printed")
arguments = parser.parse_args()
is_partial = any(getattr(arguments, name) is not None for name in SIZES)
for name, size in SIZES.items():
    setattr(arguments, name, (getattr(arguments, name) or 0) if is_partial else size)
scenes = [scene_of(seed) for seed in range(arguments.first, arguments.first + arguments.count)]
to_roll_back = list(islice(rollback_scenes(arguments.first + arguments.count), arguments.rollbacks))
seeds_of_soaks = range(arguments.first, arguments.first + arguments.same + arguments.worse)
to_soak = [soak_scene(seed, is_worse=place >= arguments.same) for place, seed in enumerate(seeds_of_soaks)]
outcomes, rollbacks, soaks = [], [], []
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
    # Servers under traffic load the machine more than pods that wait.
    for soak in run_trials(cluster, to_soak, folder, max(1, arguments.at_once * 2 // 3), SoakTrial):
        soaks.append(soak)
        print(line_of_soak(soak), flush=True)
        if soak.is_false_alarm or soak.is_missed:
            print(soak.output, flush=True)
if outcomes:
    print("\n| Tool | False reds | False greens | Seconds to a true green | Seconds to a true red |")
    print("|---|---|---|---|---|")
    print("\n".join(row_of(tool, outcomes) for tool in TOOLS))
if rollbacks:
    print("\n| Deployer | Works, if called ready again | Works, if doubted | Refused | helm rollback works |")
    print("|---|---|---|---|---|")
    print("\n".join(row_of_rollbacks(deployer, rollbacks) for deployer in ("kdtui", "kubectl", "helm")))
if soaks:
    print("\n| Server | False alarms | Caught within a minute | Seconds to catch it |\n|---|---|---|---|")
    print("\n".join(row_of_soaks(server, soaks) for server in SERVERS))
print("\nSeconds are the median and the 90th percentile.")
# A test by counts cannot be right every time, so one false alarm in a hundred is allowed.
has_failed_a_soak = sum(soak.is_false_alarm for soak in soaks) > arguments.same // 100 or any(
    soak.is_missed for soak in soaks
)
sys.exit(
    has_failed_a_soak
    or any(outcome.is_wrong() for outcome in outcomes)
    or any(rollback.is_wrong for rollback in rollbacks)
)
