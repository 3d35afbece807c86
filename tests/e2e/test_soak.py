"""`--soak` on real pods, whose logs go with them."""

import json
from pathlib import Path

import pytest

from tests.support.waiting import until

SERVER = """
i=0
while :; do
  i=$((i+1)); status=200
  [ $((i%7)) = 0 ] && echo "ERROR client 10.0.0.$i hung up"
  [ MODE = bad -a $((i%4)) = 0 ] && status=500 && echo "ERROR order $RANDOM has no coupon field"
  echo "10.0.0.1 - - \\"GET /cart/$i HTTP/1.1\\" $status 512"; sleep 0.2
done
"""


def apply(kube, mode, *flags):
    manifest = kube.workload("Deployment", "web", SERVER.replace("MODE", mode))
    manifest["spec"]["strategy"] = {"type": "Recreate"}
    Path("app.json").write_text(json.dumps(manifest))
    return kube.start("apply", "-f", "app.json", "--wait", "--settle=1s", "-o", "json", *flags)


@pytest.mark.timeout(400)
def test_a_new_error_fails_it_and_is_rolled_back(kube):
    assert apply(kube, "good").exit_code() == 0
    until(lambda: "/cart/200 " in kube.kubectl("logs", "deploy/web", "--tail=200"), seconds=120)
    command = apply(kube, "bad", "--soak=90s", "--rollback")
    until(lambda: command.process.poll() is not None, seconds=200)
    assert command.exit_code() == 1, command.stderr
    report = json.loads(command.stdout)
    [web] = report["specs"][0]["objects"]
    trends = {each["message"].split()[0]: each["trend"] for each in web["logErrors"]}
    assert (web["diagnosis"]["code"], trends["client"]) == ("worse", "usual")
    assert "new" in (trends["order"], trends["5xx"])
    assert [(each["name"], each["ready"]) for each in report["rolledBack"]] == [("web", True)]
    assert "good = bad" in kube.get("deploy", "web")["spec"]["template"]["spec"]["containers"][0]["command"][-1]
