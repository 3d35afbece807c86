"""Argo Rollouts, in the shapes that their controller writes. The controller itself is in no test."""

import json

import pytest

from kdtui.model.errors import KdtuiError
from kdtui.model.forward import Forward
from kdtui.model.kubernetes import kinds
from kdtui.model.operations import steps
from kdtui.model.rollouts.revisions import newest_revisions
from kdtui.model.rollouts.wording import revision_label
from kdtui.model.routing import route
from tests.discovery.verdicts import scenes
from tests.support.world import spec, uid

REVISION = "rollout.argoproj.io/revision"
HASH = "rollouts-pod-template-hash"
STEPS = {"canary": {"steps": [{"setWeight": 50}, {"pause": {}}], "canaryMetadata": {"labels": {"role": "canary"}}}}
PAST_ITS_DEADLINE = {"phase": "Degraded"} | scenes.conditions(
    scenes.condition("Progressing", "False", "ProgressDeadlineExceeded")
)
PAUSED = {"phase": "Paused", "currentStepIndex": 1, "pauseConditions": [{"reason": "CanaryPauseStep"}]}
ABORTED = {"phase": "Degraded", "abort": True}
PROMOTED = {"phase": "Healthy", "stableRS": "h2"}


class Canary:
    """Its revision 2 is on its way."""

    def __init__(self, world, status=None, *, strategy=STEPS, has_a_reference=False):
        self.world, self.shop = world, world.shop
        fields = {"replicas": 1, "strategy": strategy, "selector": {"matchLabels": scenes.LABELS}}
        if has_a_reference:
            self.shop.create(kinds.DEPLOYMENT, "base", spec={"replicas": 0, "template": scenes.template("app:2")})
            fields["workloadRef"] = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "base"}
        else:
            fields["template"] = scenes.template("app:2")
        status = scenes.counts(1, observedGeneration="2", phase="Progressing", stableRS="h1", currentPodHash="h2") | (
            status or {}
        )
        metadata = {"generation": 2, "annotations": {REVISION: "2"}}
        self.rollout = self.shop.create(kinds.ROLLOUT, "web", metadata=metadata, spec=fields, status=status)
        self.stable, self.canary = self._pod_of(1, "stable"), self._pod_of(2, "canary")

    def _pod_of(self, number, role):
        labels = scenes.LABELS | {HASH: f"h{number}", "role": role}
        annotations = {
            REVISION: str(number),
            "rollout.argoproj.io/ephemeral-metadata": json.dumps({"labels": {"role": role}}),
        }
        template = scenes.template(f"app:{number}") | {"metadata": {"labels": labels}}
        replica_set = self.shop.create(
            kinds.REPLICA_SET,
            f"web-h{number}",
            self.rollout,
            metadata={"labels": labels, "annotations": annotations},
            spec={"replicas": 1, "template": template},
            status=scenes.counts(1),
        )
        return self.shop.running(f"web-h{number}-a", replica_set, labels=labels)

    async def root(self):
        await self.world.watch(spec("rollout/web"))
        await self.world.settle(2)
        return self.world.status().roots[0]

    async def go_back(self, *, is_unattended=False):
        root, operator = await self.root(), self.world.engine.operator
        proposal = await operator.propose(
            "test", root.ref, steps.Rollback(failed=root.entry.resource if is_unattended else None)
        )
        await operator.perform(proposal)
        return proposal.step.verb

    def live(self, kind=kinds.ROLLOUT, name="web"):
        return self.world.cluster.document(kind, "shop", name)


@pytest.mark.parametrize(
    ("options", "newcomer"),
    [({}, "canary"), ({"has_a_reference": True}, "canary"), ({"strategy": {"blueGreen": {}}}, "preview")],
)
async def test_it_has_revisions_with_their_roles_and_a_change(world, options, newcomer):
    root = await Canary(world, **options).root()
    labels = list(map(revision_label, (root, *root.children)))
    assert labels == ["revision 2 · app:2", f"revision 2 · {newcomer}", "revision 1 · stable"]
    assert (root.change.since, root.change.words) == (1, "image app:1 → 2")


@pytest.mark.parametrize(
    ("status", "crashing", "health", "code"),
    [
        ({}, "stable", "progressing", "reconciling"),
        ({}, "canary", "failing", "crash"),
        (PAST_ITS_DEADLINE, "canary", "failing", "crash"),
        (PAUSED, "canary", "failing", "crash"),
        (PAUSED, "stable", "progressing", "paused"),
        (ABORTED, "canary", "failing", "resource-failed"),
        ({"observedGeneration": "1"}, "canary", "progressing", "reconciling"),
    ],
)
async def test_only_the_pods_of_its_present_revision_speak_for_it(world, shop, status, crashing, health, code):
    canary = Canary(world, status)
    scenes.crash_loop(shop, getattr(canary, crashing))
    verdict = (await canary.root()).verdict
    assert (verdict.health, verdict.code) == (health, code)


@pytest.mark.parametrize(("status", "meant"), [({}, "canary"), (ABORTED, "stable")])
async def test_logs_and_forwards_go_to_the_revision_that_is_meant_to_run(world, status, meant):
    canary = Canary(world, status)
    await canary.root()
    pods = {uid(canary.stable), uid(canary.canary)} & newest_revisions([world.status()])
    assert pods == {uid(getattr(canary, meant))} == {route(world.status(), Forward(local=0, remote=80)).pod.uid}


@pytest.mark.parametrize(("status", "is_unattended"), [({}, False), ({}, True), (PAUSED, False), (ABORTED, True)])
async def test_in_mid_rollout_the_way_back_is_an_abort_that_leaves_the_spec(world, status, is_unattended):
    canary = Canary(world, status)
    assert await canary.go_back(is_unattended=is_unattended) == "Abort"
    assert (canary.live()["status"]["abort"], canary.live()["spec"]) == (True, canary.rollout["spec"])


@pytest.mark.parametrize("status", [PROMOTED, ABORTED])
@pytest.mark.parametrize("holder", [(kinds.ROLLOUT, "web"), (kinds.DEPLOYMENT, "base")])
async def test_afterwards_the_template_goes_back_without_what_the_controller_added(world, status, holder):
    canary = Canary(world, status, has_a_reference=holder[1] == "base")
    assert await canary.go_back() == "Roll back"
    template = canary.live(*holder)["spec"]["template"]
    assert (template["metadata"]["labels"], template["spec"]) == (scenes.LABELS, scenes.template("app:1")["spec"])


async def test_one_that_is_promoted_while_the_question_stands_is_not_aborted(world, shop):
    canary = Canary(world)
    root = await canary.root()
    proposal = await world.engine.operator.propose("test", root.ref, steps.Rollback())
    shop.update(canary.rollout, status=PROMOTED)
    with pytest.raises(KdtuiError, match="has changed since it was shown"):
        await world.engine.operator.perform(proposal)


async def test_a_restart_starts_no_canary(world):
    canary = Canary(world, PROMOTED)
    root = await canary.root()
    await world.engine.operator.perform(await world.engine.operator.propose("test", root.ref, steps.Restart()))
    assert canary.live()["spec"].keys() - canary.rollout["spec"].keys() == {"restartAt"}
