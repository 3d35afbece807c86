import asyncio

import pytest

from kdtui.cluster import errors
from kdtui.model.errors import KdtuiError
from kdtui.model.events import Acted
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.operations.shells import NoShell, Site, best_pod, pods_by_workload
from tests.support import pods
from tests.support.shells import GREETING, ScriptedShell
from tests.support.world import a_world, spec, uid

DEFAULT = "kubectl.kubernetes.io/default-container"


async def watched_pod(world):
    pod = world.shop.running("web", containers=["proxy", "app"])
    await world.watch(spec("pod/web"))
    return pod


def site(pod, container=""):
    return Site("test", Ref("v1", "Pod", "shop", pod["metadata"]["name"], uid(pod)), container)


def told(world):
    return [event.words for event in world.heard(Acted)]


async def run(world, where):
    async with world.engine.shells.open(where) as shell:
        return b"".join([output async for output in shell.output()]), shell.interruption


def debuggers(world):
    return world.cluster.document(kinds.POD, "shop", "web")["spec"].get("ephemeralContainers", [])


def report(world, debugger, state):
    live = world.cluster.document(kinds.POD, "shop", "web")
    world.shop.update(live, status={"ephemeralContainerStatuses": [{"name": debugger.name, "state": state}]})


async def test_the_best_pod_is_the_one_most_likely_to_stay(world, shop):
    _, replica_set = shop.deployment(pods=0)
    made = {name: shop.running(name, replica_set) for name in ("crashed", "leaving", "restarted", "steady")}
    shop.start(shop.pod("unready", replica_set), ready=False)
    shop.crash(made["crashed"])
    shop.begin_deleting(made["leaving"])
    shop.crash(made["restarted"])
    shop.start(made["restarted"])
    await world.watch(spec("deploy/web"))
    ((workload, nodes),) = pods_by_workload([world.status()]).items()
    order = []
    while best := best_pod(node for node in nodes if node.ref.name not in order):
        order.append(best.name)
    assert (str(workload.ref), order) == ("Deployment/web", ["steady", "restarted", "unready", "leaving", "crashed"])


@pytest.mark.parametrize(
    ("annotations", "selected", "expected"),
    [
        pytest.param({}, "", "proxy", id="the first"),
        pytest.param({DEFAULT: "app"}, "", "app", id="the annotated one"),
        pytest.param({DEFAULT: "gone"}, "", "proxy", id="an annotation that names none"),
        pytest.param({DEFAULT: "app"}, "proxy", "proxy", id="the selected one"),
    ],
)
async def test_which_container(world, annotations, selected, expected):
    pod = await watched_pod(world)
    world.shop.update(pod, metadata={"annotations": annotations})
    shell = ScriptedShell(GREETING[:5], GREETING[5:] + b"$ ", b"bye", 127).serve(world.cluster)
    assert await run(world, site(pod, selected)) == (b"$ bye", "")
    assert (shell.requests[0].container, told(world)) == (expected, [f"shell in container {expected}"])


@pytest.mark.parametrize(
    "answers",
    [
        pytest.param([errors.Rejected('exec: "sh": executable file not found in $PATH')], id="containerd"),
        pytest.param([b'exec: "sh": executable file not found in $PATH: unknown\r\n', 126], id="docker"),
        pytest.param([b"executable file `sh` not found in $PATH: No such file or directory", 255], id="crun"),
        pytest.param([127], id="only the exit code"),
    ],
)
async def test_each_runtime_s_way_to_say_that_there_is_no_shell(world, answers):
    pod = await watched_pod(world)
    ScriptedShell(*answers).serve(world.cluster)
    with pytest.raises(NoShell) as raised:
        await run(world, site(pod))
    assert (raised.value.site, told(world)) == (site(pod, "proxy"), [])


@pytest.mark.parametrize(
    ("answers", "words"),
    [
        ([errors.Rejected("open /dev/ptmx: no such file or directory")], "could be started in Pod/web: open /dev/ptmx"),
        ([b"sh: out of memory\r\n", 1], "could be started in Pod/web: sh: out of memory"),
        ([], "did not answer in 30 s"),
    ],
)
async def test_another_failure_to_start_is_told_as_it_is(world, answers, words):
    pod = await watched_pod(world)
    shell = ScriptedShell(*answers).serve(world.cluster)
    with pytest.raises(KdtuiError, match=words):
        await run(world, site(pod))
    assert not shell.is_open


def deny(verb, subresource):
    def arrange(world, pod):
        async def allows(right):
            return (right.verb, right.subresource) != (verb, subresource)

        world.cluster.allows = allows

    return arrange


def replace_pod(world, pod):
    world.shop.delete(pod)
    world.shop.running("web")


@pytest.mark.parametrize(
    ("arrange", "words"),
    [
        (deny("get", "exec"), "forbidden to get pods/exec in namespace shop"),
        (deny("create", "exec"), "forbidden to create pods/exec in namespace shop"),
        (lambda world, pod: world.cluster.go_offline(), "while the screen is out of date"),
        (lambda world, pod: world.shop.delete(pod), "Pod/web has been deleted"),
        (replace_pod, "Pod/web has been deleted"),
        (lambda world, pod: world.shop.crash(pod), "proxy of Pod/web is not running: CrashLoopBackOff.*: app"),
    ],
)
async def test_an_obstacle_is_said_before_anything_is_run(world, arrange, words):
    pod = await watched_pod(world)
    shell = ScriptedShell(GREETING, 0).serve(world.cluster)
    arrange(world, pod)
    await world.settle(20)
    with pytest.raises(KdtuiError, match=words):
        await run(world, site(pod))
    assert (shell.requests, told(world)) == ([], [])


async def test_read_only_allows_no_shell_and_no_debug_container():
    async with a_world(readonly=True) as world:
        where = site(world.shop.running("web"), "app")
        await world.watch(spec("pod/web"))
        for attempt in (run(world, where), world.engine.shells.propose_debugger(where, "busybox")):
            with pytest.raises(KdtuiError, match="turned off by --readonly"):
                await attempt


@pytest.mark.parametrize(
    ("end", "is_deleted", "words"),
    [
        (errors.Unreachable("The connection was cut."), False, "The connection was cut."),
        (errors.Unreachable("The connection was cut."), True, "Pod/web has been deleted."),
        (137, True, "Pod/web has been deleted."),
        (137, False, "The shell was killed, as happens when container proxy stops."),
    ],
)
async def test_an_end_that_the_user_did_not_ask_for_is_explained(world, end, is_deleted, words):
    pod = await watched_pod(world)
    scripted = ScriptedShell(GREETING, end).serve(world.cluster)
    async with world.engine.shells.open(site(pod)) as shell:
        if is_deleted:
            world.shop.begin_deleting(pod)
        async for _ in shell.output():
            pass
    assert (shell.interruption, told(world)[-1], scripted.is_open) == (words, f"shell ended: {words}", False)


async def test_a_debug_container_is_added_beside_earlier_ones_and_its_shell_stays_out_of_its_log(world):
    pod = await watched_pod(world)
    shells, shell = world.engine.shells, ScriptedShell(GREETING, 0).serve(world.cluster)
    debugger = await shells.propose_debugger(site(pod, "app"), "busybox")
    assert (debuggers(world), "can never be removed" in debugger.warnings[0]) == ([], True)
    world.shop.update(pod, spec={"ephemeralContainers": [{"name": "earlier"}]})
    asyncio.get_running_loop().call_later(60, report, world, debugger, pods.RUNNING)
    async with shells.debug(debugger):
        assert asyncio.get_running_loop().time() > 60
    earlier, added = debuggers(world)
    assert (earlier["name"], added["image"], added["targetContainerName"]) == ("earlier", "busybox", "app")
    # The shell is an exec. The container itself only waits for the line that ends it.
    requests = [(request.container, bool(request.command)) for request in shell.requests]
    assert (added["command"][-1], shell.keys) == ("read line", b"\n")
    assert requests == [(debugger.name, True), (debugger.name, False)]
    assert told(world) == [f"debug: it {debugger.effect}", f"shell in container {debugger.name}"]


@pytest.mark.parametrize(
    ("state", "words"),
    [
        (pods.waiting("ErrImagePull", "no such tag"), r"\(busybox\) cannot start: ErrImagePull. no such tag"),
        (pods.ended(128, "StartError", message="sh not found"), "has ended: exit 128.*sh not found"),
        (pods.waiting("ContainerCreating"), "has not started yet"),
    ],
)
async def test_a_debug_container_that_does_not_start_says_why(world, state, words):
    pod = await watched_pod(world)
    debugger = await world.engine.shells.propose_debugger(site(pod, "app"), "busybox")
    report(world, debugger, state)
    with pytest.raises(KdtuiError, match=words):
        async with world.engine.shells.debug(debugger):
            pass


@pytest.mark.parametrize(
    ("of_pod", "of_container", "reported", "expected"),
    [
        pytest.param({}, {}, None, None, id="the image's own"),
        pytest.param({"runAsUser": 5}, {"runAsUser": 7}, None, 7, id="the container's"),
        pytest.param({}, {}, {"uid": 9, "gid": 9}, 9, id="the one that the kubelet reports"),
        pytest.param({"runAsNonRoot": True}, {}, None, 65532, id="not root where the pod forbids that"),
    ],
)
async def test_a_debug_container_s_user(world, of_pod, of_container, reported, expected):
    pod = await watched_pod(world)
    pod["spec"]["containers"][1]["securityContext"] = of_container
    pod["status"]["containerStatuses"][1]["user"] = {"linux": reported}
    world.shop.update(pod, spec={"securityContext": of_pod})
    debugger = await world.engine.shells.propose_debugger(site(pod, "app"), "busybox")
    assert debugger.security.get("runAsUser") == expected


def forbid_by_policy(world, pod):
    world.cluster.failures["patch", "pods"] = errors.Forbidden("policy: no debug containers")


@pytest.mark.parametrize(
    ("arrange", "image", "words"),
    [
        (deny("patch", "ephemeralcontainers"), "busybox", "forbidden to patch pods/ephemeralcontainers"),
        (deny("get", "exec"), "busybox", "forbidden to get pods/exec"),
        (forbid_by_policy, "busybox", "policy: no debug containers"),
        (lambda world, pod: None, "busy box", "not an image name"),
    ],
)
async def test_a_debug_container_that_cannot_work_is_refused_before_the_question(world, arrange, image, words):
    pod = await watched_pod(world)
    arrange(world, pod)
    with pytest.raises(KdtuiError, match=words):
        await world.engine.shells.propose_debugger(site(pod, "app"), image)


async def test_a_debug_container_is_not_added_to_another_pod_of_the_same_name(world):
    pod = await watched_pod(world)
    debugger = await world.engine.shells.propose_debugger(site(pod, "app"), "busybox")
    replace_pod(world, pod)
    with pytest.raises(KdtuiError, match="has been deleted"):
        async with world.engine.shells.debug(debugger):
            pass
    assert debuggers(world) == []
