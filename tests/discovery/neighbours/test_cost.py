from kdtui.model.events import Changed, Note
from kdtui.model.kubernetes import kinds
from tests.support.world import spec


async def test_nothing_is_asked_for_neighbours_until_they_are_wanted(world, deploy):
    deploy()
    await world.watch(spec("deploy/web"))
    assert world.cluster.requests["list", "services"] == 0


async def test_a_healthy_namespace_reads_no_node_class_or_secret_value_and_is_quiet(world, deploy, service, said):
    deploy(envFrom=[{"secretRef": {"name": "db"}}])
    service()
    await said()
    order = [resource for _, verb, resource in world.cluster.times if verb == "list"]
    assert order.index("pods") < order.index("services")
    assert {resource for _, resource in world.cluster.requests}.isdisjoint(["nodes", "storageclasses"])
    assert [query.is_metadata_only for query in world.cluster.listed if query.kind == kinds.SECRET] == [True]
    assert world.cluster.requests["get", "secrets"] == 0
    before = world.cluster.requests.total()
    await said(3600)
    assert world.cluster.requests.total() == before
    relations = [(str(each.entry.ref), each.relation) for each in world.status().roots[0].related]
    assert relations == [("Service/web", "service"), ("Secret/db", "config"), ("Node/node-1", "node")]


async def test_a_neighbour_s_change_rebuilds_only_the_specs_that_it_concerns(world, shop, deploy, service, said):
    for name in ("api", "web"):
        deploy(name)
        changing = service(name)
    await said()
    world.events.clear()
    shop.update(changing, spec={"ports": [{"port": 80, "targetPort": "nope"}]})
    await world.settle(5)
    assert {name for event in world.heard(Changed) for name in event.specs} == {"web"}


async def test_all_that_a_role_forbids_is_one_note_and_no_false_alarm(world, shop, deploy, said):
    deploy(envFrom=[{"configMapRef": {"name": "settings"}}])
    shop.create(kinds.INGRESS, "in", spec={"defaultBackend": {"service": {"name": "web", "port": {"number": 80}}}})
    for plural in ("services", "configmaps", "horizontalpodautoscalers"):
        world.cluster.forbid(plural)
    assert await said(3600) == []
    [note] = world.heard(Note)
    assert note.message.endswith(": configmaps, horizontalpodautoscalers, services.")
    assert [connection.problem for connection in world.engine.connections] == [None]


async def test_a_neighbour_s_watch_that_hangs_holds_up_nothing(world, deploy, said):
    deploy()
    world.cluster.hanging.add(("list", "ingresses"))
    assert (await said(0.3), world.engine.synced.is_set(), world.pods()) == ([], True, ["web-0"])
    await world.engine.settled()


async def test_the_watches_end_with_the_last_spec(world, deploy, said):
    deploy()
    await said()
    await world.watch()
    await world.settle(120)
    assert world.cluster.open == {}
