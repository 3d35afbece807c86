"""One judgement, over seeded scenes: whoever asks, whenever, and however well the cluster answers."""

import random

import pytest

from kdtui.cluster import errors
from kdtui.discovery.explain import explain
from kdtui.discovery.waiter import Terms, Waiter
from kdtui.discovery.watches.informers import query_for
from kdtui.model.kubernetes import kinds
from kdtui.model.spec import AutoSpecs
from kdtui.model.verdict import UNKNOWN, Health
from tests.discovery.verdicts import scenes
from tests.discovery.verdicts.scenes import ago, condition, conditions
from tests.support.seeds import SEEDS
from tests.support.world import REVISION, a_world, spec

APPS = ("api", "db", "web")
LOOKED_UP = ("ingresses", "deployments", "statefulsets", "persistentvolumeclaims", "storageclasses")
EXIT_CODES = {Health.HEALTHY: {0}, Health.FAILING: {1}, Health.PROGRESSING: {124}, Health.UNKNOWN: {3, 124}}

pytestmark = pytest.mark.parametrize("seed", SEEDS)


class Scene:
    """Three applications, each with neighbours that may be broken. Hints take no draw from the seed."""

    def __init__(self, shop, seed, *, with_hints=False):
        self.shop, self.draw, self.with_hints = shop, random.Random(seed).choice, with_hints
        self.given = []
        for name in APPS:
            self._workload(name)
            self._traffic(name)
            self._others(name)

    def _create(self, kind, name, **fields):
        self.given.append(f"{kind.plural}/{name}")
        metadata = {"creationTimestamp": ago(3600)} | fields.pop("metadata", {})
        return self.shop.create(kind, name, metadata=metadata, **fields)

    def _workload(self, name):
        state = self.draw(["well", "well", "crash", "cannot reach", "image", "idle"])
        replicas = 0 if state == "idle" else 1
        container = {"name": "app", "image": f"{name}:1", "ports": [{"name": "http", "containerPort": 8080}]}
        template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}}
        status = scenes.counts(replicas, replicas if state == "well" else 0)
        deployment = self._create(
            kinds.DEPLOYMENT,
            name,
            metadata={"generation": 1, "annotations": {REVISION: "1"}},
            spec={"replicas": replicas, "template": template},
            status=status | conditions(condition("Available")),
        )
        self.shop.update(replica_set := self.shop.revision(deployment, 1), spec={"replicas": replicas}, status=status)
        if not replicas:
            return
        make = self.shop.pod if state == "image" else self.shop.running
        pod = make(f"{name}-0", replica_set, labels={"app": name}, containers=[container])
        if state == "image":
            self.shop.wait(pod, "ImagePullBackOff")
        elif state != "well":
            scenes.crash_loop(self.shop, pod, last_line="boom" if state == "crash" else "dial tcp db:80: refused")
        if self.with_hints:
            self.shop.warn(pod, "FailedToRetrieveImagePullSecret", "Unable to retrieve some secrets (absent)")

    def _traffic(self, name):
        ports = [{"port": 80, "targetPort": self.draw(["http", "http", "htp"])}]
        ports += [{"port": 81, "targetPort": "metrics"}] * self.with_hints
        selector = {"app": self.draw([name, name, name, f"{name}x"])}
        type_ = self.draw(["ClusterIP", "ClusterIP", "LoadBalancer"])
        self._create(kinds.SERVICE, name, spec={"selector": selector, "ports": ports, "type": type_})
        backend = {"service": {"name": self.draw([name, name, "absent"]), "port": {"number": 80}}}
        doubts = {"tls": [{"secretName": "absent"}], "ingressClassName": "absent"} if self.with_hints else {}
        self._create(kinds.INGRESS, name, spec={"defaultBackend": backend, **doubts})
        if self.with_hints:
            self.shop.create(kinds.NETWORK_POLICY, name, spec={"podSelector": {"matchLabels": {"app": name}}})

    def _others(self, name):
        target = {"kind": "Deployment", "name": self.draw([name, name, "absent"])}
        no_metrics = condition("ScalingActive", "False", "FailedGetResourceMetric", "no metrics")
        status = conditions(no_metrics) if self.with_hints else {}
        self._create(kinds.AUTOSCALER, name, spec={"scaleTargetRef": target, "maxReplicas": 2}, status=status)
        phase, storage_class = self.draw([("Bound", "fast"), ("Pending", "absent"), ("Lost", "fast")])
        self._create(kinds.CLAIM, name, spec={"storageClassName": storage_class}, status={"phase": phase})


def verdicts_in(statuses):
    """Every verdict that is shown of each object: as a root, below one, or as a neighbour."""
    shown = {}
    for root in (root for status in statuses for root in status.roots):
        for node in (*root.walk(), *root.related):
            if node.entry.object:
                shown.setdefault(str(node.ref), set()).add(node.verdict)
    return shown


async def look_once(world, *targets):
    """As `tree` and `why` do."""
    world.engine.show_neighbours()
    await world.watch(*(spec(target, name=target) for target in targets))
    await world.engine.settled()
    return world.engine.statuses()


async def wait_for(cluster, target, **terms):
    async with a_world(cluster=cluster) as world:
        waiter = Waiter(world.engine, Terms(timeout=120, **terms), lambda findings: None)
        await world.watch(spec(target))
        result = await waiter.run()
        return result.exit_code, next((root.verdict for root in world.status().roots), UNKNOWN)


async def test_the_dashboard_tree_why_and_wait_agree(world, shop, seed):
    scene = Scene(shop, seed, with_hints=seed % 2 == 1)
    world.engine.show_neighbours()
    await world.watch(auto_specs=AutoSpecs())
    await world.settle(10)
    on_the_dashboard = verdicts_in(world.engine.statuses())
    assert {name: len(verdicts) for name, verdicts in on_the_dashboard.items()} == dict.fromkeys(on_the_dashboard, 1)
    for target in scene.given:
        async with a_world(cluster=world.cluster) as other:
            [status] = await look_once(other, target)
            [root] = status.roots
            explanation = await explain(other.engine.inspector, [status])
        failing = {node.ref for story in explanation.stories for node in story.affected if node.is_broken}
        exit_code, waited = await wait_for(world.cluster, target)
        assert verdicts_in(world.engine.statuses()).get(str(root.ref), {root.verdict}) == {root.verdict}, target
        assert (root.ref in failing) == (root.verdict.health is Health.FAILING), target
        assert (waited.health, waited.code) == (root.verdict.health, root.verdict.code), target
        # Unless it has a near miss, a Service with no pods is borne to the end: its workload may yet be applied.
        is_borne = waited.code == "no-pods" and waited.diagnosis.patience is None
        assert exit_code in ({124} if is_borne else EXIT_CODES[waited.health]), target


async def test_a_hint_changes_no_health_and_no_exit_code(seed):
    async def outcomes(*, with_hints):
        async with a_world() as world:
            scene = Scene(world.shop, seed, with_hints=with_hints)
            statuses = await look_once(world, *scene.given)
            has_hints = any(status.roots[0].verdict.hints for status in statuses)
            whys = [(await explain(world.engine.inspector, [status])).exit_code for status in statuses]
        waits = [(await wait_for(world.cluster, target))[0] for target in scene.given]
        return has_hints, [(status.verdict.health, status.verdict.code) for status in statuses], whys, waits

    (had_hints, *plain), (has_hints, *hinted) = await outcomes(with_hints=False), await outcomes(with_hints=True)
    assert (had_hints, has_hints, hinted) == (False, True, plain)


@pytest.mark.parametrize("trouble", ["late", "failing", "denied"])
async def test_a_lookup_with_no_answer_gives_no_new_green_and_no_new_red(world, shop, seed, trouble):
    scene = Scene(shop, seed)
    draw = random.Random(seed)
    for target in scene.given:
        known_code, known = await wait_for(world.cluster, target)
        for resource in [each for each in ("services", *draw.sample(LOOKED_UP, 2)) if not target.startswith(each)]:
            if trouble == "late":
                world.cluster.hanging.add(("list", resource))
            elif trouble == "denied":
                world.cluster.forbid(resource)
            else:
                world.cluster.failures |= {(verb, resource): errors.ServerFailure("500") for verb in ("get", "list")}
        exit_code, verdict = await wait_for(world.cluster, target)
        world.cluster.hanging.clear()
        world.cluster.failures.clear()
        assert verdict.health in (known.health, Health.UNKNOWN, Health.PROGRESSING), target
        assert exit_code in (known_code, 3, 124), target


async def test_a_process_that_watched_agrees_with_one_that_has_just_started(world, shop, seed):
    """The first is never looked at until the end, so nothing that it knows can come from being read."""
    world.engine.show_neighbours()
    await world.watch(auto_specs=AutoSpecs())
    Scene(shop, seed, with_hints=True)
    draw = random.Random(seed)
    for _ in range(6):
        await world.settle(draw.choice([0.01, 1, 40]))
        kind = draw.choice([kinds.SERVICE, kinds.POD, kinds.INGRESS, kinds.CLAIM])
        if existing := await world.cluster.documents(query_for(kind, "shop")):
            victim = draw.choice(existing)
            if kind == kinds.POD:
                shop.update(victim, metadata={"labels": {"app": draw.choice(APPS)}})
            else:
                shop.delete(victim)
    await world.settle(30)
    async with a_world(cluster=world.cluster) as fresh:
        fresh.engine.show_neighbours()
        await fresh.watch(auto_specs=AutoSpecs())
        await fresh.engine.settled()
        assert fresh.specs() == world.specs()
        assert verdicts_in(fresh.engine.statuses()) == verdicts_in(world.engine.statuses())


@pytest.mark.parametrize("with_hints", [False, True])
async def test_a_rollback_goes_to_the_last_revision_that_worked_with_a_hint_or_without(world, shop, seed, with_hints):
    draw = random.Random(seed)
    works = [True, True, *(draw.random() < 0.6 for _ in range(draw.randint(0, 3))), False]
    deployment = shop.create(kinds.DEPLOYMENT, "web")
    await world.watch(spec("deploy/web"))
    pod = None
    for number, is_working in enumerate(works, start=1):
        pod = scenes.roll_out(shop, deployment, number, replacing=pod, is_working=is_working)
        if with_hints and number > 1:
            shop.warn(pod, "FailedToRetrieveImagePullSecret", "Unable to retrieve some secrets (absent)")
        await world.settle(20)
    history = await world.engine.operator.history("test", world.status().roots[0].ref)
    last_good = max(number for number, is_working in enumerate(works, start=1) if is_working)
    assert history.way_back.number == last_good
    assert world.status().verdict.diagnosis.step.advice == f"Roll back to revision {last_good}"
