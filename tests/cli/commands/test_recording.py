"""--record and --replay, as a script uses them."""

import codecs
import gzip
import io
import json
import re
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from kdtui.cluster.recording import records
from tests.support.command import Command, kdtui

DOCS = Path(__file__).parents[3] / "docs"
VERSION_1 = Path(__file__).with_name("recording-version-1.jsonl.gz")
NO_CLUSTER = {"KUBECONFIG": "/nowhere"}


def replay(*words, file=VERSION_1):
    return kdtui(*words, "--replay", file, environment=NO_CLUSTER)


def test_a_snapshot_tells_the_same_story_with_no_cluster_and_has_the_logs():
    live = kdtui("why", "--demo", "deploy/worker", "--record", "snapshot")
    again = replay("why", file="snapshot")
    assert (again.returncode, again.stdout, again.stderr) == (1, live.stdout, "")
    assert "msg=consuming" in replay("logs", file="snapshot").stdout
    assert "panic: queue unreachable" in replay("logs", "--previous", file="snapshot").stdout


def test_an_apply_that_does_not_wait_records_what_it_left():
    Path("app.yaml").write_text("{apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly}, spec: {}}")
    assert kdtui("apply", "--demo", "-f", "app.yaml", "--record", "applied").returncode == 0
    assert "✓ CronJob/nightly" in replay("tree", file="applied").stdout


def test_a_refused_apply_is_told_by_every_replay():
    known = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"
    unknown = "{apiVersion: x.io/v1, kind: Odd, metadata: {name: b}}"
    Path("app.yaml").write_text(f"{known}\n---\n{unknown}")
    assert kdtui("apply", "--demo", "-f", "app.yaml", "--record", "refused").returncode
    assert re.search(r"At \S+, Odd/b was not applied: .*Odd", replay("why", file="refused").stderr)
    assert (
        "ConfigMap/a: applied with 1 more: 1 created, 1 failed"
        in gzip.decompress(Path("refused").read_bytes()).decode()
    )


def test_a_log_that_was_not_recorded_is_not_taken_for_an_empty_one():
    kdtui("why", "--demo", "deploy/web", "--record", "snapshot")
    assert replay("logs", "deploy/web", file="snapshot").stderr == ""
    lines = gzip.decompress(Path("snapshot").read_bytes()).splitlines(keepends=True)
    others = [line for line in lines if json.loads(line).get("type") not in ("pod", "log", "log-read")]
    Path("no-logs").write_bytes(gzip.compress(b"".join(others)))
    for flags in ([], ["--previous"]):
        said = replay("logs", "deploy/web", *flags, file="no-logs").stderr
        assert said == "kdtui: The recording has no lines of web: none came, or none were read.\n"


def test_a_recording_keeps_only_what_its_specs_use_and_does_not_call_the_rest_missing():
    kdtui("why", "--demo", "deploy/web", "--record", "snapshot")
    assert b"worker" not in gzip.decompress(Path("snapshot").read_bytes())
    for command in ("logs", "tree"):
        done = replay(command, "deploy/worker", file="snapshot")
        assert (done.returncode, "only what its specs used" in done.stderr) == (2, True)


def test_a_file_that_is_cut_short_says_so():
    Path("half").write_bytes(VERSION_1.read_bytes()[:-20])
    assert ("is cut short" in replay("tree", file="half").stderr, replay("tree").stderr) == (True, "")


def test_a_stale_moment_is_no_all_clear():
    outage = {
        "type": "connection",
        "time": 1,
        "context": "admin",
        "problem": "No answer.",
        "since": "2026-03-14T12:00:00Z",
    }
    Path("stale").write_bytes(VERSION_1.read_bytes() + gzip.compress(f"{json.dumps(outage)}\n".encode()))
    done = replay("why", file="stale")
    assert (done.returncode, done.stdout, "was stale since 12:00:00: No answer." in done.stderr) == (3, "", True)


def test_it_opens_after_kill_9():
    with Command(["events", "--demo", "--record", "cut"]) as command:
        command.until(lambda: Path("cut").exists() and "Running" in replay("tree", file="cut").stdout)
    assert "Deployment/web" in replay("tree", file="cut").stdout


def test_it_has_every_printed_line_after_sigterm():
    with Command(["logs", "--demo", "deploy/web", "-o", "raw", "--record", "ended"]) as command:
        command.until(lambda: command.lines)
        command.process.terminate()
        assert command.exit_code() == -signal.SIGTERM
        assert set(command.lines) <= set(replay("logs", "-o", "raw", file="ended").stdout.splitlines())


def test_where_the_file_exists_the_run_is_recorded_under_the_next_name():
    Path("mine").write_text("mine")
    done = kdtui("tree", "--demo", "--record", "mine")
    assert (done.returncode, Path("mine").read_text()) == (0, "mine")
    assert done.stderr == "kdtui: mine exists, so this run is recorded to mine-2.\n"
    assert "Deployment/web" in replay("tree", file="mine-2").stdout


def zipped(**members):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


PACKED = VERSION_1.read_bytes()
UNPACKED = gzip.decompress(PACKED)


@pytest.mark.parametrize(
    ("content", "notice"),
    [
        pytest.param(PACKED, "", id="as it was"),
        pytest.param(UNPACKED, "", id="unpacked"),
        pytest.param(codecs.BOM_UTF8 + UNPACKED.replace(b"\n", b"\r\n").strip(), "", id="saved by an editor"),
        pytest.param(zipped(notes=b"hello", deploy=PACKED), "", id="an artefact"),
        pytest.param(zipped(first=PACKED, second=UNPACKED), "this is the latest", id="an artefact with two"),
        pytest.param(PACKED + b"Job finished\n", "other text", id="with text after it"),
        pytest.param(UNPACKED + b"Job finished", "other text", id="unpacked, with text after it"),
    ],
)
def test_it_opens_as_it_arrives_from_a_file_and_from_a_pipe(content, notice):
    Path("arrived").write_bytes(content)
    piped = subprocess.run(
        [sys.executable, "-m", "kdtui", "tree", "--replay", "-"], input=content, capture_output=True, check=True
    )
    done = replay("tree", file="arrived")
    assert (done.stdout, piped.stdout.decode()) == (replay("tree").stdout,) * 2
    assert notice in done.stderr if notice else not done.stderr


def test_why_points_to_the_failures_and_history_has_what_the_cluster_had_forgotten_by_the_end():
    told = json.loads(replay("why", "-o", "json").stdout)
    crash = next(each for each in told["recordedFailures"] if "PAYMENT_ADDR is not set" in each["message"])
    assert replay("why", "--at", crash["at"]).returncode == 1
    assert re.search(r"revision 2.*\n.*panic: PAYMENT_ADDR.*×\d(.*\n)+.*revision 3", replay("history").stdout)


def test_version_1_opens_whole():
    """It is of a bad deploy on a real cluster, which was rolled back."""
    failing = replay("why", "--at", "10s")
    assert failing.returncode == 1
    assert "exits 2: panic: PAYMENT_ADDR is not set" in failing.stdout
    assert "changed since revision 1: env PAYMENT_ADDR → PAYMENT_ADRR" in failing.stdout
    assert replay("why").returncode == 0
    revisions = json.loads(replay("history", "deploy/pay", "-o", "json").stdout)["revisions"]
    assert [(each["revision"], each["worked"]) for each in revisions] == [(3, True), (2, False)]
    types = {json.loads(line)["type"] for line in replay("events", "-o", "json").stdout.splitlines()}
    assert types >= {"synced", "restart", "warning", "rollout", "change", "pod-added"}
    assert {"serving", "panic: PAYMENT_ADDR is not set"} <= set(replay("logs", "-o", "raw").stdout.splitlines())


def test_a_history_says_that_the_current_revision_fails_and_whose_age_a_reused_one_has():
    assert re.search(r"^2 +current, failing +9s ", replay("history", "deploy/pay", "--at", "10s").stdout, re.M)
    assert re.search(r"^3 +current +23s \(as 1\) ", replay("history", "deploy/pay").stdout, re.M)


def test_a_moment_is_a_time_or_an_offset():
    start = re.search(r"runs from (\S+) to", replay("tree", "--at", "1h").stderr)[1]
    assert "revision 1" in replay("tree", "--at", start).stdout
    assert "revision 2" not in replay("tree", "--at", "0").stdout


@pytest.mark.parametrize(
    ("words", "refusal"),
    [
        (["wait"], "wait cannot use --replay"),
        (["forward", "deploy/pay", "80"], "forward cannot use --replay"),
        (["apply", "-f", "."], "apply cannot use --replay"),
        (["tree", "--record", "x"], "A replay cannot be recorded"),
        (["tree", "--at", "noon"], '--at cannot read "noon"'),
        (["tree", "--at", "2020-01-01T00:00:00Z"], "is outside the recording"),
    ],
)
def test_what_a_replay_refuses(words, refusal):
    done = replay(*words)
    assert (done.returncode, refusal in done.stderr) == (2, True), done.stderr


def test_the_format_is_that_documented():
    rows = re.findall(
        r"^\| `([a-z-]+)` \| [^|]+ \|(.*)\|$", (DOCS / "reference/recordings.md").read_text(), re.MULTILINE
    )
    documented = {name: fields.replace("`", "").split() for name, fields in rows if name != "type"}
    fields = {each.__struct_config__.tag: each.__struct_encode_fields__ for each in records.Record.__args__}
    assert documented == {
        name: [one for one in each if one not in ("time", "context")] for name, each in fields.items()
    }
