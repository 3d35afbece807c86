"""What kdtui is for, from end to end. `.ci/wheel` runs this against the installed wheel, on each Python."""

import json
from pathlib import Path

from tests.support.terminal import Terminal


def test_the_dashboard_watches_a_bad_deploy_fail_and_be_rolled_back(kube):
    def deploy(script, *flags):
        Path("app.json").write_text(json.dumps(kube.workload("Deployment", "web", script)))
        command = kube.start("apply", "-f", "app.json", "--wait", "--rollback", "--settle", "2s", *flags)
        dashboard.until(lambda _: command.process.poll() is not None)  # A terminal that is not read would hold it up.
        return command.exit_code(), command.stderr

    dashboard = kube.dashboard()
    dashboard.shows("● live")
    assert deploy("echo serving; sleep 999")[0] == 0
    dashboard.shows("✓ Deployment/web", "serving")
    code, said = deploy("echo 'panic: no config'; exit 2", "--record", "deploy.gz")
    assert (code, "panic: no config" in said, "is ready again" in said) == (1, True, True), said
    dashboard.shows("✓ Deployment/web  1/1  revision 3", "panic: no config")
    assert "internal error" not in dashboard.text
    for words, text in ((["--replay", "deploy.gz"], "revision 3"), (["--demo"], "request served")):
        with Terminal(words) as offline:
            offline.shows(text)
            assert "internal error" not in offline.text
