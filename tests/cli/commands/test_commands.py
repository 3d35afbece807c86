"""The installed command, on the demo and on saved clusters."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

from kdtui import __version__
from tests.support.command import KDTUI, Command, kdtui
from tests.support.terminal import Terminal

NOWHERE = {"KUBECONFIG": "/nonexistent/config"}
SAVED = """\
apiVersion: v1
kind: List
items:
- {apiVersion: apps/v1, kind: Deployment, metadata: {name: web, creationTimestamp: null}}
- apiVersion: v1
  kind: Pod
  metadata: {name: "web-\\e[31m1", ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web}]}
  spec: {containers: [{name: app}]}
- {apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, status: {conditions: [{type: Ready, status: "True"}]}}
- apiVersion: v1
  kind: Secret
  metadata: {name: s, annotations: {last-applied: aHVudGVyMg==}}
  data: {password: aHVudGVyMg==}
"""

PANIC = "panic: queue unreachable: dial tcp 10.96.4.17:5672: connect: connection refused"


def demo(*words, **options):
    return kdtui(*words, "--demo", environment=NOWHERE, **options)


def unreachable_kubeconfig(user=None):
    with socket.create_server(("127.0.0.1", 0)) as closed:
        server = f"https://127.0.0.1:{closed.getsockname()[1]}"
    entries = {
        "cluster": {"server": server},
        "user": user or {"token": "hunter2"},
        "context": {"cluster": "dev", "user": "dev"},
    }
    Path("kubeconfig").write_text(
        json.dumps({"current-context": "dev"} | {f"{key}s": [{"name": "dev", key: it}] for key, it in entries.items()})
    )
    return {"KUBECONFIG": "kubeconfig"}


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [(["--version"], "asyncio"), (["logs", "--help"], "asyncio"), (["tree", "--demo"], "textual aiohttp ruamel")],
)
def test_a_command_imports_only_what_it_needs(words, unwanted):
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "kdtui", *words], capture_output=True, text=True)
    imported = {line.rpartition("| ")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, "kdtui.cli.main" in imported, imported & {*unwanted.split()}) == (0, True, set())


def test_version():
    assert kdtui("--version").stdout == f"kdtui {__version__}\n"


@pytest.mark.parametrize(
    ("words", "code", "sentence"),
    [
        ("tree", 2, "--demo"),
        ("", 2, "--demo"),
        ("--demo", 2, "needs a terminal"),
        ("treee --demo", 2, "Did you mean tree?"),
        ("tree --demo -l a=b=c", 2, "Write it like"),
        ("tree --demo --match (", 2, "not a regular expression"),
        ("tree --demo -n Bad/Name", 2, "not a namespace"),
        ("tree --demo --context dmeo", 2, "Did you mean demo?"),
        ("tree --demo deploy/wbe", 1, "Did you mean web?"),
        ("tree --demo -n empty", 0, "no workloads in namespace empty"),
        ("tree --demo --config typo.yaml", 2, "does not exist"),
        ("tree --local", 2, "needs -f"),
        ("logs --demo --since soon", 2, "not a duration"),
        ("logs --demo --no-follow deploy/web -c nope", 1, "There are: http, migrate, proxy"),
        ("logs --demo --previous sts/db", 1, "No container has a previous run"),
        ("wait --demo", 2, "Say what to wait for"),
        ("wait --demo deploy/wbe --timeout 0", 124, "Did you mean web?"),
        ("wait --demo deploy/search --patience 0", 1, "manifest unknown"),
        ("forward --demo deploy/web", 2, "Name a port"),
        ("forward --demo deploy/web :nope", 2, "It declares: http"),
        ("apply --demo -f -", 2, "no Kubernetes objects in standard input"),
        ("tree --bogus", 2, "See kdtui tree --help"),
    ],
)
def test_each_mistake_gets_one_sentence_and_its_exit_code(words, code, sentence):
    done = kdtui(*words.split(), environment=NOWHERE)
    assert (done.returncode, sentence in done.stderr) == (code, True), done.stderr


@pytest.mark.parametrize("words", ["tree", "logs", "events", "wait deploy/a", "forward deploy/a :80"])
def test_an_unreachable_server_is_exit_3(words):
    done = kdtui(*words.split(), "--debug", environment=unreachable_kubeconfig())
    assert (done.returncode, done.stderr.count("dev is unreachable")) == (3, 1)
    assert "hunter2" not in done.stderr + Path(done.stderr.split()[5].rstrip(".")).read_text()


def test_the_dashboard_starts_while_the_cluster_is_down():
    with Terminal([], unreachable_kubeconfig(), size=(80, 24)) as terminal:
        terminal.shows("no data since", "dev is unreachable", "Pods cannot be listed")


def test_tree_as_text_with_flags_before_the_command():
    lines = kdtui("--demo", "-n", "shop", "tree", "deploy/worker").stdout.splitlines()
    assert [line.split()[:3] for line in lines[:2]] == [
        ["worker", "demo,", "namespace"],
        ["✗", "Deployment/worker", "InProgress"],
    ]
    assert lines[2].endswith("since revision 1: env QUEUE_HOST 10.96.4.71 → 10.96.4.17")
    assert lines[4].endswith(f"worker exits 2: {PANIC}")


def test_tree_as_json_has_the_promised_fields():
    [spec] = json.loads(demo("tree", "deploy/web", "-o", "json").stdout)["specs"]
    promised = {
        "name context state reason startedAt objects pods": spec,
        "apiVersion kind namespace name uid status message health children": spec["objects"][0]["children"][0],
        "namespace name uid status ready restarts deleted owners ancestorUID containers": spec["pods"][0],
        "name state ready restarts exitCode": spec["pods"][0]["containers"][0],
    }
    assert [set(fields.split()) - found.keys() for fields, found in promised.items()] == [set()] * 4


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("deploy/worker -o raw -i ^level.*connecting -i ^panic", ["level=info msg=connecting queue=orders", PANIC]),
        ("deploy/worker -o raw --tail 1", ["level=info msg=consuming queue=orders", "\t/app/main.go:36 +0x8f"]),
        ("deploy/worker -o raw --previous -i connect -e ^level", [PANIC]),
        ("deploy/web -o raw -E http", ["schema is up to date"] * 2),
        ("deploy/web -o raw -c ^m -c ^x --since 1h", ["schema is up to date"] * 2),
        ("sts/db", ["db-0 db ready for connections on port 5432"]),
        ("sts/db -o raw", ["\x1b[32mready\x1b[0m for connections on port 5432"]),
    ],
)
def test_logs_flags(flags, expected):
    assert demo("logs", "--no-follow", *flags.split()).stdout.splitlines() == expected


def test_logs_as_json_and_with_timestamps():
    record = json.loads(demo("logs", "--no-follow", "sts/db", "-o", "json").stdout)
    assert list(record) == ["time", "spec", "namespace", "pod", "container", "message"]
    assert demo("logs", "--no-follow", "sts/db", "-t").stdout.startswith(f"db-0 db {record['time'][:4]}")


def test_events_go_on_until_interrupted():
    with Command(["events", "--demo", "-o", "json", "deploy/worker"]) as events:
        [restart] = events.until(lambda: events.records("restart"))[:1]
        assert [restart[key] for key in ("spec", "namespace", "container", "count", "exitCode")] == [
            "worker",
            "shop",
            "worker",
            2,
            2,
        ]
        assert restart["headline"] == PANIC
        events.process.send_signal(signal.SIGINT)
        assert events.exit_code() == 130


def test_forward_serves_and_says_where():
    with Command(["forward", "--demo", "svc/web", ":80"]) as forward:
        address = forward.until(lambda: forward.lines)[0].split()[2]
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{address}") as response:
            assert response.read().startswith(b"Hello from web-")


def test_wait_shows_plain_lines_in_a_pipe_and_redraws_on_a_terminal():
    done = demo("wait", "deploy/web", "--settle", "200ms")
    assert (done.returncode, done.stdout, "\x1b" in done.stderr) == (0, "web: ready\n", False)
    with Terminal(["wait", "--demo", "deploy/web", "--settle", "1500ms"]) as terminal:
        assert (terminal.exit_code(), terminal.text.strip(), b"checking that it stays ready" in terminal.raw) == (
            0,
            "web: ready",
            True,
        )


def test_a_saved_cluster_opens_with_no_connection_uid_namespace_or_status():
    done = kdtui("tree", "--local", "-f", "-", "-o", "json", stdin=SAVED, environment=NOWHERE)
    specs = {spec["name"]: spec for spec in json.loads(done.stdout)["specs"]}
    assert {name: spec["objects"][0]["status"] for name, spec in specs.items()} == {
        "s": "Current",
        "w": "Current",
        "web": "InProgress",
    }
    assert specs["web"]["pods"][0]["owners"] == ["Deployment/web"]
    assert "\x1b" not in kdtui("tree", "--local", "-f", "-", stdin=SAVED).stdout


def test_the_keyboard_is_live_after_manifests_came_through_a_pipe_and_secrets_stay_hidden():
    reading, writing = os.pipe()
    os.write(writing, SAVED.encode())
    os.close(writing)
    with Terminal(["--local", "-f", "-"], NOWHERE, stdin=reading) as terminal:
        terminal.shows("saved cluster", "Widget/w")
        terminal.press("\ty")
        terminal.shows("kind: Secret", "last-applied")
        assert b"aHVudGVyMg" not in terminal.raw
    os.close(reading)


@pytest.mark.parametrize("how", ["flag", "config"])
def test_readonly_turns_applying_off(how):
    Path("config.yaml").write_text(f"readonly: {how == 'config'}")
    done = demo("apply", "-f", "-", "--config", "config.yaml", *["--readonly"] * (how == "flag"), stdin=SAVED)
    assert (done.returncode, done.stdout, "turned off" in done.stderr) == (2, "", True)


def test_config_path_and_check_and_a_saved_spec_as_a_target():
    path = Path(kdtui("config", "path").stdout.strip())
    assert (path.name, kdtui("config", "check").returncode) == ("config.yaml", 0)
    Path("kdtui.yaml").write_text("specs: [{name: front, watches: deploy/web}]")
    assert demo("tree", "front").stdout.startswith("front")
    assert [spec["name"] for spec in json.loads(demo("tree", "-o", "json").stdout)["specs"]] == [
        "front",
        "cart",
        "db",
        "report",
        "search",
        "worker",
    ]
    path.parent.mkdir(parents=True)
    path.write_text("theme: drak\n")
    done = kdtui("config", "check")
    assert (done.returncode, f"{path}:1: theme:" in done.stderr, "Did you mean dark?" in done.stderr) == (2, True, True)


@pytest.mark.parametrize("key", ["q", "\x03", None])
def test_quitting_leaves_the_terminal_clean(key):
    with Terminal(["--demo"], NOWHERE, size=(80, 24)) as terminal:
        terminal.shows("demo", "request served")
        terminal.press(key) if key else terminal.process.terminate()
        assert (terminal.exit_code(), terminal.settings) == (0, terminal.settings_before)
        for mode in (b"?1049", b"?1000"):  # The alternate screen, and the mouse.
            assert terminal.raw.rindex(mode + b"l") > terminal.raw.rindex(mode + b"h")


def test_the_editor_gets_the_terminal_while_the_watches_go_on():
    Path("kdtui.yaml").write_text("specs: [{name: before, watches: deploy/worker}]")
    Path("editor").write_text('echo editing; read name; echo "specs: [{name: $name, watches: deploy/web}]" > "$1"')
    with Terminal(["--demo", "--config", "kdtui.yaml"], NOWHERE | {"EDITOR": "sh editor"}) as terminal:
        terminal.shows("before")
        terminal.press("jE")
        terminal.shows("editing")
        terminal.press("after\n")
        terminal.shows("✓ after", "request served")


def test_a_crash_report_shows_no_local_variables():
    script = """
import sys
from kdtui.cli.main import main
from kdtui.discovery.engine import Engine
async def crash(self):
    token = "hunter" + str(2)
    raise RuntimeError("broken on purpose")
Engine.run = crash
sys.exit(main(["--demo"]))
"""
    with Terminal(["-c", script], program=sys.executable) as terminal:
        assert (terminal.exit_code(), b"broken on purpose" in terminal.raw, b"hunter2" in terminal.raw) == (
            1,
            True,
            False,
        )


def test_no_color_sends_no_colours():
    with Terminal(["--demo"], NOWHERE | {"NO_COLOR": ""}) as terminal:
        terminal.shows("CrashLoopBackOff", "request served")
        codes = {int(code) for found in re.findall(rb"\x1b\[([\d;]+)m", terminal.raw) for code in found.split(b";")}
        assert {code for code in codes if code >= 30} <= {39, 49}  # The terminal's defaults.


def test_keys_that_arrive_in_one_burst_all_count():
    with Terminal(["--demo", "--config", "new.yaml"], NOWHERE) as terminal:
        terminal.shows("Deployment/web")
        terminal.press("nquixD\tdeploy/web\r")
        terminal.shows("✓ quixD")
        terminal.press("/quix")
        terminal.shows("Specs · /quix")


@pytest.mark.parametrize(
    ("script", "prompt", "answer"),
    [
        ("echo enter ABCD-1234 >&2; until [ -e done ]; do sleep 0.1; done", "enter ABCD-1234", ""),
        ("printf 'Code: ' >/dev/tty; read code </dev/tty", "Code:", "1234\n"),
    ],
)
def test_a_login_reaches_the_user_in_the_dashboard(script, prompt, answer):
    version = "client.authentication.k8s.io/v1beta1"
    grant = json.dumps({"apiVersion": version, "status": {"token": "t"}})
    user = {"exec": {"apiVersion": version, "command": "sh", "args": ["-ec", f"{script}; echo '{grant}'"]}}
    with Terminal([], unreachable_kubeconfig(user)) as terminal:
        terminal.shows(prompt)
        terminal.press(answer)
        Path("done").touch()
        terminal.until(lambda screen: "dev is unreachable" in screen and prompt not in screen)


def test_a_failed_wait_names_every_workload_that_fails():
    workloads = (f"{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: {it}}}}}" for it in ("worker", "search"))
    done = kdtui("wait", "--demo", "-f", "-", "--crashes", "1", stdin="\n---\n".join(workloads))
    assert (done.returncode, done.stderr.count("also failing")) == (1, 1)
    assert "also failing: Deployment/search: cannot pull search:1" in done.stderr


def test_the_dashboard_draws_on_the_terminal_when_stderr_is_redirected():
    with Terminal(["-c", f"exec {KDTUI} --demo 2>errors"], program="sh") as terminal:
        terminal.shows("Deployment/web")


def test_a_port_that_a_service_and_its_pods_lack_is_refused():
    done = kdtui("forward", "--demo", "svc/web", ":81")
    assert (done.returncode, done.stderr) == (2, "kdtui: Service/web has no port 81. It has: 80.\n")


def test_why_exits_with_1_only_if_something_is_failing_and_its_json_has_each_story():
    assert [kdtui("why", "--demo", target).returncode for target in ("sts/db", "deploy/absent")] == [0, 1]
    done = kdtui("why", "--demo", "worker", "-o", "json")
    [story] = json.loads(done.stdout)["stories"]
    assert (done.returncode, story["diagnosis"]["code"], story["affected"][0]["name"]) == (1, "crash", "worker")
    assert any(line.startswith("panic: queue unreachable") for line in story["lastLines"])


def test_a_command_outranks_a_saved_spec_of_its_name():
    Path("kdtui.yaml").write_text("specs: [{name: why, watches: deploy/web}]")
    assert "✗ Deployment/worker" in kdtui("why", "--demo").stdout
    assert "needs a terminal" in kdtui("--demo", "--", "why").stderr
