"""Deploys a fault over a version that works, has kdtui roll it back, and finds out what a pod made afresh serves."""

import itertools
import json
import random
import re
import subprocess
import time
from dataclasses import dataclass, replace

from tests.trials.manifests import VERSION
from tests.trials.scenes import Scene, scene_of
from tests.trials.trial import HELM, Trial

SETTINGS = ("untouched", "changed", "changed in a Secret", "generated", "generated and pruned")
_SECONDS_AFTER_A_CRASH_LOOP = 35  # For 30, a container that has crashed still counts as failing.
_REFUSAL = re.compile(
    r"web is not rolled back|Nothing is rolled back|keeps no revision to go back to|and is not rolled back: \w+/web"
)
_FALSE_CHARGE = "web is not rolled back: Every earlier revision is known to have failed"
_HELM_ROLLBACK = re.compile(r"helm (rollback \S+ \d+)")


def rollback_scenes(first):
    """From that seed on, those with a fault and a version that worked before it. Each third has a bad setting."""
    for scene in map(scene_of, itertools.count(first)):
        if not scene.fault or scene.change == "install" or scene.outage:
            continue
        chance = random.Random(scene.seed)
        settings = chance.choice(SETTINGS)
        if settings != "untouched" and not scene.database and scene.quota is None and chance.random() < 0.5:
            scene = replace(scene, fault="bad setting", web=replace(scene.web, fault="bad setting"))
        yield replace(
            scene, settings="changed" if (scene.fault, settings) == ("bad setting", "untouched") else settings
        )


@dataclass(frozen=True)
class Rollback:
    scene: Scene
    is_promised: bool  # kdtui has said that the application is ready again.
    is_doubted: bool  # It has rolled back, and has said that it is not, or that a new pod may not be.
    is_refused: bool  # It has said that it leaves the application as it is.
    works: bool  # Pods that were made afresh serve the old version, with the old settings.
    command_works: bool | None  # The same after the `helm rollback` that kdtui gave. None if there was none.
    output: str

    @property
    def is_wrong(self):
        is_unspoken = not (self.works or self.is_doubted or self.is_refused)
        return is_unspoken or self.command_works is False or _FALSE_CHARGE in self.output


class RollbackTrial(Trial):
    def _prepare(self):
        """The first version must have lasted, or nothing would show that it worked."""
        super()._prepare()
        runs = self._client.is_served(self._scene.web, 1, time.time() + self._scene.seconds)
        assert runs, f"The first version did not last in trial {self._scene.seed}."
        if self._scene.web.without_database == "exits":
            time.sleep(max(0, max(began for _, began in runs) + _SECONDS_AFTER_A_CRASH_LOOP - time.time()))

    def _deploy(self):
        scene = self._scene
        self._write(2)
        if scene.deployer != "kdtui":
            self._call(self._deployer())
        if scene.settings == "generated and pruned":  # Helm has done that by now.
            self._api.request("DELETE", f"/api/v1/namespaces/{self._namespace}/configmaps/settings-1")
        command = [*self._kdtui(), "--rollback", "-o", "json", "-n", self._namespace]
        done = subprocess.run(command, env=self._environment, capture_output=True, text=True)
        (self._folder / "output").write_text(done.stderr)
        web = next((each for each in json.loads(done.stdout)["rolledBack"] if each["name"] == "web"), None)
        is_promised = "/web is ready again." in done.stderr
        is_doubted = bool(web and not is_promised and (web["doubts"] or not web["ready"]))
        is_refused = bool(not web and _REFUSAL.search(done.stderr))
        works = not is_refused and self._serves_the_old_version()
        command_works = None
        if scene.deployer == "helm" and (given := _HELM_ROLLBACK.findall(done.stderr)):
            command_works = self._call([HELM, *given[-1].split()])[0] and self._serves_the_old_version()
        return Rollback(scene, is_promised, is_doubted, is_refused, works, command_works, done.stderr)

    def _serves_the_old_version(self):
        return self._client.is_served_by_new_pods(self._scene.web, 1, time.time() + self._scene.seconds)

    def _documents(self, version):
        """A pod adds the edition of its settings to the version that it answers with."""
        how = self._scene.settings
        documents = super()._documents(version)
        settings = next(each for each in documents if each["kind"] == "ConfigMap")
        settings["data"]["EDITION"] = "0" if version == 1 or how == "untouched" else "10"
        del settings["metadata"]["annotations"][VERSION]
        text = json.dumps(documents)
        edition = "$(cat /settings/EDITION)" if self._scene.web.settings_as == "files" else "$EDITION"
        web = next(each for each in documents if each["metadata"]["name"] == "web" and "template" in each["spec"])
        text = text.replace(json.dumps(web), json.dumps(web).replace("$VERSION ", f"$((VERSION + {edition})) "))
        if how == "changed in a Secret":
            text = text.replace('"configMap": {"name"', '"secret": {"secretName"').replace('"data"', '"stringData"')
            text = text.replace('"configMap', '"secret').replace('"ConfigMap"', '"Secret"')
        if how.startswith("generated"):
            text = text.replace('"name": "settings"', f'"name": "settings-{version}"')
        return json.loads(text)
