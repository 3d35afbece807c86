"""The keys that act, on the demo, whose worker was broken by its last deploy."""

import asyncio
from pathlib import Path

import pytest
from textual import events

from kdtui.model.events import Sort
from kdtui.model.kubernetes import kinds
from tests.support.screen import Scene
from tests.support.world import spec

ASKED = "any other key cancels"
WRITES = ("patch", "delete", "create")


def writes(scene):
    made = (request for request in scene.cluster.requests.elements() if request[0] in WRITES)
    return [f"{verb} {resource}" for verb, resource in made if resource != "selfsubjectaccessreviews"]


def worker(scene):
    return scene.cluster.document(kinds.DEPLOYMENT, "shop", "worker")


def queue_host(scene):
    return worker(scene)["spec"]["template"]["spec"]["containers"][0]["env"][0]["value"]


async def test_a_bad_deploy_is_understood_with_no_key_and_undone_with_three():
    async with Scene().running() as scene:
        await scene.shows("since revision 1: env QUEUE_HOST 10.96.4.71 → 10.96.4.17", "» worker revision 2")
        story = asyncio.create_task(scene.demo.play())
        await scene.press("U")
        await scene.shows("Roll back which?", "✗ Deployment/worker  env QUEUE_HOST")
        await scene.press("enter")
        await scene.shows("Roll back Deployment/worker?", "Context    demo", "Namespace  shop", "revision 1", ASKED)
        assert writes(scene) == []
        await scene.press("y")
        await scene.shows("✓ Deployment/worker  1/1  revision 3", "● you Deployment/worker")
        story.cancel()
        assert (writes(scene), queue_host(scene)) == (["patch deployments"], "10.96.4.71")


@pytest.mark.parametrize(
    ("target", "keys", "question", "written"),
    [
        ("deploy/web", "r", "It replaces its pods", "patch deployments"),
        ("deploy/web", "P", "Pause Deployment/web?", "patch deployments"),
        ("deploy/web", "S 1 2 enter", "It goes from 2 to 12 replicas.", "patch deployments"),
        ("deploy/web", "tab j j r", "Restart Deployment/web?", "patch deployments"),
        ("deploy/web", "tab j j ctrl+d", "its ReplicaSet may create another", "delete pods"),
        ("cronjob/report", "t", "It starts a Job now.", "create jobs"),
        ("cronjob/report", "P", "Pause CronJob/report?", "patch cronjobs"),
        ("database/db", "tab r", "Database/db owns it, and may undo this.", "patch statefulsets"),
    ],
)
async def test_each_action_asks_then_acts_once_and_leaves_a_line(target, keys, question, written):
    async with Scene(spec(target)).running() as scene:
        await scene.press(keys)
        await scene.shows(question, ASKED)
        scene.burst("y y")
        await scene.until(lambda _: any(event.sort is Sort.ACTION for event in scene.session.event_history))
        await scene.at_rest()
        assert writes(scene) == [written]


@pytest.mark.parametrize("gesture", ["typed ahead", "pasted", "enter", "escape"])
async def test_nothing_else_confirms(gesture):
    async with Scene(spec("deploy/worker")).running() as scene:
        scene.burst("U y y" if gesture == "typed ahead" else "U")
        await scene.shows(ASKED)
        if gesture == "pasted":
            scene.app.post_message(events.Paste("y"))
        else:
            scene.burst("enter" if gesture == "enter" else "escape")
        await scene.shows("Specs", but=ASKED)
        await scene.at_rest()
        assert writes(scene) == []


async def test_a_key_that_was_pressed_before_the_question_and_arrives_after_it_does_not_confirm():
    async with Scene(spec("deploy/worker")).running() as scene:
        early = events.Key("y", "y")
        await scene.press("U")
        await scene.shows(ASKED)
        scene.app.post_message(early)
        await scene.at_rest()
        assert (writes(scene), ASKED in scene.text) == ([], True)


@pytest.mark.parametrize(
    ("metadata", "refusal"),
    [({"generation": 3}, "has changed since it was shown"), ({"uid": "another"}, "another has its name now")],
)
async def test_it_acts_only_on_what_was_shown(metadata, refusal):
    async with Scene(spec("deploy/worker")).running() as scene:
        await scene.press("U")
        await scene.shows(ASKED)
        scene.shop.update(worker(scene), metadata=metadata)
        await scene.press("y")
        await scene.shows(refusal)
        assert writes(scene) == []


@pytest.mark.parametrize(
    ("metadata", "warning"),
    [
        (
            {"annotations": {"argocd.argoproj.io/tracking-id": "shop:apps/Deployment:shop/worker"}},
            "Argo CD application shop",
        ),
        ({"labels": {"kustomize.toolkit.fluxcd.io/name": "apps"}}, "Flux Kustomization apps"),
        ({"annotations": {"meta.helm.sh/release-name": "shop"}}, "Helm release shop"),
        ({}, "HorizontalPodAutoscaler/scaler sets its replicas"),
    ],
)
async def test_it_warns_of_whoever_would_undo_it(metadata, warning):
    scene = Scene(spec("deploy/worker"))
    scene.shop.update(worker(scene), metadata=metadata)
    target = {"kind": "Deployment", "name": "web" if metadata else "worker"}
    scene.shop.create(kinds.AUTOSCALER, "scaler", spec={"scaleTargetRef": target, "maxReplicas": 5})
    async with scene.running():
        await scene.press("S 3 enter")
        await scene.shows(warning, ASKED)
        assert scene.text.count("undo this") == 1


async def test_a_missing_right_and_stale_data_are_said_in_place_of_the_question():
    async def refuse(right):
        return False

    async with Scene(spec("deploy/worker")).running() as scene:
        scene.cluster.allows = refuse
        await scene.press("r")
        await scene.shows("forbidden to patch deployments", but="Restart Deployment")
        scene.cluster.go_offline()
        await scene.shows("stale since")
        await scene.press("r")
        await scene.shows("Nothing can be changed while the screen is out of date", but="Restart Deployment")


@pytest.mark.parametrize("options", [{"readonly": True}, {"config": "readonly: [staging, 'd*o']"}])
async def test_read_only_is_in_the_header_and_leaves_only_the_history(options):
    async with Scene(spec("deploy/worker", "cronjob/report"), **options).running() as scene:
        await scene.shows("read-only")
        for key in ("U", "r", "P", "S", "t", "ctrl+d"):
            await scene.at_rest()
            await scene.press(key)
            await scene.shows("turned off by")
        await scene.at_rest()
        await scene.press("h")
        await scene.shows("worked")
        await scene.press("j U")
        await scene.shows("turned off by")
        assert writes(scene) == []


async def test_read_only_for_another_context_does_not_count_until_the_config_names_this_one():
    async with Scene(spec("deploy/worker"), config="readonly: ['prod-*']").running() as scene:
        await scene.press("U")
        await scene.shows(ASKED, but="read-only")
        Path("config.yaml").write_text("readonly: [demo]")
        await scene.until(lambda _: scene.workspace.why_readonly("demo"))
        await scene.press("y")
        await scene.shows("turned off by")
        assert writes(scene) == []


@pytest.mark.parametrize("replicas", ["- 1", "1 . 5", "9 9 9 9 9 9"])
async def test_replicas_are_a_number(replicas):
    async with Scene(spec("deploy/web")).running() as scene:
        await scene.press(f"S {replicas} enter")
        await scene.shows("Replicas are a whole number")


async def test_in_the_logs_the_same_keys_keep_their_meaning():
    async with Scene(spec("deploy/web")).running() as scene:
        await scene.press("l r")
        await scene.shows('{"level": "info"', but="Restart")


async def test_a_key_that_the_user_has_bound_wins():
    async with Scene(spec("deploy/web"), config="keys: {spec.new: r}").running() as scene:
        await scene.press("r")
        await scene.shows("New spec", but="Restart Deployment")


async def test_the_history_compares_any_two_and_rolls_back_to_the_one_chosen():
    scene = Scene(spec("deploy/worker"))
    async with scene.running():
        story = asyncio.create_task(scene.demo.play())
        await scene.press("r")
        await scene.shows(ASKED)
        await scene.press("y h")
        await scene.shows("3  current", "restarted", "2  failed", "1  worked")
        story.cancel()
        await scene.press("space j j enter")
        await scene.shows("revision 1 → 3", "-      value: 10.96.4.71", "+      value: 10.96.4.17", "name: QUEUE_HOST")
        await scene.press("escape k U")
        await scene.shows("goes back to revision 2", "Revision 2 did not work when it last ran.", ASKED)
        await scene.press("escape escape U")
        await scene.shows("goes back to revision 1", ASKED)
