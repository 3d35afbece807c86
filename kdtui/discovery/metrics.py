"""Polls metrics.k8s.io, which has no watch, for the pods that are in view."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress

from kdtui.cluster.errors import ClusterError, Forbidden, NotFound
from kdtui.discovery.connections import Connections
from kdtui.model.bounds import keep_newest
from kdtui.model.kubernetes.objects import Metadata, Place
from kdtui.model.kubernetes.usage import PodMetrics, Trends

_PERIOD_SECONDS = 15  # As often as a stock metrics-server takes a sample.
_SCROLLING_SECONDS = 0.5  # Pods that only pass through the view are not asked for.
_ABSENT_SECONDS = 600
_BROKEN_SECONDS = 60
_SAMPLES_KEPT = 20
_PODS_KEPT = 500
_AT_ONCE = 4


class Metrics:
    def __init__(self, connections: Connections) -> None:
        self._connections = connections
        self._in_view: Mapping[str, tuple[Place, Metadata]] = {}
        self._view_changed = asyncio.Event()
        self._samples: dict[str, list[PodMetrics]] = {}
        self._next_poll: dict[str, float] = {}  # By a pod's UID.
        self._silent_until: dict[Place, float] = {}

    @property
    def trends(self) -> Trends:
        return self._samples

    def set_view(self, pods: Mapping[str, tuple[Place, Metadata]]) -> None:
        """By UID."""
        if pods.keys() != self._in_view.keys():
            self._in_view = pods
            self._view_changed.set()

    async def run(self, changed: Callable[[], None]) -> None:
        loop = asyncio.get_running_loop()
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(min(self._due_times().values(), default=None)):
                    await self._view_changed.wait()
            await asyncio.sleep(_SCROLLING_SECONDS)
            self._view_changed.clear()
            due: dict[Place, list[Metadata]] = defaultdict(list)
            for uid, time in self._due_times().items():
                if time <= loop.time():
                    place, pod = self._in_view[uid]
                    due[place].append(pod)
            before = dict(self._samples)
            for place, pods in due.items():
                await self._poll(place, pods)
            if self._samples != before:
                changed()

    def _due_times(self) -> dict[str, float]:
        return {
            uid: max(self._next_poll.get(uid, 0), self._silent_until.get(place, 0))
            for uid, (place, _) in self._in_view.items()
        }

    async def _poll(self, place: Place, pods: list[Metadata]) -> None:
        """The first pod goes alone, so that a cluster with no metrics gets one request."""
        now = asyncio.get_running_loop().time()
        first, *rest = pods
        try:
            await self._sample(place, first, now)
        except ClusterError as error:
            is_absent = isinstance(error, NotFound | Forbidden)
            self._silent_until[place] = now + (_ABSENT_SECONDS if is_absent else _BROKEN_SECONDS)
            for pod in pods:
                self._samples.pop(pod.uid, None)
            return
        few_at_a_time = asyncio.Semaphore(_AT_ONCE)

        async def sample(pod: Metadata) -> None:
            async with few_at_a_time:
                with suppress(ClusterError):
                    await self._sample(place, pod, now)

        await asyncio.gather(*map(sample, rest))

    async def _sample(self, place: Place, pod: Metadata, now: float) -> None:
        # After a time out of view, the old samples would be drawn as if they led up to the new one.
        is_continued = now - self._next_poll.pop(pod.uid, now) < _PERIOD_SECONDS
        self._next_poll[pod.uid] = now + _PERIOD_SECONDS
        keep_newest(self._next_poll, _PODS_KEPT)
        reconciler = await self._connections.open(place.context)
        sample = None
        try:
            sample = await reconciler.runtime.cluster.metrics(place.namespace, pod.name)
        finally:  # With no answer, the last figures would pass for the present ones.
            earlier = self._samples.pop(pod.uid, [])
        # A StatefulSet's pod has its predecessor's name, and for a while its metrics.
        if sample and sample.timestamp and sample.timestamp >= pod.created:
            kept = [each for each in earlier if is_continued and each.timestamp != sample.timestamp]
            self._samples[pod.uid] = [*kept, sample][-_SAMPLES_KEPT:]
            keep_newest(self._samples, _PODS_KEPT)
