"""Configuration is part of what changed."""

import pytest

from kdtui.model.events import Reconfigured
from kdtui.model.health.wording import note_of
from kdtui.model.kubernetes import kinds
from tests.discovery.verdicts import scenes
from tests.support.world import spec

VARIABLES = {"envFrom": [{"configMapRef": {"name": "api"}}]}
ONE_VARIABLE = {"env": [{"name": "A", "valueFrom": {"configMapKeyRef": {"name": "api", "key": "REGION"}}}]}
OLDER = "its pod is older than ConfigMap/api (PAGE_SIZE 20 → twenty), which it reads only at its start"


class Application:
    def __init__(self, world, kind=kinds.CONFIG_MAP, container=VARIABLES):
        self.world, self.shop, self.container = world, world.shop, container
        self.settings = self.shop.create(kind, "api", data={"PAGE_SIZE": "20", "REGION": "north"})
        self.deployment = self.shop.create(kinds.DEPLOYMENT, "web")
        self.pod = scenes.roll_out(self.shop, self.deployment, 1, **container)

    async def watch(self, *, follows=True):
        if follows:
            self.world.engine.follow_configuration()
        await self.world.watch(spec("deploy/web"))
        await self.world.settle(120)
        return self

    async def write(self, **data):
        self.shop.update(self.settings, data=data, metadata={"managedFields": [{"time": scenes.ago(0)}]})
        await self.world.settle(2)

    async def roll_out(self, number, *, is_working):
        self.pod = scenes.roll_out(
            self.shop, self.deployment, number, replacing=self.pod, is_working=is_working, **self.container
        )
        await self.world.settle(20)

    @property
    def told(self):
        root = self.world.status().roots[0]
        return root.change and root.change.words, note_of(root.verdict)


async def test_a_write_is_an_event_with_its_keys_and_one_that_changes_no_value_is_none(world):
    application = await Application(world).watch()
    await application.write(PAGE_SIZE="twenty", DB_PASSWORD="hunter2")
    await application.write(PAGE_SIZE="twenty")
    world.shop.delete(application.settings)
    await world.settle()
    told = [(event.subject.specs, event.words) for event in world.heard(Reconfigured)]
    assert told == [(("spec",), "PAGE_SIZE 20 → twenty, DB_PASSWORD added"), (("spec",), "deleted")]


async def test_a_secret_is_followed_by_its_metadata_alone_and_not_at_all_without_the_right(world):
    application = await Application(world, kinds.SECRET, {"envFrom": [{"secretRef": {"name": "api"}}]}).watch()
    await application.write(PAGE_SIZE="x")
    assert ([event.words for event in world.heard(Reconfigured)], world.cluster.requests["get", "secrets"]) == (
        ["written"],
        0,
    )


async def test_without_any_right_on_secrets_nothing_is_said_of_them(world):
    world.cluster.forbid("secrets")
    application = await Application(world, kinds.SECRET, {"envFrom": [{"secretRef": {"name": "api"}}]}).watch()
    assert (application.told, world.session.events.notes, world.engine.inspector.unknowns(world.status())) == (
        (None, ""),
        [],
        set(),
    )


@pytest.mark.parametrize(("container", "note"), [(VARIABLES, OLDER), (ONE_VARIABLE, "")])
async def test_pods_are_older_than_their_configuration_only_if_a_key_that_they_read_has_changed(world, container, note):
    application = await Application(world, container=container).watch()
    await application.write(PAGE_SIZE="twenty")
    assert application.told == (None, note)
    await application.roll_out(2, is_working=True)
    assert application.told == (None, "")


@pytest.mark.parametrize(("mount", "is_outdated"), [({}, False), ({"subPath": "PAGE_SIZE"}, True)])
async def test_a_mounted_file_follows_its_config_map_unless_it_has_a_sub_path(world, shop, mount, is_outdated):
    application = Application(world, container={"volumeMounts": [{"name": "files", **mount}]})
    application.deployment["spec"]["template"]["spec"]["volumes"] = [{"name": "files", "configMap": {"name": "api"}}]
    shop.update(application.deployment)
    await application.watch()
    await application.write(PAGE_SIZE="twenty")
    assert application.told == (None, OLDER * is_outdated)


@pytest.mark.parametrize(("follows", "change"), [(True, "ConfigMap/api PAGE_SIZE 20 → twenty; "), (False, "")])
async def test_a_failed_revision_names_the_key_if_the_old_value_was_seen(world, follows, change):
    application = await Application(world).watch(follows=follows)
    await application.write(PAGE_SIZE="twenty")
    await application.roll_out(2, is_working=False)
    assert application.told == (f"{change}image app:1 → 2", "ConfigMap/api was changed 2s before its latest failure")


async def test_it_is_the_whole_change_of_a_workload_that_has_had_no_other(world, shop):
    application = await Application(world).watch()
    await application.write(PAGE_SIZE="twenty")
    shop.crash(application.pod)
    shop.start(application.pod)
    scenes.crash_loop(shop, application.pod)
    await world.settle(5)
    assert application.told[0] == "ConfigMap/api PAGE_SIZE 20 → twenty"


@pytest.mark.parametrize("was_watching", [True, False])
async def test_a_change_that_pods_have_since_run_well_on_is_no_suspect(world, was_watching):
    application = Application(world)
    await (application.watch() if was_watching else world.settle(120))
    await application.write(REGION="south")
    await application.roll_out(2, is_working=True)
    await application.roll_out(3, is_working=False)
    await application.watch()
    assert application.told == ("image app:2 → 3", "")


async def test_a_config_map_that_is_made_anew_counts_as_changed(world, shop):
    application = Application(world)
    await world.settle(120)
    shop.delete(application.settings)
    shop.create(kinds.CONFIG_MAP, "api")
    await application.roll_out(2, is_working=False)
    await application.watch(follows=False)
    assert application.told[1] == "ConfigMap/api was created again 0s before its latest failure"


async def test_only_so_many_config_maps_are_read_and_none_again_while_all_is_quiet(world, shop):
    names = [f"settings-{number}" for number in range(250)]
    maps = [shop.create(kinds.CONFIG_MAP, name, data={"A": "1"}) for name in names]
    await Application(world, container={"envFrom": [{"configMapRef": {"name": name}} for name in names]}).watch()
    await world.settle(3600)
    assert world.cluster.requests["get", "configmaps"] == 200
    for each in maps:
        shop.update(each, data={"A": "2"}, metadata={"managedFields": [{"time": scenes.ago(0)}]})
    await world.settle(5)
    told = [event.words for event in world.heard(Reconfigured)]
    assert (told.count("A 1 → 2"), told.count("written")) == (200, 50)


async def test_of_many_keys_the_one_that_the_crash_names_comes_first(world):
    application = await Application(world).watch()
    await application.write(**dict.fromkeys(["A1", "A2", "A3", "A4", "A5", "BOOM"], "1"))
    await application.roll_out(2, is_working=False)
    assert application.told[0].startswith("ConfigMap/api BOOM added, A1 added")


async def test_a_write_that_has_been_taken_back_is_no_suspect(world):
    application = await Application(world).watch()
    await application.write(PAGE_SIZE="twenty")
    await application.write(PAGE_SIZE="20")
    assert application.told == (None, "")
    await application.roll_out(2, is_working=False)
    assert application.told == ("image app:1 → 2", "")


async def test_a_pod_that_started_between_a_write_and_its_undo_is_still_outdated(world):
    application = await Application(world).watch()
    await application.write(PAGE_SIZE="twenty")
    await application.roll_out(2, is_working=True)
    await application.write(PAGE_SIZE="20")
    assert application.told[1].startswith("its pod is older than ConfigMap/api (PAGE_SIZE twenty → 20)")
