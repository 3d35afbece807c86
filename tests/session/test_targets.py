import asyncio

import pytest

from kdtui.cli.headless import first_sync
from kdtui.discovery.waiter import Terms, Waiter
from kdtui.model.events import PodAdded
from kdtui.model.health.wording import nothing_found
from kdtui.model.kubernetes import kinds
from kdtui.session.options import Targets
from tests.support.world import Shop, a_world


@pytest.mark.parametrize(
    ("word", "pods", "saved_as"),
    [
        pytest.param("web", ["web-1-0"], "deployment/web", id="a workload outranks part of a name"),
        pytest.param("db", ["db"], "pod/db", id="a pod"),
        pytest.param("eb", ["web-1-0", "webhook-1-0"], "eb", id="part of names"),
        pytest.param("^d.-", ["db-backup"], "^d.-", id="a pattern"),
    ],
)
async def test_a_bare_word_names_an_object_or_else_matches_pods(word, pods, saved_as):
    async with a_world(targets=Targets(words=(word,))) as world:
        for name in ("web", "webhook"):
            world.shop.deployment(name)
        for name in ("db", "db-backup"):
            world.shop.running(name)
        await world.start()
        assert (world.pods(), {event.subject.ref.name for event in world.heard(PodAdded)}) == (pods, set(pods))
        saved = world.session.workspace.savable(world.status())
        assert [*map(str, saved.targets), *(pattern.pattern for pattern in saved.patterns)] == [saved_as]


async def test_a_word_that_finds_nothing_is_a_missing_workload_until_one_comes():
    async with a_world(targets=Targets(words=("web",))) as world:
        await world.start()
        assert nothing_found(world.status())[1] == 1
        world.shop.create(kinds.DEPLOYMENT, "web")
        await world.settle()
        assert [str(root.ref) for root in world.status().named_roots] == ["Deployment/web"]


@pytest.mark.parametrize("words", [(), ("web",), ("deploy/web",)], ids=str)
async def test_each_of_several_namespaces_counts_and_needs_no_right_across_the_cluster(words):
    async with a_world(targets=Targets(words=words), namespace="a", more_namespaces=("b",)) as world:
        asked = set()
        admit = world.cluster.admit
        world.cluster.admit = lambda verb, resource, namespace="": asked.add(namespace) or admit(verb, resource)
        shop = Shop(world.cluster)
        for shop.namespace in "abc":
            shop.deployment()
        await world.start()
        assert [(each.name, each.namespace, len(each.pods)) for each in world.engine.statuses()] == [
            ("a/web", "a", 1),
            ("b/web", "b", 1),
        ]
        assert asked == {"a", "b"}


def in_two_namespaces(**targets):
    return a_world(targets=Targets(**targets), namespace="a", more_namespaces=("shop",))


@pytest.mark.parametrize("targets", [{"words": ("db",)}, {"words": ("pod/db",)}, {"patterns": ("d",)}], ids=str)
async def test_a_target_is_met_by_the_namespace_that_has_it(targets):
    async with in_two_namespaces(**targets) as world:
        world.shop.running("db")
        await world.start()
        said = []
        assert (await first_sync(world.session, said.append), said) == (0, [])
        assert [status.namespace for status in world.engine.statuses()] == ["shop"]
        assert (await Waiter(world.engine, Terms(), lambda findings: None).run()).exit_code == 0


async def test_a_target_that_is_in_none_is_missing_whatever_another_target_finds():
    async with in_two_namespaces(words=("pod/db", "pod/web")) as world:
        world.shop.running("db")
        await world.start()
        assert (await first_sync(world.session, [].append), world.specs()) == (1, ["shop/db", "a/web", "shop/web"])


async def test_a_namespace_counts_from_when_it_has_the_target_and_still_when_that_is_deleted():
    async with in_two_namespaces(words=("pod/db",)) as world:
        world.shop.running("db")
        await world.start()
        waiting = asyncio.create_task(Waiter(world.engine, Terms(), lambda findings: None).run())
        late = Shop(world.cluster, namespace="a")
        pod = late.running("db")
        await world.settle(1)
        late.delete(pod)
        assert ((await waiting).exit_code != 0, world.specs()) == (True, ["a/db", "shop/db"])


async def test_a_namespace_that_does_not_exist_is_no_success():
    async with in_two_namespaces(words=("db",)) as world:
        world.shop.create(kinds.NAMESPACE, "shop")
        world.shop.running("db")
        await world.start()
        said = []
        assert (await first_sync(world.session, said.append), said) == (1, ["There is no namespace a."])
