import pytest

from kdtui.model.errors import InputError
from kdtui.model.forward import Forward
from kdtui.model.kubernetes import kinds
from kdtui.model.routing import route
from tests.support.world import spec

PORTS = [
    {"containerPort": 53, "protocol": "UDP", "name": "dns"},
    {"containerPort": 7890, "name": "http"},
    {"containerPort": 9090},
]


def serving(shop, name, owner=None, ports=PORTS, app="web"):
    return shop.running(name, owner, containers=[{"name": "app", "ports": ports}], labels={"app": app})


def target(world, text):
    found = route(world.status(), Forward.parse(text))
    return found and (found.pod.name, found.port)


@pytest.mark.parametrize(
    ("text", "port"),
    [(":http", 7890), (":5000", 5000), ("1234:", 7890), ("9090:", 9090), (":80", 7890), (":metrics", 9090), (":9", 9)],
)
async def test_names_service_ports_and_tilts_defaults(world, shop, text, port):
    serving(shop, "pod")
    ports = [{"port": 80, "targetPort": "http"}, {"port": 81, "name": "metrics", "targetPort": 9090}]
    shop.create(kinds.SERVICE, "web", spec={"selector": {"app": "web"}, "ports": ports})
    await world.watch(spec("svc/web" if text in (":80", ":metrics") else "pod/pod"))
    assert target(world, text) == ("pod", port)


@pytest.mark.parametrize(
    ("text", "words"), [(":dns", "is UDP"), (":53", "is UDP"), (":htp", "It declares: http, 9090")]
)
async def test_a_port_that_cannot_work_says_why(world, shop, text, words):
    serving(shop, "pod")
    await world.watch(spec("pod/pod"))
    with pytest.raises(InputError, match=words):
        target(world, text)


async def test_the_pod_is_ready_not_terminating_and_of_the_newest_revision(world, shop):
    deployment, first = shop.deployment(pods=0)
    new = shop.pod("new", shop.revision(deployment, 2))
    await world.settle(5)
    old = shop.running("younger-but-old", first)
    await world.watch(spec("deploy/web"))
    steps = [
        (lambda: shop.start(new, ready=False), "younger-but-old"),
        (lambda: shop.start(new), "new"),
        (lambda: shop.begin_deleting(new), "younger-but-old"),
        (lambda: shop.begin_deleting(old), None),
    ]
    for move, expected in steps:
        move()
        await world.settle()
        assert target(world, ":80") == (expected and (expected, 80))


async def test_in_a_spec_with_several_workloads_the_port_picks_one(world, shop):
    serving(shop, "api")
    serving(shop, "db", ports=[{"containerPort": 5432}])
    await world.watch(spec(select=[""]))
    assert (target(world, ":http"), target(world, ":5432")) == (("api", 7890), ("db", 5432))


@pytest.mark.parametrize("text", [":80", "8080:", ":9"])
@pytest.mark.parametrize(
    ("service", "words"),
    [
        ({"ports": [{"port": 80}]}, "Service/db has no selector, so it names no pod"),
        ({"type": "ExternalName", "externalName": "db.example"}, "Service/db is only a name for db.example"),
    ],
)
async def test_a_service_with_no_selector_says_why_it_leads_nowhere(world, shop, service, words, text):
    serving(shop, "pod")
    shop.create(kinds.SERVICE, "db", spec=service)
    await world.watch(spec("svc/db"))
    with pytest.raises(InputError, match=words):
        target(world, text)


@pytest.mark.parametrize("exists", [True, False])
async def test_a_service_whose_pods_may_yet_come_is_waited_for(world, shop, exists):
    if exists:
        shop.create(kinds.SERVICE, "db", spec={"selector": {"app": "db"}, "ports": [{"port": 80}]})
    await world.watch(spec("svc/db"))
    assert target(world, ":80") is None
