"""The story that `--demo` tells, in a loop: a rollout, a crash loop, a Job, a custom owner, a bad image."""

import asyncio
import json
import random
from collections.abc import Callable
from datetime import timedelta
from itertools import count

from kdtui.cluster.memory.cluster import MemoryCluster
from kdtui.cluster.memory.simulator import Simulator
from kdtui.model import kinds
from kdtui.model.kinds import Kind
from kdtui.model.objects import Document
from kdtui.model.time import Clock, rfc3339

NAMESPACE = "shop"
DATABASE = Kind("db.example.com", "Database", "v1", "databases")
_REVISION = "deployment.kubernetes.io/revision"
_LONGEST_LOG = 5000
_TRACE = 'Traceback (most recent call last):\n  File "pay.py", line 41, in charge\nTimeoutError: no answer in 2 s'
_PANIC = """\
panic: queue unreachable: dial tcp 10.96.4.17:5672: connect: connection refused

goroutine 1 [running]:
example.com/shop/worker/queue.MustDial({0xc00002a0c0, 0x12})
\t/app/queue/dial.go:58 +0x1c5
main.main()
\t/app/main.go:42 +0xe5

goroutine 7 [select]:
example.com/shop/worker/metrics.(*Pusher).loop(0xc0000a4000)
\t/app/metrics/pusher.go:73 +0x105
created by example.com/shop/worker/metrics.Start in goroutine 1
\t/app/metrics/pusher.go:31 +0x9a

goroutine 8 [chan receive]:
main.awaitSignal(0xc000086070)
\t/app/main.go:67 +0x2c
created by main.main in goroutine 1
\t/app/main.go:36 +0x8f"""


class Demo:
    """Creating one sets the opening scene; `play` moves it on."""

    def __init__(self, clock: Clock, cluster: MemoryCluster) -> None:
        self.cluster = cluster
        self._seconds_ago = 600  # The opening scene has a past.
        self.simulator = Simulator(cluster, lambda: clock() - timedelta(seconds=self._seconds_ago), NAMESPACE)
        self._random = random.Random(7)
        self._create_web()
        self._create_worker()
        self._create_search()
        self._create_database()
        self._report = self.simulator.create(kinds.CRON_JOB, "report", spec={"schedule": "* * * * *"})
        for started in (16, 6):
            self._seconds_ago = started
            self._start_worker()
            self._seconds_ago -= 3
            self._crash_worker()
        self._seconds_ago = 0

    async def play(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for storyline in (self._serve, self._roll_out, self._crash_loop, self._run_reports, self._mend_search):
                tasks.create_task(storyline())

    def _create_web(self) -> None:
        self._web, self._web_set = self._deployment("web", replicas=2, ready=2)
        self._web_pods = [self._web_pod() for _ in range(2)]
        for pod in self._web_pods:
            self._start_web_pod(pod)
        ports = [{"port": 80, "targetPort": "http"}]
        self.simulator.create(kinds.SERVICE, "web", spec={"selector": {"app": "web"}, "ports": ports})

    def _create_worker(self) -> None:
        _, replica_set = self._deployment("worker", replicas=1, ready=0)
        self._worker_pod = self._pod_of(replica_set, "worker")

    def _create_search(self) -> None:
        self._search, self._search_set = self._deployment("search", replicas=1, ready=0)
        self._search_pod = self._pod_of(self._search_set, "search")
        self.simulator.wait(self._search_pod, "ImagePullBackOff", message='Back-off pulling image "search:1"')
        self.simulator.warn(self._search_pod, "Failed", 'Failed to pull image "search:1": manifest unknown')

    def _create_database(self) -> None:
        database = self.simulator.create(DATABASE, "db", status={"conditions": [{"type": "Ready", "status": "True"}]})
        counts = {"replicas": 1, "readyReplicas": 1, "currentReplicas": 1}
        stateful_set = self.simulator.create(kinds.STATEFUL_SET, "db", database, status=counts)
        self._db = self.simulator.pod("db-0", stateful_set, containers=["db"])
        self.simulator.start(self._db)
        self.simulator.log(self._db, "\x1b[32mready\x1b[0m for connections on port 5432")

    async def _serve(self) -> None:
        for tick in count(1):
            await asyncio.sleep(0.6)
            self._request(self._random.choice(self._web_pods), failing=tick % 17 == 0)
            if tick % 9 == 0:
                self.simulator.log(self._db, f'level=info msg="checkpoint complete" buffers={tick % 97}')
                self.simulator.run_log(self._db).rotate(keep=_LONGEST_LOG)

    async def _roll_out(self) -> None:
        simulator = self.simulator
        for revision in count(2):
            await asyncio.sleep(6)
            old_set = self._web_set
            self._web_set = self._replica_set(self._web, revision, replicas=0, ready=0)
            for replaced, old in enumerate(list(self._web_pods)):
                self._scale(self._web, revision, wanted=2, total=3, updated=replaced + 1, ready=2)
                self._scale(self._web_set, revision, wanted=replaced + 1, ready=replaced)
                new = self._web_pod()
                await asyncio.sleep(2)
                self._start_web_pod(new)
                self._web_pods[replaced] = new
                self._scale(self._web_set, revision, wanted=replaced + 1, ready=replaced + 1)
                self._scale(old_set, revision - 1, wanted=1 - replaced, ready=1 - replaced)
                simulator.begin_deleting(old)
                simulator.log(old, json.dumps({"level": "warn", "msg": "shutting down", "signal": "SIGTERM"}))
                await asyncio.sleep(1.5)
                simulator.exit(old, 0, "proxy")
                simulator.exit(old, 0, final=True)
                simulator.delete(old)
            self._scale(self._web, revision, wanted=2, ready=2)
            await asyncio.sleep(12)
            simulator.delete(old_set)

    async def _crash_loop(self) -> None:
        warning = self.simulator.warn(self._worker_pod, "BackOff", "Back-off restarting failed container worker")
        for repeats in count(2):
            await self._after(2, self._start_worker)
            await self._after(3, self._crash_worker)
            self.simulator.update(warning, count=repeats, lastTimestamp=rfc3339(self.simulator.clock()))
            await asyncio.sleep(5)

    async def _run_reports(self) -> None:
        simulator = self.simulator
        for number in count(29041):
            await asyncio.sleep(1)
            started = {"startTime": rfc3339(simulator.clock()), "active": 1}
            job = simulator.create(kinds.JOB, f"report-{number}", self._report, status=started)
            pod = self._pod_of(job, "report")
            simulator.start(pod)
            simulator.log(pod, "collecting yesterday's orders")
            await asyncio.sleep(3)
            simulator.log(pod, "report sent to 3 recipients")
            simulator.exit(pod, 0, final=True)
            done = [{"type": "Complete", "status": "True"}]
            simulator.update(job, status={"active": 0, "succeeded": 1, "conditions": done})
            await asyncio.sleep(4)
            simulator.delete(job)
            simulator.delete(pod)
            await asyncio.sleep(12)

    async def _mend_search(self) -> None:
        """Plays the Deployment's controller, once someone has applied another spec to it."""
        simulator = self.simulator
        applied = self._search
        while applied["spec"] == self._search["spec"]:
            await asyncio.sleep(0.3)
            applied = self.cluster.document(kinds.DEPLOYMENT, NAMESPACE, "search")
        self._scale(applied, 2, wanted=1, total=2, ready=0)
        replica_set = self._replica_set(applied, 2, replicas=1, ready=0)
        container = {"name": "search", "image": "search:2"}
        pod = simulator.pod(
            self._name_after(replica_set, 5), replica_set, containers=[container], labels={"app": "search"}
        )
        await asyncio.sleep(2)
        simulator.start(pod)
        simulator.log(pod, 'level=info msg="index loaded" documents=48210')
        simulator.delete(self._search_pod)
        self._scale(self._search_set, 1, wanted=0, ready=0)
        self._scale(replica_set, 2, wanted=1, ready=1)
        self._scale(applied, 2, wanted=1, ready=1)

    async def _after(self, seconds: float, move: Callable[[], None]) -> None:
        await asyncio.sleep(seconds)
        move()

    def _deployment(self, name: str, *, replicas: int, ready: int) -> tuple[Document, Document]:
        template = {"spec": {"containers": [{"name": name, "image": f"{name}:1"}]}}
        spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
        deployment = self.simulator.create(kinds.DEPLOYMENT, name, spec=spec)
        self._scale(deployment, 1, wanted=replicas, ready=ready)
        return deployment, self._replica_set(deployment, 1, replicas=replicas, ready=ready)

    def _replica_set(self, deployment: Document, revision: int, *, replicas: int, ready: int) -> Document:
        created = self.simulator.create(kinds.REPLICA_SET, self._name_after(deployment, 4), deployment)
        self._scale(created, revision, wanted=replicas, ready=ready)
        return created

    def _scale(
        self, workload: Document, revision: int, *, wanted: int, ready: int, total: int = 0, updated: int = 0
    ) -> None:
        """`total` and `updated` are given only in the middle of a rollout. At rest, both equal `wanted`."""
        progress = "ReplicaSetUpdated" if total else "NewReplicaSetAvailable"
        conditions = [
            {"type": "Available", "status": str(ready >= wanted)},
            {"type": "Progressing", "status": "True", "reason": progress},
        ]
        is_deployment = self.cluster.kind_of(workload) == kinds.DEPLOYMENT
        status = {
            "replicas": total or wanted,
            "fullyLabeledReplicas": wanted,
            "updatedReplicas": updated or wanted,
            "readyReplicas": ready,
            "availableReplicas": ready,
            "observedGeneration": revision,
            "conditions": conditions if is_deployment else [],
        }
        metadata = {"generation": revision, "annotations": {_REVISION: str(revision)}}
        self.simulator.update(workload, metadata=metadata, spec={"replicas": wanted}, status=status)

    def _name_after(self, owner: Document, letters: int) -> str:
        suffix = "".join(self._random.choices("bcdfghjkmnpqstvxz245679", k=letters))
        return f"{owner['metadata']['name']}-{suffix}"

    def _pod_of(self, owner: Document, app: str) -> Document:
        return self.simulator.pod(self._name_after(owner, 5), owner, containers=[app], labels={"app": app})

    def _web_pod(self) -> Document:
        image = f"web:{self._web_set['metadata']['annotations'][_REVISION]}"
        return self.simulator.pod(
            self._name_after(self._web_set, 5),
            self._web_set,
            init=["migrate", {"name": "proxy", "image": "proxy:1", "restartPolicy": "Always"}],
            containers=[{"name": "http", "image": image, "ports": [{"name": "http", "containerPort": 8080}]}],
            labels={"app": "web", "tier": "front"},
        )

    def _start_web_pod(self, pod: Document) -> None:
        self.simulator.start(pod, "migrate")
        self.simulator.log(pod, "schema is up to date", container="migrate")
        self.simulator.exit(pod, 0, "migrate")
        self.simulator.start(pod, "proxy")
        self.simulator.start(pod)
        page = f"Hello from {pod['metadata']['name']}\n".encode()
        response = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(page), page)
        self.simulator.listen(pod, 8080, lambda _: response)
        self._request(pod, failing=False)

    def _request(self, pod: Document, *, failing: bool) -> None:
        path = self._random.choice(["/", "/cart", "/search", "/checkout"])
        record = {"level": "info", "msg": "request served", "path": path, "ms": self._random.randint(2, 90)}
        if failing:
            record = {"level": "error", "msg": "payment failed", "path": "/checkout", "stack": _TRACE}
        self.simulator.log(pod, json.dumps(record))

    def _start_worker(self) -> None:
        self.simulator.start(self._worker_pod)
        self.simulator.log(self._worker_pod, "level=info msg=connecting queue=orders")

    def _crash_worker(self) -> None:
        self.simulator.log(self._worker_pod, *_PANIC.splitlines())
        self.simulator.exit(self._worker_pod, 2)
        self.simulator.wait(self._worker_pod, "CrashLoopBackOff")
