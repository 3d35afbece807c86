"""What `--rollback` does about the rest of a deploy, once one workload has failed."""

import json
from pathlib import Path

from tests.support.waiting import until

WELL = "sleep 999"


def apply(kube, *flags, **scripts):
    Path("app.json").write_text(
        "\n---\n".join(json.dumps(kube.workload("Deployment", *each)) for each in scripts.items())
    )
    return kube.start("apply", "-f", "app.json", "--wait", *flags)


def script_of(kube, name):
    return kube.get("deploy", name)["spec"]["template"]["spec"]["containers"][0]["command"][-1]


def test_each_workload_is_followed_to_its_end(kube):
    assert apply(kube, early=WELL, late=WELL, good=WELL).exit_code() == 0
    crashes_on_cue = "until [ -e /dev/shm/cue ]; do sleep 1; done; echo 'panic: late'; exit 1"
    never_ready = kube.container(crashes_on_cue, readinessProbe={"exec": {"command": ["false"]}})
    command = apply(kube, "--rollback", early="exit 1", late=[never_ready], good="sleep 998")
    command.until(lambda: "goes back to revision" in command.stderr)
    assert [script_of(kube, name) for name in ("early", "late")] == [WELL, crashes_on_cue]
    pods = kube.get("pods", "-l", "app=late")["items"]
    [late] = (pod["metadata"]["name"] for pod in pods if pod["spec"]["containers"][0]["command"][-1] != WELL)
    kube.await_pod(late)
    kube.kubectl("exec", late, "--", "touch", "/dev/shm/cue")
    assert command.exit_code() == 1
    assert [script_of(kube, name) for name in ("early", "late", "good")] == [WELL, WELL, "sleep 998"], command.stderr
    assert "Also failed: Deployment/late: app exits 1" in command.stderr


def test_a_workload_that_another_pipeline_has_replaced_is_said_to_be(kube):
    assert apply(kube, web=WELL).exit_code() == 0
    command = apply(kube, "--rollback", "--settle=60s", web="sleep 998")
    until(lambda: script_of(kube, "web") == "sleep 998" and "web" in command.stderr)
    kube.kubectl("set", "env", "deploy/web", "BY=another")
    assert command.exit_code() == 1
    assert "Deployment/web is not rolled back: another revision has already taken the place" in command.stderr
