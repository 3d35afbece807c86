"""Logins that take their time, open a browser, or find nobody there."""

import asyncio
import json
import os
import shutil
from contextlib import nullcontext, suppress
from datetime import timedelta
from pathlib import Path

import pytest

from kdtui.cluster import errors
from kdtui.cluster.protocol import Console
from kdtui.model.time import LONG_AGO
from kdtui.session.options import SessionOptions
from kdtui.ui.app import KdtuiApp
from tests.cluster.kube.conftest import EXEC_V1, PODS, plugin
from tests.support.screen import as_it_really_runs
from tests.support.waiting import eventually

GRANT = "echo '{}'".format(json.dumps({"apiVersion": EXEC_V1, "status": {"token": "granted"}}))
UNTIL_DONE = "for _ in $(seq 2000); do [ -e done ] && break; sleep 0.05; done"


def login(script):
    return {"exec": {"apiVersion": EXEC_V1, "command": "sh", "args": ["-c", f"echo $$ >> runs; {script}"]}}


def runs():
    """Their process ids."""
    return Path("runs").read_text().split() if Path("runs").exists() else []


@pytest.fixture(autouse=True)
def _end_scripts(tmp_path):
    yield
    (tmp_path / "done").touch()


async def test_a_login_outlives_the_requests_that_give_up_on_it(api, setup):
    told = []
    setup.console = Console(say=lambda *words: told.append(words))
    setup.write(login(f"echo Enter the code $$ >&2; {UNTIL_DONE}; {GRANT}"))
    async with setup.connect() as cluster:
        impatient = asyncio.create_task(cluster.page(PODS))
        await eventually(lambda: told)
        impatient.cancel()
        await asyncio.wait([impatient])
        Path("done").touch()
        await cluster.page(PODS)
    [process] = runs()
    assert told == [("c", f"Enter the code {process}"), ("c", "")]
    assert api.last["headers"]["Authorization"] == "Bearer granted"


async def test_a_silent_login_is_told_of_and_ends_with_the_session(setup):
    told = []
    setup.console = Console(say=lambda _, text: told.append(text))
    setup.write(login(UNTIL_DONE))
    async with setup.connect() as cluster:
        request = asyncio.create_task(cluster.page(PODS))
        await eventually(lambda: told)
    with pytest.raises(errors.Unauthorized, match="interrupted"):
        await request
    assert told == ["Waiting for sh to log in to context c. It may have opened a browser.", ""]

    def has_ended():
        with suppress(ProcessLookupError):
            return os.kill(int(runs()[0]), 0)
        return True

    await eventually(has_ended)


@pytest.mark.parametrize("redirection", [pytest.param(">&2", id="stderr"), pytest.param("", id="stdout too")])
async def test_a_browser_that_keeps_the_plugins_pipes_holds_up_nothing_and_lives_on(api, setup, redirection):
    setup.write(login(f"({UNTIL_DONE}; echo a warning >&2 && touch survived) {redirection} & {GRANT}"))
    async with setup.connect() as cluster:
        await cluster.page(PODS)
        assert not Path("survived").exists()
        Path("done").touch()
        await eventually(Path("survived").exists)


async def leave_unanswered(setup, cluster):
    request = asyncio.create_task(cluster.page(PODS))
    await eventually(runs)
    setup.now += timedelta(minutes=3)
    Path("done").touch()
    with pytest.raises(errors.Unauthorized) as caught:
        await request
    return str(caught.value)


async def fail_after(setup, cluster, **time):
    setup.now += timedelta(**time)
    with pytest.raises(errors.Unauthorized):
        await cluster.page(PODS)


async def test_an_unattended_dashboard_opens_one_tab_and_the_next_at_a_key(setup):
    keys = [LONG_AGO]
    setup.console = Console(lend=nullcontext, last_key=lambda: keys[-1])
    setup.write(login(f"{UNTIL_DONE}; [ -e back ] && {GRANT}"))
    async with setup.connect() as cluster:
        assert "Press any key" in await leave_unanswered(setup, cluster)
        for _ in range(24):
            await fail_after(setup, cluster, hours=1)
        assert len(runs()) == 1
        Path("back").touch()
        keys.append(setup.now)
        await cluster.page(PODS)
    assert len(runs()) == 2


async def test_a_command_tries_an_unanswered_login_again_after_a_quarter_of_an_hour(setup):
    setup.write(login(f"{UNTIL_DONE}; exit 1"))
    async with setup.connect() as cluster:
        assert "key" not in await leave_unanswered(setup, cluster)
        await fail_after(setup, cluster, minutes=14)
        assert len(runs()) == 1
        await fail_after(setup, cluster, minutes=1)
    assert len(runs()) == 2


async def test_a_plugin_that_fails_at_once_is_run_ever_less_often(setup):
    setup.write(plugin())
    async with setup.connect() as cluster:
        for _ in range(60):
            await fail_after(setup, cluster, seconds=3)
        assert len(setup.runs()) == 7  # After 0, 3, 9, 21, 45, 93 and 153 s.
        setup.grant(token="granted")
        setup.now += timedelta(minutes=1)
        await cluster.page(PODS)


async def test_a_plugin_that_is_slow_to_fail_ends_up_running_four_times_an_hour(setup):
    def takes_five_seconds():
        return setup.now + timedelta(seconds=5 * len(runs()))

    setup.write(login("exit 1"))
    async with setup.connect(clock=takes_five_seconds) as cluster:
        for _ in range(60):
            await fail_after(setup, cluster, minutes=1)
        before = len(runs())
        for _ in range(60):
            await fail_after(setup, cluster, minutes=1)
    assert len(runs()) - before == 4


async def test_a_key_brings_back_the_prompt_after_a_wrong_password_but_not_for_ever(setup):
    keys = [LONG_AGO]
    setup.console = Console(lend=nullcontext, last_key=lambda: keys[-1])
    setup.write(plugin("IfAvailable"))
    prompts = []
    async with setup.connect() as cluster:
        for presses_a_key in (False, False, True, False, True, True):
            keys += [setup.now + timedelta(seconds=1)] * presses_a_key
            await fail_after(setup, cluster, minutes=1)
            prompts.append(sum(run["spec"]["interactive"] for run in setup.runs()))
    assert prompts == [1, 1, 2, 2, 3, 3]


async def test_the_header_tells_of_a_login_and_a_key_repeats_one_that_nobody_answered(setup):
    setup.write(login(f"echo Enter the code >&2; {UNTIL_DONE}; [ -e back ] && {GRANT}"))
    app = KdtuiApp(SessionOptions(clock=lambda: setup.now))

    async def shows(*texts):
        def screen():
            return "\n".join(strip.text for strip in app.screen._compositor.render_strips())

        await eventually(lambda: all(text in screen() for text in texts))

    async with as_it_really_runs(app, (200, 40)) as pilot:
        await shows("… logging in", "Enter the code")
        setup.now += timedelta(minutes=3)
        Path("done").touch()
        await shows("no data since", "Press any key to try again.")
        Path("back").touch()
        setup.now += timedelta(hours=8)
        await pilot.press("j")
        await shows("● live")
    assert len(runs()) == 2


@pytest.mark.parametrize(
    ("preference", "variables", "may_run"),
    [
        ("credentialPluginPolicy: DenyAll", {}, False),
        ("credentialPluginPolicy: DenyAll", {"KUBERC": "off"}, True),
        ("credentialPluginPolicy: DenyAll", {"KUBECTL_KUBERC": "false"}, True),
        ("credentialPluginPolicy: AllowAll", {}, True),
        ("credentialPluginPolicy: AllowAll", {"KUBERC": "absent"}, False),
        ("aliases: []", {}, True),
        ("credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: [{name: sh}]", {}, True),
        (
            f"credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: [{{command: {shutil.which('sh')}}}]",
            {},
            True,
        ),
        ("credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: [{name: aws}]", {}, False),
        ("credentialPluginPolicy: denyall", {}, False),
        ("credentialPluginPolicy: [", {}, False),
    ],
)
async def test_kuberc_decides_whether_a_plugin_runs(api, setup, monkeypatch, preference, variables, may_run):
    Path(".kube").mkdir()
    Path(".kube/kuberc").write_text(f"apiVersion: kubectl.config.k8s.io/v1beta1\nkind: Preference\n{preference}")
    for name, value in (variables | {"HOME": str(Path.cwd())}).items():
        monkeypatch.setenv(name, value)
    setup.write(login(GRANT))
    async with setup.connect() as cluster:
        with nullcontext() if may_run else pytest.raises(errors.Misconfigured, match="which is not run"):
            await cluster.page(PODS)
    assert len(runs()) == may_run
