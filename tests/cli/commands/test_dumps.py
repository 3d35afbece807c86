"""`--local` on what `kubectl cluster-info dump` writes."""

import json
import os
from pathlib import Path

import pytest
import yaml

from tests.support.command import kdtui
from tests.support.terminal import Terminal

NOWHERE = {"KUBECONFIG": "/nonexistent/config", "TZ": "UTC"}
PANIC = "panic: PAYMENT_ADDR is not set"
REFUSED = "Request log error: the server rejected our request for an unknown reason (get pods lost)\n"


def at(minute):
    return f"2021-03-04T10:{minute:02}:00Z"


def ended(code, minute):
    return {"terminated": {"exitCode": code, "startedAt": at(minute), "finishedAt": at(minute)}}


def running(minute):
    return {"state": {"running": {"startedAt": at(minute)}}, "ready": True}


def pod(name, status, *, phase="Running", owner=None, minute=0, init=False):
    metadata = {"name": name, "namespace": "shop", "uid": name, "creationTimestamp": at(minute)}
    if owner:
        api_version, kind, owner_name = owner.split()
        metadata["ownerReferences"] = [{"apiVersion": api_version, "kind": kind, "name": owner_name, "uid": owner_name}]
    needs = [{"configMapRef": {"name": "settings"}}, {"secretRef": {"name": "keys"}}]
    return {
        "metadata": metadata,
        "spec": {"containers": [{"name": "app", "envFrom": needs}], "initContainers": [{"name": "setup"}] * init},
        "status": {
            "phase": phase,
            "conditions": [{"type": "Ready", "status": str(status.get("ready", False))}],
            "containerStatuses": [{"name": "app", **status}],
            "initContainerStatuses": [{"name": "setup", "state": ended(0, minute)}] * init,
        },
    }


BACKING_OFF = {"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": ended(2, 30), "restartCount": 4}
PODS = [
    pod("pay", BACKING_OFF, init=True),
    pod("db-0", running(1), owner="apps/v1 StatefulSet db"),
    pod("again", running(29) | {"lastState": ended(1, 29), "restartCount": 1}),
    pod("lost", {"state": ended(7, 1)}, phase="Failed"),
    pod("load-a", {"state": ended(1, 1)}, phase="Failed", owner="batch/v1 Job load"),
    pod("load-b", {"state": ended(0, 2)}, phase="Succeeded", owner="batch/v1 Job load", minute=2),
]
LOGS = {
    "pay": {"setup": "migrating\nno newline", "app": f"starting\n{PANIC}\n"},
    "db-0": {"app": '{"msg":"ready"}\n---\n\nRequest log error: its own\n'},
    "again": {"app": "fatal: not the run that crashed\n"},
    "lost": {"app": REFUSED},
    "load-a": {"app": "unable to retrieve container logs for containerd://abc"},
    "load-b": {"app": ""},
}
LISTS = {
    "services": (
        "v1",
        "Service",
        [{"metadata": {"name": "idle", "namespace": "shop"}, "spec": {"selector": {"a": "b"}}}],
    ),
    "deployments": ("apps/v1", "Deployment", None),
    "pods": ("v1", "Pod", PODS),
}


def lists(form):
    write = yaml.safe_dump if form == "yaml" else lambda value: json.dumps(value, indent=4) + "\n"
    return {
        name: write({"kind": f"{kind}List", "apiVersion": version, "metadata": {}, "items": items})
        for name, (version, kind, items) in LISTS.items()
    }


def logs_of(name):
    marker = "==== {} logs for container {} of pod shop/{} ====\n".format
    return "".join(marker("START", each, name) + text + marker("END", each, name) for each, text in LOGS[name].items())


def stream(form="json"):
    return ("---\n" if form == "yaml" else "").join(lists(form).values()) + "".join(map(logs_of, LOGS))


def folder(form="json"):
    for name in LOGS:
        Path("dump/shop", name).mkdir(parents=True)
        Path("dump/shop", name, "logs.txt").write_text(logs_of(name))
    for name, text in lists(form).items():
        Path(f"dump/shop/{name}.{form}").write_text(text)
    return "dump"


def saved(text, encoding="utf-8"):
    Path("dump.txt").write_bytes(text.encode(encoding))
    return "dump.txt"


def local(words, path, **options):
    return kdtui(*words.split(), "--local", "--filename", path, environment=NOWHERE, **options)


def specs(done):
    return {spec["name"]: spec for spec in json.loads(done.stdout)["specs"]}


@pytest.mark.parametrize(
    "make",
    [
        pytest.param(folder, id="folder"),
        pytest.param(lambda: folder("yaml"), id="folder in YAML"),
        pytest.param(lambda: saved(stream("yaml")), id="stream in YAML"),
        pytest.param(lambda: saved(stream().replace("\n", "\r\n"), "utf-16"), id="stream saved by PowerShell"),
        pytest.param(lambda: saved(stream() + "Cluster info dumped to standard output\n"), id="older kubectl"),
    ],
)
def test_each_form_gives_the_containers_own_lines_with_no_times(make):
    done = local("logs -o json", make())
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(line["pod"], line["container"], line["message"]) for line in lines] == [
        (name, container, message)
        for name, container in [("pay", "setup"), ("db-0", "app"), ("again", "app"), ("pay", "app")]
        for message in LOGS[name][container].splitlines()
    ]
    assert (done.returncode, {line["time"] for line in lines}) == (0, {None})
    assert "lost app: gap: kubectl could not dump this log: the server rejected" in done.stderr
    assert "again app: gap: a dump has no log of a previous run" in done.stderr


def test_a_headline_comes_only_from_the_run_that_crashed():
    done = local("why", "-", stdin=stream())
    assert f"app exits 2: {PANIC}" in done.stdout
    assert "app exits 7\n" in done.stdout
    causes = [spec["diagnosis"] for spec in specs(local("tree -o json", "-", stdin=stream())).values()]
    of_crashes, _, of_ready_pods = done.stdout.partition("is ready, but logs errors")
    assert "not the run that crashed" not in f"{causes} {of_crashes}"
    assert "×1: fatal: not the run that crashed" in of_ready_pods


def test_what_a_dump_leaves_out_is_not_missing_and_what_it_lists_can_be():
    path = folder()
    done = local("tree -o json", path)
    found = specs(done)
    assert [found[name]["health"] for name in ("db", "load", "idle")] == ["healthy", "healthy", "unknown"]
    assert "does not exist" not in done.stdout
    assert done.stderr == "kdtui: The saved cluster is shown as of its latest timestamp, 2021-03-04 10:30:00.\n"
    assert "leaves out statefulsets" in local("tree sts/other", path).stderr
    assert "There is no Deployment/other" in local("tree deploy/other", path).stderr


def test_ages_are_those_at_the_time_of_the_dump():
    assert local("tree pod/db-0", folder()).stdout.split()[-1] == "30m"


@pytest.mark.parametrize(
    ("flags", "code", "stdout"),
    [
        ("--tail 1", 0, f"no newline\n{PANIC}\n"),
        ("--tail 0", 0, ""),
        ("--previous", 0, f"starting\n{PANIC}\n"),
        ("-t", 2, ""),
        ("--since 5m", 2, ""),
    ],
)
def test_the_flags_of_logs(flags, code, stdout):
    done = local(f"logs pod/pay -o raw {flags}", folder())
    assert (done.returncode, done.stdout) == (code, stdout)


def test_a_stream_that_was_cut_keeps_its_last_lines():
    cut = stream().partition(PANIC)[0]
    assert local("logs pod/pay -c app -o raw", "-", stdin=cut).stdout == "starting\n"


def test_a_bad_file_is_skipped_only_in_a_folder_of_a_saved_cluster():
    path = folder()
    Path("dump/cut.json").write_text('{"kind": "PodList", "items": [')
    Path("dump/odd.yaml").write_text("{apiVersion: v1, kind: Pod, metadata: {name: odd}, spec: {containers: 3}}")
    Path("dump/gone.yaml").symlink_to("nowhere")
    Path("dump/logs.txt").write_text("something else\n")
    assert local("tree", "dump/cut.json").returncode == 2
    assert "cut.json" in kdtui("apply", "--demo", "-f", path).stderr
    assert kdtui("apply", "--demo", "-f", path).returncode == 2
    os.mkfifo("dump/pipe.yaml")
    done = local("tree -o json", path)
    skips = [line for line in done.stderr.splitlines() if "Skipped" in line]
    names = ["cut.json", "gone.yaml", "logs.txt", "odd.yaml", "pipe.yaml"]
    assert [name in line for name, line in zip(names, skips, strict=True)] == [True] * 5
    assert (done.returncode, sorted(specs(done))) == (0, ["again", "db", "idle", "load", "lost", "pay"])


def test_plain_manifests_have_no_time_and_no_logs():
    Path("plain").mkdir()
    Path("plain/web.yaml").write_text("{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}}")
    done = local("tree", "plain")
    assert (done.returncode, done.stderr, "Deployment/web" in done.stdout) == (0, "", True)
    assert "has no logs" in local("logs", "plain").stderr


def test_the_dashboard_shows_the_logs_and_the_time_of_the_dump():
    with Terminal(["--local", "-f", folder(), "pod/pay"], NOWHERE) as terminal:
        terminal.shows("as of its latest timestamp, 2021-03-04 10:30:00", "migrating", "starting")
        terminal.press("lt")
        terminal.shows("lines have no times")


def test_the_output_of_get_all_has_every_workload_but_no_config_map():
    items = [{"apiVersion": "v1", "kind": "Pod", **PODS[1]}]
    text = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
    assert "There is no StatefulSet/other" in local("tree sts/other", "-", stdin=text).stderr
    assert "leaves out configmaps" in local("tree cm/settings", "-", stdin=text).stderr


@pytest.mark.parametrize(("lists_of_pods", "health"), [(1, "unknown"), (2, "failing")])
def test_a_kind_that_was_saved_for_another_namespace_is_unknown_in_this_one(lists_of_pods, health):
    def listing(kind, api_version="v1", *items):
        return json.dumps({"apiVersion": api_version, "kind": f"{kind}List", "items": items})

    service = {"metadata": {"name": "web", "namespace": "one"}, "spec": {"selector": {"app": "web"}}}
    pod = {"metadata": {"name": "other", "namespace": "two"}}
    lists = [listing("Service", "v1", service), listing("Pod", "v1", pod), *[listing("Pod")] * (lists_of_pods - 1)]
    workloads = {"apps/v1": ["Deployment", "StatefulSet", "DaemonSet"], "batch/v1": ["Job", "CronJob"]}
    lists += [listing(kind, api_version) for api_version, kinds in workloads.items() for kind in kinds] * 2
    done = local("tree svc/web -n one -o json", "-", stdin="\n---\n".join(lists))
    assert json.loads(done.stdout)["specs"][0]["health"] == health


def test_the_step_for_a_kind_that_was_not_saved_is_not_about_rights():
    assert "next: It is not in the saved files" in local("why sts/other", folder()).stdout
