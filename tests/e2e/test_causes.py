"""Each cause is made to happen on the real cluster, all at once."""

import json

import pytest

from tests.support import pods
from tests.support.command import Command
from tests.support.kube import Kube
from tests.support.waiting import until

IDLE = "sleep 999"
CAUSES = {
    "deploy/image": ("failing", "cannot pull localhost/absent:1"),
    "deploy/config": ("failing", 'configmap "absent" not found'),
    "deploy/key": ("failing", "couldn't find key absent in Secret"),
    "deploy/mount": ("failing", 'secret "absent" not found'),
    "deploy/huge": ("failing", "Insufficient cpu"),
    "deploy/probe": ("progressing", "Readiness probe failed"),
    "deploy/crash": ("failing", "app exits 3: FATAL queue"),
    "deploy/claim": ("failing", "waits for claim data"),
    "deploy/quota": ("failing", "exceeded quota"),
    "sts/quota-set": ("failing", "exceeded quota"),
    "job/failed": ("failing", "app exits 3: no luck (BackoffLimitExceeded)"),
    "svc/lonely": ("failing", "its selector matches no pod"),
    "cm/held": ("progressing", "held by finalizer example.com/hold"),
    "pod/oom": ("failing", "OOMKilled at its memory limit of 64Mi"),
}


def thing(kind, name, metadata=(), **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, **dict(metadata)}, **fields}


@pytest.fixture(scope="module")
def broken(real_cluster):
    real_cluster.need_local()
    with Kube(real_cluster) as kube:

        def deployment(name, pod=(), **container):
            return kube.workload("Deployment", name, [kube.container(IDLE) | container], **dict(pod))

        kube.bare_node("nowhere")
        oom = pods.document(pods.container(pods.waiting("CrashLoopBackOff"), 1, last=pods.ended(137, "OOMKilled")))
        oom["spec"]["containers"][0]["resources"] = {"limits": {"memory": "64Mi"}}
        kube.fake_pod("oom", oom, "nowhere")
        claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
        kube.apply(
            thing("ResourceQuota", "none", spec={"hard": {"requests.ephemeral-storage": "1"}}),
            thing("Secret", "present"),
            thing("PersistentVolumeClaim", "data", spec=claim),
            thing("Service", "lonely", spec={"selector": {"app": "nobody"}, "ports": [{"port": 80}]}),
            thing("ConfigMap", "held", {"finalizers": ["example.com/hold"]}),
        )
        until(lambda: kube.get("quota", "none")["status"])
        greedy = {"requests": {"ephemeral-storage": "1Mi"}}
        kube.apply(
            deployment("image", image="localhost/absent:1"),
            deployment("config", envFrom=[{"configMapRef": {"name": "absent"}}]),
            deployment("key", env=[{"name": "A", "valueFrom": {"secretKeyRef": {"name": "present", "key": "absent"}}}]),
            deployment(
                "mount",
                {"volumes": [{"name": "v", "secret": {"secretName": "absent"}}]},
                volumeMounts=[{"name": "v", "mountPath": "/v"}],
            ),
            deployment("huge", resources={"requests": {"cpu": "512"}}),
            deployment("probe", readinessProbe={"tcpSocket": {"port": 1}, "periodSeconds": 2}),
            deployment("claim", {"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]}),
            deployment("quota", resources=greedy),
            kube.workload("StatefulSet", "quota-set", [kube.container(IDLE, resources=greedy)]),
            kube.workload("Deployment", "crash", "echo FATAL queue; sleep 1; exit 3"),
            kube.workload("Job", "failed", "echo no luck; exit 3", {"backoffLimit": 0}, restartPolicy="Never"),
            kube.pod("pair", [kube.container(IDLE, "mesh"), kube.container("true", "task")], restartPolicy="Never"),
        )
        kube.kubectl("delete", "cm", "held", "--wait=false")
        yield kube
        kube.kubectl("patch", "cm", "held", "-p", '{"metadata": {"finalizers": null}}')


def test_each_cause_is_named_in_one_line(broken):
    def wrong():
        specs = json.loads(broken.run("tree", *CAUSES, "-o", "json").stdout)["specs"]
        pairs = zip(specs, CAUSES.values(), strict=True)
        return [
            (it["name"], it["health"], it["cause"])
            for it, (health, cause) in pairs
            if it["health"] != health or cause not in (it["cause"] or "")
        ]

    until(lambda: not wrong(), explain=wrong)


@pytest.mark.parametrize(
    ("words", "code", "evidence"),
    [
        ("job/failed --timeout 10m", 1, ["BackoffLimitExceeded", "exit 3", "    no luck"]),
        ("deploy/crash", 1, ["Pod/crash-", "container app: exit 3", "FATAL queue"]),
        ("deploy/image --patience 1s", 1, ["cannot pull", "warning Failed"]),
        ("cm/held --for deleted --timeout 0", 124, ["held by finalizer"]),
        ("-l app=nobody --timeout 0", 124, ["nothing matches"]),
        ("pod/pair --for terminated -c task", 0, ["task: exit 0"]),
        ("job/failed --for terminated", 1, ["exit 3"]),
    ],
)
def test_wait_ends_with_the_right_code_and_the_evidence(broken, words, code, evidence):
    done = broken.run("wait", *words.split())
    assert (done.returncode, [it for it in evidence if it not in done.stderr]) == (code, []), done.stderr


def test_a_saved_cluster_shows_what_the_live_one_does(broken):
    dump = broken.kubectl("get", "all,events", "-o", "yaml")
    words = ["tree", "deploy/image", "deploy/probe", "deploy/quota", "-o", "json"]
    saved = json.loads(broken.run(*words, "--local", "-f", "-", stdin=dump, context="local").stdout)["specs"]
    assert [CAUSES[f"deploy/{it['name']}"][1] in it["cause"] for it in saved] == [True] * 3


def test_a_wait_outlasts_absence_and_a_cut_and_fails_on_a_bad_update(kube):
    kube.cluster.need_local()
    waits = [
        kube.enter_context(Command(["wait", *target, "--settle", "1s", *kube.flags("flaky")], kube.environment))
        for target in (["sts/late"], ["-l", "app=late"])
    ]
    for wait, words in zip(waits, ("There is no StatefulSet/late", "nothing matches"), strict=True):
        wait.until(lambda wait=wait, words=words: words in wait.stderr)
    kube.cluster.fault("cut")
    kube.apply(kube.workload("StatefulSet", "late", IDLE))
    assert [wait.exit_code() for wait in waits] == [0, 0]
    kube.apply(kube.workload("StatefulSet", "late", "echo bad build; exit 1"))
    done = kube.run("wait", "sts/late", "--crashes", "2")
    assert (done.returncode, "exit 1" in done.stderr, "bad build" in done.stderr) == (1, True, True), done.stderr


def test_a_wait_does_not_blame_the_containers_that_did_their_part(kube):
    helpers = [kube.container("echo migrated", "migrate"), kube.container(IDLE, "proxy", restartPolicy="Always")]
    kube.apply(kube.pod("pod", [kube.container(IDLE, image="localhost/nope:1")], initContainers=helpers))
    done = kube.run("wait", "pod/pod", "--patience", "1s")
    assert (done.returncode, "cannot pull" in done.stderr, "last lines" in done.stderr) == (1, True, False), done.stderr
