"""The manual's transcripts, run in order on a real cluster. Each line that a page shows must be printed."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.command import KDTUI
from tests.support.kube import Kube
from tests.support.manual import PAGES, ROOT, transcript

IMAGE = "busybox:1.36"
WITH_TRANSCRIPTS = [page for page in PAGES if transcript(page)]
START_FROM_NOTHING = ("first-deploy", "helm-and-gitops")
# What differs from one run to the next.
VARYING = (
    (r"-[a-z0-9]{8,10}-[a-z0-9]{5}\b", "-POD"),
    (r"\d\d:\d\d:\d\d", "TIME"),
    (r"\b\d+s\b", "AGE"),
    (r"×\d+|\d+ restarts", "COUNT"),
    (r"(CrashLoopBackOff|Error|Running), 0/1", "DOWN"),
    (r"busybox:[\d.]+", "IMAGE"),
    (r"\s+", " "),
)


def steady(line):
    for pattern, word in VARYING:
        line = re.sub(pattern, word, line)
    return line.strip()


def run(command, kube):
    path = os.pathsep.join([str(Path(KDTUI).parent), str(Path(kube.cluster.kubectl).parent), os.environ["PATH"]])
    command = re.sub(r"(-n|namespaces?) shop\b", rf"\1 {kube.namespace}", command)
    done = subprocess.run(
        ["bash", "-c", command],
        env=os.environ | kube.environment | {"PATH": path},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    return done.returncode, done.stdout.replace(kube.namespace, "shop")


def lay_out_the_files(image):
    shutil.copytree(Path(__file__).with_name("chart"), "chart")
    shutil.copy(ROOT / "docs/shop.yaml", ".")
    for file in map(Path, ("shop.yaml", "chart/values.yaml")):
        file.write_text(file.read_text().replace(IMAGE, image))


@pytest.mark.timeout(240)
@pytest.mark.parametrize("page", WITH_TRANSCRIPTS, ids=lambda page: page.stem)
def test_a_page_s_commands_print_what_it_shows(real_cluster, page):
    real_cluster.need_local()  # The commands name no context.
    lay_out_the_files(real_cluster.image)
    with Kube(real_cluster) as kube:
        if page.stem == "first-deploy":  # It makes the namespace itself.
            kube.kubectl("delete", "namespace", kube.namespace)
        if page.stem not in START_FROM_NOTHING:
            assert run("kdtui apply -f shop.yaml -n shop --wait", kube)[0] == 0
        code = 0
        for command, shown in transcript(page):
            code, output = (0, str(code)) if command == "echo $?" else run(command, kube)
            assert shown or code == 0, f"$ {command}\n{output}"
            printed = map(steady, output.splitlines())
            missing = [line for line in shown if line != "…" and steady(line) not in printed]  # In this order.
            assert not missing, f"$ {command}\n{output}"
