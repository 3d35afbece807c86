"""The demo's cart is ready, but worse."""

import json
from pathlib import Path

import pytest

from tests.support.command import kdtui

WORDS = "new since revision 1: KeyError: 'coupon' ×"


def demo(*words):
    return kdtui(*words, "--demo")


def test_why_and_tree_tell_of_it_and_exit_with_0():
    why, tree = demo("why", "deploy/cart"), demo("tree", "deploy/cart")
    assert (why.returncode, tree.returncode) == (0, 0)
    for words in (f"! Deployment/cart is ready, but worse: {WORDS}", "image cart:1.4.0 → 1.5.0", "next: Roll back"):
        assert words in why.stdout
    assert "! Deployment/cart" in tree.stdout
    assert WORDS in tree.stdout
    assert "is ready, but worse in" in demo("why", "deploy/cart", "-o", "markdown").stdout


def test_a_wait_passes_and_says_so_in_each_of_its_reports():
    done = demo("wait", "deploy/cart", "--settle", "1s", "-o", "json", "--summary", "summary.md")
    [spec] = json.loads(done.stdout)["specs"]
    [cart] = spec["objects"]
    assert (done.returncode, cart["health"], cart["diagnosis"], cart["worse"]["code"]) == (0, "healthy", None, "worse")
    trends = {each["message"].partition(" 10.")[0]: (each["trend"], bool(each["before"])) for each in cart["logErrors"]}
    assert trends == {"KeyError: 'coupon'": ("new", False), "5xx": ("new", False), "cart: client": ("usual", True)}
    assert f"Deployment/cart is ready, but worse: {WORDS}" in done.stderr
    assert "but a revision is worse" in Path("summary.md").read_text()


def test_a_soak_fails_and_rolls_it_back_and_the_replay_agrees():
    done = demo("wait", "deploy/cart", "--soak", "5m", "--rollback", "-o", "json")
    report = json.loads(done.stdout)
    [spec] = report["specs"]
    assert (done.returncode, spec["health"], spec["diagnosis"]["code"]) == (1, "failing", "worse")
    assert [(each["name"], each["ready"]) for each in report["rolledBack"]] == [("cart", True)]
    live = demo("why", "deploy/cart", "-o", "json", "--record", "cart.gz")
    replayed = kdtui("why", "-o", "json", "--replay", "cart.gz")
    assert json.loads(replayed.stdout)["stories"] == json.loads(live.stdout)["stories"] != []


def test_a_soak_with_no_baseline_passes_and_says_that_it_compared_nothing():
    done = demo("wait", "sts/db", "--settle", "0s", "--soak", "1s")
    assert done.returncode == 0
    assert "StatefulSet/db: the soak compared no errors, since no log of an earlier revision" in done.stderr


@pytest.mark.parametrize(
    "words", ["wait deploy/web --timeout 0", "wait deploy/web --for deleted", "apply -f app.yaml"], ids=str
)
def test_a_soak_that_could_not_watch_is_refused(words):
    done = demo(*words.split(), "--soak", "1m")
    assert (done.returncode, done.stderr.startswith("kdtui: --soak ")) == (2, True)
