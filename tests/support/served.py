"""Deployments on the in-memory cluster that roll out, and log as a test tells each image to."""

import asyncio
from contextlib import asynccontextmanager
from itertools import count
from unittest.mock import patch

from kdtui.cluster.memory.controller import DeploymentController
from kdtui.model.kubernetes import kinds

COUPON = "ERROR the order has no coupon field"


def answers(error="", *, every=8, status=200):
    """A program that serves four requests a second, of which some log `error` and get `status`."""

    def program(number):
        fails = number % every == 0
        complaints = [error] * (fails and bool(error)) + ["ERROR client hung up"] * (number % 37 == 0)
        return [*complaints, f'10.0.0.1 - - "GET /cart/{number} HTTP/1.1" {status if fails else 200} 512']

    return program


def silent(number):
    return []


class Served:
    def __init__(self, shop):
        self.shop = shop
        self.controllers = {}
        self.programs = {}  # By image. Each is given the number of a request, and gives the lines for it.
        self.seconds_to_report = 0  # From when a new pod is ready, to when its status says so.
        self._unreported = []
        self._serial = count(1000)
        self._task = None

    def create(self, name, program, *, volumes=(), **variables):
        """With a Service of the same name."""
        self._task = self._task or asyncio.create_task(self._run())  # Not in a fixture, whose time is real.
        self.programs[f"{name}:1"] = program
        env = [{"name": key, "value": value} for key, value in variables.items()]
        spec = {"containers": [{"name": "app", "image": f"{name}:1", "env": env}], "volumes": list(volumes)}
        template = {"metadata": {"labels": {"app": name}}, "spec": spec}
        spec = {"selector": {"matchLabels": {"app": name}}, "template": template, "replicas": 1}
        self.shop.create(kinds.DEPLOYMENT, name, metadata={"generation": 1}, spec=spec)
        self.shop.create(kinds.SERVICE, name, spec={"selector": {"app": name}, "ports": [{"port": 80}]})
        self.controllers[name] = DeploymentController(self.shop, name, lambda _: str(next(self._serial)))

    def ship(self, name, program, version=2):
        self.programs[f"{name}:{version}"] = program
        deployment = self.controllers[name].deployment
        deployment["spec"]["template"]["spec"]["containers"][0]["image"] = f"{name}:{version}"
        self.shop.update(deployment, metadata={"generation": deployment["metadata"]["generation"] + 1})

    def pod(self, name):
        return self.controllers[name].pods[-1]

    @asynccontextmanager
    async def running(self):
        try:
            yield self
        finally:
            self._task.cancel()
            [ending] = await asyncio.gather(self._task, return_exceptions=True)
            assert isinstance(ending, asyncio.CancelledError), ending

    async def _run(self):
        for number in count(1):
            await asyncio.sleep(0.25)
            for controller in self.controllers.values():
                self._serve(controller, number)

    def _serve(self, controller, number):
        """A pod that is retired is gone at once, and its log with it."""
        before = controller.pods
        self._unreported += [(self.shop.clock(), pod) for pod in controller.reconcile()]
        while self._unreported and (self.shop.clock() - self._unreported[0][0]).seconds >= self.seconds_to_report:
            self._start(*self._unreported.pop(0))
        for pod in before:
            if pod not in controller.pods:
                self.shop.delete(pod)
            elif "running" in pod["status"]["containerStatuses"][0]["state"]:
                self.shop.log(pod, *self.programs[pod["spec"]["containers"][0]["image"]](number))

    def _start(self, since, pod):
        with patch.object(self.shop, "clock", lambda: since):
            self.shop.start(pod)
            self.shop.log(pod, "INFO listening")
