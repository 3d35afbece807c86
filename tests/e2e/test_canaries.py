"""Credentials are planted in every ordinary place of a deploy that crashes, and every output is searched for them."""

import base64
import gzip
import json
import random
import re
from pathlib import Path
from string import ascii_letters

from tests.support import canaries
from tests.support.waiting import until


def canary(rng):
    return f"canary7{''.join(rng.choices(ascii_letters, k=12))}"


def manifests(kube, in_the_spec, script):
    Path("app.json").write_text("\n".join(map(json.dumps, canaries.objects(in_the_spec, kube.cluster.image, script))))


def pipeline(kube, name, *flags):
    outputs = ["--diff", "--summary", f"{name}.md", "--record", f"{name}.gz"]
    done = kube.run("apply", "-f", "app.json", "--wait", "--settle", "1s", "--crashes", "1", *outputs, *flags)
    recording = gzip.decompress(Path(f"{name}.gz").read_bytes()).decode()
    return {name: done.stdout + done.stderr, f"{name}.md": Path(f"{name}.md").read_text(), f"{name}.gz": recording}


def saved(terminal):
    before = set(Path().glob("kdtui-*.txt"))
    terminal.press("\x13")
    [path] = terminal.until(lambda _: {each for each in Path().glob("kdtui-*.txt") if each.stat().st_size} - before)
    assert path.stat().st_mode & 0o777 == 0o600
    return path.read_text()


def test_no_output_has_a_canary(kube):
    rng = random.Random(1)
    first, second, printed = canary(rng), canary(rng), canary(rng)
    # kdtui never sees this Secret, so it can tell what the program prints only by its shape.
    text = "\n".join(canaries.lines(printed))
    kube.apply({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "words"}, "stringData": {"WORDS": text}})
    manifests(kube, first, "sleep 999")
    dashboard = kube.dashboard("deploy/web", size=(200, 50))
    dashboard.shows("● live")
    outputs = pipeline(kube, "good")
    events = kube.start("events", "deploy/web", "-o", "json")
    # What fails just after a launch brings no notification.
    dashboard.until(lambda screen: re.search(r"Running +1/1 +([5-9]s|\d\ds|\dm)", screen))

    manifests(kube, second, 'echo "refused $DB_PASSWORD"; echo "$WORDS"; exit 1')
    with_words = '"envFrom": [{"secretRef": {"name": "words"}}, '
    Path("app.json").write_text(Path("app.json").read_text().replace('"envFrom": [', with_words))
    outputs |= pipeline(kube, "bad", "-o", "json")
    for words in ("why", "why -o markdown", "why -o json", "tree", "tree -o json", "history", "history -o json"):
        done = kube.run(*words.split(), "deploy/web")
        outputs[words] = done.stdout + done.stderr
    events.until(lambda: events.records("restart"))
    outputs["events"] = events.stdout + events.stderr

    [outputs["notification"], *_] = dashboard.until(
        lambda _: re.findall("\x1b]9;.*?is failing.*?\a", dashboard.raw.decode(errors="replace"))
    )
    dashboard.press("w")
    dashboard.shows("last lines of")
    dashboard.press("m")
    [ticket] = dashboard.until(lambda _: re.findall(rb"\x1b]52;c;(.*?)\a", dashboard.raw))
    outputs |= {"ticket": base64.b64decode(ticket).decode(), "saved story": saved(dashboard)}
    dashboard.press("qp")
    dashboard.shows("previous run", "R reveal", "mongosh")
    outputs |= {"previous run": dashboard.text, "saved run": saved(dashboard)}
    dashboard.press("q\tgy")
    dashboard.shows("YAML as of", "apiVersion")
    outputs |= {"yaml": dashboard.text, "saved yaml": saved(dashboard)}

    assert {name: re.findall(".{0,40}canary7", text) for name, text in outputs.items() if "canary7" in text} == {}
    telling = ("bad", "bad.md", "bad.gz", "why", "tree -o json", "events", "ticket", "saved run")
    assert [name for name in telling if "postgres://app:<hidden>@db" not in outputs[name]] == []
    dashboard.press("R")
    dashboard.shows("revealed", second)
    until(lambda: printed in kube.run("logs", "deploy/web", "--no-follow").stdout)
