"""The story that `--demo` tells, in a loop: a rollout, a crash, a worse revision, a Job, an operator, a bad image."""

import asyncio
import copy
import random
from datetime import timedelta
from itertools import count

from kdtui.cluster.memory.cluster import MemoryCluster
from kdtui.cluster.memory.controller import DeploymentController
from kdtui.cluster.memory.programs import BAD_QUEUE, WORSE_CART, Programs
from kdtui.cluster.memory.simulator import Simulator
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.json_values import Document
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.pod import Amounts
from kdtui.model.kubernetes.usage import ContainerMetrics, PodMetrics
from kdtui.model.time import Clock, rfc3339

NAMESPACE = "shop"
DATABASE = Kind("db.example.com", "Database", "v1", "databases")
_LONGEST_LOG = 5000
_CONTROL_SECONDS = 0.3
_SECONDS_OF_CARTS = 240  # Before the opening scene, like the next.
_SECONDS_OF_THE_WORSE_CART = 90
_SECONDS_OF_BOTH_CARTS = 3  # After it.
_WEB: Document = {
    "initContainers": [
        {"name": "migrate", "image": "migrate:1"},
        {"name": "proxy", "image": "proxy:1", "restartPolicy": "Always"},
    ],
    "containers": [
        {
            "name": "http",
            "image": "web:1",
            "ports": [{"name": "http", "containerPort": 8080}],
            "resources": {"requests": {"cpu": "100m"}, "limits": {"memory": "128Mi"}},
        }
    ],
}


class Demo:
    """Creating one sets the opening scene; `play` moves it on."""

    def __init__(self, clock: Clock, cluster: MemoryCluster) -> None:
        self.cluster = cluster
        self._seconds_ago = 600  # The opening scene has a past.
        self.simulator = Simulator(cluster, lambda: clock() - timedelta(seconds=self._seconds_ago), NAMESPACE)
        self._random = random.Random(7)
        self._programs = Programs(self.simulator, self._random)
        self._web = self._deploy("web", _WEB, replicas=2, labels={"tier": "front"})
        ports = [{"port": 80, "targetPort": "http"}]
        self.simulator.create(kinds.SERVICE, "web", spec={"selector": {"app": "web"}, "ports": ports})
        self._worker = self._deploy("worker", {"containers": [_worker("10.96.4.71")]})
        self._search = self._deploy("search", {"containers": [{"name": "search", "image": "search:1"}]})
        self._create_database()
        on_time = {"lastScheduleTime": rfc3339(clock())}
        self._report = self.simulator.create(kinds.CRON_JOB, "report", spec={"schedule": "* * * * *"}, status=on_time)
        self._cart: DeploymentController | None = None
        self._ship_the_bad_worker()
        self._seconds_ago = 0

    def add_a_worse_cart(self) -> None:
        """The scene opens as its rollout ends, while the old pod's log can still be read."""
        self._seconds_ago = 600
        cart = self._cart = self._deploy("cart", {"containers": [{"name": "cart", "image": "cart:1.4.0"}]})
        serving = cart.pods
        for seconds_ago in range(_SECONDS_OF_CARTS, 0, -1):
            self._seconds_ago = seconds_ago
            if seconds_ago == _SECONDS_OF_THE_WORSE_CART:
                self._ship(cart, {"image": WORSE_CART})
                serving = cart.reconcile()
                self._programs.start(serving[0])
                cart.report()
            self._programs.fill_a_cart(serving, _SECONDS_OF_CARTS - seconds_ago)
        self._seconds_ago = 0

    async def play(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for storyline in (self._serve, self._release_web, self._schedule_reports, self._run_jobs, self._measure):
                tasks.create_task(storyline())
            for controller in (self._web, self._worker, self._search):
                tasks.create_task(self._control(controller, after=0))
            if self._cart:
                tasks.create_task(self._control(self._cart, after=_SECONDS_OF_BOTH_CARTS))

    async def _control(self, controller: DeploymentController, *, after: float) -> None:
        async with asyncio.TaskGroup() as tasks:
            for pod in controller.pods:
                tasks.create_task(self._programs.keep_running(pod))
            await asyncio.sleep(after)
            while True:
                await asyncio.sleep(_CONTROL_SECONDS)
                for pod in controller.reconcile():
                    tasks.create_task(self._programs.run(pod))

    def _deploy(
        self, name: str, pod_spec: Document, *, replicas: int = 1, labels: dict[str, str] | None = None
    ) -> DeploymentController:
        template = {"metadata": {"labels": {"app": name, **(labels or {})}}, "spec": pod_spec}
        spec = {"selector": {"matchLabels": {"app": name}}, "template": template, "replicas": replicas}
        self.simulator.create(kinds.DEPLOYMENT, name, metadata={"generation": 1}, spec=spec)
        controller = DeploymentController(self.simulator, name, self._random_letters)
        for pod in controller.reconcile():
            self._programs.start(pod)
        controller.reconcile()
        return controller

    def _ship(self, controller: DeploymentController, container: Document) -> None:
        deployment = controller.deployment
        deployment["spec"]["template"]["spec"]["containers"][0] |= container
        self.simulator.update(deployment, metadata={"generation": deployment["metadata"]["generation"] + 1})

    def _ship_the_bad_worker(self) -> None:
        self._seconds_ago = 18
        self._ship(self._worker, _worker(BAD_QUEUE))
        [pod] = self._worker.reconcile()
        for started in (16, 6):
            self._seconds_ago = started
            self._programs.start(pod)
            self._seconds_ago -= 3
            self._programs.crash(pod)

    def _create_database(self) -> None:
        database = self.simulator.create(DATABASE, "db", status={"conditions": [{"type": "Ready", "status": "True"}]})
        template = {"spec": {"containers": [{"name": "db", "image": "db:1"}]}}
        spec = {"selector": {"matchLabels": {"app": "db"}}, "template": template, "replicas": 1}
        counts = {"replicas": 1, "readyReplicas": 1, "currentReplicas": 1}
        self._db_set = self.simulator.create(kinds.STATEFUL_SET, "db", database, spec=spec, status=counts)
        self._db_spec = copy.deepcopy(spec)
        self._start_db()

    def _start_db(self) -> None:
        self._db = self.simulator.pod("db-0", self._db_set, containers=["db"], labels={"app": "db"})
        self.simulator.start(self._db)
        self.simulator.log(self._db, "\x1b[32mready\x1b[0m for connections on port 5432")

    def _operate_database(self) -> None:
        """As an operator does, it undoes what anyone else changes."""
        if self.cluster.document(kinds.STATEFUL_SET, NAMESPACE, "db")["spec"] != self._db_spec:
            self.simulator.update(self._db_set)
        if not self.simulator.is_alive(self._db):
            self._start_db()

    async def _serve(self) -> None:
        for tick in count(1):
            await asyncio.sleep(0.6)
            self._programs.request(self._web.pods, failing=tick % 17 == 0)
            if self._cart and tick % 2 == 0:
                self._programs.fill_a_cart(self._cart.pods[-1:], _SECONDS_OF_CARTS + tick // 2)
            self._operate_database()
            if tick % 9 == 0:
                self.simulator.log(self._db, f'level=info msg="checkpoint complete" buffers={tick % 97}')
                self.simulator.run_log(self._db).rotate(keep=_LONGEST_LOG)

    async def _measure(self) -> None:
        noise = random.Random(7)
        while True:
            now = self.simulator.clock()
            self.cluster.samples = {}
            for pod in self.cluster.all_of(kinds.POD):
                usage = Amounts(f"{noise.randint(15, 85)}m", f"{noise.randint(52, 64)}Mi")
                main = ContainerMetrics(pod["spec"]["containers"][0]["name"], usage)
                self.cluster.samples[NAMESPACE, pod["metadata"]["name"]] = PodMetrics(timestamp=now, containers=(main,))
            await asyncio.sleep(2)

    async def _release_web(self) -> None:
        for version in count(2):
            await asyncio.sleep(6)
            self._ship(self._web, {"image": f"web:{version}"})
            await asyncio.sleep(19)

    async def _schedule_reports(self) -> None:
        for number in count(29041):
            await asyncio.sleep(1)
            if not self.cluster.document(kinds.CRON_JOB, NAMESPACE, "report")["spec"].get("suspend"):
                self.simulator.create(kinds.JOB, f"report-{number}", self._report)
            await asyncio.sleep(19)

    async def _run_jobs(self) -> None:
        """Whoever made them."""
        async with asyncio.TaskGroup() as tasks:
            while True:
                await asyncio.sleep(_CONTROL_SECONDS)
                for job in self.cluster.all_of(kinds.JOB):
                    if "status" not in job and "ownerReferences" in job["metadata"]:
                        started = rfc3339(self.simulator.clock())
                        self.simulator.update(job, status={"startTime": started, "active": 1})
                        name = f"{job['metadata']['name']}-{self._random_letters(5)}"
                        tasks.create_task(self._programs.report(job, name))

    def _random_letters(self, letters: int) -> str:
        return "".join(self._random.choices("bcdfghjkmnpqstvxz245679", k=letters))


def _worker(queue_host: str) -> Document:
    return {"name": "worker", "image": "worker:1", "env": [{"name": "QUEUE_HOST", "value": queue_host}]}
