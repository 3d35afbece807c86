"""What runs in the demo's pods, and the kubelet that starts and stops it."""

import asyncio
import json
from itertools import count
from random import Random

from kdtui.cluster.memory.simulator import Simulator
from kdtui.model.kubernetes.json_values import Document
from kdtui.model.time import rfc3339

BAD_QUEUE = "10.96.4.17"
WORSE_CART = "cart:1.5.0"
_MISSING_IMAGE = "search:1"
_GLANCE_SECONDS = 0.25
_TRACE = 'Traceback (most recent call last):\n  File "pay.py", line 41, in charge\nTimeoutError: no answer in 2 s'
_NO_COUPON = """\
ERROR cart: cannot price the cart
Traceback (most recent call last):
  File "/app/cart/views.py", line 58, in show
    total = price(cart)
  File "/app/cart/pricing.py", line 23, in price
    discount = cart["coupon"]
KeyError: 'coupon'"""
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


class Programs:
    def __init__(self, simulator: Simulator, random: Random) -> None:
        self._simulator = simulator
        self._random = random

    def start(self, pod: Document) -> None:
        simulator, container = self._simulator, _container(pod)
        if container["image"] == _MISSING_IMAGE:
            simulator.wait(pod, "ImagePullBackOff", message=f'Back-off pulling image "{_MISSING_IMAGE}"')
            simulator.warn(pod, "Failed", f'Failed to pull image "{_MISSING_IMAGE}": manifest unknown')
        elif container["name"] == "http":
            self._start_web(pod)
        elif container["name"] == "worker":
            simulator.start(pod, ready=not _is_doomed(pod))
            simulator.log(pod, f"level=info msg={'connecting' if _is_doomed(pod) else 'consuming'} queue=orders")
        elif container["name"] == "cart":
            simulator.start(pod)
            simulator.log(pod, "INFO cart: listening on port 8000")
        else:
            simulator.start(pod)
            simulator.log(pod, 'level=info msg="index loaded" documents=48210')

    def crash(self, pod: Document) -> None:
        self._simulator.log(pod, *_PANIC.splitlines())
        self._simulator.exit(pod, 2)
        self._simulator.wait(pod, "CrashLoopBackOff")

    def request(self, web_pods: list[Document], *, failing: bool) -> None:
        path = self._random.choice(["/", "/cart", "/search", "/checkout"])
        record = {"level": "info", "msg": "request served", "path": path, "ms": self._random.randint(2, 90)}
        if failing:
            record = {"level": "error", "msg": "payment failed", "path": "/checkout", "stack": _TRACE}
        if serving := [pod for pod in web_pods if self._simulator.is_alive(pod) and _is_running(pod)]:
            self._simulator.log(self._random.choice(serving), json.dumps(record))

    def fill_a_cart(self, cart_pods: list[Document], number: int) -> None:
        """Clients hang up now and then in either revision. The worse one also fails every fifth request."""
        for pod in (pod for pod in cart_pods if self._simulator.is_alive(pod) and _is_running(pod)):
            fails = _container(pod)["image"] == WORSE_CART and number % 5 == 0
            if fails:
                self._simulator.log(pod, *_NO_COUPON.splitlines())
            elif number % 23 == 0:
                self._simulator.log(pod, f"WARNING cart: client 10.4.0.{number % 200} hung up")
            self._simulator.log(pod, f'10.4.0.7 - "GET /cart/{4100 + number} HTTP/1.1" {500 if fails else 200}')

    async def run(self, pod: Document) -> None:
        """From its creation to its end."""
        if await self._lasts(pod, 2):
            self.start(pod)
        await self.keep_running(pod)

    async def keep_running(self, pod: Document) -> None:
        if _is_doomed(pod):
            await self._crash_loop(pod)
        while await self._lasts(pod, _GLANCE_SECONDS):
            pass
        await self._shut_down(pod)

    async def report(self, job: Document, pod_name: str) -> None:
        simulator = self._simulator
        pod = simulator.pod(pod_name, job, containers=["report"], labels={"app": "report"})
        simulator.start(pod)
        simulator.log(pod, "collecting yesterday's orders")
        if await self._lasts(pod, 3):
            simulator.log(pod, "report sent to 3 recipients")
            simulator.exit(pod, 0, final=True)
            done = [{"type": "Complete", "status": "True"}]
            simulator.update(job, status={"active": 0, "succeeded": 1, "conditions": done})
            await asyncio.sleep(4)
        simulator.delete(job)
        if simulator.has(pod):
            simulator.delete(pod)

    def _start_web(self, pod: Document) -> None:
        simulator = self._simulator
        simulator.start(pod, "migrate")
        simulator.log(pod, "schema is up to date", container="migrate")
        simulator.exit(pod, 0, "migrate")
        simulator.start(pod, "proxy")
        simulator.start(pod)
        page = f"Hello from {pod['metadata']['name']}\n".encode()
        response = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(page), page)
        simulator.listen(pod, 8080, lambda _: response)
        self.request([pod], failing=False)

    async def _crash_loop(self, pod: Document) -> None:
        warning = self._simulator.warn(pod, "BackOff", "Back-off restarting failed container worker")
        for repeats in count(2):
            if not _is_running(pod) and await self._lasts(pod, 2):
                self.start(pod)
            if not await self._lasts(pod, 3):
                return
            self.crash(pod)
            self._simulator.update(warning, count=repeats, lastTimestamp=rfc3339(self._simulator.clock()))
            await self._lasts(pod, 5)

    async def _shut_down(self, pod: Document) -> None:
        simulator = self._simulator
        if simulator.has(pod) and _is_running(pod):
            simulator.log(pod, json.dumps({"level": "warn", "msg": "shutting down", "signal": "SIGTERM"}))
            await asyncio.sleep(1.5)
        if simulator.has(pod) and _is_running(pod):
            if _container(pod)["name"] == "http":
                simulator.exit(pod, 0, "proxy")
            simulator.exit(pod, 0, final=True)
        if simulator.has(pod):
            simulator.delete(pod)

    async def _lasts(self, pod: Document, seconds: float) -> bool:
        """Lets that time pass, unless the pod is told to go."""
        for _ in range(round(seconds / _GLANCE_SECONDS)):
            if not self._simulator.is_alive(pod):
                break
            await asyncio.sleep(_GLANCE_SECONDS)
        return self._simulator.is_alive(pod)


def _container(pod: Document) -> Document:
    container: Document = pod["spec"]["containers"][0]
    return container


def _is_doomed(pod: Document) -> bool:
    return any(variable.get("value") == BAD_QUEUE for variable in _container(pod).get("env", ()))


def _is_running(pod: Document) -> bool:
    return "running" in pod["status"]["containerStatuses"][0]["state"]
