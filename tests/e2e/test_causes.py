"""Each cause is made to happen on the real cluster, all at once. Its twin, in which all is well, is next door."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import pytest

from tests.e2e.cause_scene import IDLE, Scene, define_custom_kinds
from tests.e2e.cause_table import CAUSES
from tests.support.command import Command
from tests.support.kube import Kube

SECONDS_TO_SHOW = 150  # It ends a broken test, and times nothing.
# A test's own limit would end the fixtures before they could say which cause was not named.
pytestmark = pytest.mark.timeout(3 * SECONDS_TO_SHOW)


class Stage(NamedTuple):
    kube: Kube
    targets: dict[str, str]  # By the title of each cause.


class Told(NamedTuple):
    health: str
    code: str
    words: list[str]
    next: str


def stage(kube, *, is_broken):
    scene = Scene(kube, is_broken=is_broken)
    targets = {}
    for title, cause in CAUSES.items():
        scene.name = cause.name
        targets[title] = cause.make(scene)
    scene.apply()
    scene.finish()
    return Stage(kube, targets)


def ask_why(stage):
    done = stage.kube.run("why", *stage.targets.values(), "-o", "json")
    assert done.stdout, done.stderr
    account = json.loads(done.stdout)
    return {title: told_of(spec, account) for title, spec in zip(stage.targets, account["specs"], strict=True)}


def told_of(spec, account):
    diagnosis = spec["diagnosis"] or {}
    names = {each["name"] for each in spec["objects"]}
    notes = [f"{each['kind']}/{each['name']}: {each['note']}" for each in account["notes"] if each["name"] in names]
    words = [text for text in (spec["cause"], spec["note"], *notes) if text]
    return Told(spec["health"], diagnosis.get("code", ""), words, diagnosis.get("next") or "")


def names_its_cause(title, told):
    cause = CAUSES[title]
    is_as_grave = (told.health != "healthy") == bool(cause.code)
    has_a_step = told.health != "failing" or ": kubectl " in told.next or ": kdtui " in told.next
    return told.code == cause.code and cause.words in " ".join(told.words) and is_as_grave and has_a_step


def says_nothing(title, told):
    return told.health == "healthy" and not told.words


def watch(stage, is_right):
    """For each cause, the first answer that is right, or else the last."""
    deadline = time.monotonic() + SECONDS_TO_SHOW
    right = {}
    while True:
        answers = ask_why(stage)
        right |= {title: told for title, told in answers.items() if is_right(title, told)}
        if len(right) == len(answers) or time.monotonic() > deadline:
            return answers | right
        time.sleep(2)


@pytest.fixture(scope="module")
def stages(real_cluster):
    real_cluster.need_local()
    with Kube(real_cluster) as broken, Kube(real_cluster) as well, ThreadPoolExecutor() as pool:
        define_custom_kinds(broken)
        twins = pool.submit(stage, well, is_broken=False)
        yield stage(broken, is_broken=True), twins.result()


@pytest.fixture(scope="module")
def of_faults(stages):
    return watch(stages[0], names_its_cause)


@pytest.fixture(scope="module")
def of_twins(stages, of_faults):
    """After the faults, so that an alarm which takes time has had it."""
    return watch(stages[1], says_nothing)


@pytest.fixture(scope="module")
def broken(stages, of_faults):
    return stages[0].kube


@pytest.mark.parametrize("title", CAUSES)
def test_the_cause_is_named(of_faults, title):
    assert names_its_cause(title, of_faults[title]), of_faults[title]


@pytest.mark.parametrize("title", CAUSES)
def test_nothing_is_said_of_its_twin(of_twins, title):
    assert says_nothing(title, of_twins[title]), of_twins[title]


@pytest.mark.parametrize(
    ("words", "code", "evidence"),
    [
        ("job/failed --timeout 10m", 1, ["BackoffLimitExceeded", "exit 3", "    no luck"]),
        ("deploy/crash", 1, ["Pod/crash-", "container app: exit 3", "FATAL queue"]),
        ("deploy/image --patience 1s", 1, ["cannot pull", "warning Failed"]),
        ("cm/held --for deleted --timeout 0", 124, ["held by finalizer"]),
        ("-l app=nobody --timeout 0", 124, ["nothing matches"]),
        ("pod/pair --for terminated -c task", 0, ["task: exit 0"]),
        ("job/failed --for terminated", 1, ["exit 3"]),
    ],
)
def test_wait_ends_with_the_right_code_and_the_evidence(broken, words, code, evidence):
    done = broken.run("wait", *words.split())
    assert (done.returncode, [it for it in evidence if it not in done.stderr]) == (code, []), done.stderr


def test_a_saved_cluster_shows_what_the_live_one_does(broken):
    dump = broken.kubectl("get", "all,events", "-o", "yaml")
    words = ["tree", "deploy/image", "deploy/probe", "deploy/quota", "-o", "json"]
    saved = json.loads(broken.run(*words, "--local", "-f", "-", stdin=dump, context="local").stdout)["specs"]
    words_of = {cause.name: cause.words for cause in CAUSES.values()}
    assert [words_of[it["name"]] in it["cause"] for it in saved] == [True] * 3


def test_a_wait_outlasts_absence_and_a_cut_and_fails_on_a_bad_update(kube):
    kube.cluster.need_local()
    waits = [
        kube.enter_context(Command(["wait", *target, "--settle", "1s", *kube.flags("flaky")], kube.environment))
        for target in (["sts/late"], ["-l", "app=late"])
    ]
    for wait, words in zip(waits, ("There is no StatefulSet/late", "nothing matches"), strict=True):
        wait.until(lambda wait=wait, words=words: words in wait.stderr)
    kube.cluster.fault("cut")
    kube.apply(kube.workload("StatefulSet", "late", IDLE))
    assert [wait.exit_code() for wait in waits] == [0, 0]
    kube.apply(kube.workload("StatefulSet", "late", "echo bad build; exit 1"))
    done = kube.run("wait", "sts/late", "--crashes", "2")
    assert (done.returncode, "exit 1" in done.stderr, "bad build" in done.stderr) == (1, True, True), done.stderr


def test_a_wait_does_not_blame_the_containers_that_did_their_part(kube):
    helpers = [kube.container("echo migrated", "migrate"), kube.container(IDLE, "proxy", restartPolicy="Always")]
    kube.apply(kube.pod("pod", [kube.container(IDLE, image="localhost/nope:1")], initContainers=helpers))
    done = kube.run("wait", "pod/pod", "--patience", "1s")
    assert (done.returncode, "cannot pull" in done.stderr, "last lines" in done.stderr) == (1, True, False), done.stderr
