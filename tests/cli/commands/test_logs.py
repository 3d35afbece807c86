import json
import subprocess
import sys
from datetime import datetime, timedelta

import pytest

from kdtui.cli.arguments import parse
from tests.support.command import kdtui


def logs(*flags, environment=None):
    return kdtui("logs", "--demo", "--no-follow", *flags, environment=environment)


def records(*flags, environment=None):
    return [json.loads(line) for line in logs("-o", "json", *flags, environment=environment).stdout.splitlines()]


@pytest.mark.parametrize("places", [1, 500])
def test_without_following_containers_are_merged_by_time(places):
    found = records("--max-log-requests", places)
    times = [record["time"] for record in found]
    assert len({record["pod"] for record in found}) > 2
    assert times == sorted(times)


def test_excluded_pods_are_left_out_and_leaving_out_all_is_explained():
    assert {record["spec"] for record in records("deploy/web", "sts/db", "--exclude-pod", "^web")} == {"db"}
    done = logs("--exclude-pod", ".")
    assert (done.returncode, done.stdout, "leaves out every pod" in done.stderr) == (1, "", True)


@pytest.mark.parametrize(("zone", "hours"), [("Asia/Tokyo", 9), ("Local", -3), ("UTC", 0)])
def test_times_are_in_the_zone(zone, hours):
    [record] = records("sts/db", "--timezone", zone, environment={"TZ": "XXX+3"})
    assert datetime.fromisoformat(record["time"]).utcoffset() == timedelta(hours=hours)


@pytest.mark.parametrize(
    ("flags", "is_marked"),
    [("--color always", True), ("", False), ("--color always -o raw", False), ("--color always -o json", False)],
)
def test_highlights_need_colour_and_never_touch_data(flags, is_marked):
    output = logs("sts/db", "-H", ".", *flags.split()).stdout
    assert (bool(output), "[7m" in output) == (True, is_marked)


def test_a_level_leaves_lesser_records_out():
    assert 0 < len(records("deploy/worker", "--level", "ERROR")) < len(records("deploy/worker"))


@pytest.mark.parametrize(
    ("flags", "sentence"),
    [
        ("--around 2", "needs -i or --level"),
        ("--around -1 -i x", "takes 0 to 1,000"),
        ("--timezone ../x", "no time zone"),
        ("-H (", "not a regular expression"),
    ],
)
def test_bad_values_are_exit_2(flags, sentence):
    done = logs(*flags.split())
    assert (done.returncode, sentence in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("flags", "name", "nearest"),
    [
        ("--template {{.Message}}", "--template", "-o json"),
        ("-o ppextjson", "ppextjson", "-o json"),
        ("--init-containers=false", "--init-containers", "-E"),
        ("-d deploy/web", "-d", "--color"),
        ("--timestamps=short", "--timestamps=short", "--timezone"),
        ("--token=hunter2", "--token", "--kubeconfig"),
    ],
)
def test_a_flag_that_only_stern_has_is_refused_by_name(flags, name, nearest, capsys):
    with pytest.raises(SystemExit, match="2"):
        parse(["logs", *flags.split()])
    said = capsys.readouterr().err
    assert (f"{name} is a" in said, nearest in said, "hunter2" in said) == (True, True, False)


def test_sterns_spellings_of_the_defaults_are_taken():
    arguments = parse(["logs", "-o", "default", "--timestamps=default"])
    assert (arguments.output, arguments.timestamps) == ("text", True)


def test_refused_flags_are_neither_in_the_help_nor_completed(tmp_path):
    answer = tmp_path / "answer"
    asking = {"_ARGCOMPLETE": "1", "COMP_LINE": "kdtui logs --t", "COMP_POINT": "14"}
    kdtui(environment=asking | {"_ARGCOMPLETE_STDOUT_FILENAME": str(answer)})
    assert sorted(answer.read_text().split()) == ["--tail", "--timestamps", "--timezone"]
    assert "--template" not in kdtui("logs", "--help").stdout


def test_among_several_namespaces_each_line_names_its_own():
    [record] = records("sts/db")
    namespace = record["namespace"]
    alone = logs("sts/db", "-n", namespace)
    several = logs("sts/db", "-n", f"other,{namespace}")
    assert alone.stdout.startswith(f"{record['pod']} {record['container']} ready")
    assert (several.returncode, several.stdout) == (0, f"{namespace} {alone.stdout}")


@pytest.mark.parametrize(
    ("flags", "advice"),
    [([], "more than 2 containers on node node-1"), (["--max-log-requests", "4"], "Following 4 of")],
)
def test_a_nodes_limit_is_said_and_a_limit_of_ones_own_takes_its_place(flags, advice):
    with_a_small_limit = "import kdtui.model.logs.lines as logs; logs.MOST_ON_A_NODE = 2; import kdtui.__main__"
    command = [sys.executable, "-c", with_a_small_limit, "logs", "--demo", *flags]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert advice in next(line for line in process.stderr if "Following" in line)
        finally:
            process.kill()
