import pytest

from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.objects import ENDPOINT_SLICE, SERVICE_LABEL
from tests.support.screen import NARROW, Scene
from tests.support.world import spec

TALL = (150, 70)
LABELS = {"app": "web"}
ROUTE = Kind("gateway.networking.k8s.io", "HTTPRoute", "v1", "httproutes")
CONTAINER = {
    "name": "app",
    "image": "app:1",
    "command": ["serve", "--token"],
    "args": ["hunter2", "--port=80"],
    "env": [
        {"name": "MOTD\x1b[2J", "value": "[bold]hi[/]"},
        {"name": "DB", "value": "postgres://app:hunter2@db/shop"},
        {"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "keys", "key": "api"}}},
    ],
    "readinessProbe": {"httpGet": {"port": 80, "path": "/ready"}, "periodSeconds": 5},
    "resources": {"requests": {"cpu": "100m"}, "limits": {"memory": "1Gi"}},
    "volumeMounts": [{"name": "scratch", "mountPath": "/cache"}],
}
POD_SPEC = {"containers": [CONTAINER], "volumes": [{"name": "scratch", "emptyDir": {"medium": "Memory"}}]}
SETTINGS = (
    "Command    serve --token",
    "Arguments  <hidden> --port=80",
    "MOTD=[bold]hi[/]",
    "DB=postgres://app:<hidden>@db/shop",
    "KEY from Secret/keys, key api",
    "Readiness  GET http://:80/ready",
    "Requests   cpu 100m",
    "Limits     memory 1Gi",
    "/cache from emptyDir in memory",
)


def a_web_shop(config="", services=("web",)):
    scene = Scene(spec("deploy/web"), demo=False, config=config)
    shop = scene.shop
    template = {"metadata": {"labels": LABELS}, "spec": POD_SPEC}
    scene.deployment = shop.create(kinds.DEPLOYMENT, "web", spec={"replicas": 1, "template": template})
    scene.pod = shop.running("web-1-0", shop.revision(scene.deployment, 1), containers=[CONTAINER], labels=LABELS)
    shop.update(scene.pod, spec=POD_SPEC)
    for name in services:
        shop.create(kinds.SERVICE, name, spec={"selector": LABELS, "ports": [{"port": 8080, "targetPort": 80}]})
    return scene


async def open_neighbour(scene, name):
    await scene.press("tab g d")
    await scene.shows("Related objects", name)
    await scene.press("o")
    await scene.type(name.partition("/")[0])
    await scene.press("enter")
    await scene.shows(f"{name} · details")


@pytest.mark.parametrize("row", ["g", "G"], ids=["template", "pod"])
async def test_a_container_s_settings_are_shown_with_no_credential(row):
    async with a_web_shop().running(TALL) as scene:
        await scene.press(f"tab {row} d")
        await scene.shows(*SETTINGS, but="hunter2")


async def test_the_object_is_read_again_only_when_its_spec_changes():
    async with a_web_shop().running(TALL) as scene:
        await scene.press("tab g d")
        await scene.shows("--port=80")
        reads = scene.cluster.requests["get", "deployments"]
        scene.shop.tell(scene.deployment, "ScalingReplicaSet", "Scaled up")
        scene.shop.update(scene.deployment, status={"readyReplicas": 1})
        await scene.shows("Scaled up")
        assert scene.cluster.requests["get", "deployments"] == reads
        template = {"spec": {"containers": [CONTAINER | {"args": ["x", "--port=81"]}]}}
        scene.shop.update(scene.deployment, spec={"template": template})
        await scene.shows("--port=81")


async def test_what_is_watched_stays_when_the_rest_cannot_be_read():
    async with a_web_shop().running(TALL) as scene:
        scene.cluster.forbid("pods", ["get"])
        scene.cluster.forbid("events", ["list"])
        await scene.press("tab G d")
        await scene.shows("running for", "cannot be read in full", "Normal events cannot be listed", but="Command")


async def test_its_own_normal_events_stand_beside_its_warnings():
    scene = a_web_shop()
    scene.shop.tell(scene.pod, "Pulled", "the image is here")
    scene.shop.tell(scene.deployment, "Scaled", "of another object")
    scene.shop.warn(scene.pod, "Odd", "something is odd")
    async with scene.running(TALL):
        await scene.press("tab G d")
        await scene.shows("Pulled  the image is here", "Warning Odd", but="of another object")
        assert scene.text.count("something is odd") == 1


async def test_a_digit_opens_a_neighbour_and_escape_comes_back():
    async with a_web_shop().running(NARROW) as scene:
        await scene.press("tab g d")
        await scene.shows("1 ◐ Service/web", "3   Node/node-1")
        await scene.press("1")
        await scene.shows("8080/TCP → 80", "Selector   app=web", "Pod/web-1-0  ready")
        await scene.press("y")
        await scene.shows("kind: Service")
        await scene.press("escape escape 9")
        await scene.shows("Deployment/web · details", "There is no related object 9")


async def test_endpoints_come_from_the_service_s_own_slices():
    scene = a_web_shop()
    for name, address in (("web", "10.0.0.7"), ("other", "10.0.0.8")):
        endpoints = [{"addresses": [address], "conditions": {"ready": False}}]
        metadata = {"labels": {SERVICE_LABEL: name}}
        scene.shop.create(ENDPOINT_SLICE, name, metadata=metadata, endpoints=endpoints, ports=[{"port": 80}])
    async with scene.running(TALL):
        await open_neighbour(scene, "Service/web")
        await scene.shows("10.0.0.7:80  not ready", but="10.0.0.8")


async def test_the_picker_reaches_an_unread_neighbour_that_has_no_digit():
    scene = a_web_shop(services=[f"web-{number}" for number in range(9)])
    scene.shop.create(kinds.NODE, "node-1", status={"conditions": [{"type": "DiskPressure", "status": "True"}]})
    async with scene.running(TALL):
        await scene.press("tab g d")
        await scene.shows("9 ◐ Service/web-8", "More nodes: node-1")
        await scene.press("o n o d e enter")
        await scene.shows("Node/node-1 · details", "DiskPressure  True")


async def test_a_secret_shows_no_value():
    scene = a_web_shop()
    scene.shop.create(kinds.SECRET, "keys", data={"api-name": "aHVudGVyMg=="})
    async with scene.running(TALL):
        await open_neighbour(scene, "Secret/keys")
        await scene.shows("Age", but=["aHVudGVy", "hunter2"])
        await scene.press("y")
        await scene.shows("kind: Secret", but=["aHVudGVy", "hunter2"])


async def test_a_digit_yields_to_a_key_that_the_config_has_bound():
    async with a_web_shop(config="keys: {viewer.close: '1'}").running(TALL) as scene:
        await scene.press("tab g d")
        await scene.shows("Related objects")
        await scene.press("1")
        await scene.shows("Specs", but="· details")


BACKEND = {"service": {"name": "web", "port": {"number": 8080}}}
CPU = {"type": "Resource", "resource": {"name": "cpu", "target": {"averageUtilization": 80}}}


@pytest.mark.parametrize(
    ("kind", "written", "shown"),
    [
        (
            kinds.INGRESS,
            {
                "rules": [{"host": "shop.test", "http": {"paths": [{"path": "/a", "backend": BACKEND}]}}],
                "tls": [{"hosts": ["shop.test"], "secretName": "tls"}],
            },
            ["shop.test/a  → Service/web:8080", "shop.test with Secret/tls"],
        ),
        (
            ROUTE,
            {"rules": [{"matches": [{"path": {"value": "/a"}}], "backendRefs": [{"name": "web", "port": 8080}]}]},
            ["/a  → Service/web:8080"],
        ),
        (
            kinds.AUTOSCALER,
            {"scaleTargetRef": {"kind": "Deployment", "name": "web"}, "maxReplicas": 4, "metrics": [CPU]},
            ["1 to 4 replicas", "cpu: unknown, target 80%"],
        ),
    ],
)
async def test_a_neighbour_tells_what_its_kind_is_about(kind, written, shown):
    scene = a_web_shop()
    scene.shop.create(kind, "front", spec=written)
    async with scene.running(TALL):
        await open_neighbour(scene, f"{kind.name}/front")
        await scene.shows(*shown)


async def test_a_claim_tells_its_class_size_and_volume():
    scene = Scene(spec("pvc/data"), demo=False)
    written = {"storageClassName": "fast", "volumeName": "pv-1", "resources": {"requests": {"storage": "1Gi"}}}
    scene.shop.create(kinds.CLAIM, "data", spec=written, status={"phase": "Bound", "capacity": {"storage": "2Gi"}})
    async with scene.running():
        await scene.press("tab d")
        await scene.shows("Class      fast", "2Gi, 1Gi asked for", "Volume     pv-1")


async def test_a_cron_job_tells_its_schedule_and_its_runs_newest_first():
    scene = Scene(spec("cj/report"), demo=False)
    written = {
        "schedule": "0 3 * * *",
        "timeZone": "Asia/Tokyo",
        "jobTemplate": {"spec": {"template": {"spec": POD_SPEC}}},
    }
    cron_job = scene.shop.create(kinds.CRON_JOB, "report", spec=written)
    for day, outcome in ((1, "Failed"), (2, "Complete")):
        metadata = {"creationTimestamp": f"2026-03-0{day}T03:00:00Z"}
        status = {"conditions": [{"type": outcome, "status": "True"}]}
        scene.shop.create(kinds.JOB, f"report-{day}", cron_job, metadata=metadata, status=status)
    async with scene.running(TALL):
        await scene.press("tab g d")
        await scene.shows("0 3 * * *", "Asia/Tokyo", "ago  succeeded", "ago  failed", "Command    serve")
        assert scene.row_of("ago  succeeded") < scene.row_of("ago  failed")
