"""What kdtui is for, from end to end. `.ci/wheel` runs this against the installed wheel, on each Python."""

import json
from pathlib import Path

from tests.support.terminal import Terminal


def test_the_dashboard_watches_a_bad_deploy_fail_and_be_rolled_back(kube):
    def deploy(script):
        Path("app.json").write_text(json.dumps(kube.workload("Deployment", "web", script)))
        return kube.run("apply", "-f", "app.json", "--wait", "--rollback", "--settle", "2s", "--record", "deploy.gz")

    assert deploy("echo serving; sleep 999").returncode == 0
    Path("deploy.gz").unlink()
    dashboard = kube.dashboard()
    dashboard.shows("● live", "✓ Deployment/web", "serving")
    done = deploy("echo 'panic: no config'; exit 2")
    assert (done.returncode, "panic: no config" in done.stderr, "is ready again" in done.stderr) == (1, True, True)
    dashboard.shows("✓ Deployment/web  1/1  revision 3", "panic: no config")
    assert "internal error" not in dashboard.text
    for words, text in ((["--replay", "deploy.gz"], "revision 3"), (["--demo"], "request served")):
        with Terminal(words) as offline:
            offline.shows(text)
            assert "internal error" not in offline.text
