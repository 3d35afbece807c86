import pytest

from kdtui.model.health.wording import cause_of, note_of
from kdtui.model.kubernetes import kinds
from kdtui.model.spec import AutoSpecs
from tests.discovery.trees.test_health import ALL_UP, AVAILABLE

HTTP = {"name": "http", "containerPort": 8080}


@pytest.fixture
def deploy(shop):
    def deploy(name="web", *, started=True, volumes=(), **container):
        """A Deployment with one pod, which it gives."""
        labels, app = {"app": name}, {"name": "app", "image": "app:1", "ports": [HTTP], **container}
        template = {"metadata": {"labels": labels}, "spec": {"containers": [app], "volumes": list(volumes)}}
        deployment = shop.create(kinds.DEPLOYMENT, name, spec={"replicas": 1, "template": template}, status=AVAILABLE)
        shop.update(replica_set := shop.revision(deployment, 1), status=ALL_UP)
        pod = (shop.running if started else shop.pod)(f"{name}-0", replica_set, labels=labels, containers=[app])
        shop.update(pod, spec={"volumes": list(volumes)})
        return pod

    return deploy


@pytest.fixture
def service(shop):
    def service(name="web", app=None, ports=("http",), **spec):
        listed = [{"port": 80 + index, "targetPort": port} for index, port in enumerate(ports)]
        return shop.create(kinds.SERVICE, name, spec={"selector": {"app": app or name}, "ports": listed, **spec})

    return service


@pytest.fixture
def said(world):
    async def said(seconds=15):
        """All that the dashboard would say of the namespace, as `KIND/NAME glyph words`."""
        if not world.specs():
            world.engine.show_neighbours()
            await world.watch(auto_specs=AutoSpecs())
        await world.settle(seconds)
        roots = [root for status in world.engine.statuses() for root in status.roots]
        shown = [*roots, *(neighbour for root in roots for neighbour in root.telling_neighbours)]
        with_a_cause = (node for node in shown if node.verdict.diagnosis and not node.is_an_echo)
        causes = [f"{node.ref} {node.verdict.health}: {cause_of(node.verdict)}" for node in with_a_cause]
        return causes + [f"{node.ref} note: {note_of(node.verdict)}" for node in shown if node.verdict.has_a_note]

    return said
