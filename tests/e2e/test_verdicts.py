"""What only real controllers can prove. The scenarios run side by side, and each step waits for a condition."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.kube import Kube
from tests.support.waiting import until

IDLE = "sleep 999"
WAIT = ("--wait", "--settle", "1s", "--timeout", "80s")


def manifest(kube, *documents):
    path = Path(f"{kube.namespace}.json")
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": documents}))
    return path


def deploy(kube, *documents, flags=()):
    return kube.run("apply", "-f", manifest(kube, *documents), *WAIT, *flags)


def expect(done, code, words=""):
    assert (done.returncode, words in done.stderr) == (code, True), done.stderr


def a_rollout_that_is_undone_fails(kube):
    expect(deploy(kube, kube.workload("Deployment", "web", IDLE)), 0)
    never_ready = kube.container(IDLE, readinessProbe={"tcpSocket": {"port": 1}})
    wait = kube.start("apply", "-f", manifest(kube, kube.workload("Deployment", "web", [never_ready])), *WAIT)
    wait.until(lambda: len(kube.get("pods")["items"]) == 2)
    kube.kubectl("rollout", "undo", "deploy/web")
    assert (wait.exit_code(), "another revision" in wait.stderr) == (1, True), wait.stderr


def a_stateful_set_that_waits_on_its_broken_pod_says_to_delete_it(kube):
    broken = kube.workload("StatefulSet", "db", [kube.container(IDLE, image="localhost/typo:1")])
    mended = kube.workload("StatefulSet", "db", IDLE)
    expect(deploy(kube, broken, flags=["--patience", "1s"]), 1, "cannot pull")
    expect(deploy(kube, mended, flags=["--patience", "1s"]), 1, "the update waits for db-0")
    kube.kubectl("delete", "pod", "db-0")
    expect(deploy(kube, mended), 0)


def a_job_that_is_collected_at_once_keeps_its_outcome(kube):
    for name, code in (("good", 0), ("bad", 1)):
        fleeting = {"ttlSecondsAfterFinished": 0, "backoffLimit": 0}
        expect(deploy(kube, kube.workload("Job", name, f"exit {code}", fleeting, restartPolicy="Never")), code)
        until(lambda: not kube.get("jobs")["items"])


def a_paused_deployment_passes_until_a_change_waits(kube):
    expect(deploy(kube, kube.workload("Deployment", "web", IDLE)), 0)
    kube.kubectl("rollout", "pause", "deploy/web")
    expect(kube.run("wait", "deploy/web", "--settle", "1s"), 0, "paused")
    expect(deploy(kube, kube.workload("Deployment", "web", "sleep 998")), 1, "a change is waiting")


def a_secret_may_come_after_its_pod(kube):
    container = kube.container(IDLE, volumeMounts=[{"name": "cert", "mountPath": "/cert"}])
    web = kube.workload("Deployment", "web", [container], volumes=[{"name": "cert", "secret": {"secretName": "cert"}}])
    wait = kube.start("apply", "-f", manifest(kube, web), *WAIT)
    wait.until(lambda: 'secret "cert" not found' in wait.stderr)
    kube.kubectl("create", "secret", "generic", "cert")
    assert (wait.exit_code(), "There is no" in wait.stderr) == (0, False), wait.stderr


def a_claim_that_binds_at_first_use_holds_up_nothing(kube):
    name = kube.namespace
    header = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": name}}
    kube.apply(header | {"provisioner": "example.com/disk", "volumeBindingMode": "WaitForFirstConsumer"})
    kube.callback(kube.kubectl, "delete", "storageclass", name)
    spec = {"storageClassName": name, "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "backups"}, "spec": spec}
    expect(deploy(kube, claim), 0, "binds at first use")


SCENARIOS = (
    a_rollout_that_is_undone_fails,
    a_stateful_set_that_waits_on_its_broken_pod_says_to_delete_it,
    a_job_that_is_collected_at_once_keeps_its_outcome,
    a_paused_deployment_passes_until_a_change_waits,
    a_secret_may_come_after_its_pod,
    a_claim_that_binds_at_first_use_holds_up_nothing,
)


@pytest.fixture(scope="module")
def outcomes(real_cluster, tmp_path_factory):
    def play(scenario):
        with Kube(real_cluster) as kube:
            scenario(kube)

    folder = tmp_path_factory.mktemp("verdicts")
    # This runs before any one test has its own surroundings.
    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(len(SCENARIOS)) as pool:
        patch.chdir(folder)
        patch.setenv("XDG_CONFIG_HOME", str(folder))
        patch.setenv("XDG_STATE_HOME", str(folder))
        return {scenario: pool.submit(play, scenario) for scenario in SCENARIOS}


@pytest.mark.timeout(300)
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_with_real_controllers(outcomes, scenario):
    outcomes[scenario].result()
